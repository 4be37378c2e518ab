/** Any function of up to four digits, from the table of its results. */

import { added, type Block, spanOf, within } from '../lut/block.ts';
import type { BlockGraph } from '../lut/graph.ts';
import { times } from '../support/arrays.ts';
import { highPart, lowDigit } from './carries.ts';
import { type Digits, masked, NIBBLE } from './digits.ts';
import { exclusiveSum } from './flags.ts';

export const MAX_TABLE_DIGITS = 4;

/**
 * A function of two blocks of up to 16 values each, with results below 16, in one bootstrap for each value of `high`.
 *
 * In a wide table, adding 16 to `low` can negate the result. So with d_h half the change in the function from high = h - 1 to h, one
 * bootstrap gives +d_h(low) if high >= h and -d_h(low) if not. These telescope: added to the mean of the first
 * and last rows, they leave the row that `high` names. Undefined if the profile cannot take such tables or their sum.
 */
function lookupPair(
  graph: BlockGraph,
  low: Block,
  high: Block,
  result: (low: number, high: number) => number,
): Block | undefined {
  if (!graph.profile.isNegacyclic) return undefined;
  const rows = times(spanOf(high), (row) =>
    times(spanOf(low), (column) => result(low.min + column, high.min + row)),
  );
  const entry = (row: number, value: number): number => rows[row][Math.min(value - low.min, spanOf(low) - 1)];
  let sum = graph.bootstrap(low, (value) => (entry(0, value) + entry(rows.length - 1, value)) / 2);
  for (let row = 1; row < rows.length; row++) {
    const flip = graph.bootstrap(high, (value) => (value - high.min >= row ? 0 : NIBBLE));
    const change = (value: number): number => (entry(row, value) - entry(row - 1, value)) / 2;
    const signed = (value: number): number =>
      value - low.min < NIBBLE ? change(value) : -change(value - NIBBLE);
    sum = added(sum, graph.bootstrap(graph.sum(low, flip), signed));
  }
  return graph.fits(sum) ? within(sum, Math.min(...rows.flat()), Math.max(...rows.flat())) : undefined;
}

/** The same for results below 4, under any profile: every row is looked up, and all but the one named are masked. */
function selectRow(
  graph: BlockGraph,
  low: Block,
  high: Block,
  result: (low: number, high: number) => number,
): Block {
  const rows = times(spanOf(high), (offset) => {
    const row = high.min + offset;
    const isNamed = graph.lookup(high, (value) => Number(value === row));
    return masked(
      graph,
      graph.lookup(low, (value) => result(value, row)),
      isNamed,
    );
  });
  return exclusiveSum(graph, rows);
}

/** `length` digits of `result`, which is given the value of each block. */
export function lookupTable(
  graph: BlockGraph,
  blocks: Digits,
  length: number,
  result: (values: number[]) => bigint,
): Digits {
  const bitsAt = (values: number[], place: number, count: number): number =>
    Number(BigInt.asUintN(count, result(values) >> BigInt(2 * place)));

  const combinations = blocks.reduce((product, block) => product * spanOf(block), 1);
  if (combinations <= NIBBLE) {
    return times(length, (place) => graph.apply(blocks, (...values) => bitsAt(values, place, 2)));
  }
  const low = graph.pack(blocks.slice(0, 2));
  const high = graph.pack(blocks.slice(2));
  const bitsOfPair = (place: number, count: number) => (x: number, y: number) =>
    bitsAt([...low.unpack(x), ...high.unpack(y)], place, count);
  const digits: Block[] = [];
  while (digits.length < length) {
    const place = digits.length;
    const count = Math.min(2, length - place);
    const nibble = lookupPair(graph, low.packed, high.packed, bitsOfPair(place, 2 * count));
    if (nibble) digits.push(...[lowDigit, highPart].slice(0, count).map((part) => part(graph, nibble)));
    else digits.push(selectRow(graph, low.packed, high.packed, bitsOfPair(place, 2)));
  }
  return digits;
}
