/** From expressions on one row to the server's formulas. */

import { MAX_COLUMN_BITS } from '../../format/table.ts';
import { remembered } from '../../support/caches.ts';
import { magnitude, powerOfTen } from '../../support/decimal.ts';
import { partsOf } from '../graph.ts';
import type { Constant, Expression } from '../language/expressions.ts';
import { columnOf, valuesOfColumn } from '../language/scope.ts';
import type { Typing } from '../language/typing.ts';
import { compare, type Datum, type Fraction, gcd, placesOf, sortedSet } from '../language/values.ts';
import type { Builder } from '../plan/builder.ts';
import { type Formula, isFalse, isTrue } from '../plan/formulas.ts';
import { textToInteger, typeOfWidth, widthOf } from '../tables/cells.ts';
import { bitsOf } from '../tables/layout.ts';
import { isEqual, isWithin } from './bounds.ts';
import { bytesIn, literalOf, type Operand, type Truth, truthOf } from './operand.ts';

/** A text that is a result of CASE shows its length in steps of this many bits. */
const TEXT_STEP = 64;

/** With fewer rows for each code, a column of numbers may have few values only because it is short. */
const ROWS_PER_CODE = 16;

/** A little more than the widest column. A wider division would take minutes to plan. */
const MAX_DIVIDED_BITS = 288;

const isNull = (expression: Expression): boolean =>
  expression.type === 'null' || (expression.op === 'constant' && expression.value === null);

/** Whether the server could not compute it exactly. */
export const isForClient = ({ op, operands }: Expression): boolean =>
  op === 'round' || op === 'sqrt' || (op === 'divide' && operands[1].op !== 'constant');

export class Lowering {
  private readonly operands = new Map<Expression, Operand>();
  private readonly truths = new Map<Expression, Truth>();

  /** `scanned` is a place in FROM. In an outer join, the other table's columns are NULL unless `matched`. */
  constructor(
    readonly typing: Typing,
    readonly builder: Builder,
    private readonly scanned = 0,
    private readonly matched = builder.yes,
  ) {}

  /** Each use of a literal is encrypted anew, so the server cannot see that two are equal. */
  operand(expression: Expression): Operand {
    if (isNull(expression))
      return { value: this.builder.zero, scale: 1n, present: this.builder.no, isZeroIfNull: true };
    if (expression.op === 'constant') return this.constant(expression);
    return remembered(this.operands, expression, () => this.lower(expression));
  }

  relyOn(column: Expression, needsDictionary: boolean): void {
    if (column.op === 'column')
      this.builder.relyOn(Number(column.table !== this.scanned), column.place, needsDictionary);
  }

  truth(expression: Expression): Truth {
    return remembered(this.truths, expression, () => this.decide(expression));
  }

  /** Numbers over one scale, which is the least that serves all. */
  aligned(
    expressions: readonly Expression[],
  ): [values: Formula[], common: Pick<Operand, 'scale' | 'isScaleSecret'>] {
    const { builder } = this;
    const operands = expressions.map((each) => this.operand(each));
    const scale = operands.reduce((all, own) => (all * own.scale) / gcd(all, own.scale), 1n);
    const isScaleSecret = operands.some((operand) => operand.isScaleSecret);
    const values = operands.map(({ value, scale: own }, index) => {
      const expression = expressions[index];
      if (isNull(expression)) return value;
      if (expression.op === 'constant' && typeof expression.value === 'object')
        return this.constant(expression, scale).value;
      return isScaleSecret
        ? builder.make('multiply', value, literalOf(builder, scale / own))
        : builder.times(value, scale / own);
    });
    return [values, { scale, isScaleSecret }];
  }

  private constant({ value, isSecret, at }: Constant, wanted?: bigint): Operand {
    const { builder } = this;
    const common = { scale: 1n, present: builder.yes };
    if (typeof value === 'boolean')
      return { ...common, value: isSecret ? builder.literal('bool', value) : builder.constant(value) };
    const checked = (integer: bigint): bigint => {
      if (widthOf(integer, integer).bits <= MAX_COLUMN_BITS) return integer;
      return this.typing.text.fail(
        'VALUE_OUT_OF_RANGE',
        at,
        `this literal does not fit ${MAX_COLUMN_BITS / 8} bytes.`,
      );
    };
    if (typeof value === 'string')
      return { ...common, value: literalOf(builder, checked(textToInteger(value)), TEXT_STEP) };
    const { numerator, denominator } = value as Fraction;
    const places = placesOf(denominator);
    const scale = wanted ?? (places === undefined ? denominator : powerOfTen(places));
    const integer = checked((numerator * scale) / denominator);
    return {
      ...common,
      value: isSecret ? literalOf(builder, integer) : builder.constant(integer),
      scale,
      isScaleSecret: places === undefined,
    };
  }

