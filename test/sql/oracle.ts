/** DuckDB's answer to a query on the same rows, and how one of ours differs from it. */
import { inspect } from 'node:util';
import { DuckDBInstance } from '@duckdb/node-api';

const RELATIVE_ERROR = 1e-9;

export const quote = (text) => `'${text.replaceAll("'", "''")}'`;

/** The shortest digits of a number, with no exponent. */
const digitsOf = (cell) =>
  typeof cell === 'bigint'
    ? String(cell)
    : cell.toLocaleString('en-US', { useGrouping: false, maximumSignificantDigits: 21 });

/** A column's type, from its cells alone. `scale` is its count of decimals. One of only NULLs counts as integers. */
export function typeOfCells(cells) {
  const present = cells.filter((cell) => cell !== null);
  if (typeof present[0] === 'boolean') return { type: 'boolean' };
  if (typeof present[0] === 'string')
    return { type: present.every((cell) => /^\d{4}-\d\d-\d\d$/.test(cell)) ? 'date' : 'text' };
  const scales = present.map((cell) => digitsOf(cell).split('.')[1]?.length ?? 0);
  return { type: 'number', scale: Math.max(0, ...scales) };
}

/** DuckDB's widest type with that many decimals. */
export const wideType = (scale) => (scale === 0 ? 'HUGEINT' : `DECIMAL(38, ${scale})`);

const SETUP = `
  SET error_on_division_by_zero = false;
  SET ieee_floating_point_ops = false;
  -- Moving a list to zero keeps its variance, which doubles would lose if the values were large and close together.
  CREATE MACRO from_zero(xs) AS list_transform(xs, lambda x: x - list_min(xs));`;

export async function openOracle() {
  const instance = await DuckDBInstance.create(':memory:', { threads: '1', enable_external_access: 'false' });
  const connection = await instance.connect();
  await connection.run(SETUP);
  return {
    /** Takes `{ name: rows }`, in place of any earlier tables of those names. */
    async load(tables) {
      for (const [name, rows] of Object.entries(tables)) await connection.run(tableSql(name, rows));
    },
    async ask(sql) {
      const reader = await connection.runAndReadAll(sql).catch((cause) => {
        throw new Error(`DuckDB refused ${sql}`, { cause });
      });
      return {
        names: reader.columnNames(),
        types: reader.columnTypes().map(String),
        // Dates and decimals come as objects, which print exactly.
        rows: reader
          .getRows()
          .map((row) => row.map((cell) => (cell instanceof Object ? String(cell) : cell))),
      };
    },
    close() {
      connection.closeSync();
      instance.closeSync();
    },
  };
}

function tableSql(name, rows) {
  const names = Object.keys(rows[0]);
  const columns = names.map((column) => {
    const { type, scale } = typeOfCells(rows.map((row) => row[column]));
    return `"${column}" ${type === 'number' ? wideType(scale) : type}`;
  });
  const literal = (cell) =>
    cell === null
      ? 'NULL'
      : quote(['number', 'bigint'].includes(typeof cell) ? digitsOf(cell) : String(cell));
  const values = rows.map((row) => `(${names.map((column) => literal(row[column]))})`);
  return `CREATE OR REPLACE TABLE "${name}" (${columns}); INSERT INTO "${name}" VALUES ${values}`;
}

const trimZeros = (digits) => (digits.includes('.') ? digits.replace(/\.?0*$/, '') : digits);

function isSameCell(ours, theirs, type, decimals, slack) {
  if (ours === null || theirs === null) return ours === theirs;
  if (type.endsWith('INT') || type === 'INTEGER') return ours === BigInt(theirs);
  if (type === 'DOUBLE') {
    const value = decimals === 'string' && typeof ours === 'string' && ours !== '' ? Number(ours) : ours;
    return typeof value === 'number' && Math.abs(value - theirs) <= RELATIVE_ERROR * Math.abs(theirs) + slack;
  }
  if (!type.startsWith('DECIMAL')) return ours === theirs;
  // Rounding to no decimals gives DECIMAL(n, 0), which may as well be called an integer.
  if (typeof ours === 'bigint') return type.endsWith(',0)') && ours === BigInt(theirs);
  if (decimals === 'number') return ours === Number(theirs);
  return typeof ours === 'string' && trimZeros(ours) === trimZeros(theirs);
}

/**
 * How our rows differ from an answer of `ask`, or undefined if they do not. Unless `isOrdered`, they are multisets.
 * `slack` has an absolute error for each column in which DuckDB's doubles may cancel.
 */
export function difference(ours, { names, types, rows }, { isOrdered, decimals = 'number', slack = [] }) {
  if (ours.length !== rows.length) return `There are ${ours.length} rows, and DuckDB has ${rows.length}.`;
  const unmatched = [...rows];
  for (const [index, row] of ours.entries()) {
    if (inspect(Object.keys(row)) !== inspect(names)) return `Row ${index} should have the keys ${names}.`;
    const isSame = (theirs) =>
      names.every((name, at) => isSameCell(row[name], theirs[at], types[at], decimals, slack[at] ?? 0));
    const found = (isOrdered ? unmatched.slice(0, 1) : unmatched).findIndex(isSame);
    if (found < 0) return `Row ${index} is not DuckDB's${isOrdered ? ' at that place' : ''}: ${inspect(row)}`;
    unmatched.splice(found, 1);
  }
  return undefined;
}
