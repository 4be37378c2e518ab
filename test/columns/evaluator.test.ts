/** Circuits on encrypted columns, against BigInt. */
import { array, Column, circuit, concat, constant, fromBristol, plain, plan, sum } from 'cipherloom/columns';
import { describe, expect, test } from 'vitest';
import { LONG_SECONDS, SEED } from '../support/environment.ts';
import { edgeValues, seededRandom, typeInfo } from '../support/integers.ts';
import { named, OPERATIONS, operandTypes } from '../support/operations.ts';
import { randomCircuit } from './random-circuits.ts';
import { byRows, PART, randomColumn, rowsOf, useKeys } from './support.ts';

const keyed = useKeys();
const random = seededRandom(11);

const blend = circuit({ a: 'u8', b: 'u8' }, ({ a, b }) => ({ total: a.add(b), isLess: a.lt(b) }));
const blended = ({ a, b }) => ({ total: (a + b) % 256n, isLess: a < b });

/** Encrypts the values in parts of these lengths, and joins them. */
async function joined(type, values, lengths) {
  const rest = [...values];
  return concat(await Promise.all(lengths.map((length) => keyed.encrypt(type, rest.splice(0, length)))));
}

test.each(Object.entries(OPERATIONS))('%s, on every pair of edge values', async (name, operation) => {
  const info = typeInfo(name.length % 2 ? 'i6' : 'u6');
  const edges = edgeValues(info);
  const all = {
    a: rowsOf(PART, (row) => edges[row % edges.length]),
    b: rowsOf(PART, (row) => edges[Math.floor(row / edges.length) % edges.length]),
    flag: randomColumn('bool', PART, random),
    amount: rowsOf(PART, (row) => BigInt(row < 200 ? row % 13 : 4 * row)),
  };
  const columns = Object.fromEntries(operation.uses.map((use) => [use, all[use]]));
  const subject = circuit(operandTypes(info.type, operation.uses), (inputs) =>
    named(operation.build(inputs, info)),
  );
  expect(await keyed.compute(subject, columns)).toEqual(
    byRows(columns, (row) => named(operation.expect(row, info))),
  );
});

test('random circuits, on long columns and short', { timeout: 1000 * (LONG_SECONDS + 180) }, async () => {
  const end = performance.now() + 1000 * LONG_SECONDS;
  for (let number = 0; number < 6 || performance.now() < end; number++) {
    const own = seededRandom(SEED * 2 ** 32 + number);
    const {
      circuit: subject,
      expected,
      columnsOf,
    } = randomCircuit(own, { types: ['u2', 'i4', 'u6', 'i8'], steps: 10 });
    const columns = columnsOf(own.pick([PART, PART, 129, 40, 3]));
    expect(await keyed.compute(subject, columns), `circuit ${number}`).toEqual(byRows(columns, expected));
  }
});

describe('lengths', () => {
  test.each([1, 2, 3, 64, 65, 128, 129, PART - 1, PART + 1, 5 * PART + 70])('%i rows', async (length) => {
    const columns = { a: randomColumn('u8', length, random), b: randomColumn('u8', length, random) };
    expect(await keyed.compute(blend, columns)).toEqual(byRows(columns, blended));
  });

  test.each(['latency', 'throughput'])('a short column, for %s', async (goal) => {
    const columns = { a: randomColumn('u8', 20, random), b: randomColumn('u8', 20, random) };
    expect(await keyed.compute(blend, columns, { goal })).toEqual(byRows(columns, blended));
  });

  test('a column of one goes with any length, even if a run made it', async () => {
    const one = await keyed.evaluator.run(blend, {
      a: await keyed.encrypt('u8', [90]),
      b: await keyed.encrypt('u8', [9]),
    });
    for (const length of [7, 2 * PART + 30]) {
      const a = randomColumn('u8', length, random);
      const outputs = await keyed.evaluator.run(blend, { a: await keyed.encrypt('u8', a), b: one.total });
      expect(await keyed.decryptAll(outputs)).toEqual(byRows({ a, b: [99n] }, blended));
    }
  });

  test('a plain column gives the length when the encrypted ones have one row', async () => {
    const subject = circuit({ a: 'u8', b: plain('u8') }, ({ a, b }) => ({
      total: a.add(b),
      isLess: a.lt(b),
    }));
    const columns = { a: [77n], b: randomColumn('u8', PART + 2, random) };
    expect(await keyed.compute(subject, { ...columns, b: BigUint64Array.from(columns.b) })).toEqual(
      byRows(columns, blended),
    );
  });

  test('runAll takes sets of different lengths', async () => {
    const sets = [3, PART + 1, 3].map((length) => ({
      a: randomColumn('u8', length, random),
      b: randomColumn('u8', length, random),
    }));
    const inputs = await Promise.all(
      sets.map(async ({ a, b }) => ({ a: await keyed.encrypt('u8', a), b: await keyed.encrypt('u8', b) })),
    );
    const outputs = await keyed.evaluator.runAll(blend, inputs);
    expect(await Promise.all(outputs.map(keyed.decryptAll))).toEqual(
      sets.map((columns) => byRows(columns, blended)),
    );
  });
});

