/**
 * A network with only what CKKS computes directly: matrices, functions of one element, and products. Each function has an
 * affine layer of its own before it, which can scale its operand into a polynomial's interval at no cost.
 */

import { sizeOf } from '../../support/arrays.ts';
import type { Bounds } from '../engine.ts';
import { apply } from '../network/activations.ts';
import { evaluateLayer } from '../network/evaluate.ts';
import type { Activation, Operation, Term } from '../network/network.ts';
import { identity } from '../network/sparse.ts';
import { provenBounds } from './intervals.ts';

/** `step` is 1 above zero and 0 below. */
export type Curve = Activation | { readonly name: 'step' };

/**
 * How an affine layer is held. A `kink` or a `factor` is only scaled, since zero must stay zero; an `interval` is moved onto
 * [-1, 1]; and `flags` are zeros and ones, kept as they are and in order.
 */
export type Use = 'kink' | 'factor' | 'interval' | 'flags';

export type StageOperation =
  | Extract<Operation, { kind: 'input' | 'affine' | 'product' }>
  | { readonly kind: 'function'; readonly from: number; readonly activation: Curve };

export type Stage = StageOperation & {
  readonly name: string;
  readonly shape: readonly number[];
  /** What follows from the range of the inputs, or from how the stage is made. Ends may be infinite. */
  readonly proven: Bounds;
  use?: Use;
  /** An affine stage that only rotates flags by this, where they repeat after twice as many. It takes no level. */
  rotation?: number;
};

export const applyCurve = (curve: Curve, x: number): number =>
  curve.name === 'step' ? (1 + Math.sign(x)) / 2 : apply(curve, x);

export const isPolynomial = (curve: Curve): boolean =>
  curve.name === 'power' && Number.isInteger(curve.exponent) && curve.exponent >= 0;

export function evaluateStage(stage: Stage, values: readonly Float64Array[]): Float64Array {
  return stage.kind === 'function'
    ? values[stage.from].map((x) => applyCurve(stage.activation, x))
    : evaluateLayer(stage, values);
}

export class StageWriter {
  readonly stages: Stage[] = [];
  /** The node that is being written, for messages. */
  name = 'input';

  constructor(shape: readonly number[], bounds: Bounds) {
    this.stages.push({ kind: 'input', name: this.name, shape, proven: bounds });
  }

  lengthOf(stage: number): number {
    return sizeOf(this.stages[stage].shape);
  }

  private add(operation: StageOperation, shape: readonly number[]): number {
    const proven = provenBounds(operation, this.stages);
    return this.stages.push({ ...operation, shape, proven, name: this.name }) - 1;
  }

  affine(terms: readonly Term[], shape: readonly number[], bias?: Float64Array): number {
    return this.add({ kind: 'affine', terms, bias: bias ?? new Float64Array(sizeOf(shape)) }, shape);
  }

  /** For a stage whose values are known to be in a narrower range than intervals can see. */
  within(stage: number, least: number, most: number): number {
    const { low, high } = this.stages[stage].proven;
    low.set(low.map((value) => Math.max(value, least)));
    high.set(high.map((value) => Math.min(value, most)));
    return stage;
  }

  flags(stage: number, rotation?: number): number {
    Object.assign(this.stages[stage], { use: 'flags', rotation });
    return stage;
  }

  /** The stage itself if it can be held so, and else a copy, which costs a level. */
  heldAs(from: number, use: Use): number {
    const stage = this.stages[from];
    const keepsZero = stage.kind !== 'input' && stage.use !== 'interval';
    if (use === 'factor' && keepsZero) {
      if (stage.kind === 'affine') stage.use ??= use;
      return from;
    }
    const isFree =
      stage.use === undefined || (use === 'kink' && (stage.use === use || stage.use === 'factor'));
    const own =
      stage.kind === 'affine' && isFree
        ? from
        : this.affine([{ from, matrix: identity(this.lengthOf(from)) }], stage.shape);
    this.stages[own].use = use;
    return own;
  }

  curve(given: number, activation: Curve): number {
    const { shape, proven } = this.stages[given];
    if (activation.name === 'relu' && proven.low.every((low) => low >= 0)) return given;
    if (activation.name === 'power' && activation.exponent === 2) return this.product(given, given);
    const from = this.heldAs(given, ['relu', 'step'].includes(activation.name) ? 'kink' : 'interval');
    return this.add({ kind: 'function', from, activation }, shape);
  }

  product(a: number, b: number): number {
    const left = this.heldAs(a, 'factor');
    const right = a === b ? left : this.heldAs(b, 'factor');
    return this.add({ kind: 'product', left, right }, this.stages[a].shape);
  }
}
