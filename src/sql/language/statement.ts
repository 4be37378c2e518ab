/** A SELECT's clauses, with their names resolved. */
import type { JoinExpr, Node, ResTarget, SelectStmt } from 'libpg-query';
import { isSameName, quoted } from '../names.ts';
import { type Aliases, Binder } from './bind.ts';
import { lastNameOf } from './dates.ts';
import { aggregatesIn, type Expression, Expressions } from './expressions.ts';
import { type KnownTable, Scope } from './scope.ts';
import { kindOfNode, positionOf, SqlText } from './text.ts';
import { Typing } from './typing.ts';
import type { Fraction } from './values.ts';

export interface Item {
  /** No other has it. */
  readonly name: string;
  readonly written: string;
  /** Whether its name is that of its column. */
  readonly isColumn: boolean;
  readonly expression: Expression;
}

export interface Sort {
  readonly expression: Expression;
  readonly isDescending: boolean;
  readonly hasNullsFirst: boolean;
}

export interface Join {
  /** For an outer join, the place in FROM of the table that keeps all its rows. */
  readonly kept?: number;
  readonly on: Expression;
  readonly at: number;
}

export interface Statement {
  readonly typing: Typing;
  readonly join?: Join;
  readonly where: Expression;
  readonly items: readonly Item[];
  readonly isDistinct: boolean;
  readonly groupBy: readonly Expression[];
  readonly having?: Expression;
  readonly order: readonly Sort[];
  readonly limit?: number;
  readonly offset: number;
}

function refuseClauses(text: SqlText, select: SelectStmt): void {
  const refusals: [unknown, string, string[]][] = [
    [select.withClause, 'WITH', ['WITH']],
    [
      select.op !== 'SETOP_NONE',
      String(select.op).replace('SETOP_', ''),
      [String(select.op).replace('SETOP_', '')],
    ],
    [select.valuesLists, 'VALUES', ['VALUES']],
    [select.intoClause, 'INTO', ['INTO']],
    [select.windowClause, 'WINDOW', ['WINDOW']],
    [select.lockingClause, 'FOR UPDATE or FOR SHARE', ['FOR']],
    [select.distinctClause?.some((node) => kindOfNode(node)), 'DISTINCT ON', ['DISTINCT']],
    [select.limitOption === 'LIMIT_OPTION_WITH_TIES', 'WITH TIES', ['TIES']],
    [!select.fromClause, 'a SELECT with no FROM', ['SELECT']],
    [!select.targetList, 'a SELECT of nothing', ['SELECT']],
  ];
  for (const [isUsed, what, words] of refusals) if (isUsed) text.refuse(text.find(...words), what);
}

function joinOf(typing: Typing, join: JoinExpr): Join {
  const { text, scope, expressions } = typing;
  const at = text.find('JOIN');
  if (join.isNatural) text.refuse(text.find('NATURAL'), 'NATURAL JOIN', 'Name the keys, with ON or USING.');
  if (join.jointype === 'JOIN_FULL') text.refuse(text.find('FULL'), 'FULL JOIN');
  if (join.alias || join.join_using_alias) text.refuse(at, 'an alias of a join');
  const kept = { JOIN_LEFT: 0, JOIN_RIGHT: 1 }[join.jointype as string];
  if (join.quals) return { kept, at, on: new Binder(typing).condition(join.quals, 'ON') };
  const equalities = (join.usingClause ?? []).map((node) => {
    const [name, place] = [lastNameOf([node]), text.find('USING')];
    const sides = [0, 1].map((table) => scope.find(name, place, table) ?? scope.unknown(name, place, table));
    scope.hide(sides[1 - (kept ?? 0)]);
    return typing.compare('=', sides[0], sides[1], place);
  });
  return { kept, at, on: expressions.apply('and', 'boolean', equalities, at) };
}

