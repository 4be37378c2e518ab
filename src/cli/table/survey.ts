/** The first pass over a table: what each column holds. A cell that could mean two things is an error, never a guess. */
import { InputError } from '../errors.ts';
import { type Decimal, type DecimalMark, isLess, parseDecimal } from './decimal.ts';
import { type Cell, findColumn, shown, type Table, type TableOptions } from './source.ts';
import { checkDecoded } from './text.ts';

export type ColumnKind = 'number' | 'boolean' | 'text';

export interface Profile {
  readonly name: string;
  readonly kind: ColumnKind;
  /** Cells that are empty or say NA. They are never read as zero. */
  readonly missing: number;
  /** Numbers and booleans: a range that holds zero and every value, and the most decimal places of any. */
  readonly least: Decimal;
  readonly most: Decimal;
  readonly places: number;
  /** Text: the longest, in bytes of UTF-8. */
  readonly textBytes: number;
  /** Text: the first cell, to show why the column is not numbers. */
  readonly example?: Seen;
  isMissing(text: string): boolean;
  /** Undefined if the text is no number, as this column writes them. A boolean is 0 or 1. */
  numberIn(text: string): Decimal | undefined;
}

export interface Survey {
  readonly rows: number;
  readonly profiles: readonly Profile[];
}

interface Seen {
  readonly place: string;
  readonly text: string;
}

/** Among words, "none" and "-" may be answers, so fewer spellings count as missing there. */
const MISSING_TEXT = /^(|na|n\/a|#n\/a|nan|null)$/i;
const MISSING_NUMBER = /^(|na|n\/a|#n\/a|nan|null|none|[-–—.])$/i;
const BOOLEAN = /^(?:(true|yes)|false|no)$/i;

const ZERO: Decimal = { units: 0n, places: 0 };
const ONE: Decimal = { units: 1n, places: 0 };

export const isMissingText = (text: string): boolean => MISSING_TEXT.test(text);

export function parseBoolean(text: string): Decimal | undefined {
  const match = BOOLEAN.exec(text);
  return match ? (match[1] ? ONE : ZERO) : undefined;
}

/** A column's numbers, supposing one decimal mark. */
class Reading {
  least = ZERO;
  most = ZERO;
  places = 0;
  /** The first cell that cannot be read this way. */
  failure: Seen | undefined;
  accepted = 0;

  constructor(readonly mark: DecimalMark) {}

  add(value: Decimal | undefined, seen: Seen): void {
    if (!value) this.failure ??= seen;
    if (!value) return;
    if (isLess(value, this.least)) this.least = value;
    if (isLess(this.most, value)) this.most = value;
    this.places = Math.max(this.places, value.places);
    this.accepted++;
  }
}

class ColumnSurvey {
  private readonly readings: Reading[];
  private readonly counts = { cells: 0, empty: 0, missingText: 0, missingNumber: 0, booleans: 0 };
  private textBytes = 0;
  private first: Seen | undefined;
  /** The first cell whose mark could be either, by that mark. */
  private readonly doubtful: Partial<Record<DecimalMark, Seen>> = {};

  constructor(
    private readonly name: string,
    private readonly isText: boolean,
    mark: DecimalMark | undefined,
  ) {
    this.readings = (mark ? [mark] : (['.', ','] as const)).map((each) => new Reading(each));
  }

  add(text: string, place: string): void {
    const { counts } = this;
    checkDecoded(text, `${place}, column '${this.name}'`);
    counts.cells++;
    if (text === '') counts.empty++;
    if (isMissingText(text)) counts.missingText++;
    this.textBytes = Math.max(this.textBytes, Buffer.byteLength(text.normalize()));
    if (MISSING_NUMBER.test(text)) {
      counts.missingNumber++;
      return;
    }
    const seen = { place, text };
    this.first ??= seen;
    if (BOOLEAN.test(text)) counts.booleans++;
    const values = this.readings.map(({ mark }) => parseDecimal(text, mark));
    for (const [index, reading] of this.readings.entries()) reading.add(values[index], seen);
    const mark = /[.,]/.exec(text)?.[0] as DecimalMark | undefined;
    if (mark && values[0] && values[1]) this.doubtful[mark] ??= seen;
  }

  finish(pointMayGroup: boolean): Profile {
    const { name, counts } = this;
    const base = { name, least: ZERO, most: ZERO, places: 0, textBytes: 0 };
    const numeric = {
      ...base,
      missing: counts.missingNumber,
      isMissing: (text: string) => MISSING_NUMBER.test(text),
    };
    const present = counts.cells - counts.missingNumber;
    if (!this.isText && present > 0 && counts.booleans === present) {
      return { ...numeric, kind: 'boolean', most: ONE, numberIn: parseBoolean };
    }
    if (this.isText || (present > 0 && this.readings.every(({ accepted }) => accepted === 0))) {
      return {
        ...base,
        kind: 'text',
        missing: this.isText ? counts.empty : counts.missingText,
        textBytes: this.textBytes,
        example: this.first,
        isMissing: this.isText ? (text) => text === '' : isMissingText,
        numberIn: () => undefined,
      };
    }
    const { least, most, places, mark } = this.chooseReading(pointMayGroup);
    return { ...numeric, kind: 'number', least, most, places, numberIn: (text) => parseDecimal(text, mark) };
  }

  /** 1,234 may be a thousand or about one, and so may 1.234 in some tables, unless another cell settles it. */
  private chooseReading(pointMayGroup: boolean): Reading {
    const [best, other] = this.readings.toSorted((a, b) => b.accepted - a.accepted);
    if (best.failure) {
      throw new InputError(
        `${notANumber(best.failure, this.name, best.mark)} Mend it or, if the column is text, name it to 'cipherloom encrypt --text'.`,
      );
    }
    const mark = this.doubtful[','] || !pointMayGroup ? ',' : '.';
    const doubtful = this.doubtful[mark];
    if (!other || other.failure || !doubtful) return best;
    throw new InputError(
      `${doubtful.place}: the '${mark}' in ${doubtful.text} may mark decimals or thousands, in the column ` +
        `'${this.name}'. Pass --decimal-mark point or --decimal-mark comma.`,
    );
  }
}

export function notANumber({ place, text }: Seen, column: string, mark: DecimalMark = '.'): string {
  return `${place}: '${shown(text)}' in the column '${column}' is not a plain number such as 1234${mark}5.`;
}

/** Cells that `isList` accepts are left to the caller. Any other list is refused. */
export async function surveyTable(
  table: Table,
  options: Pick<TableOptions, 'text' | 'decimalMark'> = {},
  isList: (cell: Cell) => boolean = () => false,
): Promise<Survey> {
  const textColumns = (options.text ?? []).map((name) => findColumn(table.names, name));
  const columns = table.names.map(
    (name, index) => new ColumnSurvey(name, textColumns.includes(index), options.decimalMark),
  );
  let rows = 0;
  for await (const { place, cells } of table.rows()) {
    rows++;
    for (const [index, cell] of cells.entries()) {
      if (isList(cell)) continue;
      if (typeof cell !== 'string') {
        throw new InputError(
          `${place}, column '${table.names[index]}', holds a list. Give one object for each row, or pass --circuit.`,
        );
      }
      columns[index].add(cell, place);
    }
  }
  if (rows === 0) throw new InputError('The table has a header, but no rows.');
  return { rows, profiles: columns.map((column) => column.finish(table.pointMayGroup)) };
}
