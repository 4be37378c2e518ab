/**
 * One external product spread over the four warps of a block, in under 64 KB of shared memory.
 *
 * The transform is 16 x 16 x 4, with j = 64 j1 + 4 j2 + j3 and k = k1 + 16 k2 + 256 k3:
 *
 *   thread (polynomial, j3, j2):  transform j1 -> k1
 *   thread (polynomial, j3, k1):  transform j2 -> k2
 *   thread (k2 mod 8, k1):        for both polynomials and two k2: transform j3 -> k3, multiply, transform back
 *
 * and then the same way back. Only the outer exchanges cross warps.
 */
import {
  allocateShared,
  barrier,
  blockIndex,
  type Pointer,
  threadIndex,
  warpBarrier,
} from '../../../kernel/builder.ts';
import { times } from '../../../support/arrays.ts';
import { COMPLEX, Complex, loadTwiddle, type Twiddle, twiddleEntry } from '../kernels/complex.ts';
import type { KeyEntry } from '../kernels/key-transform.ts';
import { dft, evaluate, evaluationTwiddles } from '../kernels/transforms.ts';
import { rootOfFrequency } from '../roots.ts';
import { AccumulatorSlice, copyToShared } from './accumulator-slice.ts';

export const THREADS = 128;
const RADIX = 16;

/** A 16 x 16 matrix of cells, each holding eight (j3, polynomial) slots and one of padding. */
const CELL = 9 * COMPLEX;
const PITCH = RADIX * CELL;

/** The rows of 16 twiddles for the two outer passes: eight forward, then sixteen back. */
const OUTER_ROWS = RADIX / 2 + RADIX;
/** The innermost pass needs two twiddles forward and three back, for each of a thread's two values of k2. */
const INNER_TWIDDLES = 5;

const frequencyOf = (thread: number, half: number, k3: number): number =>
  (thread >> 3) + RADIX * ((thread & 7) + 8 * half) + RADIX * RADIX * k3;

/** A GGSW is [half][k3][row][column][thread], as the threads consume it. */
export function keyEntryAt(place: number): KeyEntry {
  return {
    column: (place >> 7) & 1,
    row: (place >> 8) & 1,
    frequency: frequencyOf(place & 127, place >> 11, (place >> 9) & 3),
  };
}

export function twiddleTable(): Float64Array {
  const innerTurns = (thread: number, half: number): number[] => {
    const root = rootOfFrequency(frequencyOf(thread, half, 0));
    return [...evaluationTwiddles(4, root), -root, -2 * root, -3 * root];
  };
  const rows = [
    ...times(RADIX / 2, (index) =>
      times(RADIX, (k1) => evaluationTwiddles(RADIX, 4 * rootOfFrequency(k1))[index]),
    ),
    ...times(RADIX, (k1) => times(RADIX, (j2) => -4 * rootOfFrequency(k1) * j2)),
    ...times(2, (half) =>
      times(INNER_TWIDDLES, (index) => times(THREADS, (thread) => innerTurns(thread, half)[index])),
    ).flat(),
  ];
  return Float64Array.from(rows.flat().flatMap(twiddleEntry));
}

/** This thread's slice of its block's accumulator: the inputs of its first pass. */
export function threadSlice(starts: Pointer): AccumulatorSlice {
  return new AccumulatorSlice(threadIndex().and(1), threadIndex().shr(1), THREADS / 2, starts, blockIndex());
}

type ExternalProduct = (digits: (j1: number) => Complex, ggsw: Pointer) => Complex[];

/** Sets up shared memory, and returns a function that records one product. */
export function prepareExternalProduct(twiddles: Pointer): ExternalProduct {
  const thread = threadIndex();
  const slot = thread.and(7);
  const line = thread.shr(3);

  const outerBytes = OUTER_ROWS * RADIX * COMPLEX;
  const outerTwiddles = copyToShared(twiddles, outerBytes).at(line, COMPLEX);
  const outerTwiddle = (index: number): Twiddle => loadTwiddle(outerTwiddles.at(index, RADIX * COMPLEX));
  const ownTwiddles = twiddles.at(outerBytes, 1).at(thread, COMPLEX);
  const innerTwiddles = times(2, (half) =>
    times(INNER_TWIDDLES, (index) =>
      loadTwiddle(ownTwiddles.at(INNER_TWIDDLES * half + index, THREADS * COMPLEX)),
    ),
  );
  barrier();

  const matrix = allocateShared(RADIX * PITCH);
  const column = matrix.at(line, CELL).at(slot, COMPLEX);
  const row = matrix.at(line, PITCH).at(slot, COMPLEX);
  const cells = matrix.at(line, PITCH).at(slot, CELL);
  const inner = (half: number, polynomial: number, j3: number): Pointer =>
    cells.at(8 * half, CELL).at(2 * j3 + polynomial, COMPLEX);

  function innermostPass(half: number, polynomials: Complex[][], key: Complex[]): void {
    const twiddle = innerTwiddles[half];
    const [mask, body] = polynomials.map((coefficients) => evaluate(coefficients, (index) => twiddle[index]));
    for (const keyColumn of [0, 1]) {
      const product = (k3: number): Complex =>
        body[k3].times(key[4 * k3 + 2 + keyColumn], mask[k3].times(key[4 * k3 + keyColumn]));
      for (const [j3, value] of dft(4, -1, product).entries()) {
        (j3 === 0 ? value : value.twiddled(twiddle[1 + j3])).store(inner(half, keyColumn, j3));
      }
    }
  }

  return (digits, ggsw) => {
    const ownKey = ggsw.at(thread, COMPLEX);
    const loadKey = (half: number): Complex[] =>
      times(16, (index) => Complex.load(ownKey.at(16 * half + index, THREADS * COMPLEX)));

    for (const [k1, value] of dft(RADIX, 1, digits).entries()) value.store(column.at(k1, PITCH));
    barrier();

    // Each half of the key is loaded one pass before it is needed, which hides the latency.
    const key = [loadKey(0)];
    const coefficients = times(RADIX, (j2) => Complex.load(row.at(j2, CELL)));
    for (const [k2, value] of evaluate(coefficients, outerTwiddle).entries()) value.store(row.at(k2, CELL));
    warpBarrier();

    key.push(loadKey(1));
    const halves = times(2, (half) =>
      times(2, (polynomial) => times(4, (j3) => Complex.load(inner(half, polynomial, j3)))),
    );
    for (const [half, polynomials] of halves.entries()) innermostPass(half, polynomials, key[half]);
    warpBarrier();

    const returned = dft(RADIX, -1, (k2) => Complex.load(row.at(k2, CELL)));
    for (const [j2, value] of returned.entries()) value.store(row.at(j2, CELL));
    barrier();
    return dft(RADIX, -1, (k1) => Complex.load(column.at(k1, PITCH)).twiddled(outerTwiddle(RADIX / 2 + k1)));
  };
}
