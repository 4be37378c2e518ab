/** A table as a model's inputs: a row is an input, and a column one of its elements. */
import { formatDecimal } from '../../support/decimal.ts';
import { shown } from '../../support/names.ts';
import { isListCell } from '../circuits/values.ts';
import { InputError } from '../errors.ts';
import { changedWhileRead } from '../statistics/cells.ts';
import { openTable } from '../table/open.ts';
import { columnFinder, type TableOptions } from '../table/source.ts';
import { surveyTable } from '../table/survey.ts';
import { counted } from '../terminal.ts';

export interface FeatureOptions extends TableOptions {
  readonly column?: string[];
  readonly ignore?: string[];
  readonly skipMissing?: boolean;
}

export interface Features {
  readonly names: readonly string[];
  /** The rows that are used, and those that were left out for a missing value. */
  readonly rows: number;
  readonly skipped: number;
  readonly notes: readonly string[];
  inputs(): AsyncIterable<{ readonly place: string; readonly values: Float64Array }>;
}

export const placeOf = (place: string, name: string): string => `${place}, column '${shown(name)}'`;

/** For a table whose columns are too many or too few. */
export function wrongColumns(names: readonly string[], fault: string): InputError {
  return new InputError(
    `${fault} The table gives ${counted(names.length, 'column')}: ${shown(names.join(', '), 400)}. Choose them with --column, or leave some out with --ignore.`,
  );
}

/** All but those that are ignored, and those with no number in them, such as a name or a class. */
async function numericColumns(path: string, options: FeatureOptions, notes: string[]): Promise<string[]> {
  const { names } = await openTable(path, options);
  const ignored = new Set(options.ignore?.map(columnFinder(names)));
  const columns = names.filter((_, index) => !ignored.has(index));
  const none = new InputError(`${path} has no column of numbers to use.`);
  if (columns.length === 0) throw none;
  const { rows, profiles } = await surveyTable(
    await openTable(path, { ...options, columns }),
    options,
    isListCell,
  );
  const isLeftOut = profiles.map(({ kind, missing }) => kind === 'text' || missing === rows);
  const leftOut = columns.filter((_, index) => isLeftOut[index]);
  if (leftOut.length === columns.length) throw none;
  if (leftOut.length > 0)
    notes.push(
      `Left out ${counted(leftOut.length, 'column')} with no numbers: ${shown(leftOut.join(', '), 400)}.`,
    );
  return columns.filter((_, index) => !isLeftOut[index]);
}

/** Without --column, the columns are those that `known` names, in its order. */
export async function openFeatures(
  path: string,
  options: FeatureOptions,
  known?: readonly string[],
): Promise<Features> {
  const notes: string[] = [];
  // A table with no header has only numbers for names.
  const areKnown = options.header !== false || known?.every((name) => /^\d+$/.test(name));
  const columns =
    options.column ?? (areKnown ? known : undefined) ?? (await numericColumns(path, options, notes));
  const table = await openTable(path, { ...options, columns });
  const { names } = table;
  const survey = await surveyTable(table, { ...options, number: names }, isListCell);

  async function* inputs(): ReturnType<Features['inputs']> {
    for await (const { place, cells } of table.rows()) {
      const list = cells.findIndex(isListCell);
      if (list >= 0)
        throw new InputError(
          `${placeOf(place, names[list])}, holds a list. A model takes a column for each number.`,
        );
      const gap = cells.findIndex((cell, index) => survey.profiles[index].isMissing(cell as string));
      if (gap >= 0 && options.skipMissing) continue;
      if (gap >= 0)
        throw new InputError(
          `${placeOf(place, names[gap])}: the value is missing. Fill in the gaps, or pass --skip-missing to leave their rows out.`,
        );
      const values = Float64Array.from(cells, (cell, index) => {
        const decimal = survey.profiles[index].numberIn(cell as string);
        if (!decimal) throw changedWhileRead();
        const value = Number(formatDecimal(decimal.units, decimal.places));
        if (Number.isFinite(Math.fround(value))) return value;
        throw new InputError(`${placeOf(place, names[index])}: the value is beyond the range of float32.`);
      });
      yield { place, values };
    }
  }
  let rows = 0;
  for await (const _ of inputs()) rows++;
  if (rows === 0) throw new InputError('Every row of the table has a missing value.');
  return { names, rows, skipped: survey.rows - rows, notes: [...survey.notes, ...notes], inputs };
}
