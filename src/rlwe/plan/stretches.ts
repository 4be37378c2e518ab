/**
 * Errors through the derivatives of a CKKS stretch (see semantics/cells.ts). The rule for a product takes each factor's
 * error at its worst, so by that rule a step of Newton's method triples an error, though it really removes it.
 *
 * Here the root and each inner value may be off by a margin. On every cell, affine forms bound where the values can then
 * be, and a backward sweep bounds the result's derivative by each: its gain. By the mean value theorem, the result's error
 * is at most the sum of each value's own error times its gain.
 */
import { remembered } from '../../support/caches.ts';
import { AffineArithmetic, type AffineForm, type Disc, modulusOf } from '../circuit/semantics/affine.ts';
import {
  CELL_COUNT,
  cellsOf,
  commonRoot,
  isScalarConstant,
  MAX_CELL_WORK,
  onCells,
  workOf,
} from '../circuit/semantics/cells.ts';
import type { Definition } from '../circuit/semantics/definition.ts';
import { magnitudeOf } from '../circuit/semantics/numbers.ts';
import type { Call } from '../circuit/semantics/operations.ts';
import { carriedError } from '../circuit/semantics/plain-error.ts';
import { derivativeOf } from '../circuit/semantics/polynomial-range.ts';
import { findTrees } from './trees.ts';

/** Shares of each value's magnitude. The first that keeps all values within `MOST_WIDENING` of their ranges is taken. */
const MARGIN_SHARES = [2 ** -8, 2 ** -14, 2 ** -20];
const MOST_WIDENING = 1.125;
/** A stretch is worth its margins if it shrinks the root's gain to this share of what the rule for products gives. */
const WORTHWHILE = 0.75;

export interface Member {
  readonly value: number;
  readonly margin: number;
  /** Of the value before its own error, when all earlier ones are within their margins. */
  readonly magnitude: number;
  readonly gain: number;
}

export interface Stretch {
  /** In order. The first is the root, and the last the result, which alone of the rest is used outside. */
  readonly members: readonly Member[];
  /** A value in the root's range for the padding to take, and the result that it gives. */
  readonly padding: readonly [root: number, result: number];
}

const product = (a: Disc, b: Disc): Disc => ({
  centre: a.centre * b.centre,
  radius: Math.abs(a.centre) * b.radius + a.radius * modulusOf(b),
});
const exactly = (centre: number): Disc => ({ centre, radius: 0 });
const largest = (discs: readonly Disc[]): number => Math.max(...discs.map(modulusOf));

class Analysis {
  private readonly arithmetic = new AffineArithmetic();
  private readonly forms = new Map<number, readonly AffineForm[]>();

  /** `values` are as a stretch's members. */
  constructor(
    private readonly definition: Definition,
    private readonly values: readonly number[],
  ) {}

  private stepOf(value: number): Definition['steps'][number] {
    return this.definition.steps[value - this.definition.inputs.length];
  }

  /** Any operand from outside the stretch is a constant. */
  private formsOf(value: number): readonly AffineForm[] {
    return this.forms.get(value) ?? [this.arithmetic.of(this.stepOf(value).operation.constants[0])];
  }

  /** Undefined if the margins take a value far past its range. */
  run(share: number): Stretch | undefined {
    const { arithmetic, definition, values } = this;
    const bounds: Omit<Member, 'gain'>[] = [];
    for (const value of values) {
      const { range } = definition.shapes[value];
      const step = value === values[0] ? undefined : this.stepOf(value);
      const forms = step
        ? onCells(
            arithmetic,
            step.operation,
            step.operands.map((operand) => this.formsOf(operand)),
          )
        : cellsOf(range).map((cell) => arithmetic.within(cell));
      const [magnitude, margin] = [largest(forms), share * magnitudeOf(range)];
      if (!(magnitude <= MOST_WIDENING * magnitudeOf(range))) return undefined;
      bounds.push({ value, margin, magnitude });
      this.forms.set(
        value,
        forms.map((form) => arithmetic.perturbed(form, margin)),
      );
    }
    const gains = this.gains();
    const members = bounds.map((member) => ({ ...member, gain: largest(gains.get(member.value) as Disc[]) }));
    return { members, padding: this.padding() };
  }

  private padding(): Stretch['padding'] {
    const { arithmetic, definition, values } = this;
    const [low, high] = definition.shapes[values[0]].range as [number, number];
    const root = Math.min(high, Math.max(low, 0));
    const known = new Map<number, readonly AffineForm[]>([[values[0], [arithmetic.of(root)]]]);
    for (const value of values.slice(1)) {
      const { operation, operands } = this.stepOf(value);
      known.set(
        value,
        onCells(
          arithmetic,
          operation,
          operands.map((operand) => known.get(operand) ?? this.formsOf(operand)),
        ),
      );
    }
    return [root, (known.get(values[values.length - 1]) as AffineForm[])[0].centre];
  }

