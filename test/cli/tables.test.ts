/** Tables as people save them. This calls the reader directly, since a process for each case would take minutes. */
import { describe, expect, test } from 'vitest';
import { read, readWithNotes } from './reader.ts';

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
  [Buffer.from('name\n\x80 \x93x\x94\n', 'latin1'), { encoding: 'windows-1252' }, [['€ “x”']]],
  [Buffer.from('name\n\x93\xfa\x96\x7b\n', 'latin1'), { encoding: 'shift_jis' }, [['日本']]],
  [Buffer.from('name\nZoë\n', 'utf16le'), { encoding: 'utf-16le' }, [['Zoë']]],
  ['\ufeffname\nZoë\n', { encoding: 'windows-1252' }, [['Zoë']]],
  ['\ufeffname\nZoë\n', { encoding: 'utf-8-sig' }, [['Zoë']]],
  ['page\n<meta charset=koi8-r>Zoë\n', {}, [['<meta charset=koi8-r>Zoë']]],
  ['genres\nAction|Comedy\nDrama|War\n', { delimiter: '\0' }, [['Action|Comedy', 'Drama|War']]],
  ['Name\nSmith, Ann\nLee, Bob\n', { columns: ['name'] }, [['Smith, Ann', 'Lee, Bob']]],
  ['Staff\nname,team\nAnn,ops\n', { skip: 1 }, [['Ann'], ['ops']]],
  ['Staff\n\nname,team\nAnn,ops\n', {}, [['Ann'], ['ops']]],
  ['a,"b|c"\nx,"y|z"\n', {}, [['x'], ['y|z']]],
  ['"item";"price, EUR"\n"Screen 24""";"199,00"\n', {}, [['Screen 24"'], [199]]],
  ['Staff,\nname,team\nAnn,ops\n', {}, [['Ann'], ['ops']]],
  [
    'name,city\nAnn,Paris,\nBob,Rome,\n',
    {},
    [
      ['Ann', 'Bob'],
      ['Paris', 'Rome'],
    ],
  ],
  [
    'a,b\n" x "," 1 "\n y ," "\n',
    {},
    [
      [' x ', 'y'],
      [1, null],
    ],
  ],
  ['[{"a":" x ","b":" 1 "}]', {}, [[' x '], [1]]],
  ['[{"a":"1,234","b":1.234}]', { decimalMark: ',' }, [[1.234], [1.234]]],
  ["a\n'007\n'tis\n'5'\n", {}, [['007', "'tis", "'5'"]]],
  ["a\n'007\n", { keepApostrophes: true }, [["'007"]]],
  [
    'a,b,c\n007,+14155550100,"$1,200.50"\n12,+3,-$3\n',
    { number: ['a', 'b', 'c'] },
    [
      [7, 12],
      [14155550100, 3],
      [1200.5, -3],
    ],
  ],
  [
    'a;b\n(10);12,5 %\n3,5-;0\n1.200,50 €;-1%\n',
    { number: ['a', 'b'] },
    [
      [-10, -3.5, 1200.5],
      [12.5, 0, -1],
    ],
  ],
  [Buffer.from('größe,a\nZoë,1\n', 'latin1'), { columns: ['a'] }, [[1]]],
])('%j with %j is read', async (contents, options, columns) =>
  expect(await read(contents, options)).toEqual(columns),
);

