/** The rows below a header, in CSV or on a sheet of a workbook. */
import { InputError } from '../errors.ts';
import { counted } from '../terminal.ts';
import { unguarded } from './guard.ts';
import type { Layout } from './layout.ts';
import { type CsvRecord, isEmpty } from './records.ts';
import { columnFinder, type Row, type Table, type TableOptions } from './source.ts';
import { checkDecoded } from './text.ts';
import { TotalsPasses } from './totals.ts';

/** The columns that the user wants, by their index in the header. */
export interface Choice {
  readonly indices: readonly number[];
  /** The header's width, less any columns with no name at its end. */
  readonly namedWidth: number;
}

export interface Grid {
  readonly layout: Layout;
  /** One pass over the records below the header, some at a time. */
  records(choice: Choice): AsyncIterable<readonly CsvRecord[]>;
  /** Throws if a record that is not empty does not fit the header. */
  check(record: CsvRecord, choice: Choice): void;
  /** About the latest pass. */
  notes(): string[];
}

export const UNNAMED_NOTE = 'Columns with no name were left out.';

/** Files that were joined end to end repeat their header. In one column, a value may well be the column's name. */
function checkNotHeader(cells: readonly string[], header: readonly string[], place: string): void {
  const isRepeat = header.length > 1 && header.every((name, index) => name === (cells[index] ?? ''));
  if (isRepeat) throw new InputError(`${place} repeats the header. Remove it.`);
}

export function openGrid(grid: Grid, options: TableOptions): Table {
  const { layout } = grid;
  const { unit, headerLine, pointMayGroup } = layout;
  const textIn = options.keepApostrophes ? (cell: string) => cell : unguarded;
  const header = layout.header.map(textIn);
  const named = header.filter((name) => name !== '');
  // A name that was decoded wrongly matters only if it is, or may be, one of those wanted.
  const spelt = new Set(header);
  if (options.columns?.some((name) => !spelt.has(name) && /\P{ASCII}/u.test(name)) ?? true) {
    checkDecoded(named.join(), () => `${unit} ${headerLine}`);
  }
  const find = columnFinder(header);
  const findWritten = columnFinder(layout.header);
  const indices = (options.columns ?? named).map((name) =>
    name.startsWith("'") && !spelt.has(name) ? findWritten(name) : find(name),
  );
  const choice = { indices, namedWidth: header.findLastIndex((name) => name !== '') + 1 };

  const layoutNotes = [...layout.notes];
  if (!options.columns && named.length < header.length) layoutNotes.push(UNNAMED_NOTE);
  const mark = options.decimalMark ?? (pointMayGroup ? ',' : '.');
  const totals = new TotalsPasses(header.length, { mode: options.totals, mark, trustsFirstCell: true });
  let emptyNotes: string[] = [];

  async function* rows(): AsyncGenerator<Row> {
    const watch = totals.start();
    let emptyRows = 0;
    for await (const records of grid.records(choice)) {
      for (const record of records) {
        const { cells } = record;
        if (isEmpty(cells)) {
          emptyRows += record.lastLine - record.line + 1;
          continue;
        }
        grid.check(record, choice);
        const place = `${unit} ${record.line}`;
        if (options.header !== false) checkNotHeader(cells, layout.header, place);
        if (watch && !watch.isData(cells.slice(0, header.length), place)) continue;
        yield { place, cells: indices.map((index) => cells[index]) };
      }
    }
    totals.end(watch);
    // In a table of one column, these may have been missing values.
    emptyNotes = emptyRows > 0 ? [`Skipped ${counted(emptyRows, 'empty row')}.`] : [];
  }

  return {
    names: indices.map((index) => header[index]),
    pointMayGroup,
    types: [],
    textIn,
    notes: () => [...new Set([...layoutNotes, ...emptyNotes, ...totals.notes, ...grid.notes()])],
    rows,
  };
}
