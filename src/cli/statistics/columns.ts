/** Encrypts a table's columns for the built-in statistics, and decrypts them again. */

import { fieldName, type StoredColumn } from '../../format/table.ts';
import type { Decrypter, EncryptingKey } from '../../schemes/schemes.ts';
import { batchesOf } from '../batches.ts';
import type { StoredRecord, TableFile } from '../stored/table-file.ts';
import type { Profile } from '../table/column.ts';
import type { Row } from '../table/source.ts';
import type { Shown } from '../table/write.ts';
import { type Adapter, type Cells, partsByColumn } from './adapter.ts';
import { cellToInteger, integerToCell } from './cells.ts';

const partsOf = ({ hasGaps }: StoredColumn): string[] => (hasGaps ? ['value', 'present'] : ['value']);

export function layoutOf(
  adapter: Adapter,
  columns: readonly StoredColumn[],
  rows: number,
): { fields: string[]; records: number } {
  return {
    fields: columns.flatMap((column, index) => partsOf(column).map((part) => fieldName(index, part))),
    records: Math.ceil(rows / adapter.rowsPerRecord),
  };
}

export function checkColumnsFile(adapter: Adapter, file: TableFile): void {
  const { columns, rows } = file.expectContent('columns').description;
  const { fields, records } = layoutOf(adapter, columns, rows);
  file.expectLayout(fields, records);
}

export async function* encryptColumns(
  adapter: Adapter,
  key: EncryptingKey,
  columns: readonly StoredColumn[],
  profiles: readonly Profile[],
  rows: AsyncIterable<Row>,
): AsyncGenerator<StoredRecord> {
  for await (const batch of batchesOf(rows, adapter.rowsPerRecord)) {
    const record: StoredRecord = {};
    for (const [index, column] of columns.entries()) {
      const cells = batch.map((row) => cellToInteger(row.cells[index] as string, profiles[index], column));
      const parts = await adapter.encrypt(key, column, cells);
      for (const [part, ciphertext] of Object.entries(parts)) record[fieldName(index, part)] = ciphertext;
    }
    yield record;
  }
}

export async function* decryptColumns(
  adapter: Adapter,
  key: Decrypter,
  { columns, rows }: { columns: readonly StoredColumn[]; rows: number },
  records: AsyncIterable<StoredRecord>,
): AsyncGenerator<Shown[]> {
  let left = rows;
  for await (const record of records) {
    const parts = partsByColumn(record, columns.length);
    const cells: Cells[] = [];
    for (const [index, column] of columns.entries()) {
      cells.push(await adapter.decrypt(key, column, parts[index]));
    }
    for (let row = 0; row < adapter.rowsPerRecord && left > 0; row++, left--) {
      yield columns.map((column, index) => integerToCell(cells[index][row], column));
    }
  }
}
