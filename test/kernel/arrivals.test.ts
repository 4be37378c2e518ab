/** The interpreter must catch each misuse of Hopper's transfers, since a card shows them only now and then. */
import { expect, test } from 'vitest';
import { InterpretedBackend } from '#internal/device/interpreted/backend';
import * as k from '#internal/kernel/builder';
import { emitPtx } from '#internal/kernel/emit/ptx';
import { CARDS } from '../support/cards.ts';

const SOURCE = Float64Array.from({ length: 128 }, (_, index) => index + 1);

/** Each thread's result is the two doubles at the place that `build` returns. */
async function run(build, clusterBlocks = 1) {
  const backend = new InterpretedBackend(CARDS.Hopper);
  const parameters = { to: 'global', from: 'global' };
  const options = { name: 'subject', target: CARDS.Hopper, threads: 32, clusterBlocks, parameters };
  const kernel = k.defineKernel(options, ({ to, from }) => {
    const [data, arrival] = [k.allocateShared(512), k.allocateShared(k.ARRIVAL_BYTES)];
    const leader = k.threadIndex().eq(0);
    const own = data.at(k.threadIndex(), 16);
    const index = k.blockIndex().mulAdd(32, k.threadIndex());
    const setUp = () => k.when(leader, () => k.initArrival(arrival));
    const finish = () => to.at(index, 16).store(...k.F64.load(own, 2));
    build({ from, data, own, arrival, leader, index, setUp, finish });
  });
  const [to, from] = [await backend.allocate(1024), await backend.allocate(1024)];
  const [bytes] = await backend.submit([
    { kind: 'write', to: from, data: new Uint8Array(SOURCE.buffer) },
    kernel.launch(clusterBlocks, { to, from }),
    { kind: 'read', from: to, bytes: 512 * clusterBlocks },
  ]);
  return [...new Float64Array(bytes.buffer)];
}

/** Two bulk copies through one buffer, with an ordinary store between them, less the step that is `missing`. */
const copying =
  (missing) =>
  ({ from, data, own, arrival, leader, setUp, finish }) => {
    if (missing !== 'setting up') setUp();
    k.barrier();
    k.copyBulk(leader, data, from, 512, arrival);
    if (missing !== 'first wait') k.awaitPhase(arrival, 0);
    own.store(k.U32.of(7));
    if (missing !== 'fence') k.fenceCopies();
    if (missing !== 'second copy') k.copyBulk(leader, data, from.at(1, 512), 512, arrival);
    if (missing === 'wait before reading') finish();
    if (missing !== 'last wait') k.awaitPhase(arrival, 1);
    if (missing !== 'wait before reading') finish();
  };

test('bulk copies land once they are awaited, and until then their destination is spoilt', async () => {
  expect(await run(copying())).toEqual([...SOURCE.subarray(64)]);
  expect(await run(copying('wait before reading'))).toEqual(Array(64).fill(Number.NaN));
});

test.each([
  ['setting up', /before it was set up/],
  ['first wait', /before the last one was awaited/],
  ['fence', /no fence between/],
  ['second copy', /waits for ever/],
  ['last wait', /ended with a transfer in flight/],
])('copying with no %s is caught', async (missing, message) => {
  await expect(run(copying(missing))).rejects.toThrow(message);
});

/** Two blocks swap their values. */
const swapping =
  ({ bytes = 512, meets = true, countsAtHome = false }) =>
  ({ from, own, arrival, leader, index, setUp, finish }) => {
    setUp();
    if (meets) k.clusterBarrier();
    const other = k.blockIndex().xor(1);
    const counter = k.inBlock(countsAtHome ? k.blockIndex() : other, arrival);
    k.send(k.inBlock(other, own), k.F64.load(from.at(index, 16), 2), counter);
    k.expectBytes(leader, arrival, bytes);
    k.awaitPhase(arrival, 0);
    finish();
    k.clusterBarrier();
  };

test("a cluster's blocks send to one another", async () => {
  expect(await run(swapping({}), 2)).toEqual([...SOURCE.subarray(64), ...SOURCE.subarray(0, 64)]);
});

test.each([
  [{ meets: false }, /before it was set up/],
  [{ bytes: 496 }, /more bytes than were announced/],
  [{ bytes: 528 }, /waits for ever/],
  [{ countsAtHome: true }, /wrong block/],
])('sending with %o is caught', async (fault, message) => {
  await expect(run(swapping(fault), 2)).rejects.toThrow(message);
});

test('older cards are refused these instructions', () => {
  const kernel = k.defineKernel({ name: 'subject', target: CARDS.Ada, parameters: {} }, k.fenceCopies);
  expect(() => emitPtx(kernel, CARDS.Ada)).toThrow(/needs architecture 90/);
});
