/** `assume` narrows a range, marks what rests on it, and is caught where it is broken. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { afterAll, describe, expect, test } from 'vitest';
import { expectRefusal } from '../support/encrypted.ts';
import { BEST_CPU } from '../support/environment.ts';
import { expectClose, toySession } from '../support/vectors.ts';

const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

const numbers = (values) => Array.from(values, Number);
const FAILED = ['ASSUMPTION_FAILED', /outside the range that an assume gave it/];

describe.each([
  ['BFV', bfv],
  ['CKKS', ckks],
])('%s', (_, library) => {
  const { circuit, plain, vector } = library;
  const wide = vector(3, { range: [-100, 100] });
  const squares = circuit({ x: wide }, ({ x }) => ({ y: x.assume([0, 5]).square(), free: x.neg() }));

  test('it narrows the range, and simulate checks it', async () => {
    const subject = library.Circuit.fromBytes(squares.toBytes());
    expect([subject.outputs.y.range, subject.outputs.free.range].map(numbers)).toEqual([
      [0, 25],
      [-100, 100],
    ]);
    expect(numbers(subject.simulate({ x: [0, 2, 5] }).y)).toEqual([0, 4, 25]);
    await expectRefusal(
      () => subject.simulate({ x: [0, -1, 5] }),
      'ASSUMPTION_FAILED',
      /assume\(\[0, 5\]\).*element 1/,
    );
  });

  test('what rests on it says so, when stored and through later runs, and decrypt refuses what is out of range', async () => {
    const later = circuit({ y: squares.outputs.y }, ({ y }) => ({ z: y.sum() }));
    await using session = await toySession(library, device, { circuits: [squares, later], runs: 2 });
    const onward = async (x) => {
      const { y, free } = await session.run(squares, { x });
      const { z } = await session.evaluator.run(
        later,
        { y: library.Ciphertext.fromBytes(y.toBytes()) },
        { resident: true },
      );
      expect([y.assumes, free.assumes, z.assumes]).toEqual([true, false, true]);
      return [y, await z.download(), free];
    };
    expectClose(
      (await session.open(await onward([0, 2, 5]))).flatMap(numbers),
      [0, 4, 25, 29, 0, -2, -5],
      1e-4,
    );
    const [y, z, free] = await onward([0, 9, 1]);
    for (const broken of [y, z]) await expectRefusal(() => session.open(broken), ...FAILED);
    expectClose(numbers(await session.open(free)), [0, -9, -1], 1e-4);
    expect((await session.run(later, { y: [1, 2, 3] })).z.assumes).toBe(false);
  });

  test('the server checks it on a plain value, and on the range that a ciphertext carries', async () => {
    const subject = circuit({ x: wide, p: plain(wide) }, ({ x, p }) => ({ y: x.mul(p.assume([0, 1])) }));
    await using session = await toySession(library, device, { circuits: [subject, squares] });
    expect((await session.run(subject, { x: [1, 2, 3], p: [0, 1, 1] })).y.assumes).toBe(false);
    await expectRefusal(
      () => session.run(subject, { x: [1, 2, 3], p: [0, 1, 2] }),
      'ASSUMPTION_FAILED',
      /element 2/,
    );
    const x = await session.clientKey.encrypt(vector(3, { range: [6, 9] }), [6, 7, 8]);
    await expectRefusal(
      () => session.evaluator.run(squares, { x }),
      'ASSUMPTION_FAILED',
      /known to be in \[6, 9\]/,
    );
  });

  test('an end may be infinite', () => {
    const subject = circuit({ x: wide }, ({ x }) => ({
      y: [x.assume([1, Infinity]), x.assume([-Infinity, 7])],
    }));
    expect(subject.outputs.y.map(({ range }) => numbers(range))).toEqual([
      [1, 100],
      [-100, 7],
    ]);
  });

  test('one that is known to hold is no assumption', async () => {
    const subject = circuit({ x: wide }, ({ x }) => ({ y: x.assume([-200, 100]) }));
    await using session = await toySession(library, device, { circuits: [subject] });
    expect((await session.run(subject, { x: [1, 2, 3] })).y.assumes).toBe(false);
  });

  test.each([
    [[101, 200], 'ASSUMPTION_FAILED', /cannot hold.*\[-100, 100\]/],
    [[101, Infinity], 'ASSUMPTION_FAILED', /cannot hold/],
    [[Infinity, Infinity], 'VALUE_OUT_OF_RANGE', /finite|whole|integer/],
    [[5, 0], 'INVALID_ARGUMENT', /is empty/],
    [5, 'INVALID_ARGUMENT', /as in assume\(\[0, 100\]\)/],
  ])('assume(%j) is refused', async (bounds, code, message) => {
    await expectRefusal(() => circuit({ x: wide }, ({ x }) => ({ y: x.assume(bounds) })), code, message);
  });
});

describe('BFV', () => {
  const type = bfv.vector(1, { range: [0, 1000] });
  const subject = bfv.circuit({ x: type }, ({ x }) => ({ y: x.square().assume([0, 100]) }));

  test('a result that would wrap round a modulus of its own size is refused', async () => {
    const scaled = (factor, body) => bfv.circuit({ x: type }, ({ x }) => ({ y: body(x.mul(factor)) }));
    const [modulus] = bfv.plan({ circuits: [scaled(1, (x) => x)], insecure: true }).plainModuli;
    const wrapping = scaled(modulus + 7, (x) => x.assume([0, 100]));
    await using session = await toySession(bfv, device, { circuits: [wrapping] });
    await expectRefusal(async () => session.open((await session.run(wrapping, { x: 1 })).y), ...FAILED);
  });

  test('keys with no room to show that are refused', async () => {
    await using session = await toySession(bfv, device, {
      general: { types: [type], depth: 1, magnitude: 1000 },
    });
    await expectRefusal(() => session.run(subject, { x: 3 }), 'KEY_MISMATCH', /to show a broken assumption/);
  });

  test('so is a later run whose result has no room to show it', async () => {
    await using session = await toySession(bfv, device, {
      circuits: [subject],
      parameters: { modulusBits: 200 },
    });
    const { y } = await session.run(subject, { x: 3 });
    const later = bfv.circuit({ y: subject.outputs.y }, ({ y }) => ({ z: y.mul(2 ** 20) }));
    await expectRefusal(
      () => session.evaluator.run(later, { y }),
      'KEY_MISMATCH',
      /to show a broken assumption/,
    );
    expect(await session.open((await session.run(later, { y: 9 })).z)).toEqual([9n << 20n]);
  });

  test('it has no use where results wrap', async () => {
    const make = () =>
      bfv.circuit({ x: type }, ({ x }) => ({ y: x.assume([0, 9]) }), { plainModulus: 65_537 });
    await expectRefusal(make, 'INVALID_CIRCUIT', /plainModulus/);
  });
});

test.each([
  ['a built-in function', (x) => x.sigmoid()],
  ['a fit', (x) => x.approximate((value) => 1 / (1 + Math.exp(-value)))],
])('the witness of %s shows in a mean that is wrong but in range', async (_, sigmoid) => {
  const inputs = { x: ckks.vector(64, { range: [-100, 100] }) };
  const subject = ckks.circuit(inputs, ({ x }) => ({ y: sigmoid(x.assume([-8, 8])).mean() }), {
    tolerance: 1e-3,
  });
  await using session = await toySession(ckks, device, { circuits: [subject] });
  const meanWith = async (first) =>
    session.open((await session.run(subject, { x: Array(64).fill(0).with(0, first) })).y);
  expectClose(await meanWith(8), [0.5 + 0.4997 / 64], 1e-3);
  // The polynomial is off by about 1 here, which moves the mean by 0.02.
  await expectRefusal(() => meanWith(9), ...FAILED);
});

describe('a breach that leaves a wrong result in range', () => {
  const subjectOf = (body) =>
    ckks.circuit({ x: ckks.vector(2, { range: [-2000, 2000] }) }, ({ x }) => ({ y: body(x) }), {
      tolerance: 0.01,
    });

  test.each([
    ['a function that is flat where it is assumed', (x) => x.assume([20, 30]).sigmoid(), 25, [1, 1], 0],
    ['a function that is tiny there', (x) => x.assume([-50, -20]).exp(), -25, [0, 0], -5],
    ['a fit that is exact there', (x) => x.assume([0, 10]).approximate(Math.abs).sum(), 5, [10], -2],
    ['steps towards a pole, at their far end', (x) => x.assume([0.001, 1000]).log().mean(), 1, [0], 1250],
    ['a flat function of a steep one', (x) => x.assume([3, 4]).exp().sigmoid(), 3, [1, 1], 0],
    ['a function of what can only be zero', (x) => x.assume([-1, 0]).relu().exp(), -1, [1, 1], 0.2],
    ['a softmax', (x) => x.assume([-4, 4]).softmax(), 0, [0.5, 0.5], -5],
    [
      'a function before a step',
      (x) => x.assume([20, 30]).sigmoid().mul([1, 0]).gt(0.5, { gap: 0.25 }),
      25,
      [1, 0],
      19,
    ],
  ])('shows in %s', async (_, body, inside, wanted, outside) => {
    const subject = subjectOf(body);
    await using session = await toySession(ckks, device, { circuits: [subject] });
    const { y } = await session.run(subject, { x: [inside, inside] });
    expectClose(await session.open(y), wanted, y.errorBound);
    await expectRefusal(
      async () => session.open((await session.run(subject, { x: [outside, inside] })).y),
      ...FAILED,
    );
  });

  test('cannot come of leaving out a kink that the assumed range does not hold', async () => {
    const subject = subjectOf((x) => x.assume([0, 1]).abs().sum());
    await using session = await toySession(ckks, device, { circuits: [subject] });
    const { y } = await session.run(subject, { x: [-0.3, 0.5] });
    expectClose(await session.open(y), [0.8], y.errorBound);
  });
});
