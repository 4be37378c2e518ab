/** Decimal numbers as people write them. */
import { type Decimal, parsePlainDecimal } from '../../support/decimal.ts';

/** A number as its digits, so that none is lost on the way. */
export class Numeral {
  constructor(readonly digits: string) {}
}

export type DecimalMark = '.' | ',';

/** Past the 617 digits of the widest integer type, even with separators. */
const MAX_LENGTH = 1000;

/** A whole part in groups of three, all with one separator. */
const GROUPED = {
  '.': /^[+-]?[1-9]\d{0,2}([,'’\s])\d{3}(?:\1\d{3})*(?=\.|$)/,
  ',': /^[+-]?[1-9]\d{0,2}([.'’\s])\d{3}(?:\1\d{3})*(?=,|$)/,
};

/** A double holds any integer of this many digits. */
const EXACT_DIGITS = 15;

/** A word or a date: the first character that is no digit is one that no number has there. */
const NO_NUMBER = /^\d*[a-df-z]|^\d+[-/:]/i;

/** Most cells have only a minus, a few digits and a decimal mark. Undefined for any other, number or not. */
function parseShort(text: string, mark: DecimalMark): Decimal | undefined {
  if (text.length > EXACT_DIGITS) return undefined;
  const start = text[0] === '-' ? 1 : 0;
  let units = 0;
  let markAt = -1;
  for (let at = start; at < text.length; at++) {
    const digit = text.charCodeAt(at) - 48;
    if (digit >= 0 && digit <= 9) units = 10 * units + digit;
    else if (text[at] === mark && markAt < 0 && at > start) markAt = at;
    else return undefined;
  }
  let places = markAt < 0 ? 0 : text.length - 1 - markAt;
  for (; places > 0 && units % 10 === 0; places--) units /= 10;
  return text.length > start ? { units: BigInt(start ? -units : units), places } : undefined;
}

/** Undefined if the text is not a number when written with this decimal mark. */
export function parseDecimal(text: string, mark: DecimalMark = '.'): Decimal | undefined {
  const short = parseShort(text, mark);
  if (short) return short;
  if (text.length > MAX_LENGTH || NO_NUMBER.test(text)) return undefined;
  // Beside a decimal comma, a point can only stand before a group of three digits.
  if (mark === ',' && /\.(?!\d{3})/.test(text)) return undefined;
  const ungrouped = text
    .trim()
    .replace('−', '-')
    .replace(GROUPED[mark], (digits, separator) => digits.replaceAll(separator, ''));
  if (mark === ',' && ungrouped.includes('.')) return undefined;
  return parsePlainDecimal(ungrouped.replace(mark, '.'));
}
