/** Reads CSV as spreadsheets save it. */
import { InputError } from '../errors.ts';
import { counted } from '../terminal.ts';
import { unguarded } from './guard.ts';
import { findLayout } from './layout.ts';
import { type CsvRecord, filledCells, readRecords } from './records.ts';
import { columnFinder, Places, type Row, type Table, type TableOptions } from './source.ts';
import { checkDecoded, readText, type Sample } from './text.ts';
import { TotalsWatch } from './totals.ts';

/** Spreadsheets pad rows with empty cells, so only the named part of the header counts. */
function checkWidth({ cells, line }: CsvRecord, width: number, namedWidth: number): void {
  if (cells.length >= namedWidth && filledCells(cells.slice(width)) === 0) return;
  if (cells[0].startsWith('```'))
    throw new InputError(`Line ${line} is a code fence from Markdown. Remove it.`);
  const remedy = width === 1 ? 'If the table has one column, pass --delimiter none.' : 'Mend or remove it.';
  throw new InputError(
    `Line ${line} has ${counted(cells.length, 'cell')}, but the header has ${width}. ${remedy}`,
  );
}

/** Files that were joined end to end repeat their header. In one column, a value may well be the column's name. */
function checkNotHeader({ cells, line }: CsvRecord, header: readonly string[]): void {
  const isRepeat = header.length > 1 && header.every((name, index) => name === (cells[index] ?? ''));
  if (isRepeat) throw new InputError(`Line ${line} repeats the header. Remove it.`);
}

export function openCsv(path: string, sample: Sample, options: TableOptions): Table {
  const layout = findLayout(sample, options);
  const { headerLine, pointMayGroup } = layout;
  const textIn = options.keepApostrophes ? (cell: string) => cell : unguarded;
  const header = layout.header.map(textIn);
  const named = header.filter((name) => name !== '');
  // A name that was decoded wrongly matters only if it is, or may be, one of those wanted.
  const spelt = new Set(header);
  if (options.columns?.some((name) => !spelt.has(name) && /\P{ASCII}/u.test(name)) ?? true) {
    checkDecoded(named.join(), () => `Line ${headerLine}`);
  }
  const find = columnFinder(header);
  const findWritten = columnFinder(layout.header);
  const indices = (options.columns ?? named).map((name) =>
    name.startsWith("'") && !spelt.has(name) ? findWritten(name) : find(name),
  );
  const namedWidth = header.findLastIndex((name) => name !== '') + 1;

  const layoutNotes = [...layout.notes];
  if (!options.columns && named.length < header.length)
    layoutNotes.push('Columns with no name were left out.');
  let rowNotes: string[] = [];

  async function* rows(): AsyncGenerator<Row> {
    const mark = options.decimalMark ?? (pointMayGroup ? ',' : '.');
    const totals = new TotalsWatch(header.length, { mode: options.totals, mark, trustsFirstCell: true });
    const spanning = new Places();
    let emptyRows = 0;
    for await (const record of readRecords(readText(path, options.encoding), layout.delimiter)) {
      const { cells, line, lastLine } = record;
      if (lastLine > line && lastLine > (options.skip ?? 0)) spanning.add(`Lines ${line} to ${lastLine}`);
      if (lastLine <= headerLine) continue;
      if (filledCells(cells) === 0) {
        emptyRows++;
        continue;
      }
      checkWidth(record, header.length, namedWidth);
      if (options.header !== false) checkNotHeader(record, layout.header);
      const place = `Line ${line}`;
      if (!totals.isData(cells.slice(0, header.length), place)) continue;
      yield { place, cells: indices.map((index) => cells[index]) };
    }
    rowNotes = totals.notes();
    // In a table of one column, these may have been missing values.
    if (emptyRows > 0) rowNotes.unshift(`Skipped ${counted(emptyRows, 'empty row')}.`);
    if (spanning.count > 0) {
      rowNotes.push(
        `${spanning}: a quoted cell spans lines, which were read as one row. If its quote is a stray, rows were lost: remove it.`,
      );
    }
  }

  return {
    names: indices.map((index) => header[index]),
    pointMayGroup,
    marks: [],
    textIn,
    notes: () => [...layoutNotes, ...rowNotes],
    rows,
  };
}
