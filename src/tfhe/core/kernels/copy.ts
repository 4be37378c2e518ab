/**
 * Copies blocks from anywhere on a device to anywhere else, so that one launch serves the residents of many rows, each
 * in a buffer of its own. A block of the grid serves one ciphertext.
 *
 * A job is four words: its source and then its destination, each as a distance from `base` in whole GiB and in bytes.
 */
import {
  blockIndex,
  type DefinedKernel,
  defineKernel,
  shareAmongThreads,
  threadsUpTo,
  WORD,
} from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import { QUAD, QUAD_THREADS, QUADS } from './layout.ts';

const GIBIBYTE = 2 ** 30;
const COPY = { base: 'global', jobs: 'global' } as const;

export const COPY_JOB_WORDS = 4;

/** Device addresses of whole slots. No copy of a launch may read what another writes. */
export interface Copy {
  readonly from: number;
  readonly to: number;
}

/** Writes the jobs for these copies, and returns their `base`. */
export function describeCopies(copies: readonly Copy[], jobs: Uint32Array): number {
  const base = copies.reduce((lowest, { from, to }) => Math.min(lowest, from, to), Infinity);
  let next = 0;
  for (const { from, to } of copies) {
    for (const distance of [from - base, to - base]) {
      jobs[next++] = Math.floor(distance / GIBIBYTE);
      jobs[next++] = distance % GIBIBYTE;
    }
  }
  return base;
}

export function copyKernel(target: Target): DefinedKernel<typeof COPY> {
  return defineKernel(
    {
      name: 'copyBlocks',
      target,
      hasVectorArrays: true,
      threads: threadsUpTo(QUAD_THREADS, target),
      parameters: COPY,
    },
    ({ base, jobs }) => {
      const job = jobs.at(blockIndex(), COPY_JOB_WORDS * WORD).loadWords(4);
      const [from, to] = [0, 2].map((field) => base.at(job[field], GIBIBYTE).at(job[field + 1], 1));
      shareAmongThreads(QUADS, (quad) => to.at(quad, QUAD).store(...from.at(quad, QUAD).loadWords(4)));
    },
  );
}
