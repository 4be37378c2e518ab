/** Encrypted tables in files. */
import { basename } from 'node:path';
import { corrupt } from '../../format/container.ts';
import { type Content, type Description, readDescription } from '../../format/table.ts';
import { type Records, rereadRecords, type StoredRecord } from '../../schemes/tables.ts';
import { CipherloomError } from '../../support/errors.ts';
import { InputError, located, readFailure } from '../errors.ts';
import { openContainers, readTableHead } from '../files/containers.ts';
import type { KeyFile } from '../files/objects.ts';

/** What a query calls the table in this file: its name up to the first dot. */
export const tableNameOf = (path: string): string => basename(path).replace(/(?<=.)\..*/s, '');

const CONTENT_NAMES: Record<Content, string> = {
  columns: "a table's columns, from 'cipherloom encrypt' without --circuit",
  filter: "a filter, from 'cipherloom filter'",
  statistics: "statistics, which 'cipherloom decrypt' shows",
  values: "a circuit's values, from 'cipherloom encrypt --circuit'",
  query: "a query, from 'cipherloom query'",
  answer: "a query's answer, which 'cipherloom decrypt' shows",
};

export class TableFile implements Records {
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
  async *records(fields?: readonly string[]): AsyncGenerator<StoredRecord> {
    const reader = await openContainers(this.path);
    try {
      yield* rereadRecords(reader, this.description, fields);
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
