/** Runs a user's own circuit on each record of an encrypted table, and decrypts what comes of it. */
import { text as wholeText } from 'node:stream/consumers';
import {
  type AnyCircuit,
  type AnyEvaluator,
  type Decrypter,
  type Inputs,
  isPlain,
} from '../../schemes/schemes.ts';
import { InputError, UsageError } from '../errors.ts';
import type { Loaded } from '../files/objects.ts';
import type { StoredRecord, TableFile } from '../stored/table-file.ts';
import { readText } from '../table/text.ts';
import type { Shown } from '../table/write.ts';
import { encryptedInputs } from './inputs.ts';
import { elementOf, fromJson, toShown } from './values.ts';

/** Records run together, to fill a GPU or a cluster, until they or their results take about this much memory. */
const BATCH_BYTES = 2 ** 26;
const MAX_BATCH_RECORDS = 4096;
/** The first batch is small, since the size of a result is not known before there is one. */
const FIRST_BATCH_RECORDS = 16;

/** Each argument is NAME=JSON, or NAME=@FILE for JSON in a file. */
export async function readPlainInputs(
  circuit: Loaded<AnyCircuit>,
  given: readonly string[],
): Promise<Inputs> {
  const { inputs } = circuit.value;
  const names = Object.keys(inputs).filter((name) => isPlain(inputs[name]));
  const values = new Map<string, unknown>();
  for (const argument of given) {
    const [, name, text] = /^([^=]*)=(.*)$/s.exec(argument) ?? [];
    if (!names.includes(name) || values.has(name)) {
      throw new UsageError(
        `--plain takes NAME=VALUE, once for each plain input. The circuit's are: ${names.join(', ') || 'none'}.`,
      );
    }
    const json = text.startsWith('@') ? await wholeText(readText(text.slice(1))) : text;
    const value = fromJson(elementOf(circuit.schemeName, inputs[name]), json.trim(), `--plain ${name}`);
    values.set(name, value);
  }
  const absent = names.find((name) => !values.has(name));
  if (absent !== undefined)
    throw new UsageError(`The circuit has a plain input: pass --plain ${absent}=VALUE.`);
  return Object.fromEntries(values);
}

export function checkValuesFile(circuit: Loaded<AnyCircuit>, file: TableFile): void {
  const { fields } = file.expectContent('values').description;
  const present = new Set(fields);
  const absent = encryptedInputs(circuit).find((name) => !present.has(name));
  if (absent === undefined) return;
  throw new InputError(`${circuit.path} takes '${absent}', but ${file.path} has only: ${fields.join(', ')}.`);
}

const bytesIn = (record: StoredRecord): number =>
  Object.values(record).reduce((total, ciphertext) => total + ciphertext.toBytes().length, 0);

export async function* runOnRecords(
  evaluator: AnyEvaluator,
  circuit: Loaded<AnyCircuit>,
  file: TableFile,
  plainInputs: Inputs,
  onProgress: (fraction: number) => void,
): AsyncGenerator<StoredRecord> {
  const names = encryptedInputs(circuit);
  const total = file.description.records;
  let batch: Inputs[] = [];
  let size = FIRST_BATCH_RECORDS;
  let done = 0;
  for await (const record of file.records()) {
    batch.push({ ...Object.fromEntries(names.map((name) => [name, record[name]])), ...plainInputs });
    if (batch.length < size && done + batch.length < total) continue;
    const outputs = await evaluator.runAll(circuit.value, batch, {
      onProgress: ({ fraction }) => onProgress((done + fraction * batch.length) / total),
    });
    done += batch.length;
    batch = [];
    size = Math.min(MAX_BATCH_RECORDS, Math.ceil(BATCH_BYTES / (bytesIn(record) + bytesIn(outputs[0]))));
    yield* outputs;
  }
}

/** A record is a row. With `asColumns`, its values are vectors that run down the rows, and short ones end in blanks. */
export async function* decryptValues(
  key: Decrypter,
  records: AsyncIterable<StoredRecord>,
  fields: readonly string[],
  asColumns: boolean,
): AsyncGenerator<Shown[]> {
  for await (const record of records) {
    const values: Shown[] = [];
    for (const field of fields) values.push(toShown(await key.decrypt(record[field])));
    if (!asColumns) {
      yield values;
      continue;
    }
    const vectors = values as Shown[][];
    const length = Math.max(...vectors.map((vector) => vector.length));
    for (let row = 0; row < length; row++) yield vectors.map((vector) => vector[row]);
  }
}
