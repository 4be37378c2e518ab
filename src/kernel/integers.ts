/** The integers that kernels compute with. Each method records one instruction, or none if it is trivial. */
import type { Operand, Operation, Register } from './ir.ts';
import { assign, compute, constant, shuffle } from './recorder.ts';

export type Word = U32 | number;

/** A 32-bit word, or a vector of them, with wrapping arithmetic. Vectors have sums, products, `min`, `shuffle` and `permute`. */
export class U32 {
  constructor(readonly operand: Operand) {}

  static of(value: Word, lanes = 1): U32 {
    return typeof value === 'number' ? new U32(constant('u32', value >>> 0, lanes)) : value;
  }

  private operands(others: Word[]): Operand[] {
    return [this.operand, ...others.map((other) => U32.of(other, this.operand.lanes).operand)];
  }

  private apply(operation: Operation, ...others: Word[]): U32 {
    return new U32(compute(operation, 'u32', ...this.operands(others)));
  }

  add(other: Word): U32 {
    return other === 0 ? this : this.apply('u32.add', other);
  }

  sub(other: Word): U32 {
    return other === 0 ? this : this.apply('u32.sub', other);
  }

  neg(): U32 {
    return U32.of(0, this.operand.lanes).sub(this);
  }

  mul(other: Word): U32 {
    return other === 1 ? this : this.apply('u32.mul', other);
  }

  /** The upper half of the 64-bit product. */
  mulHigh(other: Word): U32 {
    return this.apply('u32.mulHigh', other);
  }

  /** The same, of signed words. On `cuda` only. */
  mulHighSigned(other: Word): U32 {
    return this.apply('u32.mulHighSigned', other);
  }

  /** The whole product of signed words. On `cuda` only. */
  mulSigned(other: Word): U64 {
    return new U64(compute('u64.mulSigned', 'u64', ...this.operands([other])));
  }

  /** this * factor + addend */
  mulAdd(factor: Word, addend: Word): U32 {
    return this.apply('u32.mulAdd', factor, addend);
  }

  /** The quotient, rounded down, and the remainder. The divisor must not be zero. */
  divRem(divisor: Word): [quotient: U32, remainder: U32] {
    const quotient = this.apply('u32.div', divisor);
    return [quotient, this.sub(quotient.mul(divisor))];
  }

  min(other: Word): U32 {
    return this.apply('u32.min', other);
  }

  and(other: Word): U32 {
    return this.apply('u32.and', other);
  }

  or(other: Word): U32 {
    return this.apply('u32.or', other);
  }

  xor(other: Word): U32 {
    return this.apply('u32.xor', other);
  }

  /** Shift amounts must be below 32. */
  shl(amount: Word): U32 {
    return amount === 0 ? this : this.apply('u32.shl', amount);
  }

  shr(amount: Word): U32 {
    return amount === 0 ? this : this.apply('u32.shr', amount);
  }

  /** The right shift that copies the sign bit. */
  sar(amount: Word): U32 {
    return this.apply('u32.sar', amount);
  }

  /** The `count` bits that start at bit `from`. */
  bits(from: number, count: number): U32 {
    return this.shr(from).and(2 ** count - 1);
  }

  lt(other: Word): Bool {
    return new Bool(compute('u32.lt', 'bool', ...this.operands([other])));
  }

  eq(other: Word): Bool {
    return new Bool(compute('u32.eq', 'bool', ...this.operands([other])));
  }

  /** The lowest `count` bits, in reverse order. Higher bits must be zero. */
  reversed(count: number): U32 {
    let word: U32 = this;
    let width = 1;
    for (; width < count; width *= 2) {
      const mask = 0xffffffff / (2 ** width + 1);
      word = word.and(mask).shl(width).or(word.shr(width).and(mask));
    }
    return word.shr(Math.max(0, width - Math.max(count, 1)));
  }

  /** Lane i of the result is lane `picks[i]` of this vector followed by `other`. */
  shuffle(other: U32, picks: number[]): U32 {
    return new U32(shuffle(this.operand, other.operand, picks));
  }

  /** Lane i of the result is the lane of this vector that lane i of `picks` names, modulo the number of lanes. */
  permute(picks: U32): U32 {
    return this.apply('vector.permute', picks);
  }
}

/**
 * A 64-bit integer with wrapping arithmetic. Where `Target.wideVectors` allows, it can be a vector, which has `add`,
 * `sub`, `and`, `mulNarrow`, `shl` and `shr`.
 */
export class U64 {
  constructor(readonly operand: Operand) {}

  static of(value: U64 | number, lanes = 1): U64 {
    return typeof value === 'number' ? new U64(constant('u64', value, lanes)) : value;
  }

  static join(low: Word, high: Word = 0): U64 {
    return new U64(compute('u64.join', 'u64', U32.of(low).operand, U32.of(high).operand));
  }

  private apply(operation: Operation, other: U64 | number): U64 {
    return new U64(compute(operation, 'u64', this.operand, U64.of(other, this.operand.lanes).operand));
  }

  low(): U32 {
    return new U32(compute('u64.low', 'u32', this.operand));
  }

  high(): U32 {
    return this.shr(32).low();
  }

  add(other: U64 | number): U64 {
    return other === 0 ? this : this.apply('u64.add', other);
  }

  sub(other: U64 | number): U64 {
    return this.apply('u64.sub', other);
  }

  mul(other: U64 | number): U64 {
    return this.apply('u64.mul', other);
  }

  /** The product of two values that are both known to be below 2^32, which is one instruction everywhere. */
  mulNarrow(other: U64 | number): U64 {
    return this.apply('u64.mulNarrow', other);
  }

  /** The upper half of the 128-bit product. */
  mulHigh(other: U64): U64 {
    return this.apply('u64.mulHigh', other);
  }

  and(other: U64 | number): U64 {
    return this.apply('u64.and', other);
  }

  shl(bits: number): U64 {
    return bits === 0 ? this : this.apply('u64.shl', bits);
  }

  shr(bits: number): U64 {
    return bits === 0 ? this : this.apply('u64.shr', bits);
  }

  sar(bits: number): U64 {
    return this.apply('u64.sar', bits);
  }

  lt(other: U64): Bool {
    return new Bool(compute('u64.lt', 'bool', this.operand, other.operand));
  }

  min(other: U64): U64 {
    return this.lt(other).selectWide(this, other);
  }
}

/** A scalar condition. */
export class Bool {
  constructor(readonly operand: Operand) {}

  select(ifTrue: Word, ifFalse: Word): U32 {
    return new U32(compute('select', 'u32', U32.of(ifTrue).operand, U32.of(ifFalse).operand, this.operand));
  }

  selectWide(ifTrue: U64 | number, ifFalse: U64 | number): U64 {
    return new U64(compute('select', 'u64', U64.of(ifTrue).operand, U64.of(ifFalse).operand, this.operand));
  }
}

abstract class Assignable<Value extends U32 | U64> {
  readonly register: Register;

  constructor({ operand }: Value) {
    this.register = compute('copy', operand.type, operand);
  }

  set(value: Value): void {
    assign(this.register, value.operand);
  }
}

/** A word that can be assigned again, for state that is carried round a run-time loop. */
export class Variable extends Assignable<U32> {
  constructor(initial: Word) {
    super(U32.of(initial));
  }

  get(): U32 {
    return new U32(compute('copy', 'u32', this.register));
  }
}

export class WideVariable extends Assignable<U64> {
  get(): U64 {
    return new U64(compute('copy', 'u64', this.register));
  }
}
