/** The differential tests are worth only as much as their comparison and their queries. */
import { afterAll, expect, test } from 'vitest';
import { check, randomCase } from './cases.ts';
import { difference, openOracle } from './oracle.ts';

const oracle = await openOracle();
afterAll(() => oracle.close());

const ROWS = [
  { n: 2n ** 64n - 1n, p: 12.34, s: 'é', d: '1969-12-31', f: true },
  { n: null, p: 100, s: '', d: null, f: false },
];
const RIGHT = [
  { ...ROWS[0], third: 12.34 / 3 },
  { ...ROWS[1], third: 100 / 3 },
];
const changed = (change) => [{ ...RIGHT[0], ...change }, RIGHT[1]];

async function differenceOf(ours, options) {
  await oracle.load({ t: ROWS });
  return difference(ours, await oracle.ask('SELECT *, p / 3 AS third FROM t ORDER BY p'), options);
}

test.each([
  ['the same rows', RIGHT, { isOrdered: true }],
  ['another order, if none was asked for', RIGHT.toReversed(), {}],
  ['a rounding error in a double', changed({ third: 4.113333333334 }), {}],
  ['decimals as strings', RIGHT.map((row) => ({ ...row, p: row.p.toFixed(3) })), { decimals: 'string' }],
])('the comparison accepts %s', async (_, ours, options) => {
  expect(await differenceOf(ours, options)).toBeUndefined();
});

test.each([
  ['another order', RIGHT.toReversed(), { isOrdered: true }],
  ['a missing row', RIGHT.slice(1), {}],
  ['one row in place of another', [RIGHT[0], RIGHT[0]], {}],
  ['a further column', changed({ more: 1n }), {}],
  ['an integer that is off by one', changed({ n: 2n ** 64n }), {}],
  ['an integer as a number', changed({ n: 2 ** 64 }), {}],
  ['a rounding error in a decimal', changed({ p: 12.340000000000002 }), {}],
  ['decimals as numbers, when strings were asked for', RIGHT, { decimals: 'string' }],
  ['a double that is wrong in its eighth digit', changed({ third: 4.1133334 }), {}],
  ['NaN', changed({ third: Number.NaN }), {}],
  ['other text', changed({ s: 'e' }), {}],
  ['another day', changed({ d: '1970-01-01' }), {}],
  ['a boolean as an integer', changed({ f: 1n }), {}],
  ['zero for NULL', [RIGHT[0], { ...RIGHT[1], n: 0n }], {}],
  ['NULL for empty text', [RIGHT[0], { ...RIGHT[1], s: null }], {}],
])('the comparison refuses %s', async (_, ours, options) => {
  expect(await differenceOf(ours, options)).toMatch(/row/i);
});

test('a failure gives the seed, the query and the rows', async () => {
  const subject = await randomCase(oracle, 7);
  for (const compute of [async () => [{ wrong: 1n }], () => Promise.reject(new Error('Refused.'))]) {
    const { message } = await check(subject, compute).catch((error) => error);
    for (const part of ['Case 7 of seed', subject.sql, 'id: 1,']) expect(message).toContain(part);
  }
});

test('few random queries find nothing', async () => {
  let empty = 0;
  for (let number = 0; number < 100; number++) empty += Number((await randomCase(oracle, number)).isEmpty);
  expect(empty).toBeLessThan(20);
});
