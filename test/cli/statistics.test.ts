/** From a spreadsheet to its statistics in TFHE, against answers worked out here. */
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { parseCondition } from '#internal/cli/statistics/filter';
import { ROOT } from '../support/environment.ts';
import { Workspace } from './workspace.ts';

const here = new Workspace();

const TABLE = `team;change;active;id
=cmd();-12,8;yes;9007199254740993
Zoë;12,7;no;1
Zoë;NA;yes;2
007;0,5;;3
Zoë;3;yes;4
`;

beforeAll(async () => {
  here.save('table.csv', TABLE);
  await here.run(
    'cipherloom keygen --insecure --public-key public.key; cipherloom encrypt table.csv --text team -o table.enc',
  );
});

const statistics = (options, table = 'table.enc') =>
  here.json(
    `cipherloom run ${table} ${options} -o answer.enc >/dev/null; cipherloom decrypt answer.enc --json`,
  );

test('a table decrypts to what it was, and its text stays text', async () => {
  await here.run('cipherloom decrypt table.enc -o back.csv');
  expect(here.read('back.csv', 'utf8')).toBe(
    "\ufeffteam,change,active,id\n'=cmd(),-12.8,true,9007199254740993\nZoë,12.7,false,1\nZoë,,true,2\n'007,0.5,,3\nZoë,3,true,4\n",
  );
  expect(await here.run('cipherloom decrypt table.enc --json')).toContain(
    '{ "team": "=cmd()", "change": -12.8, "active": true, "id": 9007199254740993 }',
  );
});

test('what was skipped is reported, and a row of missing cells is not lost on the way back', async () => {
  here.save('loose.csv', 'Survey\na,b\n1,2\n\nNA,NA\n');
  const { stdout, stderr } = await here.attempt(
    'cipherloom encrypt loose.csv -o x.enc >&2; cipherloom decrypt x.enc',
  );
  expect(stderr).toMatch(/header is on line 2.*\nSkipped 1 empty row[\s\S]*a: whole numbers; 1 missing/);
  expect(stdout).toBe('a,b\n1,2\nNA,NA\n');
});

test('every statistic is exact at both ends of a type, and leaves missing cells out', async () => {
  expect(await statistics('--stats all --column change --column Active')).toEqual([
    {
      column: 'change',
      count: 4,
      missing: 1,
      sum: 3.4,
      mean: 0.85,
      variance: 82.8725,
      min: -12.8,
      max: 12.7,
    },
    { column: 'active', count: 4, missing: 1, sum: 3, mean: 0.75, variance: 0.1875, min: 0, max: 1 },
  ]);
});

test('a filter and a mask choose the rows', async () => {
  await here.run("cipherloom filter table.enc 'team = Zoë' 'id != 0' -o filter.enc");
  expect(await statistics('--stats sum,max --column change --filter filter.enc --mask active')).toEqual([
    { column: 'change', count: 1, missing: 1, sum: 3, max: 3 },
  ]);
});

test('a public key can make a filter; with no row left there is no mean and no maximum', async () => {
  await here.run("cipherloom filter table.enc 'change > 12.7' --key public.key -o filter.enc");
  expect(await statistics('--stats sum,mean,max --column change --filter filter.enc')).toEqual([
    { column: 'change', count: 0, missing: 0, sum: 0, mean: null, max: null },
  ]);
});

test('a filter on a table with decimal commas asks what 1.000 is, and says how it read it', async () => {
  here.save('prices.csv', 'item;price\nA;1.500,00\nB;900,00\nC;2,50\n');
  await here.run('cipherloom encrypt prices.csv -o prices.enc');
  const filter = "cipherloom filter prices.enc 'price >= 1.000' -o filter.enc";
  await here.refuses(filter, 2, /'price' has a '.' that may mark decimals or thousands.*--decimal-mark/);
  const { stderr } = await here.attempt(`${filter} --decimal-mark comma`);
  expect(stderr).toBe('Read as: price >= the number 1000\n');
  expect(await statistics('--filter filter.enc', 'prices.enc')).toMatchObject([{ count: 1, sum: 1500 }]);
});

test.each([
  ['1.250', false, undefined, 1.25],
  ['1.250', true, '.', 1.25],
  ['1,250', false, '.', 1250],
  ['2.5', true, ',', 2.5],
  ['2,5', false, undefined, 2.5],
  ['1.250,5', true, undefined, 1250.5],
])(
  "a filter's %s, where a point may group: %s, with the mark %s, is %d",
  (text, pointMayGroup, mark, value) => {
    const column = { name: 'x', kind: 'number', bits: 24, signed: false, places: 2, pointMayGroup };
    expect(parseCondition(`x >= ${text}`, [column], mark).low).toBe(BigInt(100 * value));
  },
);

