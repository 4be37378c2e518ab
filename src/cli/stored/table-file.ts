/** Encrypted tables: a description, then ciphertexts. They are read and written a record at a time. */

import type { Column } from '../../columns/index.ts';
import { corrupt } from '../../format/container.ts';
import { takeContainer } from '../../format/stream.ts';
import {
  type Content,
  type Description,
  readDescription,
  rowsInRecord,
  writeDescription,
} from '../../format/table.ts';
import { loadScheme, type Outputs, type Storable } from '../../schemes/schemes.ts';
import { CipherloomError, invariant } from '../../support/errors.ts';
import { InputError, located, readFailure } from '../errors.ts';
import { openContainers, readTableHead, takeFollowing } from '../files/containers.ts';
import type { KeyFile } from '../files/objects.ts';

/** A ciphertext for each field. */
export type StoredRecord = Outputs;

const WRITE_BYTES = 2 ** 16;

const CONTENT_NAMES: Record<Content, string> = {
  columns: "columns for statistics, from 'cipherloom encrypt' without --circuit",
  filter: "a filter, from 'cipherloom filter'",
  statistics: "statistics, which 'cipherloom decrypt' shows",
  values: "a circuit's values, from 'cipherloom encrypt --circuit'",
};

export class TableFile {
  private constructor(
    readonly path: string,
    readonly description: Description,
  ) {}

  static async open(path: string): Promise<TableFile> {
    const bytes = await readTableHead(path);
    try {
      return new TableFile(path, readDescription(bytes));
    } catch (error) {
      throw located(path, error);
    }
  }

  expectContent(content: Content): this {
    const actual = this.description.content;
    if (actual === content) return this;
    throw new InputError(
      `${this.path} holds ${CONTENT_NAMES[actual]}. This needs ${CONTENT_NAMES[content]}.`,
    );
  }

  expectKey(key: KeyFile): this {
    const { keyId, scheme } = this.description;
    if (keyId === key.value.keyId && scheme === key.schemeName) return this;
    throw new CipherloomError(
      'KEY_MISMATCH',
      `${this.path} was encrypted under the ${scheme} key ${keyId}, but ${key.path} is the ${key.schemeName} key ` +
        `${key.value.keyId}. Use keys from one run of 'cipherloom keygen'.`,
    );
  }

  /** For a file whose fields and records follow from the rest of its description. */
  expectLayout(fields: readonly string[], records: number): void {
    const { description } = this;
    if (records === description.records && fields.join() === description.fields.join()) return;
    throw located(this.path, corrupt('table', 'its ciphertexts do not match its columns and rows'));
  }

  /** It throws, after the last record, if the file goes on. */
  async *records(): AsyncGenerator<StoredRecord> {
    const { fields, records, scheme } = this.description;
    const reader = await openContainers(this.path);
    try {
      const { Ciphertext } = await loadScheme(scheme);
      await takeContainer(reader);
      for (let record = 0; record < records; record++) {
        const entries: [string, Storable][] = [];
        for (const field of fields) entries.push([field, Ciphertext.fromBytes(await takeFollowing(reader))]);
        // A column of one row would go with any length, and so give a wrong answer where others give an error.
        const rows = scheme === 'columns' ? rowsInRecord(this.description, record) : undefined;
        if (rows !== undefined && entries.some(([, column]) => (column as Column).length !== rows))
          throw corrupt('table', 'a column in it has the wrong number of rows');
        yield Object.fromEntries(entries);
      }
      if (!(await reader.isAtEnd())) throw corrupt('table', 'it has more bytes after its last ciphertext');
    } catch (error) {
      throw readFailure(this.path, error);
    } finally {
      reader.close();
    }
  }

  /** Reads it all, so that damage is found before hours are spent on what precedes it. */
  async verify(): Promise<void> {
    for await (const _ of this.records());
  }
}

/** The bytes of an encrypted table, in pieces of a size that is worth a write. */
export async function* tableBytes(
  description: Description,
  records: AsyncIterable<StoredRecord> | Iterable<StoredRecord>,
): AsyncGenerator<Uint8Array> {
  let waiting = [writeDescription(description)];
  let waitingBytes = 0;
  let count = 0;
  for await (const record of records) {
    count++;
    for (const field of description.fields) {
      const bytes = record[field].toBytes();
      waiting.push(bytes);
      waitingBytes += bytes.length;
    }
    if (waitingBytes < WRITE_BYTES) continue;
    yield Buffer.concat(waiting);
    waiting = [];
    waitingBytes = 0;
  }
  invariant(count === description.records, 'a table got another number of records than it announced');
  yield Buffer.concat(waiting);
}
