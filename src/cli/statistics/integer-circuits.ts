/**
 * The built-in statistics as integer circuits. For TFHE, one totals a group of rows. For columns, one works out what the
 * reductions need of a row. For both, another merges totals.
 */

import { fieldName, type StoredColumn } from '../../format/table.ts';
import type { Inputs } from '../../schemes/schemes.ts';
import { combined, extreme } from '../../schemes/totals.ts';
import { roundUp, times } from '../../support/arrays.ts';
import {
  all,
  type Circuit,
  circuit,
  constant,
  type IntegerType,
  type ScalarType,
  sum,
  type Value,
} from '../../tfhe/index.ts';
import type { StoredRecord } from '../stored/table-file.ts';
import { needsSum, type Query } from './adapter.ts';
import { bitLength, rangeOf } from './cells.ts';

type Integer = Value<IntegerType>;
type Bool = Value<'bool'>;
type Values = Record<string, Value>;

const integerType = (signed: boolean, bits: number): IntegerType =>
  `${signed ? 'i' : 'u'}${roundUp(bits, 2)}`;

export const cellType = ({ signed, bits }: StoredColumn): IntegerType => integerType(signed, bits);

export const bitsIn = (types: readonly string[]): number =>
  types.reduce((total, type) => total + (type === 'bool' ? 2 : Number(type.slice(1))), 0);

/** How many things of the size `each` a budget allows: at least one, and at most `most`. */
export const fitting = (budget: number, each: number, most: number): number =>
  Math.max(1, Math.min(most, Math.floor(budget / each)));

/** The name of the input that takes a field of the group's `row`th record. */
const rowInput = (row: number, field: string): string => `${row}/${field}`;
const conditionInput = (index: number, part: string): string => `condition ${fieldName(index, part)}`;

export function inputsOf(records: readonly StoredRecord[], fields: readonly string[]): Inputs {
  return Object.fromEntries(
    records.flatMap((record, row) => fields.map((field) => [rowInput(row, field), record[field]])),
  );
}

export function conditionInputs({ conditions }: Query): Inputs {
  return Object.fromEntries(
    conditions.flatMap((condition, index) =>
      (['low', 'high', 'outside'] as const).map((part) => [conditionInput(index, part), condition[part]]),
    ),
  );
}

/** The fields of a record that the query reads, with their types. A mask needs no flag, since a missing cell is 0. */
export function fieldsRead({ columns, chosen, conditions, mask }: Query): [string, ScalarType][] {
  const flagged = new Set([...chosen, ...conditions.map(({ column }) => column)]);
  const used = new Set([...flagged, ...(mask === undefined ? [] : [mask])]);
  return [...used].flatMap((index) => {
    const fields: [string, ScalarType][] = [[fieldName(index, 'value'), cellType(columns[index])]];
    if (columns[index].hasGaps && flagged.has(index)) fields.push([fieldName(index, 'present'), 'bool']);
    return fields;
  });
}

interface Cell {
  /** Zero if the cell is missing. */
  readonly value: Integer;
  readonly isPresent: Bool;
}

const valueAt = (inputs: Values, row: number, column: number): Integer =>
  inputs[rowInput(row, fieldName(column, 'value'))] as Integer;

function cellAt(inputs: Values, row: number, column: number): Cell {
  const flag = inputs[rowInput(row, fieldName(column, 'present'))] as Bool | undefined;
  return { value: valueAt(inputs, row, column), isPresent: flag ?? constant('bool', true) };
}

function isSelected({ conditions, mask }: Query, inputs: Values, row: number): Bool {
  const tests = conditions.flatMap(({ column }, index) => {
    const { value, isPresent } = cellAt(inputs, row, column);
    const [low, high, outside] = ['low', 'high', 'outside'].map(
      (part) => inputs[conditionInput(index, part)],
    );
    const isInside = value.ge(low as Integer).and(value.le(high as Integer));
    return [isPresent, isInside.xor(outside as Bool)];
  });
  if (mask !== undefined) tests.push(valueAt(inputs, row, mask).eq(1));
  return all(tests);
}

function squareOf(value: Integer, { bits, signed }: StoredColumn): Integer {
  // The magnitude of the most negative value fits only when it is read as unsigned.
  const magnitude = signed ? value.abs().cast(integerType(false, bits)) : value;
  const wide = magnitude.cast(integerType(false, 2 * bits));
  return wide.mul(wide);
}

