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

/** Undefined if the text is not a number when written with this decimal mark. */
export function parseDecimal(text: string, mark: DecimalMark = '.'): Decimal | undefined {
  if (text.length > MAX_LENGTH) return undefined;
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
