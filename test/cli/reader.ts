/** Calls the reader of tables directly, since a process for each case would take minutes. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { openTable } from '#internal/cli/table/open';
import { surveyTable } from '#internal/cli/table/survey';
import { temporaryFolder } from '../support/processes.ts';

export async function survey(contents, options = {}) {
  const path = join(temporaryFolder(), 'table');
  writeFileSync(path, contents);
  const table = await openTable(path, options);
  return { table, ...(await surveyTable(table, options)) };
}

/** Each column's cells, as numbers, text, and null for a missing one; and the notes, a line each. */
export async function readWithNotes(contents, options = {}) {
  const { table, profiles, notes } = await survey(contents, options);
  const columns = profiles.map(() => []);
  for await (const { cells } of table.rows()) {
    for (const [index, profile] of profiles.entries()) {
      const number = profile.numberIn(cells[index]);
      const value = number ? Number(`${number.units}e-${number.places}`) : profile.textIn(cells[index]);
      columns[index].push(profile.isMissing(cells[index]) ? null : value);
    }
  }
  expect(profiles.map(({ missing }) => missing)).toEqual(
    columns.map((cells) => cells.filter((cell) => cell === null).length),
  );
  return { columns, notes: notes.join('\n') };
}

export const read = async (contents, options) => (await readWithNotes(contents, options)).columns;
