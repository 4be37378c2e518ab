/** What a scheme must supply for the built-in statistics. */

import type { Description, Statistic, StoredColumn } from '../../format/table.ts';
import type { AnyCircuit, AnyEvaluator, Decrypter, EncryptingKey, Storable } from '../../schemes/schemes.ts';
import type { Records, StoredRecord } from '../../schemes/tables.ts';
import type { Naming } from '../../sql/tables/encrypt.ts';
import type { Source } from '../../sql/tables/source.ts';
import { times } from '../../support/arrays.ts';

/** The ciphertexts of one column in one record, by part. */
export type Parts = Record<string, Storable>;

/** A column's cells as integers. Undefined is a missing one. */
export type Cells = readonly (bigint | undefined)[];

/** Keeps the rows whose cell is from `low` to `high` or, if `outside`, the others. A missing cell is never kept. */
export interface Condition {
  /** The column's place in the table. */
  readonly column: number;
  readonly low: Storable;
  readonly high: Storable;
  readonly outside: Storable;
}

export interface Query {
  readonly description: Description;
  /** The places of the columns to summarise. The results' fields are numbered by this list. */
  readonly chosen: readonly number[];
  readonly statistics: readonly Statistic[];
  /** The place of a column of 0 and 1 that says which rows count. */
  readonly mask?: number;
  readonly conditions: readonly Condition[];
}

/** Of the rows that count, in the column's units. Each but the first two is there only if a statistic needs it. */
export interface Totals {
  readonly rows: bigint;
  /** Those with a value. */
  readonly count: bigint;
  readonly sum?: bigint;
  readonly squares?: bigint;
  readonly min?: bigint;
  readonly max?: bigint;
  /** For an approximate scheme, how far the sums may be from the truth. */
  readonly errors?: { readonly sum: bigint; readonly squares: bigint };
}

export interface Summary {
  readonly fields: readonly string[];
  /** How many records `run` gives. Their totals add up to those of the table. */
  readonly records: number;
  run(
    evaluator: AnyEvaluator,
    records: AsyncIterable<StoredRecord>,
    onProgress: (fraction: number) => void,
  ): AsyncIterable<StoredRecord>;
}

export interface Adapter {
  readonly rowsPerRecord: number;
  /** Whether it can compare, as min, max, filters and text need. */
  readonly compares: boolean;
  /** The widest column of numbers that it takes. */
  readonly maxNumberBits: number;
  /** What keys must be made for, in a scheme whose keys depend on their circuits. */
  circuits?(): AnyCircuit[];

  /** In a scheme that compares: one value that goes with every row, as a filter's bound does. */
  encryptBound?(key: EncryptingKey, type: string, value: bigint | boolean): Promise<Storable>;
  /** The records are encrypted as they are read. */
  encryptTable(key: EncryptingKey, source: Source, naming: Naming): Promise<Records>;
  /** Refuses a table whose fields and records do not follow from the rest of its description. */
  checkLayout(description: Description): void;
  /** It may give more cells than the record has rows. */
  decrypt(key: Decrypter, column: StoredColumn, parts: Parts): Promise<Cells>;

  summarise(query: Query): Summary;
  /** `results` gives the parts of every column in each record of a summary. It is read once. */
  totals(
    key: Decrypter,
    columns: readonly StoredColumn[],
    results: AsyncIterable<readonly Parts[]>,
    tableRows: number,
  ): Promise<Totals[]>;
}

export const needsSum = (statistics: readonly Statistic[]): boolean =>
  statistics.some((name) => ['sum', 'mean', 'variance'].includes(name));

/** A record's fields, sorted by the column that they belong to. */
export function partsByColumn(record: StoredRecord, columnCount: number): Parts[] {
  const columns = times(columnCount, (): Parts => ({}));
  for (const [field, ciphertext] of Object.entries(record)) {
    const [, index, part] = /^(\d+)\.([a-z]+)$/.exec(field) ?? [];
    const parts = columns[Number(index)];
    if (parts) parts[part] = ciphertext;
  }
  return columns;
}
