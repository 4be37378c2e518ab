import { UsageError } from '../errors.ts';
import { openCsv } from './csv.ts';
import { openJson } from './json.ts';
import type { Table, TableOptions } from './source.ts';
import { readSample } from './text.ts';

/** Opens a table in CSV or JSON. Its first characters or its extension tell which. */
export async function openTable(path: string, options: TableOptions = {}): Promise<Table> {
  const sample = await readSample(path, options.encoding);
  const start = /^\s*(\{\s*["}]|\[\s*[[{\]])/.exec(sample.text)?.[1];
  const isJson = start !== undefined || /\.(json|jsonl|ndjson)$/i.test(path);
  if (!isJson) return openCsv(path, sample, options);

  if (options.header === false || (options.skip ?? options.delimiter) !== undefined) {
    throw new UsageError(`--skip, --no-header and --delimiter are for CSV, and ${path} is JSON.`);
  }
  return openJson(path, sample.text.trimStart().startsWith('['), options);
}
