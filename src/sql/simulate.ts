/** Queries with no keys: the very plan and circuits that TFHE would run, on values in the clear. */

import type { AnyCircuit, Inputs, Outputs } from '../schemes/schemes.ts';
import type { Records } from '../schemes/tables.ts';
import { mapValues } from '../support/arrays.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { isRecord } from '../support/options.ts';
import { runInSlices, type Task } from '../support/tasks.ts';
import { progressOf, readWatchers, type Watchers } from '../support/watchers.ts';
import type { Circuit } from '../tfhe/index.ts';
import { openAnswer } from './answer.ts';
import type { Cipher } from './keys.ts';
import { makeQuery, prepareQuery } from './queries.ts';
import { checkDecimals, type ResultOptions, type ResultRow, rowsOfAnswer } from './query.ts';
import { inMemory } from './stored.ts';
import { encryptSource } from './tables/encrypt.ts';
import { type Rows, sourceOfObjects } from './tables/objects.ts';

/** In the place of a ciphertext. Only the keys of sealed parts are ever stored, and those are integers. */
class Clear {
  constructor(
    readonly type: unknown,
    readonly value: unknown,
  ) {}

  toBytes(): Uint8Array {
    return new TextEncoder().encode(String(this.value));
  }
}

const CIPHER: Cipher = {
  identity: { scheme: 'tfhe', keyId: 'none', insecure: true },
  encrypt: async (type, [cell]) => new Clear(type, cell),
  decrypt: async (clear) => [(clear as Clear).value],
  read: (bytes) => new Clear('u256', BigInt(new TextDecoder().decode(bytes))),
};

function* simulateAll(circuit: Circuit, rows: readonly Inputs[], { onProgress }: Watchers): Task<Outputs[]> {
  const outputs: Outputs[] = [];
  for (const row of rows) {
    const values = circuit.simulate(
      mapValues(row, (input) => (input instanceof Clear ? input.value : input)),
    );
    outputs.push(mapValues(circuit.outputs, (type, name) => new Clear(type, values[name])));
    onProgress?.(progressOf(outputs.length, rows.length));
    yield;
  }
  return outputs;
}

/** For trying a query on a few hundred rows: it refuses and returns just what the encrypted one would. Tables go by name. */
export async function simulateQuery(
  sql: string,
  tables: Readonly<Record<string, Rows>>,
  options: ResultOptions & Watchers = {},
): Promise<ResultRow[]> {
  if (!isRecord(tables) || Object.keys(tables).length === 0)
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `simulateQuery takes the tables' rows by name, as in { staff: rows }, not ${kindOf(tables)}.`,
    );
  const watchers = readWatchers('simulateQuery', options, ['decimals']);
  const [decimals, { signal }] = [checkDecimals(options), watchers];
  const all: (Records & { name: string })[] = [];
  for (const [name, rows] of Object.entries(tables)) {
    const source = await sourceOfObjects(rows, { signal });
    all.push({ name, ...(await encryptSource(CIPHER, source, { name }, signal)) });
  }
  const { description, run } = await prepareQuery(await makeQuery(CIPHER, sql, all, { signal }), all);
  const evaluator = {
    runAll: (circuit: AnyCircuit, rows: readonly Inputs[], own: Watchers = {}) =>
      runInSlices(simulateAll(circuit as Circuit, rows, own), signal),
  };
  const answer = await inMemory({ description, records: () => run(evaluator, watchers) });
  return rowsOfAnswer(await openAnswer(CIPHER, answer), decimals);
}
