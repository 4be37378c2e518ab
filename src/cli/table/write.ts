/** Writes decrypted rows as CSV, as JSON, or lined up for a terminal. */
import { stringify } from 'csv-stringify/sync';
import { batchesOf } from '../../support/batches.ts';
import { shown } from '../../support/names.ts';
import { Numeral } from './decimal.ts';
import { guarded, isTextOnlyAmongText } from './guard.ts';

const ROWS_PER_WRITE = 256;

/** A date as YYYY-MM-DD, which a spreadsheet should take for one. */
export class Day {
  constructor(readonly text: string) {}
}

/** A string is text, and undefined is a missing value. */
export type Shown = Numeral | Day | string | boolean | undefined | readonly Shown[];

export interface ClearTable {
  readonly names: readonly string[];
  readonly rows: AsyncIterable<readonly Shown[]> | Iterable<readonly Shown[]>;
  /** Whether its rows are few enough to line up. */
  readonly isShort?: boolean;
  readonly hasText?: boolean;
}

function toJson(value: Shown): string {
  if (value instanceof Numeral) return value.digits;
  if (Array.isArray(value)) return `[${value.map(toJson).join(', ')}]`;
  return JSON.stringify(value instanceof Day ? value.text : (value ?? null));
}

function toCsvCell(value: Shown, isAmongText = true): string {
  if (value === undefined) return '';
  if (value instanceof Day) return value.text;
  return typeof value === 'string' ? guarded(value, isAmongText) : toJson(value);
}

/**
 * Besides what CSV itself needs, these are quoted: other delimiters, at which a spreadsheet set to another language
 * would cut; spaces at either end, which readers trim; and a start that would make the file look like JSON.
 */
const QUOTED = /[;\t|\r]|^\s|\s$|^\{|^\[[\s[\]{]/;

function csvLines(rows: readonly (readonly Shown[])[], hasText: readonly boolean[] = []): string {
  // Left empty, a row of missing values would be an empty row, which readers skip.
  const records = rows.map((row) =>
    row.every((cell) => cell === undefined)
      ? row.map(() => 'NA')
      : row.map((cell, index) => toCsvCell(cell, hasText[index])),
  );
  return stringify(records, { quoted_match: QUOTED });
}

export async function* toCsv({ names, rows }: ClearTable): AsyncGenerator<string> {
  yield csvLines([names]);
  const isSurelyText = (cell: Shown): boolean => typeof cell === 'string' && !isTextOnlyAmongText(cell);
  // The first rows decide for the whole column, so that equal cells are written alike.
  let hasText: boolean[] | undefined;
  for await (const batch of batchesOf(rows, ROWS_PER_WRITE)) {
    hasText ??= names.map((_, index) => batch.some((row) => isSurelyText(row[index])));
    yield csvLines(batch, hasText);
  }
}

export async function* toJsonList({ names, rows }: ClearTable): AsyncGenerator<string> {
  const keys = names.map((name) => JSON.stringify(name));
  const objectOf = (row: readonly Shown[]): string =>
    `\n  { ${row.map((value, index) => `${keys[index]}: ${toJson(value)}`).join(', ')} }`;
  let separator = '';
  yield '[';
  for await (const batch of batchesOf(rows, ROWS_PER_WRITE)) {
    yield separator + batch.map(objectOf).join(',');
    separator = ',';
  }
  yield '\n]\n';
}

/** For a few rows only, since it holds them all. The first column is set left, and the others right. */
export function lineUp(rows: readonly (readonly Shown[])[]): string {
  const toText = (value: Shown): string => (typeof value === 'string' ? shown(value, 60) : toCsvCell(value));
  const texts = rows.map((row) => row.map(toText));
  const widths = texts[0].map((_, index) =>
    texts.reduce((most, row) => Math.max(most, row[index].length), 0),
  );
  const pad = (text: string, index: number): string =>
    index === 0 ? text.padEnd(widths[index]) : text.padStart(widths[index]);
  return texts.map((row) => `${row.map(pad).join('  ').trimEnd()}\n`).join('');
}
