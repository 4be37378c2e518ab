/**
 * The kernels of a blind rotation on the 128-bit torus, for any device. A row is one RNS limb of a polynomial.
 *
 *   accumulators  [ciphertext][column][coefficient][word]
 *   digits        [ciphertext][column][level][prime] rows
 *   key           [step][column][level][column of the product][prime] rows
 *   products      [ciphertext][column][prime] rows
 *
 * A step transforms the digits, multiplies them by a GGSW, transforms back, and advances the accumulator.
 */
import {
  addWords,
  allocateShared,
  barrier,
  blockIndex,
  type DefinedKernel,
  defineKernel,
  globalBarrier,
  loopOver,
  type Pointer,
  shareAmongThreads,
  subtractWords,
  threadIndex,
  U32,
  WORD,
  when,
} from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import { times } from '../../../support/arrays.ts';
import { POLYNOMIAL_BYTES as ROW_BYTES } from '../kernels/layout.ts';
import { boxAt, exponentsOf, signAt } from '../kernels/modulus-switch.ts';
import { DEGREE, SQUASHING, UNIT } from '../parameters.ts';
import { COLUMNS, ROWS } from './key.ts';
import {
  addResidues,
  bitField,
  keyResidues,
  montgomerySum,
  PRIMES,
  withSign,
  wordsOfInteger,
} from './residues.ts';

const { baseLog, levels, polynomials } = SQUASHING;
const THREADS = 256;
const ELEMENT = SQUASHING.words * WORD;

/** A polynomial on the torus and its rows for all primes take the same room. */
export const WIDE_BYTES = DEGREE * ELEMENT;
/** What `extract` makes of a ciphertext: its mask, then its body. */
export const SAMPLE_BYTES = polynomials * WIDE_BYTES + ELEMENT;

/** A block of `multiply` holds the key for this many coefficients, and takes this many ciphertexts through it. */
const CHUNK = THREADS;
const TILE = 8;

const CONVERT = { rows: 'global', polynomials: 'global' } as const;
const ADVANCE = {
  digits: 'global',
  accumulators: 'global',
  products: 'global',
  exponents: 'global',
  step: 'u32',
  steps: 'u32',
} as const;
const MULTIPLY = { products: 'global', digits: 'global', ggsw: 'global', count: 'u32' } as const;
const EXTRACT = { samples: 'global', accumulators: 'global' } as const;

export interface SquashingKernels {
  /** A block a polynomial. */
  readonly convertKey: DefinedKernel<typeof CONVERT>;
  /** A block for each column of each ciphertext. Both leave the digits for step `step`. */
  readonly start: DefinedKernel<typeof ADVANCE>;
  readonly advance: DefinedKernel<typeof ADVANCE>;
  /** `multiplyBlocks` blocks. */
  readonly multiply: DefinedKernel<typeof MULTIPLY>;
  /** A block a ciphertext. */
  readonly extract: DefinedKernel<typeof EXTRACT>;
}

export function multiplyBlocks(count: number): number {
  return (Math.ceil(count / TILE) * PRIMES.length * DEGREE) / CHUNK;
}

function defineConvert(target: Target): SquashingKernels['convertKey'] {
  return defineKernel({ name: 'convertWideKey', target, threads: THREADS, parameters: CONVERT }, (values) => {
    const [from, to] = [values.polynomials, values.rows].map((all) => all.at(blockIndex(), WIDE_BYTES));
    shareAmongThreads(DEGREE, (index) => {
      const place = to.at(index, WORD);
      for (const [limb, residue] of keyResidues(from.at(index, ELEMENT).loadWords(4)).entries()) {
        place.at(limb, ROW_BYTES).store(residue);
      }
    });
  });
}

/** Writes the signed digits of an element to its place in every level's rows. */
function storeDigits(element: U32[], to: Pointer): void {
  const shifts = times(levels, (level) => 8 * ELEMENT - baseLog * (level + 1));
  // Half a step of the last level rounds; half a base in each level makes its digit signed.
  const halves = [shifts[levels - 1] - 1, ...shifts.map((shift) => shift + baseLog - 1)];
  const biased = addWords(
    element,
    wordsOfInteger(halves.reduce((sum, bit) => sum + (1n << BigInt(bit)), 0n)),
  );
  for (const [level, shift] of shifts.entries()) {
    const digit = bitField(biased, shift, baseLog).sub(2 ** (baseLog - 1));
    for (const [limb, prime] of PRIMES.entries()) {
      to.at(level * PRIMES.length + limb, ROW_BYTES).store(digit.min(digit.add(prime)));
    }
  }
}

