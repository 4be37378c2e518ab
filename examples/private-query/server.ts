/** The server: a process of its own that is sent nothing but bytes. It knows neither the query nor any secret. */
import { CipherloomError } from 'cipherloom';
import { Ciphertext, Circuit, createEvaluator, ServerKey } from 'cipherloom/tfhe';
import { mapValues, type Reply, type Request } from './messages.ts';

function reply(message: Reply): void {
  if (process.connected) process.send?.(message);
}

async function serve(request: Request): Promise<void> {
  const start = performance.now();
  const evaluator = await createEvaluator(ServerKey.fromBytes(request.serverKey), { device: request.device });
  const ready = performance.now();
  reply({
    kind: 'ready',
    device: `${evaluator.device.kind} (${evaluator.device.name})`,
    milliseconds: ready - start,
  });

  const inputs = mapValues(request.inputs, (bytes) => Ciphertext.fromBytes(bytes));
  const outputs = await evaluator.run(Circuit.fromBytes(request.circuit), inputs, {
    onProgress: (progress) => reply({ kind: 'progress', progress }),
  });
  const milliseconds = performance.now() - ready;
  reply({ kind: 'done', outputs: mapValues(outputs, (ciphertext) => ciphertext.toBytes()), milliseconds });
}

// With the client gone, nobody wants the answer.
process.once('disconnect', () => process.exit());
process.once('message', (request: Request) =>
  serve(request).catch((error) => {
    if (!(error instanceof CipherloomError)) throw error;
    reply({ kind: 'refused', code: error.code, message: error.message });
  }),
);
