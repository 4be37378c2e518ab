/** Rows of totals are not counted as data, and data is not lost for looking like them. A `/` is a line end. */
import { describe, expect, test } from 'vitest';
import { readWithNotes } from './reader.ts';

async function amounts(lines, totals) {
  const { columns, notes } = await readWithNotes(lines.replaceAll('/', '\n'), {
    columns: ['amount'],
    totals,
  });
  return { values: columns[0], notes };
}

describe.each([
  ['id,name,amount/1,Ana,10/2,Ben,20/,Total,30', 'Line 4', [10, 20], [30]],
  ['name,amount/Ana,10/Ben,20/Total (2 people),30', 'Line 4', [10, 20], [30]],
  ['name,amount/Ana,10/Ben,20/Sum,30', 'Line 4', [10, 20], [30]],
  ['name,amount/Ana,10/Ben,20/All staff,30', 'Line 4', [10, 20], [30]],
  ['name,amount/Ana,10/Ben,20/合計,30', 'Line 4', [10, 20], [30]],
  ['name,amount/Ana,10/Ben,20/Average,15', 'Line 4', [10, 20], [15]],
  ['name,amount/Ana,10/Ben,20/" TOTAL: ",30/Count,2', 'Line 4', [10, 20], [30, 2]],
  ['amount,name/10,Ana/20,Ben/30,Grand total', 'Line 4', [10, 20], [30]],
  ['id,name,amount/1,Ana,10/2,Ben,20/,Total,29', 'Line 4', [10, 20], [29]],
  ['name,year,amount/Ana,2024,1000.4/Ben,2024,2000.4/Sum,2024,3001', 'Line 4', [1000.4, 2000.4], [3001]],
  ['name;amount/A;1.500,00/B;900,50/Summe;2.400,50', 'Line 4', [1500, 900.5], [2400.5]],
  ['land,year,amount/N,2024,10/S,2024,20/Eindtotaal,2024,30', 'Line 4', [10, 20], [30]],
  ['name,amount/Ana,1/Ben,7/All,8', 'Line 4', [1, 7], [8]],
  ['name,amount,year/Ana,1,2024/Ben,70,2024/Total,71,2024', 'Line 4', [1, 70], [71]],
  ['name,amount/A,10/B,-10/Subtotal,0/C,5/D,7/Subtotal,12/Total,12', 'Line 4', [10, -10, 5, 7], [0, 12, 12]],
  ['name,cost,amount/Ana,$1.50,7/Ben,$2,9/Sum,$3.50,8', 'Line 4', [7, 9], [8]],
  [
    'team,amount/A,1/A,4/A Total,5/B,7/B Total,7/North Total,12/C,2/C,6/C Total,8/Total,20',
    'Line 4',
    [1, 4, 7, 2, 6],
    [5, 7, 12, 8, 20],
  ],
  [
    '[{"name":"Ana","amount":10},{"name":"Ben","amount":20},{"amount":30,"name":"Total"}]',
    'Record 3',
    [10, 20],
    [30],
  ],
])('%s', (lines, place, data, totals) => {
  test('is refused', () =>
    expect(amounts(lines)).rejects.toThrow(
      new RegExp(`^${place} looks like a row of totals.*--totals keep`),
    ));

  test('loses its totals on request, and says where they were', async () => {
    const { values, notes } = await amounts(lines, 'skip');
    expect(values).toEqual(data);
    expect(notes).toMatch(new RegExp(`^${place}.*skipped ${totals.length} rows? of totals`));
  });

  test('keeps them on request', async () =>
    expect((await amounts(lines, 'keep')).values.toSorted()).toEqual([...data, ...totals].toSorted()));
});

test('a firm called Total is never skipped on its name alone', async () => {
  const lines = 'firm,amount/Shell,10/Total,25/BP,3';
  for (const totals of [undefined, 'skip'])
    await expect(amounts(lines, totals)).rejects.toThrow(/^Line 3 .*--totals keep/);
  expect(await amounts(lines, 'keep')).toEqual({ values: [10, 25, 3], notes: '' });
});

test.each([
  ['name,amount/Ana,10/Ben,20/Cai,30', [10, 20, 30], /^$/],
  ['name,amount/Sumner,10/Summers,20/Totally,30', [10, 20, 30], /^$/],
  ['id,firm,amount/1,Shell,10/2,BP,20/3,Total,25', [10, 20, 25], /^Line 4: a row is labelled like totals/],
  ['firm,year,amount/Shell,2024,10/Total Energies,2024,25', [10, 25], /^Line 3: a row is labelled/],
  ['land,sex,amount/DE,Total,10/FR,Total,20/IT,Total,30', [10, 20, 30], /^Line 2: a row is labelled/],
  ['name,amount/Sum,30/Ana,10/Ben,20', [30, 10, 20], /^Line 2: a row is labelled/],
  ['name,amount/Ana,10/Ben,20/,30', [10, 20, 30], /^Line 4: a row with no label is the sum/],
  ['amount/10/20/5/35', [10, 20, 5, 35], /^Line 5: the last row is the sum/],
  ['land,year,amount/N,2024,10/S,2024,20/E,2024,45/Kokku,2024,75', [10, 20, 45, 75], /^Line 5: the last row/],
  ['land,amount,price/N,10,2/S,20,3/E,45,4/,75,3', [10, 20, 45, 75], /^Line 5: the last row/],
  ['land,amount/N,10/S,20/E,45/Kokku,75/Source: us,', [10, 20, 45, 75, null], /^Line 5: the last row/],
  [
    'land,amount/A,10/B,20/Kokku,30/C,5/D,7/Kokku,12',
    [10, 20, 30, 5, 7, 12],
    /^Line 4, line 7: a row is the sum/,
  ],
  ['team,name,amount/A,x,10/A,y,20/A,,30/B,z,5', [10, 20, 30, 5], /^Line 4: a row with no label/],
  ['land,amount/All regions,30/N,10/S,20', [30, 10, 20], /^Line 2: the first row is the sum/],
  ['land,amount/Estonia,75/N,10/S,20/E,45', [75, 10, 20, 45], /^Line 2: the first row is the sum/],
])('%s is read whole, with a note if it is in doubt', async (lines, values, note) =>
  expect(await amounts(lines)).toEqual({ values, notes: expect.stringMatching(note) }),
);

test.each([
  ['state,year,amount/good,2018,900/poor,2021,400/average,2019,610/good,2016,720', [900, 400, 610, 720]],
  ['grade,amount/average,2/good,5/poor,2/average,3/good,4', [2, 5, 2, 3, 4]],
  ['game,rating,stars,amount/Doom,Mature,2,60/Halo,Teen,3,40/Tetris,Everyone,5,10/Sum,,,110', [60, 40, 10]],
  ['film,amount/Total Recall,1/Up,4/Total Recall,5', [1, 4, 5]],
  ['film,stars,amount/Up,2,60/Big,3,40/Total Recall,5,10', [60, 40, 10]],
  ['id,review,amount/1,Nice,0/2,Broken,1/3,Fine,0/4,A total waste of money,1/5,All good,0', [0, 1, 0, 1, 0]],
  ['name,amount/A,10/B,20/Total,30/Average Joe Gym,77/C,5', [10, 20, 77, 5]],
])('--totals skip loses no data in %s', async (lines, values) =>
  expect((await amounts(lines, 'skip')).values).toEqual(values),
);
