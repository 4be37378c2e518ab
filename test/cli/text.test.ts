/** The CSV that `decrypt` writes keeps text as text, for spreadsheets and for our own reader. */
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toCsv } from '#internal/cli/table/write';
import { read, survey } from './reader.ts';

async function written(names, rows) {
  let csv = '';
  for await (const piece of toCsv({ names, rows })) csv += piece;
  return csv;
}

const CONVERTED = [
  ...['50%', '$5', '5 €', 'R$ 5', '(5)', '5-', '1/2', '1 1/2', '007', '1e5', '.5', '１２', '1.2.3'],
  ...[
    '12:30',
    '12:30 PM',
    '5 p',
    '2024-01-05',
    '2024-01-05T10:30:00Z',
    '5.1.2024',
    'Jan 5',
    '5-Jan',
    'MARCH1',
    '2024年1月5日',
  ],
  ...[
    'TRUE',
    'false',
    'WAHR',
    '#N/A',
    '#DIV/0!',
    'NA',
    'null',
    '=1+1',
    '+a',
    '-a',
    '@a',
    '＝1',
    "'007",
    "''=a",
  ],
];
const PLAIN = ['Ana', 'May', 'B52', '5 apples', "'tis", "O'Brien", "'90s", '#1 fan'];

test.each(CONVERTED)('%s gets an apostrophe', async (text) => {
  const csv = await written(['x'], [['word'], [text]]);
  expect(csv).toBe(`x\nword\n'${text}\n`);
  expect(await read(csv)).toEqual([['word', text]]);
});

test('other text is written as it is', async () => {
  const texts = [...PLAIN, 'yes', 'none'];
  expect(
    await written(
      ['x'],
      texts.map((text) => [text]),
    ),
  ).toBe(`x\n${texts.join('\n')}\n`);
});

test('any table of text reads back the same', async () => {
  const pieces = [...CONVERTED, ...PLAIN, 'yes', 'none', '1,5', ...` \t\r\n",;|'-.[]{}5a`];
  const text = fc
    .array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 3 })
    .map((parts) => parts.join(''));
  const tables = fc.integer({ min: 1, max: 3 }).chain((width) => {
    const row = fc.array(text, { minLength: width, maxLength: width });
    return fc.tuple(row, fc.array(row, { minLength: 1, maxLength: 4 }));
  });
  const readsBack = fc.asyncProperty(tables, async ([starts, rows]) => {
    const names = starts.map((start, index) => `${start}${index}`);
    const csv = await written(names, rows);
    expect((await survey(csv)).table.names).toEqual(names);
    expect(await read(csv)).toEqual(names.map((_, index) => rows.map((row) => row[index])));
  });
  await fc.assert(readsBack, { seed: 1, numRuns: 300 });
});
