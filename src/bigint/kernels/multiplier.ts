/** What the two ways of multiplying have in common. A slot holds one number for each lane, and can be overwritten. */
import type { Pointer, U32, Word } from '../../kernel/builder.ts';
import type { Target } from '../../kernel/ir.ts';
import type { StoredNumber } from './numbers.ts';

/** WebGPU promises a thread only 8 kB of its own, and the slots need the rest. */
const WEBGPU_TABLE_BYTES = 5120;

export function entriesThatFit(target: Target, entryBytes: number): number {
  return target.style === 'gpu' && target.architecture === 0 ? WEBGPU_TABLE_BYTES / entryBytes : Infinity;
}

/** Numbers that a kernel picks among at run time. */
export interface Table<Slot> {
  store(index: Word, from: Slot): void;
  /** Each lane may want another entry. */
  load(to: Slot, indexOf: (lane: Word) => U32): void;
}

/** In a kernel, for one modulus. A result may go to the slot of an operand. */
export interface Arithmetic<Slot> {
  allocate(): Slot;
  load(to: Slot, from: StoredNumber): void;
  /** `from` is what `encode` made. */
  loadConstant(to: Slot, from: Pointer): void;
  /** Reduces fully. */
  store(to: StoredNumber, from: Slot): void;
  add(to: Slot, a: Slot, b: Slot): void;
  sub(to: Slot, a: Slot, b: Slot): void;
  /** a b / 2^radixBits */
  multiply(to: Slot, a: Slot, b: Slot): void;
  table(entries: number): Table<Slot>;
}

/** One way to multiply numbers of one size on one device. */
export interface Multiplier<Slot = unknown> {
  readonly target: Target;
  readonly lanes: number;
  readonly radixBits: number;
  /** How many numbers a table may have. */
  readonly maxEntries: number;
  /** How many words of `describe` are best passed as kernel parameters, which a GPU reads without using a register. */
  readonly parameterWords: number;
  encode(value: bigint): Uint32Array;
  /** All that `bind` needs to know of a modulus. Its length is a multiple of four, and depends only on the size. */
  describe(modulus: bigint): Uint32Array;
  /** `described` points at those words, and `parameters` holds the first of them. */
  bind(described: Pointer, parameters: U32[]): Arithmetic<Slot>;
  /** The product of two numbers, with twice their words. */
  fullProduct(to: StoredNumber, a: StoredNumber, b: StoredNumber): void;
}
