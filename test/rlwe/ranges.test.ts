/** Ranges are tight, hold for all values, and follow those that ciphertexts carry. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { afterAll, describe, expect, test } from 'vitest';
import { expectRefusal } from '../support/encrypted.ts';
import { BEST_CPU } from '../support/environment.ts';
import { seededRandom } from '../support/integers.ts';
import { checkCircuit, expectClose, range, total, toySession } from '../support/vectors.ts';

const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

const unary = (library, length, bounds, body, options) =>
  library.circuit({ x: library.vector(length, { range: bounds }) }, ({ x }) => ({ y: body(x) }), options);
const repeated = (count, value, step) => range(count).reduce((last) => step(last), value);
const extremes = (values) => [
  values.reduce((a, b) => (a < b ? a : b)),
  values.reduce((a, b) => (a < b ? b : a)),
];

/** A few operations on one value. `random` is made anew by the caller for each use, so that each gets the same. */
function randomStretch(random, x, number) {
  const values = [x];
  for (let left = 2 + random.below(5); left > 0; left--) {
    const [a, b] = [values.at(-1), random.pick(values)];
    const steps = [
      () => a.mul(b),
      () => a.sub(b).add(number()),
      () => a.add(b).neg(),
      () => a.polynomial(range(3, number)),
    ];
    values.push(random.pick(steps)());
  }
  return values.at(-1);
}

describe.each(range(25))('seed %d', (seed) => {
  test('a polynomial of integers has its true extremes', () => {
    const random = seededRandom(seed);
    const terms = range(
      2 + random.below(8),
      (power) => BigInt(random.below(41) - 20) * 300n ** BigInt(9 - power),
    );
    const [low, high] = [-random.below(900), random.below(900)];
    const values = range(high - low + 1, (index) =>
      total(terms.map((term, power) => term * BigInt(low + index) ** BigInt(power))),
    );
    expect(unary(bfv, 1, [low, high], (x) => x.polynomial(terms)).outputs.y.range).toEqual(extremes(values));
  });

  test('a polynomial of reals has its true extremes', () => {
    const random = seededRandom(seed);
    const terms = range(2 + random.below(20), () => random.below(2001) / 1000 - 1);
    const values = range(20_001, (index) =>
      terms.reduceRight((sum, term) => sum * (index / 10_000 - 1.1) + term),
    );
    const [low, high] = unary(ckks, 1, [-1.1, 0.9], (x) => x.polynomial(terms)).outputs.y.range;
    expectClose([low, high], extremes(values), 1e-6);
    expect(values.every((value) => value >= low - 1e-12 && value <= high + 1e-12)).toBe(true);
  });

  test('a stretch on few integers has its exact range', () => {
    const random = seededRandom(seed);
    const subject = unary(bfv, 41, [-15, 25], (x) =>
      randomStretch(random, x, () => random.below(7) - 3).add(x),
    );
    expect(subject.outputs.y.range).toEqual(
      extremes(subject.simulate({ x: range(41, (index) => index - 15) }).y),
    );
  });

  test('a stretch on reals has a range that holds, and is close', () => {
    const random = seededRandom(seed);
    const subject = unary(
      ckks,
      3001,
      [-0.5, 1],
      (x) => randomStretch(random, x, () => random.below(9) / 4 - 1),
      { tolerance: 1 },
    );
    const [least, most] = extremes([
      ...subject.simulate({ x: range(3001, (index) => index / 2000 - 0.5) }).y,
    ]);
    const [low, high] = subject.outputs.y.range;
    expect([low <= least + 1e-12, high >= most - 1e-12]).toEqual([true, true]);
    expect(high - low).toBeLessThan(1.05 * (most - least) + 1e-3);
  });
});

test.each([
  ['x sigmoid(x)', [-8, 8], (x) => x.mul(x.sigmoid()), (x) => x / (1 + Math.exp(-x))],
  ['x / (1 + |x|)', [-5, 9], (x) => x.div(x.abs().add(1)), (x) => x / (1 + Math.abs(x))],
  ['x log x', [0.01, 1], (x) => x.mul(x.log()), (x) => x * Math.log(x)],
  ['x less its clamp', [-3, 2], (x) => x.sub(x.max(-1).min(1)), (x) => x - Math.min(1, Math.max(-1, x))],
])('a stretch goes on through functions, as in %s', async (_, [from, to], body, clear) => {
  const subject = unary(ckks, 5, [from, to], body, { tolerance: 0.05 });
  const [least, most] = extremes(range(10_001, (index) => clear(from + ((to - from) * index) / 10_000)));
  const [low, high] = subject.outputs.y.range;
  expect([low <= least, high >= most]).toEqual([true, true]);
  expect(high - low).toBeLessThan(1.05 * (most - least));
  await checkCircuit(ckks, subject, { device, expected: ({ x }) => ({ y: x.map(clear) }) });
});

