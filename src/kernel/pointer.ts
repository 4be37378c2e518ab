/**
 * Memory access. On a GPU, data that is read through a parameter that the kernel never stores through must not change
 * during the launch; see `Signature`.
 *
 * On `cuda` and `native` a global pointer has 64 bits, and a buffer may pass 4 GiB. `at` and `atRow` widen the index
 * before they multiply, but arithmetic on a `U32` wraps at 2^32. So:
 *
 *   pool.at(row, ROW_BYTES)                           right for every row below 2^32
 *   pool.atRow(row, rowBytes).at(index, WORD)         the same, with a stride that is known only at run time
 *   pool.at(row.mulAdd(degree, index), WORD)          right for the first 16 GiB: 2^32 elements of the stride
 *   pool.at(row.mul(rowBytes), 1)                     right for the first 4 GiB only
 *   pool.at(3, ROW_BYTES)                             a constant displacement, which must stay within 2 GiB
 *
 * A stride must be below 2^31. A run-time index is unsigned: `at(index.sub(1), WORD)` is 16 GiB ahead if the index is
 * 0. A `u32` parameter or a word of a table cannot hold an address; pass addresses as pointer parameters.
 */
import { roundUp, times } from '../support/arrays.ts';
import { invariant } from '../support/errors.ts';
import { type Bool, U32, U64, type Word } from './integers.ts';
import { type Address, LANE_BYTES, type Operand, type Register } from './ir.ts';
import { compute, constant, currentKernel, newRegister, record } from './recorder.ts';

/** Sizes in bytes. */
export const WORD = 4;
export const DOUBLE = 8;

type Numeric = 'u32' | 'u64' | 'f64';

export function vectorLanes(type: Numeric): number {
  const { target } = currentKernel();
  return target.style === 'cpu' ? target.vectorBytes / (LANE_BYTES[type] as number) : 1;
}

/** A byte address. Constant displacements cost nothing: they fold into the load or store that uses them. */
export class Pointer implements Address {
  constructor(
    readonly base: Operand,
    readonly offset = 0,
  ) {
    invariant(Math.abs(offset) < 2 ** 31, 'a constant displacement reaches 2 GiB');
  }

  /** One of two pointers into the same space. */
  static select(condition: Bool, ifTrue: Pointer, ifFalse: Pointer): Pointer {
    return new Pointer(
      compute('select', ifTrue.base.type, ifTrue.operand, ifFalse.operand, condition.operand),
    );
  }

  /** The whole address in one register. */
  get operand(): Operand {
    if (this.offset === 0) return this.base;
    return compute('advance', this.base.type, this.base, constant('u32', 1), constant('u32', this.offset));
  }

  /** This address plus `index * stride` bytes. A run-time index is unsigned. */
  at(index: Word, stride: number): Pointer {
    if (typeof index === 'number') return new Pointer(this.base, this.offset + index * stride);
    invariant(stride >= 0 && stride < 2 ** 31, 'a stride is negative or reaches 2 GiB');
    const base = compute('advance', this.base.type, this.base, index.operand, constant('u32', stride));
    return new Pointer(base, this.offset);
  }

  /** The same with a stride that is known only at run time. It must be a multiple of 4, and below 2^31. */
  atRow(index: U32, stride: U32): Pointer {
    return new Pointer(
      compute('advance', this.base.type, this.base, index.operand, stride.operand),
      this.offset,
    );
  }

  /** These two are untyped. `F64` loads through them, so that a page with no kernel on doubles does not carry it. */
  load(type: Numeric, count: number, lanes: number): Register[] {
    const results = times(count, () => newRegister(type, lanes));
    record({ kind: 'load', from: this, results }, [this.base]);
    return results;
  }

  broadcast(type: Numeric): Register {
    const result = newRegister(type, vectorLanes(type));
    record({ kind: 'broadcast', from: this, result }, [this.base]);
    return result;
  }

  loadWord(): U32 {
    return this.loadWords(1)[0];
  }

  /** One access, which must be aligned to its whole size. */
  loadWords(count: 1 | 2 | 4): U32[] {
    return this.load('u32', count, 1).map((register) => new U32(register));
  }

  /** One access, which must be aligned to its whole size. With `lanes` above 1, a vector. */
  loadWides(count: 1 | 2, lanes = 1): U64[] {
    return this.load('u64', count, lanes).map((register) => new U64(register));
  }

  /** Loads `lanes` consecutive words, each into a 64-bit lane. */
  loadNarrow(lanes: number): U64 {
    if (lanes === 1) return U64.join(this.loadWord());
    const result = newRegister('u64', lanes);
    record({ kind: 'loadNarrow', from: this, result }, [this.base]);
    return new U64(result);
  }

  /** Stores the low half of each lane, as consecutive words. */
  storeNarrow(value: U64): void {
    if (value.operand.lanes === 1) this.store(value.low());
    else record({ kind: 'storeNarrow', to: this, value: value.operand }, [this.base, value.operand]);
  }

  /** Vectors need only the alignment of one lane. */
  loadWordVector(): U32 {
    return new U32(this.load('u32', 1, vectorLanes('u32'))[0]);
  }

  /** Loads one word into every lane of a vector. */
  broadcastWord(): U32 {
    return new U32(this.broadcast('u32'));
  }

  /** Stores values side by side. Scalars follow the alignment rule of the loads, and total at most 16 bytes. */
  store(...values: { readonly operand: Operand }[]): void {
    const operands = values.map((value) => value.operand);
    record({ kind: 'store', to: this, values: operands }, [this.base, ...operands]);
  }

  /** Hints that this cache line is wanted in L2 soon. It never faults. */
  prefetch(): void {
    record({ kind: 'prefetch', at: this }, [this.base]);
  }
}

/** Reserves part of the block's shared memory. Its contents start undefined. */
export function allocateShared(bytes: number): Pointer {
  const kernel = currentKernel();
  const pointer = new Pointer(compute('sharedBase', 'shared'), kernel.sharedBytes);
  kernel.sharedBytes += roundUp(bytes, 128);
  return pointer;
}

/** Reserves memory of each thread's own, for arrays that are indexed at run time. Its contents start undefined. */
export function allocateLocal(bytes: number): Pointer {
  const kernel = currentKernel();
  if (kernel.target.style === 'cpu') return allocateShared(bytes);
  const pointer = new Pointer(compute('localBase', 'local'), kernel.localBytes);
  kernel.localBytes += roundUp(Math.max(bytes, 1), 16);
  return pointer;
}
