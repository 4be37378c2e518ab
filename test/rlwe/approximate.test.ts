/** `approximate` follows its function, or refuses it, however narrow the place where they part. */
import { circuit, plain, vector } from 'cipherloom/ckks';
import { describe, expect, test } from 'vitest';
import { steepestSlope } from '#internal/rlwe/circuit/semantics/chebyshev';
import { expectRefusal } from '../support/encrypted.ts';
import { seededRandom } from '../support/integers.ts';

const scalar = (range) => vector(1, { range });
const onEncrypted = (compute, range, tolerance) =>
  circuit({ x: scalar(range) }, ({ x }) => ({ y: x.approximate(compute) }), { tolerance });
const onPlain = (compute, range) =>
  circuit({ x: scalar([0, 1]), p: plain(scalar(range)) }, ({ x, p }) => ({
    y: x.mul(p.approximate(compute)),
  }));

const bump = (u) => Math.exp(-u * u);
const box = (u) => (Math.abs(u) < 1 ? 1 : 0);
const hat = (u) => Math.max(0, 1 - Math.abs(u));

describe.each([
  ['a bump at 0', bump, [-1e5, 2e5]],
  ['a bump at 0 in a vast range', bump, [-1e30, 2e30]],
  ['a peak that is 0 / 0 at its top', (x) => Math.sin(x) / x, [-1e15, 2e15]],
  ['a wiggle that is 0 at 0', (x) => 1 + x * bump(x), [-1e12, 2e12]],
  ['a bump at no round number', (x) => bump(x - 123_456.789), [-1e5, 2e5]],
  ['a bump on a slope with a kink', (x) => Math.abs(x - 0.4) / 100 + bump((x - 0.718_281_8) * 5e5), [-1, 1]],
  ['a bump at a round number', (x) => bump((x - 0.37) * 1e12), [-1, 2]],
  ['a bump beside an end', (x) => bump((x - 1e-7) * 1e8), [0, 1]],
  ['one value', (x) => (x === 17 ? 1 : 0), [-1e9, 1e10]],
  ['two steps close together', (x) => box((x - 0.577_215_6) * 1e5), [0, 1]],
  ['three kinks close together', (x) => Math.sin(x) + hat((x - 1.618_034) * 1e4), [-3, 7]],
  ['a peak with long tails', (x) => 1 / (1 + ((x - 0.314_159_2) * 1e9) ** 2), [-1, 2]],
  ['a weak pole at 0', (x) => 1 + 1e-12 / x, [-1, 2]],
])('%s', (_, compute, range) => {
  test('is refused', async () => {
    await expectRefusal(
      () => onEncrypted(compute, range),
      'INVALID_CIRCUIT',
      /follow its functions no better/,
    );
  });

  test('is refused on a plain value', async () => {
    await expectRefusal(() => onPlain(compute, range), 'INVALID_CIRCUIT', /Apply it outside the circuit/);
  });
});

test.each([
  ['a weak pole at no round number', (x) => 1 + 1e-10 / (x - 0.123_456_789)],
  ['an overflow between two nodes', (x) => Math.exp(800 * bump((x - 0.123_456_789) * 2e5))],
])('%s is refused with its place', async (_, compute) => {
  await expectRefusal(
    () => onEncrypted(compute, [-1, 2]),
    'VALUE_OUT_OF_RANGE',
    /At 0\.1234.* it gives Infinity/,
  );
});

test('a bump that the tolerance allows is in the range of the result', () => {
  const [low, high] = onEncrypted(bump, [-1e5, 2e5], 10).outputs.y.range;
  expect([low, high]).toEqual([0, 1]);
});

