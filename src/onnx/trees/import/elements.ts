/** What one element of a tensor can be, in a graph with trees, and the arithmetic that keeps it one of those. */
import { Unsupported } from '../../network/import/refusals.ts';
import type { ElementType, Tensor } from '../../read/graph.ts';
import { type Feature, plus, type Sum, sumOf, times } from '../ensemble.ts';
import type { Link } from '../links.ts';

/** The link of a sum. A softmax is of all the sums in `among`. */
export interface Linked {
  readonly kind: 'linked';
  readonly link: Link;
  readonly sum: Sum;
  readonly among?: readonly Sum[];
}

/** The class whose sum is the first of the largest. */
export interface Choice {
  readonly kind: 'choice';
  readonly sums: readonly Sum[];
  readonly classes: readonly (number | string)[];
}

export type Element = Feature | Sum | Linked | Choice;

/** A tensor that depends on the input. A constant among its elements is a sum with no terms. */
export interface Variable {
  readonly type: ElementType;
  readonly shape: readonly number[];
  readonly elements: readonly Element[];
}

export type Value = Tensor | Variable;

export const isVariable = (value: Value): value is Variable => 'elements' in value;

export function elementsOf(value: Value): readonly Element[] {
  if (isVariable(value)) return value.elements;
  if (value.strings) throw new Unsupported('of strings');
  return Array.from(value.data, (each) => sumOf(each));
}

const constantOf = (element: Element): number | undefined =>
  element.kind === 'sum' && element.terms.size === 0 ? element.constant : undefined;

export function roundingOf(type: ElementType): (value: number) => number {
  if (type === 'float') return Math.fround;
  if (type === 'double') return (value) => value;
  if (type === 'int64' || type === 'int32') return Math.trunc;
  throw new Unsupported(`of the type ${type}`);
}

/** Each step is a call within a call. */
const MAX_STEPS = 100;
const steps = new WeakMap<Feature, number>();

/** `next` must be monotonic, or `cuts` must say where it is not. */
export function followedBy(feature: Feature, next: (value: number) => number, cuts = feature.cuts): Feature {
  const result: Feature = { ...feature, at: (value) => next(feature.at(value)), cuts };
  const count = (steps.get(feature) ?? 0) + 1;
  if (count > MAX_STEPS) throw new Unsupported(`after ${MAX_STEPS} other steps before the trees`);
  steps.set(result, count);
  return result;
}

export const isUntouched = (feature: Feature): boolean => !steps.has(feature) && !feature.norm;

export function toFeature(element: Element): Feature {
  if (element.kind === 'feature') return element;
  const constant = constantOf(element);
  if (constant === undefined) throw new Unsupported('of what trees give');
  return { kind: 'feature', input: 0, at: () => constant, cuts: [] };
}

export function toSum(element: Element): Sum {
  if (element.kind === 'sum') return element;
  const what = { feature: 'the input', linked: 'probabilities or the like', choice: 'a label' }[element.kind];
  throw new Unsupported(`of ${what}, in a model with trees`);
}

export function linked(link: Link, sums: readonly Sum[]): Element[] {
  const among = link === 'softmax' || link === 'softmaxZero' ? sums : undefined;
  return sums.map((sum) => (link === 'none' ? sum : { kind: 'linked', link, sum, among }));
}

export const ARITHMETIC = {
  Add: (a: number, b: number): number => a + b,
  Sub: (a: number, b: number): number => a - b,
  Mul: (a: number, b: number): number => a * b,
  Div: (a: number, b: number): number => a / b,
};

export type Operation = keyof typeof ARITHMETIC;

/** `factor` * x + `addend`, where that is again a link of a sum. */
function affine(x: Linked, factor: number, addend: number): Linked | undefined {
  if (factor === 1 && addend === 0) return x;
  if (x.link === 'logistic' && factor === -1 && addend === 1) return { ...x, sum: times(x.sum, -1) };
  if (x.link === 'exp' && factor > 0 && addend === 0)
    return { ...x, sum: plus(x.sum, sumOf(Math.log(factor))) };
  return undefined;
}

/** Before the trees it is rounded as `type` is, since a rounding can change a branch. */
export function combine(operation: Operation, a: Element, b: Element, type: ElementType): Element {
  const [left, right] = [constantOf(a), constantOf(b)];
  const apply = ARITHMETIC[operation];
  if (left !== undefined && right !== undefined) return sumOf(roundingOf(type)(apply(left, right)));
  if (left === undefined && right === undefined) {
    if (operation === 'Mul' || operation === 'Div' || a.kind === 'feature' || b.kind === 'feature')
      throw new Unsupported('of two encrypted values, in a model with trees');
    return plus(toSum(a), toSum(b), operation === 'Add' ? 1 : -1);
  }
  if (operation === 'Div' && !right) throw new Unsupported('by an encrypted value, or by zero');
  const [x, constant] = right === undefined ? [b, left as number] : [a, right];
  if (!Number.isFinite(constant)) throw new Unsupported('with a constant that is not finite');
  const of = (value: number): number =>
    right === undefined ? apply(constant, value) : apply(value, constant);
  const round = roundingOf(type);
  if (x.kind === 'feature') return followedBy(x, (value) => round(of(value)));
  const isSum = operation === 'Add' || operation === 'Sub';
  const [factor, addend] = isSum ? [operation === 'Sub' && right === undefined ? -1 : 1, of(0)] : [of(1), 0];
  return (x.kind === 'linked' && affine(x, factor, addend)) || plus(sumOf(addend), toSum(x), factor);
}
