/**
 * The plans that bring a column down to one row. The first gives each total's blocks, with zero in every row that does not
 * count. Then each round takes one total's rows in several windows, and gives one. For `min` and `max`, values are first
 * mapped to unsigned numbers of which the largest is wanted, so that zero is neutral there too.
 */

import { carryOut } from '../../integer/carries.ts';
import { lessThan } from '../../integer/compare.ts';
import {
  canCompare,
  type Digits,
  digitsOfNibble,
  NIBBLE,
  negatedFlag,
  nibblesOfDigits,
  select,
} from '../../integer/digits.ts';
import type { Scalar } from '../../integer/scalar.ts';
import type { BatchGraph } from '../../lut/batch-graph.ts';
import {
  added,
  type Block,
  constantBlock,
  scaled,
  sourceBlock,
  spanOf,
  within,
  ZERO,
} from '../../lut/block.ts';
import { chunks, times } from '../../support/arrays.ts';
import { invariant } from '../../support/errors.ts';
import { runNow } from '../../support/tasks.ts';
import { STORED_ERROR } from '../core/parameters.ts';
import { secureBounds } from './bounds.ts';
import { graphFor, type Strategy } from './circuits.ts';
import type { Plan } from './plan.ts';
import { type Boundary, makePlan } from './planner.ts';
import { resultTypeOf, type Total } from './totals.ts';
import type { Range } from './values.ts';

/** A plan, with the range of each block that it gives. */
export interface Round {
  readonly plan: Plan;
  readonly ranges: readonly Range[];
}

/** A total between two rounds, in the fine form: the range of each of its blocks, and a bound on their errors. */
export interface Subtotal extends Pick<Total, 'reduction' | 'scalar'> {
  readonly ranges: readonly Range[];
  readonly error: number;
}

/** A round's sums stay within this many values, which two bootstraps cut into nibbles. */
const MAX_SUM_SPAN = 512;

/** And within one of these errors. The larger may let a round add twice as many windows, but leaves more to the next. */
export const SUM_ERRORS = [2 ** -4.5, 2 ** -4.25];

/** A table of 32 entries has only the lower order, and so takes a sum with at most this error. */
const MAX_DIRECT_ERROR = 2 ** -7;

/** The most windows that a round adds. */
const MAX_WINDOWS = 256;

/** The most error of a subtotal. */
const FINE_LIMIT = 2 ** -7.5;

type Forms = Pick<Boundary, 'fineError' | 'fineLimit' | 'laterError'>;

/** The last round's outputs are stored, and then stored again when they are put in their terms' columns. */
function finalForm(): Forms {
  const { storing, operations } = secureBounds();
  return { laterError: storing + operations.laneNoise };
}

