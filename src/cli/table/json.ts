/** Reads JSON: a list of objects, one object, or an object on each line. */
import { Tokenizer, TokenParser } from '@streamparser/json';
import { messageOf } from '../../support/errors.ts';
import { isRecord } from '../../support/options.ts';
import { InputError } from '../errors.ts';
import { type Cell, findColumn, type Row, shown, type Table, type TableOptions } from './source.ts';
import { readText } from './text.ts';

/** As deep as a circuit's arrays may be. */
const MAX_NESTING = 8;

/** Keeps each number as its text, since a double would round those past 2^53. */
class ExactTokenizer extends Tokenizer {
  protected override parseNumber(text: string): number {
    return text as unknown as number;
  }
}

/** Calls `receive` with each top-level value or, for `isList`, with each element of one. */
function tokenizerFor(isList: boolean, receive: (value: unknown) => void): Tokenizer {
  const tokenizer = new ExactTokenizer({ separator: '' });
  const parser = new TokenParser({ paths: [isList ? '$.*' : '$'], keepStack: false, separator: '' });
  tokenizer.onToken = (token) => parser.write(token);
  tokenizer.onEnd = () => parser.end();
  parser.onValue = ({ value }) => receive(value);
  return tokenizer;
}

function toCell(value: unknown, place: string, depth = 0): Cell {
  if (Array.isArray(value) && depth < MAX_NESTING) return value.map((item) => toCell(item, place, depth + 1));
  if (value === null || value === undefined) return '';
  if (typeof value !== 'object') return String(value).trim();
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
  throw new InputError(`${place}: '${shown(text)}' is not JSON such as [1, 2, 3].`);
}

async function* readObjects(
  path: string,
  isList: boolean,
  encoding?: string,
): AsyncGenerator<{ place: string; object: Record<string, unknown> }> {
  const ready: unknown[] = [];
  let count = 0;
  const tokenizer = tokenizerFor(isList, (value) => ready.push(value));
  const advance = (step: () => void): void => {
    try {
      step();
    } catch (error) {
      throw new InputError(
        `Record ${count + ready.length + 1} is not valid JSON: ${shown(messageOf(error), 120)}`,
      );
    }
  };
  for await (const text of readText(path, encoding)) {
    advance(() => tokenizer.write(text));
    for (const object of ready.splice(0)) {
      const place = `Record ${++count}`;
      if (!isRecord(object)) throw new InputError(`${place} is not an object such as {"name": 1}.`);
      yield { place, object };
    }
  }
  advance(() => tokenizer.end());
}

export async function openJson(path: string, isList: boolean, options: TableOptions): Promise<Table> {
  // A key may first appear anywhere, so finding them all takes a pass of its own.
  const seen = new Set<string>();
  for await (const { object } of readObjects(path, isList, options.encoding)) {
    for (const key of Object.keys(object)) seen.add(key);
  }
  if (seen.size === 0) throw new InputError('The table has no rows. It is empty.');
  const keys = [...seen];
  const names = (options.columns ?? keys).map((name) => keys[findColumn(keys, name)]);

  return {
    names,
    pointMayGroup: false,
    notes: () => [],
    async *rows(): AsyncGenerator<Row> {
      for await (const { place, object } of readObjects(path, isList, options.encoding)) {
        const cellOf = (name: string): Cell =>
          Object.hasOwn(object, name) ? toCell(object[name], `${place}, column '${name}',`) : '';
        yield { place, cells: names.map(cellOf) };
      }
    },
  };
}
