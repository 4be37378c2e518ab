/** Equality and order. */

import { added, type Block, constantBlock, scaled, ZERO } from '../lut/block.ts';
import type { BlockGraph } from '../lut/graph.ts';
import { chunks } from '../support/arrays.ts';
import { carryOut } from './carries.ts';
import { BASE, canCompare, type Digits, MAX_DIGIT, negatedFlag } from './digits.ts';
import { any } from './flags.ts';

function differences(graph: BlockGraph, a: Digits, b: Digits): Block[] {
  return a.map((digit, index) => graph.sum(digit, scaled(b[index], -1)));
}

export function equal(graph: BlockGraph, a: Digits, b: Digits): Block {
  if (b.every((digit) => digit.max === 0)) return negatedFlag(any(graph, a));
  // Two differences are zero only if their base-4 sum is. They share a bootstrap where noise allows.
  const tested = chunks(differences(graph, a, b), 2).flatMap(([low, high = ZERO]) => {
    const pair = added(low, scaled(high, BASE));
    return canCompare(graph, pair) ? [pair] : [low, high];
  });
  const unequal = tested.map((block) => graph.lookup(block, (value) => Number(value !== 0)));
  return negatedFlag(any(graph, unequal));
}

/** a < b exactly when b + (not a) carries out. Flipping the sign bits turns a signed order into an unsigned one. */
export function lessThan(graph: BlockGraph, a: Digits, b: Digits, signed: boolean): Block {
  const columns = differences(graph, b, a).map((difference) => added(difference, constantBlock(MAX_DIGIT)));
  if (signed) {
    const top = a.length - 1;
    columns[top] = graph.apply([a[top], b[top]], (x, y) => MAX_DIGIT + (y ^ 2) - (x ^ 2));
  }
  return carryOut(graph, columns);
}
