/** A number that the user types to compare with a column: a filter's value, or a threshold. */

import type { Decimal } from '../../support/decimal.ts';
import { UsageError } from '../errors.ts';
import { type DecimalMark, parseDecimal } from './decimal.ts';

export interface Convention {
  /** Whether the column comes from a table where 1.000 may be a thousand. */
  readonly pointMayGroup?: boolean;
  /** It settles a number that could be either, and leaves alone one such as 2.5 that cannot. */
  readonly decimalMark?: DecimalMark;
}

/** `what` names the number, as the subject of a sentence. It is about to be encrypted, so no error shows it. */
export function parseArgument(
  text: string,
  what: string,
  { pointMayGroup, decimalMark }: Convention,
): Decimal {
  const [byPoint, byComma] = [parseDecimal(text, '.'), parseDecimal(text, ',')];
  const value = decimalMark === ',' ? (byComma ?? byPoint) : (byPoint ?? byComma);
  if (!value) throw new UsageError(`${what} must be a plain number such as 1234.5.`);
  const mark = byPoint && byComma && /[.,]/.exec(text)?.[0];
  if (decimalMark || !mark || (mark === '.' && !pointMayGroup)) return value;
  throw new UsageError(
    `${what} has a '${mark}' that may mark decimals or thousands. Write a plain number with no mark for thousands ` +
      'and other than three decimals, or pass --decimal-mark point or --decimal-mark comma.',
  );
}
