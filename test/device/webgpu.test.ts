/** WebGPU's submissions stay short, for a display's watchdog. */
import { openDevice } from 'cipherloom';
import { expect, onTestFinished, test } from 'vitest';
import { blockWork, cutIntoSubmissions, SUBMISSION_WORK } from '#internal/device/webgpu/submissions';
import { blockIndex, defineKernel, loop, threadIndex, when } from '#internal/kernel/builder';
import { hasDevice } from '../support/environment.ts';

const ranges = (launches) =>
  cutIntoSubmissions(launches, ({ work }) => work).map((all) => all.map(({ first, end }) => [first, end]));

test('light launches share a submission, heavy ones do not, and a long one is cut', () => {
  const light = { blocks: 10, work: 1000 };
  expect(ranges(Array(300).fill(light)).map(({ length }) => length)).toEqual([256, 44]);
  expect(
    ranges(Array(5).fill({ blocks: 1, work: 0.4 * SUBMISSION_WORK })).map(({ length }) => length),
  ).toEqual([2, 2, 1]);
  expect(
    ranges([{ blocks: 0, work: 1 }, { blocks: 2500, work: SUBMISSION_WORK / 1024 }, light]).map(String),
  ).toEqual(['0,1024', '1024,2048', '2048,2500,0,10']);
});

test.skipIf(!hasDevice('webgpu'))('a launch that is cut runs each of its blocks once', async () => {
  const device = await openDevice('webgpu');
  onTestFinished(() => device.close());
  const { backend } = device;
  const options = { name: 'count', target: backend.target, threads: 32, parameters: { data: 'global' } };
  const kernel = defineKernel(options, ({ data }) => {
    const own = data.at(blockIndex(), 4);
    when(threadIndex().eq(0), () => own.store(own.loadWord().add(1)));
    // No thread comes here, but the estimate counts it.
    when(threadIndex().eq(32), () => loop(2 ** 24, (turn) => own.store(turn)));
  });
  expect(ranges([{ blocks: 600, work: blockWork(kernel) }])).toHaveLength(3);
  await backend.load([kernel]);
  const data = await backend.allocate(4 * 601);
  const [bytes] = await backend.submit([
    { kind: 'write', to: data, data: new Uint8Array(4 * 601) },
    kernel.launch(600, { data }),
    { kind: 'read', from: data, bytes: 4 * 601 },
  ]);
  expect([...new Uint32Array(bytes.buffer)]).toEqual([...Array(600).fill(1), 0]);
});
