/** From a query's text to the server's plan, the literals to encrypt, and the client's finish. */
import { aggregatesIn } from '../language/expressions.ts';
import type { KnownTable } from '../language/scope.ts';
import { readStatement } from '../language/statement.ts';
import type { Literal } from '../plan/builder.ts';
import type { Plan } from '../plan/plan.ts';
import type { Finish } from './finish.ts';
import { compileGrouped } from './grouped.ts';
import { checkLists, rowsOf } from './join.ts';
import { compileRows } from './rows.ts';

export interface CompiledQuery {
  readonly plan: Plan;
  readonly literals: readonly Literal<bigint | boolean>[];
  readonly finish: Finish;
  /** In the order of the plan's. */
  readonly tables: readonly KnownTable[];
}

export async function compileQuery(sql: unknown, known: readonly KnownTable[]): Promise<CompiledQuery> {
  const statement = await readStatement(sql, known);
  const { items, order, groupBy, having, isDistinct, typing } = statement;
  const { lowering, where, join, lookup } = rowsOf(statement);
  const selected = items.map(({ expression }) => expression);
  const aggregates = aggregatesIn([...selected, ...order.map(({ expression }) => expression)]);
  const isGrouped = groupBy.length > 0 || having !== undefined || aggregates.length > 0;
  const grouping = {
    keys: [...new Set(isGrouped ? groupBy : selected)],
    what: isGrouped ? 'GROUP BY' : 'DISTINCT',
  };
  const { work: own, finish } =
    isGrouped || isDistinct
      ? compileGrouped(statement, lowering, where, grouping)
      : compileRows(statement, lowering, where);
  const work = { ...own, join };
  if (lookup !== undefined) checkLists(statement, lookup, work);
  // Only its dictionary says that a column is all NULL.
  for (const column of typing.scope.named) lowering.relyOn(column, column.type === 'null');
  const { tables } = typing.scope;
  return { ...lowering.builder.finish(work), finish, tables: lookup === 0 ? tables.toReversed() : tables };
}