test('a square that only rounding takes below zero has a root', () => {
  const subject = unary(ckks, 2, [0, 1], (x) => x.polynomial([0.01, -0.2, 1]).sqrt(), { tolerance: 0.01 });
  expectClose(subject.simulate({ x: [0.1, 1] }).y, [0, 0.9], 0.01);
});

test('steps that remove an error need no larger scale, however many they are', async () => {
  const newton = (steps) =>
    unary(ckks, 3, [0.5, 1.5], (x) => repeated(steps, x.neg().add(2), (y) => y.mul(x.mul(y).neg().add(2))));
  const scaleOf = (steps) => ckks.plan({ circuits: [newton(steps)], insecure: true }).parameters.scaleBits;
  // By the rule for products, each step would triple the error.
  expect(scaleOf(9) - scaleOf(3)).toBeLessThanOrEqual(3);
  await checkCircuit(ckks, newton(9), { device, expected: ({ x }) => ({ y: x.map((value) => 1 / value) }) });
});

test('a circuit too long to analyse in full is read back with ranges that its functions cover', () => {
  const body = ({ x }) => {
    const arches = range(1200, (index) => x.mul(x.neg().add(1 + index / 1200)).add(0.5));
    // The outputs come in the opposite order to that in which the analysis met them.
    return { y: arches.reverse().map((arch, index) => (index < 1190 ? arch : arch.exp())) };
  };
  const subject = ckks.circuit({ x: ckks.vector(1, { range: [0, 1] }) }, body);
  expect([subject.outputs.y[0].range[1] > 2, subject.outputs.y[1199].range[1] < Math.E]).toEqual([
    true,
    true,
  ]);
  expect(ckks.Circuit.fromBytes(subject.toBytes()).outputs).toEqual(subject.outputs);
});

describe.each([
  ['BFV', bfv],
  ['CKKS', ckks],
])('%s', (_, library) => {
  const upTo = (high) => library.vector(3, { range: [0, high] });
  const numbers = (values) => Array.from(values, Number);

  test('a total that starts at zero is fed back until it could pass its range', async () => {
    const add = library.circuit({ total: upTo(100), x: upTo(10) }, ({ total, x }) => ({
      total: total.add(x),
    }));
    await using session = await toySession(library, device, { circuits: [add], runs: 11 });
    const { clientKey, evaluator } = session;
    const x = await clientKey.encrypt(upTo(10), [10, 0, 3]);
    let sum = await clientKey.encrypt(upTo(0), [0, 0, 0]);
    for (let run = 1; run <= 11; run++) {
      const { total: next } = await evaluator.run(add, { total: sum, x }, { resident: run % 2 === 0 });
      expect(numbers(next.type.range)).toEqual([0, 10 * run]);
      sum = run % 2 ? library.Ciphertext.fromBytes(next.toBytes()) : next;
    }
    expectClose(numbers(await session.open(sum)), [110, 0, 33], sum.errorBound);
    await expectRefusal(
      () => evaluator.run(add, { total: sum, x }),
      'VALUE_OUT_OF_RANGE',
      /\[0, 110\].*\[0, 100\]/,
    );
  });

  test("each row has its own range, and a plain input's values show in none", async () => {
    const inputs = { x: upTo(100), w: library.plain(upTo(5)) };
    const subject = library.circuit(inputs, ({ x, w }) => ({ y: x.sub(7).mul(w).sum() }));
    await using session = await toySession(library, device, { circuits: [subject] });
    const w = await session.evaluator.upload(library.plain(upTo(1)), [1, 0, 1]);
    const types = [upTo(9), upTo(100), library.vector(3, { range: [8, 9] })];
    const rows = await Promise.all(
      types.map(async (type) => ({ x: await session.clientKey.encrypt(type, [8, 9, 9]), w })),
    );
    const outputs = await session.evaluator.runAll(subject, rows);
    expect(outputs.map(({ y }) => numbers(y.type.range))).toEqual([
      [-105, 30],
      [-105, 1395],
      [0, 30],
    ]);
    for (const { y } of outputs) expectClose(numbers(await session.open(y)), [3], y.errorBound);
  });

  test('a long product takes its deepest factor last, and a long sum is right', async () => {
    const body = ({ x, s }) => ({
      product: [x.pow(8), s, x.add(1), x.neg(), s.add(1), x].reduce((product, next) => product.mul(next)),
      sum: range(20, (index) => (index % 3 ? x.mul(index) : s.square())).reduce((sum, next) => sum.add(next)),
    });
    const subject = library.circuit({ x: upTo(2), s: library.vector(1, { range: [-1, 1] }) }, body);
    expect(subject.cost().depth).toBe(4);
    await checkCircuit(library, subject, { device });
  });
});