test.each([
  ['id,mass\n1,"1,200"\n', /Line 2, column 'mass': the ',' may mark decimals or thousands/],
  ['length\tmass\n2,5\t1.200\n', /Line 2, column 'mass': the '.' may/],
  ['id;mass\n1;1.200\n', /Line 2, column 'mass': the '.' may .*--decimal-mark/],
  ['id;mass\n1;2,5\n2;2,25\n3;2.5\n', /Line 4, column 'mass': .* such as 1234,5. Its decimal mark differs/],
  ['id,mass\n1,2\n\n2,3 kg\n', /Line 4, column 'mass': .*a unit/],
  ['id,mass\n1,2\n2,2\n3,2,5\n', /Line 4 has 3 cells, but the header has 2/],
  ['id,mass\n1,2\n2,2\n3\n', /Line 4 has 1 cell,/],
  ['id,mass\n1,2\n2,"3\n4,5\n', /a quote in the row that starts on line 3 is never closed/],
  ['id,mass\n1,2\nTotal,2\n', /Line 3 looks like a row of totals/],
  ['mass,MASS\n1,2\n', /two columns named/],
  ['Al,2\nBo,3\n', /Line 1 should be the header, but its cell 2 is a number.*--no-header/],
  ['name,mass\n1,Al,2\n2,Bo,3\n', /Line 2 should be the header/],
  ['genres\nAction|Comedy\nDrama|War\n', /line 1, or on line 2.*--skip 1.*hold '\|', pass --delimiter none/],
  ['genres\nDrama\nAction|Comedy\nDrama|War\nWar|Epic\n', /line 1, or on line 3/],
  ['Name\nSmith, Ann\nLee, Bob\n', /hold ',', pass --delimiter none/],
  ['Name\n\nSmith, Ann\n\nLee, Bob\n', /--delimiter none/],
  ['City\nBoston, 02134\nAustin, 73301\n', /--no-header.*--delimiter none/],
  ['name,city\nAnn,Paris,FR\nBob,Rome,IT\n', /line 1, or on line 2.*give every column a name/],
  ['id,mass\n1\n2\n5\n3,4\n', /Line 2 has fewer cells than the header/],
  ['a,b\nx,y\na,b\nz,w\n', /Line 3 repeats the header/],
  ['a,b\r\n"x\r\ny",1\r\nz,one\r\nw,2\r\n', /Line 4, column 'b'/],
  ['a,b\n"x" y,1\n', /line 2, a cell goes on after its closing quote/],
  ['name,"Best" price\nAna,10\nBen,20\n', /line 1, a cell goes on after its closing quote, if ',' is/],
  [
    'id\tname\tcity, state\n1\t"Big" Joe\tRome, GA\n2\tBob\tTroy, NY\n',
    /line 2, a cell goes on .* if tab is/,
  ],
  ['a\n1\n#DIV/0!\n', /Line 3.*a spreadsheet's error/],
  ['a\n10\n(5)\n', /Line 3.*--number reads/],
  ['[{"a":1.234},{"a":"2,5"}]', /Record 2, column 'a'/],
  ['[{"a":"x\\u0000"}]', /Record 1, column 'a': the text ends in a NUL/],
  ['id,mass\n', /no rows/],
  ['', /It is empty/],
  ['PK\x03\x04\0\0', /damaged or incomplete workbook/],
  ['a\n\0', /Line 2 holds a NUL byte, .* is not text/],
  [Buffer.from('name\nZoë\n', 'latin1'), /Line 2, column 'name': the text is not UTF-8/],
  ['[{"a":1},{"a":2', /Record 2 is not valid JSON/],
  ['[{"a":1},{"a":2}', /not valid JSON/],
  ['[{"a":1},7]', /Record 2 is not an object/],
  ['[{"a":{"b":1}}]', /Record 1, column 'a', holds an object/],
  ['{"a":[1,2]}', /Record 1, column 'a', holds a list/],
])('%j is refused', (contents, message) => expect(read(contents)).rejects.toThrow(message));

test.each([
  ['zip\n02134\n90210\n', [['02134', '90210']], /^Line 2, column 'zip': .*read as text.*--number/],
  ['phone\n+14155550100\n', [['+14155550100']], /read as text/],
  ['[{"zip":"02134","phone":"+14155550100"}]', [['02134'], ['+14155550100']], /^Record 1.*1 more column/],
  ['month\n01\n12\n', [[1, 12]], /^Line 2, column 'month': .*no leading zero.*--text/],
  ['code\n+44\n+1\n', [[44, 1]], /no leading zero or plus/],
  ['change\n+15000000\n-3\n', [[15000000, -3]], /^$/],
  ['a,b,c\n$10.50,10%,(10)\n', [['$10.50'], ['10%'], ['(10)']], /2 more columns.*--number/],
  [
    'team,amount\nsales,10\n",20\n",30\nops,50\n',
    [
      ['sales', ',20\n', 'ops'],
      [10, 30, 50],
    ],
    /^Lines 3 to 4: a quoted cell spans lines/,
  ],
  [
    'a\tb\n1.200\tx\n900\ty\n',
    [
      [1.2, 900],
      ['x', 'y'],
    ],
    /decimal point.*--decimal-mark comma/,
  ],
  ['id\n12E3\n4521\n', [[12000, 4521]], /^Line 2, column 'id': .*an exponent.*--text/],
  ['Ana,$10.50\nBen,$20\n', [['Ben'], ['$20']], /^Line 1 was taken as the header.*--no-header/],
  ['land\nNA\nDE\n', [[null, 'DE']], /^Line 2, column 'land': .*missing value. --text/],
  ['a,b|c\nx,y|z\n', [['x,y'], ['z']], /taken to be '\|', but ',' fits too/],
  ['[{"a":1},{"a":2,"b":[],"a":3}]', [[1, 3]], /^Record 2: a key is written twice/, { columns: ['a'] }],
])('%j is read, and what might be wrong is said', async (contents, columns, note, options = {}) =>
  expect(await readWithNotes(contents, options)).toEqual({ columns, notes: expect.stringMatching(note) }),
);

test('a stray quote is reported in a column that was not chosen', async () => {
  const { notes } = await readWithNotes('team,amount\nsales,10\n",20\n",30\n', { columns: ['amount'] });
  expect(notes).toMatch(/^Lines 3 to 4/);
});

test.each([
  ['a\n$1\n€2\n', /Line 3, column 'a': the amount is in another unit than that of line 2/],
  ['a\n10%\n0.2\n', /Line 3.*another unit/],
  ['a\n1.5 M€\n900000\n', /Line 2.*not a plain number/],
  ['a\n$1\n2 K$\n', /Line 3.*not a plain number/],
  ['a\n10$50\n', /Line 2.*not a plain number/],
  ['a\n(-5)\n', /Line 2.*not a plain number/],
])('%j is refused as amounts', (contents, message) =>
  expect(read(contents, { number: ['a'] })).rejects.toThrow(message),
);

test("a title that has a column's name is not taken for the header", async () => {
  const contents = 'Salary, 2024\nteam,salary\nx,10\ny,20\n';
  await expect(read(contents, { columns: ['salary'] })).rejects.toThrow(/on line 1 or on line 2.*--skip 1/);
  expect(await read(contents, { columns: ['salary'], skip: 1 })).toEqual([[10, 20]]);
});

test('an unknown encoding is refused', () =>
  expect(read('a\n1\n', { encoding: 'latin-99' })).rejects.toThrow(/'latin-99' is not an encoding/));

test('a header may be longer than the sample in which the layout is sought', async () => {
  const names = Array.from({ length: 1200 }, (_, index) => `${'n'.repeat(1000)}${index}`);
  const values = names.map((_, index) => index);
  expect(await read(`${names}\n${values}\n`)).toEqual(values.map((value) => [value]));
});
