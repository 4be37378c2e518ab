/** Transforms against their defining sums in BigInt. Every device is held to the same exact answers. */
import { createNtt, findPrimes } from 'cipherloom/ring';
import { describe, expect, test } from 'vitest';
import { onEveryDevice } from '../support/devices.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { power, randomResidues, seededRandom } from '../support/integers.ts';

const GOLDILOCKS = 0xffffffff00000001n;
const largest = (bits) => findPrimes({ size: 2 ** 17, bits })[0];
const MODULI = {
  '30 bits': largest(30),
  '31 bits': largest(31),
  '62 bits': largest(62),
  Goldilocks: GOLDILOCKS,
};

const range = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index);
const reversed = (index, size) =>
  Number.parseInt([...index.toString(2).padStart(Math.log2(size), '0')].reverse().join(''), 2);
const arrayFor = (modulus, values) =>
  modulus < 2n ** 32n ? Uint32Array.from(values, Number) : BigUint64Array.from(values);
const isSame = (a, b) =>
  a.constructor === b.constructor && Buffer.compare(Buffer.from(a.buffer), Buffer.from(b.buffer)) === 0;

/** Every place of a small row; otherwise both ends and a few more. */
function placesIn(size, random) {
  return size <= 64 ? range(0, size - 1) : [0, size - 1, ...range(1, 3).map(() => random.below(size))];
}

function expectSpectra({ size, modulus, root, negacyclic, order }, rows, spectra, random) {
  for (const [row, values] of rows.entries()) {
    for (const index of placesIn(size, random)) {
      const point = power(root, BigInt(negacyclic ? 2 * index + 1 : index), modulus);
      const sum = values.reduceRight((total, value) => (total * point + value) % modulus, 0n);
      expect(BigInt(spectra[row * size + (order === 'natural' ? index : reversed(index, size))])).toBe(sum);
    }
  }
}

function productAt({ size, modulus, negacyclic }, a, b, place) {
  const terms = a.map(
    (value, index) => (index > place && negacyclic ? -value : value) * b[(place - index + size) % size],
  );
  return ((terms.reduce((sum, term) => sum + term) % modulus) + modulus) % modulus;
}

async function checkTransform(options, rowCount) {
  const ntt = await createNtt(options);
  const { size, modulus } = ntt;
  const random = seededRandom(size);
  expect(power(ntt.root, BigInt(ntt.negacyclic ? size : size / 2), modulus)).toBe(modulus - 1n);

  // The last row has the largest value everywhere, which is where a lazy reduction would overflow.
  const rows = [
    ...range(2, rowCount).map(() => randomResidues(size, modulus, random)),
    Array(size).fill(modulus - 1n),
  ];
  const data = arrayFor(modulus, rows.flat());
  const spectra = await ntt.forward(data);
  expectSpectra(ntt, rows, spectra, random);
  expect(isSame(await ntt.inverse(spectra), data)).toBe(true);

  const products = await ntt.multiply(data, spectra);
  const other = Array.from(spectra.subarray(0, size), BigInt);
  for (const place of placesIn(size, random).slice(0, 3))
    expect(BigInt(products[place])).toBe(productAt(ntt, rows[0], other, place));
  await ntt.close();
}

/** By effort, and spread so that each device meets every step shape without compiling all 68 sizes and kinds. */
function sizesFor({ effort, kind }, turn) {
  if (effort === 2) return range(1, 17);
  if (kind === 'wasm') return range(1, 17).filter((log) => log <= 12 || log % 2 === turn % 2);
  if (kind === 'interpreter')
    return [
      [4, 8, 12],
      [1, 5, 9, 15],
      [2, 6, 10],
      [3, 7],
    ][turn];
  if (effort === 0) return [[4, 8, 16], [1, 5, 11], [6], [3]][turn];
  return range(1, 17).filter((log) => log % 4 === turn);
}

