/** The plans that a device would run, on rows in the clear, against BigInt. */
import { array, at, circuit, constant, indexOf, plain, plan, sum } from 'cipherloom/columns';
import { describe, expect, test } from 'vitest';
import { LONG_SECONDS, SEED } from '../support/environment.ts';
import { allValues, edgeValues, randomValue, seededRandom, typeInfo } from '../support/integers.ts';
import { named, OPERATIONS, operandTypes } from '../support/operations.ts';
import { randomCircuit } from './random-circuits.ts';
import { planFor, STRATEGIES, simulate } from './simulate.ts';
import { rowsOf } from './support.ts';

const show = (values) =>
  JSON.stringify(values, (_, value) => (typeof value === 'bigint' ? `${value}` : value));

function check(subject, rows, expected) {
  for (const strategy of STRATEGIES) {
    for (const row of rows) {
      const [actual, wanted] = [simulate(subject, strategy, row), expected(row)];
      if (show(actual) !== show(wanted)) expect(actual, `${strategy} ${show(row)}`).toEqual(wanted);
    }
  }
  expect(rows.length).toBeGreaterThan(0);
}

function rowsFor(uses, info, random) {
  const values = info.bits <= 2 ? allValues(info) : edgeValues(info);
  const pairs = values.flatMap((a) =>
    (uses.includes('b') && info.bits <= 6 ? values : [random.pick(values)]).map((b) => [a, b]),
  );
  return [...pairs, ...rowsOf(6, () => [randomValue(info, random), randomValue(info, random)])].map(
    ([a, b]) => {
      const all = {
        a,
        b,
        flag: random.below(2) === 1,
        amount: BigInt(random.below(random.pick([info.bits + 2, 1024]))),
      };
      return Object.fromEntries(uses.map((name) => [name, all[name]]));
    },
  );
}

describe.each(Object.entries(OPERATIONS))('%s', (name, operation) => {
  const { uses } = operation;
  const random = seededRandom(name.length);

  test('on encrypted operands', () => {
    for (const info of ['u2', 'i2', 'u4', 'i6', 'u8', 'i16', 'u18'].map(typeInfo)) {
      const subject = circuit(operandTypes(info.type, uses), (inputs) =>
        named(operation.build(inputs, info)),
      );
      check(subject, rowsFor(uses, info, random), (row) => named(operation.expect(row, info)));
    }
  });

  test('with a plain operand, and with a constant', () => {
    const [info, last] = [typeInfo('i10'), uses.at(-1)];
    const { [last]: type, ...others } = operandTypes(info.type, uses);
    const rows = rowsFor(uses, info, random);
    const mixed = circuit({ ...others, [last]: plain(type) }, (inputs) =>
      named(operation.build(inputs, info)),
    );
    check(mixed, rows, (row) => named(operation.expect(row, info)));
    const fixed = { [last]: rows.findLast((row) => row[last])[last] };
    const folded = circuit(others, (inputs) =>
      named(operation.build({ ...inputs, [last]: constant(type, fixed[last]) }, info)),
    );
    check(folded, rows, (row) => named(operation.expect({ ...row, ...fixed }, info)));
  });
});

test.each(['u32', 'i64', 'u128', 'u256'])('products of %s, whose columns take several bins', (type) => {
  const [info, random] = [typeInfo(type), seededRandom(3)];
  const factor = info.max / 7n;
  const subject = circuit({ a: type, b: type }, ({ a, b }) => ({
    both: a.mul(b),
    square: a.mul(a),
    fixed: a.mul(factor),
  }));
  for (const { a, b } of [{ a: info.wrap(-1n), b: info.wrap(-1n) }, ...rowsFor(['a', 'b'], info, random)]) {
    const expected = { both: info.wrap(a * b), square: info.wrap(a * a), fixed: info.wrap(a * factor) };
    expect(simulate(subject, 'whole', { a, b })).toEqual(expected);
  }
});

