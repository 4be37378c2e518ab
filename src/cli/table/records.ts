/** CSV's records, each with the lines that it takes. */
import { pipeline, Readable } from 'node:stream';
import { CsvError, type Options, Parser } from 'csv-parse';
import { parse } from 'csv-parse/sync';
import { ignore } from '../../support/tasks.ts';
import { InputError } from '../errors.ts';
import { MAX_ROW_BYTES } from './text.ts';

export interface CsvRecord {
  readonly cells: string[];
  /** The lines on which it starts and ends, from 1. They differ if a quoted cell holds a line end. */
  readonly line: number;
  readonly lastLine: number;
}

const BATCH_RECORDS = 256;

export const filledCells = (cells: readonly string[]): number => cells.filter((cell) => cell !== '').length;

export const isEmpty = (cells: readonly string[]): boolean => cells.every((cell) => cell === '');

function parserOptions(delimiter: string): Options {
  return {
    delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
    // This trims only outside quotes.
    trim: true,
    max_record_size: MAX_ROW_BYTES,
  };
}

/** The parser's own count takes a quoted CR LF for two lines, so it serves only to say when to count. */
class LineCounter {
  lastLine = 0;
  parserLines = 0;

  number(cells: string[], parserLines: number): CsvRecord {
    const line = this.lastLine + 1;
    const spansLines = parserLines > this.parserLines + 1;
    this.lastLine = line + (spansLines ? (cells.join().match(/\r\n?|\n/g)?.length ?? 0) : 0);
    this.parserLines = parserLines;
    return { cells, line, lastLine: this.lastLine };
  }
}

/** The parser's own option for line numbers builds objects that cost more than the parsing. */
class NumberingParser extends Parser {
  readonly counter = new LineCounter();

  override push(cells: string[] | null): boolean {
    return super.push(cells && this.counter.number(cells, this.info.lines));
  }
}

/** The parser's own messages may quote a cell, so none is passed on. */
function explain({ code }: CsvError, { counter, info }: NumberingParser): string {
  const row = `the row that starts on line ${counter.lastLine + 1}`;
  if (code === 'CSV_QUOTE_NOT_CLOSED') return `a quote in ${row} is never closed`;
  if (code !== 'CSV_MAX_RECORD_SIZE') {
    return `in ${row}, a cell goes on after its closing quote. Write a quote within quotes as ""`;
  }
  const spansLines = info.lines > counter.parserLines + 1;
  const doubt = spansLines ? '. It spans lines, so a quote in it may have been left open' : '';
  return `${row} is longer than the limit of ${MAX_ROW_BYTES / 2 ** 20} MB${doubt}`;
}

/** Some records at a time, since waiting for each alone would take as long as parsing it. */
export async function* readRecords(
  text: AsyncIterable<string>,
  delimiter: string,
): AsyncGenerator<CsvRecord[]> {
  const parser = new NumberingParser(parserOptions(delimiter));
  // A failure of the source reaches the reader of the records through the parser.
  pipeline(Readable.from(text, { highWaterMark: 1 }), parser, ignore);
  try {
    for await (const first of parser) {
      const batch: CsvRecord[] = [first];
      while (parser.readableLength > 0 && batch.length < BATCH_RECORDS) batch.push(parser.read());
      yield batch;
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new InputError(`The table cannot be read: ${explain(error, parser)}.`);
  }
}

/** Up to `count` records that are not empty, from after the first `skip` lines and before any fault. */
export function firstRecords(
  text: string,
  delimiter: string,
  skip: number,
  count: number,
): { records: CsvRecord[]; strayQuoteLine?: number } {
  const counter = new LineCounter();
  const records: CsvRecord[] = [];
  const keep = (cells: string[], { lines }: { lines: number }): string[] | null => {
    const record = counter.number(cells, lines);
    if (record.lastLine <= skip || filledCells(cells) === 0) return null;
    records.push(record);
    return cells;
  };
  try {
    parse(text, { ...parserOptions(delimiter), to: count + skip, on_record: keep });
  } catch (error) {
    // The rows before a fault still show the layout. A quote may be open only because the sample ends.
    if ((error as CsvError).code !== 'CSV_QUOTE_NOT_CLOSED')
      return { records, strayQuoteLine: counter.lastLine + 1 };
  }
  return { records };
}
