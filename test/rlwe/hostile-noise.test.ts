/** Bounds must hold for data that lines errors up, and not only for data that averages them out. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { afterAll, describe, expect, test } from 'vitest';
import { seededRandom } from '../support/integers.ts';
import { bfvNoise, encryptAll, expectClose, range, secretOf, total } from '../support/vectors.ts';

const device = await openDevice('cpu');
afterAll(() => device.close());

/** Each gives element `index` as a share of the largest value. `spot` is a random place. */
const PATTERNS = {
  'all at the top': () => 1,
  'all at the bottom': () => -1,
  'all equal': (_, spot) => 1 / (spot + 3),
  'one-hot': (index, spot) => Number(index === spot),
  'one-hot and tiny': (index, spot) => (index === spot ? 10 ** -(3 + (spot % 9)) : 0),
  decaying: (index) => 10 ** -index,
  'alternating ends': (index) => (index % 2 ? 1 : -1),
  'a step': (index, spot) => (index < spot ? 1 : -1),
  'tiny beside huge': (index, spot) => (index === spot ? 1 : 1e-9),
};

function hostile(random, length, magnitude) {
  const [pattern, spot] = [random.pick(Object.values(PATTERNS)), random.below(length)];
  return range(length, (index) => magnitude * pattern(index, spot));
}

/** Keys and an evaluator, and a function that runs values through them. */
async function opened(library, circuit, options = {}) {
  const { clientKey, serverKey } = await library.generateKeys({ circuits: [circuit], device, ...options });
  const [evaluator, publicKey] = [
    await library.createEvaluator(serverKey, { device }),
    await clientKey.createPublicKey(),
  ];
  const run = async (values, settings) =>
    evaluator.run(circuit, await encryptAll([clientKey, publicKey], circuit, values), settings);
  return { clientKey, publicKey, run };
}

async function expectBounded(clientKey, outputs, expected, tolerance) {
  for (const [name, output] of Object.entries(outputs)) {
    expect(output.errorBound, name).toBeLessThanOrEqual(tolerance);
    expectClose(await clientKey.decrypt(output), expected[name], output.errorBound, name);
  }
}

describe('a small plaintext times huge values, with secure CKKS keys', () => {
  const type = ckks.vector(4096, { range: [0, 1e6] });
  const x = range(4096, () => 1e6);
  const FACTORS = [
    ['decaying', range(4096, (index) => 1e-5 * 10 ** -index)],
    ...[1e-5, 2e-6, 4e-7].map((value) => [
      `one-hot ${value}`,
      range(4096, (index) => (index === 0 ? value : 0)),
    ]),
  ];

  test.each(FACTORS)('as a constant, %s', async (_, w) => {
    const subject = ckks.circuit({ x: type }, ({ x }) => ({ y: x.mul(w) }), { tolerance: 1 });
    const { clientKey, run } = await opened(ckks, subject);
    await expectBounded(clientKey, await run({ x }), { y: w.map((value) => 1e6 * value) }, 1);
  });

  test('as a plain input, under the parameters that release 0.1.0 chose', async () => {
    const inputs = { x: type, w: ckks.plain(ckks.vector(4096, { range: [0, 1e-5] })) };
    const subject = ckks.circuit(inputs, ({ x, w }) => ({ y: x.mul(w) }), { tolerance: 1 });
    expect(ckks.plan({ circuits: [subject] }).parameters).toMatchObject({
      ringDegree: 4096,
      primes: [147457, 163841, 268460033],
      specialPrimes: [1073692673],
      scaleBits: 28,
    });
    const { clientKey, run } = await opened(ckks, subject);
    for (const [, w] of FACTORS)
      await expectBounded(clientKey, await run({ x, w }), { y: w.map((value) => 1e6 * value) }, 1);
  });
});