onEveryDevice((context) => {
  for (const [turn, [name, modulus]] of Object.entries(MODULI).entries()) {
    test.each(sizesFor(context, turn))(`size 2^%i modulo ${name}`, (log) => {
      const variant = log + turn;
      const options = {
        size: 2 ** log,
        modulus,
        negacyclic: variant % 2 === 0,
        order: variant % 3 === 0 ? 'bit-reversed' : 'natural',
      };
      return checkTransform({ ...options, device: context.device }, log < 8 ? 37 : 2);
    });
  }

  test.each([3n, 17n, 12289n, 4293918721n])('the modulus %s', (modulus) =>
    checkTransform({ size: modulus === 3n ? 2 : 16, modulus, device: context.device }, 3),
  );

  test.each(context.effort > 0 ? [2, 64, 16384, 32768, 65536] : [16])(
    'padded rows of size %i give the direct sum',
    async (size) => {
      const root = power(15893793146607301539n, BigInt(65536 / size), GOLDILOCKS);
      const ntt = await createNtt({ size, modulus: GOLDILOCKS, root, device: context.device });
      const random = seededRandom(size);
      const rows = [0, 1].map(() => randomResidues(size / 2, 2n ** 32n, random));
      const spectra = await ntt.forwardPadded(Uint32Array.from(rows.flat(), Number));
      expectSpectra(ntt, rows, spectra, random);
      expect(
        isSame(
          await ntt.inverse(spectra),
          BigUint64Array.from(rows.flatMap((row) => [...row, ...row.map(() => 0n)])),
        ),
      ).toBe(true);
      await ntt.close();
    },
  );

  test('vectors stay on the device, and never change', async () => {
    const ntt = await createNtt({ size: 4, modulus: 17, negacyclic: true, device: context.device });
    const [x, y] = await Promise.all([
      ntt.upload(Uint32Array.of(0, 1, 0, 0)),
      ntt.upload(Uint32Array.of(1, 2, 3, 4)),
    ]);
    const product = ntt.multiply(x, await ntt.inverse(await ntt.forward(y)));
    x.free();
    expect(await (await product).read()).toEqual(Uint32Array.of(13, 1, 2, 3));
    expect(await y.read()).toEqual(Uint32Array.of(1, 2, 3, 4));
    await expectRefusal(() => ntt.forward(x), 'CLOSED', /has been freed/);
    expect(await ntt.forward(new Uint32Array(0))).toEqual(new Uint32Array(0));
    expect(await ntt.multiply(BigUint64Array.of(0n, 0n, 1n, 0n), BigUint64Array.of(0n, 0n, 1n, 0n))).toEqual(
      BigUint64Array.of(16n, 0n, 0n, 0n),
    );
    await ntt.close();
    await expectRefusal(() => y.read(), 'CLOSED', /has been closed/);
  });

  test.skipIf(context.effort === 0)('data larger than a piece comes back whole', async () => {
    const ntt = await createNtt({ size: 2, modulus: 12289, order: 'bit-reversed', device: context.device });
    const data = new Uint32Array(2 ** 23 + 6).map((_, index) => index % 12289);
    const expected = data.map(
      (value, index) => (index % 2 === 0 ? value + data[index + 1] : data[index - 1] + 12289 - value) % 12289,
    );
    expect(isSame(await ntt.forward(data), expected)).toBe(true);
    expect(isSame(await (await ntt.forward(await ntt.upload(data))).read(), expected)).toBe(true);
    await expectRefusal(
      () => ntt.forward(data.fill(12289, -1)),
      'VALUE_OUT_OF_RANGE',
      /Element 8388613 of the data/,
    );
    await ntt.close();
  });
});

