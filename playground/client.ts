/// <reference types="vite/client" />
/** The client's worker. It alone holds the secret key and the values. */
import type { Circuit } from 'cipherloom/tfhe';
import { EXAMPLES, type Example } from './examples.ts';
import {
  formatBytes,
  loadScheme,
  type Order,
  onMessage,
  type Parcel,
  report,
  type ServerReport,
  timed,
  totalSize,
} from './messages.ts';

const CIRCUITS = import.meta.glob<(length: number) => Circuit>('./circuits/*.ts', { import: 'default' });

function askServer(parcel: Parcel): Promise<Record<string, Uint8Array>> {
  const server = new Worker(new URL('./server.ts', import.meta.url), { type: 'module' });
  return new Promise((resolve, reject) => {
    server.onerror = () => reject(new Error("The server's worker did not start."));
    server.onmessage = ({ data }: MessageEvent<ServerReport>) =>
      data.kind === 'outputs' ? resolve(data.outputs) : report(data);
    server.postMessage(parcel);
  });
}

onMessage(async ({ example: id, values }: Order) => {
  const { scheme, fields } = EXAMPLES.find((example) => example.id === id) as Example;
  const { generateKeys, Ciphertext } = await loadScheme(scheme);
  const circuit = (await CIRCUITS[`./circuits/${id}.ts`]())(values[fields[0].name].length);

  const { clientKey, serverKey } = await timed(
    'keys',
    async () => {
      // TFHE's keys serve every circuit. The others' are made for the circuits that they must run.
      const keys = await generateKeys(scheme === 'tfhe' ? {} : ({ circuits: [circuit] } as object));
      return { clientKey: keys.clientKey, serverKey: keys.serverKey.toBytes() };
    },
    (keys) =>
      `Secret key ${formatBytes(keys.clientKey.toBytes().length)}, server key ${formatBytes(keys.serverKey.length)}`,
  );

  const inputs = await timed(
    'encrypt',
    async () => {
      const sealed: Record<string, Uint8Array> = {};
      for (const { name, maxLength } of fields) {
        const value = maxLength ? values[name] : values[name][0];
        sealed[name] = (await clientKey.encrypt(circuit.inputs[name], value)).toBytes();
      }
      return sealed;
    },
    (sealed) => `${Object.values(values).flat().length} numbers became ${totalSize(sealed)}`,
  );

  const results = await askServer({ serverKey, circuit: circuit.toBytes(), inputs });

  const outputs = await timed(
    'decrypt',
    async () => {
      const opened: Record<string, number | boolean> = {};
      for (const [name, bytes] of Object.entries(results)) {
        const value = await clientKey.decrypt(Ciphertext.fromBytes(bytes));
        opened[name] = typeof value === 'boolean' ? value : Number(scheme === 'tfhe' ? value : value[0]);
      }
      return opened;
    },
    () => `${totalSize(results)} came back`,
  );
  report({ kind: 'answer', outputs });
});
