/** Finds a CSV file's delimiter and header from its first rows. Where it is unsure, it asks. */
import type { Options } from 'csv-parse';
import { parse } from 'csv-parse/sync';
import { InputError } from '../errors.ts';
import { parseDecimal } from './decimal.ts';
import { normalised, shown, type TableOptions } from './source.ts';
import type { Sample } from './text.ts';

export interface CsvRecord {
  readonly cells: string[];
  /** The line on which it ends, from 1. */
  readonly line: number;
}

export interface Layout {
  readonly delimiter: string;
  readonly header: readonly string[];
  /** The last line that is not data. */
  readonly headerLine: number;
  /** How many rows with something in them come before the header. */
  readonly titleRows: number;
  readonly pointMayGroup: boolean;
}

interface Reading {
  readonly delimiter: string;
  readonly records: CsvRecord[];
  /** The commonest number of cells, and how many records have it. */
  readonly width: number;
  readonly votes: number;
}

const DELIMITERS = ['\t', ';', '|', ','];
const SAMPLE_RECORDS = 200;
const MAX_RECORD_BYTES = 2 ** 26;

export function parserOptions(delimiter: string): Options {
  return {
    delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
    trim: true,
    max_record_size: MAX_RECORD_BYTES,
  };
}

export const filledCells = (cells: readonly string[]): number => cells.filter((cell) => cell !== '').length;

function readWith(delimiter: string, sample: Sample, skip: number): Reading {
  const records: CsvRecord[] = [];
  const keep = (cells: string[], { lines }: { lines: number }): string[] | null => {
    if (lines <= skip || filledCells(cells) === 0) return null;
    records.push({ cells, line: lines });
    return cells;
  };
  try {
    parse(sample.text, { ...parserOptions(delimiter), to: SAMPLE_RECORDS, on_record: keep });
  } catch {
    // The rows before a fault still show the layout. Reading the whole file reports the fault.
  }
  if (!sample.isWhole && records.length > 1) records.pop();

  const tally = new Map<number, number>();
  for (const { cells } of records) tally.set(cells.length, (tally.get(cells.length) ?? 0) + 1);
  const [[width, votes] = [0, 0]] = [...tally].sort((a, b) => b[1] - a[1] || b[0] - a[0]);
  return { delimiter, records, width, votes };
}

function layoutAt({ delimiter, records }: Reading, index: number): Layout {
  const hasDecimalComma = (cell: string): boolean => !parseDecimal(cell, '.') && !!parseDecimal(cell, ',');
  return {
    delimiter,
    header: records[index].cells,
    headerLine: records[index].line,
    titleRows: index,
    pointMayGroup: delimiter === ';' || records.some(({ cells }) => cells.some(hasDecimalComma)),
  };
}

/** The first row that names all the columns, with whichever delimiter gives it the most cells. */
function findByNames(readings: Reading[], columns: readonly string[]): Layout | undefined {
  const layouts = readings.flatMap((reading) => {
    const index = reading.records.findIndex(({ cells }) => {
      const names = new Set(cells.map(normalised));
      // A title may well be just the column's name.
      const isTitle = names.size <= 2 && filledCells(cells) === 1 && hasWiderHeader(reading, columns);
      return !isTitle && columns.every((name) => names.has(normalised(name)));
    });
    return index < 0 ? [] : [layoutAt(reading, index)];
  });
  return layouts.sort((a, b) => b.header.length - a.header.length)[0];
}

function hasWiderHeader({ records }: Reading, [column]: readonly string[]): boolean {
  const sought = normalised(column);
  return records.some(
    ({ cells }) => filledCells(cells) > 1 && cells.some((cell) => normalised(cell) === sought),
  );
}

/** The delimiter that cuts the most rows into one number of cells. Ties go to the rarer character. */
function likeliest(readings: Reading[]): Reading {
  const [best] = readings.filter(({ width }) => width > 1).sort((a, b) => b.votes - a.votes);
  return best ?? readings[0];
}

const isNumber = (cell: string): boolean =>
  (parseDecimal(cell, '.') ?? parseDecimal(cell, ',')) !== undefined;

/** The first row that is as wide as the data, and mostly filled. What comes before it is a title. */
function findByShape(reading: Reading): Layout {
  const { records, width } = reading;
  const fullest = Math.max(...records.map(({ cells }) => filledCells(cells)));
  const index = records.findIndex(({ cells }) => cells.length >= width && 2 * filledCells(cells) > fullest);
  const layout = layoutAt(reading, Math.max(index, 0));
  const number = layout.header.find(isNumber);
  if (number === undefined) return layout;
  const skip = `--skip ${layout.headerLine - 1}`;
  throw new InputError(
    `Line ${layout.headerLine} should be the header, but holds the number ${shown(number)}. ` +
      `If it is the header, pass ${skip}; if the data starts there, pass ${skip} --no-header.`,
  );
}

/** One name above numbers with decimal commas is one column, although commas cut its rows evenly. */
function isOneColumn(uncut: Reading, likely: Reading): boolean {
  if (uncut.records.length !== likely.records.length || uncut.width > 1) return false;
  const [name, ...values] = uncut.records.map(({ cells }) => cells[0]);
  return !/[,;|]/.test(name) && !values.some((value) => /[;|]|,.*,|,\D|\D,/.test(value));
}

export function findLayout(sample: Sample, options: TableOptions): Layout {
  const { skip, columns } = options;
  const delimiters = options.delimiter === undefined ? DELIMITERS : [options.delimiter];
  const readings = delimiters.map((delimiter) => readWith(delimiter, sample, skip ?? 0));
  const reading = likeliest(readings);
  if (reading.records.length === 0) {
    const isBlank = sample.text.trim() === '' || skip !== undefined;
    throw new InputError(`The table has no rows. ${isBlank ? 'It is empty.' : 'Is a quote left open?'}`);
  }
  if (options.header === false) {
    const header = reading.records[0].cells.map((_, index) => String(index + 1));
    return { ...layoutAt(reading, 0), header, headerLine: skip ?? 0 };
  }
  if (skip !== undefined) return layoutAt(reading, 0);
  const named = columns && findByNames(readings, columns);
  if (named) return named;
  return findByShape(isOneColumn(readings[0], reading) ? readings[0] : reading);
}
