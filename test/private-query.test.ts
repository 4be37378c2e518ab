import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { queryCircuit, queryInTheClear, typeFor } from '../build/examples/private-query/query.js';
import { readColumn } from '../build/examples/private-query/table.js';
import { runNode, temporaryFolder } from './support/processes.ts';

const CLIENT = 'build/examples/private-query/client.js';

function save(contents) {
  const path = join(temporaryFolder(), 'table.csv');
  writeFileSync(path, contents);
  return path;
}

async function numbersIn(contents, name = 'mass') {
  const { values, missing } = await readColumn(save(contents), name);
  return { numbers: values.map(({ units, places }) => Number(units) / 10 ** places), missing };
}

test('npm start answers on its own table', async () => {
  const { status, stdout } = await runNode([CLIENT]);
  expect(stdout).toMatch(/count +8 +8\nsum +966 +966\nmax +156 +156\n/);
  expect(status).toBe(0);
});

test("npm start answers on a user's table, with decimals and signs", async () => {
  const { status, stdout } = await runNode([CLIENT, save('t\n-1.5\n2\n-0.5\nNA\n'), 't', '--threshold=-1']);
  expect(stdout).toMatch(/3 values; 1 missing[\s\S]*count +2 +2\nsum +1\.5 +1\.5\nmax +2\.0 +2\.0\n/);
  expect(status).toBe(0);
});

test('npm start fails with one line that names the cause', async () => {
  const cases = [
    [['absent.csv', 'x'], /^Cannot read .*absent\.csv/],
    [[save('a,b\n1,2\n'), 'c'], /^The table has no column 'c'.*a, b\n$/],
    [[save('a\n1\n')], /^Name a column/],
    [['--device', 'cuda:99'], /NVIDIA GPU|no device cuda:99/],
  ];
  for (const [args, message] of cases) {
    expect(await runNode([CLIENT, ...args])).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(message),
    });
  }
});

test.each([
  [[255n, 255n, 255n, 254n], 0n],
  [[-128n, 127n, -1n], -128n],
  [[7n], 7n],
  [[70000n, 3n], 2n],
])('the query cannot wrap on %s', (values, threshold) => {
  const query = queryCircuit(typeFor([...values, threshold]), values.length);
  expect(query.simulate({ values, threshold })).toEqual(queryInTheClear(values, threshold));
});

describe('a table', () => {
  test.each([
    ['plain', 'id,mass\n1,2.5\n2,NA\n3,1200\n'],
    ['from Windows', '\ufeffid,mass\r\n1,2.5\r\n2,\r\n3,1200\r\n'],
    ['in UTF-16 with tabs', Buffer.from('\ufeffid\tmass\n1\t2.5\n2\tnull\n3\t1200\n', 'utf16le')],
    ['with semicolons and decimal commas', 'id;mass\n1;2,5\n2;n/a\n3;1200\n'],
    [
      'with a title and empty rows',
      'Survey, by mass\n\nid, Mass ,note\n1,2.50,\n,,\n2,NA,\n3,1.2e3,"a, b"\n\n',
    ],
  ])('%s gives the same numbers', async (_, contents) => {
    expect(await numbersIn(contents)).toEqual({ numbers: [2.5, 1200], missing: 1 });
  });

  test.each([
    ['id,mass\n1,"1,200"\n', /Line 2: the ',' in 1,200 may mark decimals or thousands/],
    ['id;mass\n1;1.200\n', /Line 2: the '.' in 1.200/],
    ['id,mass\n1,2\n2,3 kg\n', /Line 3: '3 kg'/],
    ['id,mass\n1,2,5\n', /Line 2 has 3 cells/],
    ['id,mass\n1,2\nTotal,2\n', /Line 3 looks like a row of totals/],
    ['mass,MASS\n1,2\n', /two columns/],
    ['id,mass\n1,NA\n', /no numbers/],
    ['', /It is empty/],
  ])('%j is refused', (contents, message) => expect(numbersIn(contents)).rejects.toThrow(message));
});
