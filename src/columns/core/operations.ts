/**
 * The operations on blocks in slots, with their bounds. The planner calls them with arithmetic that writes nothing, and
 * the compiler with arithmetic that writes a program.
 */
import type { Arithmetic, Slots } from '../../bootstrap/arithmetic.ts';
import { type HermiteOrder, hermiteSeries } from '../../bootstrap/hermite.ts';
import { Powers } from '../../bootstrap/series.ts';
import { relativeError, stageNoise } from '../../bootstrap/transform.ts';
import { FINE_LIMBS, FINE_RATIO, type Parameters, SERIES_LIMITS } from './parameters.ts';

/** A table whose length is a power of two. */
export interface Table {
  readonly entries: readonly number[];
  readonly order: HermiteOrder;
}

export type WeightedSlots = readonly [value: Slots, weight: number];

/** The most that the absolute weights of a sum in the fine form may add up to. */
export const MAX_LANE_WEIGHT = 2 ** 19;

export class Operations {
  constructor(
    private readonly parameters: Parameters,
    readonly math: Arithmetic = parameters.planning,
  ) {}

  powersOf(z: Slots): Powers {
    return new Powers(this.math, z, SERIES_LIMITS);
  }

  /** Undefined if the series is too long to reach this level. Only the real parts mean anything. */
  lookUp(powers: Powers, { entries, order }: Table, level: number): Slots | undefined {
    const value = powers.evaluate(hermiteSeries(entries, order), this.parameters.levels[level]);
    return value && { ...value, magnitude: Math.max(...entries.map(Math.abs)) };
  }

  /** A weighted sum at this level. The terms from a higher one share a rescaling. */
  sum(terms: readonly WeightedSlots[], constant: number, level: number): Slots {
    const { math } = this;
    const at = this.parameters.levels[level];
    const [own, higher] = [true, false].map((isOwn) =>
      terms.filter(([{ limbs }]) => (limbs === at.limbs) === isOwn),
    );
    if (higher.length > 0) {
      const limbs = Math.min(...higher.map(([value]) => value.limbs));
      const scale = at.scale * math.chain.between(at.limbs, limbs);
      own.push([{ ...math.combine({ limbs, scale, terms: higher }, at), ...at }, 1]);
    }
    if (own.length === 1 && own[0][1] === 1 && constant === 0) return own[0][0];
    return math.combine({ ...at, terms: own, constant: { re: constant, im: 0 } });
  }

  /** Of two values that `Arithmetic.real` gave, at the level above this one. */
  product(a: Slots, b: Slots, level: number): Slots {
    const at = this.parameters.levels[level];
    return { ...this.math.multiply(a, b, at), ...at };
  }

  /** The error of a value at the lowest level once it is in the fine form, where it counts in single steps. */
  errorInCoefficients(value: Slots): number {
    const { chain, toCoefficients, planning } = this.parameters;
    const { error, magnitude } = planning.merge(value);
    return toCoefficients.reduce(
      (sum, stage) => sum + stageNoise(chain, stage) + relativeError(stage) * (magnitude + error),
      error,
    );
  }

  /** A bound on what rounding both halves of a ciphertext adds to one coefficient. */
  private get coefficientRounding(): number {
    const { chain, degree } = this.parameters;
    return chain.rounding / Math.sqrt(degree / 2);
  }

  /** What dropping all primes but the first adds, as a fraction of the modulus. A public key's noise is as much. */
  get baseRounding(): number {
    return this.coefficientRounding / this.parameters.chain.primes[0];
  }

  /**
   * What parting and joining lanes adds to any row, in steps of the fine form. Each halving adds a rounding and less from its
   * key, and doubles what was there, so no coefficient of a parted block gains more than 2 N roundings. A row takes that from
   * at most N lanes, times the weights of their sums. Rounding a clear sum's step adds far less than one such share.
   */
  get laneNoise(): number {
    const { chain, degree } = this.parameters;
    const step = chain.between(0, FINE_LIMBS) / FINE_RATIO;
    return (2 * degree * this.coefficientRounding * degree * MAX_LANE_WEIGHT) / step;
  }

  /** What moving rows by any distance adds to a value at the lowest level: at most one key switch for each bit. */
  get rotationNoise(): number {
    const { chain, degree, rotating, levels } = this.parameters;
    return (Math.log2(degree / 2) * (chain.switchingNoise(rotating) + chain.rounding)) / levels[0].scale;
  }
}
