/** Finds a table's header, and in CSV its delimiter, from its first rows. Where it is unsure, it asks. */

import { normalised } from '../../support/names.ts';
import { InputError } from '../errors.ts';
import { parseAmount } from './amount.ts';
import { parseDecimal } from './decimal.ts';
import { unguarded } from './guard.ts';
import { type CsvRecord, filledCells, firstRecords } from './records.ts';
import { NO_DELIMITER, type TableOptions } from './source.ts';
import type { Sample } from './text.ts';
import { isMissingNumber, parseBoolean } from './words.ts';

/** What messages call the place of a record: CSV has lines, and a sheet has rows. */
type Unit = 'Line' | 'Row';

export interface Layout {
  readonly unit: Unit;
  readonly delimiter: string;
  readonly header: readonly string[];
  /** The last line that is not data. */
  readonly headerLine: number;
  readonly pointMayGroup: boolean;
  /** What was decided, for the user to check. */
  readonly notes: readonly string[];
}

/** The sample, as one delimiter cuts it. */
interface Reading {
  readonly unit: Unit;
  readonly delimiter: string;
  readonly records: CsvRecord[];
  /** The commonest number of cells, and how many records have it. */
  readonly width: number;
  readonly votes: number;
  /** Where a cell goes on after its closing quote, which ends the records. */
  readonly strayQuoteLine?: number;
}

/** The rarest in text comes first. */
const DELIMITERS = ['\t', ';', '|', ','];
export const SAMPLE_RECORDS = 200;

const nameOf = (delimiter: string): string => ({ '\t': 'tab', ' ': 'space' })[delimiter] ?? `'${delimiter}'`;

function readWith(delimiter: string, sample: Sample, skip: number): Reading {
  const { records, strayQuoteLine } = firstRecords(sample.text, delimiter, skip, SAMPLE_RECORDS);
  if (!sample.isWhole && records.length > 1) records.pop();

  const tally = new Map<number, number>();
  for (const { cells } of records) tally.set(cells.length, (tally.get(cells.length) ?? 0) + 1);
  const [[width, votes] = [0, 0]] = [...tally].sort((a, b) => b[1] - a[1] || b[0] - a[0]);
  return { unit: 'Line', delimiter, records, width, votes, strayQuoteLine };
}

function layoutAt({ unit, delimiter, records }: Reading, index: number): Layout {
  const hasDecimalComma = (cell: string): boolean => !parseDecimal(cell, '.') && !!parseDecimal(cell, ',');
  const { cells, line, lastLine } = records[index];
  return {
    unit,
    delimiter,
    header: cells,
    headerLine: lastLine,
    pointMayGroup: delimiter === ';' || records.some(({ cells }) => cells.some(hasDecimalComma)),
    notes: index > 0 ? [`The header is on ${unit.toLowerCase()} ${line}; what is above it was skipped.`] : [],
  };
}

const namesIn = ({ cells }: CsvRecord): Set<string> =>
  new Set([...cells, ...cells.map(unguarded)].map(normalised));

/** The first row that names all the columns, with whichever delimiter gives it the most cells. */
function findByNames(readings: Reading[], columns: readonly string[]): Layout | undefined {
  const sought = columns.map(normalised);
  const found = readings.flatMap((reading) => {
    const naming = reading.records.filter((record) => {
      const names = namesIn(record);
      return sought.every((name) => names.has(name));
    });
    // A title may well be just the column's name.
    const header = naming.find(({ cells }) => filledCells(cells) > 1) ?? naming[0];
    return header ? [{ reading, header, naming }] : [];
  });
  const [widest] = found.sort((a, b) => b.header.cells.length - a.header.cells.length);
  if (!widest) return undefined;
  const { reading, header, naming } = widest;
  const index = reading.records.indexOf(header);
  // In `Salary, 2024 / team,salary / x,10`, the title has the name too, but the values start below the second row.
  const next = reading.records[index + 1];
  const isNamedAgain = naming.includes(next) && next.cells.join() !== header.cells.join();
  if (isNamedAgain && !next.cells.some(isValue) && headsValues(reading.records, index + 1)) {
    const unit = reading.unit.toLowerCase();
    throw new InputError(
      `The header may be on ${unit} ${header.line} or on ${unit} ${next.line}, since both have the names. ` +
        `Pass --skip ${header.line - 1} for the first, or --skip ${next.line - 1} for the second.`,
    );
  }
  return layoutAt(reading, index);
}

const cellsWithQuotes = ({ records }: Reading): number =>
  records.flatMap(({ cells }) => cells).filter((cell) => cell.includes('"')).length;

