/** Reads one column of numbers from a table. A cell that could mean two things is an error, never a guess. */
import { readFile } from 'node:fs/promises';
import { parse } from 'csv-parse/sync';

/** A fault in what the user gave. Its message is all that they need to see. */
export class InputError extends Error {}

/** A number as an integer times 10^-places, which is exact. */
export interface Decimal {
  readonly units: bigint;
  readonly places: number;
}

export interface Column {
  readonly name: string;
  readonly values: Decimal[];
  /** Cells that are empty or say NA. They are left out, and never read as zero. */
  readonly missing: number;
}

interface Row {
  readonly record: string[];
  readonly info: { readonly lines: number };
}

const DELIMITERS = [',', ';', '\t', '|'];
const MISSING = /^(|na|n\/a|#n\/a|nan|null|none|-)$/i;
const MAX_EXPONENT = 100;

const normalised = (name: string): string =>
  name
    .trim()
    .toLowerCase()
    .replace(/[\s_-]+/g, ' ');

export function parseDecimal(text: string): Decimal | undefined {
  const match = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*?)0*)?(?:e([+-]?\d+))?$/i.exec(text.trim().replace('−', '-'));
  if (!match) return undefined;
  const [, sign, whole, fraction = '', exponent = '0'] = match;
  if (Math.abs(Number(exponent)) > MAX_EXPONENT) return undefined;
  const places = fraction.length - Number(exponent);
  const units = BigInt(`${sign}0${whole}${fraction}`) * 10n ** BigInt(Math.max(0, -places));
  return { units, places: Math.max(0, places) };
}

/** The header is the first row that has the column, with whichever delimiter gives it the most cells. */
function findTable(bytes: Buffer, name: string): { rows: Row[]; delimiter: string; index: number } {
  const isColumn = (cell: string): boolean => normalised(cell) === normalised(name);
  const failures: string[] = [];
  const readings = DELIMITERS.map((delimiter) => {
    const options = {
      delimiter,
      bom: true,
      info: true,
      trim: true,
      relax_column_count: true,
      relax_quotes: true,
    };
    try {
      const rows = parse(bytes, { ...options, record_delimiter: ['\r\n', '\n', '\r'] }) as unknown as Row[];
      return { delimiter, rows: rows.filter(({ record }) => record.some((cell) => cell !== '')) };
    } catch (error) {
      failures.push((error as Error).message);
      return { delimiter, rows: [] };
    }
  });
  const [best] = readings
    .map(({ delimiter, rows }) => ({
      delimiter,
      rows,
      start: rows.findIndex(({ record }) => record.some(isColumn)),
    }))
    .filter(({ start }) => start >= 0)
    .sort((a, b) => b.rows[b.start].record.length - a.rows[a.start].record.length);
  if (!best) {
    const [widest = []] = readings
      .flatMap(({ rows }) => rows.slice(0, 5).map(({ record }) => record))
      .sort((a, b) => b.length - a.length);
    if (failures.length > 0 && widest.length <= 1)
      throw new InputError(`The table cannot be read: ${failures[0]}`);
    const header =
      widest.length > 0 ? `Its header seems to be: ${widest.join(', ').slice(0, 400)}` : 'It is empty.';
    throw new InputError(`The table has no column '${name}'. ${header}`);
  }
  const rows = best.rows.slice(best.start);
  const { record } = rows[0];
  if (record.filter(isColumn).length > 1)
    throw new InputError(`The table has two columns named '${name}'. Rename one.`);
  return { rows, delimiter: best.delimiter, index: record.findIndex(isColumn) };
}

/**
 * 1,234 may be a thousand or about one, and so may 1.234 in a table with semicolons. Another cell with the same
 * mark settles it, if what follows the mark there cannot be a group of thousands.
 */
function decimalMark(cells: { text: string; line: number }[], delimiter: string): string {
  const mark = cells.some(({ text }) => text.includes(',')) ? ',' : '.';
  const marked = cells.filter(({ text }) => text.includes(mark));
  const couldGroup =
    marked.length > 0 && marked.every(({ text }) => /^[+-]?[1-9]\d{0,2}([.,]\d{3})+$/.test(text));
  if (couldGroup && (mark === ',' || delimiter === ';')) {
    const [{ text, line }] = marked;
    throw new InputError(
      `Line ${line}: the '${mark}' in ${text} may mark decimals or thousands. Save the table without thousands separators, and with commas between columns.`,
    );
  }
  return mark;
}

export async function readColumn(path: string | URL, name: string): Promise<Column> {
  const bytes = await readFile(path).catch((error: Error) => {
    throw new InputError(`Cannot read ${path}: ${error.message}`);
  });
  const { rows, delimiter, index } = findTable(bytes, name);
  const [{ record: header }, ...body] = rows;
  const cells = body.map(({ record, info: { lines } }) => {
    if (
      record.length < header.findLastIndex((cell) => cell !== '') + 1 ||
      record.slice(header.length).some((cell) => cell !== '')
    ) {
      throw new InputError(
        `Line ${lines} has ${record.length} cells, but the header has ${header.length}. Mend or remove it.`,
      );
    }
    if (/^(grand |sub)?totals?:?$/i.test(record[0])) {
      throw new InputError(
        `Line ${lines} looks like a row of totals, which would be counted as data. Remove it.`,
      );
    }
    return { text: record[index].trim(), line: lines };
  });

  const present = cells.filter(({ text }) => !MISSING.test(text));
  if (present.length === 0) throw new InputError(`The column '${header[index]}' has no numbers in it.`);
  const mark = decimalMark(present, delimiter);
  const values = present.map(({ text, line }) => {
    const value = mark === ',' && text.includes('.') ? undefined : parseDecimal(text.replace(mark, '.'));
    if (value) return value;
    throw new InputError(
      `Line ${line}: '${text.slice(0, 40)}' in the column '${header[index]}' is not a plain number such as 1234${mark}5.`,
    );
  });
  return { name: header[index], values, missing: cells.length - present.length };
}
