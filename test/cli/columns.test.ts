/** The command line with keys for columns, against answers worked out here. A toy key's records have 256 rows. */
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { ClientKey, plan } from 'cipherloom/columns';
import { beforeAll, describe, expect, test } from 'vitest';
import { TableFile } from '#internal/cli/stored/table-file';
import { rowsPerPart } from '#internal/format/table';
import { tableBytes } from '#internal/schemes/tables';
import { ROOT } from '../support/environment.ts';
import { Workspace } from './workspace.ts';

const here = new Workspace();

/** `change` is in tenths, and reaches both ends of its type, one of them in the last record. */
const ROWS = Array.from({ length: 258 }, (_, row) => ({
  team: ['Zoë', 'Al', 'Bo'][row % 3],
  change: { 3: -128, 257: 127 }[row] ?? (row % 7 === 0 ? undefined : ((row * 37) % 201) - 100),
  active: row % 11 === 0 ? undefined : row % 4 !== 0,
}));

const csvOf = (rows) => rows.map((cells) => `${cells.join()}\n`).join('');
const tenths = (value) => (value === undefined ? undefined : value / 10);
const TABLE = csvOf([
  Object.keys(ROWS[0]),
  ...ROWS.map(({ team, change, active }) => [team, tenths(change), active]),
]);

function statisticsOf(column, cells, unit = 1) {
  const values = cells.filter((cell) => cell !== undefined).map(Number);
  const [count, sum] = [values.length, values.reduce((a, b) => a + b)];
  const variance = values.reduce((total, value) => total + (value - sum / count) ** 2, 0) / count / unit ** 2;
  return {
    column,
    count,
    missing: cells.length - count,
    sum: sum / unit,
    mean: expect.closeTo(sum / count / unit, 8),
    variance: expect.closeTo(variance, 8),
    min: Math.min(...values) / unit,
    max: Math.max(...values) / unit,
  };
}

const statistics = (options, table = 'table.enc') =>
  here.json(
    `cipherloom run ${table} ${options} -o answer.enc >/dev/null; cipherloom decrypt answer.enc --json`,
  );

beforeAll(async () => {
  here.save('table.csv', TABLE);
  await here.run(`cipherloom keygen --scheme columns --insecure --public-key public.key
    cipherloom encrypt table.csv -o table.enc`);
});

describe('statistics', () => {
  test('a table decrypts to what it was, and inspect says what it is', async () => {
    expect(await here.run('cipherloom decrypt table.enc')).toBe(TABLE);
    expect(await here.json('cipherloom inspect table.enc server.key public.key --json')).toMatchObject([
      { kind: 'table', scheme: 'columns', rows: 258, columns: [{ name: 'team' }, { bits: 8 }, { bits: 1 }] },
      { kind: 'server key', scheme: 'columns', insecure: true },
      { kind: 'public key', scheme: 'columns' },
    ]);
  });

  test('every statistic is exact at both ends of a type, and leaves missing cells out', async () => {
    expect(await statistics('--stats all')).toEqual([
      statisticsOf(
        'change',
        ROWS.map(({ change }) => change),
        10,
      ),
      statisticsOf(
        'active',
        ROWS.map(({ active }) => active),
      ),
    ]);
  });

  test("a public key's filter and a mask choose the rows", async () => {
    await here.run("cipherloom filter table.enc 'team != Zoë' --key public.key -o filter.enc");
    const cells = ROWS.filter(({ team, active }) => team !== 'Zoë' && active).map(({ change }) => change);
    expect(await statistics('--stats all --filter filter.enc --mask active')).toEqual([
      statisticsOf('change', cells, 10),
    ]);
  });

  test('with no row left there is no mean and no maximum, and a re-randomised result is new each time', async () => {
    here.save('short.csv', 'x\n1\n0\n');
    await here.run(
      "cipherloom encrypt short.csv --key public.key -o short.enc; cipherloom filter short.enc 'x > 1' -o none.enc",
    );
    const files = [];
    for (let run = 0; run < 2; run++) {
      expect(
        await statistics('--stats mean,max --filter none.enc --rerandomize public.key', 'short.enc'),
      ).toEqual([{ column: 'x', count: 0, missing: 0, mean: null, max: null }]);
      files.push(here.read('answer.enc', 'hex'));
    }
    expect(files[0]).not.toBe(files[1]);
    expect(await statistics('--stats count', 'short.enc')).toEqual([{ column: 'x', count: 2, missing: 0 }]);
  });

  test("the totals of a long table's batches are merged", async () => {
    // A batch has 64 records at most. The least value is in the first batch, and the greatest in the second.
    const cells = [...Array(64 * 256).fill(0), 1, 1, 1];
    here.save('long.csv', `x\n${cells.join('\n')}\n`);
    await here.run('cipherloom encrypt long.csv -o long.enc');
    expect(await statistics('--stats sum,max', 'long.enc')).toEqual([
      { column: 'x', count: cells.length, missing: 0, sum: 3, max: 1 },
    ]);
  });

  test('a record whose column has another length is refused', async () => {
    const file = await TableFile.open(here.path('table.enc'));
    const [records, pieces] = [[], []];
    for await (const record of file.records()) records.push(record);
    records[0]['1.present'] = await ClientKey.fromBytes(here.read('client.key')).encrypt('bool', [true]);
    for await (const piece of tableBytes(file.description, records)) pieces.push(piece);
    here.save('bad.enc', Buffer.concat(pieces));
    await here.refuses('cipherloom run bad.enc -o x', 3, /^bad.enc: .*wrong number of rows/);
  });
});

