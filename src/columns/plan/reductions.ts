/**
 * The plans that bring a column down to one row. The first makes zero of every row that does not count: those that the
 * filter drops, and those that only fill a part up. It multiplies them by zero in slots, which holds whatever they were.
 * Then each round takes the rows in several windows, and gives one. For `min` and `max`, values are first mapped to
 * unsigned numbers of which the largest is wanted, so that zero is neutral there too.
 */

import { lessThan } from '../../integer/compare.ts';
import {
  type Digits,
  digitsOfNibble,
  extended,
  NIBBLE,
  nibblesOfDigits,
  select,
} from '../../integer/digits.ts';
import type { Scalar } from '../../integer/scalar.ts';
import { PendingSum, propagate } from '../../integer/sums.ts';
import type { BatchGraph } from '../../lut/batch-graph.ts';
import { added, type Block, ONE, sourceBlock, ZERO } from '../../lut/block.ts';
import { chunks, times } from '../../support/arrays.ts';
import { runNow } from '../../support/tasks.ts';
import { graphFor, type Strategy } from './circuits.ts';
import type { Plan } from './plan.ts';
import { type Boundary, makePlan } from './planner.ts';
import type { Range } from './values.ts';

export type Reduction = 'sum' | 'count' | 'min' | 'max';

/** A plan, with the range of each block that it gives. */
export interface Round {
  readonly plan: Plan;
  readonly ranges: readonly Range[];
}

/** A round's sums stay within this many values, which two bootstraps cut into nibbles, and within this error. */
const MAX_SUM_SPAN = 512;
const MAX_SUM_ERROR = 2 ** -4.5;

/** Sums go from round to round in the fine form. */
const FINE_LIMIT = 2 ** -7.5;

const BIT: Range = { min: 0, max: 1 };

function build(
  strategy: Strategy,
  ranges: readonly (Range & { isClear?: boolean })[],
  forms: Pick<Boundary, 'fineError' | 'fineLimit'>,
  write: (graph: BatchGraph, inputs: Block[]) => readonly Block[],
): Round {
  const graph = graphFor(strategy);
  const inputs = ranges.map(({ min, max, isClear = false }) => {
    const source = graph.addInput(isClear);
    return min === max ? { ...ZERO, constant: min, min, max } : sourceBlock(source, min, max);
  });
  const outputs = write(graph, inputs).map((block) => graph.merged(block));
  const boundary = {
    ...forms,
    inputPlaces: ranges.map((_, place) => place),
    rangeOf: (input: number) => ranges[input],
    outputs,
  };
  return { plan: runNow(makePlan(graph, boundary)), ranges: outputs.map(({ min, max }) => ({ min, max })) };
}

/** The values that each block of this type can take, less one. */
const largestOf = ({ bits }: Scalar): number[] =>
  times(Math.ceil(bits / 4), (block) => 2 ** Math.min(4, bits - 4 * block) - 1);

/** What maps a block to that of the unsigned number whose largest is wanted, and back: an exclusive or. */
function flipsOf(reduction: Reduction, scalar: Scalar): number[] {
  return largestOf(scalar).map((largest, block, all) => {
    const sign = scalar.signed && block === all.length - 1 ? (largest + 1) / 2 : 0;
    return reduction === 'min' ? sign ^ largest : sign;
  });
}

/** Its inputs are the column, then the filter if there is one, then a plain flag for the rows that exist if some do not. */
export function firstRound(
  reduction: Reduction,
  scalar: Scalar,
  has: { filter: boolean; gaps: boolean },
): Round {
  const largest = largestOf(scalar);
  const ranges = [
    ...largest.map((max) => ({ min: 0, max })),
    ...(has.filter ? [BIT] : []),
    ...(has.gaps ? [{ ...BIT, isClear: true }] : []),
  ];
  const isExtreme = reduction === 'min' || reduction === 'max';
  const flips = flipsOf(reduction, scalar);
  return build('whole', ranges, isExtreme ? {} : { fineLimit: FINE_LIMIT }, (graph, inputs) => {
    const keep = inputs.slice(largest.length).reduce((all, flag) => graph.product(all, flag), ONE);
    if (reduction === 'count' && scalar.bits > 1) return [keep];
    return largest.map((_, block) => {
      // In a sum, the sign bit counts negatively.
      const counted = (nibble: number): number => (nibble ^ flips[block]) - (isExtreme ? 0 : flips[block]);
      return graph.product(graph.bootstrap(inputs[block], counted), keep);
    });
  });
}

