/** Says what a query shows to the server and gives to the client. It reads only what the server has. */
import { quoted } from './names.ts';
import { type Formula, isTrue } from './plan/formulas.ts';
import { openPlan, type Plan, partOfField, type TableUse } from './plan/plan.ts';
import type { Cost } from './run/execute.ts';

export interface Explanation extends Cost {
  /** What the query tells the server, a fact to a line. `?` is an encrypted literal, with its type. Long formulas are cut. */
  readonly serverLearns: readonly string[];
  /** What whoever decrypts the result gets, which may be more than the answer. */
  readonly clientLearns: readonly string[];
}

/** A formula that shares its parts can be very long in full. */
const MAX_LENGTH = 300;

const SYMBOLS: Record<string, string> = {
  add: '+',
  subtract: '-',
  multiply: '*',
  remainder: '%',
  less: '<',
  equal: '=',
  and: 'AND',
  or: 'OR',
};

const count = (number: number, noun: string): string =>
  `${number.toLocaleString('en-US')} ${noun}${number === 1 ? '' : 's'}`;

function writer(tables: readonly TableUse[]): (formula: Formula) => string {
  const known = new Map<Formula, string>();
  const inner = (formula: Formula): string => (SYMBOLS[formula.op] ? `(${write(formula)})` : write(formula));
  function whole({ op, detail, operands }: Formula): string {
    if (op === 'literal') return `?${detail}`;
    if (op === 'constant' || op === 'found') return detail || 'joined';
    if (op === 'not') return `NOT ${inner(operands[0])}`;
    if (SYMBOLS[op]) return operands.map(inner).join(` ${SYMBOLS[op]} `);
    if (op !== 'field' && op !== 'lookup')
      return `${op === 'select' ? 'if' : op}(${[...operands.map(write), ...(detail ? [detail] : [])].join(', ')})`;
    const [[place, part], table] = [partOfField(detail), tables[Number(op === 'lookup')]];
    const name = `${tables.length > 1 ? `${table.name}.` : ''}${table.columns.find((column) => column.place === place)?.name}`;
    return part === 'value' || part === 'day' ? name : `${part}(${name})`;
  }
  function write(formula: Formula): string {
    const text = known.get(formula) ?? whole(formula);
    known.set(formula, text.length > MAX_LENGTH ? `${text.slice(0, MAX_LENGTH)}…` : text);
    return known.get(formula) as string;
  }
  return write;
}

export function explain(plan: Plan, { bootstraps, passes }: Cost): Explanation {
  const { work, literalFields, formulas } = openPlan(plan, plan.tables[0].rows);
  const { join, groups, totals, ranks, outputs, top } = work;
  const write = writer(plan.tables);
  // Operands come first, so writing them all in order never recurses far.
  for (const formula of formulas) write(formula);
  const each = groups.length > 1 ? ` in each of ${count(groups.length, 'group')}` : '';
  const ofAll = (list: readonly Formula[]): string =>
    list.length > 1 ? `${count(list.length, 'flag')}, the first ${write(list[0])}` : write(list[0]);
  const results = [
    ...totals.map(({ reduction, of }) =>
      of.length === 0 ? 'the count of rows' : `the ${reduction} of ${ofAll(of)}`,
    ),
    ...ranks.map(
      ({ of, times, over }) => `the value of ${write(of)} at ${write(times)} / ${over} of its order`,
    ),
  ];
  const serverLearns = [
    ...plan.tables.map(
      ({ name, columns }) =>
        `It uses ${columns.map((column) => quoted(column.name)).join(', ') || 'no column'} of ${quoted(name)}.`,
    ),
    ...(literalFields.size > 0 ? [`It has ${count(literalFields.size, 'encrypted literal')}.`] : []),
    ...(join
      ? [
          `It joins on ${join.keys.map((key, index) => `${write(key)} = ${write(join.lookupKeys[index])}`).join(' AND ')}, whose right side is unique.`,
        ]
      : []),
    ...(groups.length > 1
      ? [`It has ${count(groups.length, 'group')}, and the first is where ${write(groups[0])}.`]
      : []),
    ...(groups.length === 1 && !isTrue(groups[0]) ? [`It takes the rows where ${write(groups[0])}.`] : []),
    ...results.map((result) => `It finds ${result}.`),
    ...(top
      ? [
          `It finds the ${count(top.count, 'row')}${top.skip > 0 ? ` after the first ${top.skip}` : ''} with the greatest ${write(top.key)}.`,
        ]
      : []),
    ...outputs.filter((output) => !isTrue(output)).map((output) => `It returns ${write(output)}.`),
  ];
  const clientLearns = [
    ...(results.length > 0
      ? [
          `Every total that the server finds${each}, even if the answer shows only a quotient, or HAVING or LIMIT drops it.`,
        ]
      : []),
    ...(ranks.length > 0 ? ['For a median or a continuous percentile, the values on both sides of it.'] : []),
    ...(top ? ['What the server returns of those rows, and nothing of any other.'] : []),
    ...(outputs.length > 0 && !top
      ? [
          'What the server returns of every row that matches, whatever the LIMIT, and its place in the table. Of other rows, nothing.',
        ]
      : []),
  ];
  return { bootstraps, passes, serverLearns, clientLearns };
}
