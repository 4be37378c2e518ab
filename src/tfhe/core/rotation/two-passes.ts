/**
 * The transform of the blind rotations for large batches. It is 32 x 32, with j = 32 j1 + j2 and k = k1 + 32 k2. A thread
 * holds 32 complex values, so each transform makes one trip through a matrix in shared memory:
 *
 *   thread (polynomial, j2):  decompose, transform j1 -> k1
 *   thread (k1, k2 mod 2):    for both polynomials: transform j2 -> k2, multiply by the key, transform back
 *   thread (polynomial, j2):  transform k1 -> j1, round
 *
 * One radix-2 stage in each direction crosses between neighbouring lanes, the two sides. Both lanes read both of its
 * inputs, which costs no bandwidth because shared memory broadcasts, and each computes one output.
 */
import type { Pointer, U32 } from '../../../kernel/builder.ts';
import { reverseBits, times } from '../../../support/arrays.ts';
import { COMPLEX, Complex, loadTwiddle, type Twiddle, twiddleEntry } from '../kernels/complex.ts';
import { evaluationTwiddles } from '../kernels/transforms.ts';
import { rootOfFrequency } from '../roots.ts';

export const RADIX = 32;

/** Lanes take j2 in the order 0, 16, 1, 17, ..., and (k1, k2 mod 2) in the order 0, 32, 1, 33, ... */
const outerOrder = (place: number): number => (place >> 1) + 16 * (place & 1);
export const innerOrder = (place: number): number => (place >> 1) + RADIX * (place & 1);

/** When the depth-first middle pass reaches each of its 16 points. */
export const visitOrder = (point: number): number => reverseBits(point, 4);

/** Rows of 64 entries for the middle pass, then rows of 32 for the last; each begins with its lane-crossing stage. */
export function twiddleTable(): Float64Array {
  const innerRow = (turns: (twist: number) => number): number[] =>
    times(2 * RADIX, (place) => turns(rootOfFrequency(innerOrder(place))));
  const outerRow = (turns: number): number[] => times(RADIX, (place) => -turns * outerOrder(place));
  const rows = [
    innerRow((twist) => (RADIX / 2) * twist),
    ...times(RADIX / 4, (index) => innerRow((twist) => evaluationTwiddles(RADIX / 2, twist)[index])),
    outerRow(1 / RADIX),
    ...times(RADIX, (k1) => outerRow(rootOfFrequency(k1))),
  ];
  return Float64Array.from(rows.flat().flatMap(twiddleEntry));
}

/** Loads from a row of that table, for the thread whose (k1, side) is at `place`. */
export function middleTwiddles(table: Pointer, place: U32): (row: number) => Twiddle {
  const own = table.at(place, COMPLEX);
  return (row) => loadTwiddle(own.at(row, 2 * RADIX * COMPLEX));
}

/** The same for the last pass, and the thread whose j2 is at `place`. */
export function outerTwiddles(table: Pointer, place: U32): (row: number) => Twiddle {
  const own = table.at(1 + RADIX / 4, 2 * RADIX * COMPLEX).at(place, COMPLEX);
  return (row) => loadTwiddle(own.at(row, RADIX * COMPLEX));
}

/** This lane's half of a butterfly whose inputs lie on the two sides of the matrix, `sideBytes` apart. */
export function cross(low: Pointer, sideBytes: number, twiddle: Twiddle): Complex {
  return Complex.load(low).plusTwiddled(Complex.load(low.at(1, sideBytes)), twiddle);
}
