/**
 * Statistics in BFV and CKKS. A record is a vector of thousands of rows for each column. Every total is the sum of a
 * vector or of its squares, perhaps under a mask, so four circuits serve all tables, and keys can be made before any.
 */
import type * as Bfv from '../../bfv/index.ts';
import { corrupt } from '../../format/container.ts';
import { type Description, fieldName, type StoredColumn } from '../../format/table.ts';
import type {
  AnyCircuit,
  AnyEvaluator,
  Decrypter,
  EncryptingKey,
  Inputs,
  Storable,
} from '../../schemes/schemes.ts';
import type { StoredRecord } from '../../schemes/tables.ts';
import { times } from '../../support/arrays.ts';
import { shown } from '../../support/names.ts';
import { runInBatches } from '../batches.ts';
import { InputError } from '../errors.ts';
import type { Adapter, Cells, Parts, Query, Summary, Totals } from './adapter.ts';

const RECORD_ROWS = 8192;
/** Some dozens of vectors, which is more than share a launch on a CPU. */
const CPU_BATCH_BYTES = 2 ** 25;

function layoutOf({
  columns,
  rows,
}: Pick<Description, 'columns' | 'rows'>): Pick<Description, 'fields' | 'records'> {
  const partsOf = ({ hasGaps }: StoredColumn): string[] => (hasGaps ? ['value', 'present'] : ['value']);
  return {
    fields: columns.flatMap((column, index) => partsOf(column).map((part) => fieldName(index, part))),
    records: Math.ceil(rows / RECORD_ROWS),
  };
}

/** How a scheme holds a column's integers. */
export interface Encoding {
  readonly name: string;
  /** The two schemes' circuits are written alike, so both go by BFV's types. */
  readonly scheme: Pick<typeof Bfv, 'circuit' | 'vector'>;
  readonly circuitOptions: object;
  readonly maxNumberBits: number;
  /** It holds every element. */
  readonly range: readonly [bigint | number, bigint | number];
  /** Whether an element is the integer itself. If not, it is the integer over 2^bits. */
  readonly isExact: boolean;
}

/** One field of a result: the sum of a field of the table, raised to this power. */
interface Term {
  readonly field: string;
  readonly source: string;
  readonly power: 1 | 2;
  readonly isMasked: boolean;
}

/** A sum of decrypted elements, as an integer, and how far from it the truth may be. */
interface Approximation {
  value: bigint;
  error: bigint;
}

/** A column's totals so far, by part. */
type Sums = Record<string, Approximation | undefined>;

/** The truth is an integer, so an error below a half rounds away. */
function errorOf(ciphertext: Storable, scale: number): bigint {
  return BigInt(Math.round((ciphertext as Bfv.Ciphertext).errorBound * scale));
}

/** A count that the server knows anyway is left out. Missing cells and the last record's padding are zeros. */
function termsOf({ description: { columns }, chosen, statistics, mask }: Query): Term[] {
  return chosen.flatMap((place, index) => {
    const isMasked = mask !== undefined;
    const term = (part: string, source: string, power: 1 | 2 = 1): Term => ({
      field: fieldName(index, part),
      source: fieldName(place, source),
      power,
      isMasked,
    });
    const terms = [term('sum', 'value')];
    if (statistics.includes('variance')) terms.push(term('squares', 'value', 2));
    if (columns[place].hasGaps) terms.push(term('count', 'present'));
    if (isMasked) terms.push({ ...term('rows', 'value'), source: fieldName(mask, 'value'), isMasked: false });
    return terms;
  });
}

