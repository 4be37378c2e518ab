/** Lowers functions of one element: polynomials, fits, and the recipes of the built-in functions. */
import {
  chebyshevReach,
  evaluateFit,
  type Fit,
  normalizing,
  slopeAround,
} from '../circuit/semantics/chebyshev.ts';
import type { SignRecipe } from '../circuit/semantics/functions.ts';
import { isZero, magnitudeOf, type Numeric } from '../circuit/semantics/numbers.ts';
import { FIRST_REACH } from '../circuit/semantics/sign.ts';
import { type SmoothRecipe, smoothFrom } from '../circuit/semantics/smooth.ts';
import { type Basis, PolynomialEvaluator } from './polynomial.ts';
import { boundsOf, type Plain, type SlotGraph, type Slots } from './slot-graph.ts';
import type { Hidden, VectorGraph } from './vector-graph.ts';

/** A polynomial in powers that grow past this is first scaled to [-1, 1], at the cost of a level. */
const MAX_POWER = 2 ** 12;

/** Below this degree, the rule for products is about as good as the slope. */
const LEAST_ISOLATED_DEGREE = 4;

/** Stands for the noise, which lowering does not know, where two bounds on it are compared. */
const SMALL_ERROR = 2 ** -36;

/** A witness beside a sign is T(2^k) for k up to this. It passes 10,000 before the first stage starts to fail. */
const MAX_WITNESS_DEPTH = 7;

/** The least that a polynomial's witness may have. Its own error and degree serve where they are more. */
export interface Witness {
  readonly size: number;
  readonly degree: number;
}

const everywhere = (re: number, im: number): Plain => ({
  period: 1,
  magnitude: Math.hypot(re, im),
  inputs: [],
  slots: () => ({ length: 1, re: [re], im: [im] }),
});

export class FunctionLowering {
  private readonly graph: SlotGraph;

  constructor(private readonly vectors: VectorGraph) {
    this.graph = vectors.graph;
  }

  private evaluatorOf(
    x: Hidden,
    part: number,
    basis: Basis,
    slots = x.parts[part],
    beyond = 0,
  ): PolynomialEvaluator {
    const { vectors } = this;
    const constant = (value: Numeric): Plain => vectors.plainOf(vectors.scalar(value), x.layout, part);
    return new PolynomialEvaluator(this.graph, basis, slots, constant, beyond);
  }

  private limited(x: Hidden, magnitude: number): Hidden {
    return this.vectors.mapped(x, (slots) => this.graph.limit(slots, magnitude));
  }

  /** With zeros in the padding. */
  private affine(x: Hidden, factor: number, addend: number): Hidden {
    const { vectors } = this;
    const scaled = vectors.cleaned(x, factor);
    return addend === 0 ? scaled : vectors.add(scaled, vectors.scalar(addend), x.layout);
  }

  /** `magnitude` is that of the operand's range. Within a stretch, the operand may be `widening` times as large. */
  polynomial(x: Hidden, coefficients: readonly Numeric[], magnitude: number, widening = 1): Hidden {
    const inPowers = (base: Hidden, own: readonly Numeric[]): Hidden =>
      this.vectors.mapped(base, (_, part) => this.evaluatorOf(base, part, 'powers').evaluate(own));
    const staysSmall = magnitude ** (coefficients.length - 1) <= MAX_POWER || coefficients.length <= 3;
    if (typeof coefficients[0] === 'bigint' || staysSmall) return inPowers(x, coefficients);
    const scaled = coefficients.map((value, power) =>
      isZero(value) ? 0 : Number(value) * magnitude ** power,
    );
    return inPowers(this.limited(this.affine(x, 1 / magnitude, 0), widening), scaled);
  }

  private normalized(x: Hidden, { interval }: Fit): Hidden {
    return this.limited(this.affine(x, ...normalizing(interval)), 1);
  }

  /** With errors by the rule for products alone. */
  fitAsWritten(x: Hidden, fit: Fit): Hidden {
    const unit = this.normalized(x, fit);
    return this.vectors.mapped(unit, (_, part) => {
      const result = this.evaluatorOf(unit, part, 'chebyshev').evaluate(fit.coefficients);
      return this.graph.settle(result, [], fit.error);
    });
  }