function readFrom(typing: Typing, from: readonly Node[]): Join | undefined {
  const { text, scope, expressions } = typing;
  let join: JoinExpr | undefined;
  const add = (node: Node): void => {
    if ('RangeVar' in node) scope.add(node.RangeVar);
    else if (!('JoinExpr' in node))
      text.refuse(
        positionOf(node),
        { RangeSubselect: 'a subquery', RangeTableSample: 'TABLESAMPLE' }[kindOfNode(node)] ??
          'a function in FROM',
      );
    else if (join) text.refuse(text.find('JOIN'), 'a join of more than two tables');
    else {
      join = node.JoinExpr;
      for (const side of [join.larg, join.rarg]) add(side as Node);
    }
  };
  for (const node of from) add(node);
  if (join) return joinOf(typing, join);
  return scope.tables.length > 1 ? { on: expressions.fixed(true), at: positionOf(from[1]) } : undefined;
}

/** The index of an item's last token: the one before a comma or FROM that is within no brackets. */
function lastTokenOf(text: SqlText, first: number): number {
  const wordAt = (index: number): string | undefined => text.tokens[index]?.text.toUpperCase();
  let [index, depth] = [first, 0];
  for (; index < text.tokens.length; index++) {
    const isFrom = wordAt(index) === 'FROM' && !['DISTINCT', 'AS', '.'].includes(wordAt(index - 1) as string);
    if (depth === 0 && (wordAt(index) === ',' || isFrom)) break;
    depth += Number(wordAt(index) === '(') - Number(wordAt(index) === ')');
  }
  return index - 1;
}

/** An item is named by its alias, its column or else its text. A name that is taken gets `_1`, `_2` and so on. */
function readItems(typing: Typing, targets: readonly ResTarget[]): Item[] {
  const { text, scope } = typing;
  const items: Item[] = [];
  const names = new Set<string>();
  const add = (wanted: string, expression: Expression): void => {
    let name = wanted;
    for (let copy = 1; names.has(name); copy++) name = `${wanted}_${copy}`;
    names.add(name);
    items.push({ name, written: wanted, isColumn: wanted === scope.nameOf(expression), expression });
  };
  const binder = new Binder(typing, (name, column, at) => column ?? itemNamed(text, items, name, at));
  for (const { name: alias, val, location: at = 0 } of targets) {
    const fields = (val && 'ColumnRef' in val && val.ColumnRef.fields) || [];
    if (fields.length <= 2 && fields.some((field) => 'A_Star' in field)) {
      const table =
        fields.length === 2 ? scope.tableNamed(text.nameAt(text.indexAt(positionOf(val))), at) : undefined;
      for (const column of scope.all(at, table)) add(scope.nameOf(column) as string, column);
      continue;
    }
    const [expression, last] = [binder.bind(val), lastTokenOf(text, text.indexAt(at))];
    const written = text.between(at, text.tokens[last].end).replace(/\s*\n\s*/g, ' ');
    add(alias ? text.nameAt(last) : (fields.length > 0 && scope.nameOf(expression)) || written, expression);
  }
  return items;
}

/** A name that several columns of the select list have is left to the tables. */
function itemNamed(text: SqlText, items: readonly Item[], name: string, at: number): Expression | undefined {
  const found = items.filter(({ written }) => isSameName(written, name));
  if (found.every(({ expression }) => expression === found[0].expression)) return found[0]?.expression;
  if (found.every(({ isColumn }) => isColumn)) return undefined;
  return text.fail(
    'INVALID_QUERY',
    at,
    `${quoted(name)} is ambiguous: the select list has it twice. Give its place instead.`,
  );
}

/** In GROUP BY and ORDER BY, a number is a place in the select list. */
function termOf(typing: Typing, node: Node, items: readonly Item[], aliases: Aliases): Expression {
  if ('GroupingSet' in node)
    typing.text.refuse(positionOf(node), 'ROLLUP, CUBE or GROUPING SETS', 'Make a query for each.');
  if (!('A_Const' in node) || node.A_Const.boolval || node.A_Const.isnull)
    return new Binder(typing, aliases).bind(node);
  const item = items[(node.A_Const.ival?.ival ?? 0) - 1];
  const hint = node.A_Const.sval ? " A column's name goes in double quotes." : '';
  return (
    item?.expression ??
    typing.text.fail(
      'INVALID_QUERY',
      positionOf(node),
      `a constant here must be a place in the select list, from 1 to ${items.length}.${hint}`,
    )
  );
}

