/**
 * The intermediate representation that the builder records and that every emitter and the interpreter read.
 *
 * A kernel runs as a grid of blocks. On a GPU a block is many threads that hold scalars; on a CPU it is one
 * thread that holds vectors. Either way a block has its own scratch memory, called shared memory, and a
 * thread has its own, called local memory. From Hopper on, a few blocks can form a cluster, which runs all at once, and
 * whose blocks can write to one another's shared memory.
 */

export type Space = 'global' | 'shared' | 'local';

/**
 * A space's name is the type of a byte address in it; how wide they are is the emitter's business. A `remote` address
 * lies in the shared memory of some block of the cluster.
 */
export type Type = 'bool' | 'u32' | 'u64' | 'f64' | Space | 'remote';

export const LANE_BYTES: Readonly<Partial<Record<Type, number>>> = { u32: 4, u64: 8, f64: 8 };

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
  /** The same in every lane. A 64-bit constant is at most 2^53. */
  readonly value: number;
}

export type Operand = Register | Constant;

export interface Address {
  readonly base: Operand;
  /** In bytes; may be negative. */
  readonly offset: number;
}

/**
 * Operations are named `type.verb` after the type that they work on. The interpreter defines them, and
 * `lowering/` defines those on 64-bit values in terms of the rest.
 */
export type Operation =
  | 'threadIndex'
  | 'blockIndex'
  | 'sharedBase'
  | 'localBase'
  | 'copy'
  | 'select'
  | 'advance'
  | `u32.${'add' | 'sub' | 'mul' | 'mulHigh' | 'mulAdd' | 'div' | 'min'}`
  | `u32.${'and' | 'or' | 'xor' | 'shl' | 'shr' | 'sar'}`
  | `u32.${'lt' | 'eq' | 'signedToF64'}`
  | `f64.${'add' | 'sub' | 'mul' | 'mulAdd' | 'negMulAdd' | 'neg' | 'roundToWord'}`
  | WideOperation
  | VectorOperation
  | CudaOperation;

/** Only PTX and the interpreter have these. */
export type CudaOperation = 'remote' | 'u32.mulHighSigned' | 'u64.mulSigned' | 'f64.flipSign';

/** `U32.permute`, and the parts of a `ProductSum` of vectors. Only the CPU emitters have them. */
export type VectorOperation = `vector.${'permute' | 'mulFirst' | 'mulSecond' | 'lows' | 'highs'}`;

export type WideOperation =
  | `u64.${'add' | 'sub' | 'mul' | 'mulNarrow' | 'mulHigh'}`
  | `u64.${'and' | 'shl' | 'shr' | 'sar' | 'lt' | 'join' | 'low'}`;

/** One word of a carry chain: a + b, a - b, or a half of a * b plus c; each with the carry of the link before. */
export interface Link {
  readonly kind: 'add' | 'sub' | 'low' | 'high';
  readonly operands: Operand[];
  readonly result: Register;
}

export type Instruction =
  | { kind: 'compute'; operation: Operation; result: Register; operands: Operand[] }
  /** Loads and stores move their values to or from consecutive addresses. */
  | { kind: 'load'; from: Address; results: Register[] }
  | { kind: 'store'; to: Address; values: Operand[] }
  | { kind: 'carryChain'; links: Link[] }
  | { kind: 'prefetch'; at: Address }
  | { kind: 'when'; condition: Operand; body: Instruction[] }
  | {
      kind: 'loop';
      counter: Register;
      from: Operand;
      to: Operand;
      step: number;
      body: Instruction[];
      mostTurns?: number;
    }
  | { kind: 'barrier'; id: Operand; threads: number; ordersGlobal?: boolean }
  | VectorInstruction
  | WarpInstruction
  | ArrivalInstruction;

/** CPU targets only. */
export type VectorInstruction =
  | { kind: 'broadcast'; from: Address; result: Register }
  /** Between a vector of 64-bit lanes and as many consecutive 32-bit words. */
  | { kind: 'loadNarrow'; from: Address; result: Register }
  | { kind: 'storeNarrow'; to: Address; value: Operand }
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

/** Architecture 90 and later; see arrivals.ts. Those with a `leader` act only in the threads where it holds. */
export type ArrivalInstruction =
  | { kind: 'initArrival'; arrival: Address; count: Operand }
  | { kind: 'arrive'; arrival: Address }
  | { kind: 'expectBytes'; leader: Operand; arrival: Address; bytes: number }
  | { kind: 'awaitPhase'; arrival: Address; parity: Operand }
  | { kind: 'copyBulk'; leader: Operand; to: Address; from: Address; bytes: number; arrival: Address }
  | { kind: 'send'; to: Address; values: Operand[]; arrival: Address }
  | { kind: 'fenceCopies' }
  | { kind: 'clusterBarrier' };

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
  /** The parameters of `entry` that are declared `aliased`. See read-only.ts. */
  readonly aliased: readonly Register[];
  /** Threads in a block. */
  readonly threads: number;
  /** How many blocks should fit a GPU's multiprocessor at once. The compiler holds back on registers to allow it. */
  readonly residentBlocks: number;
  /** Consecutive blocks form clusters of this many. A launch has whole clusters. */
  readonly clusterBlocks: number;
  /** Whether WGSL should declare its memory as arrays of vectors, where its accesses allow. */
  readonly hasVectorArrays: boolean;
  readonly sharedBytes: number;
  /** For each thread. On a CPU it is part of `sharedBytes` instead. */
  readonly localBytes: number;
}

export interface CpuTarget {
  readonly style: 'cpu';
  /** 16 for WebAssembly and NEON, 32 for AVX2, 64 for AVX-512. */
  readonly vectorBytes: number;
  /** Whether a multiply-add is one instruction that rounds once. If not, the builder splits it. */
  readonly fusedMulAdd: boolean;
  /** Whether vectors of 64-bit integers are worth having: they multiply their low halves in one instruction. */
  readonly wideVectors?: boolean;
}

export interface GpuTarget {
  readonly style: 'gpu';
  /** CUDA's compute capability without its point: 75 for Turing, 90 for Hopper. 0 for WebGPU. */
  readonly architecture: number;
  readonly maxSharedBytes: number;
  readonly maxThreads: number;
  /** Whether doubles run at a good share of the rate of floats. Cards for games have 1/32 or 1/64, and WebGPU none. */
  readonly fastDoubles: boolean;
}

export type Target = CpuTarget | GpuTarget;

/** The bytes that a value takes in memory. */
export function sizeOf(operand: Operand): number {
  return (LANE_BYTES[operand.type] ?? 0) * operand.lanes;
}
