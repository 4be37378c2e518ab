/** What a run asks of its device: which launches and transfers, how much memory, and which checks. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { ProgramBuilder } from '#internal/rlwe/program/builder';
import { GPU } from '#internal/rlwe/program/tuning';
import { expectRefusal } from '../support/encrypted.ts';
import { runModule } from '../support/processes.ts';
import { expectClose, range, total, valuesOf } from '../support/vectors.ts';
import { recordWork } from '../support/work.ts';

const device = await openDevice('wasm', { threads: 1 });
afterAll(() => device.close());

const type = ckks.vector(32, { range: [-1, 1] });
const tableType = ckks.plain(ckks.matrix(32, 32, { range: [-1 / 32, 1 / 32] }));
const [values, weights] = [valuesOf(type), valuesOf(tableType)];
const product = (x) => weights.map((row) => total(row.map((weight, index) => weight * x[index])));
const constant = ckks.circuit({ x: type }, ({ x }) => ({ x: ckks.matVec(weights, x) }));
const given = ckks.circuit({ x: type, m: tableType }, ({ x, m }) => ({ x: ckks.matVec(m, x) }));
const negate = ckks.circuit({ x: type }, ({ x }) => ({ x: x.neg() }));
const { clientKey, serverKey } = await ckks.generateKeys({
  circuits: [constant, given],
  insecure: true,
  device,
});
const x = await clientKey.encrypt(type, values);
const check = async (output) =>
  expectClose(await clientKey.decrypt(output), product(values), output.errorBound);

const LIMB_BYTES = 4 * 256;
/** A fresh ciphertext, and a few addresses. Each of the matrix's 32 diagonals would add a limb or more. */
const INPUT_BYTES = x.toBytes().length + LIMB_BYTES;

async function open(options = {}, key = serverKey, library = ckks) {
  const evaluator = await library.createEvaluator(key, { device, ...options });
  onTestFinished(() => evaluator.close());
  return { evaluator, runner: evaluator.target.context.runner };
}

function countLinks() {
  const spy = vi.spyOn(ProgramBuilder.prototype, 'link');
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.length;
}

test('keys go to the device when they are first used', async () => {
  const { evaluator, runner } = await open();
  await evaluator.run(negate, { x });
  expect(runner.lasting.bytesOf('key')).toBe(0);
  await evaluator.run(constant, { x });
  expect(runner.lasting.bytesOf('key')).toBe(
    ckks.plan({ circuits: [constant], insecure: true }).sizes.serverKeyOnDevice,
  );
});

test('constants and uploaded tables are encoded once, even for a circuit that is read again', async () => {
  const { evaluator, runner } = await open();
  const [m, kept] = [await evaluator.upload(tableType, weights), await evaluator.upload(x)];
  await evaluator.run(constant, { x });
  const constantBytes = runner.lasting.bytesOf('constant');
  await evaluator.run(given, { x, m });
  await evaluator.run(given, { x: kept, m }, { resident: true });
  expect(runner.lasting.bytesOf('constant')).toBe(2 * constantBytes);

  const links = countLinks();
  for (const [circuit, inputs] of [
    [constant, { x }],
    [given, { x, m }],
  ]) {
    const work = await recordWork(device, () =>
      evaluator.run(ckks.Circuit.fromBytes(circuit.toBytes()), inputs),
    );
    expect(work.written).toBeLessThan(INPUT_BYTES);
  }
  const work = await recordWork(device, () => evaluator.run(given, { x: kept, m }, { resident: true }));
  expect([work.submissions, work.written < LIMB_BYTES, work.read, links()]).toEqual([1, true, 0, 0]);

  m.close();
  await evaluator.run(negate, { x });
  expect(runner.lasting.bytesOf('constant')).toBe(constantBytes);
});

