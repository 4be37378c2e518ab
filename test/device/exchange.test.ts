/** Exchanges: transfers that overlap other launches, and launches that are replayed. */
import { describe, expect, test } from 'vitest';
import { hasDevice } from '../support/environment.ts';
import { runModule } from '../support/processes.ts';
import { CAN_MOCK_CUDA, NO_LEAKS, useMockCuda } from './mock-cuda.ts';

/**
 * Six rounds at once, small and large, five times over. Each uploads scattered parts, squares its first four words and
 * adds one, and downloads the rest in three arrays. An ordinary read follows, which must see the last round's work.
 */
const program = (name) => `
  import { deepStrictEqual } from 'node:assert';
  import { randomFillSync } from 'node:crypto';
  import { openDevice } from 'cipherloom';
  import { exchange } from '#internal/device/exchange';
  import { trialKernel } from '#internal/device/trial';

  const device = await openDevice('${name}');
  const { backend } = device;
  const kernel = trialKernel(backend.target);
  await backend.load([kernel]);
  const rounds = [];
  for (const words of [64, 3_000_000, 1024, 200_000, 64, 1_500_000]) {
    const to = await backend.allocate(4 * words);
    rounds.push({ words, to, launches: [kernel.launch(1, { input: to, output: to + 16 })] });
  }
  try {
    for (let repeat = 0; repeat < 5; repeat++) {
      const wanted = rounds.map(({ words }) => randomFillSync(new Uint32Array(words)));
      const results = rounds.map(({ words, to, launches }, index) => {
        const own = wanted[index].slice();
        const parts = [own.slice(0, 8), own.subarray(8, 20), own.subarray(20, words / 2), own.slice(words / 2)];
        const download = { from: to + 16, sizes: [16, 2 * words - 32, 2 * words] };
        wanted[index].set(own.subarray(0, 4).map((word) => Math.imul(word, word) + 1), 4);
        return exchange(backend, { upload: { to, parts }, launches, download });
      });
      results.push(backend.submit([{ kind: 'read', from: rounds.at(-1).to + 16, bytes: 16 }]));
      wanted.push(wanted.at(-1).subarray(0, 8));
      await Promise.allSettled(results);
      for (const [index, arrays] of (await Promise.all(results)).entries())
        deepStrictEqual(Buffer.concat(arrays).equals(Buffer.from(wanted[index].slice(4).buffer)), true);
    }
    console.log('right');
  } catch (error) {
    console.log(error.code);
  }
  await device.close();
`;

test.for(['cuda', 'wasm'])(
  'rounds that overlap on %s give the right bytes, in order',
  async (name, { skip }) => {
    skip(!hasDevice(name));
    expect((await runModule(program(name))).stdout.trim()).toBe('right');
  },
);

describe.skipIf(!CAN_MOCK_CUDA)('with a mock CUDA driver', () => {
  const run = useMockCuda();

  test.each([
    ['', 'right'],
    ['cuGraphLaunch=700@2', 'DEVICE_FAILURE'],
    ['cuMemcpyDtoHAsync_v2=1@3', 'DEVICE_FAILURE'],
  ])('rounds end, and everything is given back, when "%s" fails', async (rule, outcome) => {
    const { stdout, leaks } = await run(program('cuda'), { MOCK_CUDA_FAIL: rule });
    expect([stdout.trim(), leaks]).toEqual([outcome, NO_LEAKS]);
  });
});