// Keys that were made for these circuits have room for these costs.
test.each([
  ['a smooth function', Math.tanh, [-8, 8], 1e-4, { multiplications: 15, depth: 7 }],
  ['a kink', (x) => Math.max(0, x), [-1, 2], 1e-2, { multiplications: 25, depth: 8 }],
  ['a steep end', Math.sqrt, [0, 1], 0.1, { multiplications: 4, depth: 3 }],
  [
    '0 / 0 that cancels twice',
    (x) => (1 - Math.cos(x)) / x ** 2,
    [-1, 2],
    1e-4,
    { multiplications: 3, depth: 4 },
  ],
  [
    '0 / 0 that cancels below',
    (x) => x / (1 - Math.exp(-x)),
    [-3, 7],
    1e-4,
    { multiplications: 6, depth: 5 },
  ],
  [
    'a rounded 0 over an exact one',
    (x) => Math.sin(Math.PI * x) / (x - 3),
    [0, 7],
    1e-4,
    { multiplications: 11, depth: 6 },
  ],
])('%s is followed at its known cost', (_, compute, [from, to], tolerance, cost) => {
  const subject = onEncrypted(compute, [from, to], tolerance);
  expect(subject.cost()).toMatchObject(cost);
  for (const share of [0, 0.1, 0.333, 0.4286, 0.9, 1]) {
    const x = from + share * (to - from);
    expect(Math.abs(subject.simulate({ x }).y[0] - compute(x))).toBeLessThan(tolerance / 2);
  }
});

test("a plain fit's error counts once later operations magnify it", async () => {
  const raised = (value) => 1e9 + 1e-2 * Math.abs(value);
  const magnified = (factor) => () =>
    circuit({ x: scalar([0, 1]), p: plain(scalar([-1, 1])) }, ({ x, p }) => ({
      y: x.add(p.approximate(raised).sub(1e9).mul(factor)),
    }));
  expect(magnified(0.01)().simulate({ x: 0, p: 0 }).y[0]).toBeCloseTo(0, 4);
  await expectRefusal(magnified(1e4), 'INVALID_CIRCUIT', /error may be/);
});

test.each([
  ['a trough', (x) => x * x, [-1000, 2000], [0, 4e6]],
  ['a peak', bump, [-50, 100], [0, 1]],
  ['a kink', (x) => Math.abs(x - 0.3), [-1, 1], [0, 1.3]],
  ['the highest of many peaks', (x) => Math.sin(500 * x), [0.1, 1], [-1, 1]],
  ['a peak in the last gap', (x) => -1e12 * (x - 1 + 5e-9) ** 2, [0, 1], [-1e12 * (1 - 5e-9) ** 2, 0]],
])('the range includes %s between two nodes', (_, compute, range, [low, high]) => {
  const found = onEncrypted(compute, range, 1e3).outputs.y.range;
  expect(found[0]).toBeCloseTo(low, 12);
  expect(found[1]).toBeCloseTo(high, 12);
});

test('a later fit covers the trough of an earlier one', async () => {
  const steep = ({ x }) => ({ y: x.approximate((v) => v * v).approximate((v) => Math.exp(-1e4 * v)) });
  const make = () => circuit({ x: scalar([-1000, 2000]) }, steep, { tolerance: 1e-3 });
  await expectRefusal(make, 'INVALID_CIRCUIT', /follow its functions no better/);
});

test.each([
  [(x) => x * x - 0.2 * x + 0.01, [0, 1], 0, 0],
  [(x) => Math.exp(x) - 1 - x, [-1, 2], 0, 0],
  [(x) => 6.75 * x * x * (1 - x), [0, 1], 1, 1],
])("the range of %s leaves out the function's own rounding", (compute, range, end, expected) => {
  expect(onEncrypted(compute, range).outputs.y.range[end]).toBe(expected);
});

test('a function may throw at a round number where it has no value', () => {
  const sinc = (x) => (x === 0 ? JSON.parse('') : Math.sin(x) / x);
  expect(onEncrypted(sinc, [-1, 2]).simulate({ x: 1 }).y[0]).toBeCloseTo(Math.sin(1), 3);
});

