/** Decides from all of a column's cells whether it holds numbers, booleans or text, and how its numbers are written. */
import type { ColumnKind } from '../../format/table.ts';
import { type Decimal, isLess } from '../../support/decimal.ts';
import { shown } from '../../support/names.ts';
import { InputError } from '../errors.ts';
import { parseAmount } from './amount.ts';
import type { DateOrder } from './date.ts';
import { DateSurvey, type Dates } from './date-column.ts';
import { type DecimalMark, parseDecimal } from './decimal.ts';
import type { ColumnType, Remark } from './source.ts';
import { checkDecoded } from './text.ts';
import { isMissingNumber, isMissingText, parseBoolean } from './words.ts';

export interface Profile {
  readonly name: string;
  readonly kind: ColumnKind;
  /** Cells that are empty or say NA. They are never read as zero. */
  readonly missing: number;
  /** Numbers and booleans: a range that holds zero and every value, and the most decimal places of any. */
  readonly least: Decimal;
  readonly most: Decimal;
  readonly places: number;
  /** Numbers: whether someone who knows this column may write a thousand as 1.000. */
  readonly pointMayGroup: boolean;
  /** Text: the longest, in bytes of UTF-8. */
  readonly textBytes: number;
  /** Text: why it is not numbers, as a sentence with the place of a cell. */
  readonly whyText?: string;
  /** Text: set if every cell that is not missing is a date, by one convention. */
  readonly dates?: Dates;
  /** Text: set instead if its dates cannot be read for sure, as a sentence with a cell's place and the flag to pass. */
  readonly dateDoubt?: string;
  /** Text: set if it is nearly dates or numbers, so that its order as text would mislead. It is a sentence with a cell's place. */
  readonly orderDoubt?: string;
  /** What the user said that it holds. */
  readonly wanted?: ColumnOptions['wanted'];
  readonly remarks: readonly Remark[];
  isMissing(cell: string): boolean;
  /** Undefined if the cell is no number, as this column writes them. A boolean is 0 or 1. */
  numberIn(cell: string): Decimal | undefined;
  textIn(cell: string): string;
}

export interface ColumnOptions {
  /** What the user says that it holds. */
  readonly wanted?: 'text' | 'number';
  /** Whether the file says that it holds text. */
  readonly isString?: boolean;
  readonly mark?: DecimalMark;
  readonly dateOrder?: DateOrder;
  readonly textIn: (cell: string) => string;
}

const ZERO: Decimal = { units: 0n, places: 0 };
const ONE: Decimal = { units: 1n, places: 0 };

/**
 * A postcode such as 02134, or a telephone number, which has seven digits or more. Two digits, as in 07, are more often
 * a month or an hour, and a plus before a short number is more often a gain.
 */
const IDENTIFIER = /^0\d{2,}$|^\+(?:\s?\d){7,}$/;

/** What a stray quote makes of the rest of its row. It is no number with a decimal comma, even if that is `,20`. */
const SWALLOWED_ROW = /^,.*[\r\n]/;

/** Most cells are of these kinds, which spares them the slower checks. */
const PRINTABLE_ASCII = /^[ -~]*$/;
const UNREMARKABLE = /^[1-9]\d*$/;

const REMARKS = {
  identifier:
    'a leading zero or plus marks it as identifiers, so it was read as text. --number reads it as numbers, and --text ends this note.',
  code: 'a cell such as 007 is stored as text, so the column was read as text. --number reads it as numbers, and --text ends this note.',
  amount:
    'it holds amounts with a currency, a percent sign or brackets, and was read as text. --number reads it as numbers.',
  dropped:
    "it was read as numbers, which keep no leading zero or plus. 'cipherloom encrypt --text' keeps them.",
  exponent:
    "a cell such as 12E3 was read as a number with an exponent. If it is a code, 'cipherloom encrypt --text' keeps it.",
  percent: 'a percentage was read as the number before its sign, and not divided by 100.',
  negated: 'brackets, or a minus at the end, were read as a negative number.',
  point: "'.' was read as a decimal point. If it marks thousands, pass --decimal-mark comma.",
  missingWord: 'a word such as NA or null was read as a missing value. --text keeps it as text.',
  spaces: 'spaces at the ends of quoted text were kept, and a filter must match them.',
  guard:
    'the apostrophe that keeps a cell text in a spreadsheet was taken off. --keep-apostrophes leaves it.',
};

