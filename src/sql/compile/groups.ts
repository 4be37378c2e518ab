/** A flag for each value that an expression can have, and for each group. */

import { times } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import { magnitude } from '../../support/decimal.ts';
import { partsOf } from '../graph.ts';
import type { Expression } from '../language/expressions.ts';
import { OPERATORS, type Operator } from '../language/operators.ts';
import { columnOf, valuesOfColumn } from '../language/scope.ts';
import { type Datum, type Fraction, fraction, sortedSet } from '../language/values.ts';
import { quoted } from '../names.ts';
import { type Formula, isTrue } from '../plan/formulas.ts';
import { MAX_GROUPS } from '../plan/plan.ts';
import { bitsOf, MAX_DICTIONARY } from '../tables/layout.ts';
import { isEqual } from './bounds.ts';
import type { Lowering } from './lower.ts';

/** The most combinations of its operands' values that are tried, to list an expression's. */
const MAX_TRIED = 2 ** 16;

/** One value of an expression, and the flags that are all true just where it has that value. */
export interface Option {
  readonly value: Datum;
  readonly flags: readonly Formula[];
}

/** All but NULL, in rising order, or undefined if they are many. There may be some that no row has. */
function valuesOf(lowering: Lowering, root: Expression): Datum[] | undefined {
  const known = new Map<Expression, Datum[] | null>();
  const listed = (expression: Expression): Datum[] | undefined => {
    const { op, type, operands } = expression;
    if (expression.op === 'constant') return [expression.value];
    lowering.relyOn(expression, true);
    if (expression.op === 'column')
      return valuesOfColumn(columnOf(lowering.typing.scope.tables[expression.table], expression.place));
    if (type === 'boolean') return [false, true];
    const lists = operands.map(visit);
    if (op === 'if') return lists[1] && lists[2] ? [...lists[1], ...lists[2]] : undefined;
    if (
      lists.every((list) => list !== null) &&
      lists.reduce((count, { length }) => count * length, 1) <= MAX_TRIED
    ) {
      const combinations = lists.reduce<Datum[][]>(
        (all, list) => all.flatMap((some) => list.map((value) => [...some, value])),
        [[]],
      );
      return combinations.map((values) => OPERATORS[op as Operator](values));
    }
    if (op !== 'remainder' || type !== 'integer' || lists[1]?.length !== 1) return undefined;
    const bound = Number(magnitude((lists[1][0] as Fraction).numerator));
    const least = lowering.operand(operands[0]).value.least < 0n ? 1 - bound : 0;
    return bound > MAX_GROUPS ? undefined : times(bound - least, (index) => fraction(BigInt(least + index)));
  };
  const visit = (expression: Expression): Datum[] | null =>
    remembered(known, expression, () => {
      const values = listed(expression);
      return values ? sortedSet(values) : null;
    });
  return visit(root) ?? undefined;
}

function tooMany(lowering: Lowering, expression: Expression, what: string): never {
  const { text, scope } = lowering.typing;
  const column = partsOf([expression]).find((part) => part.op === 'column' && !valuesOf(lowering, part));
  const subject = column ? `the column ${quoted(scope.nameOf(column) as string)}` : 'this expression';
  if (column?.op === 'column' && !scope.tables[column.table].secrets)
    text.fail(
      'INVALID_QUERY',
      expression.at,
      `${what} needs a dictionary of ${subject}, and its table was stored with none. Encrypt the table again.`,
    );
  return text.fail(
    'TOO_LARGE',
    expression.at,
    `${what} would make too many groups: ${subject} has more than ${column ? MAX_DICTIONARY : MAX_GROUPS} values. Put them in bands with CASE.`,
  );
}

/** NULL is the last, if it can be that. `what` names the clause, for an error. */
export function optionsOf(lowering: Lowering, expression: Expression, what: string): Option[] {
  const { builder } = lowering;
  if (expression.op === 'constant') return [{ value: expression.value, flags: [] }];
  const operand = lowering.operand(expression);
  const { coded, present } = operand;
  const values = coded?.values ?? (expression.type === 'null' ? [] : valuesOf(lowering, expression));
  if (!values || values.length > MAX_GROUPS) return tooMany(lowering, expression, what);
  const options = values.map((value, place): Option => {
    if (!coded && typeof value === 'boolean')
      return { value, flags: [lowering.truth(expression)[value ? 'isTrue' : 'isFalse']] };
    if (!coded) return { value, flags: [present, isEqual(builder, operand, value)] };
    // All the tests of one nibble share a bootstrap.
    const tests = times(Math.ceil(bitsOf(coded.code.type) / 4), (nibble) =>
      builder.make(
        'equal',
        builder.withDetail('nibble', coded.code, nibble),
        builder.constant(BigInt((place >> (4 * nibble)) & 15)),
      ),
    );
    return { value, flags: [present, ...tests.reverse()] };
  });
  return isTrue(present) ? options : [...options, { value: null, flags: [builder.not(present)] }];
}

export const flagOf = ({ builder }: Lowering, { flags }: Option, within = builder.yes): Formula =>
  flags.reduce((all, flag) => builder.both(all, flag), within);

/** Every combination of the keys' values is a group. The last key changes fastest. */
export function groupsOf(
  lowering: Lowering,
  keys: readonly Expression[],
  where: Formula,
  what: string,
): { flags: Formula[]; values: Datum[][] } {
  const options = keys.map((key) => optionsOf(lowering, key, what));
  const count = options.reduce((product, { length }) => product * length, 1);
  if (count > MAX_GROUPS) {
    const { text } = lowering.typing;
    text.fail(
      'TOO_LARGE',
      text.find(what.split(' ')[0]),
      `${what} would make too many groups: ${count.toLocaleString('en-US')}, from ${options.map(({ length }) => length).join(' by ')} values, where the limit is ${MAX_GROUPS.toLocaleString('en-US')}. Use fewer columns.`,
    );
  }
  return {
    flags: options.reduce(
      (all, own) => all.flatMap((within) => own.map((option) => flagOf(lowering, option, within))),
      [where],
    ),
    values: options.map((own) => own.map(({ value }) => value)),
  };
}
