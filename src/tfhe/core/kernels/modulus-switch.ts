/**
 * The stages on either side of a blind rotation, for any device: the modulus switch, which also lays the table
 * into a polynomial, and sample extraction. A block of the grid serves one ciphertext.
 */
import {
  allocateShared,
  barrier,
  blockIndex,
  blockThreads,
  type DefinedKernel,
  defineKernel,
  loop,
  type Pointer,
  shareAmongThreads,
  threadIndex,
  threadsUpTo,
  U32,
  Variable,
  WORD,
  when,
} from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import { chunks, times } from '../../../support/arrays.ts';
import { DEGREE, KEY_KINDS, type KeyKind, TABLE_SIZE, UNIT } from '../parameters.ts';
import {
  ACCUMULATOR_BYTES,
  BOOTSTRAP_JOB,
  COARSE_SHIFT,
  exponentBytes,
  POLYNOMIAL_BYTES,
  SLOT_BYTES,
} from './layout.ts';

/** An exponent modulo 2N keeps the top 12 bits of a word. */
export const DROPPED_BITS = 32 - Math.log2(2 * DEGREE);

/** Each table entry is repeated over this many coefficients, its box, so that noise does not change the result. */
const BOX = DEGREE / TABLE_SIZE;

const SWITCH = {
  exponents: 'global',
  starts: 'global',
  encryptedZero: 'global',
  smalls: 'global',
  jobs: 'global',
  smallBytes: 'u32',
  steps: 'u32',
} as const;
const EXTRACT = { pool: 'global', accumulators: 'global', jobs: 'global' } as const;

const toExponent = (word: U32): U32 => word.add(2 ** (DROPPED_BITS - 1)).shr(DROPPED_BITS);

/** The sign, 1 or -1, of the coefficient at `index` in the negacyclic extension of a polynomial. */
export const signAt = (index: U32): U32 => index.and(DEGREE).eq(0).select(1, -1);

/** The table entry that a coefficient belongs to. */
export const boxAt = (index: U32): U32 => index.bits(Math.log2(BOX), Math.log2(TABLE_SIZE));

/** Where a ciphertext's exponents start. */
export function exponentsOf(exponents: Pointer, ciphertext: U32, kind: KeyKind, steps: U32): Pointer {
  const { perStep, extra } = exponentBytes(kind);
  return exponents.at(ciphertext.mul(steps.mulAdd(perStep, extra)), 1);
}

/**
 * Rounds the mask, and returns half the sum of the rounding errors. Each error is public and meets a secret bit
 * that averages 1/2, so taking this from the body halves the variance. Without it failure would be 2^-73.
 */
function roundCentred(small: Pointer, exponents: Pointer, length: U32): U32 {
  const error = new Variable(0);
  shareAmongThreads(length, (index) => {
    const word = small.at(index, WORD).loadWord();
    const exponent = toExponent(word);
    exponents.at(index, WORD).store(exponent);
    error.set(error.get().add(word.sub(exponent.shl(DROPPED_BITS))));
  });
  const errors = allocateShared(blockThreads() * WORD);
  errors.at(threadIndex(), WORD).store(error.get());
  barrier();
  return times(blockThreads(), (thread) => errors.at(thread, WORD).loadWord())
    .reduce((sum, part) => sum.add(part))
    .sar(1);
}

/** Rounds the sum of every subset of each group of mask words, so that a group makes one error and not four. */
function roundSubsets(small: Pointer, exponents: Pointer, steps: U32): void {
  const { groupBits, ggswsPerGroup } = KEY_KINDS.multiBit;
  shareAmongThreads(steps, (step) => {
    const sums = [U32.of(0)];
    for (const word of small.at(step, groupBits * WORD).loadWords(groupBits)) {
      sums.push(...sums.map((sum) => sum.add(word)));
    }
    const to = exponents.at(step, ggswsPerGroup * WORD);
    for (const [index, quad] of chunks(sums.map(toExponent), 4).entries())
      to.at(index, 4 * WORD).store(...quad);
  });
}

