/**
 * Affine arithmetic (Comba and Stolfi, 1993). A quantity is a centre plus weighted symbols, each an unknown of modulus
 * at most 1. Quantities that share a symbol cancel, where intervals would add their widths. Symbols may be complex, as
 * CKKS's noise is, so a form stands for a disc about a real centre.
 */
import type { Arithmetic, Interval } from './numbers.ts';

export interface Disc {
  readonly centre: number;
  readonly radius: number;
}

export interface AffineForm extends Disc {
  /** By symbol. Their absolute values add up to the radius. */
  readonly weights: ReadonlyMap<number, number>;
}

/** Past this many symbols, the lighter half are merged into one. */
const MAX_SYMBOLS = 16;
/** Covers an operation's own roundings, as a share of its operands' sizes. */
const ROUNDING = 2 ** -50;

export const modulusOf = ({ centre, radius }: Disc): number => Math.abs(centre) + radius;

export class AffineArithmetic implements Arithmetic<AffineForm> {
  private symbols = 0;

  /** `rest` becomes the weight of a new symbol. */
  private form(centre: number, weights: Map<number, number>, rest: number): AffineForm {
    let merged = rest;
    if (weights.size > MAX_SYMBOLS) {
      const lightest = [...weights].sort(([, a], [, b]) => Math.abs(a) - Math.abs(b));
      for (const [symbol, weight] of lightest.slice(0, -MAX_SYMBOLS / 2)) {
        merged += Math.abs(weight);
        weights.delete(symbol);
      }
    }
    if (merged !== 0) weights.set(this.symbols++, merged);
    let radius = 0;
    for (const weight of weights.values()) radius += Math.abs(weight);
    return { centre, radius, weights };
  }

  private mixed(a: AffineForm, ofA: number, b: AffineForm, ofB: number): Map<number, number> {
    const weights = new Map<number, number>();
    for (const [symbol, weight] of a.weights) weights.set(symbol, ofA * weight);
    for (const [symbol, weight] of b.weights) weights.set(symbol, (weights.get(symbol) ?? 0) + ofB * weight);
    return weights;
  }

  /** An unknown in this interval, related to no other. */
  within([low, high]: Interval): AffineForm {
    return this.form((Number(low) + Number(high)) / 2, new Map(), (Number(high) - Number(low)) / 2);
  }

  /** Plus an unknown of at most this modulus. */
  perturbed(value: AffineForm, margin: number): AffineForm {
    return this.form(value.centre, new Map(value.weights), margin);
  }

  readonly of = (value: number | bigint): AffineForm => this.form(Number(value), new Map(), 0);

  repeat(value: AffineForm, count: number): AffineForm {
    return this.form(count * value.centre, this.mixed(value, count, value, 0), 0);
  }

  add(a: AffineForm, b: AffineForm): AffineForm {
    return this.form(a.centre + b.centre, this.mixed(a, 1, b, 1), ROUNDING * (modulusOf(a) + modulusOf(b)));
  }

  mul(a: AffineForm, b: AffineForm): AffineForm {
    const rest = a.radius * b.radius + ROUNDING * modulusOf(a) * modulusOf(b);
    return this.form(a.centre * b.centre, this.mixed(a, b.centre, b, a.centre), rest);
  }

  readonly square = (value: AffineForm): AffineForm => this.mul(value, value);
}
