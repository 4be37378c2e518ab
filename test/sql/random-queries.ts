/** Seeded random queries on the tables of `randomTables`. */
import { times } from '#internal/support/arrays';
import { randomAggregate } from './random-aggregates.ts';
import { Expressions } from './random-expressions.ts';
import { AND, ATOM, at, column, divide, exact, NOT, number, remainder, unified, write } from './terms.ts';

/** Far fewer than a query may have, since each costs time to plan. */
const MOST_GROUPS = 48;
/** Of a bound on the operands: some hundreds of a double's rounding errors. */
const CANCELLATION = 1e-13;

const clause = write(ATOM);

/** A FROM clause, the condition that it leaves to WHERE, and the columns that it offers. */
function randomFrom(random, { t, u }) {
  const { pick, chance } = random;
  const columnsOf = (rows, nameOf) =>
    Object.keys(rows[0]).map((name) =>
      column(
        nameOf(name),
        rows.map((row) => row[name]),
      ),
    );
  if (chance(75))
    return { from: 't', tableNames: ['t'], hasStar: true, columns: columnsOf(t, (name) => name) };
  const [left, right] = pick([
    ['t', 'u'],
    ['x', 'y'],
  ]);
  const [first, second] = left === 't' ? ['t', 'u'] : ['t x', 'u AS y'];
  const equality = pick([`${left}.k = ${right}.k`, `${right}.k = ${left}.k`]);
  const join = `${first} ${pick(['JOIN', 'INNER JOIN', 'LEFT JOIN', 'LEFT JOIN'])} ${second}`;
  const form = pick([
    { from: `${join} ON ${equality}` },
    { from: `${join} ON ${equality}` },
    { from: `${join} USING (k)`, hasStar: true },
    { from: `${first}, ${second}`, equality },
  ]);
  const named = (table, isBare) => (name) =>
    (name === 'k' ? isBare : chance(70)) ? name : `${table}.${name}`;
  const joined = columnsOf(u, named(right, false)).map((term) => ({ ...term, values: term.values + 1 }));
  const columns = [...columnsOf(t, named(left, form.hasStar)), ...joined, ...joined];
  return { ...form, tableNames: ['t', 'u'], columns };
}

/** Columns and, unless `onlyColumns`, expressions, whose values have few combinations. */
function randomKeys(random, rows, onlyColumns) {
  const { pick, choose, chance } = random;
  const modulo = (term, modulus) =>
    term.scale === 0 && { ...remainder(term, number(BigInt(modulus))), values: 2 * modulus };
  const bands = () => {
    const like = rows.any(0);
    const results = times(2, () => rows.literalNear(like));
    return { ...rows.caseOf(results, (count) => times(count, () => rows.predicate(1))), values: 3 };
  };
  const filled = (term) => {
    const [facts, forms] = unified([term, rows.literalNear(term)]);
    return write(ATOM, { ...facts, values: term.values + 1 })`COALESCE(${forms})`;
  };
  const draw = () =>
    onlyColumns || chance(65)
      ? rows.any(0)
      : choose(
          [2, () => ({ ...rows.predicate(1), values: 3 })],
          [2, () => modulo(rows.leaf('number'), pick([2, 3, 4]))],
          [2, bands],
          [1, () => filled(rows.any(0))],
        );
  const count = pick([1, 1, 1, 2, 2, 3]);
  const isFew = (keys) =>
    new Set(keys.map((key) => key.sql)).size === count &&
    keys.reduce((groups, key) => groups * key.values, 1) <= MOST_GROUPS;
  return choose([1, () => [times(count, draw)].find(isFew)]);
}

// Each shape gives its `outputs`, what may be ordered by (`sortable`), and the terms that break every tie (`unique`).

function rowShape(random, { rows, source, depth }) {
  const { choose, chance, between } = random;
  const output = () =>
    choose(
      [12, () => rows.any(chance(40) ? 0 : depth)],
      [1, () => topOnly(rows.rounded(rows.of('number', depth - 1)))],
      [1, () => topOnly(divide(rows.of('number', depth - 1), rows.leaf('number')))],
    );
  const topOnly = (term) => term && { ...term, isTopOnly: true };
  const outputs = source.hasStar && chance(10) ? [] : times(between(1, 3), output);
  return { outputs, sortable: () => rows.any(1), unique: [source.columns[0]], orderPercent: 60 };
}

function distinctShape(random, { rows }) {
  const outputs = randomKeys(random, rows, true);
  const sortable = () => random.pick(outputs);
  return { select: 'SELECT DISTINCT', outputs, sortable, unique: outputs, orderPercent: 50 };
}

