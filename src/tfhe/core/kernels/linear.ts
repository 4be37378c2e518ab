/** The kernels that move and add blocks, for any device. A block of the grid serves one ciphertext. */
import {
  blockIndex,
  type DefinedKernel,
  defineKernel,
  loop,
  shareAmongThreads,
  threadIndex,
  threadsUpTo,
  U32,
  Variable,
  WORD,
  when,
} from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import { CHACHA_BLOCK_WORDS, expandSeedBlock } from '../../../random/chacha-kernel.ts';
import { PURPOSE } from '../../../random/seed.ts';
import { chunks, times } from '../../../support/arrays.ts';
import { DEGREE } from '../parameters.ts';
import { QUAD, QUAD_THREADS, QUADS, SEEDED_JOB, SLOT_BYTES, SUM_JOB } from './layout.ts';

const EXPAND = { pool: 'global', jobs: 'global' } as const;
const SCATTER = { pool: 'global', blocks: 'global', slots: 'global' } as const;
const COMBINE = { sums: 'global', pool: 'global', jobs: 'global' } as const;

/** Writes seeded blocks into the pool. A job whose `maskBits` are zero gives a value in the clear. */
export function expandKernel(target: Target): DefinedKernel<typeof EXPAND> {
  return defineKernel({ name: 'expand', target, parameters: EXPAND }, ({ pool, jobs }) => {
    const job = jobs.at(blockIndex(), SEEDED_JOB.words * WORD);
    const field = (offset: number): U32 => job.at(offset, WORD).loadWord();
    const block = pool.at(field(SEEDED_JOB.slot), SLOT_BYTES);
    const seed = times(8, (word) => field(SEEDED_JOB.seed + word));
    const maskBits = field(SEEDED_JOB.maskBits);
    shareAmongThreads(DEGREE / CHACHA_BLOCK_WORDS, (counter) => {
      const words = expandSeedBlock(seed, PURPOSE.ciphertext, field(SEEDED_JOB.index), counter);
      const to = block.at(counter, CHACHA_BLOCK_WORDS * WORD);
      for (const [index, quad] of chunks(words, 4).entries()) {
        to.at(index, QUAD).store(...quad.map((word) => word.and(maskBits)));
      }
    });
    when(threadIndex().eq(0), () => {
      block.at(DEGREE, WORD).store(field(SEEDED_JOB.body), ...times(3, () => U32.of(0)));
    });
  });
}

/** Copies consecutive blocks to their slots in the pool. */
export function scatterKernel(target: Target): DefinedKernel<typeof SCATTER> {
  return defineKernel(
    { name: 'scatter', target, threads: threadsUpTo(QUAD_THREADS, target), parameters: SCATTER },
    ({ pool, blocks, slots }) => {
      const from = blocks.at(blockIndex(), SLOT_BYTES);
      const to = pool.at(slots.at(blockIndex(), WORD).loadWord(), SLOT_BYTES);
      shareAmongThreads(QUADS, (quad) => to.at(quad, QUAD).store(...from.at(quad, QUAD).loadWords(4)));
    },
  );
}

/** Writes weighted sums of pool blocks, plus constants, to consecutive places. */
export function combineKernel(target: Target): DefinedKernel<typeof COMBINE> {
  return defineKernel(
    {
      name: 'combine',
      target,
      hasVectorArrays: true,
      threads: threadsUpTo(QUAD_THREADS, target),
      parameters: COMBINE,
    },
    ({ sums, pool, jobs }) => {
      const job = jobs.at(blockIndex(), SUM_JOB.words * WORD);
      const fields = job.loadWords(4);
      const terms = job.at(fields[SUM_JOB.terms], WORD);
      const to = sums.at(blockIndex(), SLOT_BYTES);
      shareAmongThreads(QUADS, (quad) => {
        const constant = quad.eq(DEGREE / 4).select(fields[SUM_JOB.constant], 0);
        const totals = times(4, (word) => new Variable(word === 0 ? constant : 0));
        loop(fields[SUM_JOB.termCount], (term) => {
          const [slot, weight] = terms.at(term, 2 * WORD).loadWords(2);
          const words = pool.at(slot, SLOT_BYTES).at(quad, QUAD).loadWords(4);
          for (const [index, total] of totals.entries()) total.set(words[index].mulAdd(weight, total.get()));
        });
        to.at(quad, QUAD).store(...totals.map((total) => total.get()));
      });
    },
  );
}
