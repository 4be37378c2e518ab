/** Quotients and remainders. */

import { type Block, ZERO } from '../lut/block.ts';
import type { BlockGraph } from '../lut/graph.ts';
import { bitLength } from '../support/modular.ts';
import type { Task } from '../support/tasks.ts';
import { addOverflowing, negateIf, splitSign } from './add.ts';
import { constantValue, type Digits, negatedFlag, resized, select, valueOfDigits } from './digits.ts';
import { anyBefore } from './flags.ts';
import { multiplyByConstant } from './multiply.ts';
import { bitSlice, shiftLeft } from './shift.ts';
import { propagate } from './sums.ts';

export interface Division {
  readonly quotient: Digits;
  readonly remainder: Digits;
}

/**
 * Restoring division, a bit at a time. The remainder grows by one digit every two bits, and only that many digits
 * are subtracted; one flag stands for the rest of the divisor. A zero divisor always fits, and leaves all ones.
 */
function* divideByVariable(graph: BlockGraph, dividend: Digits, divisor: Digits): Task<Division> {
  const widened = resized(divisor, divisor.length + 1);
  const multiples = [shiftLeft(graph, widened, 1), widened].map((digits) => ({
    digits,
    amongTop: anyBefore(graph, digits.toReversed()),
  }));
  const quotient: Block[] = [];
  let remainder: Digits = [];
  for (const next of dividend.toReversed()) {
    remainder = [next, ...remainder];
    const { length } = remainder;
    const bits: Block[] = [];
    for (const { digits, amongTop } of multiples) {
      const a = [...remainder, ZERO];
      const b = [...digits.slice(0, length), amongTop[digits.length - length]];
      const difference = yield* addOverflowing(graph, { a, b, subtracts: true, signed: false });
      remainder = select(graph, difference.overflow, remainder, difference.value);
      bits.push(negatedFlag(difference.overflow));
      yield;
    }
    const [high, low] = bits;
    quotient.push(graph.apply([low, high], (x, y) => x + 2 * y));
  }
  return { quotient: quotient.reverse(), remainder };
}

/**
 * With m = ceil(4^shift / divisor), floor(x m / 4^shift) is the quotient as long as x times the excess of
 * m * divisor over 4^shift stays below 4^shift. Returns the least such shift.
 */
function findReciprocal(largest: bigint, divisor: bigint): { multiplier: bigint; shift: number } {
  for (let shift = 0, scale = 1n; ; shift++, scale *= 4n) {
    const multiplier = (scale + divisor - 1n) / divisor;
    if (largest * (multiplier * divisor - scale) < scale) return { multiplier, shift };
  }
}

function* divideByConstant(graph: BlockGraph, dividend: Digits, divisor: bigint): Task<Division> {
  const { length } = dividend;
  if ((divisor & (divisor - 1n)) === 0n) {
    const bits = bitLength(divisor) - 1;
    return {
      quotient: bitSlice(graph, dividend, bits, 2 * length),
      remainder: bitSlice(graph, dividend, 0, bits),
    };
  }
  const largest = valueOfDigits(dividend.map((digit) => digit.max));
  const { multiplier, shift } = findReciprocal(largest, divisor);
  const productLength = shift + Math.ceil(bitLength(largest / divisor) / 2);
  const product = yield* propagate(
    graph,
    yield* multiplyByConstant(graph, dividend, multiplier, productLength),
  );
  const quotient = resized(product.slice(shift), length);

  // The remainder is below the divisor, so its higher digits need no working out.
  const taken = yield* multiplyByConstant(graph, quotient, divisor, Math.ceil(bitLength(divisor) / 2));
  return {
    quotient,
    remainder: resized(yield* propagate(graph, taken.negate().addDigits(dividend)), length),
  };
}

export function divideUnsigned(graph: BlockGraph, dividend: Digits, divisor: Digits): Task<Division> {
  const known = constantValue(divisor);
  return known ? divideByConstant(graph, dividend, known) : divideByVariable(graph, dividend, divisor);
}

/** Truncates toward zero, so the remainder has the dividend's sign. */
export function* divideSigned(graph: BlockGraph, dividend: Digits, divisor: Digits): Task<Division> {
  const top = yield* splitSign(graph, dividend);
  const bottom = yield* splitSign(graph, divisor);
  const { quotient, remainder } = yield* divideUnsigned(graph, top.magnitude, bottom.magnitude);
  const signsDiffer = graph.apply([top.sign, bottom.sign], (x, y) => x ^ y);
  return {
    quotient: yield* negateIf(graph, quotient, signsDiffer),
    remainder: yield* negateIf(graph, remainder, top.sign),
  };
}
