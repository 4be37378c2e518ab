/**
 * The intermediate representation that the builder records and that every emitter and the interpreter read.
 *
 * A kernel runs as a grid of blocks. On a GPU a block is many threads that hold scalars; on a CPU it is one
 * thread that holds vectors. Either way a block has its own scratch memory, called shared memory.
 */

export type Space = 'global' | 'shared';

/** `global` and `shared` are byte addresses in that space; how wide they are is the emitter's business. */
export type Type = 'bool' | 'u32' | 'f64' | Space;

export const LANE_BYTES: Readonly<Partial<Record<Type, number>>> = { u32: 4, f64: 8 };

export const WARP_THREADS = 32;

export interface Register {
  readonly kind: 'register';
  readonly type: Type;
  /** 1 for a scalar. A vector always fills `Target.vectorBytes`. */
  readonly lanes: number;
  /** The index in its routine's `registers`. */
  readonly id: number;
}

export interface Constant {
  readonly kind: 'constant';
  readonly type: Type;
  readonly lanes: number;
  /** The same in every lane. */
  readonly value: number;
}

export type Operand = Register | Constant;

export interface Address {
  readonly base: Operand;
  /** In bytes; may be negative. */
  readonly offset: number;
}

/** Operations are named `type.verb` after the type that they work on. The interpreter defines them. */
export type Operation =
  | 'threadIndex'
  | 'blockIndex'
  | 'sharedBase'
  | 'copy'
  | 'select'
  | 'advance'
  | `u32.${'add' | 'sub' | 'mul' | 'mulAdd' | 'div' | 'min'}`
  | `u32.${'and' | 'or' | 'xor' | 'shl' | 'shr' | 'sar'}`
  | `u32.${'lt' | 'eq' | 'signedToF64'}`
  | `f64.${'add' | 'sub' | 'mul' | 'mulAdd' | 'negMulAdd' | 'neg' | 'roundToWord'}`;

export type Instruction =
  | { kind: 'compute'; operation: Operation; result: Register; operands: Operand[] }
  /** Loads and stores move their values to or from consecutive addresses. */
  | { kind: 'load'; from: Address; results: Register[] }
  | { kind: 'store'; to: Address; values: Operand[] }
  | { kind: 'prefetch'; at: Address }
  | { kind: 'when'; condition: Operand; body: Instruction[] }
  | { kind: 'loop'; counter: Register; from: Operand; to: Operand; step: number; body: Instruction[] }
  | { kind: 'barrier'; id: Operand; threads: number }
  | VectorInstruction
  | WarpInstruction;

/** CPU targets only. */
export type VectorInstruction =
  | { kind: 'broadcast'; from: Address; result: Register }
  | { kind: 'shuffle'; result: Register; operands: [Operand, Operand]; picks: number[] }
  | { kind: 'call'; routine: Routine; operands: Operand[] };

/** GPU targets only. */
export type WarpInstruction =
  | { kind: 'warpBarrier' }
  | { kind: 'atomicAdd'; to: Address; value: Operand }
  | { kind: 'copyAsync'; to: Address; from: Address }
  | { kind: 'commitCopies' }
  | { kind: 'awaitCopies'; pending: number }
  | { kind: 'byteMatrixProduct'; sums: Register[]; left: Operand[]; right: Operand[] };

export interface Routine {
  readonly name: string;
  readonly parameters: Register[];
  /** The parameters come first. */
  readonly registers: Register[];
  readonly body: Instruction[];
}

export interface Kernel {
  readonly entry: Routine;
  /** What `entry` calls, each before its callers. */
  readonly routines: Routine[];
  /** Threads in a block. */
  readonly threads: number;
  readonly sharedBytes: number;
}

export interface CpuTarget {
  readonly style: 'cpu';
  /** 16 for WebAssembly and NEON, 32 for AVX2, 64 for AVX-512. */
  readonly vectorBytes: number;
  /** Whether a multiply-add is one instruction that rounds once. If not, the builder splits it. */
  readonly fusedMulAdd: boolean;
}

export interface GpuTarget {
  readonly style: 'gpu';
  /** The compute capability without its point: 75 for Turing, 90 for Hopper. */
  readonly architecture: number;
  readonly maxSharedBytes: number;
}

export type Target = CpuTarget | GpuTarget;

/** The bytes that a value takes in memory. */
export function sizeOf(operand: Operand): number {
  return (LANE_BYTES[operand.type] ?? 0) * operand.lanes;
}
