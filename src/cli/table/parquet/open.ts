/** Reads Parquet: only the chosen columns, and no more than one row group at a time. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { asyncBufferFromFile, parquetMetadataAsync, parquetSchema, type SchemaTree } from 'hyparquet';
import { shown } from '../../../support/names.ts';
import { ignore } from '../../../support/tasks.ts';
import { InputError } from '../../errors.ts';
import { type ColumnType, columnFinder, type Row, type Table, type TableOptions } from '../source.ts';
import { TotalsPasses } from '../totals.ts';
import type { DecodedRow, Request } from './decoder.ts';
import { readerOf } from './values.ts';

const DECODER = fileURLToPath(new URL('./decoder.js', import.meta.url));
const DECODER_HEAP_MB = 1024;

/** The library's own messages may quote a value, so none is passed on. */
const damaged = (path: string, doubt = ''): InputError =>
  new InputError(`${path} is damaged or incomplete Parquet${doubt}. Write or copy it again.`);

async function readColumns(path: string): Promise<SchemaTree[]> {
  try {
    const { children } = parquetSchema(await parquetMetadataAsync(await asyncBufferFromFile(path)));
    if (children.every(({ element }) => typeof element.name === 'string')) return children;
  } catch {
    // It is reported below.
  }
  throw damaged(path);
}

function typeOf({ element, children }: SchemaTree): ColumnType {
  const isNested = children.length > 0 || element.repetition_type === 'REPEATED';
  const reader = isNested ? undefined : readerOf(element);
  if (reader) return reader.type;
  const what = isNested ? 'is nested: it holds lists, maps or structures' : 'holds no numbers, dates or text';
  throw new InputError(
    `The column '${shown(element.name)}' ${what}. Choose the other columns with --column.`,
  );
}

/** The decoder waits while the pipe is full, so it never runs far ahead. */
async function* decodedRows(request: Request): AsyncGenerator<DecodedRow[]> {
  const decoder = spawn(process.execPath, [`--max-old-space-size=${DECODER_HEAP_MB}`, DECODER], {
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  const ending = once(decoder, 'close');
  ending.catch(ignore);
  try {
    decoder.stdin.on('error', ignore).end(JSON.stringify(request));
    let unfinished = '';
    for await (const text of decoder.stdout.setEncoding('utf8')) {
      const lines: string[] = text.split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() as string;
      for (const line of lines) yield JSON.parse(line);
    }
    const [status, signal] = await ending;
    if (signal) throw damaged(request.path, `, or its pages take more than ${DECODER_HEAP_MB} MB to decode`);
    if (status !== 0) throw damaged(request.path);
  } finally {
    decoder.kill();
  }
}

export async function openParquet(path: string, options: TableOptions): Promise<Table> {
  const columns = await readColumns(path);
  if (columns.length === 0) throw new InputError('The table has no rows. It is empty.');
  const header = columns.map(({ element }) => element.name);
  const find = columnFinder(header);
  const chosen = (options.columns ?? header).map((name) => columns[find(name)]);
  const names = chosen.map(({ element }) => element.name);
  const types = chosen.map(typeOf);
  const totals = new TotalsPasses(names.length, { mode: options.totals, mark: '.', trustsFirstCell: false });
  let emptyNote: string | undefined;

  function textOf(cell: string | null, index: number, place: string): string {
    if (cell === null || !types[index].isString) return cell ?? '';
    const at = (): string => `${place}, column '${shown(names[index])}'`;
    if (cell === '') emptyNote ??= `${at()}: an empty string was read as a missing value, as null is.`;
    if (!cell.includes('\ufffd')) return cell;
    throw new InputError(`${at()}: the bytes are not text in UTF-8. Choose the other columns with --column.`);
  }

  async function* rows(): AsyncGenerator<Row> {
    const watch = totals.start();
    let count = 0;
    for await (const batch of decodedRows({ path, names })) {
      for (const decoded of batch) {
        const place = `Row ${++count}`;
        const cells = decoded.map((cell, index) => textOf(cell, index, place));
        if (!watch || watch.isData(cells, place)) yield { place, cells };
      }
    }
    totals.end(watch);
  }

  return {
    names,
    pointMayGroup: false,
    types,
    textIn: (cell) => cell,
    notes: () => [...(emptyNote ? [emptyNote] : []), ...totals.notes],
    rows,
  };
}
