/** The tables that a query names, and their columns. */
import type { RangeVar } from 'libpg-query';
import type { Description } from '../../format/table.ts';
import { powerOfTen } from '../../support/decimal.ts';
import { findName, matchesOf, quoted, suggestion } from '../names.ts';
import { integerToText } from '../tables/cells.ts';
import type { ColumnSecrets, Layout, TableColumn, TableSecrets } from '../tables/layout.ts';
import type { Expression, Expressions } from './expressions.ts';
import type { SqlText } from './text.ts';
import { type Datum, fraction, type Type } from './values.ts';

/** A table as its owner knows it. */
export interface KnownTable {
  readonly name: string;
  readonly description: Description;
  readonly layout: Layout;
  readonly secrets?: TableSecrets;
}

export type KnownColumn = TableColumn & ColumnSecrets;

export const columnOf = ({ layout, secrets }: KnownTable, place: number): KnownColumn => ({
  ...layout.columns[place],
  ...secrets?.columns[place],
});

function typeOfColumn({ kind, places, dayBits, dictionary }: KnownColumn): Type {
  if (dictionary?.length === 0) return 'null';
  if (kind === 'number') return places > 0 ? 'decimal' : 'integer';
  return dayBits ? 'date' : kind;
}

/** All its values in rising order, if they are known and few. */
export function valuesOfColumn(column: KnownColumn): Datum[] | undefined {
  const type = typeOfColumn(column);
  return (column.dictionary ?? (column.bits === 1 ? [0n, 1n] : undefined))?.map((integer) => {
    if (type === 'text') return integerToText(integer);
    return type === 'boolean' ? integer === 1n : fraction(integer, powerOfTen(column.places));
  });
}

export class Scope {
  readonly tables: KnownTable[] = [];
  /** Every column that the query names. */
  readonly named = new Set<Expression>();
  /** What the query calls each. */
  private readonly labels: string[] = [];
  /** The columns that USING has merged with one of the other table, as `table.place`. */
  private readonly hidden = new Set<string>();

  constructor(
    private readonly text: SqlText,
    private readonly expressions: Expressions,
    private readonly known: readonly KnownTable[],
  ) {}

  add({ schemaname, alias, location = 0 }: RangeVar): void {
    const { text, known } = this;
    if (schemaname)
      text.refuse(
        location,
        'a name with a schema',
        "Give the table's name alone, in double quotes if it has a dot.",
      );
    if (alias?.colnames) text.refuse(location, 'renaming columns in FROM');
    if (this.tables.length === 2) text.refuse(location, 'a join of more than two tables');
    const name = text.nameAt(text.indexAt(location));
    const names = known.map((table) => table.name);
    const others = [
      known.map(({ layout }) => layout.facts?.name ?? ''),
      known.map(({ secrets }) => secrets?.alias ?? ''),
    ];
    const found =
      [names, ...others].map((each) => matchesOf(each, name)).find(({ length }) => length > 0) ?? [];
    if (found.length === 0)
      text.fail('INVALID_QUERY', location, `there is no table ${quoted(name)}. ${suggestion(names, name)}`);
    if (found.length > 1)
      text.fail('INVALID_QUERY', location, `two of the tables are named ${quoted(name)}. Rename one.`);
    const label = alias?.aliasname ?? name;
    if (findName(this.labels, label) >= 0)
      text.fail('INVALID_QUERY', location, `${quoted(label)} is in FROM twice. Give one an alias.`);
    this.tables.push(known[found[0]]);
    this.labels.push(label);
  }

  hide(column: Expression): void {
    if (column.op === 'column') this.hidden.add(`${column.table}.${column.place}`);
  }

  nameOf(column: Expression): string | undefined {
    return column.op === 'column' ? this.tables[column.table].layout.columns[column.place].name : undefined;
  }

  tableNamed(label: string, at: number): number {
    const table = findName(this.labels, label);
    if (table >= 0) return table;
    return this.text.fail(
      'INVALID_QUERY',
      at,
      `FROM has no table ${quoted(label)}. ${suggestion(this.labels, label)}`,
    );
  }

  private candidates(only?: number): { table: number; place: number; name: string }[] {
    return this.tables
      .flatMap(({ layout }, table) => layout.columns.map(({ name }, place) => ({ table, place, name })))
      .filter(({ table, place }) =>
        only === undefined ? !this.hidden.has(`${table}.${place}`) : table === only,
      );
  }

  private column({ table, place }: { table: number; place: number }, at: number): Expression {
    const type = typeOfColumn(columnOf(this.tables[table], place));
    const column = this.expressions.make({ op: 'column', table, place }, type, [], at);
    this.named.add(column);
    return column;
  }

  /** What `*` stands for. */
  all(at: number, table?: number): Expression[] {
    return this.candidates(table).map((candidate) => this.column(candidate, at));
  }

  find(name: string, at: number, table?: number): Expression | undefined {
    const candidates = this.candidates(table);
    const names = candidates.map((candidate) => candidate.name);
    // Each table is searched by itself, so that a closer spelling does not hide an ambiguity between the two.
    const found = this.tables.flatMap((_, own) =>
      matchesOf(
        candidates.map((candidate, index) => (candidate.table === own ? names[index] : '\0')),
        name,
      ),
    );
    if (found.length <= 1) return found.length === 1 ? this.column(candidates[found[0]], at) : undefined;
    const spellings = found.map((index) => `${this.labels[candidates[index].table]}."${names[index]}"`);
    return this.text.fail(
      'INVALID_QUERY',
      at,
      `the column ${quoted(name)} is ambiguous. Write ${spellings.join(' or ')}.`,
    );
  }

  unknown(name: string, at: number, table?: number): never {
    const names = this.candidates(table).map((candidate) => candidate.name);
    const hint = /^["“‘]/.test(this.text.between(at, at + 3))
      ? ' Text goes in single quotes, which must be straight.'
      : '';
    return this.text.fail(
      'INVALID_QUERY',
      at,
      `there is no column ${quoted(name)}. ${suggestion(names, name)}${hint}`,
    );
  }

  /** Refuses to order a column of dates or amounts that was left as text. */
  checkOrdered(expression: Expression, at: number): void {
    if (expression.op !== 'column') return;
    const { name, doubt } = columnOf(this.tables[expression.table], expression.place);
    if (doubt)
      this.text.fail(
        'TYPE_MISMATCH',
        at,
        `${quoted(name)} was encrypted as text, whose order is not that of dates or numbers. This is why, so put it right and encrypt the table again. ${doubt}`,
      );
  }
}
