/** What each operation means, on vectors that are short, padded, whole and longer than a ciphertext. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { afterAll, describe, expect, test } from 'vitest';
import { seededRandom } from '../support/integers.ts';
import {
  checkCircuit,
  expectClose,
  inputsOf,
  openCiphertext,
  range,
  scaleOf,
  secretOf,
  slotsOf,
  total,
} from '../support/vectors.ts';

const device = await openDevice('wasm', { threads: 1 });
afterAll(() => device.close());

/** BFV has 64 slots in two rows, and CKKS 32. */
const small = { device, parameters: { ringDegree: 64 } };
const SCHEMES = [
  ['BFV', bfv, BigInt],
  ['CKKS', ckks, Number],
];

/** Checks both `simulate` and an encrypted run against the answer. */
async function checkBoth(library, circuit, expected, tolerance = 1e-9) {
  const { values, outputs } = await checkCircuit(library, circuit, { ...small, expected });
  const [simulated, wanted] = [circuit.simulate(values), expected(values)];
  for (const name of Object.keys(wanted)) expectClose(simulated[name], wanted[name], tolerance, name);
  return outputs;
}

describe.each(SCHEMES)('%s', (_, library, number) => {
  const { circuit, matrix, matVec, plain, vector } = library;

  test.each([1, 2, 5, 32, 33, 64, 100, 128])('vectors of length %d', async (length) => {
    const type = vector(length, { range: [-3, 4] });
    const weights = range(length, (index) => (index % 5) - 2);
    const [shift, from] = [Math.floor(length / 3), Math.floor(length / 4)];
    const subject = circuit({ x: type, y: type, k: plain(vector(1, { range: [0, 3] })) }, ({ x, y, k }) => ({
      spread: x.sub(y.sum()).mul(k),
      spiltSum: x.add(y.sum()).square().sum(),
      left: x.rotate(shift),
      right: y.add(1).rotate(-1),
      middle: x.slice(from, length - from),
      last: x.slice(-1),
      weighted: x.dot(weights),
      filled: x.sum().add(weights),
      cubic: x.polynomial([2, 0, -1, 3]),
    }));
    await checkBoth(
      library,
      subject,
      ({ x, y, k: [k] }) => ({
        spread: x.map((value) => (value - total(y)) * k),
        spiltSum: [total(x.map((value) => (value + total(y)) ** number(2)))],
        left: x.map((_, index) => x[(index + shift) % length]),
        right: y.map((_, index) => y.at(index - 1) + number(1)),
        middle: x.slice(from, length - from),
        last: x.slice(-1),
        weighted: [total(x.map((value, index) => value * number(weights[index])))],
        filled: weights.map((weight) => number(weight) + total(x)),
        cubic: x.map((value) => number(2) - value * value + number(3) * value ** number(3)),
      }),
      1e-6,
    );
  });

  test.each([
    [1, 7],
    [7, 1],
    [5, 5],
    [3, 70],
    [70, 3],
    [64, 64],
    [40, 90],
  ])('a matrix of %d by %d', async (rows, columns) => {
    const band = range(rows, (row) =>
      range(columns, (column) => (Math.abs(row - column) < 3 ? row - 2 * column : 0)),
    );
    const inputs = {
      x: vector(columns, { range: [-5, 5] }),
      m: plain(matrix(rows, columns, { range: [-9, 9] })),
    };
    const subject = circuit(inputs, ({ x, m }) => ({ given: matVec(m, x), fixed: matVec(band, x) }));
    const times = (entries, x) =>
      entries.map((row) => total(row.map((entry, column) => number(entry) * x[column])));
    await checkBoth(library, subject, ({ x, m }) => ({ given: times(m, x), fixed: times(band, x) }));
  });

  test('powers, high polynomials, zeros, and work on plain inputs alone', async () => {
    const type = vector(6, { range: [-2, 2] });
    const coefficients = range(20, (power) => (power % 3) - 1);
    const subject = circuit({ x: type, w: plain(type) }, ({ x, w }) => ({
      one: x.pow(0),
      eleventh: x.pow(11),
      high: x.polynomial(coefficients),
      zero: x.mul(0),
      none: matVec([range(6, () => 0)], x),
      same: x,
      shifted: w.rotate(2).square().sub(x),
    }));
    await checkBoth(
      library,
      subject,
      ({ x, w }) => ({
        one: x.map(() => number(1)),
        eleventh: x.map((value) => value ** number(11)),
        high: x.map((value) =>
          total(coefficients.map((each, power) => number(each) * value ** number(power))),
        ),
        zero: x.map(() => number(0)),
        none: [number(0)],
        same: x,
        shifted: x.map((value, index) => w[(index + 2) % 6] ** number(2) - value),
      }),
      1e-8,
    );
  });

  test.each(range(12))('random circuit %d agrees with simulate, also from its bytes', async (seed) => {
    const random = seededRandom(seed);
    const type = vector(1 + random.below(80), { range: [-1, 2] });
    const constants = (length) => range(length, () => (random.below(9) - 4) / (library === ckks ? 3 : 1));
    const subject = circuit({ x: type, y: type, w: plain(type) }, ({ x, y, w }) => {
      const values = [x, y.mul(w)];
      for (let step = 0; step < 9; step++) {
        const a = random.pick(
          values
            .slice(-4)
            .filter((value) => Math.max(...value.range.map((end) => Math.abs(Number(end)))) < 300)
            .concat(x),
        );
        const b = random.pick(
          values.filter((other) => other.length === a.length || other.length === 1).concat(a),
        );
        const choices = [
          () => a.add(b),
          () => a.sub(b).neg(),
          () => a.mul(b),
          () => a.mul(constants(1)[0]).add(constants(a.length)),
          () => a.rotate(random.below(200) - 100),
          () => a.slice(random.below(a.length)),
          () => a.sum(),
          () =>
            matVec(
              range(1 + random.below(6), () => constants(a.length)),
              a,
            ),
        ];
        values.push(random.pick(choices)());
      }
      return Object.fromEntries(values.slice(-5).map((value, index) => [`v${index}`, value]));
    });
    await checkCircuit(library, library.Circuit.fromBytes(subject.toBytes()), {
      ...small,
      seed,
      expected: (values) => subject.simulate(values),
    });
  });
});

