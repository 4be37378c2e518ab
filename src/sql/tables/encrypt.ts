/** Encrypts a table a record at a time, and decrypts its cells again. */

import type { Description } from '../../format/table.ts';
import type { Storable } from '../../schemes/schemes.ts';
import type { Records, StoredRecord } from '../../schemes/tables.ts';
import { remembered } from '../../support/caches.ts';
import { CipherloomError } from '../../support/errors.ts';
import { throwIfAborted } from '../../support/tasks.ts';
import { array } from '../../tfhe/index.ts';
import { type Cipher, rowsPerRecord } from '../keys.ts';
import { randomId, seal } from '../sealed.ts';
import { type Tallied, Tally } from './dictionaries.ts';
import {
  type Extras,
  fieldsOf,
  layoutOf,
  type Part,
  type TableColumn,
  type TableFacts,
  type TableSecrets,
} from './layout.ts';
import { type Cells, changedWhileRead, type Source } from './source.ts';

/** A column has at most this many. */
export const MAX_ROWS = 2 ** 32 - 1;

const TALLY_ROWS = 4096;

export interface Naming {
  readonly name: string;
  readonly alias?: string;
  /** Of the table that is being appended to. */
  readonly tableId?: string;
}

/** Reads the source for as long as any tally is open. */
export async function tallyUp(
  tallies: readonly Tally[],
  source: Source,
  signal?: AbortSignal,
): Promise<void> {
  for await (const batch of source.batches(TALLY_ROWS)) {
    throwIfAborted(signal);
    for (const [place, tally] of tallies.entries()) if (tally.isOpen) tally.add(await batch.cells(place));
    if (!tallies.some(({ isOpen }) => isOpen)) return;
  }
}

/** A missing cell is 0 in every part. */
function partOf(part: Part, { values, days }: Cells, codes?: ReadonlyMap<bigint, bigint>): unknown[] {
  if (part === 'present') return values.map((cell) => cell !== undefined);
  if (part !== 'code') return (part === 'day' ? (days ?? []) : values).map((cell) => cell ?? 0n);
  return (days ?? values).map((cell) => {
    const code = cell === undefined ? 0n : codes?.get(cell);
    if (code === undefined) throw changedWhileRead();
    return code;
  });
}

/** The description is made now, and the records each time that they are read. */
export async function encryptTallied(
  cipher: Cipher,
  source: Source,
  tallied: readonly Tallied[],
  { name, alias, tableId = randomId() }: Naming,
): Promise<Records> {
  const { identity } = cipher;
  const { rows } = source;
  if (rows > MAX_ROWS)
    throw new CipherloomError(
      'TOO_LARGE',
      `A table may have ${MAX_ROWS.toLocaleString('en-US')} rows. Split it.`,
    );
  const extras = tallied.map(
    ({ dayBits, codeBits, dictionaryId = codeBits && randomId() }) =>
      ({ dayBits, codeBits, dictionaryId }) as Extras,
  );
  const secrets: TableSecrets = {
    alias,
    columns: tallied.map(({ dictionary, classes, doubt, wanted }) => ({
      dictionary,
      classes,
      doubt,
      wanted,
    })),
  };
  const sql: TableFacts = {
    name,
    tableId,
    contentId: randomId(),
    extras,
    sealed: await seal(cipher, secrets),
  };
  const columns = source.columns.map(({ stored }) => stored);
  const withExtras = columns.map((column, place) => ({ ...column, ...extras[place] }));
  const description: Description = {
    ...identity,
    content: 'columns',
    rows,
    records: Math.ceil(rows / rowsPerRecord(identity)),
    fields: fieldsOf(withExtras, rows, identity.scheme === 'columns').map((field) => field.name),
    columns,
    statistics: [],
    sql,
  };
  const byColumn = layoutOf(description).fields.toSorted((a, b) => a.place - b.place);
  const codes = tallied.map(
    ({ dictionary }) => new Map(dictionary?.map((cell, code) => [cell, BigInt(code)])),
  );

  async function* records(wanted = description.fields): AsyncGenerator<StoredRecord> {
    const names = new Set(wanted);
    const fields = byColumn.filter((field) => names.has(field.name));
    let done = 0;
    for await (const batch of source.batches(rowsPerRecord(identity))) {
      done += batch.rows;
      if (done > rows) throw changedWhileRead();
      const record = { ...batch.kept };
      // A join takes a key for unique on the word of the first reading.
      const cellsAt = async (place: number): Promise<Cells> => {
        const [cells, before] = [
          await batch.cells(place),
          tallied[place].cells?.slice(done - batch.rows, done),
        ];
        if (before?.some((cell, row) => cell !== (cells.days ?? cells.values)[row])) throw changedWhileRead();
        return cells;
      };
      // Only one column's cells are held at a time.
      let latest = new Map<number, Promise<Cells>>();
      for (const { name, place, part, type, isList } of fields.filter((field) => !record[field.name])) {
        if (!latest.has(place)) latest = new Map();
        const cells = partOf(part, await remembered(latest, place, () => cellsAt(place)), codes[place]);
        record[name] = await (isList
          ? cipher.encrypt(array(type, cells.length), [cells])
          : cipher.encrypt(type, cells));
      }
      yield record;
    }
    if (done < rows) throw changedWhileRead();
  }
  return { description, records };
}

export async function encryptSource(
  cipher: Cipher,
  source: Source,
  naming: Naming,
  signal?: AbortSignal,
): Promise<Records> {
  const tallies = source.columns.map((column) => new Tally(column, source.rows));
  await tallyUp(tallies, source, signal);
  const tallied = tallies.map((tally) => tally.finish());
  return encryptTallied(cipher, source, tallied, naming);
}

export async function decryptCells(
  cipher: Cipher,
  { hasGaps, dayBits }: TableColumn,
  ciphertextOf: (part: Part) => Storable,
): Promise<Cells> {
  const read = (part: Part): Promise<unknown[]> => cipher.decrypt(ciphertextOf(part));
  const marks = hasGaps ? await read('present') : undefined;
  const withGaps = (cells: unknown[]): Cells['values'] =>
    cells.map((cell, row) => (marks?.[row] === false ? undefined : (cell as bigint)));
  return { values: withGaps(await read('value')), days: dayBits ? withGaps(await read('day')) : undefined };
}
