/** Reads one column of numbers, with the reader of the `cipherloom` command. */
import { InputError } from '#internal/cli/errors';
import type { Decimal } from '#internal/cli/table/decimal';
import { openTable } from '#internal/cli/table/open';
import type { TableOptions } from '#internal/cli/table/source';
import { notANumber, surveyTable } from '#internal/cli/table/survey';

export interface Column {
  readonly name: string;
  readonly values: Decimal[];
  /** Cells that are empty or say NA. They are left out, and never read as zero. */
  readonly missing: number;
}

export async function readColumn(path: string, name: string, options: TableOptions = {}): Promise<Column> {
  const table = await openTable(path, { ...options, columns: [name] });
  const [profile] = (await surveyTable(table, options)).profiles;
  if (profile.example) throw new InputError(notANumber(profile.example, profile.name));
  const values: Decimal[] = [];
  for await (const { cells } of table.rows()) {
    const value = profile.numberIn(cells[0] as string);
    if (value) values.push(value);
  }
  if (values.length === 0) throw new InputError(`The column '${profile.name}' has no numbers in it.`);
  return { name: profile.name, values, missing: profile.missing };
}
