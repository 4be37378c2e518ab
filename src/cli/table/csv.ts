/** Reads CSV as spreadsheets save it. */
import { InputError } from '../errors.ts';
import { counted } from '../terminal.ts';
import { openGrid } from './grid.ts';
import { findLayout } from './layout.ts';
import { type CsvRecord, isEmpty, readRecords } from './records.ts';
import { Places, type Table, type TableOptions } from './source.ts';
import { readText, type Sample } from './text.ts';

/** Spreadsheets pad rows with empty cells, so only the named part of the header counts. */
function checkWidth({ cells, line }: CsvRecord, width: number, namedWidth: number): void {
  if (cells.length === width || (cells.length >= namedWidth && isEmpty(cells.slice(width)))) return;
  if (cells[0].startsWith('```'))
    throw new InputError(`Line ${line} is a code fence from Markdown. Remove it.`);
  const remedy = width === 1 ? 'If the table has one column, pass --delimiter none.' : 'Mend or remove it.';
  throw new InputError(
    `Line ${line} has ${counted(cells.length, 'cell')}, but the header has ${width}. ${remedy}`,
  );
}

const SPANNING_NOTE =
  'a quoted cell spans lines, which were read as one row. If its quote is a stray, rows were lost: remove it.';

export function openCsv(path: string, sample: Sample, options: TableOptions): Table {
  const layout = findLayout(sample, options);
  let notes: string[] = [];

  async function* records(): AsyncGenerator<CsvRecord[]> {
    const spanning = new Places();
    for await (const batch of readRecords(readText(path, options.encoding), layout.delimiter)) {
      for (const { line, lastLine } of batch) {
        if (lastLine > line && lastLine > (options.skip ?? 0)) spanning.add(`Lines ${line} to ${lastLine}`);
      }
      yield batch.filter(({ lastLine }) => lastLine > layout.headerLine);
    }
    notes = spanning.count > 0 ? [`${spanning}: ${SPANNING_NOTE}`] : [];
  }

  return openGrid(
    {
      layout,
      records,
      check: (record, { namedWidth }) => checkWidth(record, layout.header.length, namedWidth),
      notes: () => notes,
    },
    options,
  );
}
