/** Numbered cases: tables, a query on them, and DuckDB's answer. */
import { inspect } from 'node:util';
import { SEED } from '../support/environment.ts';
import { difference } from './oracle.ts';
import { randomSource, randomTables } from './random.ts';
import { randomQuery } from './random-queries.ts';

/** The options are those of `randomTables` and `randomQuery`. */
export async function randomCase(oracle, number, options = {}) {
  const random = randomSource(SEED * 2 ** 32 + number);
  const all = randomTables(random, options);
  await oracle.load(all);
  for (;;) {
    const query = randomQuery(random, all, options);
    const answer = await oracle.ask(query.reference);
    const isEmpty = answer.rows.length === 0 || (await oracle.ask(query.matches)).rows[0][0] === 0n;
    // A query that finds nothing shows little, so most of those are drawn again.
    if (isEmpty && random.chance(75)) continue;
    const tables = Object.fromEntries(query.tableNames.map((name) => [name, all[name]]));
    return { ...query, number, tables, answer, isEmpty, decimals: random.pick(['number', 'string']) };
  }
}

const show = (rows) =>
  rows
    .map((row) => `  ${inspect(row, { breakLength: Number.POSITIVE_INFINITY, compact: true })},`)
    .join('\n');

/** Throws, with all that is needed to make the case again, unless `compute` gives DuckDB's answer. */
export async function check(subject, compute) {
  const { number, sql, reference, tables, answer, decimals } = subject;
  const failure = (reason, ...details) =>
    [
      `Case ${number} of seed ${SEED}, with decimals as ${decimals}s: ${reason}`,
      sql,
      ...details,
      `DuckDB's ${answer.types.join(', ')}:\n${show(answer.rows)}`,
      `It was asked: ${reference}`,
      ...Object.entries(tables).map(([name, rows]) => `${name}:\n${show(rows)}`),
    ].join('\n\n');
  const ours = await compute(subject).catch((cause) => {
    throw new Error(failure(cause.message), { cause });
  });
  const reason = difference(ours, answer, subject);
  if (reason !== undefined) throw new Error(failure(reason, `Ours:\n${show(ours)}`));
}
