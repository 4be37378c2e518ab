/** What the random queries leave out: names, spellings, and every refusal. */
import { simulateQuery } from 'cipherloom/sql';
import { describe, expect, test } from 'vitest';
import { STAFF, TEAMS } from './support.ts';

const wide = Array.from({ length: 600 }, (_, id) => ({
  id,
  a: id % 40,
  b: id % 41,
  team: 'design',
  order: 1,
}));
const TABLES = { staff: STAFF, teams: TEAMS };
const ask = (sql, tables = TABLES, options) => simulateQuery(sql, tables, options);

describe('names', () => {
  test('of results are aliases as written, columns as the table spells them, or else the text', async () => {
    expect(
      await ask(
        'select NAME, age AS Years, age + 1, (age) "A ""b""", age from STAFF /* x */ where age = 41;',
      ),
    ).toEqual([{ name: 'Ana', Years: 41n, 'age + 1': 42n, 'A "b"': 41n, age: 41n }]);
    expect(await ask('SELECT Count(*), count(*), MAX(age) IS DISTINCT FROM 52 FROM staff')).toEqual([
      { 'Count(*)': 5n, 'count(*)': 5n, 'MAX(age) IS DISTINCT FROM 52': false },
    ]);
    expect(Object.keys((await ask('SELECT * FROM teams a JOIN teams b ON a.team = b.team'))[0])).toEqual([
      'team',
      'floor',
      'team_1',
      'floor_1',
    ]);
    expect(Object.keys((await ask('SELECT * FROM teams a JOIN teams b USING (team)'))[0])).toEqual([
      'team',
      'floor',
      'floor_1',
    ]);
  });

  test('of columns may be anything', async () => {
    const long = 'How likely are you to recommend us to a friend or to a colleague? ';
    const names = [
      'Body Mass',
      'größe',
      'user',
      'group',
      '__proto__',
      'constructor',
      `${long}A`,
      `${long}B`,
      'x',
      'X',
    ];
    const t = [Object.fromEntries(names.map((name, index) => [name, index]))];
    const sql = `SELECT body_mass, größe, user, "group", __proto__, constructor, "${long}A", "${long}B", x, "X" FROM t`;
    expect(Object.entries((await ask(sql, { t }))[0])).toEqual(
      names.map((name, index) => [name, BigInt(index)]),
    );
  });

  test('of aliases come before columns that are only spelt like them', async () => {
    const pay = [
      { gross: 10, 'Net Pay': 3 },
      { gross: 20, 'Net Pay': 2 },
    ];
    const sorted = async (rest) =>
      (await ask(`SELECT gross AS net_pay FROM pay ${rest}`, { pay })).map((row) => row.net_pay);
    expect(await sorted('ORDER BY "Net Pay"')).toEqual([20n, 10n]);
    expect(await sorted('WHERE net_pay > 5 ORDER BY net_pay + 0')).toEqual([10n, 20n]);
  });

  test('of aliases give way to columns, except where a total is meant', async () => {
    const sql =
      'SELECT team, SUM(age) AS age FROM staff WHERE age > 30 GROUP BY 1 HAVING age > 40 ORDER BY age';
    expect(await ask(sql)).toEqual([
      { team: 'platform', age: 44n },
      { team: 'design', age: 93n },
    ]);
    expect(await ask('SELECT age * 2 AS twice FROM staff WHERE twice > 100')).toEqual([{ twice: 104n }]);
  });
});

test.each([
  ["\ufeffSELECT\u00a0COUNT(*) n FROM staff WHERE remote = 'yes'", 3n],
  ['SELECT SUM(remote) n FROM staff WHERE age == 41 OR age != 29', 3n],
  ["SELECT COUNT(*) n FROM staff WHERE hired <= DATE '2022-02-13' - INTERVAL '90' DAY (3)", 3n],
  ["SELECT MAX(DATE '2024-02-29' + INTERVAL '1' YEAR) n FROM staff", '2025-02-28'],
  ["SELECT COUNT(*) n FROM staff WHERE name = 'E\u0301li'", 1n],
  ["SELECT COUNT(*) n FROM staff WHERE name LIKE 'A!_%' ESCAPE '!' OR name LIKE 'B%%'", 1n],
  [
    `SELECT COUNT(*) n FROM staff WHERE age < 1e300 AND age > -${'9'.repeat(200)} AND name <> '${'x'.repeat(5000)}'`,
    5n,
  ],
  ['SELECT CAST(SUM(age) AS DOUBLE PRECISION) / 2 n FROM staff', 100.5],
  [
    'SELECT CAST(AVG(salary) AS DECIMAL(10, 2)) + SUM(age::numeric(9, 1)) + SUM(ROUND(salary, 2)) n FROM staff',
    683.19,
  ],
  ['SELECT COALESCE(NULL + 0.5, MAX(age)) n FROM staff', 52],
  ['SELECT ROUND(SQRT(SUM(age)), 3) n FROM staff', 14.177],
  ['SELECT COUNT(name) n FROM teams RIGHT JOIN staff USING (team) WHERE floor IS NULL', 1n],
  ['SELECT MEDIAN(hired) n FROM staff', '2019-03-01'],
])('%s', async (sql, n) => {
  expect(await ask(sql)).toEqual([{ n }]);
});

