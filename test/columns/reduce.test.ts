/** Sums, counts and extremes over rows, against BigInt. */
import { array, Column, circuit, concat, plan } from 'cipherloom/columns';
import { describe, expect, test } from 'vitest';
import { unpack } from '../support/container.ts';
import { seededRandom, typeInfo } from '../support/integers.ts';
import { PART, randomColumn, rowsOf, useKeys } from './support.ts';

const keyed = useKeys();
const random = seededRandom(12);

const ANSWERS = {
  sum: (values) => values.reduce((total, value) => total + BigInt(value), 0n),
  count: (values) => BigInt(values.filter((value) => value !== false).length),
  min: (values, { max }) => values.reduce((least, value) => (value < least ? value : least), max),
  max: (values, { min }) => values.reduce((most, value) => (value > most ? value : most), min),
};

async function check(reductions, type, values, flags, column) {
  const options = flags ? { where: await keyed.encrypt('bool', flags) } : {};
  const length = Math.max(values.length, flags?.length ?? 1);
  const kept = rowsOf(length, (row) => values[row % values.length]).filter(
    (_, row) => flags?.[row % flags.length] ?? true,
  );
  const limits = type === 'bool' ? { min: false, max: true } : typeInfo(type);
  for (const reduction of reductions) {
    const result = await keyed.evaluator.reduce(
      reduction,
      column ?? (await keyed.encrypt(type, values)),
      options,
    );
    expect(await keyed.decrypt(result), reduction).toEqual([ANSWERS[reduction](kept, limits)]);
  }
}

const ALL = Object.keys(ANSWERS);

test.each([
  ['u8', 1],
  ['i6', 3],
  ['bool', 70],
  ['i4', PART],
  ['u2', 2 * PART + 5],
])('%s on %i rows, with a filter and without', async (type, length) => {
  const values = randomColumn(type, length, random);
  await check(ALL, type, values);
  await check(ALL, type, values, randomColumn('bool', length, random));
});

test.each(['u4', 'i4', 'i18'])(
  'a sum of %s never wraps, even if every row is at an end of the range',
  async (type) => {
    const { min, max } = typeInfo(type);
    for (const value of [min || 1n, max])
      await check(['sum'], type, Array(type === 'i18' ? PART : 35 * PART + 1).fill(value));
  },
);

test('if no row counts, the sum is 0 and the extremes are the far ends of the type', () =>
  check(ALL, 'i8', [5n, -7n, 100n], [false, false, false]));

test('the rows that only fill a part up do not count', async () => {
  await check(['max'], 'i4', Array(130).fill(-8n).with(129, -5n));
  await check(['min'], 'u4', Array(130).fill(15n).with(0, 9n));
});

test('a filter or a column of one goes with any length', async () => {
  await check(['sum', 'count'], 'u8', randomColumn('u8', 40, random), [true]);
  await check(['sum', 'max'], 'u8', [201n], randomColumn('bool', PART + 3, random));
});

test('a column that was joined from parts unlike those of its filter', async () => {
  const values = randomColumn('i8', 150, random);
  const column = concat([
    await keyed.encrypt('i8', values.slice(0, 11)),
    await keyed.encrypt('i8', values.slice(11)),
  ]);
  await check(['sum', 'min'], 'i8', values, randomColumn('bool', 150, random), column);
});

test('a result has its documented type, and feeds a later run', async () => {
  const column = await keyed.encrypt('u8', [200, 100, 30]);
  const [total, count, most] = await Promise.all(
    ['sum', 'count', 'max'].map((each) => keyed.evaluator.reduce(each, column)),
  );
  expect([total, count, most].map(({ type, length }) => [type, length])).toEqual([
    ['u40', 1],
    ['u32', 1],
    ['u8', 1],
  ]);
  const above = circuit({ x: 'u8', total: 'u40' }, (inputs) => ({
    y: inputs.x.cast('u12').mul(3).gt(inputs.total.cast('u12')),
  }));
  expect(await keyed.decrypt((await keyed.evaluator.run(above, { x: column, total })).y)).toEqual([
    true,
    false,
    false,
  ]);
});

test('a result holds the body of its one row and nothing else, so no partial result can be decrypted', async () => {
  const column = await keyed.encrypt('u8', randomColumn('u8', 200, random));
  for (const [reduction, blocks] of [
    ['sum', 10],
    ['max', 2],
  ]) {
    const result = await keyed.evaluator.reduce(reduction, column);
    expect(unpack(result.toBytes()).payload.length).toBe(4 * PART + 4 * blocks);
    // Nor does more of the body lie behind it in memory.
    const [{ body, mask }] = Column.open(result, 'It').parts[0].ciphertexts;
    expect([body.buffer.byteLength, mask.buffer.byteLength]).toEqual([4 * blocks, 4 * PART]);
  }
});

test('progress rises to its end, and a public key hides that two calls were the same', async () => {
  const [column, rerandomize] = [
    await keyed.encrypt('u4', [1, 2, 3, 4, 5]),
    await keyed.clientKey.createPublicKey(),
  ];
  const fractions = [];
  const first = await keyed.evaluator.reduce('sum', column, {
    rerandomize,
    onProgress: ({ fraction }) => fractions.push(fraction),
  });
  const second = await keyed.evaluator.reduce('sum', column, { rerandomize });
  expect([await keyed.decrypt(first), await keyed.decrypt(second)]).toEqual([[15n], [15n]]);
  expect(first.toBytes()).not.toEqual(second.toBytes());
  expect([fractions.at(-1), fractions.length > 2, fractions]).toEqual([
    1,
    true,
    fractions.toSorted((a, b) => a - b),
  ]);
  await rerandomize.close();
});

