/** A table's columns as the command line encrypts them, and decrypts them again. */

import type { StoredColumn } from '../../format/table.ts';
import type { Decrypter } from '../../schemes/schemes.ts';
import type { StoredRecord } from '../../schemes/tables.ts';
import type { Batch, Source } from '../../sql/tables/source.ts';
import { batchesOf } from '../../support/batches.ts';
import { remembered } from '../../support/caches.ts';
import { located } from '../errors.ts';
import type { TableFile } from '../stored/table-file.ts';
import type { Profile } from '../table/column.ts';
import type { Row, Table } from '../table/source.ts';
import type { Shown } from '../table/write.ts';
import { type Adapter, type Cells, partsByColumn } from './adapter.ts';
import { cellToInteger, changedWhileRead, integerToCell } from './cells.ts';

export function checkColumnsFile(adapter: Adapter, file: TableFile): void {
  const { description } = file.expectContent('columns');
  try {
    adapter.checkLayout(description);
  } catch (error) {
    throw located(file.path, error);
  }
}

function batchOf(
  rows: readonly Row[],
  columns: readonly StoredColumn[],
  profiles: readonly Profile[],
): Batch {
  return {
    rows: rows.length,
    cells(place) {
      const [profile, known] = [profiles[place], new Map<string, bigint | undefined>()];
      const cells = rows.map((row) => row.cells[place] as string);
      const values = cells.map((cell) =>
        remembered(known, cell, () => cellToInteger(cell, profile, columns[place])),
      );
      const { dates } = profile;
      const dayAt = (row: number): bigint => {
        const day = dates?.dayIn(cells[row]);
        if (day === undefined) throw changedWhileRead();
        return BigInt(day);
      };
      return {
        values,
        days: dates && values.map((value, row) => (value === undefined ? value : dayAt(row))),
      };
    },
  };
}

/** For a table that has been surveyed. */
export function sourceOf(
  table: Table,
  rows: number,
  columns: readonly StoredColumn[],
  profiles: readonly Profile[],
): Source {
  return {
    rows,
    columns: profiles.map(({ dates, dateDoubt, orderDoubt, wanted, missing }, place) => ({
      stored: columns[place],
      isDate: dates !== undefined,
      isEmpty: missing === rows,
      doubt: dateDoubt ?? orderDoubt,
      wanted,
    })),
    async *batches(size) {
      for await (const some of batchesOf(table.rows(), size)) yield batchOf(some, columns, profiles);
    },
  };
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
