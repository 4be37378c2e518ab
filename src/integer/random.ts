/** Random values, from blocks that the device draws. */

import type { BlockGraph } from '../lut/graph.ts';
import { bitLength } from '../support/modular.ts';
import type { Task } from '../support/tasks.ts';
import { type Digits, resized } from './digits.ts';
import { multiplyByConstant } from './multiply.ts';
import { propagate } from './sums.ts';

/** Scaling a draw this many bits longer than the bound leaves it within 2^-64 of uniform, in statistical distance. */
const SPARE_BITS = 64;

const isPowerOfTwo = (value: bigint): boolean => (value & (value - 1n)) === 0n;

/** The digits of the greatest value below the bound. */
export const digitsBelow = (bound: bigint): number => Math.ceil(bitLength(bound - 1n) / 2);

/** How many random bits a value below this bound takes. */
export function bitsForBound(bound: bigint): number {
  return isPowerOfTwo(bound) ? bitLength(bound - 1n) : 2 * digitsBelow(bound) + SPARE_BITS;
}

/** Reads `bitsForBound` drawn bits as a fraction, and gives the whole part of that times the bound. */
export function* scaleBelow(graph: BlockGraph, drawn: Digits, bound: bigint, length: number): Task<Digits> {
  if (isPowerOfTwo(bound)) return resized(drawn, length);
  const product = yield* multiplyByConstant(graph, drawn, bound, drawn.length + digitsBelow(bound));
  return resized((yield* propagate(graph, product)).slice(drawn.length), length);
}
