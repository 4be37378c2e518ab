/** Tables of numbers for the examples. `pumps.csv` is made up: readings from 60 pumps, and whether each failed. */
import { readFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';

const OWN_TABLE = new URL('../../../examples/support/pumps.csv', import.meta.url);

/** The rows of a CSV file, without its first line. */
export function readRows(path: string | URL = OWN_TABLE): number[][] {
  const rows: string[][] = parse(readFileSync(path), { bom: true, from_line: 2, skip_empty_lines: true });
  return rows.map((cells, row) =>
    cells.map((cell, column) => {
      if (cell.trim() !== '' && Number.isFinite(Number(cell))) return Number(cell);
      throw new Error(
        `Row ${row + 1}, column ${column} is not a number. The cipherloom command reads untidy tables.`,
      );
    }),
  );
}

/** A range is public, so it should say little about the data: here, only the power of ten that holds it. */
export function roundRange(values: readonly number[]): [number, number] {
  const bound =
    10 ** Math.ceil(Math.log10(values.reduce((most, value) => Math.max(most, Math.abs(value)), 1)));
  return [values.some((value) => value < 0) ? -bound : 0, bound];
}
