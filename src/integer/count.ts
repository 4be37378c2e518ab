/** Counts of bits. Each is a sum with one small term for every four bits. */

import type { Block } from '../lut/block.ts';
import type { BlockGraph } from '../lut/graph.ts';
import { chunks } from '../support/arrays.ts';
import type { Task } from '../support/tasks.ts';
import { BASE, type Digits, masked, negatedFlag, resized, signBit } from './digits.ts';
import { all, any, anyBefore } from './flags.ts';
import { PendingSum, propagate } from './sums.ts';

/** Counts are u32. */
const COUNT_DIGITS = 16;

/** The sum of blocks, as a count. Only the digits that it can reach are worked out. */
export function* total(graph: BlockGraph, blocks: readonly Block[]): Task<Digits> {
  const largest = blocks.reduce((sum, block) => sum + block.max, 0);
  const sum = new PendingSum(largest.toString(BASE).length);
  for (const block of blocks) sum.addBlock(0, block);
  return resized(yield* propagate(graph, sum), COUNT_DIGITS);
}

/** `measure` gets the value of up to two digits, and how many bits that is. */
function perNibble(
  graph: BlockGraph,
  digits: Digits,
  measure: (value: number, bits: number) => number,
): Block[] {
  return chunks(digits, 2).map((nibble) =>
    graph.apply(nibble, (low, high = 0) => measure(low + BASE * high, 2 * nibble.length)),
  );
}

const bitLength = (value: number): number => 32 - Math.clz32(value);

export function countOnes(graph: BlockGraph, digits: Digits): Task<Digits> {
  return total(
    graph,
    perNibble(graph, digits, (value) => value.toString(2).replaceAll('0', '').length),
  );
}

/** Each nibble adds its own zeros, unless a one has come before it. */
export function countZeros(graph: BlockGraph, digits: Digits, end: 'leading' | 'trailing'): Task<Digits> {
  const zeros = perNibble(graph, digits, (value, bits) => {
    if (end === 'leading') return bits - bitLength(value);
    return value === 0 ? bits : bitLength(value & -value) - 1;
  });
  const nonZero = perNibble(graph, digits, (value) => Number(value !== 0));
  if (end === 'leading') for (const list of [zeros, nonZero]) list.reverse();
  const hasEnded = anyBefore(graph, nonZero);
  return total(
    graph,
    zeros.map((count, index) => masked(graph, count, negatedFlag(hasEnded[index]))),
  );
}

/** The place of the highest one: each nibble below the highest non-zero one adds four. Below 1 it is 0. */
export function* logarithm(
  graph: BlockGraph,
  digits: Digits,
  signed: boolean,
): Task<{ value: Digits; valid: Block }> {
  const logs = perNibble(graph, digits, (value) => Math.max(bitLength(value) - 1, 0)).reverse();
  const nonZero = perNibble(graph, digits, (value) => Number(value !== 0)).reverse();
  const isBelowTop = anyBefore(graph, nonZero);
  const terms = logs.map((log, index) =>
    graph.apply([log, isBelowTop[index]], (own, below) => (below ? 4 : own)),
  );
  const value = yield* total(graph, terms);
  const isNonZero = any(graph, digits);
  if (!signed) return { value, valid: isNonZero };
  const valid = all(graph, [isNonZero, negatedFlag(signBit(graph, digits))]);
  return { value: value.map((digit) => masked(graph, digit, valid)), valid };
}
