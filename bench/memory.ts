/** The host memory that a run takes beyond its inputs and outputs, at two sizes a factor of ten apart. */
import { circuit } from 'cipherloom/tfhe';
import { randomBits, type Suite, verify } from './report.ts';

const BLOCK_BYTES = 4 * 2049;

export const memory: Suite = async function* ({ keyed, isGpu }) {
  const { clientKey, evaluator } = await keyed('default');
  const copy = circuit({ a: 'u16', b: 'u16' }, (inputs) => inputs);
  const greater = circuit({ a: 'u16', b: 'u16' }, ({ a, b }) => ({ c: a.gt(b) }));
  const [a, b] = [randomBits(16), randomBits(16)];
  // One pair of computed ciphertexts serves every row, so the inputs take no room but are still copied in full.
  const row = await evaluator.run(copy, {
    a: await clientKey.encrypt('u16', a),
    b: await clientKey.encrypt('u16', b),
  });

  for (const rows of isGpu ? [4000, 40_000] : [10, 100]) {
    let peak = 0;
    const onProgress = (): void => {
      peak = Math.max(peak, process.memoryUsage.rss());
    };
    const outputs = await evaluator.runAll(greater, Array(rows).fill(row), { onProgress });
    for (const output of outputs) await verify(clientKey, output, { c: a > b });
    const note = 'peak of the whole process, keys included, less the outputs';
    yield { name: `u16 gt, ${rows} rows`, value: (peak - rows * BLOCK_BYTES) / 2 ** 20, unit: 'MiB', note };
  }
};
