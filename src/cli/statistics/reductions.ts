/**
 * Statistics with keys for columns. A record is one part of each column. Records are joined into batches, one circuit works
 * out which of a batch's rows count, and every total is then one reduction. The batches' totals are merged as they come.
 */
import { MAX_ROWS } from '../../columns/core/nibbles.ts';
import { type Circuit, type Column, concat, type IntegerType, type Reduction } from '../../columns/index.ts';
import { fieldName, rowsPerPart } from '../../format/table.ts';
import type { AnyEvaluator, Decrypter, Storable } from '../../schemes/schemes.ts';
import type { Watchers } from '../../support/watchers.ts';
import { batchesOf } from '../batches.ts';
import { InputError } from '../errors.ts';
import type { StoredRecord } from '../stored/table-file.ts';
import { type Adapter, needsSum, type Parts, type Query, type Summary, type Totals } from './adapter.ts';
import {
  bitsIn,
  cellType,
  conditionInputs,
  fieldsRead,
  fitting,
  inputsOf,
  mergeCircuit,
  rowCircuit,
} from './integer-circuits.ts';

/**
 * A reduction ends with some dozens of bootstraps, however long its column, so batches are large. With what the circuit adds
 * to it, a batch has up to this many bits in a row of all its records, which take up to 256 MB.
 */
const BATCH_BITS = 2048;
const MAX_BATCH_RECORDS = 64;

/** A reduction of a field of the table, or of an output of `rowCircuit`. `where` names either too. */
interface Term {
  readonly reduction: Reduction;
  readonly source: string;
  readonly where?: string;
}

/** By the result's field. A count that the description or another field gives is left out. */
function termsOf({ columns, chosen, statistics, conditions, mask }: Query): Map<string, Term> {
  const selected = conditions.length > 0 || mask !== undefined ? 'selected' : undefined;
  const terms = new Map<string, Term>();
  for (const [index, place] of chosen.entries()) {
    const { hasGaps, bits } = columns[place];
    const value = fieldName(place, 'value');
    const counts = hasGaps ? fieldName(place, selected ? 'counts' : 'present') : selected;
    const add = (part: string, reduction: Reduction, source: string, where?: string): unknown =>
      terms.set(fieldName(index, part), { reduction, source, where });
    if (selected) add('rows', 'count', selected);
    if (hasGaps) add('count', 'count', counts as string);
    // A missing cell is 0, so sums need not leave it out. And 0 and 1 are their own squares.
    if (needsSum(statistics)) add('sum', 'sum', value, selected);
    if (statistics.includes('variance'))
      add('squares', 'sum', bits === 1 ? value : fieldName(place, 'square'), selected);
    for (const name of ['min', 'max'] as const) if (statistics.includes(name)) add(name, name, value, counts);
  }
  // A result needs a field.
  if (terms.size === 0)
    terms.set(fieldName(0, 'rows'), { reduction: 'count', source: fieldName(chosen[0], 'value') });
  return terms;
}

/** For each field, the first that has the same term. Only those are computed. */
function firstsOf(terms: ReadonlyMap<string, Term>): Map<string, string> {
  const byTerm = new Map([...terms].reverse().map(([field, term]) => [JSON.stringify(term), field]));
  return new Map([...terms].map(([field, term]) => [field, byTerm.get(JSON.stringify(term)) as string]));
}

/** Gives each of a batch's calls its watchers, and reports the batch's fraction. Every call counts the same. */
function sharedProgress(calls: number, onProgress: (fraction: number) => void): () => Watchers {
  let total = 0;
  return () => {
    let own = 0;
    return {
      onProgress({ fraction }) {
        [total, own] = [total + fraction - own, fraction];
        onProgress(total / calls);
      },
    };
  };
}

async function* keeping(
  records: AsyncIterable<StoredRecord>,
  fields: readonly string[],
): AsyncGenerator<StoredRecord> {
  for await (const record of records) yield Object.fromEntries(fields.map((field) => [field, record[field]]));
}

