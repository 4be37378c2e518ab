/** Reads rows that are JavaScript objects. Cells are secret, so an error gives a cell's place and never its value. */
import { MAX_COLUMN_BITS, type StoredColumn } from '../../format/table.ts';
import { batchesOf } from '../../support/batches.ts';
import { remembered } from '../../support/caches.ts';
import { type Decimal, isLess, parsePlainDecimal, unitsOf } from '../../support/decimal.ts';
import { CipherloomError, type ErrorCode, kindOf } from '../../support/errors.ts';
import { isRecord } from '../../support/options.ts';
import { runInSlices, type Task, throwIfAborted } from '../../support/tasks.ts';
import { quoted, suggestion } from '../names.ts';
import {
  bytesOfText,
  columnWidthOf,
  dayOfDate,
  dayToText,
  MAX_NUMBER_BITS,
  textToDay,
  textToInteger,
} from './cells.ts';
import { type Batch, type Cells, changedWhileRead, type Source, type SourceColumn } from './source.ts';

/** A number is read by its shortest digits, so 12.34 is exact. A `Date` must be a midnight in UTC. */
export type Cell = bigint | number | string | boolean | Date | null | undefined;

/** A function must give the same rows at every call. Its rows are never held all at once. */
export type Rows<Row extends object = object> =
  Iterable<Row> | AsyncIterable<Row> | (() => Iterable<Row> | AsyncIterable<Row>);

export interface ReadOptions {
  /** `number` reads strings such as '12.34' exactly. `text` keeps strings that look like dates as text, and `date` demands dates. */
  readonly types?: Readonly<Record<string, 'text' | 'number' | 'date'>>;
  /** Rounds every number to at most this many places, which makes queries faster. */
  readonly decimals?: number;
}

type Typed = Decimal | string | boolean | undefined;

const SURVEY_ROWS = 1024;
const ZERO: Decimal = { units: 0n, places: 0 };

class ColumnReader {
  private kind: StoredColumn['kind'] | undefined;
  private present = 0;
  private least = ZERO;
  private most = ZERO;
  private places = 0;
  private bytes = 1;
  private isAllDates = true;

  constructor(
    readonly name: string,
    private readonly wanted: SourceColumn['wanted'],
    private readonly decimals: number,
  ) {}

  private refuse(code: ErrorCode, row: number, fault: string): never {
    throw new CipherloomError(code, `Row ${row}, column ${quoted(this.name)}: ${fault}`);
  }

  private typed(object: object, row: number): Typed {
    // An object may inherit a function of the column's name, such as `constructor`.
    const cell: unknown = Object.hasOwn(object, this.name) ? object[this.name as never] : undefined;
    if (cell === null || cell === undefined) return undefined;
    if (typeof cell === 'boolean') return cell;
    if (typeof cell === 'bigint') return { units: cell, places: 0 };
    if (typeof cell === 'number' && Number.isInteger(cell) && !Number.isSafeInteger(cell))
      this.refuse('VALUE_OUT_OF_RANGE', row, 'a number this large has lost digits. Pass a bigint.');
    if (typeof cell === 'number' || (typeof cell === 'string' && this.wanted === 'number')) {
      return (
        parsePlainDecimal(String(cell)) ??
        this.refuse(
          'VALUE_OUT_OF_RANGE',
          row,
          'the cell is not a finite number. Pass null for a missing value.',
        )
      );
    }
    if (typeof cell === 'string') {
      if (/[\0\p{Surrogate}]/u.test(cell))
        this.refuse('VALUE_OUT_OF_RANGE', row, 'the text has a NUL or half a character in it.');
      return cell;
    }
    if (!(cell instanceof Date))
      this.refuse(
        'TYPE_MISMATCH',
        row,
        `a cell is a number, bigint, string, boolean, Date or null, not ${kindOf(cell)}.`,
      );
    const day = dayOfDate(cell);
    if (Number.isInteger(day) && textToDay(dayToText(day)) !== undefined) return dayToText(day);
    this.refuse(
      'VALUE_OUT_OF_RANGE',
      row,
      "a Date must be a midnight in UTC, from the year 1 to 9999. Pass the day as 'YYYY-MM-DD'.",
    );
  }

  survey(object: object, row: number): void {
    const cell = this.typed(object, row);
    if (cell === undefined) return;
    const kind = typeof cell === 'object' ? 'number' : typeof cell === 'string' ? 'text' : 'boolean';
    const expected = this.kind ?? (this.wanted === 'date' ? 'text' : this.wanted) ?? kind;
    if (kind !== expected)
      this.refuse(
        'TYPE_MISMATCH',
        row,
        `the cell is of the kind '${kind}', and the column of '${this.wanted ?? expected}'.`,
      );
    this.kind = kind;
    this.present++;
    if (typeof cell === 'object') {
      if (isLess(cell, this.least)) this.least = cell;
      if (isLess(this.most, cell)) this.most = cell;
      this.places = Math.max(this.places, cell.places);
    } else if (typeof cell === 'string') {
      this.bytes = Math.max(this.bytes, bytesOfText(cell).length);
      this.isAllDates &&= this.wanted !== 'text' && textToDay(cell) !== undefined;
      if (this.wanted === 'date' && !this.isAllDates)
        this.refuse('VALUE_OUT_OF_RANGE', row, "the cell is not a real day, written as 'YYYY-MM-DD'.");
      if (8 * this.bytes > MAX_COLUMN_BITS)
        this.refuse(
          'TOO_LARGE',
          row,
          `the text takes ${this.bytes} bytes, and the limit is ${MAX_COLUMN_BITS / 8}.`,
        );
    }
  }

