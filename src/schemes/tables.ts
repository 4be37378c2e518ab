/** The bytes of encrypted tables: a description, then ciphertexts. They are read and written a record at a time. */
import { concatBytes } from '@noble/hashes/utils.js';
import { corrupt } from '../format/container.ts';
import { type ByteReader, takeContainer } from '../format/stream.ts';
import { type Description, readDescription, rowsInRecord, writeDescription } from '../format/table.ts';
import { CipherloomError, invariant } from '../support/errors.ts';
import { loadScheme, type Outputs, type Storable } from './schemes.ts';

/** A ciphertext for each field. */
export type StoredRecord = Outputs;

/** Ciphertexts with their description, wherever they lie. */
export interface Records {
  readonly description: Description;
  /** Each call starts from the first. With `fields`, a record need not have the others. */
  records(fields?: readonly string[]): AsyncIterable<StoredRecord> | Iterable<StoredRecord>;
}

const WRITE_BYTES = 2 ** 16;

/** For any container but a table's first. The first has said what follows, so a start that makes no sense is damage. */
function takeFollowing(reader: ByteReader): Promise<Uint8Array> {
  const { position, wanted } = reader;
  return takeContainer(reader).catch((error) => {
    // The reader's own message would give the sizes of this one container, as if they were the table's.
    if (error?.code === 'TRUNCATED' && !error.cause)
      throw new CipherloomError(
        'TRUNCATED',
        `The ${wanted} is cut short, in the part that starts at byte ${position}. Get a fresh copy of it.`,
      );
    if (!['WRONG_KIND', 'TOO_LARGE', 'UNSUPPORTED_VERSION'].includes(error?.code)) throw error;
    throw new CipherloomError(
      'CORRUPT',
      `The ${wanted} is damaged at byte ${position}. Get a fresh copy of it.`,
    );
  });
}

/** A column of one row would go with any length, and so give a wrong answer where others give an error. */
export function checkRows(description: Description, record: number, field: string, value: Storable): void {
  const rows = description.scheme === 'columns' ? rowsInRecord(description, record, field) : undefined;
  if (rows !== undefined && (value as Storable & { length: number }).length !== rows)
    throw corrupt('table', 'a column in it has the wrong number of rows');
}

/** What follows the description. Fields that are not `wanted` are passed over unchecked. It throws at the end if more follows. */
export async function* readRecords(
  reader: ByteReader,
  description: Description,
  wanted: readonly string[] = description.fields,
): AsyncGenerator<StoredRecord> {
  const { Ciphertext } = await loadScheme(description.scheme);
  const isWanted = new Set(wanted);
  for (let record = 0; record < description.records; record++) {
    const entries: [string, Storable][] = [];
    for (const field of description.fields) {
      const bytes = await takeFollowing(reader);
      if (isWanted.has(field)) entries.push([field, Ciphertext.fromBytes(bytes)]);
    }
    for (const [field, value] of entries) checkRows(description, record, field, value);
    yield Object.fromEntries(entries);
  }
  if (!(await reader.isAtEnd())) throw corrupt('table', 'it has more bytes after its last ciphertext');
}

/** As `readRecords`, from the start of a table that had this description when it was opened. */
export async function* rereadRecords(
  reader: ByteReader,
  description: Description,
  wanted?: readonly string[],
): AsyncGenerator<StoredRecord> {
  if (JSON.stringify(readDescription(await takeContainer(reader))) !== JSON.stringify(description))
    throw corrupt('table', 'it has changed since it was opened');
  yield* readRecords(reader, description, wanted);
}

/** The bytes of an encrypted table, in pieces of a size that is worth a write. */
export async function* tableBytes(
  description: Description,
  records: AsyncIterable<StoredRecord> | Iterable<StoredRecord>,
): AsyncGenerator<Uint8Array> {
  let waiting: Uint8Array[] = [writeDescription(description)];
  let waitingBytes = 0;
  let count = 0;
  for await (const record of records) {
    count++;
    for (const field of description.fields) {
      const bytes = record[field].toBytes();
      waiting.push(bytes);
      waitingBytes += bytes.length;
      if (waitingBytes < WRITE_BYTES) continue;
      yield concatBytes(...waiting);
      [waiting, waitingBytes] = [[], 0];
    }
  }
  invariant(count === description.records, 'a table got another number of records than it announced');
  yield concatBytes(...waiting);
}