test('nothing overflows, and decimals can come back as their exact digits', async () => {
  const t = [
    { x: 2n ** 200n, y: 0.1 },
    { x: 2n ** 200n + 1n, y: 0.2 },
  ];
  const sql = 'SELECT SUM(x + x) AS x, SUM(y) AS y, SUM(x + y) AS z, SUM(y) / 7 AS w FROM t';
  expect(await ask(sql, { t }, { decimals: 'string' })).toEqual([
    { x: 2n ** 202n + 2n, y: '0.3', z: `${2n ** 201n + 1n}.3`, w: '0.042857142857142857' },
  ]);
});

test('a date beyond the calendar is refused', async () => {
  await expect(ask('SELECT MAX(hired) + 4000000 FROM staff')).rejects.toThrow(/years 1 to 9999/);
});

test('a LIMIT beyond the rows that the server picks is applied by the client', async () => {
  const t = Array.from({ length: 50 }, (_, row) => ({ x: (row * 7) % 50 }));
  const rows = await ask('SELECT x FROM t ORDER BY x DESC LIMIT 40 OFFSET 3', { t });
  expect(rows).toEqual(Array.from({ length: 40 }, (_, row) => ({ x: BigInt(46 - row) })));
});

/** ▸ marks the position that the message must give. */
const REFUSED = {
  INVALID_QUERY: [
    ['SELECT name FROM staff WHERE ▸', /syntax error at end of input/],
    ["SELECT 'é',\n  ▸FROM staff", /syntax error at or near "FROM"/],
    ['SELECT ▸[name] FROM staff', /straight double quotes/],
    ['SELECT TOP ▸3 name FROM staff', /TOP is not supported: end the query with LIMIT/],
    ['SELECT 1 FROM staff WHERE 0 < age ▸< 5', /at or near "<".$/],
    ['SELECT 1 FROM wide WHERE ▸order > 1', /If order is the column, write it in double quotes/],
    ['SELECT age AS a, name AS a FROM staff ORDER BY ▸a', /the select list has it twice/],
    ['SELECT s.team, t.team FROM staff s JOIN teams t ON s.team = t.team ORDER BY ▸team', /ambiguous/],
    ['▸DELETE FROM staff', /DELETE is not supported/],
    ['SELECT 1 FROM staff; ▸SELECT 2 FROM staff', /a second statement/],
    ['▸WITH a AS (SELECT 1) SELECT * FROM a', /WITH is not/],
    ['SELECT age FROM staff ▸UNION SELECT floor FROM teams', /UNION is not/],
    ['SELECT ▸DISTINCT ON (team) name FROM staff', /DISTINCT ON is not/],
    ['▸SELECT 1', /no FROM/],
    ['SELECT name FROM staff WHERE age > ▸(SELECT AVG(age) FROM staff)', /a subquery is not/],
    ['SELECT ▸RANK() OVER (ORDER BY age) FROM staff', /window function RANK/],
    ["SELECT 'ü', ▸UPPER(name) FROM staff", /function UPPER is not/],
    ['SELECT ▸EXTRACT(DOW FROM hired) FROM staff', /EXTRACT/],
    ['SELECT ▸CURRENT_DATE FROM staff', /CURRENT_DATE is not/],
    ['SELECT ▸GREATEST(age, 1) FROM staff', /GREATEST is not/],
    ["SELECT name ▸|| 'x' FROM staff", /operator \|\| is not/],
    ["SELECT 1 FROM staff WHERE name ▸LIKE '%a'", /LIKE with _, or with % before the end/],
    ["SELECT 1 FROM staff WHERE name ▸ILIKE 'a%'", /ILIKE is not/],
    ['SELECT 1 FROM staff WHERE name LIKE ▸team', /pattern that is not text in quotes/],
    ['SELECT 1 FROM staff WHERE age > ▸$1', /a parameter/],
    ['SELECT ▸CAST(salary AS INTEGER) FROM staff', /CAST to INTEGER is not/],
    ['SELECT SUM(salary ▸/ age) FROM staff', /dividing by a column.*SUM\(a\) \/ SUM\(b\)/],
    ['SELECT 1 FROM staff WHERE ▸ROUND(salary) > 1', /ROUND in a condition/],
    ["SELECT hired ▸+ INTERVAL '1' MONTH FROM staff", /moving a column by months/],
    ['SELECT team FROM staff GROUP BY ▸ROLLUP (team)', /ROLLUP/],
    ['SELECT ▸salery FROM staff', /no column 'salery'. Did you mean 'salary'\?/],
    ['SELECT 1 FROM staff WHERE team = ▸"design"', /no column 'design'.*Text goes in single quotes/],
    ['SELECT 1 FROM ▸staf', /no table 'staf'. Did you mean 'staff'\?/],
    ['SELECT ▸s.age FROM staff', /FROM has no table 's'/],
    [
      'SELECT ▸team FROM staff JOIN teams ON staff.team = teams.team',
      /ambiguous. Write staff."team" or teams."team"/,
    ],
    ['SELECT ▸name, COUNT(*) FROM staff GROUP BY team', /'name' must be in GROUP BY/],
    ['SELECT DISTINCT team FROM staff ORDER BY ▸age', /'age' must be in the select list/],
    ['SELECT 1 FROM staff WHERE ▸SUM(age) > 1', /cannot be in WHERE. Test it in HAVING/],
    ['SELECT ▸SUM(MAX(age)) FROM staff', /cannot be within SUM/],
    ['SELECT ▸SUM(age, 1) FROM staff', /SUM takes 1 argument, not 2/],
    ['SELECT age FROM staff ORDER BY ▸2', /place in the select list, from 1 to 1/],
    ['SELECT 1 FROM staff ▸FULL JOIN teams USING (team)', /FULL JOIN is not/],
    ['SELECT 1 FROM staff ▸JOIN teams ON age < floor', /join with no equal keys/],
    ['SELECT 1 FROM staff, teams, ▸wide', /more than two tables/],
    [
      'SELECT 1 FROM wide ▸JOIN teams ON a = floor',
      /two rows of 'teams' have the same 'floor', and 'wide' has 600 rows/,
    ],
    ['SELECT 1 FROM teams LEFT ▸JOIN staff USING (team)', /whose rows may be missing must have unique keys/],
    ["SELECT 1 FROM staff WHERE name = 'a▸\0'", /a NUL/],
  ],
  TYPE_MISMATCH: [
    ['SELECT ▸AVG(name) FROM staff', /AVG takes numbers, not 'name' \(text\)/],
    [
      "SELECT 1 FROM staff WHERE age ▸> '40'",
      /'age' \(a number\) together with text. Write a number without quotes/,
    ],
    ['SELECT 1 FROM staff WHERE hired ▸> 2020-01-01', /Write a date in quotes/],
    ['SELECT 1 FROM staff WHERE ▸age', /WHERE takes a condition, not 'age'/],
    ["SELECT 1 FROM staff WHERE age ▸LIKE '4%'", /LIKE takes text/],
    [
      "SELECT ▸CASE WHEN remote THEN 1 ELSE 'no' END FROM staff",
      /CASE cannot take a number together with text/,
    ],
    ['SELECT hired ▸* 2 FROM staff', /only be moved by whole days/],
  ],
  VALUE_OUT_OF_RANGE: [
    ["SELECT 1 FROM staff WHERE hired ▸< '2023-02-29'", /a real day/],
    ["SELECT 1 FROM staff WHERE hired ▸< '01/02/2023'", /YYYY-MM-DD/],
    ['SELECT 1 FROM staff WHERE age < ▸1e999', /exponent of up to 400/],
    [`SELECT SUM(age * ▸${'9'.repeat(700)}) FROM staff`, /does not fit 256 bytes/],
    ['SELECT ▸QUANTILE_CONT(age, 95) FROM staff', /fraction from 0 to 1/],
    ['SELECT age FROM staff LIMIT ▸-1', /LIMIT takes a whole number/],
  ],
  TOO_LARGE: [
    ['SELECT ▸MEDIAN(age + 1e400) FROM staff', /up to 512 bits/],
    ['SELECT MAX(age ▸% 1e400) FROM staff', /288 bits/],
    ['SELECT COUNT(*) FROM wide GROUP BY ▸id', /too many groups: the column 'id' has more than 256 values/],
    [
      'SELECT COUNT(*) FROM wide ▸GROUP BY a, b',
      /too many groups: 1,640, from 40 by 41 values, where the limit is 1,024/,
    ],
    ['SELECT COUNT(DISTINCT ▸id) FROM wide', /DISTINCT would make too many groups/],
  ],
};

