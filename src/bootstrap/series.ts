/**
 * Polynomials in z with complex coefficients, by baby and giant steps, to an exact level and scale. Coefficients are
 * multiplied in as integers, so they cost some bits of modulus and not a level, and a sum of products is relinearised once.
 */
import { remembered } from '../support/caches.ts';
import type { Arithmetic, Combination, Complex, Slots } from './arithmetic.ts';
import type { Level } from './chain.ts';

export interface SeriesLimits {
  /** The least scale of any ciphertext on the way. */
  readonly floor: number;
  /** The least scale of a coefficient. */
  readonly precision: number;
}

/** With the number of products that it took, besides the powers. */
type Counted<T> = T & { readonly products: number };

const BABY_STEPS = 4;

/** The most primes that one rescaling is tried with. */
const MAX_DROP = 4;

/** The powers of z. Each is computed when a polynomial first needs it, and serves all later ones. */
export class Powers {
  /** By exponent. A negative exponent stands for i times the positive one's value. */
  private readonly values = new Map<number, Slots>();
  private readonly planned: Powers;

  constructor(
    private readonly math: Arithmetic,
    z: Slots,
    private readonly limits: SeriesLimits,
  ) {
    this.values.set(1, z);
    this.planned = math.output ? new Powers(math.planning, z, limits) : this;
  }

  private get(exponent: number): Slots {
    const { math } = this;
    return remembered(this.values, exponent, () => {
      if (exponent < 0) return math.timesI(this.get(-exponent));
      const [a, b] = [Math.ceil(exponent / 2), Math.floor(exponent / 2)].map((half) => this.get(half));
      let [limbs, scale] = [Math.min(a.limbs, b.limbs), a.scale * b.scale];
      while (limbs > 1 && scale / math.chain.primes[limbs - 1] >= this.limits.floor)
        scale /= math.chain.primes[--limbs];
      return math.multiply(a, b, { limbs });
    });
  }

  /** The polynomial's value at exactly this level, or undefined if z has too few primes above it. */
  evaluate(coefficients: readonly Complex[], target: Level): Counted<Slots> | undefined {
    const { math } = this;
    let best: { at: Level; cost: number } | undefined;
    for (let drop = 1; drop <= MAX_DROP; drop++) {
      const limbs = target.limbs + drop;
      const at = { limbs, scale: target.scale * math.chain.between(target.limbs, limbs) };
      const cost = this.planned.pending(coefficients, at)?.products ?? Infinity;
      if (cost < (best?.cost ?? Infinity)) best = { at, cost };
    }
    const sum = best && this.pending(coefficients, best.at);
    return sum && { ...math.combine(sum, target), scale: target.scale, products: sum.products };
  }

  /** The polynomial as a sum at this level: quotient times the largest giant step, plus remainder. */
  private pending(coefficients: readonly Complex[], at: Level): Counted<Combination> | undefined {
    // Where z^3 has too few primes, splitting once more saves some, for one more product.
    const fits = coefficients.length <= BABY_STEPS && this.planned.babySteps(coefficients, at);
    if (fits || coefficients.length <= 2) return fits ? this.babySteps(coefficients, at) : undefined;
    const exponent = 2 ** Math.floor(Math.log2(coefficients.length - 1));
    const giant = this.get(exponent);
    const scale = at.scale / giant.scale;
    if (giant.limbs < at.limbs || scale < this.limits.floor) return undefined;
    const rest = this.pending(coefficients.slice(0, exponent), at);
    const quotient = rest && this.evaluate(coefficients.slice(exponent), { limbs: at.limbs, scale });
    if (!quotient) return undefined;
    const terms = [[this.math.tensor(quotient, giant, at), 1] as const, ...rest.terms];
    return { ...rest, terms, products: 1 + quotient.products + rest.products };
  }

  private babySteps([constant, ...others]: readonly Complex[], at: Level): Counted<Combination> | undefined {
    const fits = ({ limbs, scale }: Level): boolean =>
      limbs >= at.limbs && at.scale / scale >= this.limits.precision;
    if (!others.every((_, index) => fits(this.get(index + 1)))) return undefined;
    const terms = others.map(
      ({ re, im }, index) => [this.get(index + 1), re, [this.get(-index - 1), im]] as const,
    );
    return { ...at, terms, constant, products: 0 };
  }
}
