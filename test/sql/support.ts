import { decryptResult, encryptQuery, runQuery } from 'cipherloom/sql';
import { createEvaluator, generateKeys } from 'cipherloom/tfhe';
import { afterAll, beforeAll } from 'vitest';
import { BEST_CPU } from '../support/environment.ts';

export const STAFF = [
  { name: 'Ana', team: 'design', age: 41, salary: 64.5, hired: '2019-03-01', remote: true },
  { name: 'Ben', team: 'platform', age: 29, salary: 118, hired: '2021-11-15', remote: false },
  { name: 'Cai', team: 'design', age: 52, salary: null, hired: '2008-07-30', remote: false },
  { name: 'Dee', team: 'platform', age: 44, salary: 131.25, hired: null, remote: true },
  { name: 'Éli', team: null, age: 35, salary: 72, hired: '2024-02-29', remote: true },
];

export const TEAMS = [
  { team: 'design', floor: 2 },
  { team: 'platform', floor: 5 },
  { team: 'legal', floor: 5 },
];

/** As `useKeys` of the columns' tests, for TFHE. */
export function useTfheKeys(options = { insecure: true }) {
  const keyed = {};
  beforeAll(async () => {
    const device = process.env.CIPHERLOOM_TEST_DEVICE ?? BEST_CPU;
    Object.assign(keyed, await generateKeys(options));
    keyed.evaluator = await createEvaluator(keyed.serverKey, { device });
  });
  afterAll(() => keyed.evaluator?.close());
  return keyed;
}

export const queryOf = ({ clientKey }, sql, tables) =>
  encryptQuery(
    clientKey,
    sql,
    tables.map(({ schema }) => schema),
  );

export async function ask(keyed, sql, ...tables) {
  return decryptResult(
    keyed.clientKey,
    await runQuery(keyed.evaluator, await queryOf(keyed, sql, tables), tables),
  );
}
