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

/** Calls `make` with each element's values in all of `arrays`, and gives what it makes in the same shape. */
export function eachElement(arrays: readonly Nested[], make: (values: Value[]) => Nested): Nested {
  const [first] = arrays;
  if (!Array.isArray(first)) return make(arrays as Value[]);
  return first.map((_, index) =>
    eachElement(
      arrays.map((array) => (array as readonly Nested[])[index]),
      make,
    ),
  );
}

/** As `combined`, for totals that may be arrays. */
export const combinedElements = (reduction: Reduction, totals: readonly Nested[]): Nested =>
  eachElement(totals, (values) => combined(reduction, values));