test.each(range(12))(
  'CKKS is within its bound on hostile values, constants and plain inputs, seed %d',
  async (seed) => {
    const random = seededRandom(seed + 1);
    const length = random.pick([1000, 1024, 1500]);
    const [large, small] = [random.pick([1, 1e3, 1e6]), random.pick([1, 1e-3, 1e-6])];
    const tolerance = large * small * random.pick([1e-1, 1e-3, 1e-6]);
    const [factors, rows] = [
      hostile(random, length, small),
      range(2, () => hostile(random, length, small / length)),
    ];
    const type = (magnitude) => ckks.vector(length, { range: [-magnitude, magnitude] });
    const subject = ckks.circuit(
      { x: type(large), y: type(small), w: ckks.plain(type(small)) },
      ({ x, y, w }) => ({
        constant: x.mul(factors),
        plain: x.mul(w),
        added: x.mul(y).add(w.mul(large)),
        turned: x.mul(small).rotate(3),
        mapped: ckks.matVec(rows, x),
        mean: x.mul(y).mean(),
        maskless: x
          .sub(x)
          .add(w.mul(large))
          .mul(w.mul(1 / small))
          .mul(0.7),
      }),
      { tolerance },
    );
    const { clientKey, publicKey, run } = await opened(ckks, subject, {
      insecure: true,
      parameters: { ringDegree: 2048 },
    });
    let bound = 0;
    for (let round = 0; round < 5; round++) {
      let [x, y, w] = [large, small, small].map((magnitude) => hostile(random, length, magnitude));
      // The last rounds aim at the bound: a lone value whose loss to rounding would just pass it.
      if (round > 2)
        [x, w] = [x.fill(large), w.fill(0).fill(Math.min(small, ((round - 1.8) * bound) / large), 0, 1)];
      const expected = {
        constant: x.map((value, index) => value * factors[index]),
        plain: x.map((value, index) => value * w[index]),
        added: x.map((value, index) => value * y[index] + w[index] * large),
        turned: x.map((_, index) => small * x[(index + 3) % length]),
        mapped: rows.map((row) => total(row.map((weight, index) => weight * x[index]))),
        mean: [total(x.map((value, index) => value * y[index])) / length],
        maskless: w.map((value) => (0.7 * large * value * value) / small),
      };
      const outputs = await run({ x, y, w }, { rerandomize: round % 2 ? publicKey : undefined });
      await expectBounded(clientKey, outputs, expected, tolerance);
      bound = outputs.plain.errorBound;
    }
  },
);

// At such a tolerance the noise is far below a double's last place, so the roundings of the host are all that is left.
test('CKKS is within its bound at the finest tolerance, where tiny values lie in a huge range', async () => {
  const type = ckks.vector(32768, { range: [-1, 1] });
  const subject = ckks.circuit({ x: type }, ({ x }) => ({ y: x.neg() }), { tolerance: 6e-14 });
  const { clientKey, run } = await opened(ckks, subject, {
    parameters: { ringDegree: 65536, scaleBits: 90 },
  });
  const random = seededRandom(5);
  const lists = [
    ...[4e-14, 1e-13, 2e-13].map((value) => range(32768, (index) => (index === 0 ? value : 0))),
    ...range(3, () => hostile(random, 32768, 1)),
  ];
  for (const x of lists)
    await expectBounded(clientKey, await run({ x }), { y: x.map((value) => -value) }, 6e-14);
});

// With the mask gone, nothing random hides the body's rounding; and a light secret makes the usual bound on it small.
test('a ciphertext with no mask is within its bound under the lightest secret', async () => {
  const type = ckks.vector(8192, { range: [0, 1] });
  const subject = ckks.circuit(
    { x: type, w: ckks.plain(type) },
    ({ x, w }) => ({ y: x.mul(0).add(w).mul(1e-3) }),
    { tolerance: 0.1 },
  );
  const { clientKey, run } = await opened(ckks, subject, {
    insecure: true,
    parameters: { ringDegree: 16384, secretWeight: 1, scaleBits: 24 },
  });
  for (const value of [0.06, 0.12, 0.24, 0.48, 0.96]) {
    const w = range(8192, (index) => (index === 0 ? value : 0));
    await expectBounded(clientKey, await run({ x: w, w }), { y: w.map((each) => 1e-3 * each) }, 0.1);
  }
});

