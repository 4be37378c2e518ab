/** Inside a circuit: the flags of the trees' conditions. Each comparison is made once, for all the trees. */
import { any, sum } from '../../integer/circuit/functions.ts';
import type { UnsignedType } from '../../integer/circuit/types.ts';
import type { Value } from '../../integer/circuit/value.ts';
import { chunks as inRuns, times } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import type { SchemeName } from '../engine.ts';
import type { Condition } from './conditions.ts';
import { blocksOf, type Chunks, cut } from './encoding.ts';

export type Flag = Value<'bool'>;
type Integer = Value<UnsignedType>;

const NIBBLES: Chunks = times(8, () => 4);

/**
 * From whether the lowest chunk is not less, and the orders of the higher ones, which are 0, 1 or 2. With the weights 1, 2, 4...,
 * n orders and the flag below them reach 2^n exactly when they are not less as a whole. That is a carry, so it is one bootstrap.
 */
function joinOrders([lowest, ...orders]: readonly Value[], fanIn: number): Flag {
  return inRuns(orders, fanIn).reduce((below: Value, run) => {
    const widened = [below, ...run].map((value) => (value as Integer).cast('u6'));
    const total = sum(widened.flatMap((value, place) => times(2 ** Math.max(0, place - 1), () => value)));
    return total
      .shr(run.length)
      .cast('u2')
      .lookup((top) => top > 0n, 'bool');
  }, lowest) as Flag;
}

export class Comparisons {
  private readonly flags = new Map<string, Flag>();
  private readonly orders = new Map<string, Value>();

  constructor(
    private readonly x: readonly Integer[],
    private readonly scheme: SchemeName,
    private readonly chunks: Chunks,
  ) {}

  get count(): number {
    return this.flags.size;
  }

  /** On columns, all the tables on one nibble share its bootstrap. */
  private orderOfNibble(input: number, place: number, value: number): Value {
    const order = (nibble: bigint): number =>
      place === 0 ? Number(nibble >= value) : 1 + Math.sign(Number(nibble) - value);
    return remembered(this.orders, `${input} ${place} ${value}`, () =>
      this.x[input]
        .shr(4 * place)
        .cast('u4')
        .lookup(order, 'u2'),
    );
  }

  private isAtLeast(input: number, key: number): Flag {
    const { x, chunks } = this;
    return remembered(this.flags, `${input} ${key}`, () => {
      if (this.scheme === 'columns')
        return joinOrders(
          cut(key, NIBBLES).map(({ value }, place) => this.orderOfNibble(input, place, value)),
          4,
        );
      if (chunks.length === 0) return x[input].ge(key);
      // The noise of inputs is taken to add up in full, which leaves room for two orders and a flag.
      return joinOrders(
        cut(key, chunks).map(({ value, start }) => x[input * blocksOf(chunks) + start + value]),
        2,
      );
    });
  }

  /** Whether the condition differs from what it is at the first key. It must have an edge. */
  hasChanged({ input, edges }: Condition): Flag {
    const stretches = inRuns(edges, 2).map(([start, end]) => {
      const hasStarted = this.isAtLeast(input, start);
      return end === undefined ? hasStarted : hasStarted.and(this.isAtLeast(input, end).not());
    });
    return stretches.length === 1 ? stretches[0] : any(stretches);
  }
}
