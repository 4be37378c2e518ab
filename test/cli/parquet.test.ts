/** Parquet, as DuckDB writes it now, and as the programs that the samples are named after wrote it. */
import { readFileSync } from 'node:fs';
import { DuckDBInstance } from '@duckdb/node-api';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readerOf } from '#internal/cli/table/parquet/values';
import { read, readWithNotes, survey } from './reader.ts';
import { Workspace } from './workspace.ts';

const here = new Workspace();
const database = await (await DuckDBInstance.create(':memory:', { threads: '1' })).connect();
const refusal = (message, status = 3) => ({ status, message: expect.stringMatching(message) });

async function parquet(query, settings = 'COMPRESSION snappy') {
  await database.run(`COPY (${query}) TO '${here.path('table.parquet')}' (FORMAT parquet, ${settings})`);
  return here.read('table.parquet');
}

/** Each column's kind, then its cells. */
async function cellsOf(contents, options) {
  const { table, profiles } = await survey(contents, options);
  const columns = profiles.map(({ kind, dates }) => [dates ? 'dates' : kind]);
  for await (const { cells } of table.rows()) {
    for (const [index, cell] of cells.entries()) columns[index].push(cell);
  }
  return columns;
}

const VALUES = [
  ['TINYINT', '-128', 'number'],
  ['USMALLINT', '65535', 'number'],
  ['UINTEGER', '4294967295', 'number'],
  ['BIGINT', '-9223372036854775807', 'number'],
  ['UBIGINT', '18446744073709551615', 'number'],
  ['DECIMAL(4, 3)', '1.234', 'number'],
  ['DECIMAL(18, 2)', '-9999999999999999.99', 'number'],
  ['DECIMAL(38, 10)', '-1234567890123456789012345678.0123456789', 'number'],
  ['FLOAT', '0.1', 'number'],
  ['DOUBLE', '0.30000000000000004', 'number'],
  ['BOOLEAN', 'true', 'boolean'],
  ['VARCHAR', '12', 'text'],
  ['VARCHAR', "'007 Zoë", 'text'],
  ['VARCHAR', '25/03/2024', 'dates'],
  ["ENUM('no', 'yes')", 'yes', 'text'],
  ['UUID', '123e4567-e89b-12d3-a456-426614174000', 'text'],
  ['DATE', '0001-01-01', 'dates'],
  ['DATE', 'infinity', 'text'],
  ['TIMESTAMP', '1969-12-31', 'dates'],
  ['TIMESTAMP_MS', '2024-03-25 10:30:00', 'text'],
  ['TIMESTAMP_NS', '1969-12-31 23:59:59.999999999', 'text'],
  ['TIMESTAMPTZ', '2024-03-25 10:30:00.5Z', 'text'],
  ['TIME', '23:00:10', 'text'],
];

test.each(['uncompressed', 'snappy', 'gzip', 'zstd', 'brotli', 'lz4_raw, PARQUET_VERSION v2'])(
  'every type comes back exactly, with compression %s',
  async (codec) => {
    const values = VALUES.map(([type, text], index) => `'${text.replace("'", "''")}'::${type} AS c${index}`);
    const file = await parquet(
      `SELECT ${values} UNION ALL SELECT ${VALUES.map(() => 'NULL')}`,
      `COMPRESSION ${codec}`,
    );
    expect(await cellsOf(file)).toEqual(VALUES.map(([, text, kind]) => [kind, text, '']));
  },
);

test.each(['pyarrow-lz4', 'pyarrow-int96', 'polars'])('the sample of %s', async (name) => {
  const file = readFileSync(new URL(`samples/${name}.parquet`, import.meta.url));
  expect(await cellsOf(file, { columns: ['u64', 'd', 'd2', 'f', 'cat', 'ns', 'mid', 't', 'nul'] })).toEqual([
    ['number', '18446744073709551615', '', '0'],
    ['number', '-12345678901234567890123456.789', '', '0.001'],
    ['number', '-1.5', '', '0.01'],
    ['number', '0.1', 'NaN', '16777216'],
    ['text', 'a', 'b', 'a'],
    ['text', '2024-03-25 00:00:00.000000001', '', '1969-12-31 23:59:59.999999999'],
    ['dates', '2024-03-25', '', '1960-01-01'],
    ['text', '00:00:00', '', '01:02:03.0004'],
    ['number', '', '', ''],
  ]);
});

