/** Numbers as accounts write them: `$10.50`, `10 €`, `10%`, and `(10)` or `10-` for minus ten. */
import type { Decimal } from '../../support/decimal.ts';
import { type DecimalMark, parseDecimal } from './decimal.ts';

export interface Amount {
  /** The number as it is written, so 10 for `10%`. */
  readonly value: Decimal;
  /** A currency's sign, `%`, or empty. */
  readonly unit: string;
}

/** Only the letters of countries may come before a sign, since the M of `1.5 M€` is a million. */
const UNIT = /(?:US|CA|AU|NZ|HK|SG|NT|MX|AR|CL|CO|RD|[ACRS])\$|(?:CN|JP)¥|\p{Sc}|%/u;
const NEGATIVE = /^\((.*)\)$|^[-−](.*)$|^(.*)[-−]$/s;

/** Undefined if the text is no amount when written with this decimal mark. A plain number is one, with no unit. */
export function parseAmount(text: string, mark: DecimalMark): Amount | undefined {
  const plain = parseDecimal(text, mark);
  if (plain) return { value: plain, unit: '' };
  const found = UNIT.exec(text);
  const unit = found?.[0] ?? '';
  const [before, after] = [text.slice(0, found?.index ?? 0), text.slice((found?.index ?? 0) + unit.length)];
  // In 10$50 the sign is no unit.
  if (/\d/.test(before) && /\d/.test(after)) return undefined;
  const signed = (before + after).trim();
  const negated = NEGATIVE.exec(signed)?.slice(1).join('');
  if (negated !== undefined && /^\s*[+\-−]/.test(negated)) return undefined;
  const value = parseDecimal(negated ?? signed, mark);
  return value && { value: negated === undefined ? value : { ...value, units: -value.units }, unit };
}
