/** Queries and their results, as users see them. */
import type { Bytes } from '../format/container.ts';
import type { ByteSource } from '../format/stream.ts';
import type { AnyEvaluator } from '../schemes/schemes.ts';
import type { Records } from '../schemes/tables.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { readWatchers, type Watchers } from '../support/watchers.ts';
import { type Answer, dateOf, digitsOf, openAnswer } from './answer.ts';
import { type Explanation, explain } from './explain.ts';
import { type ClientKey, cipherOf } from './keys.ts';
import type { Datum, Type } from './language/values.ts';
import { factsOfQuery, makeQuery, prepareQuery } from './queries.ts';
import { inMemory, recordsOfBytes, recordsOfStream, Stored } from './stored.ts';
import { EncryptedTable, Schema } from './table.ts';

/** A plan that the server can read, with encrypted literals. It can be run any number of times. */
export class EncryptedQuery extends Stored {
  /** @internal */
  constructor(records: Records) {
    super(records);
    factsOfQuery(records.description);
  }

  static fromBytes(bytes: Bytes): EncryptedQuery {
    return new EncryptedQuery(recordsOfBytes(bytes, 'query'));
  }

  /** The cost is that which the client found, for the rows that its tables had then. */
  explain(): Explanation {
    const { plan, cost } = factsOfQuery(this.stored.description);
    return explain(plan, cost);
  }
}

/** All that `decryptResult` needs besides the client key. */
export class EncryptedResult extends Stored {
  /** Tells it from a query, to TypeScript. */
  declare private readonly isResult: true;

  static fromBytes(bytes: Bytes): EncryptedResult {
    return new EncryptedResult(recordsOfBytes(bytes, 'answer'));
  }

  /** As `fromBytes`, from bytes that arrive in pieces, and of any size. Progress counts records. */
  static async fromStream(source: ByteSource, options: Watchers = {}): Promise<EncryptedResult> {
    return new EncryptedResult(await recordsOfStream(source, 'answer', options));
  }
}

/** An evaluator of `cipherloom/columns` or `cipherloom/tfhe`, or a cluster's for the keys of either. */
export interface QueryEvaluator {
  runAll(circuit: never, rows: never, options?: never): Promise<unknown>;
}

export interface ResultOptions {
  /** With `string`, numbers that need not be whole come as their digits, which are exact wherever a decimal can be. */
  readonly decimals?: 'number' | 'string';
}

/** Whole numbers are `bigint`, others `number`, text and dates strings, and NULL `null`. */
export type ResultRow = Record<string, bigint | number | string | boolean | null>;

function listOf<T>(caller: string, given: unknown, what: string, is: (item: unknown) => item is T): T[] {
  if (Array.isArray(given) && given.length > 0 && given.every(is)) return [...given];
  const found = Array.isArray(given)
    ? given.length > 0
      ? `one with ${kindOf(given.find((item) => !is(item)))}`
      : 'an empty one'
    : kindOf(given);
  throw new CipherloomError('INVALID_ARGUMENT', `${caller} takes an array of ${what} third, not ${found}.`);
}

/** Whatever is wrong with the query is refused here, with its position. */
export async function encryptQuery(
  clientKey: ClientKey,
  sql: string,
  schemas: readonly Schema[],
  options: Watchers = {},
): Promise<EncryptedQuery> {
  const cipher = cipherOf('encryptQuery', clientKey);
  const all = listOf(
    'encryptQuery',
    schemas,
    'schemas, such as [table.schema],',
    (item) => item instanceof Schema,
  );
  return new EncryptedQuery(await makeQuery(cipher, sql, all, readWatchers('encryptQuery', options)));
}

/** The tables may come in any order. Progress is in proportion to the time, so it tells how much is left. */
export async function runQuery(
  evaluator: QueryEvaluator,
  query: EncryptedQuery,
  tables: readonly EncryptedTable[],
  options: Watchers = {},
): Promise<EncryptedResult> {
  if (typeof evaluator?.runAll !== 'function')
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `runQuery takes an evaluator first, not ${kindOf(evaluator)}.`,
    );
  if (!(query instanceof EncryptedQuery))
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `runQuery takes an EncryptedQuery second, which encryptQuery makes, not ${kindOf(query)}.`,
    );
  const all = listOf('runQuery', tables, 'encrypted tables', (item) => item instanceof EncryptedTable);
  const watchers = readWatchers('runQuery', options);
  const { description, run } = await prepareQuery(
    query.stored,
    all.map(({ stored }) => stored),
  );
  return new EncryptedResult(
    await inMemory({ description, records: () => run(evaluator as AnyEvaluator, watchers) }),
  );
}

/** @internal */
export function checkDecimals({
  decimals = 'number',
}: ResultOptions): NonNullable<ResultOptions['decimals']> {
  if (decimals === 'number' || decimals === 'string') return decimals;
  throw new CipherloomError('INVALID_ARGUMENT', "The option 'decimals' must be 'number' or 'string'.");
}

/** More digits than a double has, so that it is rounded just once. */
const DOUBLE_DIGITS = 30;

/** @internal */
export async function rowsOfAnswer(
  { columns, rows }: Answer,
  decimals: ResultOptions['decimals'],
): Promise<ResultRow[]> {
  const cellOf = (value: Datum, type: Type): ResultRow[string] => {
    if (value === null || typeof value !== 'object') return value;
    if (type === 'integer') return value.numerator;
    if (type === 'date') return dateOf(value);
    return decimals === 'string' ? digitsOf(value) : Number(digitsOf(value, DOUBLE_DIGITS));
  };
  const all: ResultRow[] = [];
  for await (const row of rows)
    all.push(Object.fromEntries(columns.map(({ name, type }, index) => [name, cellOf(row[index], type)])));
  return all;
}

/** Each row has the names of the select list. Groups with no ORDER BY come in the order of their keys. */
export async function decryptResult(
  clientKey: ClientKey,
  result: EncryptedResult,
  options: ResultOptions & Watchers = {},
): Promise<ResultRow[]> {
  const cipher = cipherOf('decryptResult', clientKey);
  if (!(result instanceof EncryptedResult))
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `decryptResult takes an EncryptedResult second, which runQuery gives, not ${kindOf(result)}.`,
    );
  const watchers = readWatchers('decryptResult', options, ['decimals']);
  const decimals = checkDecimals(options);
  return rowsOfAnswer(await openAnswer(cipher, result.stored, watchers), decimals);
}
