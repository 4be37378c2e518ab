/**
 * What a tensor is while a graph is imported: a constant, or a view of a signal. Signals form a graph whose matrices are
 * not yet built, so a model is checked and measured as a whole before any large work starts.
 */
import type { ElementType, Tensor } from '../../read/graph.ts';
import type { Activation, Groups, SparseMatrix } from '../network.ts';
import type { Shape } from './shapes.ts';

export interface LinearMap {
  /** At least as many as the matrix has. */
  readonly entries: number;
  build(): SparseMatrix;
}

/** A summand. Without a map, it is the source as it stands. */
export interface Part<Source> {
  readonly from: Source;
  readonly map?: LinearMap;
}

export interface PlannedGroups {
  readonly size: number;
  readonly count: number;
  elements(): Int32Array;
}

export const groupsOf = ({ size, elements }: PlannedGroups): Groups => ({ size, elements: elements() });

export type GroupStep = { readonly groups: PlannedGroups } & (
  | { readonly kind: 'max' | 'softmax' }
  | { readonly kind: 'argmax'; readonly last: boolean }
);

export type Step =
  | { readonly kind: 'input' | 'product' }
  | { readonly kind: 'function'; readonly activation: Activation }
  | GroupStep
  /** `maps` has one for each source. */
  | {
      readonly kind: 'linear';
      readonly maps: readonly (LinearMap | undefined)[];
      readonly constants: readonly Part<Float64Array>[];
    };

export interface Signal {
  /** Larger than those of its sources. */
  readonly id: number;
  readonly name: string;
  readonly shape: Shape;
  readonly step: Step;
  readonly sources: readonly Signal[];
  /** If every element is the same function of the sources' elements in its place, that function. */
  readonly pointwise?: (...sources: number[]) => number;
  /** An earlier signal whose elements are known to be in the same order of size. */
  orderedAs?: Signal;
}

export type Classes = readonly (number | string)[];

export interface Encrypted {
  readonly type: ElementType;
  readonly shape: Shape;
  readonly signal: Signal;
  /** The names that `ZipMap` gave its places. */
  readonly classes?: Classes;
}

export type Value = Tensor | Encrypted;

/** The class with the highest score. It can only be passed on to an output. */
export interface Label {
  readonly scores: Signal;
  readonly classes: Classes;
}

export const isEncrypted = (value: object): value is Encrypted => 'signal' in value;
export const isLabel = (value: object): value is Label => 'scores' in value;
export const isInteger = (type: ElementType): boolean => /^(u?int|bool)/.test(type);

export const scalar = (value: number, type: ElementType = 'double'): Tensor => ({
  type,
  shape: [],
  data: Float64Array.of(value),
});

export const list = (values: readonly number[], type: ElementType = 'double'): Tensor => ({
  type,
  shape: [values.length],
  data: Float64Array.from(values),
});

/** Records that `result` is an increasing function of `source`, the same for every element. */
export function keepingOrder(source: Value, result: Value): Value {
  if (isEncrypted(source) && isEncrypted(result) && source.signal !== result.signal)
    result.signal.orderedAs = source.signal;
  return result;
}

/** This signal, and then ever earlier ones whose elements are in the same order of size. */
export function alikeInOrder(signal: Signal): Signal[] {
  const chain: Signal[] = [];
  for (let each: Signal | undefined = signal; each; each = each.orderedAs) chain.push(each);
  return chain;
}

/** If the value is the place of the first largest of some scores, or of each row of them, those scores. */
export function scoresBehind(value: Value): { scores: Signal; size: number } | undefined {
  if (!isEncrypted(value)) return undefined;
  const { step, sources } = value.signal;
  return step.kind === 'argmax' && !step.last ? { scores: sources[0], size: step.groups.size } : undefined;
}