test('a sum of residents is one launch, which reads and writes them where they lie', async () => {
  const add = ckks.circuit({ a: type, b: type }, ({ a, b }) => ({ sum: a.add(b) }));
  const keys = await ckks.generateKeys({ circuits: [add], insecure: true, device });
  await using own = await ckks.createEvaluator(keys.serverKey, { device });
  const a = await own.upload(await keys.clientKey.encrypt(type, values));
  const run = () =>
    own.runAll(
      add,
      range(3, () => ({ a, b: a })),
      { resident: true },
    );
  const sum = await (await run())[2].sum.download();
  expectClose(
    await keys.clientKey.decrypt(sum),
    values.map((value) => 2 * value),
    sum.errorBound,
  );
  expect((await recordWork(device, run)).launches).toBe(1);
});

test('a plain input that all rows share is encoded once, and freed after the call', async () => {
  const { evaluator, runner } = await open();
  await evaluator.run(given, { x, m: weights });
  const writtenFor = async (make) => {
    const rows = range(8, () => ({ x, m: make() }));
    await check((await evaluator.runAll(given, rows))[7].x);
    return (await recordWork(device, () => evaluator.runAll(given, rows))).written;
  };
  expect((await writtenFor(() => weights)) / (await writtenFor(() => [...weights]))).toBeLessThan(1 / 4);
  expect(runner.lasting.bytesOf('constant')).toBe(0);
});

test.each([0, 40 * LIMB_BYTES, 200 * LIMB_BYTES])(
  'constants keep within a budget of %d bytes, and give the same result',
  async (constantBytes) => {
    const [{ evaluator, runner }, roomy] = [await open({ constantBytes }), await open()];
    const wanted = Buffer.from((await roomy.evaluator.run(constant, { x })).x.toBytes());
    const m = await evaluator.upload(tableType, weights);
    for (const [circuit, inputs] of [
      [constant, { x }],
      [given, { x, m }],
      [constant, { x }],
    ]) {
      const { x: output } = await evaluator.run(circuit, inputs);
      if (circuit === constant) expect(wanted.equals(output.toBytes())).toBe(true);
      await check(output);
      expect(runner.lasting.bytesOf('constant')).toBeLessThanOrEqual(constantBytes);
      expect(runner.lasting.bytesOf('constant')).toBeGreaterThanOrEqual(constantBytes / 2);
    }
  },
);

test('outputs that are fed back, with new noise each time, share one program', async () => {
  const word = bfv.vector(4, { range: [0, 65536] });
  const add = bfv.circuit({ a: word, b: word }, ({ a, b }) => ({ a: a.add(b) }), { plainModulus: 65537 });
  const keys = await bfv.generateKeys({ circuits: [add], runs: 20, insecure: true, device });
  const { evaluator } = await open({}, keys.serverKey, bfv);
  const b = await keys.clientKey.encrypt(word, [1, 2, 3, 4]);
  let { a } = await evaluator.run(add, await evaluator.run(add, { a: b, b }).then(({ a }) => ({ a, b })));
  const [links, budgets] = [countLinks(), new Set()];
  for (let run = 0; run < 10; run++) {
    ({ a } = await evaluator.run(add, { a, b }));
    budgets.add(a.noiseBudget);
  }
  expect([links(), budgets.size]).toEqual([0, 10]);
  expect(await keys.clientKey.decrypt(a)).toEqual([13n, 26n, 39n, 52n]);
});

test("rows share launches, and with a GPU's limits so do the steps of a linear map", async () => {
  const [plainly, merging] = [await open(), await open()];
  Object.assign(merging.runner.tuning, GPU);
  const launchesOf = async ({ evaluator }, count) => {
    const rows = range(count, () => ({ x }));
    await check((await evaluator.runAll(constant, rows)).at(-1).x);
    return (await recordWork(device, () => evaluator.runAll(constant, rows))).launches;
  };
  const [one, merged] = [await launchesOf(plainly, 1), await launchesOf(merging, 1)];
  expect([await launchesOf(plainly, 5), await launchesOf(merging, 37)]).toEqual([one, merged]);
  expect(merged).toBeLessThan(one / 2);
});

