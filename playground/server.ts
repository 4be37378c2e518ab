/** The server's worker. It is sent nothing but bytes, and shows all that it can make of them. */
import { inspect } from 'cipherloom';
import type { SchemeName } from './examples.ts';
import { loadScheme, onMessage, type Parcel, report, timed } from './messages.ts';

const SAMPLE_BYTES = 192;
/** The fixed start and end of stored bytes, as docs/format.md gives them. */
const PREFIX_BYTES = 24;
const CHECKSUM_BYTES = 32;

function show(name: string, bytes: Uint8Array, role?: string): void {
  const { kind, type, scheme } = inspect(bytes);
  const payload = bytes.subarray(
    PREFIX_BYTES + new DataView(bytes.buffer).getUint32(12, true),
    -CHECKSUM_BYTES,
  );
  const description = role
    ? `${role}${type ? `, ${type.split(' in ')[0]}` : ''}`
    : `${scheme.toUpperCase()} ${kind}`;
  const sample = kind === 'circuit' ? undefined : payload.slice(0, SAMPLE_BYTES);
  report({ kind: 'seen', sighting: { name, description, bytes: bytes.length, sample } });
}

onMessage(async (parcel: Parcel) => {
  show('key', parcel.serverKey);
  show('circuit', parcel.circuit);
  for (const [name, bytes] of Object.entries(parcel.inputs)) show(name, bytes, 'input');

  const { Ciphertext, Circuit, createEvaluator, ServerKey } = await loadScheme(
    inspect(parcel.serverKey).scheme as SchemeName,
  );
  const { results } = await timed(
    'compute',
    async () => {
      const start = performance.now();
      const evaluator = await createEvaluator(ServerKey.fromBytes(parcel.serverKey));
      const loading = ((performance.now() - start) / 1000).toFixed(1);
      const inputs = Object.entries(parcel.inputs).map(([name, bytes]) => [
        name,
        Ciphertext.fromBytes(bytes),
      ]);
      const results = await evaluator.run(Circuit.fromBytes(parcel.circuit), Object.fromEntries(inputs), {
        onProgress: ({ fraction }) => report({ kind: 'progress', step: 'compute', fraction }),
      });
      await evaluator.close();
      return { results, detail: `${evaluator.device.name}; ${loading} s of it to load the key` };
    },
    ({ detail }) => detail,
  );

  const outputs = Object.entries(results).map(([name, ciphertext]) => [name, ciphertext.toBytes()] as const);
  for (const [name, bytes] of outputs) show(name, bytes, 'output');
  report({ kind: 'outputs', outputs: Object.fromEntries(outputs) });
});