  /** The operand's error goes through the polynomial's slope. `least` adds a witness of the operand's range. */
  fit(x: Hidden, fit: Fit, least?: Witness): Hidden {
    const { graph, vectors } = this;
    const degree = Math.max(fit.coefficients.findLastIndex(Boolean), least?.degree ?? 0);
    const witnessSize = Math.max(fit.error, least?.size ?? 0);
    if (degree < (least ? 1 : LEAST_ISOLATED_DEGREE)) return this.fitAsWritten(x, fit);
    const unit = vectors.unpadded(this.normalized(x, fit));
    // Within the first, no Chebyshev polynomial of this degree passes 1.27, and within the second, 1.02.
    const [wide, narrow] = [1 / (4 * degree ** 2), 1 / (64 * degree ** 2)];
    const harmless = slopeAround(fit, wide) <= 1.1 * slopeAround(fit, 0) ? wide : narrow;
    const result = vectors.mapped(unit, (slots, part) => {
      const drift = Math.max(boundsOf(slots).drift, SMALL_ERROR);
      const widest = Math.max(harmless, 3 * drift);
      const slope = slopeAround(fit, widest);
      // The rule for products gives at least this. Either way the operations are the same, and only their bounds differ.
      const byProducts = fit.coefficients.reduce(
        (sum, value, k) => sum + Math.abs(value) * (chebyshevReach(k, drift) - 1),
        0,
      );
      const margin = slope * drift < byProducts ? widest : 0;
      const held = margin > 0 ? graph.isolate(slots, margin, false) : slots;
      const evaluator = this.evaluatorOf(unit, part, 'chebyshev', held, margin);
      const value = evaluator.evaluate(fit.coefficients);
      const witness = least && this.witness(evaluator, degree, witnessSize);
      return graph.settle(
        witness ? graph.sum([value, witness]) : value,
        margin > 0 ? [[held, slope]] : [],
        fit.error + (witness ? witnessSize * chebyshevReach(2 * degree, margin) : 0),
      );
    });
    const inPadding = evaluateFit({ ...fit, interval: [-1, 1] }, 0);
    return vectors.withPadding(this.limited(result, magnitudeOf(fit.range)), x.layout, -inPadding);
  }

  /**
   * i size T(1) T(2) T(4) ..., from members that the polynomial has made already, and at its depth. On [-1, 1] it is at most
   * `size`, and outside it grows as the polynomial's own error does. Being imaginary, it leaves the result alone, and
   * later operations carry it as they carry that error, up to where `decrypt` looks for it.
   */
  private witness(evaluator: PolynomialEvaluator, degree: number, size: number): Slots {
    let witness = this.graph.plainProducts([[evaluator.member(1), everywhere(0, size)]]);
    for (let power = 2; power <= degree; power *= 2)
      witness = this.graph.multiply(witness, evaluator.member(power));
    return witness;
  }

  smooth(x: Hidden, recipe: SmoothRecipe, least?: Witness): Hidden {
    const { graph, vectors } = this;
    const { ladder, offset, error } = recipe;
    const finished = (y: Hidden): Hidden =>
      vectors.mapped(this.affine(y, 1, offset), (slots) => graph.settle(slots, [], error));
    if (!ladder) return finished(this.fit(x, recipe.fit, least));

    // The first rung sees an operand that is too far from the pole, and the last fit one that is too near.
    const watched = (operand: Hidden, fit: Fit): Hidden =>
      this.fit(operand, fit, least && { ...least, size: 0 });
    let w = this.limited(vectors.unpadded(this.affine(x, ladder.factor, ladder.addend)), 0.5);
    const join = (a: Hidden | undefined, b: Hidden): Hidden =>
      a ? vectors[ladder.joinedBy === 'sum' ? 'add' : 'multiply'](a, b, a.layout) : b;
    let rungs: Hidden | undefined;
    for (const rung of ladder.rungs) {
      rungs = this.limited(join(rungs, rungs ? this.fit(w, rung) : watched(w, rung)), ladder.magnitude);
      w = this.limited(this.affine(vectors.multiply(w, w, w.layout), -3, 0.25), 0.5);
    }
    const joined = join(rungs, watched(w, recipe.fit));
    return vectors.withPadding(finished(joined), x.layout, -smoothFrom(recipe, 0));
  }

