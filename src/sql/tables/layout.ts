/** Which ciphertexts a table has, and what its description says of them. docs/table-format.md specifies both. */
import { corrupt } from '../../format/container.ts';
import {
  type Description,
  fieldName,
  isCount,
  isListOf,
  listOf,
  type StoredColumn,
} from '../../format/table.ts';
import { isRecord } from '../../support/options.ts';
import type { ScalarType } from '../../tfhe/index.ts';
import { rowsPerRecord } from '../keys.ts';
import { isSealed, type Sealed } from '../sealed.ts';
import { typeOfWidth } from './cells.ts';

/** A column with no more values than this has a dictionary, and can be grouped by. */
export const MAX_DICTIONARY = 256;

/** A table with no more rows than this can be the one that a join looks rows up in. */
export const MAX_LOOKUP_ROWS = 512;

/** An array may take 524,000 bits. */
const MAX_LIST_BITS = 2 ** 19 - 2 ** 12;

/** What a column has besides its cells. */
export interface Extras {
  /** For dates: 16 if all are from 1970 to 2149, and otherwise 24, with a sign. */
  readonly dayBits?: number;
  /** With a dictionary: the width of a cell's place in it. The greatest number of that width is no place. */
  readonly codeBits?: number;
  /** Random, and kept for as long as the dictionary stays the same. */
  readonly dictionaryId?: string;
}

export type TableColumn = StoredColumn & Extras;

/** The `sql` of a table's description. */
export interface TableFacts {
  readonly name: string;
  /** Both are random. Appending keeps the first, and changes the second. */
  readonly tableId: string;
  readonly contentId: string;
  /** For each column. */
  readonly extras: readonly Extras[];
  readonly sealed: Sealed;
}

export interface ColumnSecrets {
  /** Its values in rising order, as the integers of the part `day` or else `value`. */
  readonly dictionary?: readonly bigint[];
  /** In a table that a join may look rows up in: for each row, the first with the same value, or -1 if it is missing. */
  readonly classes?: readonly number[];
  /** Why it was left as text, although its order as that would mislead. */
  readonly doubt?: string;
  /** What its owner said that it holds, which goes for appended rows too. */
  readonly wanted?: 'text' | 'number' | 'date';
}

export interface TableSecrets {
  /** Another name for the table. */
  readonly alias?: string;
  readonly columns: readonly ColumnSecrets[];
}

export const PARTS = ['value', 'present', 'day', 'code'] as const;
export type Part = (typeof PARTS)[number];

/** Undefined if the column has no such part. */
export function typeOfPart(column: TableColumn, part: Part): ScalarType | undefined {
  const { hasGaps, dayBits, codeBits } = column;
  if (part === 'value') return typeOfWidth(column);
  if (part === 'present') return hasGaps ? 'bool' : undefined;
  const bits = part === 'day' ? dayBits : codeBits;
  return bits === undefined ? undefined : typeOfWidth({ bits, signed: part === 'day' && bits > 16 });
}

export const bitsOf = (type: ScalarType): number => (type === 'bool' ? 2 : Number(type.slice(1)));

export interface Field {
  readonly name: string;
  readonly place: number;
  readonly part: Part;
  readonly type: ScalarType;
  /** Whether it holds all of a record's cells in one row. The columns engine can set only such a row beside every other. */
  readonly isList: boolean;
}

export function fieldsOf(columns: readonly TableColumn[], rows: number, hasLists: boolean): Field[] {
  const fields = columns.flatMap((column, place) =>
    PARTS.flatMap((part): Field[] => {
      const type = typeOfPart(column, part);
      return type ? [{ name: fieldName(place, part), place, part, type, isList: false }] : [];
    }),
  );
  const listed = fields.filter(
    ({ type }) => hasLists && rows <= MAX_LOOKUP_ROWS && rows * bitsOf(type) <= MAX_LIST_BITS,
  );
  return [...fields, ...listed.map((field) => ({ ...field, name: listOf(field.name), isList: true }))];
}

export function isExtras(extras: unknown): boolean {
  return (
    isRecord(extras) &&
    [undefined, 16, 24].includes(extras.dayBits as number) &&
    (extras.codeBits === undefined || isCount(extras.codeBits, 2, 10)) &&
    typeof extras.dictionaryId === (extras.codeBits === undefined ? 'undefined' : 'string')
  );
}

export interface Layout {
  readonly rows: number;
  readonly columns: readonly TableColumn[];
  readonly fields: readonly Field[];
  /** A table of version 1 has none. */
  readonly facts?: TableFacts;
}

/** Checks that the description of a table is all of a piece. */
export function layoutOf(description: Description): Layout {
  const { rows, records, scheme } = description;
  const facts = description.sql as TableFacts | undefined;
  const isValid =
    facts === undefined ||
    ([facts.name, facts.tableId, facts.contentId].every((text) => typeof text === 'string') &&
      isSealed(facts.sealed) &&
      isListOf(facts.extras, isExtras) &&
      facts.extras.length === description.columns.length);
  if (!isValid) throw corrupt('table', "its 'sql' is not valid");
  const columns = description.columns.map((column, place): TableColumn => {
    const { name, kind, bits, signed, places, hasGaps } = column;
    const { dayBits, codeBits, dictionaryId } = facts?.extras[place] ?? {};
    return { name, kind, bits, signed, places, hasGaps, dayBits, codeBits, dictionaryId };
  });
  const fields = fieldsOf(columns, rows, facts !== undefined && scheme === 'columns');
  const names = fields.map(({ name }) => name);
  if (records !== Math.ceil(rows / rowsPerRecord(description)) || names.join() !== description.fields.join())
    throw corrupt('table', 'its ciphertexts do not match its columns and rows');
  return { rows, columns, fields, facts };
}
