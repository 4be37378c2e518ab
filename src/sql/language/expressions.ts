/** A query's expressions, with names resolved and types known. Equal ones are the same object, and constants are folded. */

import { remembered } from '../../support/caches.ts';
import { partsOf } from '../graph.ts';
import { OPERATORS, type Operator } from './operators.ts';
import { type Datum, fraction, keyOf, type Type } from './values.ts';

export type AggregateName =
  | 'count'
  | 'sum'
  | 'avg'
  | 'min'
  | 'max'
  | 'var_pop'
  | 'var_samp'
  | 'stddev_pop'
  | 'stddev_samp'
  | 'percentile_cont'
  | 'percentile_disc';

export interface Aggregate {
  readonly name: AggregateName;
  readonly isDistinct?: boolean;
  readonly isDescending?: boolean;
}

export type Form =
  /** One that the query's author wrote, or that follows from those, is secret. */
  | { readonly op: 'constant'; readonly value: Datum; readonly isSecret: boolean }
  /** `table` is a place in FROM. */
  | { readonly op: 'column'; readonly table: number; readonly place: number }
  /** Its operands are what it takes from each row, which is NULL where a FILTER fails, and a percentile's fraction. */
  | ({ readonly op: 'aggregate' } & Aggregate)
  /** Something that the client reads from the answer. */
  | { readonly op: 'read'; readonly index: number }
  | { readonly op: Operator };

export type Expression = Form & {
  /** Each has a greater number than its operands. */
  readonly id: number;
  readonly type: Type;
  readonly operands: readonly Expression[];
  /** The byte of the query's text where it is first written. */
  readonly at: number;
  /** How many operators deep it is. */
  readonly depth: number;
};

export type Constant = Extract<Expression, { op: 'constant' }>;

export class Expressions {
  private readonly known = new Map<string, Expression>();

  make(form: Form, type: Type, operands: readonly Expression[] = [], at = 0): Expression {
    const data = form.op === 'constant' ? `${keyOf(form.value)} ${form.isSecret}` : JSON.stringify(form);
    return remembered(this.known, `${type} ${operands.map(({ id }) => id)} ${data}`, () => {
      const depth = operands.reduce((most, operand) => Math.max(most, operand.depth + 1), 0);
      return { ...form, id: this.known.size, type, operands, at, depth };
    });
  }

  literal(value: Datum, type: Type, at?: number): Expression {
    return this.make({ op: 'constant', value, isSecret: true }, type, [], at);
  }

  /** A constant that any query of this shape has, and so need not be hidden. */
  fixed(value: bigint | boolean | null): Expression {
    const type = value === null ? 'null' : typeof value === 'boolean' ? 'boolean' : 'integer';
    return this.make(
      { op: 'constant', value: typeof value === 'bigint' ? fraction(value) : value, isSecret: false },
      type,
    );
  }

  apply(op: Operator, type: Type, operands: readonly Expression[], at = operands[0]?.at): Expression {
    const constants = operands.filter((operand): operand is Constant => operand.op === 'constant');
    if (constants.length < operands.length) return this.make({ op }, type, operands, at);
    const value = OPERATORS[op](constants.map((constant) => constant.value));
    return this.make(
      { op: 'constant', value, isSecret: constants.some(({ isSecret }) => isSecret) },
      type,
      [],
      at,
    );
  }

  test(op: Operator, ...operands: Expression[]): Expression {
    return this.apply(op, 'boolean', operands);
  }
}

export const aggregatesIn = (roots: readonly Expression[]): Expression[] =>
  partsOf(roots).filter(({ op }) => op === 'aggregate');