const worstError = (rounds: readonly Round[]): number =>
  Math.max(...rounds.flatMap(({ plan }) => plan.errors));

/** The ranges that hold for the outputs of all these rounds, which have as many blocks. */
export function widestRanges(rounds: readonly Round[]): Range[] {
  return rounds[0].ranges.map((_, block) => ({
    min: Math.min(...rounds.map(({ ranges }) => ranges[block].min)),
    max: Math.max(...rounds.map(({ ranges }) => ranges[block].max)),
  }));
}

/** How many windows the round after these can add: a power of two. */
export function windowsAfter(rounds: readonly Round[]): number {
  const spread = Math.max(...widestRanges(rounds).map(({ min, max }) => max - min));
  return (
    2 **
    Math.floor(
      Math.log2(Math.min((MAX_SUM_SPAN - 1) / Math.max(spread, 1), MAX_SUM_ERROR / worstError(rounds), 256)),
    )
  );
}

/**
 * Adds `count` windows, and carries once: each place of the result is a nibble plus what the two below it carry. With
 * `result`, it is the last round, and gives the digits of a number of `bits` bits, extended to that type.
 */
export function sumRound(
  before: readonly Round[],
  count: number,
  { bits, result }: { bits: number; result?: Scalar },
): Round {
  const ranges = widestRanges(before);
  const forms = { fineError: worstError(before), fineLimit: result ? undefined : FINE_LIMIT };
  return build('latency', times(count, () => ranges).flat(), forms, (graph, inputs) => {
    const places = times(Math.min(ranges.length + 2, Math.ceil(bits / 4)), (): Block[] => []);
    const windows = chunks(inputs, ranges.length);
    for (const place of ranges.keys()) {
      const nibbles = graph.nibblesOf(windows.map((window) => window[place]).reduce(added));
      for (const [above, nibble] of nibbles.entries()) places[place + above]?.push(nibble);
    }
    if (!result) return places.map((nibbles) => nibbles.reduce(added, ZERO));
    const sum = new PendingSum(Math.ceil(bits / 2));
    for (const [place, nibbles] of places.entries()) {
      for (const nibble of nibbles) {
        const isNibble = nibble.min >= 0 && nibble.max < NIBBLE;
        for (const [half, block] of (isNibble ? digitsOfNibble(graph, nibble) : [nibble]).entries())
          sum.addBlock(2 * place + half, block);
      }
    }
    return nibblesOfDigits(
      graph,
      extended(graph, runNow(propagate(graph, sum)), result.length, result.signed),
    );
  });
}

/** The larger of two windows, or just one. With `reduction`, it is the last round, and maps the result back. */
export function maxRound(strategy: Strategy, scalar: Scalar, count: number, reduction?: Reduction): Round {
  const largest = largestOf(scalar);
  const ranges = times(count, () => largest.map((max) => ({ min: 0, max }))).flat();
  return build(strategy, ranges, {}, (graph, inputs) => {
    const windows = chunks(inputs, largest.length).map(
      (nibbles): Digits => nibbles.flatMap((nibble) => digitsOfNibble(graph, nibble)),
    );
    const best = nibblesOfDigits(
      graph,
      windows.reduce((a, b) => select(graph, lessThan(graph, a, b, false), b, a)),
    );
    if (!reduction) return best;
    const flips = flipsOf(reduction, scalar);
    return best.map((nibble, block) => graph.lookup(nibble, (value) => value ^ flips[block]));
  });
}
