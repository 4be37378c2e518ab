/**
 * Encrypted filters. Every condition becomes a range and a flag that says "inside" or "outside", all encrypted, so
 * the server learns which column is tested, but neither the operator nor the value.
 */
import { isDeepStrictEqual } from 'node:util';
import type { EncryptingKey } from '../../cluster/schemes.ts';
import { InputError, UsageError } from '../errors.ts';
import { fieldName, type StoredColumn } from '../stored/description.ts';
import type { StoredRecord, TableFile } from '../stored/table-file.ts';
import { type Decimal, parseDecimal, powerOfTen, unitsOf } from '../table/decimal.ts';
import { findColumn } from '../table/source.ts';
import { isMissingText, parseBoolean } from '../table/survey.ts';
import { type Condition, partsAt } from './adapter.ts';
import { rangeOf, textToInteger } from './cells.ts';
import { cellType } from './tfhe-circuits.ts';

const CONDITION = /^(.+?)(<=|>=|!=|<>|==?|<|>)(?![<>=])(.*)$/s;
const PARTS = ['low', 'high', 'outside'];

export interface ClearCondition {
  readonly column: StoredColumn;
  readonly low: bigint;
  readonly high: bigint;
  readonly outside: boolean;
}

const unquoted = (text: string): string => text.trim().replace(/^(["'])(.*)\1$/s, '$2');

/** The column's nearest values at or below, and at or above, one that may have more decimal places. */
function neighbours(value: Decimal, places: number): { below: bigint; above: bigint } {
  const nearest = unitsOf(value, places);
  const excess = value.places > places ? value.units - nearest * powerOfTen(value.places - places) : 0n;
  return { below: excess < 0n ? nearest - 1n : nearest, above: excess > 0n ? nearest + 1n : nearest };
}

function operandOf(column: StoredColumn, text: string, isOrder: boolean): Decimal {
  const { name, kind } = column;
  if (text === '' || (isMissingText(text) && column.hasGaps)) {
    throw new UsageError(
      `A filter cannot select the missing cells of '${name}'. Every result counts them anyway.`,
    );
  }
  if (kind === 'text') {
    if (isOrder)
      throw new UsageError(`The column '${name}' is text, so it can be tested only with = and !=.`);
    return { units: textToInteger(text), places: 0 };
  }
  // A comma is refused outright, since 1,500 could mean either of two numbers.
  const value = (kind === 'boolean' && parseBoolean(text)) || (!text.includes(',') && parseDecimal(text));
  if (value) return value;
  const example = kind === 'boolean' ? 'true or false' : 'a plain number such as 1234.5';
  throw new UsageError(`The column '${name}' must be compared with ${example}, not '${text}'.`);
}

export function parseCondition(text: string, columns: readonly StoredColumn[]): ClearCondition {
  const [, name, operator, operand] = CONDITION.exec(text) ?? [];
  if (!operator || /[<>=]/.test(name) || /\s(and|or|&&|\|\|)\s.*[<>=]/i.test(operand)) {
    throw new UsageError(
      `'${text}' is not a condition. Give each in quotes of its own, as a column, one of = != < <= > >=, and a value: 'age >= 18'.`,
    );
  }
  const names = columns.map((column) => column.name);
  const column = columns[findColumn(names, unquoted(name))];
  const value = operandOf(column, unquoted(operand), /^[<>]=?$/.test(operator));
  const { below, above } = neighbours(value, column.places);
  const { least, most } = rangeOf(column);
  const ranges: Record<string, bigint[]> = {
    '<': [least, above - 1n],
    '<=': [least, below],
    '>': [below + 1n, most],
    '>=': [above, most],
  };
  const [from, to] = ranges[operator] ?? [above, below];
  const [low, high] = [from < least ? least : from, to > most ? most : to];
  const outside = operator === '!=' || operator === '<>';
  // An empty range may have ends that the column's type cannot hold, so it is written as the opposite of everything.
  return low <= high ? { column, low, high, outside } : { column, low: least, high: most, outside: !outside };
}

export const filterFields = (columns: readonly StoredColumn[]): string[] =>
  columns.flatMap((_, index) => PARTS.map((part) => fieldName(index, part)));

export async function encryptFilter(
  key: EncryptingKey,
  conditions: readonly ClearCondition[],
): Promise<StoredRecord> {
  const record: StoredRecord = {};
  for (const [index, { column, low, high, outside }] of conditions.entries()) {
    record[fieldName(index, 'low')] = await key.encrypt(cellType(column), low);
    record[fieldName(index, 'high')] = await key.encrypt(cellType(column), high);
    record[fieldName(index, 'outside')] = await key.encrypt('bool', outside);
  }
  return record;
}

/** A bound is in its column's units, so it means something else to a table whose column has others. */
export async function readFilter(filter: TableFile, table: TableFile): Promise<Condition[]> {
  const tested = filter.expectContent('filter').description.columns;
  filter.expectLayout(filterFields(tested), 1);
  const places = tested.map((column) => {
    const place = table.description.columns.findIndex((other) => isDeepStrictEqual(column, other));
    if (place >= 0) return place;
    throw new InputError(
      `${filter.path} was made for a column '${column.name}' unlike any in ${table.path}. Make it again for this table.`,
    );
  });
  const conditions: Condition[] = [];
  for await (const record of filter.records()) {
    for (const [index, column] of places.entries())
      conditions.push({ column, ...partsAt(record, index) } as Condition);
  }
  return conditions;
}
