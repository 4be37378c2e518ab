/** A join looks up, for each row of one table, the one row of a small table that has the same keys. */
import { listOf } from '../../format/table.ts';
import type { Expression } from '../language/expressions.ts';
import { columnOf } from '../language/scope.ts';
import type { Join, Statement } from '../language/statement.ts';
import type { Typing } from '../language/typing.ts';
import { quoted } from '../names.ts';
import { Builder } from '../plan/builder.ts';
import type { Formula } from '../plan/formulas.ts';
import { formulasOf, partOfField, type Work } from '../plan/plan.ts';
import { MAX_LOOKUP_ROWS } from '../tables/layout.ts';
import { Lowering, tablesIn } from './lower.ts';

/** The rows that a query's select list sees. */
export interface Rows {
  readonly lowering: Lowering;
  readonly where: Formula;
  readonly join?: Work<Formula>['join'];
  /** The place in FROM of the table that is looked up in. */
  readonly lookup?: number;
}

interface Key {
  readonly condition: Expression;
  readonly scanned: Expression;
  readonly lookup: Expression & { op: 'column' };
}

const conjunctsOf = (condition: Expression): Expression[] => {
  const all = new Set([condition]);
  for (const { op, operands } of all) if (op === 'and') for (const operand of operands) all.add(operand);
  return [...all].filter(({ op }) => op !== 'and');
};

function keysOf(conditions: readonly Expression[], table: number): Key[] {
  return conditions.flatMap((condition) =>
    (condition.op === 'equal' ? [condition.operands, condition.operands.toReversed()] : []).flatMap(
      ([lookup, scanned]) =>
        lookup.op === 'column' &&
        lookup.table === table &&
        [...tablesIn(scanned)].join() === String(1 - table)
          ? [{ condition, scanned, lookup }]
          : [],
    ),
  );
}

/** Why rows cannot be looked up in this table by these keys, if they cannot. */
function obstacle({ scope }: Typing, table: number, keys: readonly Key[]): string | undefined {
  const known = scope.tables[table];
  const [name, { rows }] = [quoted(known.name), known.layout];
  if (rows > MAX_LOOKUP_ROWS) return `${name} has ${rows.toLocaleString('en-US')} rows`;
  if (!known.secrets) return `${name} was stored without what a join needs, so encrypt it again`;
  if (keys.length === 0) return `no condition sets a column of ${name} equal to the other table's`;
  const columns = keys.map(({ lookup }) => columnOf(known, lookup.place));
  const tuples = Array.from({ length: rows }, (_, row) => columns.map(({ classes = [] }) => classes[row]));
  const whole = tuples.filter((tuple) => !tuple.includes(-1)).map(String);
  if (new Set(whole).size === whole.length) return undefined;
  return `two rows of ${name} have the same ${columns.map((column) => quoted(column.name)).join(' and ')}`;
}

function joined({ typing, where }: Statement, { kept, on, at }: Join): Rows {
  const { text, scope } = typing;
  const isInner = kept === undefined;
  const conditions = [on, ...(isInner ? [where] : [])].flatMap(conjunctsOf);
  const bySize = [1, 0].sort((a, b) => scope.tables[a].layout.rows - scope.tables[b].layout.rows);
  const candidates = (isInner ? bySize : [1 - kept]).map((table) => ({
    table,
    keys: keysOf(conditions, table),
  }));
  if (candidates.every(({ keys }) => keys.length === 0))
    text.refuse(at, 'a join with no equal keys', 'Join on a column of each table, as in ON a.id = b.id.');
  const obstacles = candidates.map(({ table, keys }) => obstacle(typing, table, keys));
  if (!obstacles.includes(undefined)) {
    const which = isInner ? 'one table' : 'the table whose rows may be missing';
    const remedy = isInner
      ? ''
      : ' A plain JOIN may take either table as that, and leaves out only the rows with no match.';
    text.fail(
      'INVALID_QUERY',
      at,
      `in a join, ${which} must have unique keys and at most ${MAX_LOOKUP_ROWS} rows, but ${[...new Set(obstacles)].join(', and ')}.${remedy}`,
    );
  }
  const { table: lookup, keys } = candidates[obstacles.indexOf(undefined)];

  const builder = new Builder([scope.tables[1 - lookup], scope.tables[lookup]]);
  const inner = new Lowering(typing, builder, 1 - lookup);
  const pairs = keys.map((key) => inner.aligned([key.scanned, key.lookup])[0]);
  const presentOn = (side: 'scanned' | 'lookup'): Formula[] =>
    keys.map((key) => inner.operand(key[side]).present);
  const others = conditions.filter((condition) => !keys.some((key) => key.condition === condition));
  const matched = builder.all(
    builder.make('found'),
    ...presentOn('scanned'),
    ...others.map((each) => inner.truth(each).isTrue),
  );
  const join = {
    keys: pairs.map(([own]) => own),
    lookupKeys: pairs.map(([, own]) => own),
    usable: builder.all(...presentOn('lookup')),
  };
  if (isInner) return { lowering: inner, where: matched, join, lookup };
  const outer = new Lowering(typing, builder, 1 - lookup, matched);
  return { lowering: outer, where: outer.truth(where).isTrue, join, lookup };
}

export function rowsOf(statement: Statement): Rows {
  const { typing, join, where } = statement;
  if (join) return joined(statement, join);
  const lowering = new Lowering(typing, new Builder(typing.scope.tables));
  return { lowering, where: lowering.truth(where).isTrue };
}

/** The columns engine reads the small table from its lists, which the very widest columns lack. */
export function checkLists({ typing, join }: Statement, lookup: number, work: Work<Formula>): void {
  const { description, layout } = typing.scope.tables[lookup];
  const unlisted = formulasOf(work).find(
    ({ op, detail }) => op === 'lookup' && !description.fields.includes(listOf(detail)),
  );
  if (description.scheme !== 'columns' || !unlisted) return;
  const { name } = layout.columns[partOfField(unlisted.detail)[0]];
  typing.text.fail(
    'TOO_LARGE',
    join?.at ?? 0,
    `the text of ${quoted(name)} is too long to look up in a table of so many rows.`,
  );
}
