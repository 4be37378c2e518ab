/** Tables are worked through in batches, so that memory does not grow with their length. */
import type { AnyEvaluator } from '../schemes/schemes.ts';
import type { StoredRecord } from '../schemes/tables.ts';

/**
 * Rows share a GPU's launches in groups that move up to 32 MB, four of which are in flight at once. A cluster's jobs
 * take up to 64 MB each. This is enough for eight such groups, or four jobs.
 */
const LARGE_BATCH_BYTES = 2 ** 28;
const LARGE_BATCH_DEVICES = ['cuda', 'webgpu', 'cluster'];
const MAX_BATCH_RECORDS = 4096;
/** The first batch is small, since the size of a result is not known before there is one. */
const FIRST_BATCH_RECORDS = 16;

export interface BatchWork {
  /** About how much memory a batch and its results take when a CPU computes. */
  readonly cpuBytes: number;
  /** The fields of a record that `run` reads. The others are not kept. */
  readonly fields: readonly string[];
  /** Gives a result for each record. `done` records came before these. */
  run(batch: StoredRecord[], done: number): Promise<StoredRecord[]>;
}

const bytesIn = (record: StoredRecord): number =>
  Object.values(record).reduce((total, ciphertext) => total + ciphertext.toBytes().length, 0);

/** Runs as many records together as fill the device, judging by the size of the latest record and its result. */
export async function* runInBatches(
  { device }: Pick<AnyEvaluator, 'device'>,
  records: AsyncIterable<StoredRecord>,
  { cpuBytes, fields, run }: BatchWork,
): AsyncGenerator<StoredRecord> {
  const budget = LARGE_BATCH_DEVICES.includes(device.kind) ? LARGE_BATCH_BYTES : cpuBytes;
  const fitting = (bytes: number, most: number): number => Math.min(most, Math.ceil(budget / bytes));
  let batch: StoredRecord[] = [];
  let size: number | undefined;
  let done = 0;
  const flush = async (): Promise<StoredRecord[]> => {
    const results = await run(batch, done);
    size = fitting(bytesIn(batch[0]) + bytesIn(results[0]), MAX_BATCH_RECORDS);
    done += batch.length;
    batch = [];
    return results;
  };
  for await (const record of records) {
    batch.push(Object.fromEntries(fields.map((field) => [field, record[field]])));
    size ??= fitting(bytesIn(batch[0]), FIRST_BATCH_RECORDS);
    if (batch.length >= size) yield* await flush();
  }
  if (batch.length > 0) yield* await flush();
}
