/** How a CPU device scales with its threads. */
import { availableParallelism } from 'node:os';
import { createEvaluator, generateKeys } from 'cipherloom/tfhe';
import type { Suite } from './report.ts';
import { bootstrapRate } from './throughput.ts';

export const threads: Suite = async function* ({ device, isGpu }) {
  if (isGpu) return;
  const { clientKey, serverKey } = await generateKeys();
  let single = 0;
  for (const count of new Set([1, 2, availableParallelism()])) {
    const evaluator = await createEvaluator(serverKey, { device: device.kind, threads: count });
    const value = await bootstrapRate({ clientKey, evaluator }, 2, 4 * count);
    await evaluator.close();
    single ||= value;
    const note = `${(value / single).toFixed(2)} times one thread`;
    yield { name: `key switch + bootstrap, threads: ${count}`, value, unit: '/s', note };
  }
};
