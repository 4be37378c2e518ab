/** Reads one sheet of an Excel workbook, as the same table would be read from CSV. */

import { normalised, shown } from '../../../support/names.ts';
import { InputError } from '../../errors.ts';
import { counted } from '../../terminal.ts';
import { type Choice, openGrid, UNNAMED_NOTE } from '../grid.ts';
import { findSheetLayout, SAMPLE_RECORDS } from '../layout.ts';
import type { CsvRecord } from '../records.ts';
import { type ColumnType, Places, type Table, type TableOptions } from '../source.ts';
import { type Book, openBook, type Sheet } from './book.ts';
import { readSheet, type SheetRecord, type Trait } from './sheet.ts';

const NOTES: Partial<Record<Trait, string>> = {
  percent: 'a percentage was read as the fraction that the workbook stores, so 10% as 0.1.',
  rounded: 'a whole number was rounded to the 15 digits that a spreadsheet shows. Store identifiers as text.',
  placeholder:
    'a formula has the value 0, which some programs write in place of working it out. Recalculate the workbook in a spreadsheet, and save it.',
};

const FAULTS: Partial<Record<Trait, string>> = {
  uncomputed: 'the formula has no stored value. Open the workbook in a spreadsheet, and save it.',
  garbled: 'the text has a character that was lost before the workbook was saved. Mend it.',
};

const listed = (sheets: readonly Sheet[]): string =>
  shown(sheets.map(({ name }) => `'${name}'`).join(', '), 400);

async function firstRows(
  book: Book,
  sheet: Sheet,
  count: number,
  options: TableOptions = {},
): Promise<SheetRecord[]> {
  const records: SheetRecord[] = [];
  for await (const batch of readSheet(book, sheet, options.decimalMark)) {
    records.push(...batch.filter(({ line }) => line > (options.skip ?? 0)));
    if (records.length >= count) break;
  }
  return records.slice(0, count);
}

async function chooseSheet(book: Book, wanted?: string): Promise<{ sheet: Sheet; notes: string[] }> {
  if (wanted !== undefined) {
    const alike = book.sheets.filter(({ name }) => normalised(name) === normalised(wanted));
    const sheet = alike.length === 1 ? alike[0] : alike.find(({ name }) => name === wanted);
    if (sheet) return { sheet, notes: [] };
    throw new InputError(
      `The workbook has no sheet '${shown(wanted)}'. Its sheets are: ${listed(book.sheets)}`,
    );
  }
  const filled: Sheet[] = [];
  for (const sheet of book.sheets) if ((await firstRows(book, sheet, 1)).length > 0) filled.push(sheet);
  if (filled.length === 0) throw new InputError('The table has no rows. It is empty.');
  if (filled.length === 1) return { sheet: filled[0], notes: [] };
  // Hidden sheets mostly hold the lists behind drop-down menus, and their user may not know of them.
  const visible = filled.filter(({ isHidden }) => !isHidden);
  if (visible.length !== 1) {
    throw new InputError(
      `The workbook has ${counted(filled.length, 'sheet')} with data: ${listed(filled)}. Choose one with --sheet.`,
    );
  }
  const hidden = filled.filter(({ isHidden }) => isHidden);
  return { sheet: visible[0], notes: [`Hidden sheets were left out: ${listed(hidden)}. --sheet reads one.`] };
}

function padded(record: SheetRecord, width: number): SheetRecord {
  while (record.cells.length < width) record.cells.push('');
  return record;
}

export async function openWorkbook(path: string, options: TableOptions): Promise<Table> {
  const book = await openBook(path);
  const { sheet, notes: sheetNotes } = await chooseSheet(book, options.sheet);
  const sample = await firstRows(book, sheet, SAMPLE_RECORDS, options);
  const width = Math.max(0, ...sample.map(({ cells }) => cells.length));
  const layout = findSheetLayout(
    sample.map((record) => padded(record, width)),
    options,
  );
  const mark = options.decimalMark ?? '.';
  const types: ColumnType[] = [];
  /** Where each note first applies. */
  const remarks = new Map<string, string>();
  let hidden = new Places();
  let hasUnnamed = false;

  function noteTraits({ line, traits }: SheetRecord, chosen: ReadonlyMap<number, number>): void {
    for (const [column, trait] of traits) {
      const index = chosen.get(column);
      if (index === undefined) continue;
      if (trait === 'fraction') {
        types[index].mark = mark;
        continue;
      }
      const at = (): string => `Row ${line}, column '${shown(layout.header[column])}'`;
      const note = NOTES[trait];
      if (note && !remarks.has(note)) remarks.set(note, at());
      if (trait === 'code') types[index].firstCode ??= `Row ${line}`;
      if (FAULTS[trait]) throw new InputError(`${at()}: ${FAULTS[trait]}`);
    }
  }

  async function* records({ indices }: Choice): AsyncGenerator<CsvRecord[]> {
    const chosen = new Map(indices.map((column, index) => [column, index]));
    for (const index of indices.keys()) types[index] ??= {};
    hidden = new Places();
    let last = layout.headerLine;
    for await (const batch of readSheet(book, sheet, mark)) {
      const below: CsvRecord[] = [];
      for (const record of batch.filter(({ line }) => line > layout.headerLine)) {
        const { line, cells, isHidden } = record;
        if (line > last + 1) below.push({ cells: [], line: last + 1, lastLine: line - 1 });
        last = line;
        if (isHidden) hidden.add(`Row ${line}`);
        hasUnnamed ||= cells.length > width;
        noteTraits(record, chosen);
        below.push(padded(record, width));
      }
      yield below;
    }
  }

  function check({ cells, line }: CsvRecord): void {
    if (options.header !== false || options.columns || cells.length <= width) return;
    throw new InputError(
      `Row ${line} has ${counted(cells.length, 'cell')}, but the first rows have ${width}. Choose the columns with --column.`,
    );
  }

  const notes = (): string[] => [
    ...sheetNotes,
    ...(hasUnnamed && !options.columns ? [UNNAMED_NOTE] : []),
    ...(hidden.count > 0 ? [`${hidden}: rows that are hidden or filtered out were read as data.`] : []),
    ...[...remarks].map(([note, place]) => `${place}: ${note}`),
  ];
  return { ...openGrid({ layout, records, check, notes }, options), types };
}
