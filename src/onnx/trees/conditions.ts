/** Pulls a tree's test back to the input's own keys. Every step before it rounds, so its thresholds are found by bisection. */
import { FLOAT32_MAX } from '../engine.ts';
import { floatOf, keyOf } from './encoding.ts';
import { type Feature, holds, type Test } from './ensemble.ts';

/** A test as a function of one element's key. It changes at each of the rising `edges`: they are the first keys with its new value. */
export interface Condition {
  readonly input: number;
  readonly atFirst: boolean;
  readonly edges: readonly number[];
}

export type KeyRange = readonly [first: number, last: number];

export const ALL_KEYS: KeyRange = [keyOf(-FLOAT32_MAX), keyOf(FLOAT32_MAX)];

/** The key after `first` and up to `last` at which a monotonic test changes, if there is one. */
function edgeOf(test: (key: number) => boolean, [first, last]: KeyRange): number[] {
  const atFirst = test(first);
  if (test(last) === atFirst) return [];
  let [low, high] = [first, last];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (test(middle) === atFirst) low = middle;
    else high = middle;
  }
  return [high];
}

/** The keys in the range at which a feature's order against any of these values may change, rising. */
export function edgesAround(
  { at, cuts }: Feature,
  values: readonly number[],
  [first, last]: KeyRange,
): number[] {
  const inner = cuts.filter((key) => key > first && key <= last);
  const edges = [first, ...inner].flatMap((start, index) => {
    const stretch: KeyRange = [start, (inner[index] ?? last + 1) - 1];
    return values.flatMap((value) => [
      ...edgeOf((key) => at(floatOf(key)) < value, stretch),
      ...edgeOf((key) => at(floatOf(key)) <= value, stretch),
    ]);
  });
  return [...new Set([...inner, ...edges])].sort((a, b) => a - b);
}

export function conditionOf(test: Test, range: KeyRange): Condition {
  const { feature, values } = test;
  const at = (key: number): boolean => holds(test, feature.at(floatOf(key)));
  const edges = edgesAround(feature, values, range).filter((key) => at(key) !== at(key - 1));
  return { input: feature.input, atFirst: at(range[0]), edges };
}
