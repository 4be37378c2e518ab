/** Queries that give rows of the table. All that the client gets of a row that does not match is zeros. */

import { remembered } from '../../support/caches.ts';
import { partsOf } from '../graph.ts';
import type { Expression } from '../language/expressions.ts';
import type { Operator } from '../language/operators.ts';
import type { Sort, Statement } from '../language/statement.ts';
import { type Formula, isTrue, MAX_SUMMED_BITS } from '../plan/formulas.ts';
import { MAX_TOP_ROWS, outputField } from '../plan/plan.ts';
import { bitsOf } from '../tables/layout.ts';
import { Finisher } from './finish.ts';
import type { Compiled } from './grouped.ts';
import { isForClient, type Lowering } from './lower.ts';
import { compact, ordered, zeroed } from './operand.ts';

const needsClient = (expression: Expression): boolean => partsOf([expression]).some(isForClient);

/** One number that is greater for a row that comes sooner. */
function sortKeyOf(lowering: Lowering, order: readonly Sort[]): Formula {
  const { builder } = lowering;
  const parts = order.flatMap(({ expression, isDescending, hasNullsFirst }) => {
    if (expression.op === 'constant') return [];
    const operand = lowering.operand(expression);
    const value = zeroed(builder, operand, ordered(builder, operand, expression.type === 'text')[0]);
    const flag = hasNullsFirst ? builder.not(operand.present) : operand.present;
    const rising = isDescending
      ? builder.unsigned(value)
      : builder.make('subtract', builder.constant(value.most), value);
    return isTrue(operand.present) ? [rising] : [flag, rising];
  });
  return parts.reduce(
    (above, part) => builder.make('add', builder.times(above, 1n << BigInt(bitsOf(part.type))), part),
    builder.zero,
  );
}

export function compileRows(statement: Statement, lowering: Lowering, where: Formula): Compiled {
  const { builder } = lowering;
  const { typing, order, limit = Infinity, offset } = statement;
  const { expressions } = typing;
  const finisher = new Finisher(expressions);
  const isTop =
    limit + offset <= MAX_TOP_ROWS && limit > 0 && !order.some(({ expression }) => needsClient(expression));
  // The rows at the top are picked by their keys, so what goes with them needs no mask.
  const shown = isTop ? builder.yes : limit > 0 ? where : builder.no;
  const outputs: Formula[] = [];
  const fieldOf = (formula: Formula): string => {
    if (!outputs.includes(formula)) outputs.push(formula);
    return outputField(outputs.indexOf(formula));
  };

  const translated = new Map<Expression, Expression>();
  const translate = (expression: Expression): Expression =>
    remembered(translated, expression, () => {
      const { op, type, operands, at } = expression;
      if (op === 'constant') return expression;
      if (needsClient(expression)) return expressions.apply(op as Operator, type, operands.map(translate));
      const operand = lowering.operand(expression);
      const [integer, coding] = compact(operand);
      if (isTop && bitsOf(integer.type) > MAX_SUMMED_BITS)
        typing.text.fail('TOO_LARGE', at, `with a LIMIT, a value may take ${MAX_SUMMED_BITS / 8} bytes.`);
      const isThere = builder.all(shown, operand.present);
      const value = finisher.readField(
        type,
        fieldOf(builder.masked(operand.isZeroIfNull ? shown : isThere, integer)),
        coding,
      );
      return isTrue(operand.present)
        ? value
        : finisher.only(finisher.readField('boolean', fieldOf(isThere)), value);
    });

  const work = { groups: [], totals: [], ranks: [], outputs };
  for (const { expression } of statement.items) translate(expression);
  // At the top, the flag is 1 for each place that a row has taken. Elsewhere an answer with every row needs it only as a field.
  const needsFlag = isTop || !isTrue(shown) || outputs.length === 0;
  const keep = needsFlag ? finisher.readField('boolean', fieldOf(shown)) : expressions.fixed(true);
  if (!isTop) return { work, finish: finisher.finish(statement, translate, keep) };
  const key = builder.masked(where, builder.make('ranked', sortKeyOf(lowering, order)));
  return {
    work: { ...work, top: { key, skip: offset, count: limit } },
    finish: finisher.finish({ ...statement, order: [], offset: 0 }, translate, keep, limit),
  };
}