describe('concat', () => {
  test.each([
    ['alike', [100, 300, 1], [100, 300, 1]],
    ['at aligned rows', [128, 64, 64], [PART]],
    ['at odd rows, with a part of one', [3, 1, 296], [201, 99]],
  ])('columns that were joined %s', async (_, first, second) => {
    const length = first.reduce((all, each) => all + each);
    const columns = { a: randomColumn('u8', length, random), b: randomColumn('u8', length, random) };
    const [a, b] = [await joined('u8', columns.a, first), await joined('u8', columns.b, second)];
    expect([a.length, await keyed.decrypt(Column.fromBytes(a.toBytes()))]).toEqual([length, columns.a]);
    expect(await keyed.decryptAll(await keyed.evaluator.run(blend, { a, b }))).toEqual(
      byRows(columns, blended),
    );
  });

  test("fresh rows, a public key's and a run's join into one column", async () => {
    const publicKey = await keyed.clientKey.createPublicKey();
    const fresh = await keyed.encrypt('u8', [1, 2, 3]);
    const { total } = await keyed.evaluator.run(blend, { a: fresh, b: fresh });
    const a = concat([fresh, await publicKey.encrypt('u8', Uint8Array.of(250, 251)), total]);
    const outputs = await keyed.evaluator.run(blend, { a, b: await keyed.encrypt('u8', [10]) });
    expect(await keyed.decrypt(outputs.total)).toEqual([11n, 12n, 13n, 4n, 5n, 12n, 14n, 16n]);
    await publicKey.close();
  });
});

test('arrays in each row, with one plain array for all rows or one for each', async () => {
  const subject = circuit({ x: array('i4', 3), w: plain(array('i4', 3)) }, ({ x, w }) => ({
    dot: sum(x.map((value, index) => value.cast('i10').mul(w[index].cast('i10')))),
    signs: x.map((value) => value.lt(0)),
  }));
  const expected = ({ x, w }) => ({
    dot: x.reduce((all, value, index) => all + value * w[index], 0n),
    signs: x.map((value) => value < 0n),
  });
  const [x, w] = [0, 1].map(() => rowsOf(5, () => randomColumn('i4', 3, random)));
  expect(await keyed.compute(subject, { x, w })).toEqual(byRows({ x, w }, expected));
  expect(await keyed.compute(subject, { x, w: w[2] })).toEqual(byRows({ x, w: [w[2]] }, expected));
});

test.each([5, PART])('outputs that are inputs, constants or in the clear, on %i rows', async (length) => {
  const subject = circuit({ a: 'u6', b: 'u6', p: plain('u6') }, ({ a, b, p }) => ({
    same: a,
    nothing: a.sub(b),
    fixed: constant('i8', -3),
    clear: p.mul(p).add(1),
  }));
  const [a, p] = [0, 1].map(() => randomColumn('u6', length, random));
  const column = await keyed.encrypt('u6', a);
  const outputs = await keyed.evaluator.run(subject, { a: column, b: column, p });
  const expected = byRows({ a, p }, (row) => ({
    same: row.a,
    nothing: 0n,
    fixed: -3n,
    clear: (row.p * row.p + 1n) % 64n,
  }));
  expect(await keyed.decryptAll(outputs)).toEqual(expected);
  const again = await keyed.evaluator.run(subject, { a: outputs.clear, b: outputs.nothing, p: 2 });
  expect(await keyed.decrypt(again.nothing)).toEqual(expected.clear);
});

