/**
 * One step of each GPU rotation, in the interpreter, against the schoolbook product modulo 2^64. What differs is the
 * kernel's own error, so this holds the kernels to that part of the noise formulas with no GPU.
 */
import { expect, test } from 'vitest';
import { InterpretedBackend } from '#internal/device/interpreted/backend';
import { Arena } from '#internal/device/memory';
import { loadKernelSet } from '#internal/tfhe/core/kernel-set';
import { uploadBootstrapKey } from '#internal/tfhe/core/key-upload';
import { productVariance } from '#internal/tfhe/core/noise';
import { chooseParameters, KEY_KINDS } from '#internal/tfhe/core/parameters';
import { CARDS, WEBGPU } from '../support/cards.ts';
import { seededRandom } from '../support/integers.ts';

const N = 2048;
const STEP = 2 ** 9;
const random = seededRandom(5);
const randomWords = (length) => Uint32Array.from({ length }, () => random.below(2 ** 32));

/** Coefficient `index` of X^exponent times the polynomial that starts at `first`. */
function rotated(words, first, exponent, index) {
  const source = (index - exponent) & (2 * N - 1);
  return source < N ? words[first + source] : -words[first + source - N];
}

/** [row][column] polynomials: the GGSW itself, or the sum of eight with their monomials. */
function bundleOf(key, exponents) {
  const wide = new BigInt64Array(key.buffer);
  return wide.slice(0, 4 * N).map((_, place) => {
    let sum = 0n;
    for (let pattern = 0; pattern < wide.length / (4 * N); pattern++) {
      const exponent = [0, 1, 2].reduce((total, bit) => total + ((pattern >> bit) & 1) * exponents[bit], 0);
      sum += rotated(wide, 4 * N * pattern + place - (place % N), exponent, place % N);
    }
    return sum;
  });
}

/** The true accumulator's coefficient, in units of 2^-32. */
function expected(start, bundle, exponents, isClassic) {
  const digits = Array.from(start, (word, place) => {
    const source = isClassic ? rotated(start, place - (place % N), exponents[0], place % N) - word : word;
    return BigInt((source | 0) / STEP);
  });
  return (place) => {
    let sum = 0n;
    for (const [index, digit] of digits.entries())
      sum +=
        digit *
        rotated(bundle, (2 * Math.floor(index / N) + Math.floor(place / N)) * N, index % N, place % N);
    return Number(BigInt.asIntN(64, sum)) / 2 ** 32 + (isClassic ? start[place] : 0);
  };
}

/** With an exponent of N, a classic step's digits are minus twice the accumulator's, so these give digits at both ends. */
const STARTS = {
  random: () => randomWords(2 * N).map((word) => word & -STEP),
  extreme: (isClassic) =>
    new Uint32Array(2 * N).map(() => (2 ** (isClassic ? 30 : 31) - STEP) * random.pick([1, -1])),
};

test.each([
  ['Hopper', CARDS.Hopper, ['grouped', 'cluster']],
  ['Ada', CARDS.Ada, ['exact']],
  ['WebGPU', WEBGPU, ['exact']],
  ['WebGPU with 32 KB', { ...WEBGPU, maxSharedBytes: 2 ** 15 }, ['exact']],
  ['WebGPU with 48 KB', { ...WEBGPU, maxSharedBytes: 3 * 2 ** 14 }, ['exact']],
])("a step's error on %s is the formula's", async (_, target, names) => {
  const backend = new InterpretedBackend(target);
  const arena = new Arena(backend);
  const kernels = await loadKernelSet(backend, chooseParameters({ gpu: true }));
  expect(kernels.rotations.map(({ rotator }) => rotator.name)).toEqual(names);
  for (const { rotator } of kernels.rotations) {
    const isClassic = rotator.keyKind === 'classic';
    const count = KEY_KINDS[rotator.keyKind].ggswsPerGroup;
    const words = randomWords(count * 8 * N);
    const key = await uploadBootstrapKey(
      { backend, arena },
      kernels,
      { count, expand: () => words },
      rotator,
    );
    const twiddles = await arena.upload(rotator.twiddles);

    for (const [name, makeStart] of Object.entries(STARTS)) {
      const start = makeStart(isClassic);
      const exponents = randomWords(8).map((word, bit) =>
        name === 'extreme' && bit === 0 ? N : word % (2 * N),
      );
      const [accumulators, starts] = [await arena.allocate(8 * N), await arena.upload(start)];
      const values = {
        accumulators,
        starts,
        exponents: await arena.upload(exponents),
        key,
        twiddles,
        steps: 1,
        count: 1,
      };
      const [bytes] = await backend.submit([
        ...rotator.launches(values),
        { kind: 'read', from: accumulators, bytes: 8 * N },
      ]);
      const result = new Uint32Array(bytes.buffer);

      const truth = expected(start, bundleOf(words, exponents), exponents, isClassic);
      const errors = Array.from({ length: 455 }, (_, sample) => {
        const error = result[9 * sample] - truth(9 * sample);
        return error / 2 ** 32 - Math.round(error / 2 ** 32);
      });
      const variance = errors.reduce((sum, error) => sum + error ** 2, 0) / errors.length;
      // Digits at the ends have three times the variance of uniform ones. A grouped step also rounds to the next digits.
      const own =
        ((name === 'extreme' ? 3 : 1) * productVariance(rotator.keyKind, rotator.isExact)) / (1 + N / 2);
      const ratio = variance / (own + (isClassic ? 0 : (STEP / 2 ** 32) ** 2 / 12));
      expect(ratio, `${rotator.name}, ${name}`).toBeGreaterThan(0.6);
      expect(ratio, `${rotator.name}, ${name}`).toBeLessThan(1.25);
    }
  }
});
