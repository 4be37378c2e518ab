/**
 * A program that decodes Parquet. It takes a `Request` as JSON on standard input, and writes lines of JSON, each a list of
 * rows whose cells are text or null. It is a process of its own because a damaged run length makes the library fill an
 * array until the heap is full, which no `catch` survives.
 */
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import {
  asyncBufferFromFile,
  type Compressors,
  parquetMetadataAsync,
  parquetScan,
  parquetSchema,
} from 'hyparquet';
import { compressors, decompressLz4Raw } from 'hyparquet-compressors';
import { readerOf, type ValueReader } from './values.ts';

export interface Request {
  readonly path: string;
  readonly names: readonly string[];
}

export type DecodedRow = (string | null)[];

/** A larger row group is decoded in several ranges of rows. */
const MAX_CELLS = 2 ** 21;
const MAX_ROWS = 2 ** 17;
const ROWS_PER_LINE = 64;

const COMPRESSORS: Compressors = {
  ...compressors,
  // hyparquet's own Snappy checks its offsets, and Node's gzip its checksum.
  SNAPPY: undefined,
  GZIP: (bytes, length) => gunzipSync(bytes, { maxOutputLength: length + 1 }),
  BROTLI: (bytes, length) => brotliDecompressSync(bytes, { maxOutputLength: length + 1 }),
  // The library refuses an empty block, which is the dictionary of a column of nulls.
  LZ4_RAW: (bytes, length) => (length === 0 ? new Uint8Array() : decompressLz4Raw(bytes, length)),
};

function cellOf(value: unknown, { textOf }: ValueReader): string | null {
  if (value === undefined) throw new Error('A page is short, or points outside its dictionary.');
  return value === null ? null : textOf(value as never);
}

async function* decode({ path, names }: Request): AsyncGenerator<string> {
  const file = await asyncBufferFromFile(path);
  const metadata = await parquetMetadataAsync(file);
  const elements = new Map(parquetSchema(metadata).children.map(({ element }) => [element.name, element]));
  const readers = new Map<string, ValueReader>();
  for (const name of new Set(names)) {
    const element = elements.get(name);
    const reader = element && readerOf(element);
    if (!reader) throw new Error('The schema has changed.');
    if (reader.takesRaw) Object.assign(element, { converted_type: undefined, logical_type: undefined });
    readers.set(name, reader);
  }
  const chosen = names.map((name) => readers.get(name) as ValueReader);
  const scan = await parquetScan({
    file,
    metadata,
    columns: [...readers.keys()],
    compressors: COMPRESSORS,
    parsers: { timestampFromNanoseconds: (nanoseconds) => nanoseconds },
  });
  if ((scan.ranges.at(-1)?.rowEnd ?? 0) !== Number(metadata.num_rows)) throw new Error('Rows are missing.');

  const step = Math.min(MAX_ROWS, Math.ceil(MAX_CELLS / names.length));
  for (const group of scan.ranges) {
    for (let rowStart = group.rowStart; rowStart < group.rowEnd; rowStart += step) {
      const rowEnd = Math.min(rowStart + step, group.rowEnd);
      const columns: ArrayLike<unknown>[] = [];
      for (const column of names) columns.push(await scan.readColumn({ column, rowStart, rowEnd }));
      const rows: DecodedRow[] = [];
      for (let row = 0; row < rowEnd - rowStart; row++) {
        rows.push(columns.map((values, index) => cellOf(values[row], chosen[index])));
        if (rows.length === ROWS_PER_LINE) yield `${JSON.stringify(rows.splice(0))}\n`;
      }
      yield `${JSON.stringify(rows)}\n`;
    }
  }
}

await pipeline(decode((await json(process.stdin)) as Request), process.stdout);
