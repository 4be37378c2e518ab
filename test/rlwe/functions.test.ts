/** CKKS's built-in functions, against JavaScript's own. test/rlwe/functions-noise.test.ts runs more of them encrypted. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { afterAll, describe, expect, test, vi } from 'vitest';
import { expectRefusal } from '../support/encrypted.ts';
import { BEST_CPU } from '../support/environment.ts';
import { hostileValues, MEANINGS, USES } from '../support/functions.ts';
import { checkCircuit, expectClose, range, total, toySession, valuesOf } from '../support/vectors.ts';

const { circuit, plain, vector } = ckks;
const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

const unary = (length, bounds, body, tolerance) =>
  circuit({ x: vector(length, { range: bounds }) }, ({ x }) => ({ y: body(x) }), { tolerance });
const softmax = (x) => {
  const powers = x.map((value) => Math.exp(value - Math.max(...x)));
  return powers.map((power) => power / total(powers));
};

describe('in the clear', () => {
  test.each(USES)(
    '%s on %j is within half of %d, and has the range of the function',
    (name, bounds, tolerance) => {
      const x = hostileValues(bounds, 4000);
      const subject = ckks.Circuit.fromBytes(
        unary(x.length, bounds, (value) => value[name](), tolerance).toBytes(),
      );
      const wanted = x.map(MEANINGS[name]);
      expectClose(subject.simulate({ x }).y, wanted, tolerance / 2);
      expectClose(subject.outputs.y.range, [Math.min(...wanted), Math.max(...wanted)], 1e-12);
    },
  );

  test.each([
    [[-1, 1], 0.01, 1e-3],
    [[-300, 10], 1e-3, 1e-7],
    [[-0.001, 0.002], 1, 0.1],
  ])('sign on %j is right from a gap of %d, and between its answers within it', (bounds, gap, tolerance) => {
    const x = [
      ...hostileValues(bounds, 4000),
      ...[gap, -gap].filter((end) => end >= bounds[0] && end <= bounds[1]),
    ];
    const { y } = unary(x.length, bounds, (value) => value.sign({ gap }), tolerance).simulate({ x });
    const allowed = x.map((value, index) =>
      Math.abs(value) >= gap ? Math.sign(value) : Math.max(-1, Math.min(1, y[index])),
    );
    expectClose(y, allowed, tolerance / 2);
  });

  test.each([1, 2, 5, 32, 33, 67])(
    'argmax of %d finds a lead of just the gap, in any place, over any ties',
    (length) => {
      const subject = unary(length, [-3, 5], (x) => x.argmax({ gap: 0.25 }), 0.01);
      for (const winner of range(length)) {
        const others =
          winner % 2 ? range(length, () => 4.75) : valuesOf(vector(length, { range: [-3, 4.75] }), winner);
        expectClose(subject.simulate({ x: others.with(winner, 5) }).y, [winner], 0.005);
      }
    },
  );

  test('argmax of two that are within the gap is between their places', () => {
    const [y] = unary(5, [0, 9], (x) => x.argmax({ gap: 1 })).simulate({ x: [0, 8.02, 3, 8, 1] }).y;
    expect(y).toBeGreaterThan(1);
    expect(y).toBeLessThan(3);
  });

  test.each([
    [1, [-4, 4]],
    [10, [-4, 4]],
    [10, [-20, 20]],
    [100, [1000, 1020]],
  ])('softmax of %d in %j', (length, [low, high]) => {
    const subject = unary(length, [low, high], (x) => x.softmax(), 1e-3);
    const lows = range(length, () => low);
    for (const x of [lows, lows.with(0, high), lows.map(() => high), valuesOf(subject.inputs.x)])
      expectClose(subject.simulate({ x }).y, softmax(x), 5e-4);
  });

  test('a plain value gets the function itself, at no cost', () => {
    const inputs = { x: vector(3, { range: [0, 1] }), p: plain(vector(3, { range: [-50, 50] })) };
    const subject = circuit(inputs, ({ x, p }) => ({
      y: x.add(p.relu().sqrt()).add(p.softmax()).add(p.maxElement()),
    }));
    const p = [-1, 4, 9];
    const wanted = softmax(p).map((share, index) => share + [0, 2, 3][index] + 9);
    expectClose(subject.simulate({ x: [0, 0, 0], p }).y, wanted, 1e-12);
    expect(subject.cost()).toEqual({ multiplications: 0, rotations: 0, depth: 0 });
  });
});

describe('of a plain value', () => {
  const beside = (length, bounds, body) =>
    circuit({ x: vector(1, { range: [0, 1] }), p: plain(vector(length, { range: bounds })) }, ({ x, p }) => ({
      y: x.add(body(p)),
    }));

  test.each([
    [
      'a root of a mean that rounds below its range',
      [0.7, 1],
      (p) => p.mean().sub(0.7).sqrt().add(1),
      [0.7, 0.7, 0.7],
      [1],
    ],
    ['a sigmoid of huge values', [-1e20, 1e20], (p) => p.sigmoid(), [1e19, 0, -1e19], [1, 0.5, 0]],
    ['an exponential on a huge range', [-1e20, 0], (p) => p.exp(), [-1e20, -1], [0, 1 / Math.E]],
    ['a logarithm of tiny values', [1e-200, 1], (p) => p.log(), [1e-200], [-200 * Math.LN10]],
    ['a softmax on a wide range', [-1e6, 1e6], (p) => p.softmax(), [0, 1, -1e6], softmax([0, 1, -1e6])],
  ])('%s is right', async (_, bounds, body, p, wanted) => {
    const subject = beside(p.length, bounds, body);
    await using session = await toySession(ckks, device, { circuits: [subject] });
    const { y } = await session.run(subject, { x: 0, p });
    expectClose(await session.open(y), wanted, y.errorBound);
  });

  test.each([
    [[1e-20, 1], (p) => p.add(1).sub(1).add(1e-20).log()],
    [[-1e15, 1e15], (p) => p.mul(0.1).softmax()],
    [[-1, 1], (p) => p.add(1e17).sub(1e17).sign({ gap: 0.5 })],
  ])('rounding %# that a function would magnify is refused', async (bounds, body) => {
    await expectRefusal(() => beside(2, bounds, body), 'INVALID_CIRCUIT', /doubles/);
  });
});

describe('encrypted', () => {
  test('each function of one element, with padding that a sum then takes in', async () => {
    const body = ({ x }) => ({
      ...Object.fromEntries(
        ['sqrt', 'inverse', 'inverseSqrt', 'log'].map((name) => [name, x.add(2.5)[name]().sum()]),
      ),
      ...Object.fromEntries(['abs', 'relu', 'exp', 'sigmoid', 'tanh'].map((name) => [name, x[name]().sum()])),
    });
    const subject = circuit({ x: vector(5, { range: [-2, 2] }) }, body, { tolerance: 0.01 });
    const shift = (name) => (['sqrt', 'inverse', 'inverseSqrt', 'log'].includes(name) ? 2.5 : 0);
    const expected = ({ x }) =>
      Object.fromEntries(
        Object.keys(subject.outputs).map((name) => [
          name,
          [total(x.map((value) => MEANINGS[name](value + shift(name))))],
        ]),
      );
    const { outputs } = await checkCircuit(ckks, subject, { device, expected });
    for (const output of Object.values(outputs)) expect(output.errorBound).toBeLessThanOrEqual(0.01);
  });

  test('functions of two vectors', async () => {
    const type = vector(5, { range: [-1, 1] });
    const body = ({ a, b }) => ({
      max: a.max(b),
      min: a.min(0.25),
      div: a.div(b.add(2)).div(4),
      gt: a.gt(b, { gap: 0.1 }),
      lt: a.lt(b.mean(), { gap: 0.1 }).sum(),
    });
    const subject = circuit({ a: type, b: type }, body, { tolerance: 0.01 });
    await using session = await toySession(ckks, device, { circuits: [subject] });
    const [a, b] = [
      [-1, 1, 0.5, 0.3, -0.2],
      [1, -1, 0.4, 0.4, -0.8],
    ];
    const outputs = await session.run(subject, { a, b });
    const wanted = {
      max: [1, 1, 0.5, 0.4, -0.2],
      min: [-1, 0.25, 0.25, 0.25, -0.2],
      div: a.map((value, index) => value / (b[index] + 2) / 4),
      gt: [0, 1, 1, 0, 1],
      lt: [2],
    };
    for (const [name, output] of Object.entries(outputs))
      expectClose(await session.open(output), wanted[name], output.errorBound, name);
    expect([outputs.max.type.range, outputs.min.type.range]).toEqual([
      [-1, 1],
      [-1, 0.25],
    ]);
  });

  test('finer functions leave room for outputs to be fed back', async () => {
    const type = vector(3, { range: [-1, 1] });
    const stepWith = (options) =>
      circuit({ x: type }, ({ x }) => ({ x: x.mul(2).tanh() }), { tolerance: 0.01, ...options });
    await expectRefusal(
      () => ckks.plan({ circuits: [stepWith()], runs: 3 }),
      'TOO_DEEP',
      /functionTolerance/,
    );
    for (const functionTolerance of [0, 0.1, '1e-4'])
      await expectRefusal(() => stepWith({ functionTolerance }), 'INVALID_ARGUMENT', /at most the tolerance/);

    const step = ckks.Circuit.fromBytes(stepWith({ functionTolerance: 1e-4 }).toBytes());
    await using session = await toySession(ckks, device, { circuits: [step], runs: 3 });
    let wanted = [-1, 0.01, 0.3];
    let x = await session.clientKey.encrypt(type, wanted);
    for (const _ of range(3)) {
      ({ x } = await session.evaluator.run(step, { x }));
      wanted = wanted.map((value) => Math.tanh(2 * value));
    }
    expectClose(await session.open(x), wanted, x.errorBound);
    expect(x.errorBound).toBeLessThanOrEqual(0.01);
  });

  test('a run whose input has more error than a gap allows is refused', async () => {
    const coarse = unary(1, [-1, 1], (x) => x.relu().sub(0.5), 0.1);
    const fine = unary(1, [-1, 1], (x) => x.sign({ gap: 0.01 }), 0.1);
    await using session = await toySession(ckks, device, {
      circuits: [coarse, fine],
      parameters: { modulusBits: 900 },
    });
    const { y } = await session.run(coarse, { x: 0.52 });
    await expectRefusal(() => session.evaluator.run(fine, { x: y }), 'TOO_DEEP', /precision/);
  });

  test('flooding hides the noise that a step absorbs', () => {
    const circuits = [unary(1, [-1, 1], (x) => x.sign({ gap: 0.001 }), 0.1)];
    const scaleFor = (subject, shareable) =>
      ckks.plan({ circuits: subject, shareable, insecure: true }).parameters.scaleBits;
    // Near zero the step is over 1,000 times as steep as this, and so shows that much more of its operand's noise.
    const line = [unary(1, [-1, 1], (x) => x.neg(), 0.1)];
    expect(scaleFor(circuits, true) - scaleFor(line, true)).toBeGreaterThan(
      scaleFor(circuits, false) - scaleFor(line, false) + 5,
    );
    expect(scaleFor(circuits, true) - scaleFor(line, true)).toBeGreaterThanOrEqual(10);
  });
});

test('relu within 0.001 on [-1, 1] takes 12 levels', () => {
  expect(unary(32_768, [-1, 1], (x) => x.relu(), 1e-3).cost()).toEqual({
    multiplications: 22,
    rotations: 3,
    depth: 12,
  });
});

test('a circuit is read by a runtime whose Math.exp differs in the last place', () => {
  const bytes = unary(1, [-1, 1], (x) => x.exp().add(1).log().approximate(Math.sin)).toBytes();
  const { exp } = Math;
  using _ = vi.spyOn(Math, 'exp').mockImplementation((x) => exp(x) * (1 + 4 * Number.EPSILON));
  expectClose(ckks.Circuit.fromBytes(bytes).simulate({ x: 0 }).y, [Math.sin(Math.LN2)], 1e-4);
});

test('a kink outside the range costs nothing', () => {
  const subject = unary(2, [1, 2], (x) => x.relu().neg().abs().max(0).add(x.neg().relu()));
  expect([subject.cost().depth, ...subject.simulate({ x: [1, 2] }).y]).toEqual([0, 1, 2]);
});

test.each([
  [
    [-1, 1],
    (x) => x.sqrt(),
    'VALUE_OUT_OF_RANGE',
    /sqrt needs an operand that is never negative.*\[-1, 1\].*assume/,
  ],
  [[-1, 1], (x) => x.inverse(), 'VALUE_OUT_OF_RANGE', /stays clear of 0.*assume/],
  [[0, 1], (x) => x.add(1).div(x), 'VALUE_OUT_OF_RANGE', /stays clear of 0/],
  [[0, 1], (x) => x.div(0), 'VALUE_OUT_OF_RANGE', /stays clear of 0/],
  [[0, 1], (x) => x.log(), 'VALUE_OUT_OF_RANGE', /log needs an operand that is above 0/],
  [[0, 1], (x) => x.inverseSqrt(), 'VALUE_OUT_OF_RANGE', /is above 0/],
  [[1e-300, 1], (x) => x.log(), 'INVALID_CIRCUIT', /error may be.*Narrow the ranges/],
  [[0, 1000], (x) => x.exp(), 'TOO_LARGE', /result of exp may reach 2\^200/],
  [[-1, 1], (x) => x.sign(), 'INVALID_ARGUMENT', /sign needs the least difference/],
  [[-1, 1], (x) => x.gt(0, { gap: 0 }), 'INVALID_ARGUMENT', /gt needs the least difference/],
  [[-1, 1], (x) => x.argmax({ gaps: 1 }), 'INVALID_ARGUMENT', /gaps/],
  [[-1, 1], (x) => x.sign({ gap: 1e-14 }), 'INVALID_CIRCUIT', /Widen the gap|Narrow the ranges/],
  [[-1, 1], (x) => x.max({ re: 0, im: 1 }), 'TYPE_MISMATCH', /max needs a real vector/],
])('mistake %# is named', async (bounds, body, code, message) => {
  await expectRefusal(() => unary(2, bounds, body), code, message);
});

test.each(['abs', 'sqrt', 'softmax', 'sigmoid', 'maxElement'])('BFV has no %s', async (name) => {
  const make = () => bfv.circuit({ x: bfv.vector(2, { range: [1, 9] }) }, ({ x }) => ({ y: x[name]() }));
  await expectRefusal(make, 'TYPE_MISMATCH', new RegExp(`${name} is CKKS's alone`));
});
