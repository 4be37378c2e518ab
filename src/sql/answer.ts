/** Decrypts an answer, and does the rest of the query on it in the clear: quotients, HAVING, and the order of groups. */
import { corrupt } from '../format/container.ts';
import type { Records } from '../schemes/tables.ts';
import { digitCount, formatShortest, magnitude, powerOfTen, roundedQuotient } from '../support/decimal.ts';
import { CipherloomError } from '../support/errors.ts';
import type { Watchers } from '../support/watchers.ts';
import type { Finish, Reading } from './compile/finish.ts';
import type { Coding } from './compile/operand.ts';
import { type Cipher, checkSameKey } from './keys.ts';
import { OPERATORS } from './language/operators.ts';
import {
  compare,
  type Datum,
  type Fraction,
  fraction,
  keyOf,
  placesOf,
  type Type,
} from './language/values.ts';
import { isSealed, unseal } from './sealed.ts';
import { watched } from './stored.ts';
import { dayToText, integerToText } from './tables/cells.ts';

export interface Answer {
  readonly columns: readonly { readonly name: string; readonly type: Type }[];
  readonly rows: AsyncIterable<Datum[]>;
  /** Whether the rows are few, however long the table. */
  readonly isShort: boolean;
}

type Decrypted = Record<string, (bigint | boolean)[]>;

/** For a number that no decimal writes exactly, or only a very long one. A double has up to 17. */
const SIGNIFICANT_DIGITS = 17;
const MAX_EXACT_PLACES = 38;

/** Of the years 1 to 9999. */
const DAYS = { first: -719_162n, last: 2_932_896n };

/** Exact if that is possible. Otherwise it has so many significant digits. */
export function digitsOf({ numerator, denominator }: Fraction, significant = SIGNIFICANT_DIGITS): string {
  const exact = placesOf(denominator) ?? Infinity;
  const tried = Math.max(0, significant - digitCount(numerator) + digitCount(denominator));
  const rounded = Math.max(
    0,
    tried + significant - digitCount((numerator * powerOfTen(tried)) / denominator),
  );
  const places = exact <= MAX_EXACT_PLACES ? exact : Math.min(exact, rounded);
  return formatShortest(roundedQuotient(numerator * powerOfTen(places), denominator), places);
}

export function dateOf({ numerator }: Fraction): string {
  if (numerator >= DAYS.first && numerator <= DAYS.last) return dayToText(Number(numerator));
  throw new CipherloomError(
    'VALUE_OUT_OF_RANGE',
    'A date in the answer is not in the years 1 to 9999. Move it by fewer days.',
  );
}

/** A candidate that is no row may hold anything, which is NULL if it is no value. */
function decoded(given: bigint | boolean, type: Type, { offset = 0n, values, scale, bytes }: Coding): Datum {
  const integer = BigInt(given) + offset;
  if (values) return values[Number(integer)] ?? null;
  if (type === 'boolean') return integer !== 0n;
  return type === 'text' ? integerToText(magnitude(integer), bytes) : fraction(integer, scale);
}

function read(reading: Reading, type: Type, fields: Decrypted, candidate: number, rows: number): Datum {
  if (reading.from === 'rows') return fraction(BigInt(rows));
  if (reading.from === 'group')
    return reading.values[Math.floor(candidate / reading.stride) % reading.values.length];
  const given = fields[reading.field]?.[candidate * reading.stride + reading.index];
  if (given === undefined) throw corrupt('result', 'it lacks a value that its query asked for');
  return decoded(given, type, reading.coding);
}

/** The value of every step, for each candidate that is a row. */
async function* keptRows(
  cipher: Cipher,
  answer: Records,
  finish: Finish,
  watchers: Watchers,
): AsyncGenerator<Datum[]> {
  const { rows, fields: names } = answer.description;
  let seen = 0;
  for await (const record of watched(answer, watchers)) {
    const fields: Decrypted = {};
    for (const name of names) fields[name] = (await cipher.decrypt(record[name])).flat(Infinity) as bigint[];
    const count = finish.candidates ?? fields[names[0]].length;
    for (let candidate = 0; candidate < count; candidate++) {
      const values: Datum[] = [];
      for (const step of finish.steps) {
        if (step.op === 'constant') values.push(step.value);
        else if (step.op === 'read') values.push(read(step.reading, step.type, fields, candidate, rows));
        else values.push(OPERATORS[step.op](step.operands.map((place) => values[place])));
        if (values.length === finish.keep + 1 && values[finish.keep] !== true) break;
      }
      if (values[finish.keep] === true) yield values;
    }
    seen += count;
  }
  if (finish.candidates === undefined && seen !== rows)
    throw corrupt('result', 'it has another number of rows than its table');
}

function comparer({ order }: Finish): (first: Datum[], second: Datum[]) => number {
  return (first, second) => {
    for (const { step, isDescending, hasNullsFirst } of order) {
      const [a, b] = [first[step], second[step]];
      const nulls = (Number(a === null) - Number(b === null)) * (hasNullsFirst ? -1 : 1);
      const sign = a === null || b === null ? nulls : compare(a, b) * (isDescending ? -1 : 1);
      if (sign !== 0) return sign;
    }
    return 0;
  };
}

/** Only an order that the server has not made needs the rows all in memory. */
async function* finished(kept: AsyncIterable<Datum[]>, finish: Finish): AsyncGenerator<Datum[]> {
  const { items, order, isDistinct, offset, limit = Infinity } = finish;
  const sorted: Datum[][] = [];
  if (order.length > 0) for await (const values of kept) sorted.push(values);
  const seen = new Set<string>();
  let place = 0;
  for await (const values of order.length > 0 ? sorted.sort(comparer(finish)) : kept) {
    const row = items.map(({ step }) => values[step]);
    if (isDistinct && seen.size === seen.add(row.map(keyOf).join()).size) continue;
    if (place >= offset + limit) return;
    if (place++ >= offset) yield row;
  }
}

export async function openAnswer(cipher: Cipher, answer: Records, watchers: Watchers = {}): Promise<Answer> {
  checkSameKey('The result', answer.description, 'this client key', cipher.identity);
  const { sealed } = answer.description.sql as { sealed: unknown };
  if (!isSealed(sealed)) throw corrupt('result', "its 'sql' is not valid");
  const finish = await unseal<Finish>(cipher, sealed, 'result');
  if (finish.steps.some(({ op }) => op !== 'constant' && op !== 'read' && !Object.hasOwn(OPERATORS, op)))
    throw new CipherloomError(
      'UNSUPPORTED_VERSION',
      'The query was made by a later release. Upgrade Cipherloom.',
    );
  return {
    columns: finish.items,
    isShort: finish.candidates !== undefined,
    rows: finished(keptRows(cipher, answer, finish, watchers), finish),
  };
}