  private column({ table: own, place }: { table: number; place: number }): Operand {
    const { builder } = this;
    const known = this.typing.scope.tables[own];
    const column = columnOf(known, place);
    const isNumeric = column.kind !== 'text' || column.dayBits !== undefined;
    const isUnsettled = isNumeric && known.layout.rows < ROWS_PER_CODE * 2 ** (column.codeBits ?? 0);
    const table = Number(own !== this.scanned);
    const [code, matched] = [builder.field(table, place, 'code'), table > 0 ? this.matched : builder.yes];
    return {
      value: builder.field(table, place, column.dayBits ? 'day' : 'value') as Formula,
      scale: powerOfTen(column.places),
      present: builder.all(matched, builder.field(table, place, 'present') ?? builder.yes),
      isZeroIfNull: isTrue(matched),
      coded: code && { code, values: valuesOfColumn(column) as Datum[], isUnsettled },
    };
  }

  private presentIn(expressions: readonly Expression[]): Formula {
    const open = expressions.filter((each) => each.op !== 'constant' || each.value === null);
    return this.builder.all(...open.map((each) => this.operand(each).present));
  }

  private lower(expression: Expression): Operand {
    const { builder } = this;
    const { op, operands, at } = expression;
    if (expression.op === 'column') return this.column(expression);
    if (isForClient(expression)) {
      const remedy =
        op === 'divide'
          ? 'Multiply both sides by the divisor, or divide totals, as in SUM(a) / SUM(b).'
          : 'Apply it last.';
      const what = op === 'divide' ? 'dividing by a column' : op.toUpperCase();
      this.typing.text.refuse(at, `${what} in a condition, a key or an aggregate`, remedy);
    }
    if (op === 'if') return this.choice(expression);
    if (expression.type === 'boolean') {
      const truth = this.truth(expression);
      return { value: truth.isTrue, scale: 1n, present: truth.isKnown, isZeroIfNull: true };
    }
    const [a, present] = [this.operand(operands[0]), this.presentIn(operands)];
    if (op === 'number') return { ...a, coded: undefined };
    if (op === 'abs') return { ...a, value: builder.make('abs', a.value), coded: undefined };
    if (op === 'divide') return this.quotient(a, (operands[1] as Constant).value as Fraction | null);
    if (op === 'multiply') {
      const b = this.operand(operands[1]);
      const value = builder.make('multiply', a.value, b.value);
      return { value, scale: a.scale * b.scale, isScaleSecret: a.isScaleSecret || b.isScaleSecret, present };
    }
    const [[x, y], common] = this.aligned(operands);
    if (op === 'remainder' && Math.max(bitsOf(x.type), bitsOf(y.type)) > MAX_DIVIDED_BITS)
      this.typing.text.fail('TOO_LARGE', at, `the operands of % may take ${MAX_DIVIDED_BITS} bits.`);
    const divides = op === 'remainder' ? builder.not(builder.make('equal', y, builder.zero)) : builder.yes;
    return { ...common, value: builder.make(op as 'add', x, y), present: builder.all(present, divides) };
  }

  /** Dividing by a literal only changes the scale, which the client keeps. */
  private quotient(dividend: Operand, divisor: Fraction | null): Operand {
    const { builder } = this;
    if (!divisor || divisor.numerator === 0n) return this.operand(this.typing.expressions.fixed(null));
    const factor = divisor.numerator < 0n ? -divisor.denominator : divisor.denominator;
    const value =
      factor === 1n ? dividend.value : builder.make('multiply', dividend.value, literalOf(builder, factor));
    return {
      ...dividend,
      value,
      scale: dividend.scale * magnitude(divisor.numerator),
      isScaleSecret: true,
      coded: undefined,
    };
  }

  private choice(expression: Expression): Operand {
    const { builder } = this;
    const [condition, ...results] = expression.operands;
    const flag = this.truth(condition).isTrue;
    const [a, b] = results.map((result) => this.operand(result));
    if (isFalse(a.present) || isFalse(b.present)) {
      const [only, where] = isFalse(b.present) ? [a, flag] : [b, builder.not(flag)];
      const present = builder.all(where, only.present);
      return { ...only, present, isZeroIfNull: false, coded: only.coded ?? this.codedChoice(expression) };
    }
    const [[x, y], common] = this.aligned(results);
    return {
      ...common,
      value: builder.select(flag, x, y),
      present: builder.select(flag, a.present, b.present),
      coded: this.codedChoice(expression),
    };
  }

