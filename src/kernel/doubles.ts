import { type Bool, U32 } from './integers.ts';
import type { Operand, Register } from './ir.ts';
import { type Pointer, vectorLanes } from './pointer.ts';
import { assign, compute, constant, currentKernel, shuffle } from './recorder.ts';

export type Real = F64 | number;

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

  /** One access, which must be aligned to its whole size. */
  static load(from: Pointer, count: 1 | 2): F64[] {
    return from.load('f64', count, 1).map((register) => new F64(register));
  }

  static loadVector(from: Pointer): F64 {
    return new F64(from.load('f64', 1, vectorLanes('f64'))[0]);
  }

  /** Loads one double into every lane of a vector. */
  static broadcast(from: Pointer): F64 {
    return new F64(from.broadcast('f64'));
  }

  static fromSigned(word: U32): F64 {
    return new F64(compute('u32.signedToF64', 'f64', word.operand));
  }

  /** On `cuda` only, as is `flipSign`. */
  static select(condition: Bool, ifTrue: F64, ifFalse: F64): F64 {
    return new F64(compute('select', 'f64', ifTrue.operand, ifFalse.operand, condition.operand));
  }

  /** Negated if the word's top bit is set. It is an integer instruction, and leaves the unit for doubles free. */
  flipSign(word: U32): F64 {
    return new F64(compute('f64.flipSign', 'f64', this.magnitude, word.operand), this.negated);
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
    return new F64(shuffle(this.operand, other.operand, picks));
  }
}

/** A double that can be assigned again, for state that is carried round a run-time loop. */
export class RealVariable {
  private readonly register: Register;

  constructor(initial: F64) {
    this.register = compute('copy', 'f64', initial.operand);
  }

  get(): F64 {
    return new F64(compute('copy', 'f64', this.register));
  }

  set(value: F64): void {
    assign(this.register, value.operand);
  }
}

function hasFusedMulAdd(): boolean {
  const { target } = currentKernel();
  return target.style === 'gpu' || target.fusedMulAdd;
}
