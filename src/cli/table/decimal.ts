/** Decimal numbers, read and written exactly. */

/** A number as an integer times 10^-places. */
export interface Decimal {
  readonly units: bigint;
  readonly places: number;
}

/** A number as its digits, so that none is lost on the way. */
export class Numeral {
  constructor(readonly digits: string) {}
}

export type DecimalMark = '.' | ',';

const MAX_EXPONENT = 400;
/** Past the 617 digits of the widest integer type, even with separators. */
const MAX_LENGTH = 1000;

const PLAIN = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*?)0*)?(?:e([+-]?\d+))?$/i;

/** A whole part in groups of three, all with one separator. */
const GROUPED = {
  '.': /^[+-]?[1-9]\d{0,2}([,'’\s])\d{3}(?:\1\d{3})*(?=\.|$)/,
  ',': /^[+-]?[1-9]\d{0,2}([.'’\s])\d{3}(?:\1\d{3})*(?=,|$)/,
};

export const powerOfTen = (exponent: number): bigint => 10n ** BigInt(exponent);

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
  const match = PLAIN.exec(ungrouped.replace(mark, '.'));
  if (!match) return undefined;
  const [, sign, whole, fraction = '', exponent = '0'] = match;
  if (Math.abs(Number(exponent)) > MAX_EXPONENT) return undefined;

  let units = BigInt(`${sign}0${whole}${fraction}`);
  let places = fraction.length - Number(exponent);
  if (places < 0) return { units: units * powerOfTen(-places), places: 0 };
  for (; places > 0 && units % 10n === 0n; places--) units /= 10n;
  return { units, places };
}

/** The nearest integer to a fraction with a positive denominator. Halves go away from zero, as in a spreadsheet. */
export function roundedQuotient(numerator: bigint, denominator: bigint): bigint {
  const half = numerator < 0n ? -denominator : denominator;
  return (2n * numerator + half) / (2n * denominator);
}

/** The value in units of 10^-places, rounded if it has more places than that. */
export function unitsOf(value: Decimal, places: number): bigint {
  if (places >= value.places) return value.units * powerOfTen(places - value.places);
  return roundedQuotient(value.units, powerOfTen(value.places - places));
}

export function isLess(first: Decimal, second: Decimal): boolean {
  if (first.places === second.places) return first.units < second.units;
  const places = Math.max(first.places, second.places);
  return unitsOf(first, places) < unitsOf(second, places);
}

export function formatDecimal(units: bigint, places: number): string {
  const digits = (units < 0n ? -units : units).toString().padStart(places + 1, '0');
  const whole = digits.slice(0, digits.length - places);
  return `${units < 0n ? '-' : ''}${whole}${places > 0 ? `.${digits.slice(-places)}` : ''}`;
}

/** As `formatDecimal`, less the zeros at the end of the fraction. */
export function formatShortest(units: bigint, places: number): string {
  const text = formatDecimal(units, places);
  return places > 0 ? text.replace(/\.?0*$/, '') : text;
}