describe('many totals at once', () => {
  const randomRows = (type, length) =>
    type.kind
      ? rowsOf(length, () => randomRows(type.element, type.length))
      : randomColumn(type, length, random);

  /** A column with its values. `cuts` are the rows at which it is joined from pieces. */
  async function made(type, length, cuts = []) {
    const rows = randomRows(type, length);
    const pieces = [0, ...cuts].map((start, index) => keyed.encrypt(type, rows.slice(start, cuts[index])));
    return { type, rows, column: concat(await Promise.all(pieces)) };
  }

  const elementOf = ({ type, rows }, index) => ({ type: type.element, rows: rows.map((row) => row[index]) });

  function answerOf(reduction, values, flags = { type: 'bool', rows: [true] }) {
    if (flags.type.kind)
      return rowsOf(flags.type.length, (at) => answerOf(reduction, values, elementOf(flags, at)));
    if (values.type.kind)
      return rowsOf(values.type.length, (at) => answerOf(reduction, elementOf(values, at), flags));
    const kept = rowsOf(
      Math.max(values.rows.length, flags.rows.length),
      (row) => values.rows[row % values.rows.length],
    ).filter((_, row) => flags.rows[row % flags.rows.length]);
    return ANSWERS[reduction](
      kept,
      values.type === 'bool' ? { min: false, max: true } : typeInfo(values.type),
    );
  }

  async function checkAll(terms) {
    const results = await keyed.evaluator.reduceAll(
      terms.map(([reduction, values, flags]) => ({ reduction, column: values.column, where: flags?.column })),
    );
    expect(await Promise.all(results.map(keyed.decrypt))).toEqual(terms.map((term) => [answerOf(...term)]));
    return results;
  }

  test.each([1, 11, 2 * PART + 37])('terms of every kind share columns of %i rows', async (length) => {
    const [groups, flag, x] = await Promise.all(
      [array('bool', 2), 'bool', 'i6'].map((type) => made(type, length)),
    );
    await checkAll([
      ['max', x, flag],
      ['sum', x, groups],
      ['count', x, groups],
      ['count', groups],
      ['count', groups, groups],
      ['min', x],
      ['sum', x],
      ['count', x],
      ['sum', x, groups],
    ]);
  });

  test("a result's lengths are the filter's and then the column's, and it holds its totals alone", async () => {
    const [groups, x] = [await made(array(array('bool', 1), 3), 4), await made(array('u4', 2), 4)];
    const results = await checkAll(Object.keys(ANSWERS).map((reduction) => [reduction, x, groups]));
    expect(results.map(({ type }) => type)).toEqual(
      ['u36', 'u32', 'u4', 'u4'].map((type) => array(array(array(type, 2), 1), 3)),
    );
    const bodiesOf = (result) =>
      Column.open(result, 'It').parts[0].ciphertexts.map(({ body }) => body.buffer.byteLength);
    expect(results.map(bodiesOf)).toEqual([9, 8, 1, 1].map((blocks) => [4 * 6 * blocks]));
    const alone = await keyed.evaluator.reduce('sum', x.column, { where: groups.column });
    expect(await keyed.decrypt(alone)).toEqual(await keyed.decrypt(results[0]));
  });

  test('columns of one row, residents, and columns that were joined from unlike pieces', async () => {
    const [groups, x] = [await made(array('bool', 2), 13, [8]), await made('u4', 13, [3, 12])];
    const [one, oneGroup] = [await made('i4', 1), await made(array('bool', 2), 1)];
    await using resident = await keyed.evaluator.upload(groups.column);
    await checkAll([
      ['sum', one],
      ['count', one, oneGroup],
      ['sum', one, groups],
      ['count', x, oneGroup],
      ['sum', x, { ...groups, column: resident }],
      ['min', x],
    ]);
  });

  test('more totals than go through the column at once', async () => {
    const [groups, x, y] = await Promise.all([array('bool', 45), 'u8', 'i6'].map((type) => made(type, 2)));
    await checkAll([
      ['sum', x, groups],
      ['sum', y, groups],
    ]);
  });

  test('plan counts a shared filter once, and adds reductions to circuits', () => {
    const rows = 1_000_000;
    const [where, types] = [array('bool', 6), ['u8', 'u24', 'i34', 'i44', 'u8']];
    const reductions = types.map((type) => ({ reduction: 'sum', type, where }));
    const together = plan({ reductions, rows });
    const apart = types.map((type) =>
      plan({ reductions: [{ reduction: 'sum', type, where: 'bool' }], rows }),
    );
    // Each of the 36 input blocks needs a bootstrap in each of the 16 parts.
    expect(together.bootstraps).toBeGreaterThan(36 * 16);
    expect(together.work).toBeGreaterThan(together.bootstraps);
    expect(together.work).toBeLessThan(2 * apart.reduce((sum, { work }) => sum + work, 0));

    const circuits = [circuit({ a: 'u8' }, ({ a }) => ({ b: a.mul(a) }))];
    const [alone, both] = [plan({ circuits, rows }), plan({ circuits, reductions, rows })];
    for (const field of ['lookups', 'bootstraps', 'work'])
      expect(both[field], field).toBeCloseTo(alone[field] + together[field]);
    expect(alone.work).toBeGreaterThan(0.8 * alone.bootstraps);
  });

  test('on a short column, the totals of nine groups take no more bootstraps than one sum', () => {
    const bootstrapsOf = (where, terms) =>
      plan({ rows: 344, reductions: terms.map(([reduction, type]) => ({ reduction, type, where })) })
        .bootstraps;
    const terms = [
      ['sum', 'u16'],
      ['count', 'u16'],
      ['count', 'bool'],
    ];
    expect(bootstrapsOf(array('bool', 9), terms)).toBeLessThanOrEqual(
      bootstrapsOf('bool', terms.slice(0, 1)),
    );
  });
});
