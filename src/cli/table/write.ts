/** Writes decrypted rows as CSV, as JSON, or lined up for a terminal. */
import { stringify } from 'csv-stringify/sync';
import { batchesOf } from '../batches.ts';
import { parseDecimal } from './decimal.ts';
import { shown } from './source.ts';

const ROWS_PER_WRITE = 256;

/** A number as its digits, so that none is lost on the way. */
export class Numeral {
  constructor(readonly digits: string) {}
}

/** A string is text, and undefined is a missing value. */
export type Shown = Numeral | string | boolean | undefined | readonly Shown[];

export interface ClearTable {
  readonly names: readonly string[];
  readonly rows: AsyncIterable<readonly Shown[]> | Iterable<readonly Shown[]>;
}

function toJson(value: Shown): string {
  if (value instanceof Numeral) return value.digits;
  if (Array.isArray(value)) return `[${value.map(toJson).join(', ')}]`;
  return JSON.stringify(value ?? null);
}

/** A spreadsheet would run text that starts like a formula, and turn 007 into 7. An apostrophe stops both. */
function keptAsText(text: string): string {
  return /^\s*[=+\-@＝＋－＠]|^[\t\r]/.test(text) || parseDecimal(text) ? `'${text}` : text;
}

function toCsvCell(value: Shown): string {
  if (value === undefined) return '';
  return typeof value === 'string' ? keptAsText(value) : toJson(value);
}

function csvLines(rows: readonly (readonly Shown[])[]): string {
  // Left empty, a row of missing values would be an empty row, which readers skip.
  const records = rows.map((row) =>
    row.map(row.every((cell) => cell === undefined) ? () => 'NA' : toCsvCell),
  );
  // Other delimiters are quoted too, since a spreadsheet set to another language would cut at them.
  return stringify(records, { quoted_match: /[;\t]/ });
}

export async function* toCsv({ names, rows }: ClearTable): AsyncGenerator<string> {
  yield csvLines([names]);
  for await (const batch of batchesOf(rows, ROWS_PER_WRITE)) yield csvLines(batch);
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
