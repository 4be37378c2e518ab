/** A table in the clear whose columns' kinds and widths are known. It can be read any number of times. */
import type { StoredColumn } from '../../format/table.ts';
import type { StoredRecord } from '../../schemes/tables.ts';
import { CipherloomError } from '../../support/errors.ts';

/** Undefined is a missing cell. */
export type Integers = readonly (bigint | undefined)[];

export interface Cells {
  readonly values: Integers;
  /** For a column of dates. */
  readonly days?: Integers;
}

export interface Batch {
  readonly rows: number;
  cells(place: number): Cells | Promise<Cells>;
  /** Ciphertexts of these rows that need not be made again. */
  readonly kept?: StoredRecord;
}

export interface SourceColumn {
  readonly stored: StoredColumn;
  /** Whether its text is all dates. */
  readonly isDate: boolean;
  /** Whether every cell is missing, so that its kind means nothing. */
  readonly isEmpty: boolean;
  /** Why it was left as text, although its order as that would mislead. */
  readonly doubt?: string;
  /** What its owner said that it holds, which goes for appended rows too. */
  readonly wanted?: 'text' | 'number' | 'date';
}

export interface Source {
  readonly rows: number;
  readonly columns: readonly SourceColumn[];
  /** All but the last have `size` rows. */
  batches(size: number): AsyncIterable<Batch>;
}

export const changedWhileRead = (): CipherloomError =>
  new CipherloomError('INVALID_ARGUMENT', 'The rows changed while they were being read. Try again.');