describe('circuits', () => {
  const RUN = 'run rows.enc --circuit pair.circuit';
  const INPUTS = Array.from({ length: 258 }, (_, row) => ({
    id: (row * 7) % 256,
    parts: [(row % 16) - 8, row >> 6],
  }));

  beforeAll(async () => {
    here.save(
      'circuits.mjs',
      `import { array, circuit, plain, random } from 'cipherloom/tfhe';
       export const pair = circuit({ id: 'u8', parts: array('i4', 2), step: plain('u8') }, ({ id, parts, step }) =>
         ({ id: id.add(step), signs: parts.map((part) => part.lt(0)) }));
       export const odd = circuit({ id: 'u8' }, ({ id }) => ({ odd: id.and(1).eq(1) }));
       export const dice = circuit({ id: 'u8', seed: plain('u128') }, ({ seed }) => ({ y: random('u4', seed) }));`,
    );
    here.save('rows.json', JSON.stringify(INPUTS));
    here.save('wide.csv', `id\n${'1\n'.repeat(299)}256\n`);
    await here.run(`for name in pair odd dice; do cipherloom compile circuits.mjs --export $name -o $name.circuit; done
      cipherloom encrypt rows.json --circuit pair.circuit -o rows.enc`);
  });

  test('arrays and plain inputs go through, a row for a row, and results can be run again', async () => {
    const expected = INPUTS.map(({ id, parts }) => ({
      id: (id + 201) % 256,
      signs: parts.map((part) => part < 0),
    }));
    await here.run(
      `cipherloom ${RUN} --plain step=201 -o first.enc; cipherloom run first.enc --circuit odd.circuit -o second.enc`,
    );
    expect(await here.json('cipherloom decrypt first.enc --json')).toEqual(expected);
    expect(await here.run('cipherloom decrypt second.enc')).toBe(
      csvOf([['odd'], ...expected.map(({ id }) => [id % 2 === 1])]),
    );
  });

  test.each([
    ['encrypt wide.csv --circuit odd.circuit -q -o x', 3, /^Line 301, column 'id': .*u8/],
    [`${RUN} --plain step=[1] -o x`, 3, /^Input 'step' must be/],
    [
      'keygen --scheme columns --circuit dice.circuit --client-key c --server-key s',
      3,
      /^dice.circuit: .*cannot draw random/,
    ],
    ['keygen --small-key --client-key c --server-key s', 2, /--small-key is for --scheme columns only/],
    ['keygen --scheme columns --gpu --client-key c --server-key s', 2, /--gpu is for TFHE only/],
    ['keygen --gpu --low-latency --client-key c --server-key s', 2, /cannot be used with/],
    ['keygen --scheme columns --low-latency --client-key c --server-key s', 2, /for TFHE only/],
    ['keygen --scheme columns --security 192 --client-key c --server-key s', 2, /128-bit security only/],
  ])('%s is refused', (command, status, message) => here.refuses(`cipherloom ${command}`, status, message));
});

describe('stored tables', () => {
  test('a record is one whole part, for every key', () => {
    for (const options of [{}, { smallKey: true }, { insecure: true }])
      expect(rowsPerPart(options.insecure ?? false)).toBe(plan(options).rowsPerCiphertext);
  });

  test('those of the first release with columns still open', async () => {
    for (const name of ['', '-client-key', '-filter', '-statistics', '-values'])
      copyFileSync(join(ROOT, `test/golden/v1/toy-columns-table${name}.bin`), here.path(`old${name}`));
    const decrypt = (name) => here.json(`cipherloom decrypt ${name} --key old-client-key --json`);
    const cells = Array.from({ length: 258 }, (_, row) => (row === 1 ? undefined : (row % 200) - 100));
    expect(await decrypt('old')).toEqual(
      cells.map((cell, row) => ({ n: tenths(cell) ?? null, team: 'ab'[row % 2] })),
    );
    expect(await decrypt('old-statistics')).toEqual([
      statisticsOf(
        'n',
        cells.filter((cell) => cell >= -25),
        10,
      ),
    ]);
    expect(await decrypt('old-values')).toEqual(cells.map((_, row) => ({ big: row % 13 > 6 })));

    const [key, bounds] = [ClientKey.fromBytes(here.read('old-client-key')), {}];
    for await (const record of (await TableFile.open(here.path('old-filter'))).records())
      for (const [field, column] of Object.entries(record)) bounds[field] = await key.decrypt(column);
    expect(bounds).toEqual({ '0.low': [-25n], '0.high': [127n], '0.outside': [false] });
  });
});
