/**
 * Evaluates a polynomial by baby and giant steps, in powers or in Chebyshev's polynomials. Degree d takes about
 * 2 sqrt(d) products, at the least depth there is: log2(d + 1), rounded up.
 */
import { chebyshevReach } from '../circuit/semantics/chebyshev.ts';
import { isZero, type Numeric } from '../circuit/semantics/numbers.ts';
import type { Plain, SlotGraph, Slots, Weighted } from './slot-graph.ts';

/** Dickson's polynomials are Chebyshev's at twice the size, D(2x) = 2 T(x). They suit x plus its conjugate. */
export type Basis = 'powers' | 'chebyshev' | 'dickson';

/** A sum that has not been made yet. */
interface Linear {
  readonly terms: readonly Weighted[];
  readonly constant: Numeric;
}

const powerOfTwoBelow = (value: number): number => 2 ** Math.floor(Math.log2(value));

function trimmed(coefficients: readonly Numeric[]): Numeric[] {
  const degree = coefficients.findLastIndex((value) => !isZero(value));
  return coefficients.slice(0, Math.max(0, degree) + 1);
}

export class PolynomialEvaluator {
  private readonly known = new Map<number, Slots>();

  /**
   * For Chebyshev's basis, `x` must lie within `beyond` of [-1, 1], and for Dickson's, half of `x` must. `constant` gives
   * a number in every slot but the padding.
   */
  constructor(
    private readonly graph: SlotGraph,
    private readonly basis: Basis,
    private readonly x: Slots,
    private readonly constant: (value: Numeric) => Plain,
    private readonly beyond = 0,
  ) {
    this.known.set(1, x);
  }

  /** The number of baby steps suits a polynomial of `size` coefficients, which by default is this one's. */
  evaluate(coefficients: readonly Numeric[], size?: number): Slots {
    const own = trimmed(coefficients);
    const babySteps = 2 ** Math.ceil(Math.log2(size ?? own.length) / 2);
    return this.made(this.split(own, babySteps, true));
  }

  private made({ terms, constant }: Linear): Slots {
    const sum = this.graph.combine(terms.length > 0 ? terms : [[this.x, 0n]]);
    return isZero(constant) ? sum : this.graph.addPlain(sum, this.constant(constant));
  }

  /** The basis's member of this degree. */
  member(degree: number): Slots {
    const { graph } = this;
    let member = this.known.get(degree);
    if (!member) {
      const larger = powerOfTwoBelow(degree - 1);
      member = graph.multiply(this.member(larger), this.member(degree - larger));
      if (this.basis !== 'powers') {
        // T(a + b) = 2 T(a) T(b) - T(a - b), and D(a + b) = D(a) D(b) - D(a - b), where T(0) = 1 and D(0) = 2.
        const size = this.basis === 'dickson' ? 2 : 1;
        const difference = 2 * larger - degree;
        const others: Weighted[] = difference > 0 ? [[this.member(difference), -1]] : [];
        member = graph.limit(
          this.made({ terms: [[member, 2 / size], ...others], constant: difference > 0 ? 0 : -size }),
          size * chebyshevReach(degree, this.beyond),
        );
      }
      this.known.set(degree, member);
    }
    return member;
  }

  /** The highest terms have no level to spare for their coefficients, so they are split all the way down. */
  private split(coefficients: readonly Numeric[], babySteps: number, isLeading: boolean): Linear {
    const degree = coefficients.length - 1;
    if (degree <= 1 || (degree < babySteps && !isLeading)) {
      const terms = coefficients.flatMap((value, power): Weighted[] =>
        power === 0 || isZero(value) ? [] : [[this.member(power), value]],
      );
      return { terms, constant: coefficients[0] };
    }
    const giant = powerOfTwoBelow(degree);
    const [lower, upper] = [coefficients.slice(0, giant), coefficients.slice(giant)];
    if (this.basis !== 'powers') {
      for (let index = 1; index < upper.length; index++) {
        lower[giant - index] = Number(lower[giant - index]) - Number(upper[index]);
        if (this.basis === 'chebyshev') upper[index] = 2 * Number(upper[index]);
      }
    }
    const quotient = this.split(upper, babySteps, isLeading);
    const remainder = this.split(trimmed(lower), babySteps, false);
    const term: Weighted =
      quotient.terms.length === 0
        ? [this.member(giant), quotient.constant]
        : [this.graph.multiply(this.made(quotient), this.member(giant)), 1n];
    return { terms: [term, ...remainder.terms], constant: remainder.constant };
  }
}
