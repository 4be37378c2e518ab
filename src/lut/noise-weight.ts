/** How noise adds up in a sum of blocks, in units of the variance of one bootstrap's result. */

/** The family of a value in the clear. */
export const NOISELESS = -1;

/**
 * Encrypted inputs make one family, since a caller may pass the same ciphertext twice. So do the results of one
 * bootstrap. Bootstraps are independent of one another, which their salt ensures.
 */
export const INPUT_FAMILY = -2;

const families: number[] = [];
const totals: number[] = [];

/** Within a family, weights add as if the noise were the very same. Across families, their squares add. */
export function noiseWeight(terms: ArrayLike<number>, familyOf: (source: number) => number): number {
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
}