  /** A CASE whose results are all literals chooses among their places, which are narrower. */
  private codedChoice(expression: Expression): Operand['coded'] {
    const { builder } = this;
    const choices = new Set([expression]);
    for (const { op, operands } of choices)
      if (op === 'if') for (const result of operands.slice(1)) choices.add(result);
    const results = [...choices].filter(({ op }) => op !== 'if');
    if (!results.every((result) => result.op === 'constant')) return undefined;
    const values = sortedSet(results.map(({ value }) => value));
    const type = typeOfWidth(widthOf(0n, BigInt(values.length)));
    const codes = new Map<Expression, Formula>();
    const codeOf = (choice: Expression): Formula => {
      if (choice.op === 'constant')
        return builder.literal(
          type,
          BigInt(choice.value === null ? 0 : values.findIndex((value) => compare(value, choice.value) === 0)),
        );
      const [condition, a, b] = choice.operands;
      return remembered(codes, choice, () =>
        builder.make('select', this.truth(condition).isTrue, codeOf(a), codeOf(b)),
      );
    };
    return { values, code: codeOf(expression) };
  }

  private decide(expression: Expression): Truth {
    const { builder } = this;
    const { op, operands } = expression;
    if (isNull(expression)) return truthOf(builder, builder.no, builder.no);
    if (op === 'and' || op === 'or')
      return this.connective(
        op,
        operands.map((each) => this.truth(each)),
      );
    if (op === 'not') {
      const { holds, isKnown, isTrue, isFalse } = this.truth(operands[0]);
      return { holds: builder.not(holds), isKnown, isTrue: isFalse, isFalse: isTrue };
    }
    if (op === 'isTrue') return truthOf(builder, this.truth(operands[0]).isTrue, builder.yes);
    if (op === 'isNull') return truthOf(builder, builder.not(this.operand(operands[0]).present), builder.yes);
    if (op === 'equal' || op === 'less' || op === 'startsWith') {
      const present = this.presentIn(operands);
      return truthOf(
        builder,
        isFalse(present) ? builder.no : this.comparison(op, operands[0], operands[1]),
        present,
      );
    }
    const { value, present } = this.operand(expression);
    return truthOf(
      builder,
      value.type === 'bool' ? value : builder.make('equal', value, builder.constant(1n)),
      present,
    );
  }

  private connective(op: 'and' | 'or', truths: readonly Truth[]): Truth {
    const { builder } = this;
    const joined = (gate: 'and' | 'or', part: keyof Truth): Formula =>
      builder[gate === 'and' ? 'all' : 'any'](...truths.map((truth) => truth[part]));
    // Tests of one column, as in BETWEEN and IN, are all known or none is.
    if (truths.every(({ isKnown }) => isKnown === truths[0].isKnown))
      return truthOf(builder, joined(op, 'holds'), truths[0].isKnown);
    const [isTrue, isFalse] = [joined(op, 'isTrue'), joined(op === 'and' ? 'or' : 'and', 'isFalse')];
    return { holds: isTrue, isKnown: builder.any(isTrue, isFalse), isTrue, isFalse };
  }

  private comparison(op: 'equal' | 'less' | 'startsWith', left: Expression, right: Expression): Formula {
    const { builder } = this;
    const [literal, other] = right.op === 'constant' ? [right, left] : [left, right];
    if (literal.op === 'constant') {
      const operand = this.operand(other);
      if (op === 'equal') return isEqual(builder, operand, literal.value);
      if (literal !== right) return builder.not(isWithin(builder, operand, 'atMost', literal.value));
      const isLess = isWithin(builder, operand, 'less', literal.value);
      return op === 'less'
        ? isLess
        : builder.all(builder.not(isLess), isWithin(builder, operand, 'throughPrefix', literal.value));
    }
    const [values] = this.aligned([left, right]);
    if (op === 'equal' || left.type !== 'text') return builder.make(op as 'equal', ...values);
    const bytes = Math.max(...values.map(bytesIn));
    return builder.make('less', ...values.map((value) => builder.withDetail('reverse', value, bytes)));
  }
}

/** The places in FROM of the tables that it reads. */
export const tablesIn = (expression: Expression): Set<number> =>
  new Set(partsOf([expression]).flatMap((part) => (part.op === 'column' ? [part.table] : [])));