test('a circuit of gates', async () => {
  const adder = fromBristol(
    '5 8\n2 2 1\n1 2\n\n2 1 0 1 3 XOR\n2 1 0 1 4 AND\n2 1 3 2 5 AND\n2 1 3 2 6 XOR\n2 1 4 5 7 XOR',
  );
  const [first, second] = Object.keys(adder.inputs);
  const bits = rowsOf(PART, (row) => [1, 2, 4].map((bit) => (row & bit) > 0));
  const columns = { [first]: bits.map((row) => row.slice(0, 2)), [second]: bits.map((row) => row.slice(2)) };
  const [sums] = Object.values(await keyed.compute(adder, columns));
  expect(sums.map(([low, high]) => Number(low) + 2 * Number(high))).toEqual(
    bits.map((row) => row.filter(Boolean).length),
  );
});

test.each([PART, 2])('a circuit that takes several programs, on %i rows', async (length) => {
  const steps = 220;
  const subject = circuit({ x: 'u4', y: 'u4' }, ({ x, y }) => {
    const early = x.xor(y);
    let value = early;
    for (let step = 0; step < steps; step++)
      value = value
        .add(y)
        .lookup((own) => (5n * own + 3n) % 16n)
        .max(step % 7);
    return { early, late: value.add(early) };
  });
  expect(plan({ circuits: [subject], rows: length, insecure: true }).bootstraps).toBeGreaterThan(200);
  const columns = { x: randomColumn('u4', length, random), y: randomColumn('u4', length, random) };
  const expected = ({ x, y }) => {
    let value = Number(x ^ y);
    for (let step = 0; step < steps; step++)
      value = Math.max((5 * ((value + Number(y)) % 16) + 3) % 16, step % 7);
    return { early: x ^ y, late: (BigInt(value) + (x ^ y)) % 16n };
  };
  expect(await keyed.compute(subject, columns)).toEqual(byRows(columns, expected));
});

test('the widest and the narrowest values come back whole', async () => {
  for (const type of ['u2', 'i2', 'i34', 'u64', 'i64', 'u66', 'i2048']) {
    const values = edgeValues(typeInfo(type));
    expect(await keyed.decrypt(await keyed.encrypt(type, values))).toEqual(values);
    const numbers = values.map(Number).filter(Number.isSafeInteger);
    expect(await keyed.decrypt(await keyed.encrypt(type, numbers))).toEqual(numbers.map(BigInt));
  }
});

test('residents are inputs and outputs like any other', async () => {
  const { evaluator } = keyed;
  const subject = circuit({ a: 'u8', b: plain('u8') }, ({ a, b }) => ({ a: a.add(b) }));
  const [values, steps] = [0, 1].map(() => randomColumn('u8', PART + 9, random));
  let a = await evaluator.upload(await joined('u8', values, [PART, 9]));
  expect([a.type, a.length, await keyed.decrypt(await a.download())]).toEqual(['u8', PART + 9, values]);
  const b = await evaluator.upload(subject.inputs.b, steps);
  for (let round = 0; round < 2; round++) {
    const spent = a;
    ({ a } = await evaluator.run(subject, { a, b }, { resident: true }));
    spent.close();
    await expect(evaluator.run(subject, { a: spent, b })).rejects.toMatchObject({ code: 'CLOSED' });
  }
  const expected = values.map((value, row) => (value + 2n * steps[row]) % 256n);
  expect(await keyed.decrypt(await a.download())).toEqual(expected);
  expect(await keyed.decrypt(await evaluator.reduce('sum', a))).toEqual([
    expected.reduce((all, each) => all + each),
  ]);
});

test('a run can be cancelled half way, and the next one is right', async () => {
  const columns = { a: randomColumn('u8', 6 * PART, random), b: [5n] };
  const controller = new AbortController();
  const fractions = [];
  const onProgress = ({ fraction }) => {
    fractions.push(fraction);
    if (fraction > 0.2) controller.abort();
  };
  await expect(
    keyed.compute(blend, columns, { signal: controller.signal, onProgress }),
  ).rejects.toMatchObject({ code: 'ABORTED' });
  expect(fractions.at(-1)).toBeLessThan(0.6);
  expect(await keyed.compute(blend, columns)).toEqual(byRows(columns, blended));
});