/** What is wrong with a cell that is no number, as far as that can be said without showing it. */
function faultOf(text: string, mark: DecimalMark): string {
  if (parseAmount(text, mark))
    return 'It has a currency, a percent sign, brackets or a minus at its end, which --number reads. ';
  if (parseDecimal(text, mark === '.' ? ',' : '.'))
    return 'Its decimal mark differs from that of the other cells. ';
  if (/^#[A-Z/0]+[!?]$/.test(text)) return "It is a spreadsheet's error. ";
  if (/^[+-]?(inf|infinity|∞)$/i.test(text)) return 'It is infinite. ';
  if (/(?![0-9])\p{Nd}/u.test(text)) return 'Its digits are not 0 to 9 of ASCII. ';
  if (!/\d/.test(text)) return 'It has no digit: is its row a heading, or a row of units? ';
  return /\p{L}/u.test(text) ? 'It has letters, such as a unit, beside its digits. ' : '';
}

/** A column's numbers, supposing one decimal mark. */
class Reading {
  least = ZERO;
  most = ZERO;
  places = 0;
  accepted = 0;
  /** The first cell that cannot be read this way. */
  failure: { readonly place: string; readonly fault: string } | undefined;

  constructor(readonly mark: DecimalMark) {}

  add(value: Decimal | undefined, text: string, place: string): void {
    if (!value) {
      this.failure ??= { place, fault: faultOf(text, this.mark) };
      return;
    }
    if (isLess(value, this.least)) this.least = value;
    if (isLess(this.most, value)) this.most = value;
    this.places = Math.max(this.places, value.places);
    this.accepted++;
  }
}

export class ColumnSurvey {
  private readings: Reading[];
  /** Whether it is text whatever its cells look like. */
  private readonly isText: boolean;
  private readonly dates: DateSurvey;
  private readonly counts = { cells: 0, empty: 0, missingText: 0, missingNumber: 0, booleans: 0 };
  private textBytes = 0;
  /** The place of the first cell with each trait. `.` and `,` are cells in which that mark could be either. */
  private readonly first: Partial<Record<keyof typeof REMARKS | DecimalMark | 'value' | 'plus', string>> = {};
  private isAllAmounts = true;
  /** Whether every cell could be an identifier: none has a minus, a mark or an exponent. */
  private isAllDigits = true;
  /** The place of the first amount in each unit. */
  private readonly units = new Map<string, string>();

  constructor(
    private readonly name: string,
    private readonly options: ColumnOptions,
  ) {
    this.readings = (options.mark ? [options.mark] : (['.', ','] as const)).map((mark) => new Reading(mark));
    this.isText = options.wanted ? options.wanted === 'text' : !!options.isString;
    this.dates = new DateSurvey({
      order: options.dateOrder,
      textIn: options.textIn,
      at: (place) => this.at(place),
    });
  }

  /** Whether its cells are numbers with a decimal comma, and cannot be read otherwise. */
  get hasDecimalCommas(): boolean {
    const [point, comma] = this.readings;
    return !!comma && !!point.failure && !comma.failure;
  }

  add(cell: string, place: string): void {
    const { counts, first } = this;
    const isAscii = PRINTABLE_ASCII.test(cell);
    if (!isAscii) checkDecoded(cell, () => this.at(place));
    const text = this.options.textIn(cell);
    const bare = cell.trim();
    const isMissing = isMissingText(cell);
    counts.cells++;
    if (cell === '') counts.empty++;
    if (isMissing) counts.missingText++;
    if (isMissing && cell !== '') first.missingWord ??= place;
    if (text !== cell) first.guard ??= place;
    if (bare !== cell) first.spaces ??= place;
    if (!this.options.wanted && !(this.isText ? cell === '' : isMissing)) this.dates.add(cell, place);
    this.textBytes = Math.max(this.textBytes, isAscii ? text.length : Buffer.byteLength(text.normalize()));
    if (isMissingNumber(bare)) counts.missingNumber++;
    else if (!this.isText) this.addValue(bare, place, !isAscii && SWALLOWED_ROW.test(cell));
  }

  finish(pointMayGroup: boolean, { mark, firstCode }: ColumnType = {}): Profile {
    const { counts, first, options } = this;
    const present = counts.cells - counts.missingNumber;
    if (options.wanted === 'text') return this.asText();
    if (this.isText) {
      const whyText = `The column '${shown(this.name)}' is not stored as numbers. If its text is numbers, --number reads them.`;
      return { ...this.asText(), whyText };
    }
    if (mark) this.readings = this.readings.filter((reading) => reading.mark === mark);
    if (present > 0 && counts.booleans === present) {
      return { ...this.blank(), kind: 'boolean', most: ONE, numberIn: parseBoolean };
    }
    if (options.wanted !== 'number' && present > 0 && this.readings.every(({ accepted }) => accepted === 0)) {
      if (!this.isAllAmounts) return this.asText(this.notANumber(first.value as string));
      first.amount = first.value;
      const why = `${this.at(first.value as string)}: the cell is an amount, which --number reads.`;
      return { ...this.asText(why), orderDoubt: why };
    }
    if (options.wanted !== 'number' && firstCode) {
      first.identifier = undefined;
      first.code = firstCode;
      return this.asText(
        `${this.at(firstCode)}: the cell is stored as text, so the column is too, unless --number.`,
      );
    }
    const reading = this.chooseReading(pointMayGroup);
    if (options.wanted !== 'number' && first.identifier && this.isAllDigits) {
      return this.asText(
        `${this.at(first.identifier)}: the cell has a leading zero or plus, so the column is read as with --text, unless --number.`,
      );
    }
    return this.asNumbers(reading, pointMayGroup);
  }

  private at(place: string): string {
    return `${place}, column '${shown(this.name)}'`;
  }

  private notANumber(place: string, mark: DecimalMark = '.'): string {
    return `${this.at(place)}: the cell is not a plain number such as 1234${mark}5.`;
  }

  private addValue(text: string, place: string, isText: boolean): void {
    const { first } = this;
    first.value ??= place;
    if (parseBoolean(text)) this.counts.booleans++;
    let accepted = 0;
    for (const reading of this.readings) {
      const value = isText ? undefined : this.parse(text, reading.mark, place);
      reading.add(value, text, place);
      if (value) accepted++;
    }
    if (accepted === 0) {
      this.isAllAmounts &&= this.readings.some(({ mark }) => parseAmount(text, mark));
      return;
    }
    if (UNREMARKABLE.test(text)) return;
    const mark = accepted === 2 && (/[.,]/.exec(text)?.[0] as DecimalMark | undefined);
    if (mark) first[mark] ??= place;
    if (IDENTIFIER.test(text)) first.identifier ??= place;
    if (/^[+-]?0\d/.test(text)) first.dropped ??= place;
    if (/^\d+e\d+$/i.test(text)) first.exponent ??= place;
    if (text.startsWith('+')) first.plus ??= place;
    this.isAllDigits &&= /^\+?[\d\s]+$/.test(text);
  }

  /** Amounts are read only on request, since `10%` may be 10 or 0.1, and `(10)` a footnote. */
  private parse(text: string, mark: DecimalMark, place: string): Decimal | undefined {
    if (this.options.wanted !== 'number') return parseDecimal(text, mark);
    const amount = parseAmount(text, mark);
    if (!amount) return undefined;
    // Zero is the same in every unit.
    if (amount.value.units !== 0n && !this.units.has(amount.unit)) this.units.set(amount.unit, place);
    if (amount.unit === '%') this.first.percent ??= place;
    if (/\(|[-−]$/.test(text)) this.first.negated ??= place;
    return amount.value;
  }

  /** Accounts often give the currency on some rows only. But 0.1 beside 10% could be either of two numbers. */
  private checkUnits(): void {
    const units = [...this.units].filter(([unit]) => unit !== '' || this.units.has('%'));
    if (units.length <= 1) return;
    throw new InputError(
      `${this.at(units[1][1])}: the amount is in another unit than that of ${units[0][1].toLowerCase()}. Convert it.`,
    );
  }

  /** 1,234 may be a thousand or about one, and so may 1.234 in some tables, unless another cell settles it. */
  private chooseReading(pointMayGroup: boolean): Reading {
    const [best, other] = this.readings.toSorted((a, b) => b.accepted - a.accepted);
    if (best.failure) {
      const { place, fault } = best.failure;
      throw new InputError(
        `${this.notANumber(place, best.mark)} ${fault}Mend it or, if the column is text, name it to 'cipherloom encrypt --text'.`,
      );
    }
    const mark = this.first[','] || !pointMayGroup ? ',' : '.';
    const doubtful = this.first[mark];
    if (!other || other.failure || !doubtful) return best;
    throw new InputError(
      `${this.at(doubtful)}: the '${mark}' may mark decimals or thousands. Pass --decimal-mark point or --decimal-mark comma.`,
    );
  }

  private remarks(...traits: (keyof typeof REMARKS | false)[]): Remark[] {
    return traits.flatMap((trait) => {
      const place = trait && this.first[trait];
      return place ? [{ place, text: REMARKS[trait] }] : [];
    });
  }

  /** A column of numbers with no value in it. */
  private blank(): Profile {
    return {
      name: this.name,
      wanted: this.options.wanted,
      kind: 'number',
      missing: this.counts.missingNumber,
      least: ZERO,
      most: ZERO,
      places: 0,
      pointMayGroup: false,
      textBytes: 0,
      remarks: [],
      isMissing: isMissingNumber,
      numberIn: () => undefined,
      textIn: this.options.textIn,
    };
  }

  /** With no reason, it is text because the user says so, and then only empty cells are missing. */
  private asText(whyText?: string): Profile {
    const isFound = whyText !== undefined;
    const { remarks, ...dates } = this.dates.finish();
    return {
      ...this.blank(),
      ...dates,
      kind: 'text',
      missing: isFound ? this.counts.missingText : this.counts.empty,
      textBytes: this.textBytes,
      whyText,
      remarks: [
        ...this.remarks('identifier', 'code', 'amount', isFound && 'missingWord', 'spaces', 'guard'),
        ...remarks,
      ],
      isMissing: isFound ? isMissingText : (cell) => cell === '',
    };
  }

  private asNumbers({ least, most, places, mark }: Reading, tableMayGroup: boolean): Profile {
    const { first } = this;
    this.checkUnits();
    const isUnsettled = this.readings.length > 1 && this.readings.every(({ failure }) => !failure);
    if (isUnsettled) first.point = first['.'];
    // Beside negative numbers or fractions, a plus is only a sign.
    if (this.isAllDigits) first.dropped ??= first.plus;
    const readsAmounts = this.options.wanted === 'number';
    return {
      ...this.blank(),
      least,
      most,
      places,
      pointMayGroup: mark === ',' || (isUnsettled && tableMayGroup),
      remarks: this.remarks('dropped', 'exponent', 'percent', 'negated', 'point'),
      numberIn: (cell) => (readsAmounts ? parseAmount(cell.trim(), mark)?.value : parseDecimal(cell, mark)),
    };
  }
}
