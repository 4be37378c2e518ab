/** Big integers against BigInt and against OpenSSL's RSA. Every device is held to the same exact answers. */
import { constants, generateKeyPairSync, privateDecrypt, publicEncrypt } from 'node:crypto';
import { modular, unsigned } from 'cipherloom/bigint';
import { describe, expect, test } from 'vitest';
import { openField } from '#internal/bigint/modular';
import { onEveryDevice } from '../support/devices.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { power, randomResidues, randomValue, seededRandom, typeInfo } from '../support/integers.ts';

const modulo = (value, modulus) => ((value % modulus) + modulus) % modulus;
const gcd = (a, b) => {
  while (b !== 0n) [a, b] = [b, a % b];
  return a;
};
const fromBytes = (bytes) => BigInt(`0x${bytes.toString('hex')}`);

/** All ones and barely past a power of two are where carries and final subtractions go wrong. */
function moduliOf(bits, random) {
  const top = 1n << BigInt(bits - 1);
  return [2n * top - 1n, top + 1n, random.bits(bits) | top | 1n];
}

async function checkField(field, count, exponentBits, random) {
  const { modulus } = field;
  const runs = typeInfo(`u${modulus.toString(2).length}`);
  const draw = () =>
    randomResidues(count, modulus, random).map((value, index) =>
      index % 3 === 0 ? randomValue(runs, random) % modulus : value,
    );
  const [a, b] = [
    [modulus - 1n, 0n, ...draw()],
    [modulus - 1n, 1n, ...draw()],
  ];
  const each = (compute) => a.map((value, index) => modulo(compute(value, b[index]), modulus));

  expect(await field.add(a, b)).toEqual(each((x, y) => x + y));
  expect(await field.sub(a, b)).toEqual(each((x, y) => x - y));
  expect(await field.mul(a, b)).toEqual(each((x, y) => x * y));
  const montgomery = await field.montgomeryMul(a, b);
  expect(montgomery.map((value) => (value * field.montgomeryRadix) % modulus)).toEqual(each((x, y) => x * y));
  expect(montgomery.every((value) => value < modulus)).toBe(true);

  const exponents = a.map(
    (_, index) => [2n ** BigInt(exponentBits) - 1n, 0n, 1n][index] ?? random.bits(exponentBits),
  );
  expect(await field.pow(a, exponents)).toEqual(
    a.map((value, index) => power(value, exponents[index], modulus)),
  );
  const units = [1n, ...a.filter((value) => gcd(value, modulus) === 1n)];
  const inverses = await field.inverse(units);
  expect(
    inverses.map((value, index) => (value < modulus ? (value * units[index]) % modulus : value)),
  ).toEqual(units.map(() => 1n));
}

