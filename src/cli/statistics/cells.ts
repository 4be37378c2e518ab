/** Between a table's cells and the integers that are encrypted. */

import { MAX_COLUMN_BITS, type StoredColumn } from '../../format/table.ts';
import { columnWidthOf, integerToText, textToInteger, widthOf } from '../../sql/tables/cells.ts';
import { formatShortest, unitsOf } from '../../support/decimal.ts';
import { shown } from '../../support/names.ts';
import { InputError } from '../errors.ts';
import type { Profile } from '../table/column.ts';
import { Numeral } from '../table/decimal.ts';
import type { Shown } from '../table/write.ts';

/** With `decimals`, numbers are rounded to at most that many places. */
export function describeColumn(profile: Profile, maxNumberBits: number, decimals = Infinity): StoredColumn {
  const { name, kind, pointMayGroup } = profile;
  const hasGaps = profile.missing > 0;
  if (kind === 'text') {
    const bits = 8 * Math.max(1, profile.textBytes);
    if (bits <= MAX_COLUMN_BITS) return { name, kind, bits, signed: false, places: 0, hasGaps };
    throw new InputError(
      `The column '${shown(name)}' has text of ${profile.textBytes} bytes; the limit is ${MAX_COLUMN_BITS / 8}. Choose the other columns with --column.`,
    );
  }
  const places = Math.min(profile.places, decimals);
  const [least, most] = [unitsOf(profile.least, places), unitsOf(profile.most, places)];
  const [needed, { bits, signed }] = [widthOf(least, most).bits, columnWidthOf(least, most, places)];
  if (bits <= maxNumberBits)
    return { name, kind, bits, signed, places, hasGaps, ...(pointMayGroup && { pointMayGroup }) };
  const fewer = places - Math.ceil((needed - maxNumberBits) * Math.log10(2));
  const remedy = fewer >= 0 ? `Round them with --decimals ${fewer}` : 'Use a larger unit, or another scheme';
  throw new InputError(
    `The numbers in the column '${shown(name)}' take ${needed} bits with their ${places} decimal places; ` +
      `this scheme's limit is ${maxNumberBits}. ${remedy}.`,
  );
}

export function changedWhileRead(): InputError {
  return new InputError('The table changed while it was being read. Try again.');
}

/** The first pass has vouched for every cell, so one that does not fit has changed since. */
export function cellToInteger(text: string, profile: Profile, column: StoredColumn): bigint | undefined {
  if (profile.isMissing(text)) {
    if (column.hasGaps) return undefined;
    throw changedWhileRead();
  }
  if (column.kind === 'text') return textToInteger(profile.textIn(text));
  const value = profile.numberIn(text);
  if (!value || value.places > profile.places) throw changedWhileRead();
  return unitsOf(value, column.places);
}

export function integerToCell(value: bigint | undefined, { kind, places }: StoredColumn): Shown {
  if (value === undefined) return undefined;
  if (kind === 'number') return new Numeral(formatShortest(value, places));
  return kind === 'text' ? integerToText(value) : value === 1n;
}