function build(
  strategy: Strategy,
  ranges: readonly (Range & { isClear?: boolean })[],
  forms: Forms,
  write: (graph: BatchGraph, inputs: Block[]) => readonly Block[],
): Round {
  const graph = graphFor(strategy);
  const inputs = ranges.map(({ min, max, isClear = false }) => {
    const source = graph.addInput(isClear);
    return min === max ? constantBlock(min) : sourceBlock(source, min, max);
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
function flipsOf({ reduction, scalar }: Pick<Total, 'reduction' | 'scalar'>): number[] {
  return largestOf(scalar).map((largest, block, all) => {
    const sign = scalar.signed && block === all.length - 1 ? (largest + 1) / 2 : 0;
    return reduction === 'min' ? sign ^ largest : sign;
  });
}

/** `result` of the block where the flag is 1, and else zero. The flag is the lowest bit, where its error weighs least. */
const maskedLookup = (
  graph: BatchGraph,
  block: Block,
  flag: Block,
  result: (value: number) => number,
): Block => graph.bootstrap(added(scaled(block, 2), flag), (both) => (both & 1 ? result(both >> 1) : 0));

/**
 * Its inputs are the `inputCount` blocks that the totals name, and then a plain flag for the rows that exist, which it reads
 * only with `hasGaps`. In the other rows every input must be zero, except a masked value in the strategy 'whole': a product
 * with zero clears whatever it was. Its outputs are the blocks of the sums, and then those of the extremes.
 */
export function firstRound(
  strategy: Strategy,
  totals: readonly Total[],
  inputCount: number,
  hasGaps: boolean,
): Round {
  const ranges = times(inputCount + 1, (place) => ({ min: 0, max: 1, isClear: place === inputCount }));
  for (const { scalar, value } of totals)
    if (value !== undefined)
      for (const [block, max] of largestOf(scalar).entries()) ranges[value + block].max = max;
  return build(strategy, ranges, { fineLimit: FINE_LIMIT }, (graph, inputs) => {
    const flagAt = (place: number): Block => graph.bootstrap(inputs[place], (flag) => flag);
    const isGap = hasGaps ? negatedFlag(inputs[inputCount]) : ZERO;
    const blocks = totals.map((total) => {
      const { reduction, value, mask } = total;
      if (value === undefined) return [flagAt(mask as number)];
      return flipsOf(total).map((flip, block) => {
        const input = inputs[value + block];
        // In a sum, the sign bit counts negatively.
        const counted = (nibble: number): number => (nibble ^ flip) - (reduction === 'sum' ? flip : 0);
        if (mask === undefined) {
          const filled = added(input, scaled(isGap, reduction === 'sum' ? 0 : flip));
          return graph.bootstrap(within(filled, 0, input.max), counted);
        }
        return strategy === 'whole'
          ? graph.product(graph.bootstrap(input, counted), flagAt(mask))
          : maskedLookup(graph, input, inputs[mask], counted);
      });
    });
    return [true, false].flatMap((isSum) =>
      blocks.filter((_, index) => (totals[index].reduction === 'sum') === isSum).flat(),
    );
  });
}

const errorOfWindow = ({ error }: Subtotal): number => error + secureBounds().operations.laneNoise;

/** How many windows of this sum a round can add within this error: a power of two. */
export function windowsOf(subtotal: Subtotal, maxError: number): number {
  const spread = Math.max(1, ...subtotal.ranges.map(({ min, max }) => max - min));
  return (
    2 **
    Math.floor(
      Math.log2(Math.min((MAX_SUM_SPAN - 1) / spread, maxError / errorOfWindow(subtotal), MAX_WINDOWS)),
    )
  );
}

/**
 * As `nibblesOf`, but never by one table of 32 entries. The lowest nibble comes from a cyclic table of 16, which can have the
 * higher order, and the next look-up divides the sum's error by 16.
 */
function cleanNibblesOf(graph: BatchGraph, sum: Block): Block[] {
  if (spanOf(sum) <= NIBBLE || spanOf(sum) > 2 * NIBBLE) return graph.nibblesOf(sum);
  return graph.nibblesOf({ ...sum, max: sum.min + 2 * NIBBLE });
}

/** Each place becomes its lowest nibble, plus what the two below it carry. Places from `length` on are dropped. */
function carriedOnce(graph: BatchGraph, sums: readonly Block[], length: number, isNoisy = false): Block[] {
  const places = times(Math.min(sums.length + 2, length), () => ZERO);
  for (const [place, sum] of sums.entries()) {
    const nibbles = isNoisy ? cleanNibblesOf(graph, sum) : graph.nibblesOf(sum);
    for (const [above, nibble] of nibbles.slice(0, length - place).entries())
      places[place + above] = added(places[place + above], nibble);
  }
  return places;
}

/** The same number modulo 16^length, with no place that can be negative. */
function withoutSigns(sums: readonly Block[], length: number): Block[] {
  const least = sums.reduceRight((total, { min }) => (total << 4n) + BigInt(min), 0n);
  return times(length, (place) => {
    const sum = sums[place] ?? ZERO;
    return scaled(sum, 1, Number(BigInt.asUintN(4, least >> BigInt(4 * place))) - sum.min);
  });
}

/** Each place plus the carry into it, so that its lowest nibble is the number's. */
function withCarries(graph: BatchGraph, sums: readonly Block[]): Block[] {
  let places = sums;
  // Up to two nibbles' worth in each place, every carry is 0 or 1.
  while (places.some(({ max }) => max > 2 * (NIBBLE - 1))) places = carriedOnce(graph, places, sums.length);
  invariant(
    places.every((place) => canCompare(graph, place)),
    'a place is too noisy to carry from',
  );
  // `carryOut` takes columns in base 4, and joins each two. With zero as the higher one, it works in base 16.
  const columns = places.flatMap((place) => [place, ZERO]);
  const totals: Block[] = [];
  for (const [index, place] of places.entries()) {
    const carry =
      graph.goal === 'latency' && index > 1
        ? carryOut(graph, columns.slice(0, 2 * index))
        : graph.lookup(totals[index - 1] ?? ZERO, (total) => Number(total >= NIBBLE));
    totals.push(graph.sum(place, carry));
  }
  return totals;
}

/**
 * Its inputs are the sums of `count` windows, and it carries once. The whole sum has at most `length` nibbles. The last
 * round carries all the way, and gives the result's blocks.
 */
export function sumRound(
  strategy: Strategy,
  subtotal: Subtotal,
  count: number,
  length: number,
  isLast: boolean,
): Round {
  const { scalar, ranges } = subtotal;
  const summed = ranges.map(({ min, max }) => ({ min: count * min, max: count * max }));
  const fineError = count * errorOfWindow(subtotal);
  const isNoisy = fineError > MAX_DIRECT_ERROR;
  const forms = { fineError, ...(isLast ? finalForm() : { fineLimit: FINE_LIMIT }) };
  return build(strategy, summed, forms, (graph, sums) => {
    if (!isLast) {
      const places = carriedOnce(graph, sums, length, isNoisy);
      return places.slice(0, places.findLastIndex(({ min, max }) => min < max) + 1);
    }
    const totals = withCarries(graph, carriedOnce(graph, withoutSigns(sums, length), length, isNoisy));
    // In a ripple, a nibble shares its carry's bootstrap. Otherwise it has its own, and may as well have the cleaner table.
    const nibbles = totals.map((total) =>
      strategy === 'latency'
        ? cleanNibblesOf(graph, total)[0]
        : graph.lookup(total, (value) => value % NIBBLE),
    );
    return largestOf(resultTypeOf('sum', scalar)).map((largest, block) => {
      if (block < length) return graph.lookup(nibbles[block], (nibble) => nibble & largest);
      return scalar.signed ? graph.lookup(nibbles[length - 1], (nibble) => (nibble & 8 ? largest : 0)) : ZERO;
    });
  });
}

/** Compares every two windows at once, and keeps the first that none exceeds. It is as deep for eight as for three. */
function roundRobin(graph: BatchGraph, windows: readonly Block[][], flips: readonly number[]): Block[] {
  const digits = windows.map((nibbles) => digitsOf(graph, nibbles));
  const isLess = digits.map((own, index) =>
    digits.slice(0, index).map((earlier) => lessThan(graph, earlier, own, false)),
  );
  const kept = windows.map((nibbles, index) => {
    const wins = [...isLess[index], ...isLess.slice(index + 1).map((later) => negatedFlag(later[index]))];
    const isBest = graph.lookup(wins.reduce(added), (count) => Number(count === wins.length));
    return nibbles.map((nibble, block) =>
      maskedLookup(graph, nibble, isBest, (value) => value ^ flips[block]),
    );
  });
  return windows[0].map(({ max }, block) => within(kept.map((own) => own[block]).reduce(added), 0, max));
}

const digitsOf = (graph: BatchGraph, nibbles: readonly Block[]): Digits =>
  nibbles.flatMap((nibble) => digitsOfNibble(graph, nibble));

/** The largest of `count` windows, which are its inputs one after another. The last round maps the result back. */
export function maxRound(strategy: Strategy, subtotal: Subtotal, count: number, isLast: boolean): Round {
  const largest = largestOf(subtotal.scalar);
  const ranges = times(count, () => largest.map((max) => ({ min: 0, max }))).flat();
  const flips = flipsOf(subtotal).map((flip) => (isLast ? flip : 0));
  const forms = { fineError: subtotal.error, ...(isLast ? finalForm() : { fineLimit: STORED_ERROR }) };
  return build(strategy, ranges, forms, (graph, inputs) => {
    const windows = chunks(inputs, largest.length);
    if (count > 2) return roundRobin(graph, windows, flips);
    const best = windows
      .map((nibbles) => digitsOf(graph, nibbles))
      .reduce((a, b) => select(graph, lessThan(graph, a, b, false), b, a));
    return nibblesOfDigits(graph, best).map((nibble, block) =>
      flips[block] ? graph.lookup(nibble, (value) => value ^ flips[block]) : nibble,
    );
  });
}
