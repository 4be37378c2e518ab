/** Checks what was asked against what an encrypted table holds and its scheme can do. */

import { STATISTICS, type Statistic, type StoredColumn } from '../../format/table.ts';
import { shown } from '../../support/names.ts';
import { UsageError } from '../errors.ts';
import type { KeyFile } from '../files/objects.ts';
import { TableFile } from '../stored/table-file.ts';
import { columnFinder } from '../table/source.ts';
import type { Adapter, Query } from './adapter.ts';
import { checkColumnsFile } from './columns.ts';
import { readFilter } from './filter.ts';

export interface QueryOptions {
  /** Names with commas between, or `all`. */
  readonly stats?: string;
  readonly column?: readonly string[];
  readonly mask?: string;
  readonly filter?: string;
}

export const DEFAULT_STATISTICS = 'count,sum,mean';

export const AMOUNTS_ADVICE =
  "If a column holds amounts such as $5 or 5%, name it to 'cipherloom encrypt --number'.";

function chooseStatistics(text: string, { compares }: Adapter): Statistic[] {
  const possible = STATISTICS.filter((name) => compares || (name !== 'min' && name !== 'max'));
  const names =
    text === 'all' ? possible : text.split(',').map((name) => name.trim().toLowerCase() as Statistic);
  const refused = names.find((name) => !possible.includes(name));
  if (refused === undefined) return [...new Set(names)];
  const cause = STATISTICS.includes(refused)
    ? 'needs comparisons, which only TFHE and columns have'
    : 'is not a statistic';
  throw new UsageError(`'${refused}' ${cause}. Choose from: ${possible.join(', ')}, or all.`);
}

function chooseColumns(
  columns: readonly StoredColumn[],
  named: number[] | undefined,
  mask?: number,
): number[] {
  const text = named?.find((index) => columns[index].kind === 'text');
  if (text !== undefined) {
    throw new UsageError(
      `The column '${shown(columns[text].name)}' is text, so it can be filtered on but not summarised. ${AMOUNTS_ADVICE}`,
    );
  }
  const chosen =
    named ?? [...columns.keys()].filter((index) => columns[index].kind !== 'text' && index !== mask);
  if (chosen.length === 0)
    throw new UsageError(`The table has no column of numbers to summarise. ${AMOUNTS_ADVICE}`);
  return [...new Set(chosen)];
}

export async function makeQuery(
  adapter: Adapter,
  file: TableFile,
  key: KeyFile,
  options: QueryOptions,
): Promise<Query> {
  checkColumnsFile(adapter, file);
  const { description } = file;
  const { columns } = description;
  const names = columns.map(({ name }) => name);
  const find = columnFinder(names);
  const mask = options.mask === undefined ? undefined : find(options.mask);
  if (mask !== undefined && columns[mask].bits !== 1) {
    throw new UsageError(
      `A mask must hold only 0 and 1, or yes and no, and '${shown(names[mask])}' does not.`,
    );
  }
  const named = options.column?.map(find);
  const filter =
    options.filter === undefined ? undefined : (await TableFile.open(options.filter)).expectKey(key);
  return {
    description,
    chosen: chooseColumns(columns, named, mask),
    statistics: chooseStatistics(options.stats ?? DEFAULT_STATISTICS, adapter),
    mask,
    conditions: filter ? await readFilter(filter, file) : [],
  };
}