  /** The derivative of a step by one of its operands, on each cell or on all. */
  private partials(call: Call, operands: readonly number[], place: number): readonly Disc[] {
    switch (call.name) {
      case 'mul':
        return this.formsOf(operands[1 - place]);
      case 'square':
        return this.formsOf(operands[0]).map((form) => product(form, exactly(2)));
      case 'polynomial': {
        const constants = derivativeOf([...call.constants, 0]);
        return onCells(this.arithmetic, { ...call, constants }, [this.formsOf(operands[0])]);
      }
      default:
        return [exactly(call.name === 'neg' || (call.name === 'sub' && place === 1) ? -1 : 1)];
    }
  }

  /** The result's derivative by each value, on each cell. */
  private gains(): Map<number, Disc[]> {
    const { values } = this;
    const filled = (centre: number): Disc[] => Array(CELL_COUNT).fill(exactly(centre));
    const gains = new Map(values.map((value, index) => [value, filled(Number(index === values.length - 1))]));
    for (const value of values.slice(1).reverse()) {
      const { operation, operands } = this.stepOf(value);
      const own = gains.get(value) as Disc[];
      for (const [place, operand] of operands.entries()) {
        const sums = gains.get(operand);
        if (!sums) continue;
        const partials = this.partials(operation, operands, place);
        for (const [cell, sum] of sums.entries()) {
          const term = product(own[cell], partials[cell % partials.length]);
          sums[cell] = { centre: sum.centre + term.centre, radius: sum.radius + term.radius };
        }
      }
    }
    return gains;
  }

  /** The root's gain by the rule for products. */
  looseGain(): number {
    const { definition, values } = this;
    const error = 2 ** -300;
    const errors = new Map([[values[0], error]]);
    for (const value of values.slice(1)) {
      const { operation, operands } = this.stepOf(value);
      const shapes = operands.map((operand) => definition.shapes[operand]);
      errors.set(
        value,
        carriedError(
          operation,
          shapes,
          operands.map((operand) => errors.get(operand) ?? 0),
        ),
      );
    }
    return (errors.get(values[values.length - 1]) as number) / error;
  }
}

/** Each stretch that has one way in and one way out, as its values in order. */
function candidatesIn(definition: Definition): number[][] {
  const { inputs, steps, shapes, outputs } = definition;
  const inTrees = new Set([...findTrees(definition)].flatMap(([top, { inner }]) => [top, ...inner]));
  const variablesOf = (value: number): number[] =>
    steps[value - inputs.length].operands.filter(
      (operand) => !isScalarConstant(steps[operand - inputs.length]?.operation),
    );
  const roots = inputs.map((_, value) => value);
  for (const { operation } of steps) {
    const value = roots.length;
    const isApart = shapes[value].isPlain || inTrees.has(value);
    const own = variablesOf(value).map((operand) => roots[operand]);
    roots.push((isApart ? undefined : commonRoot(operation, shapes[value], own)) ?? value);
  }
  // A value belongs to the result that all its uses lead to. With uses of any other kind, it is a result itself.
  const results = new Map(outputs.map(({ value }) => [value, value]));
  const groups = new Map<number, number[]>();
  for (let value = shapes.length - 1; value >= inputs.length; value--) {
    const result = roots[value] === value ? undefined : (results.get(value) ?? value);
    if (result !== undefined) remembered(groups, result, () => []).push(value);
    for (const operand of steps[value - inputs.length].operands) {
      const isShared = result === undefined || (results.get(operand) ?? result) !== result;
      results.set(operand, isShared ? operand : result);
    }
  }
  return [...groups.values()].reverse().flatMap((group) => {
    const own = new Set(group);
    const entries = new Set(group.flatMap(variablesOf).filter((operand) => !own.has(operand)));
    return entries.size === 1 ? [[...entries, ...group.reverse()]] : [];
  });
}

/** Circuits that differ only in the degrees of their fits share their shapes, and their stretches. */
const found = new WeakMap<Definition['shapes'], Map<number, Stretch>>();

/** Those that are worth it, by their results. */
export function findStretches(definition: Definition): Map<number, Stretch> {
  return remembered(found, definition.shapes, () => {
    const stretches = new Map<number, Stretch>();
    let work = 0;
    for (const values of definition.scheme === 'ckks' ? candidatesIn(definition) : []) {
      const steps = values.slice(1).map((value) => definition.steps[value - definition.inputs.length]);
      // Unless a value is used twice, the rule for products is the chain rule.
      const isLoose = steps.some(
        ({ operation, operands }) =>
          operation.name === 'polynomial' ||
          (operands.length > 1 && !operands.some((each) => definition.shapes[each].isPlain)),
      );
      const own = steps.reduce((sum, { operation }) => sum + 2 * workOf(operation), 0);
      if (!isLoose || work + own > MAX_CELL_WORK) continue;
      work += own;
      const analysis = new Analysis(definition, values);
      const stretch = MARGIN_SHARES.reduce<Stretch | undefined>(
        (first, share) => first ?? analysis.run(share),
        undefined,
      );
      if (stretch && stretch.members[0].gain <= WORTHWHILE * analysis.looseGain())
        stretches.set(values[values.length - 1], stretch);
    }
    return stretches;
  });
}
