/** SQL's values in the clear. Numbers are exact fractions, and a date is its number of days from 1970-01-01. */
import { type Decimal, magnitude, powerOfTen } from '../../support/decimal.ts';
import { compareText } from '../tables/cells.ts';

/** `decimal` is any number that may have a fraction. `null` is the type of NULL, and of a column with nothing else in it. */
export type Type = 'integer' | 'decimal' | 'boolean' | 'date' | 'text' | 'null';

/** In lowest terms, with a positive denominator. */
export interface Fraction {
  readonly numerator: bigint;
  readonly denominator: bigint;
}

export type Datum = Fraction | string | boolean | null;

export const isNumber = (type: Type): boolean => type === 'integer' || type === 'decimal';

export function gcd(first: bigint, second: bigint): bigint {
  let [a, b] = [magnitude(first), magnitude(second)];
  while (b > 0n) [a, b] = [b, a % b];
  return a;
}

export function fraction(numerator: bigint, denominator = 1n): Fraction {
  if (denominator === 1n) return { numerator, denominator };
  const divisor = gcd(numerator, denominator) * (denominator < 0n ? -1n : 1n);
  return { numerator: numerator / divisor, denominator: denominator / divisor };
}

export const fractionOfDecimal = ({ units, places }: Decimal): Fraction =>
  fraction(units, powerOfTen(places));

export function floorOf({ numerator, denominator }: Fraction): bigint {
  return numerator / denominator - (numerator % denominator < 0n ? 1n : 0n);
}

/** The fewest places that write 1 / denominator exactly. Undefined if none do. */
export function placesOf(denominator: bigint): number | undefined {
  let [rest, places] = [denominator, 0];
  for (; rest > 1n; places++) {
    const shared = gcd(rest, 10n);
    if (shared === 1n) return undefined;
    rest /= shared;
  }
  return places;
}

/** Negative, zero or positive, for two values of one type that are not NULL. */
export function compare(first: Datum, second: Datum): number {
  if (typeof first === 'string') return compareText(first, second as string);
  if (typeof first === 'boolean') return Number(first) - Number(second);
  const [a, b] = [first, second] as Fraction[];
  return Math.sign(Number(a.numerator * b.denominator - b.numerator * a.denominator));
}

/** The same for equal values, and for no others. */
export const keyOf = (value: Datum): string =>
  value !== null && typeof value === 'object'
    ? `${value.numerator}/${value.denominator}`
    : JSON.stringify(value);

/** Rising, with none twice and no NULL. */
export function sortedSet(values: readonly Datum[]): Datum[] {
  const distinct = new Map(values.map((value) => [keyOf(value), value]));
  return [...distinct.values()].filter((value) => value !== null).sort(compare);
}