describe('refusals', () => {
  test.each([
    [{ size: 12 }, /power of two from 2 to 131072, not 12/],
    [{ size: 2 ** 18 }, /not 262144/],
    [{ modulus: 65536 }, /even, and not a prime/],
    [{ modulus: 3215031751 }, /not a prime/],
    [{ modulus: 19 }, /19, has no root of unity of order 8/],
    [{ size: 16, negacyclic: true }, /no root of unity of order 32/],
    [{ modulus: 2n ** 62n + 1n }, /below 2\^62, or be/],
    [{ root: 4 }, /4, has order 4; it must have order 8/],
    [{ root: 3 }, /has order 16/],
    [{ modulus: 41, root: 6 }, /no power of two/],
    [{ root: -2 }, /not between 0 and the modulus/],
    [{ order: 'reversed' }, /'natural' or 'bit-reversed'/],
  ])('of options %#', (changes, message) =>
    expectRefusal(() => createNtt({ size: 8, modulus: 17, ...changes }), 'INVALID_ARGUMENT', message),
  );

  test('of data', async () => {
    const [ntt, wide] = await Promise.all(
      [17n, GOLDILOCKS].map((modulus) => createNtt({ size: 2, modulus, device: 'wasm', threads: 1 })),
    );
    const two = Uint32Array.of(1, 2);
    await expectRefusal(
      () => ntt.forward(Uint32Array.of(1, 2, 3, 17)),
      'VALUE_OUT_OF_RANGE',
      /Element 3 of the data.*below the modulus, 17/,
    );
    await expectRefusal(
      () => ntt.inverse(BigUint64Array.of(2n ** 32n, 0n)),
      'VALUE_OUT_OF_RANGE',
      /Element 0/,
    );
    await expectRefusal(
      () => ntt.multiply(two, Uint32Array.of(1, -1)),
      'VALUE_OUT_OF_RANGE',
      /Element 1 of operand b/,
    );
    await expectRefusal(
      () => wide.upload(BigUint64Array.of(0n, GOLDILOCKS)),
      'VALUE_OUT_OF_RANGE',
      /Element 1/,
    );
    await expectRefusal(
      () => ntt.forward(new Uint32Array(3)),
      'INVALID_ARGUMENT',
      /rows of 2, but was given 3/,
    );
    await expectRefusal(
      () => ntt.multiply(two, new Uint32Array(4)),
      'INVALID_ARGUMENT',
      /a has 2 elements and b has 4/,
    );
    await expectRefusal(() => ntt.forward([1, 2]), 'TYPE_MISMATCH', /not an array/);
    await expectRefusal(() => ntt.forward(Int32Array.of(1, -2)), 'TYPE_MISMATCH', /Int32Array/);
    await expectRefusal(() => wide.forward(two), 'TYPE_MISMATCH', /forwardPadded/);
    await expectRefusal(
      async () => wide.forward(await ntt.upload(two)),
      'INVALID_ARGUMENT',
      /made by another object/,
    );
    expect(await ntt.forward(two)).toEqual(Uint32Array.of(3, 16));
    await Promise.all([ntt.close(), wide.close()]);
  });
});

test('a call does not read its arguments after it returns', async () => {
  const ntt = await createNtt({ size: 2, modulus: GOLDILOCKS, device: 'wasm', threads: 1 });
  const [row, half] = [BigUint64Array.of(4n, 2n), Uint32Array.of(3)];
  const calls = [ntt.forward(row), ntt.inverse(row), ntt.multiply(row, row), ntt.forwardPadded(half)];
  const uploaded = ntt.upload(row);
  for (const array of [row, half]) structuredClone(array, { transfer: [array.buffer] });
  const results = await Promise.all([...calls, (await uploaded).read()]);
  expect(results.map(String)).toEqual(['6,2', '3,1', '20,16', '3,3', '4,2']);
  await ntt.close();
});

test('findPrimes finds all that there are, and no more', async () => {
  const isPrime = (value) => range(2, Math.floor(Math.sqrt(value))).every((divisor) => value % divisor !== 0);
  const all = range(256, 511)
    .map((multiple) => 64 * multiple + 1)
    .filter(isPrime)
    .reverse();
  expect(findPrimes({ size: 32, bits: 15, count: all.length })).toEqual(all.map(BigInt));
  await expectRefusal(
    () => findPrimes({ size: 32, bits: 15, count: all.length + 1 }),
    'INVALID_ARGUMENT',
    /Only \d+ primes/,
  );
});