/** Sets a polynomial of the accumulator, then decomposes (X^exponent - 1) times it, by way of shared memory if it fits. */
function defineAdvance(target: Target, isFirst: boolean): SquashingKernels['advance'] {
  const name = isFirst ? 'startWide' : 'advanceWide';
  return defineKernel({ name, target, threads: THREADS, parameters: ADVANCE }, (values) => {
    const [ciphertext, column] = blockIndex().divRem(COLUMNS);
    const exponents = exponentsOf(values.exponents, ciphertext, 'classic', values.steps);
    const accumulator = values.accumulators.at(blockIndex(), WIDE_BYTES);
    const hasRoom = target.style === 'cpu' || target.maxSharedBytes >= WIDE_BYTES;
    const copy = hasRoom ? allocateShared(WIDE_BYTES) : accumulator;

    /** The mask starts as zero, and the body as X^-b times the table that leaves every value as it is. */
    const initial = (index: U32): U32[] => {
      const source = index.add(exponents.at(values.steps, WORD).loadWord());
      const top = column.eq(polynomials).select(boxAt(source).mul(UNIT).mul(signAt(source)), 0);
      return [...times(SQUASHING.words - 1, () => U32.of(0)), top];
    };
    const advanced = (index: U32): U32[] => {
      const product = values.products.at(blockIndex(), WIDE_BYTES).at(index, WORD);
      const residues = PRIMES.map((_, limb) => product.at(limb, ROW_BYTES).loadWord());
      return addResidues(accumulator.at(index, ELEMENT).loadWords(4), residues);
    };
    shareAmongThreads(DEGREE, (index) => {
      const element = isFirst ? initial(index) : advanced(index);
      for (const to of new Set([accumulator, copy])) to.at(index, ELEMENT).store(...element);
    });
    if (hasRoom) barrier();
    else globalBarrier();

    const exponent = exponents.at(values.step, WORD).loadWord();
    const digits = values.digits.at(blockIndex(), levels * WIDE_BYTES);
    shareAmongThreads(DEGREE, (index) => {
      const source = index.sub(exponent);
      const rotated = withSign(copy.at(source.and(DEGREE - 1), ELEMENT).loadWords(4), signAt(source));
      storeDigits(subtractWords(rotated, copy.at(index, ELEMENT).loadWords(4)), digits.at(index, WORD));
    });
  });
}

function defineMultiply(target: Target): SquashingKernels['multiply'] {
  const lanes = target.style === 'cpu' && target.wideVectors ? target.vectorBytes / (2 * WORD) : 1;
  return defineKernel({ name: 'multiplyWide', target, threads: THREADS, parameters: MULTIPLY }, (values) => {
    const [rest, chunk] = blockIndex().divRem(DEGREE / CHUNK);
    const [tile, limb] = rest.divRem(PRIMES.length);
    const first = tile.mul(TILE);
    const multiplyAt = (offset: U32, prime: number): void => {
      const [ggsw, digits, products] = [values.ggsw, values.digits, values.products].map((rows) =>
        rows.at(limb, ROW_BYTES).at(offset, WORD),
      );
      const key = times(ROWS * COLUMNS, (entry) => ggsw.at(entry, WIDE_BYTES).loadNarrow(lanes));
      loopOver(first, first.add(TILE).min(values.count), 1, (ciphertext) => {
        const own = digits.at(ciphertext, ROWS * WIDE_BYTES);
        const factors = times(ROWS, (row) => own.at(row, WIDE_BYTES).loadNarrow(lanes));
        const to = products.at(ciphertext, COLUMNS * WIDE_BYTES);
        for (let column = 0; column < COLUMNS; column++) {
          const terms = factors.map((factor, row) => factor.mulNarrow(key[row * COLUMNS + column]));
          to.at(column, WIDE_BYTES).storeNarrow(montgomerySum(terms, prime));
        }
      });
    };
    for (const [index, prime] of PRIMES.entries()) {
      when(limb.eq(index), () =>
        shareAmongThreads(CHUNK / lanes, (place) => multiplyAt(place.mulAdd(lanes, chunk.mul(CHUNK)), prime)),
      );
    }
  });
}

/** Makes an LWE ciphertext from the constant coefficient. */
function defineExtract(target: Target): SquashingKernels['extract'] {
  return defineKernel({ name: 'extractWide', target, threads: THREADS, parameters: EXTRACT }, (values) => {
    const from = values.accumulators.at(blockIndex(), COLUMNS * WIDE_BYTES);
    const to = values.samples.at(blockIndex(), SAMPLE_BYTES);
    shareAmongThreads(DEGREE, (index) => {
      const source = index.neg();
      for (let column = 0; column < polynomials; column++) {
        const element = from.at(column, WIDE_BYTES).at(source.and(DEGREE - 1), ELEMENT);
        to.at(column, WIDE_BYTES)
          .at(index, ELEMENT)
          .store(...withSign(element.loadWords(4), signAt(source)));
      }
    });
    when(threadIndex().eq(0), () =>
      to.at(polynomials, WIDE_BYTES).store(...from.at(polynomials, WIDE_BYTES).loadWords(4)),
    );
  });
}

export function squashingKernels(target: Target): SquashingKernels {
  return {
    convertKey: defineConvert(target),
    start: defineAdvance(target, true),
    advance: defineAdvance(target, false),
    multiply: defineMultiply(target),
    extract: defineExtract(target),
  };
}