/** The delimiters that cut the most rows into one number of cells, the likeliest first. */
function likeliest(readings: Reading[]): Reading[] {
  const cutting = readings.filter(({ width }) => width > 1);
  const most = Math.max(...cutting.map(({ votes }) => votes));
  const tied = cutting.filter(({ votes }) => votes === most);
  // Cutting at a character that is within quotes leaves the quotes in the cells.
  const quotes = tied.map(cellsWithQuotes);
  return tied.filter((_, index) => quotes[index] === Math.min(...quotes));
}

const isNumber = (cell: string): boolean =>
  (parseDecimal(cell, '.') ?? parseDecimal(cell, ',')) !== undefined;

const DATE_OR_TIME = /^\d{1,4}[-/.:]\d{1,2}([-/.:]\d|$)/;

/** Whether the cell is of a kind that names seldom are. */
function isValue(text: string): boolean {
  const cell = unguarded(text).trim();
  return (
    !!(parseAmount(cell, '.') ?? parseAmount(cell, ',') ?? parseBoolean(cell)) || DATE_OR_TIME.test(cell)
  );
}

/** A word above a column that is mostly numbers, dates or the like shows its row to be a header. */
function headsValues(records: readonly CsvRecord[], index: number): boolean {
  const below = records.slice(index + 1);
  return records[index].cells.some((name, column) => {
    if (isMissingNumber(name) || isValue(name)) return false;
    const present = below.map(({ cells }) => cells[column] ?? '').filter((cell) => !isMissingNumber(cell));
    return 2 * present.filter(isValue).length > present.length;
  });
}

/**
 * `Name / Smith, Ann / Lee, Bob` has the shape of a title above a table of two columns. So what is above a header is
 * skipped only if something else sets the two apart. A tab does, since cells seldom hold one.
 */