function summarise(query: Query): Summary {
  if (query.rows > MAX_ROWS)
    throw new InputError(
      `Columns can total ${MAX_ROWS.toLocaleString('en-US')} rows at most. Split the table.`,
    );
  const terms = termsOf(query);
  const firsts = firstsOf(terms);
  const computed = [...new Set(firsts.values())];
  const read = new Map(fieldsRead(query));
  const readFields = [...read.keys()];
  const derived = [...terms.values()]
    .flatMap(({ source, where = source }) => [source, where])
    .filter((name) => !read.has(name));
  const perRow = derived.length > 0 ? rowCircuit(query, new Set(derived)) : undefined;
  const bits = bitsIn([...read.values(), ...(Object.values(perRow?.outputs ?? {}) as string[])]);
  const batchRecords = fitting(BATCH_BITS, bits, MAX_BATCH_RECORDS);

  async function totalsOf(
    evaluator: AnyEvaluator,
    batch: StoredRecord,
    onProgress: (fraction: number) => void,
  ): Promise<StoredRecord> {
    const watchers = sharedProgress(computed.length + (perRow ? 1 : 0), onProgress);
    const inputs = { ...inputsOf([batch], readFields), ...conditionInputs(query) };
    const all = { ...batch, ...(perRow && (await evaluator.run(perRow, inputs, watchers()))) };
    const totals: StoredRecord = {};
    const reduce = async (field: string): Promise<void> => {
      const { reduction, source, where } = terms.get(field) as Term;
      const options = { ...watchers(), where: where === undefined ? undefined : all[where] };
      totals[field] = (await evaluator.reduce?.(reduction, all[source], options)) as Storable;
    };
    // A cluster's workers can each take a total, while one device would only queue them.
    if (evaluator.device.kind === 'cluster') await Promise.all(computed.map(reduce));
    else for (const field of computed) await reduce(field);
    return totals;
  }

  async function* run(
    evaluator: AnyEvaluator,
    records: AsyncIterable<StoredRecord>,
    onProgress: (fraction: number) => void,
  ): AsyncGenerator<StoredRecord> {
    let totals: StoredRecord | undefined;
    let merge: Circuit | undefined;
    let done = 0;
    for await (const some of batchesOf(keeping(records, readFields), batchRecords)) {
      const batch = Object.fromEntries(
        readFields.map((field) => [field, concat(some.map((record) => record[field] as Column))]),
      );
      const rows = batch[readFields[0]].length;
      const own = await totalsOf(evaluator, batch, (fraction) =>
        onProgress((done + fraction * rows) / query.rows),
      );
      done += rows;
      if (!totals) {
        totals = own;
        continue;
      }
      // A reduction's type has room for the most rows that a table may have, so merging cannot wrap.
      const types = computed.map((field) => [field, (own[field] as Column<IntegerType>).type]);
      merge ??= mergeCircuit(Object.fromEntries(types), 2);
      totals = await evaluator.run(merge, inputsOf([totals, own], computed));
    }
    yield Object.fromEntries([...firsts].map(([field, first]) => [field, (totals as StoredRecord)[first]]));
  }
  return { fields: [...terms.keys()], records: 1, run };
}

async function decryptTotals(key: Decrypter, parts: Parts, tableRows: number): Promise<Totals> {
  const totals: Record<string, bigint> = {};
  for (const [part, column] of Object.entries(parts))
    [totals[part]] = (await key.decrypt(column)) as bigint[];
  const { rows = BigInt(tableRows), count = rows } = totals;
  return { ...totals, rows, count };
}

export const columnsAdapter = (insecure: boolean): Adapter => ({
  rowsPerRecord: rowsPerPart(insecure),
  compares: true,
  maxNumberBits: 256,

  encryptBound: (key, type, value) => key.encrypt(type, [value]),

  async encrypt(key, column, cells) {
    const parts: Parts = {
      value: await key.encrypt(
        cellType(column),
        cells.map((cell) => cell ?? 0n),
      ),
    };
    if (column.hasGaps)
      parts.present = await key.encrypt(
        'bool',
        cells.map((cell) => cell !== undefined),
      );
    return parts;
  },

  async decrypt(key, { hasGaps }, { value, present }) {
    const cells = (await key.decrypt(value)) as bigint[];
    const marks = hasGaps ? ((await key.decrypt(present)) as boolean[]) : undefined;
    return cells.map((cell, row) => (marks?.[row] === false ? undefined : cell));
  },

  summarise,

  async totals(key, _, results, tableRows) {
    const totals: Totals[] = [];
    for await (const record of results) {
      for (const parts of record) totals.push(await decryptTotals(key, parts, tableRows));
    }
    return totals;
  },
});
