/**
 * Random blocks that the server cannot see. A public seed gives an LWE sample modulo 2N, which goes through a blind rotation
 * under a secret kept for this alone. The top bits of its phase are a pseudo-random function of the seed (learning
 * with rounding), and for a uniform sample they are exactly uniform.
 */
import { sha256 } from '#platform';
import { expandSeed, PURPOSE } from '../../random/seed.ts';
import { times } from '../../support/arrays.ts';
import { DEGREE, TABLE_SIZE, UNIT } from './parameters.ts';

/** `bits` random bits, two a block. A block comes out centred on zero, since a rotation's table has to be odd. */
export interface DrawnBlocks {
  readonly streamKey: Uint8Array;
  readonly bits: number;
}

const TWO_BITS = times(TABLE_SIZE, (entry) => (entry < TABLE_SIZE / 2 ? 0.5 : 1.5) * UNIT);
const ONE_BIT = times(TABLE_SIZE, () => 0.5 * UNIT);

/** The bits of a word that an exponent keeps. With no others set, no device can round a mask in its own way. */
export const EXPONENT_BITS = -(2 ** 32 / (2 * DEGREE));

/** `label` says what is drawn, so that different kinds of draw from one seed are unrelated. */
export function drawFrom(seed: bigint, label: string, bits: number): DrawnBlocks {
  return { streamKey: sha256(new TextEncoder().encode(`cipherloom ${label} ${seed}`)), bits };
}

/** The greatest value of a block of a draw, once half of that has been added to it. */
export function largestDrawn(bits: number, index: number): number {
  return 2 * index + 1 === bits ? 1 : 3;
}

export function drawTable({ bits }: DrawnBlocks, index: number): number[] {
  return largestDrawn(bits, index) === 1 ? ONE_BIT : TWO_BITS;
}

/** For simulation, which has no key: centred values with the same distribution, that anyone can work out. */
export function standInValues({ streamKey, bits }: DrawnBlocks): number[] {
  return Array.from(expandSeed(streamKey, PURPOSE.standIn, 0, Math.ceil(bits / 2)), (word, index) => {
    const largest = largestDrawn(bits, index);
    return (word & largest) - largest / 2;
  });
}
