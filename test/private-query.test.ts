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

test("npm start answers on a user's table, with decimals, signs and totals", async () => {
  const table = save('day,t\nMon,($1.5)\nTue,$2\nWed,-$0.25\nThu,NA\nTotal,$0.25\n');
  const { status, stdout, stderr } = await runNode([CLIENT, table, 't', '--threshold=-1', '--totals=skip']);
  expect(stderr).toMatch(/^Line 6: skipped 1 row of totals.\nLine 2, column 't': brackets/);
  expect(stdout).toMatch(/3 values; 1 missing[\s\S]*count +2 +2\nsum +1\.75 +1\.75\nmax +2\.00 +2\.00\n/);
  expect(status).toBe(0);
});

test('npm start fails with one line that names the cause', async () => {
  const cases = [
    [['absent.csv', 'x'], /^Cannot read .*absent\.csv/],
    [[save('a,b\n1,2\n'), 'c'], /^The table has no column 'c'.*a, b\n$/],
    [[save('a\n1\n')], /^Name a column/],
    [[save('a;b\n1.500,00;x\n'), 'a', '--threshold', '1.000'], /^The threshold has a '.' that may mark/],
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
    ['id,mass\n1,"1,200"\n', /Line 2, column 'mass': the ',' may mark decimals or thousands/],
    ['id;mass\n1;1.200\n', /Line 2, column 'mass': the '.' may/],
    ['id,mass\n1,2\n2,3 kg\n', /Line 3, column 'mass': .*a unit/],
    ['id,mass\n1,2,5\n', /Line 2 has 3 cells/],
    ['id,mass\n1,2\nTotal,2\n', /Line 3 looks like a row of totals/],
    ['id,name,mass\n1,Ana,10\n2,Ben,20\n,Total,30\n', /Line 4 looks like a row of totals/],
    ['mass,MASS\n1,2\n', /two columns/],
    ['id,mass\n1,NA\n', /no numbers/],
    ['', /It is empty/],
  ])('%j is refused', (contents, message) => expect(numbersIn(contents)).rejects.toThrow(message));
});