export function vectorAdapter(encoding: Encoding): Adapter {
  const { scheme, circuitOptions, maxNumberBits, range, isExact } = encoding;
  const numbers = scheme.vector(RECORD_ROWS, { range });
  const flags = scheme.vector(RECORD_ROWS, { range: [0, 1] });
  const moments = ([1, 2] as const).map((power) => ({
    whole: scheme.circuit({ x: numbers }, ({ x }) => ({ total: x.pow(power).sum() }), circuitOptions),
    masked: scheme.circuit(
      { x: numbers, mask: flags },
      ({ x, mask }) => ({ total: x.pow(power).dot(mask) }),
      circuitOptions,
    ),
  }));
  const scaleOf = ({ bits }: StoredColumn): number => (isExact || bits === 1 ? 1 : 2 ** bits);

  async function decryptScaled(
    key: Decrypter,
    ciphertext: Storable,
    scale: number,
  ): Promise<Approximation[]> {
    const elements = (await key.decrypt(ciphertext)) as ArrayLike<bigint | number>;
    const error = errorOf(ciphertext, scale);
    return Array.from(elements, (element) => ({
      value: typeof element === 'bigint' ? element : BigInt(Math.round(element * scale)),
      error,
    }));
  }

  function exactly({ value, error }: Approximation): bigint {
    if (error === 0n) return value;
    throw corrupt('table', 'a value that should be exact has too much noise');
  }

  async function encrypt(key: EncryptingKey, column: StoredColumn, cells: Cells): Promise<Parts> {
    const padded = (element: (cell: bigint | undefined) => unknown): unknown[] =>
      times(RECORD_ROWS, (row) => element(cells[row]));
    const elements = padded((cell = 0n) => (isExact ? cell : Number(cell) / scaleOf(column)));
    const parts: Parts = { value: await key.encrypt(column.bits === 1 ? flags : numbers, elements) };
    if (errorOf(parts.value, scaleOf(column)) > 0n) {
      throw new InputError(
        `These keys are too coarse for the column '${shown(column.name)}'. Round it with --decimals, or make keys with no --circuit and no --shareable.`,
      );
    }
    if (column.hasGaps)
      parts.present = await key.encrypt(
        flags,
        padded((cell) => Number(cell !== undefined)),
      );
    return parts;
  }

  function summarise(query: Query): Summary {
    const terms = termsOf(query);
    const records = Math.ceil(query.description.rows / RECORD_ROWS);
    const mask = query.mask === undefined ? undefined : fieldName(query.mask, 'value');
    const circuitOf = ({ power, isMasked }: Term): AnyCircuit =>
      moments[power - 1][isMasked ? 'masked' : 'whole'];
    const inputsOf = (record: StoredRecord, { source, isMasked }: Term): Inputs => ({
      x: record[source],
      ...(isMasked && { mask: record[mask as string] }),
    });

    function run(
      evaluator: AnyEvaluator,
      source: AsyncIterable<StoredRecord>,
      onProgress: (fraction: number) => void,
    ): AsyncIterable<StoredRecord> {
      let done = 0;
      // All the terms that need one circuit go in one call, so that a wide table's columns share launches too.
      const runBatch = async (batch: StoredRecord[]): Promise<StoredRecord[]> => {
        const results: StoredRecord[] = batch.map(() => ({}));
        for (const circuit of new Set(terms.map(circuitOf))) {
          const alike = terms.filter((term) => circuitOf(term) === circuit);
          const rows = alike.flatMap((term) => batch.map((record) => inputsOf(record, term)));
          const outputs = await evaluator.runAll(circuit, rows, {
            onProgress: ({ fraction }) =>
              onProgress((done + fraction * rows.length) / (records * terms.length)),
          });
          for (const [index, { total }] of outputs.entries())
            results[index % batch.length][alike[Math.floor(index / batch.length)].field] = total;
          done += rows.length;
        }
        return results;
      };
      // A mask is among the sources, since its own sum counts the rows.
      const fields = [...new Set(terms.map((term) => term.source))];
      return runInBatches(evaluator, source, { cpuBytes: CPU_BATCH_BYTES, fields, run: runBatch });
    }
    return { fields: terms.map(({ field }) => field), records, run };
  }

  async function totals(
    key: Decrypter,
    columns: readonly StoredColumn[],
    results: AsyncIterable<readonly Parts[]>,
    tableRows: number,
  ): Promise<Totals[]> {
    const allSums = columns.map((): Sums => ({}));
    for await (const record of results) {
      for (const [index, sums] of allSums.entries()) {
        const scale = scaleOf(columns[index]);
        const scales: Record<string, number> = { sum: scale, squares: scale ** 2 };
        for (const [part, ciphertext] of Object.entries(record[index])) {
          const [{ value, error }] = await decryptScaled(key, ciphertext, scales[part] ?? 1);
          sums[part] = { value: value + (sums[part]?.value ?? 0n), error: error + (sums[part]?.error ?? 0n) };
        }
      }
    }
    return allSums.map((sums) => totalsOf(sums, tableRows));
  }

  function totalsOf(sums: Sums, tableRows: number): Totals {
    const rows = sums.rows ? exactly(sums.rows) : BigInt(tableRows);
    return {
      rows,
      count: sums.count ? exactly(sums.count) : rows,
      sum: sums.sum?.value,
      squares: sums.squares?.value,
      errors: isExact ? undefined : { sum: sums.sum?.error ?? 0n, squares: sums.squares?.error ?? 0n },
    };
  }

  return {
    rowsPerRecord: RECORD_ROWS,
    compares: false,
    maxNumberBits,
    circuits: (): AnyCircuit[] => moments.flatMap(({ whole, masked }) => [whole, masked]),

    async encryptTable(key, source) {
      const columns = source.columns.map(({ stored }) => stored);
      const description: Description = {
        scheme: encoding.name,
        keyId: key.keyId,
        insecure: key.insecure,
        content: 'columns',
        rows: source.rows,
        ...layoutOf({ columns, rows: source.rows }),
        columns,
        statistics: [],
      };
      async function* records(): AsyncGenerator<StoredRecord> {
        for await (const batch of source.batches(RECORD_ROWS)) {
          const record: StoredRecord = {};
          for (const [index, column] of columns.entries()) {
            const parts = await encrypt(key, column, (await batch.cells(index)).values);
            for (const [part, ciphertext] of Object.entries(parts))
              record[fieldName(index, part)] = ciphertext;
          }
          yield record;
        }
      }
      return { description, records };
    },

    checkLayout(description) {
      const { fields, records } = layoutOf(description);
      if (records !== description.records || fields.join() !== description.fields.join())
        throw corrupt('table', 'its ciphertexts do not match its columns and rows');
    },

    async decrypt(key, column, { value, present }) {
      const cells = (await decryptScaled(key, value, scaleOf(column))).map(exactly);
      const marks = column.hasGaps ? (await decryptScaled(key, present, 1)).map(exactly) : undefined;
      return cells.map((cell, row) => (marks?.[row] === 0n ? undefined : cell));
    },

    summarise,
    totals,
  };
}
