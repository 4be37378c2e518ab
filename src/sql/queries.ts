/** Making and running queries, on tables wherever they lie. The public functions and the command line are both built on it. */
import { corrupt } from '../format/container.ts';
import { type Description, isCount } from '../format/table.ts';
import type { AnyEvaluator } from '../schemes/schemes.ts';
import type { Records, StoredRecord } from '../schemes/tables.ts';
import { isRecord } from '../support/options.ts';
import { throwIfAborted } from '../support/tasks.ts';
import { progressOf, type Watchers } from '../support/watchers.ts';
import { compileQuery } from './compile/compile.ts';
import { type Cipher, checkSameKey } from './keys.ts';
import type { KnownTable } from './language/scope.ts';
import { quoted } from './names.ts';
import { fieldsOfAnswer, type Plan, readPlan } from './plan/plan.ts';
import { type Cost, costOf, runPlan } from './run/execute.ts';
import { placesOfTables } from './run/tables.ts';
import { isSealed, type Sealed, seal, unseal } from './sealed.ts';
import { layoutOf, type TableSecrets } from './tables/layout.ts';

/** The `sql` of a query's description. An answer's has only `sealed`. */
export interface QueryFacts {
  readonly plan: Plan;
  /** For its tables as they were when it was made. */
  readonly cost: Cost;
  readonly sealed: Sealed;
}

export function factsOfQuery({ sql, records }: Description): QueryFacts {
  const { plan, cost, sealed } = sql as QueryFacts;
  if (
    records !== 1 ||
    !isSealed(sealed) ||
    !isRecord(cost) ||
    !isCount(cost.bootstraps, 0) ||
    !isCount(cost.passes, 0)
  )
    throw corrupt('query', "its 'sql' is not valid");
  return { plan: readPlan(plan), cost, sealed };
}

export async function makeQuery(
  cipher: Cipher,
  sql: unknown,
  schemas: readonly { readonly name: string; readonly description: Description }[],
  { signal, onProgress }: Watchers = {},
): Promise<Records> {
  const known: KnownTable[] = [];
  for (const { name, description } of schemas) {
    checkSameKey(`The table ${quoted(name)}`, description, 'this client key', cipher.identity);
    const layout = layoutOf(description);
    const secrets = layout.facts && (await unseal<TableSecrets>(cipher, layout.facts.sealed, 'table'));
    known.push({ name, description, layout, secrets });
  }
  const { plan, literals, finish, tables } = await compileQuery(sql, known);
  throwIfAborted(signal);
  const { bootstraps, passes } = await costOf(
    plan,
    tables.map(({ description }) => description),
  );
  const record: StoredRecord = {};
  for (const [done, { field, type, value }] of literals.entries()) {
    throwIfAborted(signal);
    onProgress?.(progressOf(done, literals.length));
    record[field] = await cipher.encrypt(type, [value]);
  }
  const facts: QueryFacts = { plan, cost: { bootstraps, passes }, sealed: await seal(cipher, finish) };
  onProgress?.(progressOf(literals.length, literals.length));
  const { rows } = plan.tables[0];
  const fields = literals.map(({ field }) => field);
  return {
    description: {
      ...cipher.identity,
      content: 'query',
      rows,
      records: 1,
      fields,
      columns: [],
      statistics: [],
      sql: facts,
    },
    records: () => [record],
  };
}

/** A query that has been checked against its tables, and needs only an evaluator. */
export interface Prepared {
  /** Of the answer. */
  readonly description: Description;
  run(evaluator: Pick<AnyEvaluator, 'runAll' | 'reduceAll'>, watchers: Watchers): AsyncIterable<StoredRecord>;
}

export async function prepareQuery(query: Records, given: readonly Records[]): Promise<Prepared> {
  const { plan, sealed } = factsOfQuery(query.description);
  const places = placesOfTables(
    query.description,
    plan,
    given.map(({ description }) => description),
  );
  const tables = places.map((place) => given[place]);
  const { records, calls } = await costOf(
    plan,
    tables.map(({ description }) => description),
  );
  let literals: StoredRecord = {};
  for await (const record of query.records()) literals = record;
  const { rows } = tables[0].description;
  return {
    description: {
      ...query.description,
      content: 'answer',
      rows,
      records,
      fields: fieldsOfAnswer(plan),
      sql: { sealed },
    },
    run: (evaluator, watchers) => runPlan(evaluator, { plan, literals, calls }, tables, watchers),
  };
}
