/** A table as its readers give it, whatever kind of file it is in. */
import { InputError } from '../errors.ts';
import type { DecimalMark } from './decimal.ts';

/** Numbers stay text until their column's type is known, so that no digit is lost. Only JSON has lists. */
export type Cell = string | readonly Cell[];

export interface Row {
  /** Where it is in the file, for messages: `Line 7` or `Record 7`. */
  readonly place: string;
  /** One for each of the table's `names`. */
  readonly cells: readonly Cell[];
}

export interface Table {
  /** The chosen columns, as the file spells them. */
  readonly names: readonly string[];
  /** Whether it seems to come from where 1.234 is a thousand and more. */
  readonly pointMayGroup: boolean;
  /** What the reader passed over, for the user to check. It is complete once the rows have been read. */
  notes(): string[];
  /** Each call reads the file afresh, and holds only a little of it at a time. */
  rows(): AsyncIterable<Row>;
}

export interface TableOptions {
  /** All of them by default. Case, spaces, dashes and underscores need not match. */
  readonly columns?: readonly string[];
  /** Columns to read as text, whatever they look like. */
  readonly text?: readonly string[];
  /** How many lines come before the header. By default it is searched for. */
  readonly skip?: number;
  /** False if there is none, in which case the columns are named 1, 2, 3 and so on. */
  readonly header?: boolean;
  readonly delimiter?: string;
  readonly decimalMark?: DecimalMark;
  readonly encoding?: string;
}

export function normalised(name: string): string {
  return name
    .normalize()
    .trim()
    .toLowerCase()
    .replace(/[\s_-]+/g, ' ');
}

/** Text from a file, made short and safe to print. */
export function shown(text: string, length = 40): string {
  const printable = text.replace(/\p{Cc}/gu, ' ');
  return printable.length > length ? `${printable.slice(0, length)}…` : printable;
}

/** Where a column is in a header. */
export function findColumn(header: readonly string[], name: string): number {
  const sought = normalised(name);
  const similar = [...header.keys()].filter((index) => normalised(header[index]) === sought);
  if (similar.length === 1) return similar[0];
  if (similar.length === 0) {
    throw new InputError(
      `The table has no column '${name}'. Its columns are: ${shown(header.join(', '), 400)}`,
    );
  }
  throw new InputError(`The table has two columns named '${name}'. Rename one.`);
}
