/** The numbers that kernels compute with. Each method records one instruction, or none if it is trivial. */
import type { Operand, Operation, Register } from './ir.ts';
import { compute, constant, currentKernel, newRegister, record } from './recorder.ts';

export type Word = U32 | number;
export type Real = F64 | number;

/** A 32-bit word, or a vector of them, with wrapping arithmetic. Vectors have `add`, `sub` and `mul` only. */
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

  signedToF64(): F64 {
    return new F64(compute('u32.signedToF64', 'f64', this.operand));
  }
}

/**
 * A double, or a vector of them. No emitter reorders or contracts operations, so rounding tricks are safe.
 * Negation is deferred, because the next addition or multiply-add can usually absorb it.
 */
export class F64 {
  constructor(
    private readonly magnitude: Operand,
    private readonly negated = false,
  ) {}

  static of(value: Real, lanes = 1): F64 {
    return typeof value === 'number' ? new F64(constant('f64', value, lanes)) : value;
  }

  get operand(): Operand {
    if (!this.negated) return this.magnitude;
    if (this.magnitude.kind === 'constant') return constant('f64', -this.magnitude.value, this.lanes);
    return compute('f64.neg', 'f64', this.magnitude);
  }

  get lanes(): number {
    return this.magnitude.lanes;
  }

  neg(): F64 {
    return new F64(this.magnitude, !this.negated);
  }

  add(other: Real): F64 {
    const addend = F64.of(other, this.lanes);
    if (addend.negated) return new F64(compute('f64.sub', 'f64', this.operand, addend.magnitude));
    if (this.negated) return new F64(compute('f64.sub', 'f64', addend.magnitude, this.magnitude));
    return new F64(compute('f64.add', 'f64', this.magnitude, addend.magnitude));
  }

  sub(other: Real): F64 {
    return this.add(F64.of(other, this.lanes).neg());
  }

  mul(other: Real): F64 {
    if (other === 1) return this;
    if (other === -1) return this.neg();
    const factor = F64.of(other, this.lanes);
    return new F64(compute('f64.mul', 'f64', this.magnitude, (this.negated ? factor.neg() : factor).operand));
  }

  /** this * factor + addend, rounded once where the target can. */
  mulAdd(factor: Real, addend: F64): F64 {
    if (factor === 1) return addend.add(this);
    if (typeof factor === 'number' && factor < 0) return this.neg().mulAdd(-factor, addend);
    const other = F64.of(factor, this.lanes);
    const subtracts = this.negated !== other.negated;
    if (!hasFusedMulAdd()) {
      return addend.add(new F64(compute('f64.mul', 'f64', this.magnitude, other.magnitude), subtracts));
    }
    const operation = subtracts ? 'f64.negMulAdd' : 'f64.mulAdd';
    return new F64(compute(operation, 'f64', this.magnitude, other.magnitude, addend.operand));
  }

  /** The nearest integer (ties to even) modulo 2^32. Scalars only, of magnitude below 2^63. */
  roundToWord(): U32 {
    return new U32(compute('f64.roundToWord', 'u32', this.operand));
  }

  /** Lane i of the result is lane `picks[i]` of this vector followed by `other`. */
  shuffle(other: F64, picks: number[]): F64 {
    const operands: [Operand, Operand] = [this.operand, other.operand];
    const result = newRegister('f64', this.lanes);
    record({ kind: 'shuffle', result, operands, picks }, operands);
    return new F64(result);
  }
}

/** A scalar condition. */
export class Bool {
  constructor(readonly operand: Operand) {}

  select(ifTrue: Word, ifFalse: Word): U32 {
    return new U32(compute('select', 'u32', U32.of(ifTrue).operand, U32.of(ifFalse).operand, this.operand));
  }
}

/** A word that can be assigned again, for state that is carried round a run-time loop. */
export class Variable {
  readonly register: Register;

  constructor(initial: Word) {
    this.register = compute('copy', 'u32', U32.of(initial).operand);
  }

  get(): U32 {
    return new U32(compute('copy', 'u32', this.register));
  }

  set(value: U32): void {
    const operands = [value.operand];
    record({ kind: 'compute', operation: 'copy', result: this.register, operands }, [
      this.register,
      ...operands,
    ]);
  }
}

export function hasFusedMulAdd(): boolean {
  const { target } = currentKernel();
  return target.style === 'gpu' || target.fusedMulAdd;
}
