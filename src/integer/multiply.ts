/** Products, left as pending sums so that what is added to them shares their carries. */

import { type Block, isConstant, scaled } from '../lut/block.ts';
import type { BlockGraph } from '../lut/graph.ts';
import type { Task } from '../support/tasks.ts';
import { negateIf, type Overflowing, splitSign } from './add.ts';
import { lessThan } from './compare.ts';
import { BASE, constantDigits, constantValue, type Digits, masked, resized } from './digits.ts';
import { any, anyBefore } from './flags.ts';
import { multipliesNibbles, multiplyNibbles } from './nibble-products.ts';
import { PendingSum, propagate } from './sums.ts';

/** Past this many digits that are not zero, a constant factor costs less in base 16, where an engine has wide sums. */
const FEW_DIGITS = 3;

/** The lowest digits of a factor, rewritten as -1, 0, 1 and 2, which are smaller. */
function signedDigitsOf(factor: bigint, length: number): number[] {
  const weights: number[] = [];
  for (let rest = factor; weights.length < length && rest !== 0n; ) {
    const weight = Number((rest + 1n) & 3n) - 1;
    rest = (rest - BigInt(weight)) >> 2n;
    weights.push(weight);
  }
  return weights;
}

/** In base 4 it needs no bootstrap of its own. */
export function* multiplyByConstant(
  graph: BlockGraph,
  digits: Digits,
  factor: bigint,
  length: number,
): Task<PendingSum> {
  const weights = signedDigitsOf(factor, length);
  if (multipliesNibbles(graph, digits) && weights.filter((weight) => weight !== 0).length > FEW_DIGITS)
    return yield* multiplyNibbles(graph, digits, constantDigits(factor, length), length);
  const product = new PendingSum(length);
  for (const [shift, weight] of weights.entries()) {
    for (const [place, digit] of digits.slice(0, length - shift).entries()) {
      product.addBlock(shift + place, graph.combine([[digit, weight]]));
    }
    yield;
  }
  return product;
}

/** The same number modulo 4^length in the digits -1 to 2: add 1111... in base 4, then take one from each digit. */
function* centred(graph: BlockGraph, digits: Digits, length: number): Task<Digits> {
  const ones = (4n ** BigInt(length) - 1n) / 3n;
  const shifted = yield* propagate(graph, PendingSum.of(digits, length).addConstant(ones));
  return shifted.map((digit) => scaled(digit, 1, -1));
}

/**
 * A product of centred digits lies in [-2, 4], narrow enough to be summed as it is, where one of ordinary digits
 * takes two bootstraps, for its low and high digit. That saves about three quarters of a bootstrap a pair, and costs one a digit.
 */
function centringPays(graph: BlockGraph, a: Digits, b: Digits, length: number): boolean {
  if (graph.goal === 'latency') return false;
  const [left, right] = [a, b].map((digits) => digits.filter((digit) => digit.max - digit.min > 1).length);
  const beyond = Math.max(0, left + right - 1 - length);
  const pairs = left * right - (beyond * (beyond + 1)) / 2;
  return pairs / 2 > left + right + 2;
}

/** The lowest `length` digits of the product of two unsigned numbers. */
export function* multiply(graph: BlockGraph, a: Digits, b: Digits, length = a.length): Task<PendingSum> {
  const [knownA, knownB] = [a, b].map(constantValue);
  if (knownB !== undefined) return yield* multiplyByConstant(graph, a, knownB, length);
  if (knownA !== undefined) return yield* multiplyByConstant(graph, b, knownA, length);
  if (multipliesNibbles(graph, [...a, ...b])) return yield* multiplyNibbles(graph, a, b, length);

  const isCentred = centringPays(graph, a, b, length);
  const left = isCentred ? yield* centred(graph, a, length) : a;
  const right = isCentred ? yield* centred(graph, b, length) : b;
  const product = new PendingSum(length);
  for (const [i, x] of left.entries()) {
    for (const [j, y] of right.slice(0, length - i).entries()) {
      // In a square, this order makes (i, j) and (j, i) the same look-up.
      const pair = i <= j ? [x, y] : [y, x];
      if (isCentred || isConstant(x) || isConstant(y)) {
        product.addBlock(
          i + j,
          graph.apply(pair, (u, v) => u * v),
        );
        continue;
      }
      product.addBlock(
        i + j,
        graph.apply(pair, (u, v) => (u * v) % BASE),
      );
      if (i + j + 1 < length)
        product.addBlock(
          i + j + 1,
          graph.apply(pair, (u, v) => Math.floor((u * v) / BASE)),
        );
    }
    yield;
  }
  return product;
}

/**
 * If any two non-zero digits have places that add up to the length or more, the product overflows. If none do, it
 * is below 4^(length + 1), so one more digit tells. That is half the work of the full product.
 */
function* multiplyUnsigned(graph: BlockGraph, a: Digits, b: Digits): Task<Overflowing> {
  const { length } = a;
  const digits = yield* propagate(graph, yield* multiply(graph, a, b, length + 1));
  const amongTopOfB = anyBefore(graph, b.toReversed());
  const tooHigh = a.map((digit, place) => masked(graph, digit, amongTopOfB[place]));
  return { value: resized(digits, length), overflow: any(graph, [...tooHigh, digits[length]]) };
}

export function* multiplyOverflowing(
  graph: BlockGraph,
  a: Digits,
  b: Digits,
  signed: boolean,
): Task<Overflowing> {
  if (!signed) return yield* multiplyUnsigned(graph, a, b);
  const left = yield* splitSign(graph, a);
  const right = yield* splitSign(graph, b);
  const magnitude = yield* multiplyUnsigned(graph, left.magnitude, right.magnitude);
  const isNegative = graph.apply([left.sign, right.sign], (x, y) => x ^ y);

  // The largest magnitude is 0111... in binary for a positive product, and 1000... for a negative one.
  const largestPositive = constantDigits((1n << BigInt(2 * a.length - 1)) - 1n, a.length);
  const limit = largestPositive.map(
    (digit): Block => graph.lookup(isNegative, (flip) => (flip ? 3 - digit.min : digit.min)),
  );
  return {
    value: yield* negateIf(graph, magnitude.value, isNegative),
    overflow: any(graph, [magnitude.overflow, lessThan(graph, limit, magnitude.value, false)]),
  };
}