describe('BFV', () => {
  test('is exact far past 64 bits, on both sides of zero', async () => {
    const type = bfv.vector(9, { range: [-(2n ** 63n), 2n ** 64n] });
    const subject = bfv.circuit({ x: type, y: type }, ({ x, y }) => ({
      z: x
        .mul(y)
        .sum()
        .mul(-(10n ** 20n)),
    }));
    expect(bfv.plan({ circuits: [subject] }).plainModuli.length).toBeGreaterThan(6);
    await checkBoth(bfv, subject, ({ x, y }) => ({
      z: [total(x.map((value, index) => value * y[index])) * -(10n ** 20n)],
    }));
  });

  test('a narrow range far from zero needs only a small plain modulus', async () => {
    const type = bfv.vector(3, { range: [10n ** 30n, 10n ** 30n + 9n] });
    const subject = bfv.circuit({ x: type }, ({ x }) => ({ y: x.sum() }));
    expect(bfv.plan({ circuits: [subject] }).plainModuli).toHaveLength(1);
    await checkBoth(bfv, subject, ({ x }) => ({ y: [total(x)] }));
  });

  test('wraps only when given a plain modulus', async () => {
    const type = bfv.vector(5, { range: [-1000, 1000] });
    const subject = bfv.circuit({ x: type }, ({ x }) => ({ same: x, power: x.pow(9).sub(70000) }), {
      plainModulus: 65537,
    });
    const wrap = (value) => ((value % 65537n) + 65537n) % 65537n;
    await checkBoth(bfv, subject, ({ x }) => ({
      same: x.map(wrap),
      power: x.map((value) => wrap(value ** 9n - 70000n)),
    }));
  });
});

