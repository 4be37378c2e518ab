/** Checks a call of `reduce`. */
import { nameOf, type Shape, shapeOf } from '../integer/circuit/types.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { checkOptions } from '../support/options.ts';
import { checkWatchers, WATCHERS, type Watchers } from '../support/watchers.ts';
import type { Reduction } from './plan/reductions.ts';
import { commonLength, type Operand } from './run/pieces.ts';
import { resultTypeOf } from './run/reduce.ts';

const REDUCTIONS: readonly unknown[] = ['sum', 'count', 'min', 'max'] satisfies Reduction[];

export interface ReductionCall {
  /** The column, and then the filter if there is one. */
  readonly operands: readonly Operand[];
  /** Of the result. */
  readonly shape: Shape;
  readonly watchers: Watchers;
  readonly rerandomize: unknown;
}

export function readReduction(
  reduction: unknown,
  column: unknown,
  options: unknown,
  open: (value: unknown, what: string, expected?: Shape) => Operand,
): ReductionCall {
  if (!REDUCTIONS.includes(reduction)) {
    const given = typeof reduction === 'string' ? `'${reduction.slice(0, 40)}'` : kindOf(reduction);
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `reduce takes 'sum', 'count', 'min' or 'max' first, not ${given}.`,
    );
  }
  checkOptions('reduce', options, [...WATCHERS, 'where', 'rerandomize']);
  const { where, rerandomize, ...watchers } = options as Watchers & {
    where?: unknown;
    rerandomize?: unknown;
  };
  checkWatchers(watchers);
  const own = open(column, 'The column to reduce');
  if (own.shape.lengths.length > 0) {
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `The column to reduce has a ${nameOf(own.shape)} in each row, where one value was expected. Take its elements apart with a circuit first.`,
    );
  }
  const operands = where === undefined ? [own] : [own, open(where, "The option 'where'", shapeOf('bool'))];
  commonLength(operands);
  return {
    operands,
    shape: shapeOf(resultTypeOf(reduction as Reduction, own.shape.scalar).name),
    watchers,
    rerandomize,
  };
}