test('run says which columns it left out, even when quiet, and --number brings them in', async () => {
  here.save('amounts.csv', 'zip,price,n\n02134,$10.50,1\n90210,($3),2\n');
  const run = 'cipherloom encrypt amounts.csv -o amounts.enc; cipherloom run amounts.enc -q -o x.enc';
  expect(await here.run(run)).toMatch(/Left out 2 columns of text: zip, price.\n.*--number/);
  await here.run('cipherloom encrypt amounts.csv --number price -o amounts.enc');
  expect(await here.json('cipherloom run amounts.enc -o x.enc --json')).toMatchObject({ leftOut: ['zip'] });
  expect(await here.json('cipherloom decrypt x.enc --json')).toMatchObject([{ sum: 7.5 }, { sum: 3 }]);
});

test('groups of rows are merged, and their totals do not wrap', async () => {
  here.save('long.csv', `x\n${'1\n'.repeat(130)}0\n`);
  await here.run('cipherloom encrypt long.csv -o long.enc');
  expect(await statistics('--stats sum,min,max', 'long.enc')).toEqual([
    { column: 'x', count: 131, missing: 0, sum: 130, min: 0, max: 1 },
  ]);
});

test('every condition keeps the values that its operator does, on and off the grid and the range', () => {
  const column = { name: 'x', kind: 'number', bits: 8, signed: true, places: 1, hasGaps: false };
  const operators = {
    '<': (a, b) => a < b,
    '<=': (a, b) => a <= b,
    '>': (a, b) => a > b,
    '>=': (a, b) => a >= b,
    '=': (a, b) => a === b,
    '!=': (a, b) => a !== b,
  };
  const units = Array.from({ length: 256 }, (_, index) => index - 128);
  for (const [operator, holds] of Object.entries(operators)) {
    for (const bound of [-99, -12.85, -12.8, -0.25, -0.21, 0, 0.05, 3.2, 3.29, 12.7, 12.71, 1000]) {
      const { low, high, outside } = parseCondition(`X ${operator} ${bound}`, [column]);
      expect(low >= -128 && high <= 127).toBe(true);
      expect(units.filter((unit) => (unit >= low && unit <= high) !== outside)).toEqual(
        units.filter((unit) => holds(unit / 10, bound)),
      );
    }
  }
});

test.each([
  ['run table.enc --stats median -o x', 2, /'median' is not a statistic/],
  ['run table.enc --column team -o x', 2, /'team' is text/],
  ['run table.enc --mask change -o x', 2, /only 0 and 1/],
  ["filter table.enc 'change > 1,500' -o x", 2, /may mark decimals or thousands/],
  ["filter table.enc 'team = a or team = b' -o x", 2, /is not a condition/],
])('%s is refused', (command, status, message) => here.refuses(`cipherloom ${command}`, status, message));

test('a filter is refused by a table whose column has other units', async () => {
  here.save('other.csv', 'change\n0.25\n');
  await here.run(
    "cipherloom encrypt other.csv -o other.enc; cipherloom filter other.enc 'change > 0.1' -o filter.enc",
  );
  await here.refuses('cipherloom run table.enc --filter filter.enc -o x', 3, /Make it again for this table/);
});

test('a filter serves a table of the same columns, however their numbers were written', async () => {
  here.save('other.csv', 'change\n0,75\n0,05\n');
  await here.run('cipherloom encrypt other.csv -o comma.enc');
  here.save('other.csv', 'change\n0.25\n');
  await here.run(
    "cipherloom encrypt other.csv -o other.enc; cipherloom filter other.enc 'change > 0.1' -o filter.enc",
  );
  expect(await statistics('--filter filter.enc', 'comma.enc')).toMatchObject([{ count: 1, sum: 0.75 }]);
});

test('the files of the first release still open and run', async () => {
  for (const name of ['toy-client-key', 'toy-server-key', 'toy-columns', 'toy-filter', 'toy-statistics']) {
    copyFileSync(join(ROOT, `test/golden/v1/${name}.bin`), here.path(name));
  }
  const expected = 'column,count,missing,sum\npaid,1,1,1\n';
  expect(await here.run('cipherloom decrypt toy-columns --key toy-client-key')).toBe(
    'name,mass,paid\nZoë,-2.5,true\nAl,12,\nBo,,false\n',
  );
  expect(await here.run('cipherloom decrypt toy-statistics --key toy-client-key')).toBe(expected);
  // Such a table does not say how its numbers were written, and a point in a filter stays a decimal point.
  const { stderr } = await here.attempt(
    "cipherloom filter toy-columns 'mass < 1.000' --key toy-client-key -o x.enc",
  );
  expect(stderr).toBe('Read as: mass < the number 1\n');
  await here.run(
    'cipherloom run toy-columns --key toy-server-key --filter toy-filter --column paid --stats sum -o x.enc',
  );
  expect(await here.run('cipherloom decrypt x.enc --key toy-client-key')).toBe(expected);
});
