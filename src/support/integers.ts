/** Checks on the integers that users pass. Errors name the place of a value, and never the value. */
import { CipherloomError, kindOf, numberOrKind } from './errors.ts';

/** Checks that `value` is a whole number of any size. `what` names it, as the subject of a sentence. */
export function toInteger(value: unknown, what: string): bigint {
  if (typeof value === 'bigint') return value;
  if (typeof value !== 'number') {
    throw new CipherloomError('TYPE_MISMATCH', `${what} must be a bigint or a number, not ${kindOf(value)}.`);
  }
  if (Number.isSafeInteger(value)) return BigInt(value);
  const problem = Number.isInteger(value)
    ? 'is a number past 2^53, which may have been rounded. Pass a bigint'
    : 'is not a whole number. Scale or round it first';
  throw new CipherloomError('VALUE_OUT_OF_RANGE', `${what} ${problem}.`);
}

/** The integers from 0 up to `bound`, which is not included. `name` is what an error calls the bound. */
export interface Range {
  readonly bound: bigint;
  readonly name: string;
}

export function outOfRange(what: string, { name }: Range, isNegative: boolean): CipherloomError {
  const problem = isNegative ? 'is negative' : 'is too large';
  return new CipherloomError(
    'VALUE_OUT_OF_RANGE',
    `${what} ${problem}: it must be at least 0 and below ${name}. Reduce it first.`,
  );
}

/** `what` is called only on failure, since this runs once for every element of a large array. */
export function toIntegerIn(range: Range, value: unknown, what: () => string): bigint {
  const integer = typeof value === 'bigint' ? value : toInteger(value, what());
  if (integer < 0n || integer >= range.bound) throw outOfRange(what(), range, integer < 0n);
  return integer;
}

/** Checks a count or size. */
export function toCount(value: unknown, what: string, least: number, most: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) return value;
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `${what} must be a whole number from ${least} to ${most}, not ${numberOrKind(value)}.`,
  );
}

export function isList(value: unknown): value is ArrayLike<unknown> {
  return (
    typeof value === 'object' && value !== null && typeof (value as ArrayLike<unknown>).length === 'number'
  );
}
