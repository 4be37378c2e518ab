/** In CKKS, an input's error goes through a linear map or a sum by its true slope: no less, and hardly more. */
import { openDevice } from 'cipherloom';
import * as ckks from 'cipherloom/ckks';
import { afterAll, expect, test } from 'vitest';
import { repeated } from '../support/bootstrapping.ts';
import { withHeader } from '../support/container.ts';
import { BEST_CPU } from '../support/environment.ts';
import { range, toySession } from '../support/vectors.ts';

const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

const ERROR = 2 ** -12;
const vectorOf = (length) => ckks.vector(length, { range: [-1, 1] });
const stochastic = (length) =>
  range(length, (row) => range(length, (column) => (column === row ? 0.5 : 0.5 / (length - 1))));

const STEPS = {
  rotate: [1, (y) => y.rotate(1)],
  'slices joined': [1, (y, length) => ckks.concat([y.slice(3, length), y.slice(0, 3)])],
  'a stochastic matrix': [1, (y, length) => ckks.matVec(stochastic(length), y)],
  'a step toward another value': [0.75, (y, _, target) => y.add(target.sub(y).mul(0.25))],
  'a step past it': [0.5, (y, _, target) => y.add(target.mul(0.25).sub(y).mul(0.5)).sub(target.mul(0.125))],
};

// A toy ring has 128 slots, so the last length takes two ciphertexts.
const CASES = Object.keys(STEPS).flatMap((name) => [11, 130].map((length) => [name, length]));

test.each(CASES)('%s, on %i elements', async (name, length) => {
  const [[slope, step], type, count] = [STEPS[name], vectorOf(length), 3];
  const subject = ckks.circuit(
    { x: type, target: type },
    ({ x, target }) => ({ y: repeated(count, x, (y) => step(y, length, target)) }),
    { tolerance: 1e-3 },
  );
  await using session = await toySession(ckks, device, {
    circuits: [subject],
    parameters: { scaleBits: 50 },
  });
  const clear = { x: range(length, (index) => 0.9 * Math.cos(index)), target: range(length, () => -1) };
  const { y: wanted } = subject.simulate(clear);
  const [wrong, target] = [
    await session.clientKey.encrypt(
      type,
      clear.x.map((value) => value + ERROR),
    ),
    await session.clientKey.encrypt(type, clear.target),
  ];
  // Every element is off the same way, and the ciphertext owns up to that as either kind of error.
  for (const claim of [{ noiseBits: Math.log2(ERROR) }, { drift: ERROR }]) {
    const x = ckks.Ciphertext.fromBytes(withHeader(wrong.toBytes(), claim));
    const { y } = await session.evaluator.run(subject, { x, target });
    const found = await session.clientKey.decrypt(y);
    const worst = Math.max(...range(length, (index) => Math.abs(found[index] - wanted[index])));
    expect(worst).toBeLessThanOrEqual(y.errorBound);
    expect(worst).toBeGreaterThan(0.99 * slope ** count * ERROR);
    expect(y.errorBound).toBeLessThan(1.01 * worst);
  }
});

test('many slices of a long vector stay within the limit on operations', () => {
  const windows = ckks.circuit({ x: vectorOf(2 ** 20) }, ({ x }) => ({
    y: range(500, (index) => x.slice(2000 * index + 1, 2000 * index + 4)).reduce((sum, each) =>
      sum.add(each),
    ),
  }));
  expect(ckks.plan({ circuits: [windows], insecure: true }).insecure).toBe(true);
});

test('a moving average keeps its range and lasts for ever, however it is written', () => {
  const level = ckks.vector(3, { range: [0, 100] });
  const moving = ckks.circuit(
    { mean: level, x: level },
    ({ mean, x }) => ({ mean: mean.add(x.sub(mean).mul(0.25)) }),
    { tolerance: 0.01 },
  );
  expect(moving.outputs.mean.range).toEqual([0, 100]);
  expect(ckks.plan({ circuits: [moving], runs: Infinity }).bootstrapping).toBe(true);
});
