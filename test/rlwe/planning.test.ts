/** What the planner chooses, and what it refuses. */
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { findPrimes } from 'cipherloom/ring';
import { describe, expect, test } from 'vitest';
import { expectRefusal } from '../support/encrypted.ts';
import { range } from '../support/vectors.ts';

/** Table 5.2 of the 2024 guidelines, for degrees from 2^11. */
const LIMITS = {
  128: [53, 106, 214, 430, 868, 1747, 3523],
  192: [36, 73, 147, 297, 597, 1199, 2411],
  256: [27, 56, 114, 230, 462, 929, 1866],
};

const unit = ckks.vector(8, { range: [-1, 1] });
const bytes = bfv.vector(8, { range: [0, 255] });

const repeated = (count, value, step) => range(count).reduce((last) => step(last), value);
const squarings = (count) =>
  bfv.circuit({ x: bytes }, ({ x }) => ({ y: repeated(count, x, (value) => value.square()) }), {
    plainModulus: 786433,
  });
// Each negation keeps the chain from being balanced.
const products = (count, options) =>
  ckks.circuit({ x: unit }, ({ x }) => ({ y: repeated(count, x, (value) => value.mul(x).neg()) }), options);

describe.each([
  ['BFV', bfv, squarings],
  ['CKKS', ckks, products],
])('%s', (_, library, ofDepth) => {
  test.each([128, 192, 256].flatMap((security) => [0, 1, 3, 12].map((depth) => [security, depth])))(
    'at %d bits and depth %d, it takes the smallest secure ring',
    async (security, depth) => {
      const circuits = [ofDepth(depth)];
      const { parameters, insecure, depth: available } = library.plan({ circuits, security });
      const bits = [...parameters.primes, ...parameters.specialPrimes].reduce(
        (sum, prime) => sum + Math.log2(prime),
        0,
      );
      expect(bits).toBeLessThanOrEqual(LIMITS[security][Math.log2(parameters.ringDegree) - 11]);
      expect([insecure, available >= depth - 1]).toEqual([false, true]);
      if (parameters.ringDegree === 2048) return;
      await expectRefusal(
        () => library.plan({ circuits, security, parameters: { ringDegree: parameters.ringDegree / 2 } }),
        'TOO_DEEP',
        /depth of/,
      );
    },
  );

  test('a circuit that no ring fits is refused with the depths needed and available', async () => {
    await expectRefusal(
      () => library.generateKeys({ circuits: [ofDepth(300)], bootstrapping: false }),
      'TOO_DEEP',
      /need a depth of 300.* 131072.* a depth of about \d+\./,
    );
  });

  test('the parameters of a plan can be handed back', () => {
    const circuits = [ofDepth(2)];
    const { parameters } = library.plan({ circuits });
    const { primes, specialPrimes, ringDegree } = parameters;
    expect(
      library.plan({ circuits, parameters: { primes, specialPrimes, ringDegree } }).parameters,
    ).toMatchObject({ primes, specialPrimes });
  });

  const primes = findPrimes({ size: 2 ** 15, bits: 30, count: 27 });
  test.each([
    [
      { ringDegree: 4096, primes: primes.slice(0, 5) },
      'INSECURE_PARAMETERS',
      /degree 4096 allows a modulus of 106 bits/,
    ],
    [{ ringDegree: 8192, modulusBits: 218 }, 'INSECURE_PARAMETERS', /214 bits/],
    [{ ringDegree: 512 }, 'INSECURE_PARAMETERS', /allows no modulus/],
    [
      { ringDegree: 2 ** 15, secretWeight: 192, primes },
      'INSECURE_PARAMETERS',
      /weight 192 allows a modulus of 730 bits/,
    ],
    [{ secretWeight: 64 }, 'INSECURE_PARAMETERS', /weight 64 allows no modulus/],
    [{ ringDegree: 8192, primes: primes.slice(0, 2) }, 'TOO_DEEP', /need a depth of 3.*these primes/],
    [{ ringDegree: 1000 }, 'INVALID_ARGUMENT', /power of two/],
    [{ primes: [primes[0], primes[0]] }, 'INVALID_ARGUMENT', /twice/],
    [{ primes: [1000003] }, 'INVALID_ARGUMENT', /1 modulo 4096/],
    [{ primes: [2n ** 60n] }, 'INVALID_ARGUMENT', /below 2\^31/],
    [{ keySwitching: 'fast' }, 'INVALID_ARGUMENT', /single, hybrid, decomposed/],
    [{ keySwitching: 'single', digits: 2 }, 'INVALID_ARGUMENT', /one special prime/],
    [{ degree: 8192 }, 'INVALID_ARGUMENT', /no option 'degree'/],
  ])('expert parameters %# are refused', async (parameters, code, message) => {
    await expectRefusal(() => library.plan({ circuits: [ofDepth(3)], parameters }), code, message);
  });

  test('a sparse secret gets a ring for which its limit is known', () => {
    expect(
      library.plan({ circuits: [ofDepth(1)], parameters: { secretWeight: 192 } }).parameters.ringDegree,
    ).toBe(2 ** 15);
  });

  test.each([
    [undefined, /Pass at least one/],
    [{ circuits: [] }, /Pass at least one/],
    [{ circuits: [{}] }, /Circuit 0 must be a Circuit/],
    [{ circuits: [library === bfv ? products(1) : squarings(1)] }, /not one of (BFV|CKKS)/],
    [{ circuits: [ofDepth(1)], security: 80 }, /128, 192, 256/],
    [{ circuits: [ofDepth(1)], runs: 0 }, /'runs'/],
  ])('options %# are refused', async (options, message) => {
    await expectRefusal(() => library.generateKeys(options), 'INVALID_ARGUMENT', message);
  });

  test('sizes are known beforehand, and keys are cut to the level of their use', async () => {
    const type = library.vector(300, { range: [0, 1] });
    const early = library.circuit(
      { x: type },
      ({ x }) => ({ y: x.sum().pow(16) }),
      library === ckks ? { tolerance: 1e30 } : {},
    );
    const late = library.circuit({ x: type }, ({ x }) => ({ y: x.pow(16).sum() }));
    const options = { circuits: [late], insecure: true };
    const { sizes, rotations } = library.plan(options);
    expect(rotations).toEqual(range(library === bfv ? 8 : 7, (log) => 2 ** log));
    expect(sizes.serverKey).toBeLessThan(
      library.plan({ circuits: [late, early], insecure: true }).sizes.serverKey / 2,
    );

    const { clientKey, serverKey } = await library.generateKeys({ ...options, device: 'wasm' });
    const x = await clientKey.encrypt(
      type,
      range(300, () => 1),
    );
    const evaluator = await library.createEvaluator(serverKey, { device: clientKey.device });
    const made = [
      clientKey,
      serverKey,
      await clientKey.createPublicKey(),
      await clientKey.createSwitchKey(clientKey),
      x,
      (await evaluator.run(late, { x })).y,
    ];
    const planned = [
      sizes.clientKey,
      sizes.serverKey,
      sizes.publicKey,
      sizes.switchKey,
      sizes.circuits[0].inputs.x,
      sizes.circuits[0].outputs.y,
    ];
    for (const [index, each] of made.entries()) {
      expect(each.toBytes().length - planned[index]).toBeGreaterThan(0);
      expect(each.toBytes().length - planned[index]).toBeLessThan(1500);
    }
  });

  test('a product with a matrix takes baby and giant steps', () => {
    const inputs = {
      x: library.vector(256, { range: [0, 1] }),
      m: library.plain(library.matrix(256, 256, { range: [0, 1] })),
    };
    const subject = library.circuit(inputs, ({ x, m }) => ({ y: library.matVec(m, x) }));
    expect(subject.cost()).toEqual({ multiplications: 0, rotations: 30, depth: 1 });
  });
});