function groupShape(random, { rows, length, depth }, keys) {
  const { pick, choose, chance, between } = random;
  // Aggregates are what costs, so a query keeps coming back to those that it has.
  const known = [...keys];
  const leaf = (type) => {
    const fitting = known.filter((term) => term.type === type);
    if (fitting.length > 0 && chance(known.length > keys.length + 2 ? 90 : 25)) return pick(fitting);
    known.push(randomAggregate(random, type, { rows, length, depth: depth - 1 }));
    return known.at(-1);
  };
  const groups = new Expressions(random, leaf, { isGrouped: true });
  const output = () =>
    choose(
      [5, () => groups.leaf('number')],
      [6, () => groups.any(depth - 1)],
      [1, () => groups.rounded(groups.of('number', depth - 1))],
    );
  const outputs = random.shuffled([...keys.filter(() => chance(90)), ...times(between(1, 3), output)]);
  const having = chance(keys.length > 0 ? 30 : 8) && groups.predicate(depth);
  const orderPercent = keys.length > 0 ? 60 : 0;
  return { outputs, keys, having, sortable: () => groups.any(1), unique: keys, orderPercent };
}

/**
 * A query as `sql`, and as DuckDB's `reference`. `matches` counts the rows that pass its WHERE. `isOrdered` and `slack`
 * are for `difference`. An order is always total, so that LIMIT has one right answer.
 */
export function randomQuery(random, tables, { depth = 2 } = {}) {
  const { pick, choose, chance, between } = random;
  const source = randomFrom(random, tables);
  const rows = new Expressions(random, (type) => pick(source.columns.filter((term) => term.type === type)));
  const context = { rows, source, depth, length: tables.t.length };
  const shape = choose(
    [6, () => rowShape(random, context)],
    [1, () => distinctShape(random, context)],
    [6, () => groupShape(random, context, [])],
    [7, () => groupShape(random, context, randomKeys(random, rows, false))],
  );
  const { outputs, keys = [] } = shape;

  const isNamed = (term, index) =>
    term.isColumn && !term.sql.endsWith('k') && outputs.indexOf(term) === index;
  const aliases = outputs.map((term, index) =>
    isNamed(term, index) && chance(70) ? undefined : `c${index + 1}`,
  );
  const list = outputs.map((term, index) => (aliases[index] ? clause`${term} AS ${aliases[index]}` : term));
  /** The term as itself or, if it is an output, perhaps by its position or alias. */
  const mention = (term, form = term) => {
    const index = outputs.indexOf(term);
    const sql = index < 0 ? term.sql : pick([term.sql, String(index + 1), aliases[index] ?? term.sql]);
    return { sql, reference: form.reference };
  };

  const condition = chance(75) && rows.predicate(depth + Number(chance(25)));
  const where =
    source.equality && condition
      ? write(AND)`${source.equality} AND ${at(NOT, condition)}`
      : (source.equality ?? condition);
  const from = where ? clause`FROM ${source.from} WHERE ${where}` : clause`FROM ${source.from}`;
  let query = clause`${shape.select ?? 'SELECT'} ${list.length > 0 ? list : '*'} ${from}`;
  if (keys.length > 0) query = clause`${query} GROUP BY ${keys.map((key) => mention(key))}`;
  if (shape.having) query = clause`${query} HAVING ${shape.having}`;

  const isOrdered = chance(shape.orderPercent);
  if (isOrdered) {
    const isSortable = (term) => term && !term.isTopOnly && exact(term);
    const draw = () => [chance(60) ? pick([...outputs, undefined]) : shape.sortable()].find(isSortable);
    const sorted = new Set([...times(pick([0, 1, 1, 1, 2]), () => choose([1, draw])), ...shape.unique]);
    const direction = () =>
      pick(['', '', ' ASC', ' DESC', ' DESC']) + pick(['', '', '', ' NULLS FIRST', ' NULLS LAST']);
    const order = [...sorted].map((term) => clause`${mention(term, exact(term))}${direction()}`);
    query = clause`${query} ORDER BY ${order}`;
    if (chance(shape.keys ? 40 : 75)) query = clause`${query} LIMIT ${pick([1, 1, 2, 2, 3, 3, 5, 13, 0])}`;
    if (chance(15)) query = clause`${query} OFFSET ${between(0, 3)}`;
  }
  return {
    sql: query.sql,
    reference: query.reference,
    matches: `SELECT COUNT(*) ${from.reference}`,
    tableNames: source.tableNames,
    isOrdered,
    slack: outputs.map((term) => (term.cancels ? CANCELLATION * term.most : 0)),
  };
}
