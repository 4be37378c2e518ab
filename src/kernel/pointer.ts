/** Memory access. On a GPU, a kernel must not read global memory that it also writes: reads are cached. */
import { roundUp, times } from '../support/arrays.ts';
import { type Address, LANE_BYTES, type Operand, type Register } from './ir.ts';
import { compute, constant, currentKernel, newRegister, record } from './recorder.ts';
import { type Bool, F64, U32, type Word } from './values.ts';

/** Sizes in bytes. */
export const WORD = 4;
export const DOUBLE = 8;

type Numeric = 'u32' | 'f64';

function vectorLanes(type: Numeric): number {
  const { target } = currentKernel();
  return target.style === 'cpu' ? target.vectorBytes / (LANE_BYTES[type] as number) : 1;
}

/** A byte address. Constant displacements cost nothing: they fold into the load or store that uses them. */
export class Pointer implements Address {
  constructor(
    readonly base: Operand,
    readonly offset = 0,
  ) {}

  /** One of two pointers into the same buffer. */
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
    const base = compute('advance', this.base.type, this.base, index.operand, constant('u32', stride));
    return new Pointer(base, this.offset);
  }

  private load(type: Numeric, count: number, lanes: number): Register[] {
    const results = times(count, () => newRegister(type, lanes));
    record({ kind: 'load', from: this, results }, [this.base]);
    return results;
  }

  private broadcast(type: Numeric): Register {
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

  /** One access, which must be aligned to its whole size. */
  loadDoubles(count: 1 | 2): F64[] {
    return this.load('f64', count, 1).map((register) => new F64(register));
  }

  /** Vectors need only the alignment of one lane. */
  loadWordVector(): U32 {
    return new U32(this.load('u32', 1, vectorLanes('u32'))[0]);
  }

  loadDoubleVector(): F64 {
    return new F64(this.load('f64', 1, vectorLanes('f64'))[0]);
  }

  /** Loads one word into every lane of a vector. */
  broadcastWord(): U32 {
    return new U32(this.broadcast('u32'));
  }

  broadcastDouble(): F64 {
    return new F64(this.broadcast('f64'));
  }

  /** Stores values side by side. Scalars follow the alignment rule of the loads, and total at most 16 bytes. */
  store(...values: U32[] | F64[]): void {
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
