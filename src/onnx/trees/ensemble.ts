/** A tree ensemble as its file means it, with the nodes around the trees folded in; and its answers in the clear. */
import { remembered } from '../../support/caches.ts';
import { type Norm, normalise } from './encoding.ts';
import { applyLink, type Link } from './links.ts';

/** A value that trees branch on: a function of one element of the input, with the roundings of the file's own types. */
export interface Feature {
  readonly kind: 'feature';
  readonly input: number;
  /** Set if the element is taken after the whole input has been normalised. */
  readonly norm?: Norm;
  at(value: number): number;
  /** Rising keys, each of which starts a stretch on which `at` is monotonic. */
  readonly cuts: readonly number[];
}

export const MODES = ['LEQ', 'LT', 'GTE', 'GT', 'EQ', 'NEQ', 'MEMBER'] as const;
export type Mode = (typeof MODES)[number];

export interface Test {
  readonly feature: Feature;
  readonly mode: Mode;
  /** The threshold, or for MEMBER the set. */
  readonly values: readonly number[];
}

export interface Leaf {
  /** By target. */
  readonly weights: ReadonlyMap<number, number>;
}

export type Tree = Leaf | (Test & { readonly sides: readonly [ifFalse: Tree, ifTrue: Tree] });

/** One target of one node's trees, before its base value. */
export interface Source {
  readonly trees: readonly Tree[];
  readonly target: number;
  readonly aggregate: 'sum' | 'min' | 'max';
}

/** An affine function of sources. */
export interface Sum {
  readonly kind: 'sum';
  readonly terms: ReadonlyMap<Source, number>;
  readonly constant: number;
}

export interface Ensemble {
  /** The scores are the link of these. With the output `label`, the class is the place of the first that is largest. */
  readonly sums: readonly Sum[];
  readonly link: Link;
  readonly classes?: readonly (number | string)[];
  readonly isClassifier: boolean;
  readonly norm?: Norm;
}

export const isLeaf = (tree: Tree): tree is Leaf => 'weights' in tree;

export const sumOf = (constant: number, terms: Sum['terms'] = new Map()): Sum => ({
  kind: 'sum',
  terms,
  constant,
});

/** a + factor * b */
export function plus(a: Sum, b: Sum, factor = 1): Sum {
  const terms = new Map(a.terms);
  for (const [source, weight] of b.terms) {
    const total = (terms.get(source) ?? 0) + factor * weight;
    if (total === 0) terms.delete(source);
    else terms.set(source, total);
  }
  return sumOf(a.constant + factor * b.constant, terms);
}

export const times = (sum: Sum, factor: number): Sum => plus(sumOf(0), sum, factor);

export function leavesOf(tree: Tree): Leaf[] {
  const nodes = [tree];
  for (const node of nodes) if (!isLeaf(node)) nodes.push(...node.sides);
  return nodes.filter(isLeaf);
}

export function holds({ mode, values }: Test, value: number): boolean {
  if (mode === 'LEQ' || mode === 'GT') return value <= values[0] === (mode === 'LEQ');
  if (mode === 'LT' || mode === 'GTE') return value < values[0] === (mode === 'LT');
  return values.includes(value) !== (mode === 'NEQ');
}

const AGGREGATES = { sum: (a: number, b: number): number => a + b, min: Math.min, max: Math.max };

/** onnxruntime's SOFTMAX_ZERO takes what is this small for zero. */
const NEAR_ZERO = 1e-7;

/** Follows the file's own tests, and adds its weights as doubles. */
export function scoresOf({ sums, link, norm }: Ensemble, input: Float64Array): Float64Array {
  const elements = normalise(Float32Array.from(input), norm);
  const follow = (tree: Tree): Leaf =>
    isLeaf(tree)
      ? tree
      : follow(tree.sides[Number(holds(tree, tree.feature.at(elements[tree.feature.input])))]);
  const reached = new Map<Source['trees'], Leaf[]>();
  const aggregateOf = ({ trees, target, aggregate }: Source): number => {
    const leaves = remembered(reached, trees, () => trees.map(follow));
    const weights = leaves.flatMap((leaf) => leaf.weights.get(target) ?? []);
    return weights.length === 0 ? 0 : weights.reduce((a, b) => AGGREGATES[aggregate](a, b));
  };
  const values = Float64Array.from(sums, ({ terms, constant }) =>
    [...terms].reduce((total, [source, weight]) => total + weight * aggregateOf(source), constant),
  );
  const isLeftOut = (value: number): boolean => link === 'softmaxZero' && Math.abs(value) <= NEAR_ZERO;
  return applyLink(
    link,
    values.map((value) => (isLeftOut(value) ? -Infinity : value)),
  );
}