/**
 * Writes each ciphertext's exponents, and the accumulator that it starts with: X^-b times the table, added to an
 * encryption of zero (see `zeroAccumulator`).
 *
 * A bootstrap is deterministic, so two on equal inputs would leave equal noise, and the planner's sums of
 * squares would be too small. A job's salt is added to the lowest digit of the body's first 32
 * coefficients. One external product turns that into an unrelated mask, so the later steps' noise is independent.
 */
export function modulusSwitchKernel(target: Target, kind: KeyKind): DefinedKernel<typeof SWITCH> {
  return defineKernel({ name: `${kind}Switch`, target, parameters: SWITCH }, (parameters) => {
    const { steps } = parameters;
    const small = parameters.smalls.at(blockIndex().mul(parameters.smallBytes), 1);
    const exponents = exponentsOf(parameters.exponents, blockIndex(), kind, steps);
    let body = small.at(steps, KEY_KINDS[kind].groupBits * WORD).loadWord();
    if (kind === 'multiBit') roundSubsets(small, exponents, steps);
    else body = body.sub(roundCentred(small, exponents, steps.mul(KEY_KINDS[kind].groupBits)));

    // Adding half a unit and rounding down puts a value with no noise in the very middle of its box.
    const start = body.add(UNIT / 2).shr(DROPPED_BITS);
    when(threadIndex().eq(0), () => exponents.at(steps, exponentBytes(kind).perStep).store(start));

    const job = parameters.jobs.at(blockIndex(), BOOTSTRAP_JOB.words * WORD);
    const salt = job.at(BOOTSTRAP_JOB.salt, WORD).loadWord();
    const accumulator = parameters.starts.at(blockIndex(), ACCUMULATOR_BYTES);
    shareAmongThreads(DEGREE, (index) => {
      const source = index.add(start);
      const entry = job.at(BOOTSTRAP_JOB.table, WORD).at(boxAt(source), WORD).loadWord();
      const saltBit = index.lt(32).select(salt.shr(index.and(31)).and(1), 0);
      const [from, to] = [parameters.encryptedZero, accumulator].map((mask) => mask.at(index, WORD));
      const salted = from.at(1, POLYNOMIAL_BYTES).loadWord().add(saltBit.shl(COARSE_SHIFT));
      to.store(from.loadWord());
      to.at(1, POLYNOMIAL_BYTES).store(entry.mulAdd(signAt(source), salted));
    });
  });
}

/** Makes a block from one coefficient of the accumulator for each of a job's tables, which lie `span` boxes apart. */
export function extractKernel(target: Target): DefinedKernel<typeof EXTRACT> {
  return defineKernel(
    { name: 'extract', target, threads: threadsUpTo(512, target), parameters: EXTRACT },
    ({ pool, accumulators, jobs }) => {
      const job = jobs.at(blockIndex(), BOOTSTRAP_JOB.words * WORD);
      const field = (offset: number): U32 => job.at(offset, WORD).loadWord();
      const mask = accumulators.at(blockIndex(), ACCUMULATOR_BYTES);
      const body = mask.at(1, POLYNOMIAL_BYTES);
      loop(field(BOOTSTRAP_JOB.resultCount), (result) => {
        const coefficient = result.mul(field(BOOTSTRAP_JOB.span)).mul(BOX);
        const slot = job.at(BOOTSTRAP_JOB.results, WORD).at(result, WORD).loadWord();
        const block = pool.at(slot, SLOT_BYTES);
        shareAmongThreads(DEGREE / 4, (quad) => {
          const first = coefficient.sub(quad.mul(4));
          const words = times(4, (offset) => {
            const source = first.sub(offset);
            const word = mask.at(source.and(DEGREE - 1), WORD).loadWord();
            return word.mul(signAt(source));
          });
          block.at(quad, 4 * WORD).store(...words);
        });
        when(threadIndex().eq(0), () => {
          block.at(DEGREE, WORD).store(body.at(coefficient, WORD).loadWord(), ...times(3, () => U32.of(0)));
        });
      });
    },
  );
}
