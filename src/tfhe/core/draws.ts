/**
 * Random blocks that the server cannot see. A public seed gives an LWE sample modulo 2N, which goes through a blind rotation
 * under a secret kept for this alone. The top bits of its phase are a pseudo-random function of the seed (learning
 * with rounding), and for a uniform sample they are exactly uniform.
 */
import { type DrawnBlocks, largestDrawn } from '../../lut/draws.ts';
import { times } from '../../support/arrays.ts';
import { DEGREE, TABLE_SIZE, UNIT } from './parameters.ts';

/** A rotation is negacyclic, so these give values centred on zero: the digit less 1.5, or the bit less 0.5. */
const TWO_BITS = times(TABLE_SIZE, (entry) => (entry < TABLE_SIZE / 2 ? 0.5 : 1.5) * UNIT);
const ONE_BIT = times(TABLE_SIZE, () => 0.5 * UNIT);

/** The top bits of a word, which the modulus switch keeps. A draw sets no others, so every device rounds it alike. */
export const EXPONENT_BITS = -(2 ** 32 / (2 * DEGREE));

export function drawTable({ bits }: DrawnBlocks, index: number): number[] {
  return largestDrawn(bits, index) === 1 ? ONE_BIT : TWO_BITS;
}