/** Every total is wide enough for the whole table, so none can wrap. */
function columnTotals(query: Query, column: StoredColumn, cells: Cell[], selected: Bool[]): Values {
  const { statistics } = query;
  const { bits, signed } = column;
  const rowBits = bitLength(BigInt(query.rows));
  const total = (values: (Integer | Bool)[], type: IntegerType): Integer =>
    sum(values.map((value) => value.cast(type)));

  const counts = cells.map(({ isPresent }, row) => selected[row].and(isPresent));
  const kept = cells.map(({ value }, row) => selected[row].select(value, 0));
  const totals: Values = {
    rows: total(selected, integerType(false, rowBits)),
    count: total(counts, integerType(false, rowBits)),
  };
  if (needsSum(statistics)) totals.sum = total(kept, integerType(signed, bits + rowBits));
  if (statistics.includes('variance')) {
    totals.squares = total(
      kept.map((value) => squareOf(value, column)),
      integerType(false, 2 * bits + rowBits),
    );
  }
  // A row that does not count stands in as the value that cannot win.
  const { least, most } = rangeOf(column);
  for (const [name, loser] of [['min', most] as const, ['max', least] as const]) {
    if (!statistics.includes(name)) continue;
    totals[name] = extreme(
      name,
      cells.map(({ value }, row) => counts[row].select(value, loser)),
    );
  }
  return totals;
}

function inputTypes(query: Query, rows: number): Record<string, ScalarType> {
  const fields = fieldsRead(query);
  const types: Record<string, ScalarType> = {};
  for (let row = 0; row < rows; row++) {
    for (const [field, type] of fields) types[rowInput(row, field)] = type;
  }
  for (const [index, { column }] of query.conditions.entries()) {
    for (const part of ['low', 'high']) types[conditionInput(index, part)] = cellType(query.columns[column]);
    types[conditionInput(index, 'outside')] = 'bool';
  }
  return types;
}

export function groupCircuit(query: Query, rows: number): Circuit {
  return circuit(inputTypes(query, rows), (inputs) => {
    const selected = times(rows, (row) => isSelected(query, inputs, row));
    const entries = query.chosen.flatMap((column, index) => {
      const cells = times(rows, (row) => cellAt(inputs, row, column));
      const totals = columnTotals(query, query.columns[column], cells, selected);
      return Object.entries(totals).map(([part, value]) => [fieldName(index, part), value]);
    });
    return Object.fromEntries(entries) as Values;
  });
}

/**
 * Takes one row, as `groupCircuit` does, and gives those of these that are `wanted`: the bool `selected`; and for the chosen
 * column at place N of the table, the bool `N.counts` if it is selected and has a value, and `N.square`.
 */
export function rowCircuit(query: Query, wanted: ReadonlySet<string>): Circuit {
  return circuit(inputTypes(query, 1), (inputs) => {
    const selected = wanted.has('selected') ? isSelected(query, inputs, 0) : undefined;
    const outputs: Values = selected ? { selected } : {};
    for (const place of query.chosen) {
      const [counts, square] = [fieldName(place, 'counts'), fieldName(place, 'square')];
      if (selected && wanted.has(counts)) outputs[counts] = selected.and(cellAt(inputs, 0, place).isPresent);
      if (wanted.has(square)) outputs[square] = squareOf(valueAt(inputs, 0, place), query.columns[place]);
    }
    return outputs;
  });
}

/** Takes `count` sets of totals of these types, as `inputsOf` names them, and gives one. */
export function mergeCircuit(totals: Record<string, IntegerType>, count: number): Circuit {
  const fields = Object.keys(totals);
  const types = times(count, (row) => fields.map((field) => [rowInput(row, field), totals[field]])).flat();
  return circuit(Object.fromEntries(types) as Record<string, IntegerType>, (inputs) => {
    const entries = fields.map((field) => {
      const values = times(count, (row) => inputs[rowInput(row, field)]);
      const part = field.split('.')[1];
      return [field, combined(part === 'min' || part === 'max' ? part : 'sum', values)];
    });
    return Object.fromEntries(entries) as Values;
  });
}
