/** From decrypted totals to the statistics that were asked for. The divisions happen here, in the clear. */

import { corrupt } from '../../format/container.ts';
import type { Statistic, StoredColumn } from '../../format/table.ts';
import type { Decrypter } from '../../schemes/schemes.ts';
import { digitCount, formatShortest, magnitude, powerOfTen, roundedQuotient } from '../../support/decimal.ts';
import type { TableFile } from '../stored/table-file.ts';
import { Numeral } from '../table/decimal.ts';
import type { ClearTable, Shown } from '../table/write.ts';
import { type Adapter, type Parts, partsByColumn, type Totals } from './adapter.ts';

const SIGNIFICANT_DIGITS = 12;

/** A fraction, and the most by which its numerator may be wrong. */
interface Estimate {
  readonly numerator: bigint;
  readonly denominator: bigint;
  readonly error?: bigint;
}

function need(total: bigint | undefined): bigint {
  if (typeof total === 'bigint') return total;
  throw corrupt('table', 'a total that its statistics need is absent');
}

/** Undefined where no value counts, and so there is no answer. */
function estimate(statistic: Statistic, totals: Totals, places: number): Estimate | undefined {
  const { count, errors } = totals;
  const unit = powerOfTen(places);
  if (statistic === 'sum') return { numerator: need(totals.sum), denominator: unit, error: errors?.sum };
  if (count === 0n) return undefined;
  if (statistic === 'mean')
    return { numerator: need(totals.sum), denominator: count * unit, error: errors?.sum };
  if (statistic !== 'variance') return { numerator: need(totals[statistic]), denominator: unit };
  const sum = need(totals.sum);
  const numerator = count * need(totals.squares) - sum * sum;
  return {
    numerator: numerator < 0n ? 0n : numerator,
    denominator: (count * unit) ** 2n,
    error: errors && count * errors.squares + errors.sum * (2n * magnitude(sum) + errors.sum),
  };
}

/** To twelve significant digits, and never to fewer places than the column has. */
function written({ numerator, denominator }: Estimate, least: number): Numeral {
  const places = Math.max(least, SIGNIFICANT_DIGITS - digitCount(numerator) + digitCount(denominator));
  return new Numeral(formatShortest(roundedQuotient(numerator * powerOfTen(places), denominator), places));
}

/** To two digits or so, rounded up. */
function writtenError({ error = 0n, denominator }: Estimate): Numeral {
  const places = Math.max(0, 2 - digitCount(error) + digitCount(denominator));
  return new Numeral(formatShortest((error * powerOfTen(places) + denominator - 1n) / denominator, places));
}

function rowOf(column: StoredColumn, totals: Totals, statistics: readonly Statistic[]): [string, Shown][] {
  const count = need(totals.count);
  const cells: [string, Shown][] = [
    ['column', column.name],
    ['count', new Numeral(String(count))],
    ['missing', new Numeral(String(need(totals.rows) - count))],
  ];
  for (const statistic of statistics.filter((name) => name !== 'count')) {
    const value = estimate(statistic, totals, column.places);
    cells.push([statistic, value && written(value, column.places)]);
    if (totals.errors) cells.push([`${statistic}_error`, value && writtenError(value)]);
  }
  return cells;
}

async function* resultsIn(file: TableFile): AsyncGenerator<Parts[]> {
  for await (const record of file.records()) yield partsByColumn(record, file.description.columns.length);
}

/** One row for each column that was summarised. */
export async function decryptStatistics(
  adapter: Adapter,
  key: Decrypter,
  file: TableFile,
): Promise<ClearTable> {
  const { columns, statistics } = file.description;
  const totals = await adapter.totals(key, columns, resultsIn(file), file.description.rows);
  const rows = columns.map((column, index) => rowOf(column, totals[index], statistics));
  if (rows.length === 0) throw corrupt('table', 'it has no columns');
  return { names: rows[0].map(([name]) => name), rows: rows.map((row) => row.map(([, value]) => value)) };
}
