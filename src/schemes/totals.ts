/** Inside an integer circuit: the total of some rows, from the totals of their shares. */
import type { Reduction } from '../columns/index.ts';
import { all, any, type IntegerType, sum, type Value } from '../tfhe/index.ts';

type Integer = Value<IntegerType>;

/** A tree has few levels, and so gives the device much to do at once. */
export function extreme(method: 'min' | 'max', values: readonly Integer[]): Integer {
  if (values.length === 1) return values[0];
  const middle = Math.floor(values.length / 2);
  return extreme(method, values.slice(0, middle))[method](extreme(method, values.slice(middle)));
}

/** It has the type of the shares' totals, so that must be wide enough for all the rows. */
export function combined(reduction: Reduction, totals: readonly Value[]): Value {
  if (reduction === 'sum' || reduction === 'count') return sum(totals as Integer[]);
  if (totals[0].type !== 'bool') return extreme(reduction, totals as Integer[]);
  return (reduction === 'min' ? all : any)(totals as Value<'bool'>[]);
}

type Nested = Value | readonly Nested[];

/** The same for totals that may be arrays, element by element. */
export function combinedElements(reduction: Reduction, totals: readonly Nested[]): Nested {
  const [first] = totals;
  if (!Array.isArray(first)) return combined(reduction, totals as Value[]);
  const arrays = totals as readonly Nested[][];
  return first.map((_, index) =>
    combinedElements(
      reduction,
      arrays.map((total) => total[index]),
    ),
  );
}
