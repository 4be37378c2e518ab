/** Additions that report what they carry out, and changes of sign. */

import { type Block, ZERO } from '../lut/block.ts';
import type { BlockGraph } from '../lut/graph.ts';
import type { Task } from '../support/tasks.ts';
import { type Digits, extended, MAX_DIGIT, signBit } from './digits.ts';
import { PendingSum, propagate } from './sums.ts';

export interface Overflowing {
  readonly value: Digits;
  /** Whether the true result differs from `value`. */
  readonly overflow: Block;
}

export interface Addition {
  readonly a: Digits;
  readonly b: Digits;
  /** A flag that is added or subtracted along with `b`. */
  readonly carry?: Block;
  readonly subtracts: boolean;
  readonly signed: boolean;
}

/** Works one digit wider, where the true result always fits, and compares that digit with what it should be. */
export function* addOverflowing(graph: BlockGraph, addition: Addition): Task<Overflowing> {
  const { a, b, carry = ZERO, subtracts, signed } = addition;
  const wide = (digits: Digits): Digits => extended(graph, digits, a.length + 1, signed);
  const sum = PendingSum.of(wide(b)).addBlock(0, carry);
  if (subtracts) sum.negate();
  const digits = yield* propagate(graph, sum.addDigits(wide(a)));
  const value = digits.slice(0, -1);
  const extra = digits[a.length];
  const overflow = signed
    ? graph.apply([extra, signBit(graph, value)], (top, sign) => Number(top !== MAX_DIGIT * sign))
    : graph.lookup(extra, (top) => Number(top !== 0));
  return { value, overflow };
}

/** Minus the number where the flag is 1: its bits flipped, plus one. */
export function negateIf(graph: BlockGraph, digits: Digits, flag: Block): Task<Digits> {
  const flipped = digits.map((digit) =>
    graph.apply([digit, flag], (value, flip) => (flip ? MAX_DIGIT - value : value)),
  );
  return propagate(graph, PendingSum.of(flipped).addBlock(0, flag));
}

/** A signed number's sign, and its magnitude as an unsigned number. */
export function* splitSign(graph: BlockGraph, digits: Digits): Task<{ sign: Block; magnitude: Digits }> {
  const sign = signBit(graph, digits);
  return { sign, magnitude: yield* negateIf(graph, digits, sign) };
}
