/** A sheet's rows, with each cell as the text that CSV would have for it. */
import { momentText } from '../date.ts';
import type { DecimalMark } from '../decimal.ts';
import type { CsvRecord } from '../records.ts';
import { isGarbled } from '../text.ts';
import { type Book, cellText, isTrue, RichText, type Sheet } from './book.ts';
import { numberText, serialText } from './numbers.ts';
import type { Attributes, XmlHandler } from './parts.ts';

/** What the file says of a cell, and its text does not show. */
export type Trait = 'fraction' | 'percent' | 'rounded' | 'code' | 'garbled' | 'uncomputed' | 'placeholder';

export interface SheetRecord extends CsvRecord {
  readonly traits: readonly (readonly [column: number, trait: Trait])[];
  readonly isHidden: boolean;
}

/** The largest sheets, which are LibreOffice's. */
const MAX_COLUMNS = 2 ** 14;
const MAX_ROWS = 2 ** 24;

/** Text that would not come back the same from a number. */
const CODE = /^(?:0\d+|\+\d+|\d+e\d+)$/i;

const GENERAL = { kind: 'number' } as const;

/** From 0, for a reference such as `AB7`. */
function columnOf(reference: string): number {
  let column = 0;
  for (let at = 0; reference.charCodeAt(at) >= 65; at++)
    column = 26 * column + (reference.charCodeAt(at) & 31);
  return column - 1;
}

class SheetReader implements XmlHandler {
  readonly ready: SheetRecord[] = [];
  private readonly rich = new RichText();
  private isInData = false;

  private line = 0;
  private isHidden = false;
  private cells: string[] = [];
  private traits: [number, Trait][] = [];

  private column = -1;
  private cell: Attributes = {};
  private value = '';
  private hasValue = false;
  private isInValue = false;
  private isFormula = false;

  constructor(
    private readonly book: Book,
    private readonly mark: DecimalMark,
  ) {}

  open(name: string, attributes: Attributes): void {
    if (name === 'sheetData') this.isInData = true;
    else if (!this.isInData) return;
    else if (name === 'c') this.openCell(attributes);
    else if (name === 'v') this.hasValue = this.isInValue = true;
    else if (name === 'f') this.isFormula = true;
    else if (name === 'row') this.openRow(attributes);
    else this.rich.open(name);
  }

  text(text: string): void {
    if (this.isInValue) this.value += text;
    else this.rich.text(text);
  }

  close(name: string): void {
    if (name === 'sheetData') this.isInData = false;
    else if (!this.isInData) return;
    else if (name === 'c') this.closeCell();
    else if (name === 'v') this.isInValue = false;
    else if (name === 'row') this.closeRow();
    else this.rich.close(name);
  }

  private openRow({ r, hidden }: Attributes): void {
    const line = r === undefined ? this.line + 1 : Number(r);
    if (!(Number.isInteger(line) && line > this.line && line <= MAX_ROWS)) throw this.book.parts.damaged();
    this.line = line;
    this.isHidden = isTrue(hidden);
    this.column = -1;
  }

  private closeRow(): void {
    const { cells, line, traits, isHidden } = this;
    if (cells.length > 0) this.ready.push({ cells, line, lastLine: line, traits, isHidden });
    this.cells = [];
    this.traits = [];
  }

  private openCell(attributes: Attributes): void {
    this.column = attributes.r === undefined ? this.column + 1 : columnOf(attributes.r);
    if (this.column < 0 || this.column >= MAX_COLUMNS) throw this.book.parts.damaged();
    this.cell = attributes;
    this.value = '';
    this.hasValue = false;
    this.isFormula = false;
  }

  private closeCell(): void {
    const { cells, column } = this;
    const text = this.readCell();
    if (text === undefined) throw this.book.parts.damaged();
    if (text === '') return;
    while (cells.length < column) cells.push('');
    cells[column] = text;
  }

  /** Undefined if the value does not fit the cell's type. */
  private readCell(): string | undefined {
    const { value } = this;
    const type = this.cell.t ?? 'n';
    if (type === 'inlineStr') return this.asText(this.rich.take() || cellText(value));
    if (type === 'str' && this.hasValue) return this.asText(cellText(value));
    if (value.trim() === '') return this.isFormula ? this.marked('uncomputed', '#N/A') : '';
    if (type === 'n') return this.asNumber(Number(value));
    if (type === 's') return this.asText(this.book.strings[Number(value)]);
    if (type === 'b') return isTrue(value) ? 'TRUE' : 'FALSE';
    if (type === 'd') return momentText(value);
    return type === 'e' ? value : undefined;
  }

  private asText(text: string | undefined): string | undefined {
    if (text && isGarbled(text)) return this.marked('garbled', text);
    return text && CODE.test(text) ? this.marked('code', text) : text;
  }

  private asNumber(value: number): string | undefined {
    const { book } = this;
    if (!Number.isFinite(value)) return '#NUM!';
    const format = book.formats[Number(this.cell.s ?? 0)] ?? GENERAL;
    if (value === 0 && this.isFormula && book.asksToRecalculate) this.marked('placeholder', '');
    const moment = serialText(value, format, book.countsFrom1904);
    if (moment !== undefined) return moment;
    const text = numberText(value, format);
    if (format.kind === 'percent') this.marked('percent', text);
    if (Math.abs(value) >= 1e15 && /^-?\d+$/.test(this.value) && text !== this.value)
      this.marked('rounded', text);
    return text.includes('.') ? this.marked('fraction', text.replace('.', this.mark)) : text;
  }

  private marked(trait: Trait, text: string): string {
    this.traits.push([this.column, trait]);
    return text;
  }
}

/** The rows that are not empty, some at a time, each up to its last filled cell. Numbers get `mark` before their decimals. */
export async function* readSheet(
  book: Book,
  sheet: Sheet,
  mark: DecimalMark = '.',
): AsyncGenerator<SheetRecord[]> {
  const reader = new SheetReader(book, mark);
  for await (const _ of book.parts.stream(sheet.part, reader)) {
    if (reader.ready.length > 0) yield reader.ready.splice(0);
  }
}
