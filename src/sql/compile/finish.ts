/** How the client turns what it decrypts into rows. It is sealed in the query, and comes back with the answer. */
import { partsOf } from '../graph.ts';
import type { Expression, Expressions } from '../language/expressions.ts';
import type { Operator } from '../language/operators.ts';
import type { Statement } from '../language/statement.ts';
import type { Datum, Type } from '../language/values.ts';
import type { Coding } from './operand.ts';

/** A candidate is what may become a row of the answer: a group, a place at the top, or a row of the table. */
export type Reading =
  /** Element `index` of the `stride` that the field has for each candidate. */
  | {
      readonly from: 'field';
      readonly field: string;
      readonly stride: number;
      readonly index: number;
      readonly coding: Coding;
    }
  /** A key, which has each of its values for `stride` groups in a row. */
  | { readonly from: 'group'; readonly values: readonly Datum[]; readonly stride: number }
  /** The number of the table's rows. */
  | { readonly from: 'rows' };

/** Operands are places among the steps before. */
export type Step =
  | { readonly op: 'constant'; readonly value: Datum }
  | { readonly op: 'read'; readonly type: Type; readonly reading: Reading }
  | { readonly op: Operator; readonly operands: readonly number[] };

export interface Finish {
  /** Undefined if every row of the table is one. */
  readonly candidates?: number;
  readonly steps: readonly Step[];
  /** The candidates for which this step is true are the rows. */
  readonly keep: number;
  readonly items: readonly { readonly name: string; readonly type: Type; readonly step: number }[];
  readonly isDistinct: boolean;
  readonly order: readonly {
    readonly step: number;
    readonly isDescending: boolean;
    readonly hasNullsFirst: boolean;
  }[];
  readonly offset: number;
  readonly limit?: number;
}

export class Finisher {
  private readonly readings: Reading[] = [];

  constructor(private readonly expressions: Expressions) {}

  read(type: Type, reading: Reading): Expression {
    return this.expressions.make({ op: 'read', index: this.readings.push(reading) - 1 }, type);
  }

  readField(type: Type, field: string, coding: Coding = {}): Expression {
    return this.read(type, { from: 'field', field, stride: 1, index: 0, coding });
  }

  /** NULL unless `condition` is true. */
  only(condition: Expression, value: Expression): Expression {
    return this.expressions.apply('if', value.type, [condition, value, this.expressions.fixed(null)]);
  }

  /** `translate` gives what stands for each of the statement's expressions, in terms of readings. */
  finish(
    {
      items,
      order,
      isDistinct,
      offset,
      limit,
    }: Pick<Statement, 'items' | 'order' | 'isDistinct' | 'offset' | 'limit'>,
    translate: (expression: Expression) => Expression,
    keep: Expression,
    candidates?: number,
  ): Finish {
    const roots = [...items, ...order].map(({ expression }) => translate(expression));
    const used = partsOf([keep, ...roots]);
    const places = new Map(used.map((expression, place) => [expression, place]));
    const placeOf = (expression: Expression): number => places.get(expression) as number;
    const steps = used.map((expression): Step => {
      if (expression.op === 'constant') return { op: 'constant', value: expression.value };
      if (expression.op === 'read')
        return { op: 'read', type: expression.type, reading: this.readings[expression.index] };
      return { op: expression.op as Operator, operands: expression.operands.map(placeOf) };
    });
    return {
      candidates,
      steps,
      keep: placeOf(keep),
      items: items.map(({ name, expression }, index) => ({
        name,
        type: expression.type,
        step: placeOf(roots[index]),
      })),
      isDistinct,
      order: order.map(({ isDescending, hasNullsFirst }, index) => ({
        step: placeOf(roots[items.length + index]),
        isDescending,
        hasNullsFirst,
      })),
      offset,
      limit,
    };
  }
}
