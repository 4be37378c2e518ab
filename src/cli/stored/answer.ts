/** A query's answer, as cells to write. */
import type { Decrypter } from '../../schemes/schemes.ts';
import type { Datum, Type } from '../../sql/language/values.ts';
import { Numeral } from '../table/decimal.ts';
import { type ClearTable, Day, type Shown } from '../table/write.ts';
import type { TableFile } from './table-file.ts';

/** For a number that no decimal writes exactly. A spreadsheet keeps so many. */
const SIGNIFICANT_DIGITS = 15;

export async function decryptAnswer(
  key: Decrypter,
  file: TableFile,
  onProgress: (fraction: number) => void,
): Promise<ClearTable> {
  const { cipherOf, dateOf, digitsOf, openAnswer } = await import('../../sql/internal.ts');
  const { columns, rows, isShort } = await openAnswer(cipherOf('decrypt', key), file, {
    onProgress: ({ fraction }) => onProgress(fraction),
  });
  const shownOf = (value: Datum, type: Type): Shown => {
    if (value === null || typeof value !== 'object') return value ?? undefined;
    return type === 'date' ? new Day(dateOf(value)) : new Numeral(digitsOf(value, SIGNIFICANT_DIGITS));
  };
  async function* cells(): AsyncGenerator<Shown[]> {
    for await (const row of rows) yield row.map((value, index) => shownOf(value, columns[index].type));
  }
  return {
    names: columns.map(({ name }) => name),
    rows: cells(),
    isShort,
    hasText: columns.some(({ type }) => type === 'text'),
  };
}