onEveryDevice((context) => {
  const { effort, kind } = context;
  const sizes = [
    kind === 'interpreter' ? [2, 96, 256, 450] : [33, 96],
    kind === 'wasm' ? [2, 32, 33, 64, 160, 256, 521, 900, 2048, 3560, 8192] : [32, 256, 2048, 8192],
    [2, 32, 96, 256, 384, 521, 1024, 2048, 2049, 4096, 8192],
  ][effort];

  test.each(sizes)('arithmetic modulo numbers of %i bits', async (bits) => {
    const random = seededRandom(bits);
    for (const modulus of moduliOf(bits, random)) {
      const field = await modular(modulus, { device: context.device });
      await checkField(
        field,
        bits > 2048 || effort === 0 ? 9 : 150,
        effort === 0 ? 35 : Math.min(bits + 37, 330),
        random,
      );
      await field.close();
    }
  });

  // A software adapter takes too long to compile the way that it never uses.
  test.each(kind === 'webgpu' && effort === 0 ? ['product'] : ['operand', 'product'])(
    '%s scanning works, whether or not it is the one chosen',
    async (scanning) => {
      const random = seededRandom(13);
      const field = await openField(moduliOf(440, random)[0], { device: context.device }, scanning);
      await checkField(field, 5, 20, random);
      await field.close();
    },
  );

  test.each(effort > 0 ? [32, 100, 256, 416, 2048, 8192] : [100, 416])(
    'unsigned numbers of %i bits',
    async (bits) => {
      const words = await unsigned(bits, { device: context.device });
      const [info, random] = [typeInfo(`u${bits}`), seededRandom(bits)];
      const a = [info.max, info.max, 0n, 0n, ...Array.from({ length: 70 }, () => randomValue(info, random))];
      const b = a.map(
        (value, index) =>
          [info.max, 1n, 1n, 0n][index] ?? random.pick([value, value ^ 1n, randomValue(info, random)]),
      );
      const each = (compute) => a.map((value, index) => compute(value, b[index]));
      expect(await words.add(a, b)).toEqual(each((x, y) => info.wrap(x + y)));
      expect(await words.sub(a, b)).toEqual(each((x, y) => info.wrap(x - y)));
      expect(await words.compare(await words.upload(a), b)).toEqual(
        each((x, y) => Number(x > y) - Number(x < y)),
      );
      expect(await (await words.mul(a, await words.upload(b))).read()).toEqual(each((x, y) => x * y));
      await words.close();
    },
  );

  test('map fuses a formula, on arrays, vectors and single numbers', async () => {
    const modulus = effort > 0 ? 2n ** 255n - 19n : 2n ** 61n - 1n;
    const field = await modular(modulus, { device: context.device });
    const random = seededRandom(14);
    const [a, b] = [0, 1].map(() => randomResidues(40, modulus, random));
    const formula = (x, y, z) => {
      const product = x.mul(y).add(x);
      return product
        .square()
        .sub(y.mul(y).mul(z))
        .add(7)
        .neg()
        .mul(modulus - 2n)
        .add(product.pow(65537))
        .add(x.montgomeryMul(5));
    };
    const unradix = power(field.montgomeryRadix, modulus - 2n, modulus);
    const expected = a.map((x, index) => {
      const product = x * b[index] + x;
      return modulo(
        2n * (product ** 2n - 9n * b[index] ** 2n + 7n) + power(product, 65537n, modulus) + 5n * x * unradix,
        modulus,
      );
    });
    expect(await field.map(formula, a, b, 9n)).toEqual(expected);
    const [x, y] = await Promise.all([field.upload(a), field.upload(b)]);
    expect(await (await field.map(formula, x, y, 9)).read()).toEqual(expected);
    expect(await field.map((first) => first, a, b)).toEqual(a);
    expect(await field.mul([], [])).toEqual([]);
    if (effort > 0)
      expect(await (await field.pow(x, y)).read()).toEqual(
        a.map((value, index) => power(value, b[index], modulus)),
      );
    await field.close();
  });

  // Enough powers that the kernel loops over its steps.
  test('a long formula, of every kind of step', async () => {
    const modulus = 2n ** (effort === 0 ? 64n : 448n) - 317n;
    const field = await modular(modulus, { device: context.device });
    const turns = Array.from({ length: 17 }, (_, turn) => BigInt(turn === 1 ? 2 ** 40 : turn));
    const formula = (x, y, z) =>
      turns.reduce((value, turn) => value.pow(turn).add(x).square().mul(y).sub(z).add(turn), z);
    const clear = (x, y) =>
      turns.reduce(
        (value, turn) => modulo((power(value, turn, modulus) + x) ** 2n * y - 9n + turn, modulus),
        9n,
      );
    const [a, b] = [15, 16].map((seed) => randomResidues(5, modulus, seededRandom(seed)));
    expect(await field.map(formula, a, b, 9n)).toEqual(a.map((x, index) => clear(x, b[index])));
    await field.close();
  });

  test.skipIf(effort === 0)('raw RSA agrees with node:crypto', async () => {
    const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const [n, d] = ['n', 'd'].map((name) =>
      fromBytes(Buffer.from(privateKey.export({ format: 'jwk' })[name], 'base64url')),
    );
    const raw = (operation, key) => (value) =>
      fromBytes(
        operation(
          { key, padding: constants.RSA_NO_PADDING },
          Buffer.from(value.toString(16).padStart(512, '0'), 'hex'),
        ),
      );
    const messages = randomResidues(11, n - 4n, seededRandom(15)).map((value) => value + 2n);
    const field = await modular(n, { device: context.device });
    expect(await field.pow(messages, 65537)).toEqual(messages.map(raw(publicEncrypt, publicKey)));
    expect(
      await field.pow(
        messages,
        messages.map(() => d),
      ),
    ).toEqual(messages.map(raw(privateDecrypt, privateKey)));
    await field.close();
  });

  test('a number with no inverse is named', async () => {
    // The common factor is 1 modulo 2^30, so only the higher limbs show that it is not 1.
    const factor = 3n * 2n ** 30n + 1n;
    const field = await modular(factor * 1000003n, { device: context.device });
    await expectRefusal(
      () => field.inverse([2n, 3n, 5n * factor, 0n]),
      'VALUE_OUT_OF_RANGE',
      /Element 2 has no inverse/,
    );
    await expectRefusal(
      async () => field.inverse(await field.upload([1n, 0n])),
      'VALUE_OUT_OF_RANGE',
      /Element 1 has no inverse/,
    );
    expect(await field.inverse([2n])).toEqual([(field.modulus + 1n) / 2n]);
    await field.close();
  });
});

