/** Excel workbooks. The samples were written by the programs that they are named after. */
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { read, readWithNotes, survey } from './reader.ts';
import { Workspace } from './workspace.ts';
import { workbook, zip } from './xlsx.ts';

const here = new Workspace();
const sample = (name) => readFileSync(new URL(`samples/${name}`, import.meta.url));
const refusal = (message, status = 3) => ({ status, message: expect.stringMatching(message) });

const ORDERS = [
  ['Zoë & <Co> 😀', 'two\nlines', 'Bo'],
  ['007', '02134', '90210'],
  [0.3, 1234.5, null],
  [1, 0, 1],
  ['2024-03-25', '1999-12-31', '1904-03-01'],
  [0.125, 0.5, 1],
  ['2024-03-25 10:30:15', '2024-03-26', '09:05:00'],
];

test.each(['openpyxl.xlsx', 'xlsxwriter-1904.xlsx', 'libreoffice.xlsx'])('%s', async (name) => {
  const { columns, notes } = await readWithNotes(sample(name));
  expect(columns).toEqual(ORDERS);
  expect(notes).toMatch(/header is on row 3.*Row 4, column 'share': a percentage/s);
});

const TITLED = [['Staff'], [], ['name', 'pay'], ['Al', 10.5], [], ['Bo ', 20], ['Cy', null], ['Total', 30.5]];

test.each([
  [TITLED, {}],
  [TITLED, { totals: 'skip' }],
  [TITLED, { totals: 'keep', columns: ['PAY'] }],
  [TITLED, { totals: 'skip', skip: 2 }],
  [TITLED, { totals: 'skip', skip: 3, header: false }],
  [TITLED, { skip: 9 }],
  [TITLED, { columns: ['age'] }],
  [[[], [null, 'a', 'b'], [null, 1, 'x', null, 'aside'], [null, 2, 'NA']], {}],
  [
    [
      ['land', 2024],
      ['x', 1],
    ],
    {},
  ],
  [
    [
      ['a', 'b'],
      [1, 2],
      ['a', 'b'],
    ],
    {},
  ],
  [
    [
      ['a', 'b'],
      ['12', "'007"],
      [13, '$5'],
    ],
    {},
  ],
  [
    [
      ['a', 'b'],
      [1, 1],
      ['#DIV/0!', '#N/A'],
    ],
    {},
  ],
  [[['a', 'b']], {}],
])('%j with %j is read as its CSV is', async (rows, options) => {
  const width = Math.max(...rows.map((row) => row.length));
  const csv = rows
    .map((row) => `${Array.from({ length: width }, (_, index) => row[index] ?? '')}\n`)
    .join('');
  const outcome = async (contents) =>
    JSON.stringify(await readWithNotes(contents, options).catch(({ message }) => message));
  const expected = (await outcome(csv)).replace(/Line(?= \d)/g, 'Row').replace(/line(?= \d)/g, 'row');
  expect(await outcome(workbook(rows))).toBe(expected);
});

test.each([
  [0.1 + 0.2, '0.3'],
  [1 / 3, '0.333333333333333'],
  [-123456789012345, '-123456789012345'],
  [{ xml: '<c><v>1.0000000000000001E-5</v></c>' }, '0.00001'],
  [{ value: 2134, format: '00000' }, '02134'],
  [{ value: 1.25, format: '0.0 "days"' }, '1.25'],
  [{ value: 1, format: 14 }, '1900-01-01'],
  [{ value: 59, format: 14 }, '1900-02-28'],
  [{ value: 61, format: 31 }, '1900-03-01'],
  [{ value: 2958465, format: '[$-F800]dddd, mmmm dd, yyyy' }, '9999-12-31'],
  [{ value: 45376.9999999999, format: 22 }, '2024-03-26'],
  [{ value: 45376 + 0.25 / 86400, format: 22 }, '2024-03-25 00:00:00.25'],
  [{ value: 1.5, format: '[h]:mm' }, '36:00:00'],
  [{ value: 1e300, format: 14 }, '1e+300'],
  [{ xml: '<c t="d"><v>2024-03-25T00:00:00Z</v></c>' }, '2024-03-25'],
  [{ xml: '<c t="e"><f>1/0</f><v>#DIV/0!</v></c>' }, '#DIV/0!'],
  [{ xml: '<c t="str"><f>""</f><v></v></c>' }, ''],
  [{ xml: '<x:c t="s"><x:v>0</x:v></x:c>' }, '東京'],
  ['a_x000D_b_x005F_x0041_&#128512;', 'a\rb_x0041_😀'],
])('the cell %j is %j', async (cell, text) => {
  const strings = '<si><r><t>東</t></r><r><t>京</t></r><rPh><t>トウキョウ</t></rPh></si>';
  const { table } = await survey(
    workbook(
      [
        ['a', 'b'],
        [cell, 1],
      ],
      { strings },
    ),
  );
  const rows = [];
  for await (const { cells } of table.rows()) rows.push(cells);
  expect(rows).toEqual([[text, '1']]);
});

test('a stored number is never taken for thousands, whatever the text beside it says', async () => {
  const apart = workbook([
    ['a', 'b'],
    [1.234, '2,5'],
  ]);
  expect(await read(apart)).toEqual([[1.234], [2.5]]);
  const mixed = workbook([['a'], ['2,5'], [1.234]]);
  await expect(read(mixed)).rejects.toMatchObject(refusal(/^Row 2, .* decimal mark differs/));
  expect(await read(mixed, { decimalMark: ',' })).toEqual([[2.5, 1.234]]);
});