test('a float keeps its value, in no more digits than it was written with', () => {
  const { textOf } = readerOf({ type: 'FLOAT' });
  const digitsIn = (text) =>
    Number(text)
      .toExponential()
      .replace(/e.*|\D/g, '').length;
  const written = fc.tuple(fc.integer({ min: -1e9, max: 1e9 }), fc.integer({ min: -50, max: 28 }));
  const holds = ([units, exponent]) => {
    const value = Math.fround(Number(`${units}e${exponent}`));
    expect(Math.fround(Number(textOf(value))) === value).toBe(true);
    expect(digitsIn(textOf(value))).toBeLessThanOrEqual(digitsIn(units));
  };
  fc.assert(fc.property(written, holds), { seed: 1, numRuns: 2000 });
});

test('NA is text, the empty string is missing, and --number reads strings', async () => {
  const file = await parquet("FROM (VALUES ('NA', '1,5'), ('', '007'), (NULL, 'NA')) AS t(land, size)");
  expect(await readWithNotes(file, { number: ['size'] })).toEqual({
    columns: [
      ['NA', null, null],
      [1.5, 7, null],
    ],
    notes: expect.stringMatching(/^Row 2, column 'land': an empty string was read as a missing value/),
  });
});

test('rows keep their order across row groups, and within one too large to decode at once', async () => {
  const file = await parquet('SELECT range AS id FROM range(150000)', 'ROW_GROUP_SIZE 140000');
  const [[, ...cells]] = await cellsOf(file);
  expect([cells.length, cells.findIndex((cell, index) => cell !== String(index))]).toEqual([150_000, -1]);
});

test.each([
  ['[1, 2]', /^The column 'odd' is nested.* --column\.$/],
  ["{'x': 1}", /^The column 'odd' is nested/],
  ['INTERVAL 1 DAY', /^The column 'odd' holds no numbers, dates or text.* --column\.$/],
  ["'\\xff'::BLOB", /^Row 1, column 'odd': the bytes are not text.* --column\.$/],
])('%s is refused, unless other columns are chosen', async (value, message) => {
  const file = await parquet(`SELECT ${value} AS odd, 7 AS "Body Mass"`);
  await expect(read(file)).rejects.toMatchObject(refusal(message));
  expect(await read(file, { columns: ['body_mass'] })).toEqual([[7]]);
});

test('totals, no rows, flags for CSV, and CSV that starts like Parquet', async () => {
  const file = await parquet("FROM (VALUES ('a', 10), ('b', 25), ('Total', 35))");
  await expect(read(file)).rejects.toMatchObject(refusal(/^Row 3 looks like a row of totals/));
  expect(await read(file, { totals: 'skip' })).toEqual([
    ['a', 'b'],
    [10, 25],
  ]);
  await expect(read(file, { skip: 1 })).rejects.toMatchObject(refusal(/is Parquet\.$/, 2));
  await expect(read(await parquet('SELECT 1 WHERE false'))).rejects.toMatchObject(refusal(/no rows/));
  expect(await read('PAR1,PAR2\n1,2\n')).toEqual([[1], [2]]);
});

test('the command encrypts Parquet, and refuses it when damaged', async () => {
  const file = await parquet("SELECT 'Al' AS name, 10.50 AS pay", 'COMPRESSION gzip');
  await here.run('cipherloom keygen --insecure && cipherloom encrypt table.parquet -o table.enc');
  expect(await here.run('cipherloom decrypt table.enc')).toBe('name,pay\nAl,10.5\n');
  for (const damaged of [file.subarray(0, -9), Buffer.from(file).fill(0xff, 6, 40)]) {
    here.save('damaged', damaged);
    await here.refuses('cipherloom encrypt damaged -o damaged.enc', 3, /damaged or incomplete Parquet/);
  }
});

// A page of 80 values in which one run claims 2^30 of them.
test('damage that exhausts the decoder is refused like any other', async () => {
  const file = readFileSync(new URL('samples/endless-run.parquet', import.meta.url));
  await expect(read(file)).rejects.toMatchObject(refusal(/damaged or incomplete Parquet/));
});
