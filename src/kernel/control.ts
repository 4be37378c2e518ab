/** Run-time control flow. TypeScript's own loops and conditions run once, while the kernel is recorded. */

import { type Bool, U32, type Word } from './integers.ts';
import { compute, currentKernel, newRegister, record, recordNested } from './recorder.ts';

export function threadIndex(): U32 {
  return new U32(compute('threadIndex', 'u32'));
}

/** How many threads a block of this kernel has. */
export function blockThreads(): number {
  return currentKernel().threads;
}

export function blockIndex(): U32 {
  return new U32(compute('blockIndex', 'u32'));
}

export function when(condition: Bool, build: () => void): void {
  record({ kind: 'when', condition: condition.operand, body: recordNested(build) }, [condition.operand]);
}

/** Runs the body for `from`, `from + step`, ... while that is below `to`. */
export function loopOver(from: Word, to: Word, step: number, build: (counter: U32) => void): void {
  const bounds = { from: U32.of(from).operand, to: U32.of(to).operand };
  const counter = newRegister('u32');
  const body = recordNested(() => build(new U32(counter)));
  record({ kind: 'loop', counter, ...bounds, step, body }, [bounds.from, bounds.to]);
}

export function loop(count: Word, build: (index: U32) => void): void {
  loopOver(0, count, 1, build);
}

/** A loop whose turns are dealt out to the block's threads. With it, one kernel serves both GPUs and CPUs. */
export function shareAmongThreads(count: Word, build: (index: U32) => void): void {
  loopOver(threadIndex(), count, blockThreads(), build);
}

/** Waits for the whole block, or for the `threads` threads (whole warps) that name the same `id`, 1 to 15. */
export function barrier(id: Word = 0, threads = blockThreads()): void {
  const { operand } = U32.of(id);
  record({ kind: 'barrier', id: operand, threads }, [operand]);
}
