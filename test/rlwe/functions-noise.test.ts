/** The bounds that rest on derivatives and margins, on encrypted values chosen to hurt, with the least scale that the planner allows. */
import { openDevice } from 'cipherloom';
import * as ckks from 'cipherloom/ckks';
import { afterAll, expect, test } from 'vitest';
import { BEST_CPU } from '../support/environment.ts';
import { hostileValues, MEANINGS, USES } from '../support/functions.ts';
import { expectClose, range, total, toySession, valuesOf } from '../support/vectors.ts';

const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

/** It fills a toy ciphertext but for some padding. */
const LENGTH = 120;

/** `expected` takes the values and what came out. */
async function check(bounds, tolerance, body, rows, expected, options = {}) {
  const type = ckks.vector(rows[0].length, { range: bounds });
  const subject = ckks.circuit({ x: type }, ({ x }) => ({ y: body(x) }), { tolerance });
  await using session = await toySession(ckks, device, { circuits: [subject], ...options });
  for (const x of rows) {
    const { y } = await session.run(subject, { x });
    const values = await session.open(y);
    expectClose(values, expected(x, values), y.errorBound);
    expect(y.errorBound).toBeLessThanOrEqual(tolerance);
  }
}

test.each(USES)('%s on %j within %d', (name, bounds, tolerance) =>
  check(
    bounds,
    tolerance,
    (x) => x[name](),
    [hostileValues(bounds, LENGTH)],
    (x) => x.map(MEANINGS[name]),
  ),
);

test.each([
  ['sqrt', [0, 10]],
  ['log', [1e-4, 10]],
  ['relu', [-3, 1]],
])('the padding of %s on %j adds nothing to a sum', (name, bounds) =>
  check(
    bounds,
    0.1,
    (x) => x[name]().sum(),
    [valuesOf(ckks.vector(65, { range: bounds }))],
    (x) => [total(x.map(MEANINGS[name]))],
  ),
);

test.each([0.1, 1e-3, 1e-6])('sign with a gap of %d stays between its answers, however near zero', (gap) => {
  const rows = [
    hostileValues([-1, 1], LENGTH),
    range(LENGTH, (index) => (gap * (index - 60)) / 40),
    range(LENGTH, () => 0),
  ];
  const allowed = (x, y) =>
    x.map((value, index) =>
      Math.abs(value) >= gap ? Math.sign(value) : Math.max(-1, Math.min(1, y[index])),
    );
  return check([-1, 1], 1e-3, (x) => x.sign({ gap }), rows, allowed);
});

test('functions in a row', () => {
  const body = (x) => x.relu().sub(0.5).abs().mul(3).tanh().gt(0.5, { gap: 0.05 });
  const clear = (x) => Math.tanh(3 * Math.abs(Math.max(0, x) - 0.5)) - 0.5;
  const x = hostileValues([-1, 1], LENGTH).filter((value) => Math.abs(clear(value)) >= 0.05);
  return check([-1, 1], 0.01, body, [x], () => x.map((value) => Number(clear(value) > 0)));
});

test('a function of a vector whose padding is not zero', () => {
  const centred = (x) => x.map((value) => Math.abs(value - total(x) / x.length));
  return check(
    [0, 1],
    0.01,
    (x) => x.sub(x.mean()).abs().sum(),
    [
      [0, 0, 1, 1, 0.5],
      [1, 1, 1, 1, 1],
    ],
    (x) => [total(centred(x))],
  );
});

test('a function in pieces', () => {
  const clamp = (x) => Math.max(-1, Math.min(1, x));
  return check(
    [-30, 50],
    1e-3,
    (x) => x.approximate(clamp),
    [[-1, 1, ...hostileValues([-30, 50], LENGTH)]],
    (x) => x.map(clamp),
  );
});

test('a function that ends vertically', () =>
  check(
    [0, 1],
    1e-3,
    (x) => x.approximate(Math.acos),
    [hostileValues([0, 1], LENGTH)],
    (x) => x.map(Math.acos),
  ));

test('argmax by a tournament', () => {
  const ties = range(35, () => 0.75);
  return check(
    [0, 1],
    0.01,
    (x) => x.argmax({ gap: 0.25 }),
    [0, 17, 34].map((place) => ties.with(place, 1)),
    (x) => [x.indexOf(1)],
  );
});

test('the smallest element', () =>
  check(
    [0, 9],
    0.1,
    (x) => x.minElement(),
    [[9, 4, 4.01]],
    () => [4],
  ));

test('the largest of equal and of extreme elements', () =>
  check(
    [-1, 1],
    0.01,
    (x) => x.maxElement(),
    [range(5, () => 1), range(5, () => -1), [-1, -1, 1, -1, -1]],
    (x) => [Math.max(...x)],
  ));

test.each([[[-4, 4]], [[-10, 10]]])('softmax on %j', ([low, high]) => {
  const lows = range(5, () => low);
  const softmax = (x) => x.map((value) => Math.exp(value) / total(x.map(Math.exp)));
  return check(
    [low, high],
    1e-3,
    (x) => x.softmax(),
    [lows, lows.with(2, high), lows.map(() => high), lows.with(1, low + 1)],
    softmax,
  );
});

const repeated = (count, value, step) => range(count).reduce((last) => step(last), value);

test.each([
  ["Newton's steps", [0.1, 1.9], (x) => repeated(8, x.neg().add(2), (y) => y.mul(x.mul(y).neg().add(2)))],
  ['a cubic that is steep at zero', [-1, 1], (x) => repeated(10, x, (y) => y.polynomial([0, 1.5, 0, -0.5]))],
  ['a chaotic map', [0, 1], (x) => repeated(8, x, (y) => y.mul(y.neg().add(1)).mul(3.9))],
  ['terms that cancel, far from zero', [9, 11], (x) => x.polynomial([-1000, 300, -30, 1]).sum()],
])('%s', (_, bounds, body) => {
  // The same formulas on numbers.
  const clear = (values) => ({
    values,
    neg: () => clear(values.map((value) => -value)),
    add: (addend) => clear(values.map((value) => value + addend)),
    mul: (other) => clear(values.map((value, index) => value * (other.values?.[index] ?? other))),
    polynomial: (terms) =>
      clear(values.map((value) => total(terms.map((term, power) => term * value ** power)))),
    sum: () => clear([total(values)]),
  });
  return check(bounds, 1e-3, body, [hostileValues(bounds, LENGTH)], (x) => body(clear(x)).values);
});
