/** Builds expressions from their operands, and refuses those whose types do not go together. */
import { quoted } from '../names.ts';
import { textToDay } from '../tables/cells.ts';
import type { Expression, Expressions } from './expressions.ts';
import type { Operator } from './operators.ts';
import { columnOf, type Scope } from './scope.ts';
import type { SqlText } from './text.ts';
import { fraction, isNumber, type Type } from './values.ts';

const TYPE_NAMES: Record<Type, string> = {
  integer: 'a number',
  decimal: 'a number',
  boolean: 'true or false',
  date: 'a date',
  text: 'text',
  null: 'NULL',
};

const TRUTHS = new Map(
  Object.entries({ true: true, yes: true, t: true, y: true, false: false, no: false, f: false, n: false }),
);

export const ARITHMETIC: Readonly<Record<string, Operator>> = {
  '+': 'add',
  '-': 'subtract',
  '*': 'multiply',
  '/': 'divide',
  '%': 'remainder',
};

export const COMPARISONS = ['=', '<>', '<', '<=', '>', '>='];

export class Typing {
  constructor(
    readonly text: SqlText,
    readonly expressions: Expressions,
    readonly scope: Scope,
  ) {}

  /** Such as `'age' (a number)`. */
  private described(expression: Expression): string {
    const name = this.scope.nameOf(expression);
    return name === undefined
      ? TYPE_NAMES[expression.type]
      : `${quoted(name)} (${TYPE_NAMES[expression.type]})`;
  }

  mismatch(at: number, what: string, needs: string, given: Expression): never {
    this.scope.checkOrdered(given, at);
    return this.text.fail('TYPE_MISMATCH', at, `${what} takes ${needs}, not ${this.described(given)}.`);
  }

  /** True and false count as 1 and 0. */
  number(given: Expression, what: string, at: number): Expression {
    if (given.type === 'boolean') return this.expressions.apply('number', 'integer', [given]);
    return isNumber(given.type) || given.type === 'null' ? given : this.mismatch(at, what, 'numbers', given);
  }

  /** A column of 0 and 1 counts as one of false and true. */
  condition(given: Expression, what: string, at: number): Expression {
    if (given.type === 'boolean' || given.type === 'null') return given;
    if (given.op === 'column' && columnOf(this.scope.tables[given.table], given.place).bits === 1)
      return this.expressions.test('less', this.expressions.fixed(0n), given);
    return this.mismatch(at, what, 'a condition', given);
  }

  /** A literal in quotes is read as a date or a truth value, if that is what it meets. */
  coerced(given: Expression, type: Type, at: number): Expression {
    if (given.op !== 'constant' || typeof given.value !== 'string') return given;
    if (type === 'date') {
      const day = textToDay(given.value);
      if (day === undefined)
        this.text.fail('VALUE_OUT_OF_RANGE', at, "a date must be a real day, written as 'YYYY-MM-DD'.");
      return this.expressions.literal(fraction(BigInt(day as number)), 'date', given.at);
    }
    const truth = type === 'boolean' ? TRUTHS.get(given.value.toLowerCase()) : undefined;
    return truth === undefined ? given : this.expressions.literal(truth, 'boolean', given.at);
  }

  /** The type that all can take, and each as that. */
  unified(given: readonly Expression[], what: string, at: number): [Type, Expression[]] {
    const lead =
      given.find(({ type }) => type === 'decimal') ??
      given.find(({ type }) => type === 'integer') ??
      given.find(({ type, op }) => type !== 'null' && (type !== 'text' || op !== 'constant')) ??
      given.find(({ type }) => type !== 'null') ??
      given[0];
    const all = given.map((each) => {
      const own = this.coerced(each, lead.type, at);
      if (own.type === lead.type || own.type === 'null') return own;
      if (isNumber(lead.type) && (own.type === 'integer' || own.type === 'boolean'))
        return this.number(own, what, at);
      for (const side of [lead, own]) this.scope.checkOrdered(side, at);
      const isQuoted = [lead, own].some(({ op, type }) => op === 'constant' && type === 'text');
      const hint = isNumber(lead.type) && isQuoted ? ' Write a number without quotes.' : '';
      const dateHint =
        own.type === 'date' && lead.op === 'constant' ? " Write a date in quotes, as 'YYYY-MM-DD'." : '';
      return this.text.fail(
        'TYPE_MISMATCH',
        at,
        `${what} cannot take ${this.described(lead)} together with ${this.described(own)}.${hint}${dateHint}`,
      );
    });
    return [lead.type, all];
  }

  not(condition: Expression): Expression {
    return this.expressions.test('not', condition);
  }

  compare(symbol: string, left: Expression, right: Expression, at: number): Expression {
    const [, [a, b]] = this.unified([left, right], 'a comparison', at);
    const isOrder = symbol !== '=' && symbol !== '<>';
    const isIsoDate = [a, b].some(
      (side) => side.op === 'constant' && textToDay(String(side.value)) !== undefined,
    );
    for (const side of isOrder || isIsoDate ? [a, b] : []) this.scope.checkOrdered(side, at);
    const operands = symbol === '>' || symbol === '<=' ? [b, a] : [a, b];
    const test = this.expressions.apply(isOrder ? 'less' : 'equal', 'boolean', operands, at);
    return ['<>', '<=', '>='].includes(symbol) ? this.not(test) : test;
  }

  arithmetic(symbol: string, left: Expression, right: Expression, at: number): Expression {
    const op = ARITHMETIC[symbol];
    if (left.type === 'date' || right.type === 'date') return this.ofDates(op, left, right, at);
    const operands = [left, right].map((side) => this.number(side, `'${symbol}'`, at));
    const isWhole = op !== 'divide' && operands.every(({ type }) => type !== 'decimal');
    const type = isWhole ? 'integer' : 'decimal';
    if (operands.some((operand) => operand.type === 'null')) return this.expressions.literal(null, type, at);
    return this.expressions.apply(op, type, operands, at);
  }

  private ofDates(op: Operator, left: Expression, right: Expression, at: number): Expression {
    const { expressions } = this;
    const operands = [left, right].map((side) => this.coerced(side, 'date', at));
    if (operands.some(({ type }) => type === 'null')) return expressions.fixed(null);
    const types = `${operands[0].type} ${op} ${operands[1].type}`;
    if (types === 'date subtract date') return expressions.apply(op, 'integer', operands, at);
    if (['date add integer', 'integer add date', 'date subtract integer'].includes(types))
      return expressions.apply(op, 'date', operands, at);
    return this.text.fail(
      'TYPE_MISMATCH',
      at,
      'a date can only be moved by whole days, or taken from another date.',
    );
  }

  /** The first result whose condition is true, or else the last, which has none. */
  choose(
    conditions: readonly Expression[],
    results: readonly Expression[],
    what: string,
    at: number,
  ): Expression {
    const [type, all] = this.unified(results, what, at);
    return conditions.reduceRight(
      (otherwise, condition, index) =>
        this.expressions.apply('if', type, [condition, all[index], otherwise], at),
      all[conditions.length],
    );
  }
}
