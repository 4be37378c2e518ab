/**
 * How a vector lies in slots. One that fits a ciphertext is padded with zeros to a power of two, its period, and
 * repeated to fill the slots. So a sum ends up whole in every slot, and a vector of length 1 goes with any other. A
 * longer vector is cut into parts, of which only the last has padding.
 */

import { times } from '../../support/arrays.ts';
import { elementAt, type Numeric, type Vector, whole } from '../circuit/semantics/numbers.ts';
import type { SchemeName } from '../core/parameters.ts';

export function slotCountOf({ scheme }: { scheme: SchemeName }, degree: number): number {
  return scheme === 'bfv' ? degree : degree / 2;
}

export class Layout {
  readonly period: number;
  readonly parts: number;

  constructor(
    readonly length: number,
    slotCount: number,
  ) {
    this.period = Math.min(slotCount, 2 ** Math.ceil(Math.log2(length)));
    this.parts = Math.ceil(length / this.period);
  }

  hasPadding(part: number): boolean {
    return (part + 1) * this.period > this.length;
  }

  /** One period of a part's slots. */
  slotsOf(vector: Vector, part: number): Vector {
    const first = part * this.period;
    return gathered(vector, this.period, (slot) => (first + slot < this.length ? first + slot : undefined));
  }
}

/** Slot s holds the element at `indexOf(s)`, or zero if that is undefined. */
export function gathered(
  { re, im }: Vector,
  period: number,
  indexOf: (slot: number) => number | undefined,
): Vector {
  const zero = whole(0, re[0]);
  const pick = (list: readonly Numeric[]): Numeric[] =>
    times(period, (slot) => {
      const index = indexOf(slot);
      return index === undefined ? zero : elementAt(list, index);
    });
  return { length: period, re: pick(re), im: im && pick(im) };
}