describe('on one device', () => {
  const options = { device: 'wasm', threads: 1 };

  test('refusals name the element', async () => {
    await expectRefusal(() => modular(10n, options), 'INVALID_ARGUMENT', /is even/);
    await expectRefusal(() => modular(1, options), 'INVALID_ARGUMENT', /below 3/);
    await expectRefusal(() => modular(2n ** 8192n + 1n, options), 'INVALID_ARGUMENT', /has 8193 bits/);
    await expectRefusal(() => unsigned(16, options), 'INVALID_ARGUMENT', /from 32 to 8192, not 16/);

    const [field, words] = await Promise.all([modular(101, options), unsigned(64, options)]);
    await expectRefusal(
      () => field.mul([1n, 2n], [3n, 2n ** 32n]),
      'VALUE_OUT_OF_RANGE',
      /Element 1 of operand b is too large.*below 2\^32/,
    );
    await expectRefusal(
      () => field.add([-1n], [0n]),
      'VALUE_OUT_OF_RANGE',
      /Element 0 of operand a is negative/,
    );
    await expectRefusal(
      () => field.pow([1n, 1n], [1n, -1n]),
      'VALUE_OUT_OF_RANGE',
      /Element 1 of the exponents is negative/,
    );
    await expectRefusal(
      () => field.mul([1n, '2'], 1n),
      'TYPE_MISMATCH',
      /Element 1 of operand a must be a bigint/,
    );
    await expectRefusal(
      () => field.sub([1n], [1n, 2n]),
      'INVALID_ARGUMENT',
      /operand a has 1 elements and operand b has 2/,
    );
    await expectRefusal(() => field.mul(2n, 3n), 'TYPE_MISMATCH', /Put them in an array/);
    await expectRefusal(
      () => field.map((x) => x.add(2 ** 32), [1n]),
      'VALUE_OUT_OF_RANGE',
      /constant in add/,
    );
    await expectRefusal(() => field.map((x, y) => x.add(y), [1n]), 'MISSING_INPUT', /takes 2 values/);
    await expectRefusal(() => field.map((x) => x + 1, [1n]), 'INVALID_CIRCUIT', /methods such as mul/);
    const long = (x) => Array.from({ length: 257 }).reduce((value) => value.square(), x);
    await expectRefusal(() => field.map(long, [1n]), 'TOO_LARGE', /257 operations/);
    await expectRefusal(() => words.add([2n ** 64n], 0n), 'VALUE_OUT_OF_RANGE', /below 2\^64/);
    const vector = await words.upload([5n]);
    await expectRefusal(() => field.add(vector, 1n), 'INVALID_ARGUMENT', /made by another object/);
    await expectRefusal(
      async () => words.add(await words.mul(vector, vector), 1n),
      'TYPE_MISMATCH',
      /full products/,
    );
    expect(await field.pow(2n, [10n, 100n])).toEqual([14n, 1n]);
    await Promise.all([field.close(), words.close()]);
  });

  test.each([101n, 2n ** 64n - 59n])('numbers from %i up to its width are reduced', async (modulus) => {
    const field = await modular(modulus, options);
    const [five, top] = [modulus + 5n, field.montgomeryRadix - 1n];
    expect(await field.pow([five, modulus], 3n)).toEqual([125n % modulus, 0n]);
    expect(await field.pow(five, [3n, five])).toEqual([125n % modulus, power(5n, five, modulus)]);
    expect(await field.add([five, top], top)).toEqual([(5n + top) % modulus, (2n * top) % modulus]);
    expect(await field.sub([0n], five)).toEqual([modulus - 5n]);
    expect(await field.mul(await field.inverse([five]), five)).toEqual([1n]);
    expect(await field.montgomeryMul([five], top)).toEqual(await field.montgomeryMul([5n], top % modulus));
    expect(await field.map((x) => x.mul(five).add(five), [five])).toEqual([30n]);
    const vector = await field.upload([five]);
    expect(await vector.read()).toEqual([5n]);
    await expectRefusal(() => field.pow(2n, vector), 'VALUE_OUT_OF_RANGE', /exponents were reduced/);
    await expectRefusal(() => field.inverse([modulus]), 'VALUE_OUT_OF_RANGE', /has no inverse/);
    await field.close();
  });

  test('a formula of 256 operations works at 64 bits', async () => {
    const modulus = 2n ** 64n - 59n;
    const field = await modular(modulus, options);
    const turns = Array.from({ length: 128 });
    const formula = (x, y) =>
      turns.reduce((value, _, turn) => (turn % 32 ? value.square() : value.pow(2)).add(y), x);
    const clear = (x) => turns.reduce((value) => (value * value + 7n) % modulus, x);
    expect(await field.map(formula, [3n, modulus - 2n], 7n)).toEqual([3n, modulus - 2n].map(clear));
    await field.close();
  });

  test('a call does not read its arguments after it returns, and finishes before a close', async () => {
    const [field, words] = await Promise.all([modular(101, options), unsigned(32, options)]);
    const vector = await words.upload([3n]);
    for (const list of [[2n], BigUint64Array.of(2n), Buffer.of(2), { length: 1, 0: 2 }]) {
      const calls = [field.mul(list, list), field.pow(list, list), field.inverse(list), words.add(list, 1n)];
      const uploaded = field.upload(list);
      list[0] = typeof list[0] === 'bigint' ? 9n : 9;
      expect(await Promise.all([...calls, (await uploaded).read()])).toEqual([[4n], [4n], [51n], [3n], [2n]]);
    }
    await expectRefusal(() => field.pow(2n, new Array(2 ** 31)), 'TYPE_MISMATCH', /Element 0/);
    await expectRefusal(() => field.add({ length: -1 }, 1n), 'INVALID_ARGUMENT', /length of operand a/);
    const [signs] = await Promise.all([words.compare(vector, 5n), words.close(), field.close()]);
    expect(signs).toEqual([-1]);
  });

  test('more numbers than fit a piece come back whole', async () => {
    const words = await unsigned(8192, options);
    const values = Array.from({ length: 32768 + 33 }, (_, index) => BigInt(index) << BigInt(index % 8000));
    const expected = values.map((value) => value + 1n);
    const isRight = (sums) =>
      sums.length === expected.length && sums.every((sum, index) => sum === expected[index]);
    expect(isRight(await words.add(values, 1n))).toBe(true);
    expect(isRight(await (await words.add(await words.upload(values), 1n)).read())).toBe(true);
    await words.close();
  });
});
