/** Reads JSON: a list of objects, one object, or an object on each line. */
import { Tokenizer, TokenParser, TokenType } from '@streamparser/json';
import { shown } from '../../support/names.ts';
import { isRecord } from '../../support/options.ts';
import { InputError } from '../errors.ts';
import { Numeral } from './decimal.ts';
import { type Cell, columnFinder, Places, type Row, type Table, type TableOptions } from './source.ts';
import { checkDecoded, readText } from './text.ts';
import { TotalsPasses } from './totals.ts';

/** As deep as a circuit's arrays may be. */
const MAX_NESTING = 8;

/** Keeps each number as its text, since a double would round those past 2^53. */
class ExactTokenizer extends Tokenizer {
  protected override parseNumber(text: string): number {
    return new Numeral(text) as unknown as number;
  }
}

/**
 * Calls `receive` with each top-level value or, for `isList`, with each element of one. If that is an object, it also
 * gets the number of keys that were written in it, which is more than it has if one was written twice.
 */
function tokenizerFor(isList: boolean, receive: (value: unknown, keys: number) => void): Tokenizer {
  const tokenizer = new ExactTokenizer({ separator: '' });
  const parser = new TokenParser({ paths: [isList ? '$.*' : '$'], keepStack: false, separator: '' });
  let depth = 0;
  let keys = 0;
  tokenizer.onToken = (parsed) => {
    if (parsed.token === TokenType.LEFT_BRACE && depth++ === 0) keys = 0;
    if (parsed.token === TokenType.RIGHT_BRACE) depth--;
    if (parsed.token === TokenType.COLON && depth === 1) keys++;
    parser.write(parsed);
  };
  tokenizer.onEnd = () => parser.end();
  parser.onValue = ({ value }) => receive(value, keys);
  return tokenizer;
}

/** Undefined for a list or an object. */
function scalarText(value: unknown): string | undefined {
  if (value instanceof Numeral) return value.digits;
  if (value === null || value === undefined) return '';
  return typeof value === 'object' ? undefined : String(value);
}

function toCell(value: unknown, place: string, depth = 0): Cell {
  if (Array.isArray(value) && depth < MAX_NESTING) return value.map((item) => toCell(item, place, depth + 1));
  const text = scalarText(value);
  if (text !== undefined) return text;
  throw new InputError(
    `${place} holds an object, or lists nested more than ${MAX_NESTING} deep. Flatten it.`,
  );
}

/** One JSON value in a text, such as a list in a CSV cell. */
export function parseCell(text: string, place: string): Cell {
  const values: unknown[] = [];
  try {
    const tokenizer = tokenizerFor(false, (value) => values.push(value));
    tokenizer.write(text);
    tokenizer.end();
  } catch {
    values.length = 0;
  }
  if (values.length === 1) return toCell(values[0], place);
  throw new InputError(`${place}: the value is not JSON such as [1, 2, 3].`);
}

interface JsonRecord {
  readonly place: string;
  readonly object: Record<string, unknown>;
  readonly writtenKeys: number;
}

async function* readObjects(path: string, isList: boolean, encoding?: string): AsyncGenerator<JsonRecord> {
  const ready: [value: unknown, keys: number][] = [];
  let count = 0;
  const tokenizer = tokenizerFor(isList, (...received) => ready.push(received));
  // The parser's own messages quote the text, so none is passed on.
  const advance = (step: () => void, fault: string): void => {
    try {
      step();
    } catch {
      throw new InputError(`Record ${count + ready.length + 1} is not valid JSON: ${fault}.`);
    }
  };
  function* take(): Generator<JsonRecord> {
    for (const [object, writtenKeys] of ready.splice(0)) {
      const place = `Record ${++count}`;
      if (!isRecord(object) || object instanceof Numeral) {
        throw new InputError(`${place} is not an object such as {"name": 1}.`);
      }
      yield { place, object, writtenKeys };
    }
  }
  for await (const text of readText(path, encoding)) {
    advance(
      () => tokenizer.write(text),
      'look for a stray comma, a comment, a single quote or a bare word such as NaN',
    );
    yield* take();
  }
  advance(() => tokenizer.end(), 'the file ends too soon');
  yield* take();
}

export async function openJson(path: string, isList: boolean, options: TableOptions): Promise<Table> {
  // A key may first appear anywhere, so finding them all takes a pass of its own.
  const seen = new Set<string>();
  const withPoints = new Set<string>();
  const repeating = new Places();
  for await (const { place, object, writtenKeys } of readObjects(path, isList, options.encoding)) {
    const entries = Object.entries(object);
    if (writtenKeys > entries.length) repeating.add(place);
    for (const [key, value] of entries) {
      seen.add(key);
      if (value instanceof Numeral && value.digits.includes('.')) withPoints.add(key);
    }
  }
  if (seen.size === 0) throw new InputError('The table has no rows. It is empty.');
  const keys = [...seen];
  const find = columnFinder(keys);
  const names = (options.columns ?? keys).map((name) => keys[find(name)]);
  checkDecoded(names.join(), () => 'In the name of a column');
  const keyNotes =
    repeating.count > 0 ? [`${repeating}: a key is written twice, and its last value was read.`] : [];
  const totals = new TotalsPasses(keys.length, { mode: options.totals, mark: '.', trustsFirstCell: false });

  async function* rows(): AsyncGenerator<Row> {
    const watch = totals.start();
    for await (const { place, object } of readObjects(path, isList, options.encoding)) {
      const valueAt = (key: string): unknown => (Object.hasOwn(object, key) ? object[key] : undefined);
      const textAt = (key: string): string => scalarText(valueAt(key)) ?? '';
      if (watch && !watch.isData(keys.map(textAt), place)) continue;
      const cellAt = (name: string): Cell =>
        scalarText(valueAt(name)) ?? toCell(valueAt(name), `${place}, column '${shown(name)}',`);
      yield { place, cells: names.map(cellAt) };
    }
    totals.end(watch);
  }

  return {
    names,
    pointMayGroup: false,
    // Strings may be written in any convention, but a JSON number's point is always a decimal point.
    types: names.map((name) => (withPoints.has(name) ? { mark: '.' } : undefined)),
    textIn: (cell) => cell,
    notes: () => [...keyNotes, ...totals.notes],
    rows,
  };
}
