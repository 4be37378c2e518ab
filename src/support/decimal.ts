/** Exact decimal numbers. */

/** A number as an integer times 10^-places. */
export interface Decimal {
  readonly units: bigint;
  readonly places: number;
}

const MAX_EXPONENT = 400;

const PLAIN = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*?)0*)?(?:e([+-]?\d+))?$/i;

/** Every cell of a table needs one of the first few. */
const POWERS = Array.from({ length: 20 }, (_, exponent) => 10n ** BigInt(exponent));

export const powerOfTen = (exponent: number): bigint => POWERS[exponent] ?? 10n ** BigInt(exponent);

export const magnitude = (value: bigint): bigint => (value < 0n ? -value : value);

export const digitCount = (value: bigint): number => magnitude(value).toString().length;

/** Reads digits with a point and an exponent, as programs write them. Undefined for any other text. */
export function parsePlainDecimal(text: string): Decimal | undefined {
  const match = PLAIN.exec(text);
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
  const digits = magnitude(units)
    .toString()
    .padStart(places + 1, '0');
  const whole = digits.slice(0, digits.length - places);
  return `${units < 0n ? '-' : ''}${whole}${places > 0 ? `.${digits.slice(-places)}` : ''}`;
}

/** As `formatDecimal`, less the zeros at the end of the fraction. */
export function formatShortest(units: bigint, places: number): string {
  const text = formatDecimal(units, places);
  return places > 0 ? text.replace(/\.?0*$/, '') : text;
}
