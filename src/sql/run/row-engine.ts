/** Queries on TFHE, where a record is a row and a vector is an array of ciphertexts. */

import type { Reduction } from '../../columns/index.ts';
import { elementCount, shapeOf } from '../../integer/circuit/types.ts';
import { combined, eachElement } from '../../schemes/totals.ts';
import { chunks, mapValues, times } from '../../support/arrays.ts';
import { bitLength } from '../../support/modular.ts';
import { constant, type Value } from '../../tfhe/index.ts';
import { typeOfWidth } from '../tables/cells.ts';
import { asInteger, type Flag, type Values } from './circuits.ts';
import {
  type Body,
  Engine,
  fitting,
  type Listing,
  powerOfTwoBelow,
  type Vector,
  type Vectors,
} from './engine.ts';
import type { Encrypted, Named, Term } from './machine.ts';

/** A computed bit takes 4 kB, so these take 64 MB. They bound a batch, and the totals that wait to be merged. */
const HELD_BITS = 2 ** 14;
const MAX_BATCH_RECORDS = 8192;

/** A circuit that totals some rows handles about this many bits: enough to share the cost of its wide totals, and quick to plan. */
const SHARE_BITS = 4096;
const SHARE_ROWS = { least: 4, most: 64 };
const MAX_MERGED = 128;

const LOOKUP_BITS = 1024;

const rowsOf = ({ data }: Vector): unknown[] => data as unknown[];

/** Of these values, those whose flags are true. */
function totalOf(
  reduction: Reduction,
  values: readonly Value[],
  flags: readonly Flag[],
  rowBits: number,
): Value {
  if (reduction === 'min' || reduction === 'max') {
    const { scalar } = shapeOf(values[0].type);
    const end = reduction === 'min' ? scalar.max : scalar.min;
    // A row that does not count stands in as the value that cannot win.
    const loser = constant(values[0].type, values[0].type === 'bool' ? end === 1n : end);
    return combined(
      reduction,
      values.map((value, row) => flags[row].select(value, loser)),
    );
  }
  if (values[0].type === 'bool' || reduction === 'count') {
    const counted = flags.map((flag, row) =>
      values[row].type === 'bool' ? flag.and(values[row] as Flag) : flag,
    );
    return combined(
      'sum',
      counted.map((flag) => flag.cast(typeOfWidth({ bits: rowBits, signed: false }))),
    );
  }
  const { bits, signed } = shapeOf(values[0].type).scalar;
  return combined(
    'sum',
    values.map((value, row) =>
      asInteger(value)
        .mul(flags[row])
        .cast(typeOfWidth({ bits: bits + rowBits, signed })),
    ),
  );
}

export class RowEngine extends Engine {
  recordsPerBatch(bits: number): number {
    return fitting(HELD_BITS, bits, MAX_BATCH_RECORDS);
  }

  vectorOf(ciphertexts: readonly Encrypted[]): Vector {
    return { type: ciphertexts[0].type, data: ciphertexts };
  }

  recordsOf(vectors: Vectors): Named[] {
    return times(rowsOf(Object.values(vectors)[0]).length, (row) =>
      mapValues(vectors, (vector) => rowsOf(vector)[row] as Encrypted),
    );
  }

  async map(name: string, vectors: Vectors, scalars: Named, body: Body): Promise<Vectors> {
    const circuit = this.circuitOf(name, { ...vectors, ...scalars }, body);
    const rows = await this.machine.runAll(
      circuit,
      this.recordsOf(vectors).map((row) => ({ ...row, ...scalars })),
    );
    return mapValues(circuit.outputs, (type, output) => ({ type, data: rows.map((row) => row[output]) }));
  }

  async reduce(terms: readonly Term<Vector>[], tableRows: number): Promise<Encrypted[]> {
    const rowBits = bitLength(BigInt(tableRows));
    const vectors = [...new Set(terms.flatMap(({ column, where }) => (where ? [column, where] : [column])))];
    const places = new Map(vectors.map((vector, place) => [vector, place]));
    const placed = terms.map(
      ({ reduction, column, where }) =>
        [reduction, places.get(column) as number, where ? (places.get(where) as number) : -1] as const,
    );
    const counts = terms.map(
      ({ column, where }) =>
        elementCount(shapeOf(column.type)) * elementCount(shapeOf(where?.type ?? 'bool')),
    );
    const bits = terms.reduce(
      (sum, { column }, term) => sum + counts[term] * shapeOf(column.type).scalar.bits,
      0,
    );
    const totalBits = counts.reduce((sum, count) => sum + count * rowBits, bits);

    const totalsOf = (inputs: Record<string, Values>, rows: number): Record<string, Values> => {
      const inRows = (vector: number): Values[] =>
        times(rows, (row) => (vector < 0 ? constant('bool', true) : inputs[`${row} ${vector}`]));
      const totals = placed.map(([reduction, column, where]) =>
        eachElement(inRows(where), (flags) =>
          eachElement(inRows(column), (values) => totalOf(reduction, values, flags as Flag[], rowBits)),
        ),
      );
      return Object.fromEntries(totals.entries());
    };
    const rows = times(rowsOf(vectors[0]).length, (row) => row);
    const shares = chunks(rows, Math.max(SHARE_ROWS.least, fitting(SHARE_BITS, bits, SHARE_ROWS.most)));
    let totals: Encrypted[][] = [];
    for (const wave of chunks(shares, fitting(HELD_BITS, totalBits, MAX_MERGED))) {
      // Only the last share can be short.
      for (const size of new Set(wave.map(({ length }) => length))) {
        const sets = wave
          .filter(({ length }) => length === size)
          .map((share) =>
            Object.fromEntries(
              share.flatMap((row, place) =>
                vectors.map((vector, index) => [`${place} ${index}`, rowsOf(vector)[row]]),
              ),
            ),
          );
        const circuit = this.circuitOf(`total ${rowBits} ${placed}`, sets[0] as Named, (inputs) =>
          totalsOf(inputs, size),
        );
        for (const outputs of await this.machine.runAll(circuit, sets))
          totals.push(terms.map((_, term) => outputs[term]));
      }
      totals = [
        await this.merge(
          terms.map(({ reduction }) => reduction),
          totals,
        ),
      ];
    }
    return totals[0];
  }

  listing(records: readonly Named[], fields: readonly string[], start: number, end: number): Listing {
    const entries = times(end - start, (row) =>
      fields.map((field) => [`${row} ${field}`, records[start + row][field]]),
    );
    return {
      scalars: Object.fromEntries(entries.flat()),
      at: (inputs, field, row) => inputs[`${row - start} ${field}`] as Value,
    };
  }

  lookupRowsPerRun(bits: number): number {
    return powerOfTwoBelow(fitting(LOOKUP_BITS, bits, SHARE_ROWS.most));
  }

  hasRoomFor(): boolean {
    return false;
  }
}
