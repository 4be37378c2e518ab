/** Reads one column of numbers, with the reader of the `cipherloom` command. */
import { InputError } from '#internal/cli/errors';
import { openTable } from '#internal/cli/table/open';
import type { TableOptions } from '#internal/cli/table/source';
import { surveyTable } from '#internal/cli/table/survey';
import type { Decimal } from '#internal/support/decimal';

export interface Column {
  readonly name: string;
  readonly values: Decimal[];
  /** Cells that are empty or say NA. They are left out, and never read as zero. */
  readonly missing: number;
  /** Whether 1.000 may be a thousand in this column. */
  readonly pointMayGroup: boolean;
  /** What the reader passed over or decided, for the user to check. */
  readonly notes: readonly string[];
}

export async function readColumn(path: string, name: string, options: TableOptions = {}): Promise<Column> {
  const table = await openTable(path, { ...options, columns: [name] });
  const { profiles, notes } = await surveyTable(table, { ...options, number: table.names });
  const [profile] = profiles;
  const values: Decimal[] = [];
  for await (const { cells } of table.rows()) {
    const value = profile.numberIn(cells[0] as string);
    if (value) values.push(value);
  }
  if (values.length === 0) throw new InputError(`The column '${profile.name}' has no numbers in it.`);
  return {
    name: profile.name,
    values,
    missing: profile.missing,
    pointMayGroup: profile.pointMayGroup,
    notes,
  };
}
