/** Rows, residents and failures on several devices, in every scheme. */
import * as columns from 'cipherloom/columns';
import { encryptTable } from 'cipherloom/sql';
import { beforeAll, describe, expect, test } from 'vitest';
import { ask } from '../sql/support.ts';
import {
  catchWarnings,
  failAfter,
  fault,
  KIND,
  openDevices,
  openWithSpeeds,
  prepare,
  progressLog,
  SAMPLES,
  stopTheClock,
  watch,
} from './support.ts';

const devices = await openDevices(KIND, KIND);
const [other, client] = await openDevices('wasm', KIND);

function expectSteady(fractions) {
  expect(fractions).toEqual(fractions.toSorted((a, b) => a - b));
  expect(fractions.filter((fraction) => fraction === 1)).toEqual([1]);
}

describe.each(Object.keys(SAMPLES))('%s', (name) => {
  let sample;
  beforeAll(async () => {
    sample = await prepare(name, client);
  });

  async function open(rates, chosen = devices) {
    const [first, second] = chosen.map(watch);
    const evaluator = await openWithSpeeds(sample.library, sample.serverKey, [first, second], rates);
    const runAll = (options, rows = sample.rows) => evaluator.runAll(sample.circuit, rows, options);
    return { first, second, evaluator, runAll };
  }

  test('devices of different kinds share rows, uploads and the residents that either made', async () => {
    const { circuit, rows, plain, decryptAll, expected } = sample;
    const { first, second, evaluator, runAll } = await open(undefined, [devices[0], other]);
    stopTheClock();
    expect(evaluator.devices).toEqual([first.device, second.device]);
    expect(evaluator.device).toBe(first.device);
    const [k, w] = [await evaluator.upload(rows[0].k), await evaluator.upload(circuit.inputs.w, plain(1))];
    first.work = second.work = 0;
    const kept = await runAll(
      { resident: true },
      rows.map((row) => ({ ...row, k })),
    );
    expect(Math.min(first.work, second.work)).toBeGreaterThan(0);
    expect(await decryptAll(kept)).toEqual(expected);
    if (name !== 'TFHE') {
      await using alone = await sample.library.createEvaluator(sample.serverKey, { device: client });
      const [last] = await alone.runAll(circuit, rows.slice(-1));
      expect((await kept[7].y.download()).toBytes()).toEqual(last.y.toBytes());
    }

    // Some row has a result of each device, so one of the two must travel.
    const pairs = kept.map(({ y }, index) => ({ x: y, k: kept[(index + 1) % 8].y, w }));
    const again = evaluator.runAll(sample.sequel, pairs);
    for (const { y } of kept) y.close();
    const sums = expected.map((value, index) => value + expected[(index + 1) % 8] + 1);
    expect((await decryptAll(await again)).map((sum) => sum % 16)).toEqual(sums.map((sum) => sum % 16));
  });

  test('a device that is far slower gets no work, wherever it is in the list', async () => {
    const { first, evaluator, runAll } = await open([1e-7, 0.1]);
    expect(await sample.decryptAll(await runAll())).toEqual(sample.expected);
    expect(await sample.decrypt((await evaluator.run(sample.circuit, sample.rows[1])).y)).toBe(5);
    await evaluator.close();
    expect(first.work).toBe(0);
  });

  test('calls end while a device that stalls still has their rows', async () => {
    const { first, evaluator, runAll } = await open();
    let release;
    const stall = new Promise((resolve) => (release = resolve));
    first.before = () => stall;
    const { fractions, onProgress } = progressLog();
    const rows = [...sample.rows, sample.rows[0]];
    const outputs = [await runAll({ onProgress }, rows), await runAll({}, rows)];
    release();
    await evaluator.close();
    for (const each of outputs) expect(await sample.decryptAll(each)).toEqual([...sample.expected, 3]);
    expectSteady(fractions);
  });

  test.each([
    [0, false],
    [1, true],
  ])('the others finish after device %i fails (resident: %s)', async (failing, resident) => {
    const { first, second, evaluator, runAll } = await open();
    stopTheClock();
    const warnings = catchWarnings();
    const k = await evaluator.upload(sample.rows[0].k);
    const rows = sample.rows.map((row) => ({ ...row, k }));
    failAfter([first, second][failing], 0);
    const { fractions, onProgress } = progressLog();
    expect(await sample.decryptAll(await runAll({ onProgress, resident }, rows))).toEqual(sample.expected);
    expectSteady(fractions);
    expect(await sample.decryptAll(await runAll({}, rows))).toEqual(sample.expected);
    expect(await sample.decrypt(k)).toBe(3);
    expect(warnings()).toEqual(['DEVICE_FAILED']);

    failAfter([second, first][failing], 0);
    for (const call of [runAll, runAll])
      await expect(call()).rejects.toMatchObject({
        code: 'DEVICE_FAILURE',
        message: expect.stringMatching(/^All 2 devices.*off the bus/),
      });
    expect(warnings()).toHaveLength(1);
  });

  test('a resident that was only on a failed device is refused, and the rest go on', async () => {
    const { first, evaluator, runAll } = await open([0.1, 1e-7]);
    catchWarnings();
    const { y } = await evaluator.run(sample.circuit, sample.rows[0], { resident: true });
    failAfter(first, 0);
    const lost = (subject) => ({
      code: 'DEVICE_FAILURE',
      message: expect.stringMatching(`^${subject} is a resident value that was only on .*, which failed`),
    });
    await expect(y.download()).rejects.toMatchObject(lost('A value of this call'));
    await expect(evaluator.run(sample.circuit, { ...sample.rows[0], x: y })).rejects.toMatchObject(
      lost("Input 'x'"),
    );
    expect(await sample.decryptAll(await runAll({}, sample.rows.slice(0, 2)))).toEqual([3, 5]);
  });

  test("neither a lack of memory nor the caller's own error retires a device", async () => {
    const { second, runAll } = await open();
    stopTheClock();
    const warnings = catchWarnings();
    const error = fault();
    const onProgress = () => {
      throw error;
    };
    await expect(runAll({ onProgress })).rejects.toBe(error);
    failAfter(second, 0, 'OUT_OF_MEMORY');
    expect(await sample.decryptAll(await runAll())).toEqual(sample.expected);
    Object.assign(second, { before: undefined, work: 0 });
    await runAll();
    expect([second.work > 0, warnings()]).toEqual([true, []]);
  });
});

