/** What the server can read, and what the client can decrypt, beyond the answer. */
import { decryptResult, EncryptedResult, encryptTable, runQuery } from 'cipherloom/sql';
import { beforeAll, expect, test } from 'vitest';
import { writeDescription } from '#internal/format/table';
import { rowsOf, useKeys } from '../columns/support.ts';
import { queryOf, STAFF } from './support.ts';

const keyed = useKeys();
const tables = {};
beforeAll(async () => {
  tables.staff = await encryptTable(keyed.clientKey, 'staff', STAFF);
  tables.long = await encryptTable(
    keyed.clientKey,
    'long',
    rowsOf(300, (row) => ({ id: row, note: `note ${row}` })),
  );
});
const make = (sql) => queryOf(keyed, sql, Object.values(tables));

/** Everything in a result that the client key opens, by field. */
async function openAll(sql) {
  const [record] = (await runQuery(keyed.evaluator, await make(sql), Object.values(tables))).stored.records();
  const fields = [];
  for (const column of Object.values(record)) fields.push((await keyed.decrypt(column)).flat().map(Number));
  return fields;
}

test.each([
  ['SELECT COUNT(*) FROM staff WHERE age < #', ['41', '0', '-7', '1e30', '40.5']],
  ['SELECT COUNT(*) FROM staff WHERE team = #', ["'design'", "'no such team'", "''"]],
  ['SELECT COUNT(*) FROM staff WHERE remote = #', ['true', 'false']],
  ['SELECT COUNT(*) FROM staff WHERE hired >= #', ["'2020-01-01'", "'0001-01-01'"]],
  ['SELECT COUNT(*) FROM long WHERE id = # OR id + 1 > 7', ['7', '70000', '0.5']],
  ['SELECT COUNT(*) FROM long WHERE note LIKE #', ["'n%'", "'note 1%'", "'longer than any note%'", "'%'"]],
  ['SELECT SUM(age * #), SUM(salary * 3) FROM staff', ['3', '1', '0', '255']],
  ['SELECT SUM(age / # + salary) FROM staff', ['3', '7', '4']],
  ['SELECT QUANTILE_CONT(age, #) FROM staff', ['0.5', '0.99', '0', '1']],
  ['SELECT team, COUNT(*) FROM staff GROUP BY team HAVING COUNT(*) > # ORDER BY 2', ['1', '1000']],
  [
    "SELECT CASE WHEN age < 40 THEN # ELSE 'm' END AS band, COUNT(*) FROM staff GROUP BY 1",
    ["'a'", "'younger than forty'"],
  ],
])('the server reads the same in %s', async (template, fillings) => {
  const views = [];
  for (const filling of fillings) {
    const query = await make(template.replace('#', filling));
    const { sealed, ...open } = query.stored.description.sql;
    views.push({ open, bytes: query.toBytes().length });
  }
  expect(views).toEqual(views.map(() => views[0]));
});

test('no text of a table or of a query is in its bytes', async () => {
  const query = await make("SELECT name AS nickname FROM staff WHERE team = 'platform'");
  const text = Buffer.concat([tables.staff.toBytes(), query.toBytes()]).toString('latin1');
  expect(text).toContain('salary');
  for (const secret of ['platform', 'design', 'nickname', 'SELECT', '2019-03'])
    for (const form of [secret, Buffer.from(secret).toString('hex')]) expect(text).not.toContain(form);
});

test('explain gives the cost, and the shape with no literal in it', async () => {
  const { bootstraps, passes, serverLearns, clientLearns } = (
    await make('SELECT AVG(age) FROM staff WHERE salary * 2 > 150')
  ).explain();
  expect([bootstraps > 0, passes]).toEqual([true, 1]);
  expect(serverLearns).toEqual([
    "It uses 'age', 'salary' of 'staff'.",
    'It has 2 encrypted literals.',
    'It takes the rows where NOT ((salary * ?u8) < ?u24) AND present(salary).',
    'It finds the count of rows.',
    'It finds the sum of age.',
  ]);
  expect(clientLearns).toEqual([expect.stringMatching(/^Every total/)]);
});

test('a row that does not match is all zeros, and so is what is NULL', async () => {
  const fields = await openAll(
    "SELECT name, age + 1, salary + age, remote, hired FROM staff WHERE team = 'design'",
  );
  for (const cells of fields) expect([cells[1], cells[3], cells[4]]).toEqual([0, 0, 0]);
  expect(fields.every((cells) => cells[0] !== 0 || cells[2] !== 0)).toBe(true);
  expect(fields.find((cells) => cells[0] === 10550)[2]).toBe(0);
});

test('a top holds its own rows alone, and not what they were sorted by', async () => {
  expect(
    await openAll('SELECT age + 0 FROM staff WHERE remote ORDER BY salary DESC LIMIT 3 OFFSET 1'),
  ).toEqual([
    [35, 41, 0],
    [1, 1, 0],
  ]);
});

test('a server cannot alter how the client finishes an answer', async () => {
  const result = await runQuery(keyed.evaluator, await make('SELECT COUNT(*) FROM staff'), [tables.staff]);
  const { description } = result.stored;
  const { key, box } = description.sql.sealed;
  const sealed = { key, box: `${box[0] === '0' ? 1 : 0}${box.slice(1)}` };
  const altered = EncryptedResult.fromBytes(writeDescription({ ...description, sql: { sealed } }));
  await expect(decryptResult(keyed.clientKey, altered)).rejects.toMatchObject({ code: 'CORRUPT' });
});