test('tables, matches and lists', () => {
  const table = (value) => (value * value * 37n + (value >> 3n)) & 0xfffn;
  const pairs = rowsOf(30, (index) => [7 * index, 1000 - index]);
  const subject = circuit({ x: 'u8', list: array('u6', 5) }, ({ x, list }) => ({
    tabulated: x.lookup(table, 'u12'),
    matched: x.match(pairs, 'u10').value,
    picked: at(list, x.cast('u4')),
    place: indexOf(list, x.cast('u6')).index,
    total: sum(list),
  }));
  const list = [9n, 63n, 0n, 9n, 21n];
  check(
    subject,
    allValues(typeInfo('u8')).map((x) => ({ x, list })),
    ({ x }) => ({
      tabulated: table(x),
      matched: BigInt(pairs.find(([key]) => BigInt(key) === x)?.[1] ?? 0),
      picked: list[Number(x % 16n)] ?? 0n,
      place: BigInt(Math.max(0, list.indexOf(x % 64n))),
      total: 102n % 64n,
    }),
  );
});

test('random circuits', { timeout: 1000 * (LONG_SECONDS + 180) }, () => {
  const end = performance.now() + 1000 * LONG_SECONDS;
  for (let number = 0; number < 60 || performance.now() < end; number++) {
    const random = seededRandom(SEED * 2 ** 32 + number);
    const {
      circuit: subject,
      expected,
      columnsOf,
    } = randomCircuit(random, { types: ['u2', 'i4', 'u6', 'u8', 'i12', 'u20'], steps: 24 });
    const columns = Object.entries(columnsOf(6));
    const rows = rowsOf(6, (row) => Object.fromEntries(columns.map(([name, values]) => [name, values[row]])));
    try {
      check(subject, rows, expected);
    } catch (cause) {
      throw new Error(`Circuit ${number} failed.`, { cause });
    }
  }
});

describe('costs', () => {
  const costOf = (inputs, body, rows) => plan({ circuits: [circuit(inputs, body)], rows }).circuits[0];
  const transfer = ({ from, to, amount }) => {
    const moved = from.ge(amount).select(amount, 0);
    return { from: from.sub(moved), to: to.add(moved) };
  };
  const accounts = { from: 'u64', to: 'u64', amount: 'u64' };

  test.each([
    ['a table of four bits', { x: 'u4' }, ({ x }) => ({ y: x.lookup((value) => (value * value) % 16n) }), 1],
    ['a sum', { a: 'u32', b: 'u32' }, ({ a, b }) => ({ y: a.add(b) }), 8],
    ['a comparison', { a: 'u32', b: 'u32' }, ({ a, b }) => ({ y: a.lt(b) }), 8],
    ['a product', { a: 'u32', b: 'u32' }, ({ a, b }) => ({ y: a.mul(b) }), 50],
    ['a transfer', accounts, transfer, 65],
  ])('%s', (_, inputs, body, most) => {
    expect(costOf(inputs, body).bootstraps).toBeLessThanOrEqual(most);
  });

  test('gates on results are products', () => {
    const { bootstraps, products } = costOf({ a: 'u2', b: 'u2', c: 'u2' }, ({ a, b, c }) => ({
      y: a.eq(1).and(b.eq(2)).or(c.eq(3)),
    }));
    expect([bootstraps, products]).toEqual([3, 2]);
  });

  test('short columns share their bootstraps', () => {
    const [long, short] = [65_536, 100].map((rows) => costOf(accounts, transfer, rows).bootstraps);
    expect(short).toBeLessThan(long / 5);
  });

  test('a long chain of choices is refreshed as it goes, and its errors stay within their bound', () => {
    const chain = circuit({ x: 'u4', y: 'u4', flags: array('bool', 200) }, ({ x, y, flags }) => ({
      z: flags.reduce((value, flag, index) => flag.select(value.add(index % 16), y), x),
    }));
    const flags = rowsOf(200, (index) => index !== 190);
    check(chain, [{ x: 3n, y: 5n, flags }], () => ({
      z: BigInt(rowsOf(9, (index) => 191 + index).reduce((a, b) => a + b, 5) % 16),
    }));
    expect(planFor(chain, 'whole').errors[0]).toBeGreaterThan(0);
  });
});
