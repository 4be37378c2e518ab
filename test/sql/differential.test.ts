/** Random queries on random tables, against DuckDB: many in the clear, and some encrypted. */
import { decryptResult, encryptQuery, encryptTable, runQuery, simulateQuery } from 'cipherloom/sql';
import { afterAll, describe, test } from 'vitest';
import { useKeys } from '../columns/support.ts';
import { LONG_SECONDS } from '../support/environment.ts';
import { check, randomCase } from './cases.ts';
import { openOracle } from './oracle.ts';
import { useTfheKeys } from './support.ts';

const oracle = await openOracle();
afterAll(() => oracle.close());

/** Checks `count` cases from number `first` on, and more for as long as a long run lasts. */
function testCases(name, { first, count, ...options }, compute) {
  test(name, { timeout: 1000 * (LONG_SECONDS + 300) }, async () => {
    const end = performance.now() + 1000 * LONG_SECONDS;
    let done = 0;
    for (; done < count || performance.now() < end; done++)
      await check(await randomCase(oracle, first + done, options), compute);
    if (LONG_SECONDS > 0) console.log(`${name}: ${done} queries`);
  });
}

const simulated = ({ sql, tables, decimals }) => simulateQuery(sql, tables, { decimals });

function encrypted(keyed) {
  return async ({ sql, tables, decimals }) => {
    const { clientKey, evaluator } = keyed;
    const stored = [];
    for (const [name, rows] of Object.entries(tables)) stored.push(await encryptTable(clientKey, name, rows));
    const schemas = stored.map((table) => table.schema);
    const query = await encryptQuery(clientKey, sql, schemas);
    return decryptResult(clientKey, await runQuery(evaluator, query, stored), { decimals });
  };
}

describe('simulated', () => {
  testCases('shallow queries', { first: 0, count: 100, depth: 1 }, simulated);
  testCases('nested queries', { first: 1e6, count: 120, depth: 2 }, simulated);
  testCases('deep queries', { first: 2e6, count: 20, depth: 3 }, simulated);
  testCases('columns of many values', { first: 3e6, count: 4, depth: 1, isLong: true }, simulated);
});

describe('on columns', () => {
  const keyed = useKeys();
  testCases('tables of one part', { first: 4e6, count: 6, depth: 1 }, encrypted(keyed));
  testCases('tables of several parts', { first: 5e6, count: 3, depth: 1, isLong: true }, encrypted(keyed));
});

describe('on TFHE', () => {
  const keyed = useTfheKeys();
  testCases('small tables', { first: 6e6, count: 8, depth: 1, most: 5 }, encrypted(keyed));
});
