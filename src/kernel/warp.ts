/** What only a GPU can do. */

import type { U32, Variable } from './integers.ts';
import type { Pointer } from './pointer.ts';
import { record } from './recorder.ts';

/** Adds to a word in global memory that other blocks add to as well. */
export function atomicAdd(to: Pointer, value: U32): void {
  record({ kind: 'atomicAdd', to, value: value.operand }, [to.base, value.operand]);
}

/** Orders shared-memory accesses among the threads of a warp, all of which must reach it. */
export function warpBarrier(): void {
  record({ kind: 'warpBarrier' });
}

/** Starts a copy of 16 bytes from global to shared memory. Needs architecture 80. */
export function copyAsync(to: Pointer, from: Pointer): void {
  record({ kind: 'copyAsync', to, from }, [to.base, from.base]);
}

/** Closes a batch of this thread's copies. */
export function commitCopies(): void {
  record({ kind: 'commitCopies' });
}

/** Waits for all but the latest `pending` batches of this thread's copies. */
export function awaitCopies(pending: number): void {
  record({ kind: 'awaitCopies', pending });
}

/**
 * On the tensor cores, adds a 16 x 32 matrix of signed bytes times a 32 x 8 matrix of unsigned bytes to
 * 16 x 8 sums. The whole warp takes part. With g = lane >> 2 and t = lane & 3, a thread holds:
 *
 *   left[i]   row g + 8 (i & 1), columns 16 (i >> 1) + 4t and the next three, low byte first
 *   right[i]  column g, rows 16 i + 4t and the next three
 *   sums[i]   row g + 8 (i >> 1), column 2t + (i & 1)
 */
export function addByteMatrixProduct(sums: Variable[], left: U32[], right: U32[]): void {
  const operands = {
    sums: sums.map((sum) => sum.register),
    left: left.map((word) => word.operand),
    right: right.map((word) => word.operand),
  };
  record({ kind: 'byteMatrixProduct', ...operands }, Object.values(operands).flat());
}
