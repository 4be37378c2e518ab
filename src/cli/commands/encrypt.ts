import { stat } from 'node:fs/promises';
import { Option } from 'commander';
import { type Description, MAX_PLACES, rowsPerPart, type StoredColumn } from '../../format/table.ts';
import type { EncryptingKey } from '../../schemes/schemes.ts';
import { encryptedInputs, prepareInputs } from '../circuits/inputs.ts';
import { InputError } from '../errors.ts';
import { type Loaded, loadCircuit, loadEncryptingKey } from '../files/objects.ts';
import { Output } from '../files/output.ts';
import { addTableOptions, CLIENT_KEY, collect, newCommand, wholeNumber } from '../options.ts';
import { loadAdapter } from '../statistics/adapters.ts';
import { changedWhileRead, describeColumn } from '../statistics/cells.ts';
import { encryptColumns, layoutOf } from '../statistics/columns.ts';
import { type StoredRecord, tableBytes } from '../stored/table-file.ts';
import type { Profile } from '../table/column.ts';
import { openTable } from '../table/open.ts';
import { normalised, shown, type TableOptions } from '../table/source.ts';
import { surveyTable } from '../table/survey.ts';
import { counted, type PrintOptions, Terminal } from '../terminal.ts';

interface Options extends PrintOptions, TableOptions {
  readonly key: string;
  readonly output: string;
  readonly column?: string[];
  readonly circuit?: string;
  readonly decimals?: number;
  readonly skipMissing?: boolean;
}

/** A table that has been looked over, and is ready to encrypt. */
interface Prepared {
  readonly notes: readonly string[];
  readonly layout: Pick<Description, 'content' | 'rows' | 'records' | 'fields' | 'columns'>;
  readonly records: AsyncIterable<StoredRecord>;
  readonly facts: object;
  readonly lines: readonly string[];
}

function describe(column: StoredColumn, profile: Profile): string {
  const rounded = profile.places > column.places ? ', rounded' : '';
  const what = {
    number:
      column.places > 0
        ? `numbers with ${counted(column.places, 'decimal')}${rounded}`
        : `whole numbers${rounded}`,
    boolean: 'yes or no',
    text: 'text',
  }[column.kind];
  return `  ${shown(column.name)}: ${what}; ${profile.missing.toLocaleString('en-US')} missing`;
}

async function prepareColumns(path: string, key: Loaded<EncryptingKey>, options: Options): Promise<Prepared> {
  const adapter = await loadAdapter(key.schemeName, key.value.insecure);
  const named = options.column && [
    ...new Map(options.column.map((name) => [normalised(name), name])).values(),
  ];
  const table = await openTable(path, {
    ...options,
    columns: named,
  });
  const { rows, profiles, notes } = await surveyTable(table, options);
  const text = profiles.find(({ kind }) => kind === 'text');
  if (text && !adapter.compares) {
    const cause = text.whyText ? `${text.whyText} ` : '';
    throw new InputError(
      `${cause}Only TFHE and columns encrypt text: choose the columns of numbers with --column.`,
    );
  }
  const columns = profiles.map((profile) => describeColumn(profile, adapter.maxNumberBits, options.decimals));
  return {
    notes,
    layout: { content: 'columns', rows, columns, ...layoutOf(adapter, columns, rows) },
    records: encryptColumns(adapter, key.value, columns, profiles, table.rows()),
    facts: { columns: columns.map((column, index) => ({ ...column, missing: profiles[index].missing })) },
    lines: columns.map((column, index) => describe(column, profiles[index])),
  };
}

async function prepareValues(path: string, key: Loaded<EncryptingKey>, options: Options): Promise<Prepared> {
  const circuit = await loadCircuit(options.circuit as string, key.schemeName);
  const fields = encryptedInputs(circuit);
  const table = await openTable(path, { ...options, columns: fields });
  const partRows = key.schemeName === 'columns' ? rowsPerPart(key.value.insecure) : undefined;
  const { rows, skipped, records, notes, encrypt } = await prepareInputs(circuit, table, options, partRows);
  return {
    notes,
    layout: { content: 'values', rows, records, fields, columns: [] },
    records: encrypt(key.value),
    facts: { inputs: fields, skipped },
    lines: skipped > 0 ? [`Left out ${counted(skipped, 'row')} with a missing value.`] : [],
  };
}

const versionOf = (path: string): Promise<string> =>
  stat(path).then(({ ino, size, mtimeMs }) => `${ino} ${size} ${mtimeMs}`, String);

async function encrypt(path: string, options: Options): Promise<void> {
  const terminal = new Terminal(options);
  const key = await loadEncryptingKey(options.key);
  const output = await Output.reserve(options.output, { inputs: [path, options.key, options.circuit] });
  const version = await versionOf(path);
  const prepare = options.circuit === undefined ? prepareColumns : prepareValues;
  const { notes, layout, records, facts, lines } = await prepare(path, key, options);
  const { keyId, insecure } = key.value;
  for (const note of notes) terminal.note(note);
  if (insecure) terminal.note(`${options.key} is a toy key: it hides nothing.`);

  async function* watched(): AsyncGenerator<StoredRecord> {
    const progress = terminal.progress('Encrypting');
    let done = 0;
    for await (const record of records) {
      progress(++done / layout.records);
      yield record;
    }
    // The description came from the first pass, and would not be true of another version of the file.
    if (done !== layout.records || (await versionOf(path)) !== version) throw changedWhileRead();
  }
  await output.write(
    tableBytes({ scheme: key.schemeName, keyId, insecure, statistics: [], ...layout }, watched()),
  );
  terminal.result(
    { output: options.output, scheme: key.schemeName, rows: layout.rows, ...facts },
    [`Encrypted ${counted(layout.rows, 'row')} into ${options.output}.`, ...lines].join('\n'),
  );
}

export const encryptCommand = addTableOptions(
  newCommand(
    'encrypt',
    'encrypt a table in CSV or JSON',
    [
      'staff.csv --column salary --column team -o staff.enc',
      'people.json --circuit adult.circuit -o people.enc',
    ],
    'By default its columns are encrypted for the built-in statistics.',
  )
    .argument('<table>', 'CSV as a spreadsheet saves it, a JSON list of objects, or JSON Lines')
    .requiredOption('-o, --output <file>', 'where the encrypted table goes')
    .option('--key <file>', 'a client key or a public key', CLIENT_KEY)
    .option('--column <name>', 'a column to encrypt; may be repeated; all by default', collect)
    .option('--text <name>', 'read this column as text, even if it holds numbers; may be repeated', collect)
    .option(
      '--number <name>',
      'read this column as numbers, even as 007, $5, 5% or (5); may be repeated',
      collect,
    )
    .option(
      '--decimals <places>',
      'round numbers to this many places, which is faster',
      wholeNumber(0, MAX_PLACES),
    )
    .addOption(
      new Option('--circuit <file>', "encrypt the columns named as this circuit's inputs").conflicts([
        'column',
        'text',
        'number',
        'decimals',
      ]),
    )
    .option('--skip-missing', 'with --circuit: leave out rows with a missing value, rather than stop'),
).action(encrypt);