  finish(rows: number): SourceColumn {
    const { name, kind = 'number', present } = this;
    const places = Math.min(this.places, this.decimals);
    const width =
      kind === 'text'
        ? { bits: 8 * this.bytes, signed: false }
        : columnWidthOf(unitsOf(this.least, places), unitsOf(this.most, places), places);
    if (kind === 'number' && width.bits > MAX_NUMBER_BITS) {
      throw new CipherloomError(
        'TOO_LARGE',
        `The numbers in the column ${quoted(name)} take ${width.bits} bits with their ${places} decimal places, and the limit is ${MAX_NUMBER_BITS}. Round them with the option 'decimals', or use a larger unit.`,
      );
    }
    const stored = { name, kind, ...width, places, hasGaps: present < rows };
    return {
      stored,
      isDate: kind === 'text' && this.isAllDates,
      isEmpty: present === 0,
      wanted: this.wanted,
    };
  }

  cells(objects: readonly object[], first: number, { stored, isDate }: SourceColumn): Cells {
    const cells = objects.map((object, index) => this.typed(object, first + index));
    const known = new Map<string, bigint>();
    const values = cells.map((cell) => {
      const isAsSurveyed =
        cell === undefined
          ? stored.hasGaps
          : typeof cell === { number: 'object', text: 'string', boolean: 'boolean' }[stored.kind] &&
            (typeof cell !== 'object' || cell.places <= this.places);
      if (!isAsSurveyed) throw changedWhileRead();
      if (typeof cell === 'string') return remembered(known, cell, () => textToInteger(cell));
      return typeof cell === 'boolean' ? BigInt(cell) : cell && unitsOf(cell, stored.places);
    });
    if (!isDate) return { values };
    const days = new Map<Typed, bigint>();
    const dayOf = (text: string): bigint => {
      const day = textToDay(text);
      if (day === undefined) throw changedWhileRead();
      return BigInt(day);
    };
    return {
      values,
      days: cells.map((cell) =>
        cell === undefined ? cell : remembered(days, cell, () => dayOf(cell as string)),
      ),
    };
  }
}

function checkReadOptions({ types = {}, decimals = 0 }: ReadOptions): void {
  if (!isRecord(types) || !Object.values(types).every((type) => ['text', 'number', 'date'].includes(type)))
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      "The option 'types' gives columns by name one of 'text', 'number' and 'date'.",
    );
  if (!Number.isInteger(decimals) || decimals < 0)
    throw new CipherloomError('INVALID_ARGUMENT', "The option 'decimals' must be a whole number from 0 up.");
}

function iterableOf(rows: unknown): AsyncIterable<object> {
  if (typeof rows === 'object' && rows !== null && (Symbol.iterator in rows || Symbol.asyncIterator in rows))
    return rows as AsyncIterable<object>;
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `Rows are objects in an array, in an iterable or from a function that gives one, not ${kindOf(rows)}.`,
  );
}

/** Rows that can be read only once, or that their owner may change meanwhile, are copied. */
async function rereadable(rows: Rows, signal?: AbortSignal): Promise<() => AsyncIterable<object> | object[]> {
  if (typeof rows === 'function') return () => iterableOf(rows());
  const copyOf = (row: object): object =>
    typeof row === 'object' && row && !Array.isArray(row) ? { ...row } : row;
  const copies = Array.isArray(rows) ? Array.from(rows, copyOf) : [];
  for await (const row of Array.isArray(rows) ? [] : iterableOf(rows)) {
    throwIfAborted(signal);
    copies.push(copyOf(row));
  }
  return () => copies;
}

/** The columns are `known`, and then all others that any row has. A row that lacks one has NULL there. */
export async function sourceOfObjects(
  given: Rows,
  options: ReadOptions & { signal?: AbortSignal },
  known: readonly string[] = [],
): Promise<Source> {
  checkReadOptions(options);
  const { signal, decimals = Infinity } = options;
  const types = new Map(Object.entries(options.types ?? {}));
  const read = await rereadable(given, signal);
  const readers = new Map<string, ColumnReader>();
  const readerOf = (name: string): ColumnReader =>
    remembered(readers, name, () => new ColumnReader(name, types.get(name), decimals));
  for (const name of known) readerOf(name);
  let rows = 0;
  function* survey(objects: readonly object[]): Task<void> {
    for (const object of objects) {
      if (typeof object !== 'object' || object === null || Array.isArray(object))
        throw new CipherloomError('TYPE_MISMATCH', `Row ${rows} must be an object, not ${kindOf(object)}.`);
      for (const name of Object.keys(object)) readerOf(name).survey(object, rows);
      rows++;
      yield;
    }
  }
  for await (const objects of batchesOf(read(), SURVEY_ROWS)) await runInSlices(survey(objects), signal);

  const names = [...readers.keys()];
  if (rows === 0 || names.length === 0)
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `There must be at least one ${rows === 0 ? 'row' : 'column'} to encrypt.`,
    );
  const stranger = [...types.keys()].find((name) => !readers.has(name));
  if (stranger !== undefined) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The option 'types' names a column ${quoted(stranger)}, which no row has. ${suggestion(names, stranger)}`,
    );
  }
  const columns = names.map((name) => readerOf(name).finish(rows));
  async function* batches(size: number): AsyncGenerator<Batch> {
    let next = 0;
    for await (const objects of batchesOf(read(), size)) {
      const first = next;
      next += objects.length;
      yield {
        rows: objects.length,
        cells: (place) => readerOf(names[place]).cells(objects, first, columns[place]),
      };
    }
  }
  return { rows, columns, batches };
}
