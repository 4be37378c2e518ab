/** A table as its readers give it, whatever kind of file it is in. */
import { normalised, shown } from '../../support/names.ts';
import { InputError } from '../errors.ts';
import { counted } from '../terminal.ts';
import type { DateOrder } from './date.ts';
import type { DecimalMark } from './decimal.ts';

/** Numbers stay text until their column's type is known, so that no digit is lost. Only JSON has lists. */
export type Cell = string | readonly Cell[];

export interface Row {
  /** Where it is in the file, for messages: `Line 7`, `Row 7` or `Record 7`. */
  readonly place: string;
  /** One for each of the table's `names`. */
  readonly cells: readonly Cell[];
}

/** Something about a column that the user should check, and the first cell that shows it. */
export interface Remark {
  readonly place: string;
  readonly text: string;
}

/** What a file says of a column, beyond the text of its cells. */
export interface ColumnType {
  /** Set if the file stores numbers as such, and so fixes their decimal mark. */
  mark?: DecimalMark;
  /** Whether it is text whatever its cells look like, and only its empty cells are missing. Known from the start. */
  readonly isString?: boolean;
  /** The place of the first cell that is stored as text and would change as a number, such as 07. */
  firstCode?: string;
}

export interface Table {
  /** The chosen columns, as the file spells them. */
  readonly names: readonly string[];
  /** Whether it seems to come from where 1.234 is a thousand and more. */
  readonly pointMayGroup: boolean;
  /** By column, where the kind of file has types. They are complete once the rows have been read. */
  readonly types: readonly (Readonly<ColumnType> | undefined)[];
  /** The text that a cell stands for. */
  readonly textIn: (cell: string) => string;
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
  /** Columns to read as numbers, even with a leading zero, a currency, a percent sign or brackets. */
  readonly number?: readonly string[];
  /** What to do with rows that look like totals. By default they are refused. */
  readonly totals?: 'skip' | 'keep';
  /** Whether an apostrophe in front of a number or a formula is part of a CSV cell's text. */
  readonly keepApostrophes?: boolean;
  /** How many lines come before the header. By default it is searched for. */
  readonly skip?: number;
  /** False if there is none, in which case the columns are named 1, 2, 3 and so on. */
  readonly header?: boolean;
  /** Of a workbook. By default it is the only one with data. */
  readonly sheet?: string;
  readonly delimiter?: string;
  readonly decimalMark?: DecimalMark;
  /** For dates such as 01/02/2024. Those that can be read in one way only, such as 2024-02-01, need none. */
  readonly dateOrder?: DateOrder;
  readonly encoding?: string;
}

/** The delimiter of a table with one column. No table holds this character. */
export const NO_DELIMITER = '\0';

/** Gives a function that finds a column in the header, in a time that does not grow with the header. */
export function columnFinder(header: readonly string[]): (name: string) => number {
  const SHARED = -1;
  const indices = new Map<string, number>();
  for (const [index, name] of header.map(normalised).entries()) {
    indices.set(name, indices.has(name) ? SHARED : index);
  }
  return (name) => {
    const index = indices.get(normalised(name));
    if (index === SHARED)
      throw new InputError(`The table has two columns named '${shown(name)}'. Rename one.`);
    if (index !== undefined) return index;
    throw new InputError(
      `The table has no column '${shown(name, 100)}'. Its columns are: ${shown(header.join(', '), 400)}`,
    );
  };
}

const LISTED_PLACES = 5;

/** The places that a note is about. It counts them all, and names the first few. */
export class Places {
  count = 0;
  private readonly listed: string[] = [];

  add(place: string): void {
    if (this.count++ < LISTED_PLACES) this.listed.push(this.count > 1 ? place.toLowerCase() : place);
  }

  toString(): string {
    const more = this.count - this.listed.length;
    return `${this.listed.join(', ')}${more > 0 ? ` and ${counted(more, 'more place')}` : ''}`;
  }
}