test('5,609 reals take two ciphertexts in a ring of degree 8192', () => {
  const subject = ckks.circuit({ x: ckks.vector(5609, { range: [0, 1] }) }, ({ x }) => ({ y: x.square() }));
  const { parameters, sizes } = ckks.plan({ circuits: [subject], parameters: { ringDegree: 8192 } });
  expect(sizes.circuits[0].inputs.x).toBe(2 * parameters.primes.length * 8192 * 4);
});

test('ranges are tracked', () => {
  const subject = bfv.circuit({ x: bfv.vector(3, { range: [-2, 5] }) }, ({ x }) => ({
    square: x.mul(x),
    dot: x.dot([1, -10, 100]),
  }));
  expect([subject.outputs.square.range, subject.outputs.dot.range]).toEqual([
    [0n, 25n],
    [-252n, 525n],
  ]);
});

let foreign;
ckks.circuit({ x: unit }, ({ x }) => {
  foreign = x;
  return { x };
});
const inCkks = (body, options) => () =>
  ckks.circuit({ x: unit, w: ckks.plain(unit) }, ({ x, w }) => ({ y: body(x, w) }), options);
const inBfv = (body, options) => () => bfv.circuit({ x: bytes }, ({ x }) => ({ y: body(x) }), options);

test.each([
  [() => ckks.vector(8), 'INVALID_ARGUMENT', /range: \[0, 100\]/],
  [() => ckks.vector(0, { range: [0, 1] }), 'INVALID_ARGUMENT', /from 1 to 16777216/],
  [() => ckks.vector(1, { range: [1, 0] }), 'INVALID_ARGUMENT', /is empty/],
  [() => ckks.vector(1, { range: [0, Infinity] }), 'VALUE_OUT_OF_RANGE', /finite/],
  [() => bfv.vector(1, { range: [0, 0.5] }), 'VALUE_OUT_OF_RANGE', /whole/],
  [() => bfv.circuit({ x: unit }, ({ x }) => ({ x })), 'TYPE_MISMATCH', /Input 'x'.*not one of BFV's/],
  [
    () => bfv.circuit({ m: bfv.matrix(2, 2, { range: [0, 1] }) }, () => ({})),
    'INVALID_CIRCUIT',
    /plain\(matrix/,
  ],
  [inCkks((x) => x.add([1, 2, 3])), 'TYPE_MISMATCH', /given 8 and 3/],
  [inCkks((x) => x.add(Number.NaN)), 'VALUE_OUT_OF_RANGE', /NaN/],
  [inCkks((x) => x.add('1')), 'TYPE_MISMATCH', /not a string/],
  [inCkks((x) => x.add(foreign)), 'INVALID_CIRCUIT', /another circuit/],
  [inCkks((x) => x * 2), 'INVALID_CIRCUIT', /Operators/],
  [inCkks((x) => x.slice(3, 9)), 'INVALID_ARGUMENT', /slice\(3, 9\)/],
  [inCkks((x) => x.pow(-1)), 'INVALID_ARGUMENT', /exponent/],
  [inCkks((_, w) => w.square()), 'INVALID_CIRCUIT', /no encrypted input/],
  [inCkks((x) => [x, 1]), 'INVALID_CIRCUIT', /must be a vector/],
  [inCkks((x) => ckks.matVec([[1, 2], [3]], x)), 'TYPE_MISMATCH', /row 1 has 1/],
  [inCkks((x) => ckks.matVec([[1, 2]], x)), 'TYPE_MISMATCH', /2 columns and a vector of 8/],
  [
    inCkks((x) => x.approximate(Math.log)),
    'VALUE_OUT_OF_RANGE',
    /finite from -1 to 1.*At 0 it gives -Infinity/,
  ],
  [inCkks((x) => x.approximate(Math.sign)), 'INVALID_CIRCUIT', /error may be .* raise the tolerance/],
  [inCkks((x) => x.mul(1e15)), 'INVALID_CIRCUIT', /too large.* for doubles/],
  [inCkks((x) => x.mul({ re: 0, im: 1 }).variance()), 'TYPE_MISMATCH', /real vector/],
  [inCkks((x) => x, { tolerance: 0 }), 'INVALID_ARGUMENT', /above zero/],
  [inBfv((x) => x.mean()), 'TYPE_MISMATCH', /CKKS's alone/],
  [inBfv((x) => x.mul(0.5)), 'VALUE_OUT_OF_RANGE', /whole/],
  [inBfv((x) => x.pow(2 ** 30)), 'TOO_LARGE', /plainModulus/],
  [inBfv((x) => x, { plainModulus: 1000 }), 'INVALID_ARGUMENT', /65537/],
  [
    () => bfv.plan({ circuits: [inBfv((x) => x, { plainModulus: 257 })()] }),
    'INVALID_ARGUMENT',
    /1 modulo 4096/,
  ],
  [
    () => bfv.plan({ circuits: [inBfv((x) => x, { plainModulus: 65537 })(), squarings(1)] }),
    'INVALID_ARGUMENT',
    /one plain modulus/,
  ],
  [
    () => bfv.plan({ circuits: [squarings(1), inBfv((x) => x.pow(3))()] }),
    'INVALID_ARGUMENT',
    /plain modulus 786433 is too small for output 'y' of circuit 1, which can take 16581376 values/,
  ],
])('circuit mistake %# is named', async (action, code, message) => {
  await expectRefusal(action, code, message);
});
