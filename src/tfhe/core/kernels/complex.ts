/**
 * Complex arithmetic for kernels, on scalars or vectors alike. A root of unity is applied as cos * (1 + i tan):
 * the bracket costs two multiply-adds, and the cosine waits until a butterfly's additions absorb it. That makes a
 * butterfly with its twiddle six instructions.
 */
import { DOUBLE, F64, type Pointer, type Real, type U32 } from '../../../kernel/builder.ts';
import { cosineAndSine } from '../roots.ts';

/** In bytes. */
export const COMPLEX = 2 * DOUBLE;

/** A root of unity that is known only at run time. */
export interface Twiddle {
  readonly cos: F64;
  readonly tan: F64;
}

export function loadTwiddle(from: Pointer): Twiddle {
  const [cos, tan] = F64.load(from, 2);
  return { cos, tan };
}

export function conjugate({ cos, tan }: Twiddle): Twiddle {
  return { cos, tan: tan.neg() };
}

/** The table entry for the twiddle exp(2 pi i turns). */
export function twiddleEntry(turns: number): [cos: number, tan: number] {
  const [exactCos, sin] = cosineAndSine(turns);
  // A quarter turn has no tangent; an offset far below rounding error gives it one.
  const cos = exactCos || 2 ** -80;
  return [cos, sin / cos];
}

/** The number (re + i im) * scale. */
export class Complex {
  constructor(
    readonly re: F64,
    readonly im: F64,
    private readonly scale: Real = 1,
  ) {}

  static load(from: Pointer): Complex {
    const [re, im] = F64.load(from, 2);
    return new Complex(re, im);
  }

  /** Loads a vector of real parts and the vector of imaginary parts that follows it. */
  static loadVector(from: Pointer): Complex {
    const re = F64.loadVector(from);
    return new Complex(re, F64.loadVector(from.at(re.lanes, DOUBLE)));
  }

  store(to: Pointer): void {
    to.store(...this.parts());
  }

  /** The real and imaginary parts, with the scale applied. */
  parts(): [F64, F64] {
    return [this.re.mul(this.scale), this.im.mul(this.scale)];
  }

  private withScaleApplied(): Complex {
    return new Complex(...this.parts());
  }

  timesI(): Complex {
    return new Complex(this.im.neg(), this.re, this.scale);
  }

  /** Multiplies by (-1)^power. Like `timesPowerOfI`, it takes only integer instructions. */
  timesPowerOfMinusOne(power: U32): Complex {
    const sign = power.shl(31);
    return new Complex(this.re.flipSign(sign), this.im.flipSign(sign), this.scale);
  }

  timesPowerOfI(power: U32): Complex {
    const isEven = power.and(1).eq(0);
    const [re, im] = [F64.select(isEven, this.re, this.im), F64.select(isEven, this.im, this.re)];
    return new Complex(re.flipSign(power.add(1).shl(30)), im.flipSign(power.shl(30)), this.scale);
  }

  /** Multiplies by 1 + i tan, and replaces the scale. */
  private sheared(tan: Real, scale: Real): Complex {
    return new Complex(this.im.neg().mulAdd(tan, this.re), this.re.mulAdd(tan, this.im), scale);
  }

  twiddled(by: Twiddle): Complex {
    return this.withScaleApplied().sheared(by.tan, by.cos);
  }

  /** Multiplies by the constant exp(2 pi i turns). Multiples of a quarter turn are free. */
  rotated(turns: number): Complex {
    const quarters = Math.round(4 * turns);
    const angle = 2 * Math.PI * (turns - quarters / 4);
    let turned: Complex = this;
    for (let quarter = 0; quarter < (quarters & 3); quarter++) turned = turned.timesI();
    if (angle === 0) return turned;
    if (turned.scale instanceof F64) turned = turned.withScaleApplied();
    const tan = Math.abs(angle) === Math.PI / 4 ? Math.sign(angle) : Math.tan(angle);
    return turned.sheared(tan, (turned.scale as number) * Math.cos(angle));
  }

  /** this + twiddle * other: half a butterfly. */
  plusTwiddled(other: Complex, twiddle: Twiddle): Complex {
    const [re, im] = this.parts();
    const turned = other.twiddled(twiddle);
    return new Complex(turned.re.mulAdd(turned.scale, re), turned.im.mulAdd(turned.scale, im));
  }

  /** this * factor, plus `addend` if there is one. */
  times(factor: Complex, addend?: Complex): Complex {
    const [a, b] = this.parts();
    const [c, d] = factor.parts();
    const extra = addend?.parts();
    const re = extra ? a.mulAdd(c, extra[0]) : a.mul(c);
    const im = extra ? a.mulAdd(d, extra[1]) : a.mul(d);
    return new Complex(b.neg().mulAdd(d, re), b.mulAdd(c, im));
  }

  /** [this + other, this - other] */
  butterfly(other: Complex): [Complex, Complex] {
    const own = this.scale instanceof F64 || other.scale instanceof F64 ? this.withScaleApplied() : this;
    const ratio = other.scale instanceof F64 ? other.scale : other.scale / (own.scale as number);
    return [
      new Complex(other.re.mulAdd(ratio, own.re), other.im.mulAdd(ratio, own.im), own.scale),
      new Complex(other.re.neg().mulAdd(ratio, own.re), other.im.neg().mulAdd(ratio, own.im), own.scale),
    ];
  }
}
