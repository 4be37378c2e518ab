/** Reads CSV as spreadsheets save it. */
import { pipeline, Readable } from 'node:stream';
import { CsvError, Parser } from 'csv-parse';
import { ignore } from '../../support/tasks.ts';
import { InputError } from '../errors.ts';
import { counted } from '../terminal.ts';
import { type CsvRecord, filledCells, findLayout, type Layout, parserOptions } from './layout.ts';
import { findColumn, type Row, type Table, type TableOptions } from './source.ts';
import { checkDecoded, readText, type Sample } from './text.ts';

const TOTALS = /^(grand |sub)?totals?:?$/i;

/** The parser's own option for line numbers builds objects that cost more than the parsing. */
class NumberingParser extends Parser {
  override push(cells: string[] | null): boolean {
    return super.push(cells && { cells, line: this.info.lines });
  }
}

async function* readRecords(path: string, layout: Layout, encoding?: string): AsyncGenerator<CsvRecord> {
  const parser = new NumberingParser(parserOptions(layout.delimiter));
  // A failure of the source reaches the loop below through the parser.
  pipeline(Readable.from(readText(path, encoding), { highWaterMark: 1 }), parser, ignore);
  let line = 0;
  try {
    for await (const record of parser as AsyncIterable<CsvRecord>) {
      line = record.line;
      if (line > layout.headerLine) yield record;
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const isOpenQuote = ['CSV_QUOTE_NOT_CLOSED', 'CSV_MAX_RECORD_SIZE'].includes(error.code);
    const cause = isOpenQuote ? `a quote opened after line ${line} is never closed` : error.message;
    throw new InputError(`The table cannot be read: ${cause}.`);
  }
}

/** Spreadsheets pad rows with empty cells, so only the named part of the header counts. */
function checkRecord({ cells, line }: CsvRecord, header: readonly string[], namedWidth: number): void {
  if (cells.length < namedWidth || filledCells(cells.slice(header.length)) > 0) {
    throw new InputError(
      `Line ${line} has ${cells.length} cells, but the header has ${header.length}. Mend or remove it.`,
    );
  }
  if (TOTALS.test(cells[0])) {
    throw new InputError(
      `Line ${line} looks like a row of totals, which would be counted as data. Remove it.`,
    );
  }
}

export function openCsv(path: string, sample: Sample, options: TableOptions): Table {
  const layout = findLayout(sample, options);
  const { header, headerLine, titleRows } = layout;
  const named = header.filter((name) => name !== '');
  const wanted = options.columns ?? named;
  if (wanted.some((name) => !header.includes(name) && /\P{ASCII}/u.test(name)) || !options.columns) {
    checkDecoded(named.join(), `Line ${headerLine}`);
  }
  const indices = wanted.map((name) => findColumn(header, name));
  const namedWidth = header.findLastIndex((name) => name !== '') + 1;

  const notes: string[] = [];
  if (titleRows > 0) notes.push(`The header is on line ${headerLine}; what is above it was skipped.`);
  if (!options.columns && named.length < header.length) notes.push('Columns with no name were left out.');
  // In a table of one column, these may have been missing values.
  let emptyRows = 0;

  return {
    names: indices.map((index) => header[index]),
    pointMayGroup: layout.pointMayGroup,
    notes: () => (emptyRows > 0 ? [...notes, `Skipped ${counted(emptyRows, 'empty row')}.`] : notes),
    async *rows(): AsyncGenerator<Row> {
      emptyRows = 0;
      for await (const record of readRecords(path, layout, options.encoding)) {
        if (filledCells(record.cells) === 0) {
          emptyRows++;
          continue;
        }
        checkRecord(record, header, namedWidth);
        yield { place: `Line ${record.line}`, cells: indices.map((index) => record.cells[index].trim()) };
      }
    },
  };
}