function countOf(typing: Typing, node: Node | undefined, what: string): number | undefined {
  const bound = node && new Binder(typing).bind(node);
  if (!bound || (bound.op === 'constant' && bound.value === null)) return undefined;
  const count =
    bound.op === 'constant' && bound.type === 'integer' ? (bound.value as Fraction).numerator : -1n;
  if (count < 0n)
    typing.text.fail('VALUE_OUT_OF_RANGE', positionOf(node), `${what} takes a whole number from 0 up.`);
  return Math.min(Number(count), 2 ** 52);
}

export async function readStatement(sql: unknown, tables: readonly KnownTable[]): Promise<Statement> {
  const columns = tables.flatMap(({ layout }) => layout.columns.map(({ name }) => name));
  const [text, select] = await SqlText.parse(sql, columns);
  refuseClauses(text, select);
  const expressions = new Expressions();
  const typing = new Typing(text, expressions, new Scope(text, expressions, tables));
  const join = readFrom(typing, select.fromClause ?? []);
  const items = readItems(
    typing,
    (select.targetList ?? []).flatMap((node) => ('ResTarget' in node ? [node.ResTarget] : [])),
  );

  const columnsFirst: Aliases = (name, column, at) => column ?? itemNamed(text, items, name, at);
  const where = select.whereClause
    ? new Binder(typing, columnsFirst).condition(select.whereClause, 'WHERE')
    : expressions.fixed(true);
  const groupBy = (select.groupClause ?? []).map((node) => termOf(typing, node, items, columnsFirst));
  for (const [clause, roots] of Object.entries({
    ON: join ? [join.on] : [],
    WHERE: [where],
    'GROUP BY': groupBy,
  })) {
    const [aggregate] = aggregatesIn(roots);
    const remedy = clause === 'WHERE' ? ' Test it in HAVING.' : '';
    if (aggregate)
      text.fail(
        'INVALID_QUERY',
        Math.max(aggregate.at, text.find(clause.split(' ')[0])),
        `an aggregate cannot be in ${clause}.${remedy}`,
      );
  }

  const isGrouped = groupBy.length > 0 || aggregatesIn(items.map((item) => item.expression)).length > 0;
  const keysFirst: Aliases = (name, column, at) =>
    column && (!isGrouped || groupBy.includes(column)) ? column : itemNamed(text, items, name, at);
  const having =
    select.havingClause && new Binder(typing, keysFirst).condition(select.havingClause, 'HAVING');
  const order = (select.sortClause ?? [])
    .flatMap((node) => ('SortBy' in node ? [node.SortBy] : []))
    .map(({ node, useOp, sortby_dir, sortby_nulls }): Sort => {
      const [term, at] = [node as Node, positionOf(node)];
      if (useOp) text.refuse(at, 'ORDER BY with USING');
      const isBare = 'ColumnRef' in term && term.ColumnRef.fields?.length === 1;
      const expression =
        (isBare && itemNamed(text, items, text.nameAt(text.indexAt(at)), at)) ||
        termOf(typing, term, items, keysFirst);
      typing.scope.checkOrdered(expression, at);
      return {
        expression,
        isDescending: sortby_dir === 'SORTBY_DESC',
        hasNullsFirst: sortby_nulls === 'SORTBY_NULLS_FIRST',
      };
    });
  return {
    typing,
    join,
    where,
    items,
    isDistinct: select.distinctClause !== undefined,
    groupBy,
    having,
    order,
    limit: countOf(typing, select.limitCount, 'LIMIT'),
    offset: countOf(typing, select.limitOffset, 'OFFSET') ?? 0,
  };
}
