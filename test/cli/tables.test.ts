/** Tables as people save them. This calls the reader directly, since a process for each case would take minutes. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openTable } from '#internal/cli/table/open';
import { surveyTable } from '#internal/cli/table/survey';
import { temporaryFolder } from '../support/processes.ts';

/** Each column's cells: numbers, text, and null for a missing one. */
async function read(contents, options = {}) {
  const path = join(temporaryFolder(), 'table');
  writeFileSync(path, contents);
  const table = await openTable(path, options);
  const { profiles } = await surveyTable(table, options);
  const columns = profiles.map(() => []);
  for await (const { cells } of table.rows()) {
    for (const [index, profile] of profiles.entries()) {
      const number = profile.numberIn(cells[index]);
      const value = number ? Number(`${number.units}e-${number.places}`) : cells[index];
      columns[index].push(profile.isMissing(cells[index]) ? null : value);
    }
  }
  expect(profiles.map(({ missing }) => missing)).toEqual(
    columns.map((cells) => cells.filter((cell) => cell === null).length),
  );
  return columns;
}

const CLEAN = 'name,body mass\nZoë,2.5\nAl,NA\nBo,-1200\n';
const NAMES = ['Zoë', 'Al', 'Bo'];
const MASSES = [2.5, null, -1200];

describe.each([
  ['clean', CLEAN],
  ['from Windows', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
  ['from an old Mac, with no last line end', CLEAN.replaceAll('\n', '\r').trimEnd()],
  ['in UTF-16 with tabs', Buffer.from(`\ufeff${CLEAN.replaceAll(',', '\t')}`, 'utf16le')],
  ['in big-endian UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le').swap16()],
  ['with semicolons and decimal commas', 'name;Body Mass\nZoë;2,5\nAl;\nBo;-1.200,0\n'],
  ['with a hint for Excel', 'sep=;\nname;body_mass\nZoë;2,5\nAl;#N/A\nBo;−1 200\n'],
  ['with quotes and thousands', '"name","body mass"\n"Zoë","2.50"\n"Al",""\n"Bo","-1,200.00"\n'],
  ['with a title and empty rows', 'Survey\n\nname, BODY  MASS \nZoë, 2.5\n,\n\nAl,null\nBo,-1.2e3\n\n'],
  [
    'with a padded title and empty columns',
    'Body mass,,\n,,\nname,body-mass,\nZoë,2.5,\nAl,n/a,\nBo,-1200,\n',
  ],
  ['in JSON', '[{"name":"Zoë","body mass":2.5},{"name":"Al"},{"name":"Bo","body mass":"-1200"}]'],
  [
    'in JSON Lines',
    '{"name":"Zoë","body mass":2.5}\n{"name":"Al","body mass":null}\n\n{"name":"Bo","body mass":-1200}',
  ],
])('a table %s', (_, contents) => {
  test('gives all its columns', async () => expect(await read(contents)).toEqual([NAMES, MASSES]));
  test('gives one by name', async () =>
    expect(await read(contents, { columns: ['body mass'] })).toEqual([MASSES]));
});

test.each([
  ['mass\n2,5\n3,25\n', {}, [[2.5, 3.25]]],
  ['a;b\n1.200;1\n', { decimalMark: ',' }, [[1200], [1]]],
  ['a;b\n1.200;1\n', { decimalMark: '.' }, [[1.2], [1]]],
  ['a,b\n1.200,1\n', {}, [[1.2], [1]]],
  ['2 rows\n1,2\n3,4\n', { skip: 1, header: false, columns: ['2'] }, [[2, 4]]],
  ['land,2023\nNA,7\n', { skip: 0, text: ['land'] }, [['NA'], [7]]],
  [
    'ok,dose\nYes,none\nFALSE,high\n',
    {},
    [
      [1, 0],
      ['none', 'high'],
    ],
  ],
  ['a,note\n1,"two\nlines, ""quoted"""\n', {}, [[1], ['two\nlines, "quoted"']]],
  [Buffer.from('name\nZoë\n', 'latin1'), { encoding: 'windows-1252' }, [['Zoë']]],
  [Buffer.from('größe,a\nZoë,1\n', 'latin1'), { columns: ['a'] }, [[1]]],
])('%j with %j is read', async (contents, options, columns) =>
  expect(await read(contents, options)).toEqual(columns),
);

test.each([
  ['id,mass\n1,"1,200"\n', /Line 2: the ',' in 1,200 may mark decimals or thousands, in the column 'mass'/],
  ['length\tmass\n2,5\t1.200\n', /Line 2: the '.' in 1.200/],
  ['id;mass\n1;1.200\n', /Line 2: the '.' in 1.200 .*--decimal-mark/],
  [
    'id;mass\n1;2,5\n2;2,25\n3;2.5\n',
    /Line 4: '2.5' in the column 'mass' is not a plain number such as 1234,5/,
  ],
  ['id,mass\n1,2\n\n2,3 kg\n', /Line 4: '3 kg' in the column 'mass'/],
  ['id,mass\n1,2\n2,2\n3,2,5\n', /Line 4 has 3 cells, but the header has 2/],
  ['id,mass\n1,2\n2,2\n3\n', /Line 4 has 1 cells/],
  ['id,mass\n1,2\n2,"3\n4,5\n', /quote opened after line 2 is never closed/],
  ['id,mass\n1,2\nTotal,2\n', /Line 3 looks like a row of totals/],
  ['mass,MASS\n1,2\n', /two columns named/],
  ['Al,2\nBo,3\n', /Line 1 should be the header, but holds the number 2.*--no-header/],
  ['name,mass\n1,Al,2\n2,Bo,3\n', /Line 2 should be the header/],
  ['id,mass\n', /no rows/],
  ['', /It is empty/],
  ['PK\x03\x04\0\0', /not text. Save a workbook as CSV/],
  [Buffer.from('name\nZoë\n', 'latin1'), /Line 2, column 'name': the text is not UTF-8/],
  ['[{"a":1},{"a":2', /Record 2 is not valid JSON/],
  ['[{"a":1},{"a":2}', /not valid JSON/],
  ['[{"a":1},7]', /Record 2 is not an object/],
  ['[{"a":{"b":1}}]', /Record 1, column 'a', holds an object/],
  ['{"a":[1,2]}', /Record 1, column 'a', holds a list/],
])('%j is refused', (contents, message) => expect(read(contents)).rejects.toThrow(message));