describe('CKKS', () => {
  test.each([
    [[0, 30], 1e-4],
    [[1e6, 1e6 + 2], 1e-6],
    [[-1e-3, 1e-3], 1e-12],
  ])('mean and variance in %j, to %d', async (ends, tolerance) => {
    const type = ckks.vector(75, { range: ends });
    const subject = ckks.circuit({ x: type }, ({ x }) => ({ mean: x.mean(), variance: x.variance() }), {
      tolerance,
    });
    const outputs = await checkBoth(ckks, subject, ({ x }) => {
      const mean = total(x) / 75;
      return { mean: [mean], variance: [total(x.map((value) => (value - mean) ** 2)) / 75] };
    });
    for (const output of Object.values(outputs)) expect(output.errorBound).toBeLessThanOrEqual(tolerance);
  });

  const sigmoid = (value) => 1 / (1 + Math.exp(-value));
  test.each([
    ['a sigmoid', sigmoid, [-12, 12], 1e-4],
    ['a root', Math.sqrt, [0.5, 40], 1e-6],
    ['a kink', (value) => Math.max(0, value), [-1, 2], 2e-2],
    ['a constant', () => 3, [-1, 2], 1e-4],
    ['one point', Math.exp, [2, 2], 1e-4],
  ])(
    'approximate follows %s within the tolerance, also when its error is summed',
    async (_, compute, ends, tolerance) => {
      const type = ckks.vector(5, { range: ends });
      const subject = ckks.circuit({ x: type }, ({ x }) => ({ sum: x.approximate(compute).mul(2).sum() }), {
        tolerance: 10 * tolerance,
      });
      const { sum } = await checkBoth(
        ckks,
        subject,
        ({ x }) => ({ sum: [2 * total(x.map(compute))] }),
        10 * tolerance,
      );
      expect(sum.errorBound).toBeLessThanOrEqual(10 * tolerance);
    },
  );

  test('a polynomial of degree 2^k - 1 takes k levels, and few products', () => {
    const subject = ckks.circuit({ x: ckks.vector(4, { range: [-1, 1] }) }, ({ x }) => ({
      y: x.polynomial(range(64, (power) => 1 / (power + 1.5))),
    }));
    expect(subject.cost().depth).toBe(6);
    expect(subject.cost().multiplications).toBeLessThanOrEqual(18);
  });

  test('complex vectors', async () => {
    const type = ckks.vector(5, { range: [-2, 2], complex: true });
    const subject = ckks.circuit({ z: type, x: ckks.vector(5, { range: [0, 1] }) }, ({ z, x }) => ({
      norms: z.mul(z.conjugate()),
      turned: x.mul({ re: 0, im: 1 }).add(z.square()),
    }));
    await checkBoth(ckks, subject, ({ z: { re, im }, x }) => ({
      norms: { re: re.map((value, index) => value ** 2 + im[index] ** 2), im: re.map(() => 0) },
      turned: {
        re: re.map((value, index) => value ** 2 - im[index] ** 2),
        im: re.map((value, index) => 2 * value * im[index] + x[index]),
      },
    }));
  });

  test('whoever decrypts finds no partial sum and no unused slot in a result', async () => {
    const type = ckks.vector(5, { range: [1, 9] });
    const subject = ckks.circuit({ x: type }, ({ x }) => ({
      sum: x.sum(),
      centred: x.sub(x.sum()),
      head: x.slice(0, 3),
    }));
    const { clientKey, outputs } = await checkCircuit(ckks, subject, small);
    const { x } = inputsOf(subject);
    const periods = {
      sum: [total(x)],
      centred: [...x.map((value) => value - total(x)), 0, 0, 0],
      head: [...x.slice(0, 3), 0],
    };
    for (const [name, period] of Object.entries(periods)) {
      const { header, phase } = openCiphertext(outputs[name], secretOf(clientKey));
      const slots = slotsOf(phase.map((value) => Number(value) / scaleOf(header)));
      expectClose(
        slots.map(({ re }) => re),
        range(32, (slot) => period[slot % period.length]),
        1e-4,
        name,
      );
    }
  });
});
