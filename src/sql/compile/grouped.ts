/** Queries that give a row for each group, or one in all. */
import { remembered } from '../../support/caches.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Expression } from '../language/expressions.ts';
import type { Operator } from '../language/operators.ts';
import type { Statement } from '../language/statement.ts';
import { quoted } from '../names.ts';
import { type Formula, isTrue } from '../plan/formulas.ts';
import { MAX_TOTALS, type Work } from '../plan/plan.ts';
import { Aggregates } from './aggregates.ts';
import { type Finish, Finisher } from './finish.ts';
import { groupsOf } from './groups.ts';
import type { Lowering } from './lower.ts';

/** A rank takes this many counts in each pass, or more if there is room. */
const COUNTS_PER_RANK = 4;

export interface Compiled {
  readonly work: Work<Formula>;
  readonly finish: Finish;
}

/** `keys` come from the clause `what`. */
export function compileGrouped(
  statement: Statement,
  lowering: Lowering,
  where: Formula,
  { keys, what }: { keys: readonly Expression[]; what: string },
): Compiled {
  const { text, scope, expressions } = statement.typing;
  const groups = groupsOf(lowering, keys, where, what);
  const finisher = new Finisher(expressions);
  const aggregates = new Aggregates(lowering, finisher, groups.flags.every(isTrue));
  const translated = new Map<Expression, Expression>();
  let stride = groups.flags.length;
  for (const [index, key] of keys.entries()) {
    stride /= groups.values[index].length;
    translated.set(key, finisher.read(key.type, { from: 'group', values: groups.values[index], stride }));
  }
  const translate = (expression: Expression): Expression =>
    remembered(translated, expression, () => {
      const { op, type, operands, at } = expression;
      if (op === 'constant') return expression;
      if (expression.op === 'aggregate') return aggregates.finished(expression);
      if (op !== 'column') return expressions.apply(op as Operator, type, operands.map(translate));
      const places =
        what === 'DISTINCT'
          ? 'the select list, since that is DISTINCT'
          : 'GROUP BY, or within an aggregate such as MIN';
      return text.fail(
        'INVALID_QUERY',
        at,
        `the column ${quoted(scope.nameOf(expression) as string)} must be in ${places}.`,
      );
    });

  const conditions = [
    ...(keys.length > 0 ? [aggregates.hasAny(lowering.builder.yes)] : []),
    ...(statement.having ? [translate(statement.having)] : []),
  ];
  const finish = finisher.finish(
    statement,
    translate,
    expressions.test('and', ...conditions),
    groups.flags.length,
  );
  const { totals, ranks } = aggregates;
  const each = totals.reduce((sum, { of }) => sum + Math.max(1, of.length), COUNTS_PER_RANK * ranks.length);
  if (each * groups.flags.length > MAX_TOTALS) {
    throw new CipherloomError(
      'TOO_LARGE',
      `This query needs ${each} totals for each of ${groups.flags.length} groups, and the limit is ${MAX_TOTALS.toLocaleString('en-US')} in all. Ask for fewer aggregates at a time.`,
    );
  }
  return { work: { groups: groups.flags, totals, ranks, outputs: [] }, finish };
}