describe('the parts of a column', () => {
  const values = Array.from({ length: 900 }, (_, row) => (row * 7 + (row >> 8)) % 16);
  const flip = columns.circuit({ x: 'u4' }, ({ x }) => ({ y: x.mul(3) }));
  let keys;
  beforeAll(async () => {
    keys = await columns.generateKeys({ insecure: true, device: client });
  });

  test('are shared in run, in reduce and in a query, and stay where they were made', async () => {
    const { clientKey, serverKey } = keys;
    const states = devices.map(watch);
    const evaluator = await openWithSpeeds(columns, serverKey, states);
    stopTheClock();
    const shared = async (call) => {
      for (const state of states) state.work = 0;
      const result = await call();
      expect(states.map(({ work }) => work > 0)).toEqual([true, true]);
      return result;
    };
    const x = await clientKey.encrypt('u4', values);
    const { y } = await shared(() => evaluator.run(flip, { x }, { resident: true }));
    const tripled = values.map((value) => BigInt((3 * value) % 16));
    expect(await clientKey.decrypt(await shared(() => y.download()))).toEqual(tripled);
    const sum = await shared(() => evaluator.reduce('sum', y));
    expect(await clientKey.decrypt(sum)).toEqual([tripled.reduce((a, b) => a + b)]);

    const table = await encryptTable(
      clientKey,
      't',
      values.map((x) => ({ x })),
    );
    const answer = await shared(() =>
      ask({ clientKey, evaluator }, 'SELECT COUNT(*) AS n FROM t WHERE x > 9', table),
    );
    expect(answer).toEqual([{ n: BigInt(values.filter((x) => x > 9).length) }]);
  });

  test('are reduced by the others if a device fails on the way', async () => {
    const states = devices.map(watch);
    const evaluator = await openWithSpeeds(columns, keys.serverKey, states);
    stopTheClock();
    const warnings = catchWarnings();
    const { fractions, onProgress } = progressLog();
    const column = await keys.clientKey.encrypt('u4', values);
    const sum = await evaluator.reduce('sum', column, {
      onProgress(progress) {
        failAfter(states[0], 0);
        onProgress(progress);
      },
    });
    expect(await keys.clientKey.decrypt(sum)).toEqual([BigInt(values.reduce((a, b) => a + b))]);
    expect(warnings()).toEqual(['DEVICE_FAILED']);
    expectSteady(fractions);
  });
});
