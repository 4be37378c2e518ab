/** Shifts, rotations and slices by amounts that are known while planning. Even amounts only rename digits. */

import { type Block, ZERO } from '../lut/block.ts';
import type { BlockGraph } from '../lut/graph.ts';
import { modulo, times } from '../support/arrays.ts';
import type { Digits } from './digits.ts';

/** `length` digits, from bit `start` on, of the endless number whose digits `digitAt` gives. */
function window(graph: BlockGraph, length: number, start: number, digitAt: (place: number) => Block): Digits {
  const first = Math.floor(start / 2);
  return times(length, (index) => {
    const low = digitAt(first + index);
    if (start % 2 === 0) return low;
    return graph.apply([low, digitAt(first + index + 1)], (x, y) => (x >> 1) | ((y & 1) << 1));
  });
}

export function shiftLeft(graph: BlockGraph, digits: Digits, bits: number): Digits {
  return window(graph, digits.length, -bits, (place) => digits[place] ?? ZERO);
}

/** `fill` is the digit that comes in from above. */
export function shiftRight(graph: BlockGraph, digits: Digits, bits: number, fill: Block): Digits {
  return window(graph, digits.length, bits, (place) => digits[place] ?? fill);
}

/** A negative amount rotates to the left. */
export function rotateRight(graph: BlockGraph, digits: Digits, bits: number): Digits {
  return window(graph, digits.length, bits, (place) => digits[modulo(place, digits.length)]);
}

/** Bits `from` up to but not including `to`, moved down to bit 0, with zeros above. */
export function bitSlice(graph: BlockGraph, digits: Digits, from: number, to: number): Digits {
  return shiftRight(graph, digits, from, ZERO).map((digit, place) => {
    const kept = Math.min(Math.max(to - from - 2 * place, 0), 2);
    return graph.lookup(digit, (value) => value % 2 ** kept);
  });
}
