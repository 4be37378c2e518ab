/** An ensemble's leaves as integers, at the coarsest scale whose error is within the tolerance. */
import { remembered } from '../../support/caches.ts';
import { type Leaf, leavesOf, type Source, type Sum, type Tree } from './ensemble.ts';

/** Trees whose values are put together in one way. Each total is its constant plus its groups. */
export interface Group {
  readonly total: number;
  readonly aggregate: Source['aggregate'];
}

/** What one tree gives to one group. */
export interface Share {
  readonly group: Group;
  readonly values: ReadonlyMap<Leaf, number>;
}

export interface Totals {
  readonly shares: ReadonlyMap<Tree, readonly Share[]>;
  readonly constants: readonly number[];
}

export interface FixedPoint extends Totals {
  /** Integers are values times this. */
  readonly scale: number;
  /** The most by which any total, over the scale, differs from its true value. */
  readonly error: number;
}

export function extentOf(values: Iterable<number>): [least: number, most: number] {
  let [least, most] = [Infinity, -Infinity];
  for (const value of values) [least, most] = [Math.min(least, value), Math.max(most, value)];
  return [least, most];
}

/** A leaf without the target takes no part in a least or a greatest, so it gets the weight that can never win. */
function extremeShares({ trees, target, aggregate }: Source, factor: number, total: number): [Tree, Share][] {
  const own = trees.filter((tree) => leavesOf(tree).some(({ weights }) => weights.has(target)));
  const [least, most] = extentOf(own.flatMap(leavesOf).flatMap(({ weights }) => weights.get(target) ?? []));
  const loser = aggregate === 'min' ? most : least;
  const group: Group = { total, aggregate: (aggregate === 'min') === factor > 0 ? 'min' : 'max' };
  return own.map((tree) => {
    const values = new Map(
      leavesOf(tree).map((leaf) => [leaf, factor * (leaf.weights.get(target) ?? loser)]),
    );
    return [tree, { group, values }];
  });
}

/** Folds each sum's factors into the leaves. */
export function totalsOf(sums: readonly Sum[]): Totals {
  const shares = new Map<Tree, Share[]>();
  const uses = new Map<Source['trees'], Map<number, [Group, factor: number][]>>();
  for (const [total, { terms }] of sums.entries()) {
    const group: Group = { total, aggregate: 'sum' };
    for (const [source, factor] of terms) {
      if (source.aggregate === 'sum') {
        const byTarget = remembered(uses, source.trees, () => new Map());
        remembered(byTarget, source.target, () => []).push([group, factor]);
      } else {
        for (const [tree, share] of extremeShares(source, factor, total))
          remembered(shares, tree, () => []).push(share);
      }
    }
  }
  for (const [trees, byTarget] of uses) {
    for (const tree of trees) {
      const leaves = leavesOf(tree);
      const byGroup = new Map<Group, Map<Leaf, number>>();
      for (const leaf of leaves) {
        for (const [target, weight] of leaf.weights) {
          for (const [group, factor] of byTarget.get(target) ?? []) {
            const values = remembered(byGroup, group, () => new Map(leaves.map((each) => [each, 0])));
            values.set(leaf, (values.get(leaf) as number) + factor * weight);
          }
        }
      }
      for (const [group, values] of byGroup) remembered(shares, tree, () => []).push({ group, values });
    }
  }
  return { shares, constants: sums.map(({ constant }) => constant) };
}

/** For each total, its start plus a measure of each group: those of its shares, put together by `join`. */
function overGroups(
  { shares }: Totals,
  starts: readonly number[],
  measure: (values: Share['values']) => number,
  join: (aggregate: 'min' | 'max') => (a: number, b: number) => number,
): number[] {
  const groups = new Map<Group, number>();
  for (const { group, values } of [...shares.values()].flat()) {
    const [known, own] = [groups.get(group), measure(values)];
    const { aggregate } = group;
    groups.set(
      group,
      known === undefined ? own : aggregate === 'sum' ? known + own : join(aggregate)(known, own),
    );
  }
  const results = [...starts];
  for (const [{ total }, value] of groups) results[total] += value;
  return results;
}

/** Bounds on each total: the least of each, and then the greatest. */
export function rangesOf(totals: Totals): number[][] {
  return [0, 1].map((end) =>
    overGroups(
      totals,
      totals.constants,
      (values) => extentOf(values.values())[end],
      (aggregate) => Math[aggregate],
    ),
  );
}

/** One leaf of each tree is reached, so a sum is off by at most each tree's worst rounding, and an extreme by the worst of all. */
function errorAt(totals: Totals, round: (value: number) => number, scale: number): number {
  const errorOf = (value: number): number => Math.abs(round(value) / scale - value);
  const worst = (values: Share['values']): number => extentOf([...values.values()].map(errorOf))[1];
  return extentOf(overGroups(totals, totals.constants.map(errorOf), worst, () => Math.max))[1];
}

/** Integers stay below 2^40, so that doubles hold their sums exactly, whatever the tolerance. */
const MAX_MAGNITUDE_BITS = 40;

/** With `keepsZeros`, nothing but zero is rounded to zero. */
export function toFixedPoint(totals: Totals, tolerance: number, keepsZeros: boolean): FixedPoint {
  const roundAt = (scale: number) => (value: number) =>
    Math.round(value * scale) || (keepsZeros ? Math.sign(value) : 0);
  const sizesOf = (values: Share['values']): number[] => [...values.values()].map(Math.abs);
  const largest = (values: Share['values']): number => extentOf(sizesOf(values))[1];
  const [, magnitude] = extentOf(overGroups(totals, totals.constants.map(Math.abs), largest, () => Math.max));
  const finest = 2 ** (MAX_MAGNITUDE_BITS - Math.ceil(Math.log2(Math.max(magnitude, 2 ** -200))));
  const isEnough = (scale: number): boolean => errorAt(totals, roundAt(scale), scale) <= tolerance;

  // A value that is whole at one power of two is whole at the next, so the error never grows, and bisection finds the coarsest.
  let [coarse, fine] = [Math.log2(finest) - MAX_MAGNITUDE_BITS - 1, Math.log2(finest)];
  while (fine - coarse > 1) {
    const middle = Math.floor((coarse + fine) / 2);
    if (isEnough(2 ** middle)) fine = middle;
    else coarse = middle;
  }
  // The leaves of a forest of n full trees are votes, of 1/n each. Its two classes are parted at 1/2.
  const all = [...totals.shares.values()].flat();
  const votes = Math.round(1 / extentOf(all.flatMap(({ values }) => sizesOf(values).filter(Boolean)))[0]);
  const scale =
    [votes, 2 * votes].find((each) => each > 0 && each < 2 ** fine && isEnough(each)) ?? 2 ** fine;

  const round = roundAt(scale);
  const rounded = ({ group, values }: Share): Share => ({
    group,
    values: new Map([...values].map(([leaf, value]) => [leaf, round(value)])),
  });
  return {
    scale,
    error: errorAt(totals, round, scale),
    constants: totals.constants.map(round),
    shares: new Map([...totals.shares].map(([tree, own]) => [tree, own.map(rounded)])),
  };
}
