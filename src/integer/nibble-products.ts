/** Long multiplication in base 16, for an engine that multiplies the results of look-ups. */
import { added, type Block, ZERO } from '../lut/block.ts';
import type { BlockGraph, WideOperations } from '../lut/graph.ts';
import { times } from '../support/arrays.ts';
import type { Task } from '../support/tasks.ts';
import { type Digits, digitsOfNibble, nibblesOfDigits } from './digits.ts';
import { PendingSum } from './sums.ts';

/** A bin may hold this many nibbles from earlier bins in the place of one product. */
const NIBBLES_PER_PRODUCT = 8;

/** Digits in the clear are better left to tables, which then need no key. */
export function multipliesNibbles(graph: BlockGraph, digits: Digits): boolean {
  return graph.wide !== undefined && digits.some((digit) => graph.noise(digit) > 0);
}

/**
 * Column by column: a bin of products and earlier carries is one wide sum, which two or three bootstraps cut into a
 * nibble and its carries. The nibble joins the column's next bin.
 */
export function* multiplyNibbles(graph: BlockGraph, a: Digits, b: Digits, length: number): Task<PendingSum> {
  const wide = graph.wide as WideOperations;
  const [left, right] = [a, b].map((digits) => nibblesOfDigits(graph, digits));
  const carries = times(Math.ceil(length / 2), (): Block[] => []);
  const digits: Block[] = [];
  for (const [place, small] of carries.entries()) {
    const pairs = left.flatMap((x, i) =>
      x.max > 0 && right[place - i]?.max > 0 ? [[x, right[place - i]]] : [],
    );
    let nibble = ZERO;
    while (pairs.length + small.length > 0) {
      const products = pairs.splice(0, wide.maxProducts).map(([x, y]) => wide.product(x, y));
      const room = NIBBLES_PER_PRODUCT * (wide.maxProducts + 1 - products.length);
      const [low, ...higher] = wide.nibblesOf([...products, ...small.splice(0, room)].reduce(added, nibble));
      for (const [above, carry] of higher.entries())
        if (carry.max > 0) carries[place + 1 + above]?.push(carry);
      nibble = low;
      yield;
    }
    digits.push(...digitsOfNibble(graph, nibble));
  }
  return PendingSum.of(digits, length);
}
