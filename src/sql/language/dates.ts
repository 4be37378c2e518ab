/** Intervals, which can only be added to dates and taken from them. */
import type { Node, TypeCast } from 'libpg-query';
import { dateOfDay, dayOfDate } from '../tables/cells.ts';
import type { Expression } from './expressions.ts';
import { positionOf } from './text.ts';
import type { Typing } from './typing.ts';
import { type Fraction, fraction } from './values.ts';

/** The parser's masks for INTERVAL '1' MONTH, YEAR and DAY. */
const FIELDS: Record<number, string> = { 2: 'month', 4: 'year', 8: 'day' };

const UNITS: Record<string, [months: number, days: number]> = {
  year: [12, 0],
  month: [1, 0],
  week: [0, 7],
  day: [0, 1],
};

export const lastNameOf = (names: readonly Node[] = []): string => {
  const last = names.at(-1);
  return (last && 'String' in last && last.String.sval) || '';
};

export function intervalIn(node: Node | undefined): TypeCast | undefined {
  return node && 'TypeCast' in node && lastNameOf(node.TypeCast.typeName?.names) === 'interval'
    ? node.TypeCast
    : undefined;
}

/** A day that the month has not becomes its last. */
function monthsLater(day: number, months: number): number {
  const [date, wanted] = [dateOfDay(day), dateOfDay(day).getUTCDate()];
  date.setUTCMonth(date.getUTCMonth() + months + 1, 0);
  date.setUTCDate(Math.min(wanted, date.getUTCDate()));
  return dayOfDate(date);
}

export function moved(
  typing: Typing,
  given: Expression,
  interval: TypeCast,
  sign: number,
  at: number,
): Expression {
  const { text, expressions } = typing;
  const [count, field] = [interval.arg, interval.typeName?.typmods?.[0]].map((node) =>
    node && 'A_Const' in node ? node.A_Const : {},
  );
  const written = `${count.sval?.sval} ${FIELDS[field.ival?.ival ?? 0] ?? (field.ival ? '?' : '')}`;
  const [, amount, unit] =
    /^\s*([+-]?\d{1,7})\s*(year|month|week|day)s?\s*$/.exec(written.toLowerCase()) ?? [];
  if (!unit)
    text.refuse(
      positionOf(interval),
      'this INTERVAL',
      "Give whole days, weeks, months or years, as in INTERVAL '90' DAY.",
    );
  const [months, days] = UNITS[unit].map((size) => size * sign * Number(amount));
  const date = typing.coerced(given, 'date', at);
  if (date.type === 'null') return date;
  if (date.type !== 'date') typing.mismatch(at, 'an INTERVAL', 'a date', date);
  if (UNITS[unit][0] === 0)
    return typing.arithmetic('+', date, expressions.literal(fraction(BigInt(days)), 'integer', at), at);
  if (date.op !== 'constant')
    return text.refuse(at, 'moving a column by months or years', 'Move the date that it is compared with.');
  const day = date.value === null ? 0 : monthsLater(Number((date.value as Fraction).numerator), months);
  if (Number.isNaN(day)) text.fail('VALUE_OUT_OF_RANGE', at, 'the INTERVAL leads beyond any date.');
  return date.value === null ? date : expressions.literal(fraction(BigInt(day)), 'date', at);
}
