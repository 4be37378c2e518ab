/**
 * How noise adds up in a sum of blocks. Blocks whose noise may be related form a family: all encrypted inputs, since a
 * caller may pass the same ciphertext twice, and the results of one bootstrap. Other families are numbered from 0.
 */

/** The family of a value in the clear. */
export const NOISELESS = -1;

export const INPUT_FAMILY = -2;

/**
 * The noise of a sum, given as source, weight, source, weight, ... It is 1 for one clean block, whose noise is at most
 * that of a bootstrap's result, and 0 for values in the clear.
 */
export type NoiseWeight = (terms: ArrayLike<number>, familyOf: (source: number) => number) => number;

/** Working memory for `squaredNorm`, which planning calls millions of times. */
const families: number[] = [];
const totals: number[] = [];

/**
 * The variance, for an engine whose bootstraps leave independent noise. Within a family the absolute weights add, as if
 * the noise were the very same. Across families the squares of those totals add.
 */
export const squaredNorm: NoiseWeight = (terms, familyOf) => {
  let count = 0;
  for (let index = 0; index < terms.length; index += 2) {
    const family = familyOf(terms[index]);
    if (family === NOISELESS) continue;
    let place = 0;
    while (place < count && families[place] !== family) place++;
    if (place === count) {
      families[count] = family;
      totals[count++] = 0;
    }
    totals[place] += Math.abs(terms[index + 1]);
  }
  let weight = 0;
  for (let place = 0; place < count; place++) weight += totals[place] ** 2;
  return weight;
};
