/** What fixed runs ask of a device. More launches, submissions or copied bytes would cost time on every device. */
import { openDevice } from 'cipherloom';
import { circuit, createEvaluator, generateKeys, plain } from 'cipherloom/tfhe';
import { afterAll, expect, test } from 'vitest';
import { encryptInputs } from '../support/encrypted.ts';
import { recordWork } from '../support/work.ts';

// A launch's width follows the number of threads, so that is fixed.
const device = await openDevice('wasm', { threads: 2 });
const { clientKey, serverKey } = await generateKeys({ insecure: true, compression: true });
const evaluator = await createEvaluator(serverKey, { device });
afterAll(() => device.close());

const add = circuit({ a: 'u64', b: 'u64' }, ({ a, b }) => ({ c: a.add(b) }));
const transfer = circuit({ from: 'u16', to: 'u16', amount: plain('u16') }, ({ from, to, amount }) => {
  const moved = from.ge(amount).select(amount, 0);
  return { from: from.sub(moved), to: to.add(moved) };
});
const addends = await encryptInputs(clientKey, add, { a: 5, b: 6 });
const accounts = await encryptInputs(clientKey, transfer, { from: 50, to: 6, amount: 7 });
const { c: computed } = await evaluator.run(add, addends);
const compressed = await evaluator.compress(computed);
await evaluator.expand(compressed);

const [latency, throughput] = [{ goal: 'latency' }, { goal: 'throughput' }];
const work = (submissions, launches, written, read) => ({ submissions, launches, written, read });

test.each([
  ['a u64 sum, for latency', work(1, 39, 18_096, 262_656), () => evaluator.run(add, addends, latency)],
  [
    'a u64 sum of results',
    work(1, 256, 531_952, 262_656),
    () => evaluator.run(add, { a: computed, b: computed }, throughput),
  ],
  [
    '20 transfers',
    work(3, 146, 118_080, 2_626_560),
    () => evaluator.runAll(transfer, Array(20).fill(accounts), throughput),
  ],
  ['compressing', work(3, 15, 790_656, 768), () => evaluator.compress([computed, computed, computed])],
  ['expanding', work(2, 8, 25_088, 525_312), () => evaluator.expand([compressed, compressed])],
])('%s takes %o', async (_, expected, call) => {
  expect(await recordWork(device, call)).toEqual(expected);
});