describe.each(Object.entries(REFUSED))('%s', (code, cases) => {
  test.each(cases)('%s', async (marked, message) => {
    const before = marked.split('▸')[0].split('\n');
    const error = await ask(marked.replace('▸', ''), { ...TABLES, wide }).catch((thrown) => thrown);
    expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
    expect(error.message).toMatch(
      new RegExp(`^At line ${before.length}, column ${[...before.at(-1)].length + 1}: `),
    );
  });
});

test.each([
  ['', 'INVALID_QUERY', /empty/],
  [7, 'INVALID_ARGUMENT', /a string of SQL/],
  [`SELECT 1 FROM staff${' '.repeat(100_000)}`, 'TOO_LARGE', /100,000 characters/],
  [`SELECT age${' + 1'.repeat(400)} FROM staff`, 'TOO_LARGE', /nested/],
  [`SELECT age${' + 1'.repeat(20_000)} FROM staff`, 'TOO_LARGE', /nested/],
  [`SELECT ${'('.repeat(40_000)}age${')'.repeat(40_000)} FROM staff`, 'TOO_LARGE', /nested/],
  [`SELECT SUM(age${' * age'.repeat(280)}) FROM staff`, 'TOO_LARGE', /bits/],
])('case %# is refused at once', async (sql, code, message) => {
  await expect(ask(sql)).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
  expect(await ask('SELECT COUNT(*) AS n FROM staff')).toEqual([{ n: 5n }]);
});
