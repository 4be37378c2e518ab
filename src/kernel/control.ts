/** Run-time control flow. TypeScript's own loops and conditions run once, while the kernel is recorded. */

import { type Bool, U32, type Word } from './integers.ts';
import type { Target } from './ir.ts';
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

/** Runs the body for `from`, `from + step`, ... while that is below `to`. WebGPU sizes its submissions by `mostTurns`. */
export function loopOver(
  from: Word,
  to: Word,
  step: number,
  build: (counter: U32) => void,
  mostTurns?: number,
): void {
  const bounds = { from: U32.of(from).operand, to: U32.of(to).operand };
  const counter = newRegister('u32');
  const body = recordNested(() => build(new U32(counter)));
  record({ kind: 'loop', counter, ...bounds, step, body, mostTurns }, [bounds.from, bounds.to]);
}

export function loop(count: Word, build: (index: U32) => void): void {
  loopOver(0, count, 1, build);
}

/** A loop whose turns are dealt out to the block's threads. With it, one kernel serves both GPUs and CPUs. */
export function shareAmongThreads(count: Word, build: (index: U32) => void): void {
  loopOver(threadIndex(), count, blockThreads(), build);
}

/** As many of `wanted` threads as a block may have, for a kernel that uses `shareAmongThreads`. */
export function threadsUpTo(wanted: number, target: Target): number {
  return target.style === 'gpu' ? Math.min(wanted, target.maxThreads) : wanted;
}

/** A barrier for the whole block, after which its threads also see one another's stores to global memory. */
export function globalBarrier(): void {
  record({ kind: 'barrier', id: U32.of(0).operand, threads: blockThreads(), ordersGlobal: true });
}

/** Waits for the whole block, or for the `threads` threads (whole warps) that name the same `id`, 1 to 15. */
export function barrier(id: Word = 0, threads = blockThreads()): void {
  const { operand } = U32.of(id);
  record({ kind: 'barrier', id: operand, threads }, [operand]);
}