test('the error of fits on a plain value grows by their slopes, and by no more', async () => {
  const chain = (steps) =>
    circuit({ x: scalar([0, 1]), p: plain(scalar([-1, 1])) }, ({ x, p }) => {
      let value = p;
      for (let step = 0; step < steps; step++) value = value.mul(3).approximate(Math.tanh);
      return { y: value.mul(x) };
    });
  const expected = Array(11)
    .fill()
    .reduce((value) => Math.tanh(3 * value), 1e-6);
  expect(chain(11).simulate({ x: 1, p: 1e-6 }).y[0]).toBeCloseTo(expected, 6);
  // Near 0 each step triples an error, and 3^26 times a double's last place is above the tolerance.
  await expectRefusal(() => chain(26), 'INVALID_CIRCUIT', /error may be/);
});

describe.each([1, 2, 7, 64, 255])('the bound on the slope of a fit of degree %i', (degree) => {
  const random = seededRandom(degree);
  test.each([
    ['one term', (index) => Number(index === degree)],
    ['terms that line up at an end', () => 1],
    ['terms that line up between two nodes', (index) => Math.sin(index * 1.234)],
    ['random terms', () => random.below(2001) / 1000 - 1],
  ])('holds closely for %s, and holds beyond the ends', (_, termAt) => {
    const coefficients = Array.from({ length: degree + 1 }, (_, index) => termAt(index));
    // The slope of T_n is n sin(n t) / sin(t) at cos(t), and n sinh(n t) / sinh(t) at cosh(t).
    const slope = (sine, t) =>
      Math.abs(coefficients.reduce((sum, term, n) => sum + (term * n * sine(n * t)) / sine(t), 0));
    const angles = Array.from({ length: 20_000 }, (_, index) => (Math.PI * (index + 0.5)) / 20_000);
    const steepest = Math.max(...angles.map((t) => slope(Math.sin, t)));
    expect(steepestSlope({ coefficients }, 0)).toBeGreaterThanOrEqual(steepest);
    expect(steepestSlope({ coefficients }, 0)).toBeLessThan(1.03 * steepest);
    expect(steepestSlope({ coefficients }, 1e-4)).toBeGreaterThanOrEqual(
      slope(Math.sinh, Math.acosh(1 + 1e-4)),
    );
  });
});

describe('with a degree', () => {
  const ofDegree = (degree, tolerance) =>
    circuit({ x: scalar([-4, 4]) }, ({ x }) => ({ y: x.approximate(Math.tanh, { degree }) }), { tolerance });

  test('the polynomial has that degree, whatever the tolerance allows', () => {
    expect([7, 31].map((degree) => ofDegree(degree, 0.5).cost().depth)).toEqual([4, 6]);
    expect(ofDegree(31, 0.5).simulate({ x: 0.7 }).y[0]).toBeCloseTo(Math.tanh(0.7), 4);
  });

  test('its error still counts', async () => {
    await expectRefusal(
      () => ofDegree(7, 1e-3),
      'INVALID_CIRCUIT',
      /error may be 0\.0\d.*degrees that were asked for/,
    );
    await expectRefusal(() => ofDegree(1024, 1), 'INVALID_ARGUMENT', /'degree'/);
  });
});

test.each([
  ['two kinks', (x) => Math.max(-1, Math.min(1, x)), [-30, 50]],
  ['a kink between curves', (x) => (x > 0.3 ? Math.sqrt(x + 0.7) : Math.exp(3 * (x - 0.3))), [-9, 9]],
  ['a vertical start', Math.sqrt, [0, 10]],
  ['two vertical ends', Math.acos, [-1, 1]],
  ['a steep rise', (x) => Math.tanh(500 * (x - 1)), [-2, 3]],
])('a function with %s, which no one polynomial follows, is made in pieces', (_, compute, [from, to]) => {
  const x = Array.from({ length: 2001 }, (_, index) => from + ((to - from) * index) / 2000);
  const type = vector(x.length, { range: [from, to] });
  const subject = circuit({ x: type }, ({ x }) => ({ y: x.approximate(compute) }), { tolerance: 1e-3 });
  const { y } = subject.simulate({ x });
  expect(Math.max(...x.map((value, index) => Math.abs(y[index] - compute(value))))).toBeLessThan(5e-4);
  expect(subject.cost().depth).toBeGreaterThan(11);
});
