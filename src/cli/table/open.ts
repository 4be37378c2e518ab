import { InputError, UsageError } from '../errors.ts';
import { openCsv } from './csv.ts';
import { openJson } from './json.ts';
import type { Table, TableOptions } from './source.ts';
import { readSample, readSignature } from './text.ts';

type Format = 'CSV' | 'JSON' | 'a workbook' | 'Parquet';

const ZIP = 'PK\x03\x04';
/** The container of Excel's old format, and of any workbook that has a password. */
const COMPOUND_FILE = '\xd0\xcf\x11\xe0';
/** The byte after the name starts a page's header, and tells the file from CSV whose first column is called PAR1. */
const PARQUET = 'PAR1\x15';
const ENCRYPTED_PARQUET = /^PARE.{3}\0/s;

/** A flag that has no meaning for a file shows that the user takes it for another. */
function checkFlags(path: string, format: Format, options: TableOptions): void {
  const refuse = (flags: string): never => {
    throw new UsageError(`${flags}, and ${path} is ${format}.`);
  };
  const hasHeader = format === 'CSV' || format === 'a workbook';
  if (options.sheet !== undefined && format !== 'a workbook') refuse('--sheet is for workbooks');
  if (options.delimiter !== undefined && format !== 'CSV') refuse('--delimiter is for CSV');
  if ((options.skip !== undefined || options.header === false) && !hasHeader)
    refuse('--skip and --no-header are for CSV and workbooks');
  if (options.encoding !== undefined && format !== 'CSV' && format !== 'JSON')
    refuse('--encoding is for CSV and JSON');
}

/** Opens a table in CSV, JSON, Parquet or a workbook. Its first bytes tell which; for JSON, so may its extension. */
export async function openTable(path: string, options: TableOptions = {}): Promise<Table> {
  const signature = await readSignature(path);
  if (signature.startsWith(ZIP)) {
    checkFlags(path, 'a workbook', options);
    return (await import('./workbook/open.ts')).openWorkbook(path, options);
  }
  if (signature.startsWith(PARQUET)) {
    checkFlags(path, 'Parquet', options);
    return (await import('./parquet/open.ts')).openParquet(path, options);
  }
  if (ENCRYPTED_PARQUET.test(signature)) {
    throw new InputError(`${path} is Parquet with encryption of its own. Write it again without.`);
  }
  if (signature.startsWith(COMPOUND_FILE)) {
    throw new InputError(
      /\.xls$/i.test(path)
        ? `${path} is in Excel's old format. Save it as .xlsx or CSV.`
        : `${path} has a password, or is in Excel's old format. Save it as .xlsx with no password, or as CSV.`,
    );
  }

  const sample = await readSample(path, options.encoding);
  if (/^\s*<(\?xml|!doctype html|html|table)[\s>]/i.test(sample.text)) {
    throw new InputError(
      `${path} is XML or a web page. Open it in a spreadsheet, and save it as .xlsx or CSV.`,
    );
  }
  const isJson = /^\s*(\{\s*["}]|\[\s*[[{\]])/.test(sample.text) || /\.(json|jsonl|ndjson)$/i.test(path);
  checkFlags(path, isJson ? 'JSON' : 'CSV', options);
  return isJson
    ? openJson(path, sample.text.trimStart().startsWith('['), options)
    : openCsv(path, sample, options);
}