test.each(range(6))(
  'BFV is exact and under its bound on hostile values, constants and plain inputs, seed %d',
  async (seed) => {
    const random = seededRandom(seed + 1);
    const [modulus, length] = [786433n, random.pick([1, 100, 128, 256])];
    const wrap = (value) => ((value % modulus) + modulus) % modulus;
    // Half the modulus, and one more, are the residues that are largest once they are centred.
    const draw = () =>
      hostile(random, length, Number(modulus / 2n)).map((value) => wrap(BigInt(Math.round(value))));
    const [factors, rows] = [draw(), range(4, draw)];
    const type = bfv.vector(length, { range: [0n, modulus - 1n] });
    const subject = bfv.circuit(
      { x: type, y: type, w: bfv.plain(type) },
      ({ x, y, w }) => ({
        constant: x.mul(factors).mul(modulus / 2n),
        plain: x.add(w).mul(w),
        dot: x.dot(y),
        doubled: x.add(x).mul(x.add(x)),
        mapped: bfv.matVec(rows, y),
        maskless: x.sub(x).add(w).square().mul(y),
      }),
      { plainModulus: modulus },
    );
    const { clientKey, publicKey, run } = await opened(bfv, subject, {
      insecure: true,
      parameters: { modulusBits: 1 },
    });
    for (let round = 0; round < 3; round++) {
      const [x, y, w] = range(3, draw);
      const dot = (a, b) => total(a.map((value, index) => value * b[index]));
      const expected = {
        constant: x.map((value, index) => value * factors[index] * (modulus / 2n)),
        plain: x.map((value, index) => (value + w[index]) * w[index]),
        dot: [dot(x, y)],
        doubled: x.map((value) => 4n * value * value),
        mapped: rows.map((row) => dot(row, y)),
        maskless: w.map((value, index) => value * value * y[index]),
      };
      for (const [name, output] of Object.entries(
        await run({ x, y, w }, { rerandomize: round === 2 ? publicKey : undefined }),
      )) {
        expect(await clientKey.decrypt(output), name).toEqual(expected[name].map(wrap));
        const { measured, bound } = bfvNoise(output, secretOf(clientKey));
        expect(measured, name).toBeLessThan(bound);
      }
    }
  },
);

test.each([{}, { shareable: true }])(
  'CKKS results that are exactly zero, or next to it, with %j',
  async (options) => {
    const subject = ckks.circuit({ x: ckks.vector(2, { range: [-2, -1] }) }, ({ x }) => ({
      product: x.mul(0),
      mapped: ckks.matVec([[0, 0]], x),
      fitted: x.approximate((value) => Math.max(0, value)),
      tiny: x.mul(0).add(1e-200),
    }));
    const { clientKey, publicKey, run } = await opened(ckks, subject, options);
    const expected = { product: [0, 0], mapped: [0], fitted: [0, 0], tiny: [1e-200, 1e-200] };
    for (const rerandomize of [undefined, publicKey])
      await expectBounded(clientKey, await run({ x: [-1, -2] }, { rerandomize }), expected, 1e-4);
  },
);

test.each([
  ['BFV', bfv],
  ['CKKS', ckks],
])('%s keys that are made for it re-randomise a value that every run passes on', async (_, library) => {
  const type = library.vector(3, { range: [0, 10] });
  const subject = library.circuit({ x: type }, ({ x }) => ({ x, square: x.square() }));
  const { clientKey, serverKey } = await library.generateKeys({
    circuits: [subject],
    runs: 10,
    rerandomize: true,
    device,
  });
  const evaluator = await library.createEvaluator(serverKey, { device });
  const rerandomize = await clientKey.createPublicKey();
  let outputs = { x: await clientKey.encrypt(type, [1, 2, 10]) };
  for (const _ of range(10)) outputs = await evaluator.run(subject, { x: outputs.x }, { rerandomize });
  const squares = Array.from(await clientKey.decrypt(outputs.square), Number);
  expectClose(squares, [1, 4, 100], outputs.square.errorBound);
});

test('the roundings of a long plain sum do not line up', async () => {
  const length = 2 ** 18;
  const types = {
    x: ckks.vector(1, { range: [0, 1] }),
    w: ckks.plain(ckks.vector(length, { range: [0, 1] })),
  };
  const subject = ckks.circuit(types, ({ x, w }) => ({ y: x.add(w.sum()) }), { tolerance: 5e-8 });
  const { clientKey, run } = await opened(ckks, subject);
  // A product with a power of two is exact.
  await expectBounded(
    clientKey,
    await run({ x: [0], w: Array(length).fill(0.1) }),
    { y: [0.1 * length] },
    5e-8,
  );
});
