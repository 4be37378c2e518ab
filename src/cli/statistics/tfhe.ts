/** Statistics in TFHE. A record is one row, and each cell is one integer, with a flag if its column has gaps. */
import type { AnyEvaluator } from '../../schemes/schemes.ts';
import type { Circuit, IntegerType } from '../../tfhe/index.ts';
import { batchesOf } from '../batches.ts';
import type { StoredRecord } from '../stored/table-file.ts';
import type { Adapter, Query, Summary, Totals } from './adapter.ts';
import {
  bitsIn,
  cellType,
  conditionInputs,
  fieldsRead,
  fitting,
  groupCircuit,
  inputsOf,
  mergeCircuit,
} from './integer-circuits.ts';

/** A group's circuit reads about this many bits: enough to share the cost of its wide totals, and quick to plan. */
const GROUP_BITS = 2048;
const MAX_GROUP_ROWS = 64;
/** Groups run together, to fill a GPU or a cluster, until their totals take 64 MB. */
const WAVE_BITS = 2 ** 14;
const MAX_WAVE_GROUPS = 128;

/** A circuit keeps its plan, so one of each size is made and used again. */
function remembered(make: (size: number) => Circuit): (size: number) => Circuit {
  const circuits = new Map<number, Circuit>();
  return (size) => circuits.get(size) ?? (circuits.set(size, make(size)).get(size) as Circuit);
}

function summarise(query: Query): Summary {
  const read = fieldsRead(query);
  const readFields = read.map(([field]) => field);
  const groupRows = fitting(GROUP_BITS, bitsIn(read.map(([, type]) => type)), MAX_GROUP_ROWS);
  const group = remembered((rows) => groupCircuit(query, rows));
  const totalTypes = group(Math.min(groupRows, query.rows)).outputs as Record<string, IntegerType>;
  const merge = remembered((count) => mergeCircuit(totalTypes, count));
  const fields = Object.keys(totalTypes);
  const waveGroups = fitting(WAVE_BITS, bitsIn(Object.values(totalTypes)), MAX_WAVE_GROUPS);
  const bounds = conditionInputs(query);

  async function* run(
    evaluator: AnyEvaluator,
    records: AsyncIterable<StoredRecord>,
    onProgress: (fraction: number) => void,
  ): AsyncGenerator<StoredRecord> {
    let totals: StoredRecord[] = [];
    let done = 0;
    for await (const wave of batchesOf(batchesOf(records, groupRows), waveGroups)) {
      // Only the table's last group can be short.
      for (const size of new Set(wave.map(({ length }) => length))) {
        const rows = wave
          .filter(({ length }) => length === size)
          .map((each) => ({ ...inputsOf(each, readFields), ...bounds }));
        const outputs = await evaluator.runAll(group(size), rows, {
          onProgress: ({ fraction }) => onProgress((done + fraction * size * rows.length) / query.rows),
        });
        totals.push(...outputs);
        done += size * rows.length;
      }
      if (totals.length > 1) totals = [await evaluator.run(merge(totals.length), inputsOf(totals, fields))];
    }
    yield totals[0];
  }
  return { fields, records: 1, run };
}

export const tfheAdapter: Adapter = {
  rowsPerRecord: 1,
  compares: true,
  maxNumberBits: 256,

  encryptBound: (key, type, value) => key.encrypt(type, value),

  async encrypt(key, column, [cell]) {
    const value = await key.encrypt(cellType(column), cell ?? 0n);
    return { value, ...(column.hasGaps && { present: await key.encrypt('bool', cell !== undefined) }) };
  },

  async decrypt(key, { hasGaps }, { value, present }) {
    return [hasGaps && !(await key.decrypt(present)) ? undefined : ((await key.decrypt(value)) as bigint)];
  },

  summarise,

  async totals(key, columns, results) {
    const totals = columns.map((): Record<string, unknown> => ({}));
    for await (const record of results) {
      for (const [index, parts] of record.entries()) {
        for (const [part, ciphertext] of Object.entries(parts))
          totals[index][part] = await key.decrypt(ciphertext);
      }
    }
    return totals as unknown as Totals[];
  },
};