  /** Twice the real part. The operand's error is set aside first, since what follows is bounded for real values alone. */
  doubledRealPart(held: Slots): Slots {
    return this.graph.sum([held, this.graph.rotate(held, this.graph.degree / 2)]);
  }

  /** 2i times the imaginary part, which is where any witness is. */
  doubledImaginaryPart(slots: Slots, weight = 1): Slots {
    const conjugate = this.graph.rotate(slots, this.graph.degree / 2);
    return this.graph.combine([
      [slots, weight],
      [conjugate, -weight],
    ]);
  }

  /**
   * A stage absorbs a real error that is within its margin, but would magnify an imaginary one. So each starts by adding
   * its operand's conjugate.
   */
  sign(x: Hidden, { scale, chain, weight, addend, timesOperand, error, margin, gain }: SignRecipe): Hidden {
    const { graph, vectors } = this;
    const held = vectors.mapped(x, (slots) => graph.isolate(slots, margin, true));
    // Padding of zero would be in the gap, where the sign is unknown.
    const filler = timesOperand ? 0 : 1;
    let y = vectors.unpadded(vectors.withPadding(vectors.cleaned(held, scale), x.layout, filler));
    for (const [index, stage] of chain.stages.entries()) {
      const [reach, isLast] = [index === 0 ? FIRST_REACH : 1, index === chain.stages.length - 1];
      const coefficients = stage.coefficients.map((value) => (value * (isLast ? weight : 1)) / 2);
      coefficients[0] = isLast ? addend : 0;
      const operand = y;
      y = vectors.mapped(operand, (slots, part) => {
        const doubled = graph.limit(this.doubledRealPart(slots), 2 * reach);
        const result = this.evaluatorOf(operand, part, 'dickson', doubled, reach - 1).evaluate(coefficients);
        if (isLast) return graph.limit(result, weight * (1 + chain.error) + addend);
        return graph.limit(graph.isolate(result, stage.margin, true), 1);
      });
    }
    const result = timesOperand
      ? vectors.mapped(held, (slots, part) => graph.multiply(slots, y.parts[part]))
      : vectors.withPadding(y, x.layout, -(weight + addend));
    return vectors.mapped(result, (slots, part) => graph.settle(slots, [[held.parts[part], gain]], error));
  }

  /**
   * Just outside its range a sign's first stage changes sign, and the others then make a clean, wrong answer of that. So a
   * witness is made beside them, from the operand itself. The stages would also drop an earlier function's witness. Where a
   * least degree is given, that is passed on, at about this one's size for each margin of it.
   */
  withSignWitness(result: Hidden, x: Hidden, { scale, chain, margin }: SignRecipe, least: Witness): Hidden {
    const { graph } = this;
    const { size } = least;
    const depth = chain.stages.reduce((sum, { coefficients }) => sum + Math.log2(coefficients.length), 0);
    const degree = Math.max(least.degree, 2 ** Math.max(0, Math.min(MAX_WITNESS_DEPTH, depth - 1)));
    const unit = this.limited(this.affine(x, scale, 0), 1);
    return this.vectors.mapped(result, (slots, part) => {
      const top = this.evaluatorOf(unit, part, 'chebyshev').member(degree);
      const terms: [Slots, Plain][] = [[top, everywhere(0, size)]];
      if (least.degree > 0) {
        const earlier = graph.limit(this.doubledImaginaryPart(unit.parts[part]), 0);
        terms.push([earlier, everywhere(size / (2 * margin * scale), 0)]);
      }
      return graph.settle(graph.sum([slots, graph.plainProducts(terms)]), [], size);
    });
  }
}
