/** Dates as people write them. The answers come from `Date` and `Intl`, which the reader does not use to parse. */
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { survey } from './reader.ts';

const DAY_MS = 86_400_000;
const dayOf = (iso) => Date.parse(`${iso}T00:00:00Z`) / DAY_MS;

async function column(cells, options = {}) {
  const csv = `name,when\n${cells.map((cell) => `x,"${cell}"\n`).join('')}`;
  const { profiles, notes } = await survey(csv, options);
  const { dates, dateDoubt, kind } = profiles[1];
  expect(kind).toBe('text');
  const days = dates && cells.map((cell) => dates.dayIn(cell));
  return { days, dateDoubt, notes: notes.join('\n'), profile: profiles[1] };
}

test.each(
  `2024-03-25|2024/03/25|2024.3.25|2024. 03. 25.|25/03/2024|3/25/2024|25.03.2024|25. 3. 2024|25-03-2024|25 Mar 2024|25MAR2024
  March 25, 2024|Mar. 25 2024|25-Mar-2024|2024-Mar-25|25th March 2024|the 25th of March, 2024|March 25th, 2024|Mon, 25 Mar 2024
  Monday, March 25, 2024|Mon Mar 25 2024|Mon 25/03/2024|Montag, den 25. März 2024|25. Mrz. 2024|lundi 25 mars 2024
  lunes, 25 de marzo de 2024|2024年3月25日|2024-03-25 00:00:00|2024-03-25T00:00:00Z|2024-03-25T00:00:00.000+02:00
  3/25/2024 0:00|3/25/2024 12:00:00 AM|2024-03-25 00:00:00 UTC`.split(/\||\n +/),
)('%s is a date', async (cell) => {
  expect(await column([cell, ''])).toMatchObject({ days: [dayOf('2024-03-25'), undefined], notes: '' });
});

test.each([
  [['01/02/2024', '13/02/2024'], undefined, ['2024-02-01', '2024-02-13']],
  [['01/02/2024', '02/13/2024'], undefined, ['2024-01-02', '2024-02-13']],
  [['01/01/2024', '2/2/2024'], undefined, ['2024-01-01', '2024-02-02']],
  [['01/02/2024'], 'dmy', ['2024-02-01']],
  [['01/02/2024'], 'mdy', ['2024-01-02']],
  [['2024-01-02', '3 May 2024'], 'mdy', ['2024-01-02', '2024-05-03']],
  [['24/03/25', '99/12/31'], 'ymd', ['2024-03-25', '1999-12-31']],
  [['1.2.10'], 'dmy', ['2010-02-01']],
  [['0001-01-01', '31.12.9999', '29.02.2000'], undefined, ['0001-01-01', '9999-12-31', '2000-02-29']],
  [
    ['1er août 2024', '1º de mayo de 2024', "'2024-03-25"],
    undefined,
    ['2024-08-01', '2024-05-01', '2024-03-25'],
  ],
])('%j with the order %s', async (cells, dateOrder, expected) => {
  expect(await column(cells, { dateOrder })).toMatchObject({
    days: expected.map(dayOf),
    dateDoubt: undefined,
  });
});

test('years of two digits are those of a spreadsheet, with a note', async () => {
  const { days, notes } = await column(['25-Mar-24', '31/12/29', '01.01.30']);
  expect(days).toEqual(['2024-03-25', '2029-12-31', '1930-01-01'].map(dayOf));
  expect(notes).toMatch(/^Line 2, column 'when': a year of two digits .* --date-order ymd\.$/);
});

test.each([
  [
    ['01/01/2024', '01/02/2024'],
    undefined,
    /^Line 3, column 'when': .* --date-order dmy or --date-order mdy/,
  ],
  [['1/2/24'], undefined, /^Line 2, .* --date-order dmy or/],
  [['25/03/2024', '03/25/2024'], undefined, /^Line 3, .* month first, but that of line 2 .* --text\.$/],
  [['25/03/2024', '03/25/2024'], 'dmy', /no --date-order fits both/],
  [['01/02/2024', '03/25/2024'], 'dmy', /^Line 3, .* does not fit --date-order dmy/],
  [['01/02/2024'], 'ymd', /^Line 2, .* does not fit --date-order ymd/],
])('%j with the order %s is in doubt', async (cells, dateOrder, message) => {
  const { days, dateDoubt } = await column(cells, { dateOrder });
  expect(days).toBeUndefined();
  expect(dateDoubt).toMatch(message);
  expect(dateDoubt).not.toMatch(/\d\/\d/);
});

test.each([
  [['25/03/2024', '31/02/2024'], /^Line 3, .* no such date/],
  [['2024-02-29', '1900-02-29'], /^Line 3, .* no such date/],
  [['2024-02-29', '0000-01-01'], /^Line 3, .* no such date/],
  [['Tue, 25 Mar 2024'], /^Line 2, .* no such date/],
  [['99/12/31'], /^Line 2, .* --date-order ymd/],
  [['01/02/2024', 'soon', '01/03/2024'], /^Line 3, .* this one is not/],
  [['01/02/2024 00:00', '01/03/2024 12:00'], /^Line 3, .* time of day/],
  [['2024-03-25T00:00:00.001Z'], /^Line 2, .* time of day/],
  [['3/25/2024 12:00 PM'], /^Line 2, .* time of day/],
  [['1.2.10', '3.14.15'], /^Line 2, .* codes or dates/],
  [['10-11-12', '10-12-11'], /^Line 2, .* codes or dates/],
  [['10-11-4821'], /^Line 2, .* codes or dates/],
  [['1.2.3', '10-1-7'], /^$/],
  [['1.2.10', '1.2.11', '1.0.12', '1.3.0'], /^$/],
  [['20-45-77', '40-47-84', '10-11-12'], /^$/],
  [['March 2024', 'May', '2024-03-25'], /^$/],
])('%j stays plain text', async (cells, note) => {
  const { days, dateDoubt, notes } = await column(cells);
  expect([days, dateDoubt]).toEqual([undefined, undefined]);
  expect(notes).toMatch(note);
});

test('a column that a spreadsheet half converted gets a note', async () => {
  expect((await column(['2024-01-02', '25/03/2024'])).notes).toMatch(/^Line 3, .* swapped/);
  expect((await column(['2024-01-02', '25/03/2024', '2024-01-20'])).notes).toBe('');
});

test('dates are still text as written, and --text keeps them plain', async () => {
  const { profile } = await column(['25 Mar 2024', 'NA']);
  expect(profile).toMatchObject({ missing: 1, textBytes: 11 });
  expect([profile.textIn('25 Mar 2024'), profile.dates.dayIn('NA')]).toEqual(['25 Mar 2024', undefined]);
  for (const cell of ['01/02/2024', '2024-01-02']) {
    expect(await column([cell], { text: ['when'] })).toMatchObject({
      days: undefined,
      dateDoubt: undefined,
      notes: '',
    });
  }
});

test.each(['en-US', 'en-GB', 'de-DE', 'fr-FR', 'es-ES'])('any day as %s writes it', async (locale) => {
  const days = fc.sample(fc.integer({ min: dayOf('1000-01-01'), max: dayOf('9999-12-31') }), {
    seed: 1,
    numRuns: 200,
  });
  for (const style of [
    {},
    { dateStyle: 'medium' },
    { dateStyle: 'full' },
    { weekday: 'short', day: 'numeric', month: 'short', year: 'numeric' },
  ]) {
    const { format } = new Intl.DateTimeFormat(locale, { ...style, timeZone: 'UTC' });
    expect((await column(days.map((day) => format(day * DAY_MS)))).days).toEqual(days);
  }
});