test('a job that the device cannot hold is refused before any launch, and one that just fits gives up its constants', async () => {
  const own = await openDevice('wasm', { threads: 1 });
  onTestFinished(() => own.close());
  await (await open({ device: own })).evaluator.run(given, { x, m: weights });
  const { evaluator, runner } = await open({ device: own });
  const { backend } = own;
  const filler = await backend.allocate((await backend.availableBytes()) - 20 * LIMB_BYTES);
  let message;
  const work = await recordWork(own, () =>
    evaluator.run(constant, { x }).catch((error) => (message = `${error.code} ${error.message}`)),
  );
  expect([work.launches, message]).toEqual([
    0,
    expect.stringMatching(/^OUT_OF_MEMORY The wasm device needs [\d,]+ bytes/),
  ]);

  const needed = Number(/needs ([\d,]+)/.exec(message)[1].replaceAll(',', ''));
  await backend.free(filler);
  await backend.allocate((await backend.availableBytes()) - needed - 16 * LIMB_BYTES);
  await check((await evaluator.run(constant, { x })).x);
  expect(runner.lasting.bytesOf('constant')).toBe(0);
});

test('any kernel that does nothing is caught before its first use', async () => {
  const own = await openDevice('wasm', { threads: 1 });
  onTestFinished(() => own.close());
  const { backend } = own;
  const { load, submit } = backend;
  const names = new Set();
  let dropped = 0;
  backend.load = (kernels) => {
    for (const { entry } of kernels) names.add(entry.name);
    return load.call(backend, kernels);
  };
  const isKept = ({ kernel }) => !kernel || kernel.entry.name !== [...names][dropped];
  backend.submit = (commands) => submit.call(backend, commands.filter(isKept));

  const word = bfv.vector(8, { range: [0, 100] });
  const subject = bfv.circuit({ a: word }, ({ a }) => ({ b: a.square().add(1).mul(range(8)).sum() }));
  const call = async () => {
    const keys = await bfv.generateKeys({ circuits: [subject], insecure: true, device: own });
    await using evaluator = await bfv.createEvaluator(keys.serverKey, { device: own });
    const { b } = await evaluator.run(subject, { a: await keys.clientKey.encrypt(word, range(8)) });
    return keys.clientKey.decrypt(b);
  };
  // A check that fails is made again by the next attempt, which gets as far as the next kernel.
  for (; dropped <= names.size; dropped++) {
    const outcome = await call().catch((error) => error);
    if (dropped === names.size) expect(outcome).toEqual([812n]);
    else
      await expectRefusal(
        () => Promise.reject(outcome),
        'DEVICE_FAILURE',
        /wrong answers in its start-up check/,
      );
  }
  expect([...names]).toEqual(
    expect.arrayContaining([
      'convert3',
      'deriveSeed',
      'forward',
      'importLimbs',
      'permute',
      'sums1neitherDirect',
      'sums2left',
      'tensor',
    ]),
  );
});

test('the collector frees residents and their encodings', async () => {
  const program = `
    import * as bfv from 'cipherloom/bfv';
    import { setTimeout } from 'node:timers/promises';
    const type = bfv.vector(256, { range: [0, 9] });
    const subject = bfv.circuit({ x: type, w: bfv.plain(type) }, ({ x, w }) => ({ y: x.mul(w) }));
    const { clientKey, serverKey } = await bfv.generateKeys({ circuits: [subject], insecure: true, device: 'wasm' });
    const evaluator = await bfv.createEvaluator(serverKey, { device: clientKey.device });
    const values = Array(256).fill(3);
    const x = await clientKey.encrypt(type, values);
    const { arena } = evaluator.workspace;
    for (let run = 0; run < 60; run++)
      await evaluator.run(subject, { x: await evaluator.upload(x), w: await evaluator.upload(bfv.plain(type), values) }, { resident: true });
    for (let turn = 0; turn < 100 && arena.addresses.size > 30; turn++) await setTimeout(10, gc());
    console.log(arena.addresses.size <= 30);
  `;
  expect(await runModule(program, { NODE_OPTIONS: '--expose-gc' })).toMatchObject({
    stdout: 'true\n',
    stderr: '',
  });
});