test('text that would change as a number stays text, unless --number', async () => {
  const file = workbook([
    ['a', 'b'],
    ['07', '12E3'],
    [12, '5'],
  ]);
  expect(await read(file)).toEqual([
    ['07', '12'],
    ['12E3', '5'],
  ]);
  expect(await read(file, { number: ['a', 'b'] })).toEqual([
    [7, 12],
    [12000, 5],
  ]);
});

test('what a sheet does not show gets a note', async () => {
  const rows = [
    ['a'],
    '<row hidden="1"><c><v>1234567890123456789</v></c></row>',
    [{ xml: '<c><f>A2</f><v>0</v></c>' }],
  ];
  const { notes } = await readWithNotes(workbook(rows, { settings: '<calcPr fullCalcOnLoad="1"/>' }));
  expect(notes).toMatch(
    /^Row 2: rows that are hidden.*\nRow 2, .* 15 digits.*\nRow 3, .* formula has the value 0/,
  );
});

test('a formula with no value is refused, if its column is wanted', async () => {
  const file = sample('uncomputed.xlsx');
  await expect(read(file)).rejects.toMatchObject(
    refusal(/^Row 5, column 'amount': the formula has no stored value/),
  );
  expect(await read(file, { columns: ['zip'] })).toEqual([ORDERS[1]]);
});

test('a column that starts far down a sheet is left out, or refused if there is no header', async () => {
  const file = workbook([['a', 'b'], ...Array(300).fill(['x', 'y']), ['x', 'y', 'aside']]);
  expect((await readWithNotes(file)).notes).toBe('Columns with no name were left out.');
  await expect(read(file, { header: false })).rejects.toMatchObject(refusal(/^Row 302 has 3 cells/));
});

test('sheets', async () => {
  const sheets = { Blank: [[null]], 'Q1 sales': [['a'], [1]], Lists: [['b'], [2]] };
  await expect(read(workbook(sheets))).rejects.toMatchObject(
    refusal(/2 sheets with data: 'Q1 sales', 'Lists'\. .* --sheet/),
  );
  await expect(read(workbook(sheets), { sheet: 'Q2' })).rejects.toMatchObject(
    refusal(/no sheet 'Q2'.* 'Blank', 'Q1/),
  );
  expect(await read(workbook(sheets), { sheet: 'q1_sales' })).toEqual([[1]]);
  const hiding = workbook(sheets, { hidden: ['Lists'] });
  expect(await readWithNotes(hiding)).toEqual({
    columns: [[1]],
    notes: expect.stringMatching(/left out: 'Lists'/),
  });
  expect(await read(hiding, { sheet: 'Lists' })).toEqual([[2]]);
});

test.each([
  ['an OpenDocument file', zip({ 'content.xml': '' }), /OpenDocument/],
  ['a file of Numbers', zip({ 'Index/Document.iwa': '' }), /Apple's Numbers/],
  ['zipped CSV', zip({ 'a.csv': 'a\n1\n' }), /no workbook.* unpack it/],
  [
    'a compound file',
    Buffer.from('d0cf11e0a1b11ae10000', 'hex'),
    /has a password, or is in Excel's old format/,
  ],
  ['a web page', '<html>\n<table><tr><td>1', /XML or a web page/],
  ['half a workbook', sample('openpyxl.xlsx').subarray(0, 3000), /damaged or incomplete/],
  ['an empty workbook', workbook([]), /It is empty/],
  ['a string that is not there', workbook([['a'], [{ xml: '<c t="s"><v>7</v></c>' }]]), /damaged/],
  ['a column past the last', workbook([['a'], [{ xml: '<c r="ZZZZZZZ2"><v>7</v></c>' }]]), /damaged/],
  ['a lost character', workbook([['a'], ['Zo\ufffd']]), /^Row 2, column 'a': .* Mend it\.$/],
  ['rows out of order', workbook([['a'], [1], '<row r="2"><c><v>7</v></c></row>']), /damaged/],
  ['a cell with no end', workbook([['a'], ['x'.repeat(5e6)]]), /damaged/],
])('%s is refused', async (_, contents, message) => {
  await expect(read(contents)).rejects.toMatchObject(refusal(message));
});

test('a flag for another kind of file is refused', async () => {
  await expect(read('a\n1\n', { sheet: 'x' })).rejects.toMatchObject(refusal(/^--sheet is for workbooks/, 2));
  await expect(read(workbook([]), { delimiter: ';' })).rejects.toMatchObject(refusal(/is a workbook\.$/, 2));
});

test('a workbook with a changed byte is refused or read as before', async () => {
  const whole = sample('xlsxwriter-1904.xlsx');
  const changes = fc.tuple(fc.nat(whole.length - 1), fc.integer({ min: 1, max: 255 }));
  for (const [at, flips] of fc.sample(fc.noBias(changes), { seed: 1, numRuns: 60 })) {
    const bytes = Buffer.from(whole);
    bytes[at] ^= flips;
    expect([ORDERS, 3]).toContainEqual(await read(bytes).catch(({ status }) => status));
  }
});

test('the command encrypts a sheet', async () => {
  here.save('staff.xlsm', workbook({ Notes: [['see Pay']], Pay: TITLED }));
  await here.run('cipherloom keygen --insecure');
  await here.refuses('cipherloom encrypt staff.xlsm -o staff.enc', 3, /Choose one with --sheet/);
  await here.run('cipherloom encrypt staff.xlsm --sheet pay --totals skip -o staff.enc');
  expect(await here.run('cipherloom decrypt staff.enc')).toBe('name,pay\nAl,10.5\nBo,20\nCy,\n');
});