function isBelowTitle({ records, delimiter }: Reading, index: number): boolean {
  const [above, header] = [records[index - 1], records[index]];
  const followsGap = (at: number): boolean => at > 0 && records[at]?.line > records[at - 1].lastLine + 1;
  // Some files have an empty line after every row.
  const isSetApart = records.slice(0, index + 1).some((_, at) => followsGap(at)) && !followsGap(index + 1);
  const isPadded = above.cells.length >= header.cells.length && filledCells(above.cells) === 1;
  const isRemark = /^(#\s|#$|\/\/|sep=|```)/i.test(above.cells[0]);
  return delimiter === '\t' || isSetApart || isPadded || isRemark || headsValues(records, index);
}

/** The first row that is as wide as the data, and mostly filled. What comes before it is a title. */
function findByShape(reading: Reading): Layout {
  const { unit, records, width, delimiter } = reading;
  const fullest = Math.max(...records.map(({ cells }) => filledCells(cells)));
  // Some programs end each row of data with a delimiter, and not the header.
  const typical = records.filter(({ cells }) => cells.length === width);
  const used = Math.max(...typical.map(({ cells }) => cells.findLastIndex((cell) => cell !== '') + 1));
  const isHeader = ({ cells }: CsvRecord): boolean =>
    cells.length >= used && 2 * filledCells(cells) > fullest;
  const index = Math.max(records.findIndex(isHeader), 0);

  const { cells, line } = records[index];
  const skip = `--skip ${line - 1}`;
  const mayBeOneColumn = index > 0 && records.slice(0, index).every(({ cells }) => cells.length === 1);
  const oneColumn = `if the table has one column, whose cells hold ${nameOf(delimiter)}, pass --delimiter none`;
  const number = cells.findIndex(isNumber);
  if (number >= 0) {
    throw new InputError(
      `${unit} ${line} should be the header, but its cell ${number + 1} is a number. If it is the header, pass ${skip}; ` +
        `if the data starts there, pass ${skip} --no-header${mayBeOneColumn ? `; ${oneColumn}` : ''}.`,
    );
  }
  if (index === 0 || isBelowTitle(reading, index)) {
    const layout = layoutAt(reading, index);
    // Columns are sometimes named 25% or 2024-01, so such a cell is no reason to refuse.
    const value = cells.findIndex((cell) => isValue(cell) && !parseBoolean(cell));
    if (value < 0) return layout;
    const doubt = `${unit} ${line} was taken as the header, although its cell ${value + 1} looks like data. If the data starts there, pass ${skip} --no-header.`;
    return { ...layout, notes: [...layout.notes, doubt] };
  }
  const first = records[0].line;
  throw new InputError(
    `The header may be on line ${first}, or on line ${line}, which has more cells. If it is on line ${line}, pass ` +
      `${skip}; ${mayBeOneColumn ? oneColumn : `if it is on line ${first}, give every column a name`}.`,
  );
}

/** One name above numbers with decimal commas is one column, although commas cut its rows evenly. */
function isOneColumn(uncut: Reading, likely: Reading): boolean {
  if (uncut.records.length !== likely.records.length || uncut.width > 1) return false;
  const [name, ...values] = uncut.records.map(({ cells }) => cells[0]);
  return !/[,;|]/.test(name) && !values.some((value) => /[;|]|,.*,|,\D|\D,/.test(value));
}

/** No delimiter cuts most rows. But one that cuts the header and some rows may mark a table whose others are short. */
function checkUncut(readings: Reading[]): void {
  for (const { delimiter, records } of readings) {
    const [header, ...rows] = records;
    const width = header?.cells.length;
    if (!(width > 1 && rows.some(({ cells }) => cells.length === width))) continue;
    const short = rows.find(({ cells }) => cells.length < width) as CsvRecord;
    throw new InputError(
      `Line ${short.line} has fewer cells than the header, if ${nameOf(delimiter)} is the delimiter. ` +
        'Fill it up or, if the table has one column, pass --delimiter none.',
    );
  }
}

/** A stray quote stops the right delimiter early, and a wrong one, to which the quote is mere text, would then win. */
function checkStrayQuote(readings: Reading[], chosen: Reading): void {
  const rows = chosen.records.map(({ cells }) => cells.join(chosen.delimiter));
  for (const { delimiter, strayQuoteLine } of readings) {
    if (strayQuoteLine === undefined || delimiter === chosen.delimiter) continue;
    // Quotes that the chosen delimiter explains are gone from its cells.
    const row = rows[chosen.records.findIndex(({ line }) => line === strayQuoteLine)] ?? '';
    if (firstRecords(row, delimiter, 0, 1).strayQuoteLine === undefined) continue;
    const widths = new Set(rows.map((each) => each.split(delimiter).length));
    if (widths.size > 1 || widths.has(1)) continue;
    throw new InputError(
      `In line ${strayQuoteLine}, a cell goes on after its closing quote, if ${nameOf(delimiter)} is the delimiter. ` +
        'Write a quote within quotes as "", or name another with --delimiter.',
    );
  }
}

function withoutHeader(reading: Reading, skip = 0): Layout {
  const header = reading.records[0].cells.map((_, index) => String(index + 1));
  return { ...layoutAt(reading, 0), header, headerLine: skip };
}

/** `records` are a sheet's first rows after those to skip, all of one width. Their cells are as surely apart as by tabs. */
export function findSheetLayout(records: CsvRecord[], { skip, header, columns }: TableOptions): Layout {
  if (records.length === 0) throw new InputError('The table has no rows. It is empty.');
  const width = records[0].cells.length;
  const reading: Reading = { unit: 'Row', delimiter: '\t', records, width, votes: records.length };
  if (header === false) return withoutHeader(reading, skip);
  if (skip !== undefined) return layoutAt(reading, 0);
  return (columns && findByNames([reading], columns)) ?? findByShape(reading);
}

export function findLayout(sample: Sample, options: TableOptions): Layout {
  const { skip, columns } = options;
  const delimiters = options.delimiter === undefined ? DELIMITERS : [options.delimiter];
  const readings = delimiters.map((delimiter) => readWith(delimiter, sample, skip ?? 0));
  const [reading = readings[0], rival] = likeliest(readings);
  if (reading.records.length === 0) {
    const isBlank = sample.text.trim() === '' || skip !== undefined;
    throw new InputError(`The table has no rows. ${isBlank ? 'It is empty.' : 'Is a quote left open?'}`);
  }
  checkStrayQuote(readings, reading);
  const withDoubt = (layout: Layout): Layout => {
    // Decimal commas cut the rows of a table with no header evenly too, and need no remark.
    if (!rival || reading.records[0].cells.every(isNumber)) return layout;
    const doubt = `The delimiter was taken to be ${nameOf(reading.delimiter)}, but ${nameOf(rival.delimiter)} fits too. --delimiter chooses.`;
    return { ...layout, notes: [...layout.notes, doubt] };
  };
  if (options.header === false) return withDoubt(withoutHeader(reading, skip));
  const named = skip === undefined && columns && findByNames(readings, columns);
  if (named) return named;
  if (reading.width === 1 && readings.length > 1) checkUncut(readings);
  if (skip !== undefined) return withDoubt(layoutAt(reading, 0));
  if (reading.delimiter === NO_DELIMITER) return layoutAt(reading, 0);
  return isOneColumn(readings[0], reading) ? findByShape(readings[0]) : withDoubt(findByShape(reading));
}
