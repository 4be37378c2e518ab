/** Every operation through `simulate`, which runs the plan that a device would and checks its bounds. */
import { circuit, constant, plain } from 'cipherloom/tfhe';
import { describe, expect, test } from 'vitest';
import { allValues, edgeValues, randomValue, seededRandom, typeInfo } from '../support/integers.ts';
import { named, OPERATIONS, operandTypes } from '../support/operations.ts';

const GOALS = ['throughput', 'latency'];
const both = (widths) => widths.flatMap((bits) => [typeInfo(`u${bits}`), typeInfo(`i${bits}`)]);
const show = (values) =>
  JSON.stringify(values, (_, value) => (typeof value === 'bigint' ? `${value}` : value));

function combinations(choices) {
  return Object.entries(choices).reduce(
    (rows, [name, values]) => rows.flatMap((row) => values.map((value) => ({ ...row, [name]: value }))),
    [{}],
  );
}

const only = (names, values) => Object.fromEntries(names.map((name) => [name, values[name]]));

function edgeAmounts({ width }) {
  return [...new Set([0n, 1n, 2n, 3n, width - 1n, width, width + 1n, 2n * width, 512n, 1023n])].filter(
    (value) => value < 1024n,
  );
}

function sampleRows(uses, info, random, count) {
  const edges = edgeValues(info);
  const rows = combinations(
    only(uses, { a: edges, b: edges, flag: [false, true], amount: edgeAmounts(info) }),
  );
  for (let made = 0; made < count; made++) {
    const a = randomValue(info, random);
    const near = info.wrap(a ^ (1n << BigInt(random.below(info.bits))));
    const b = random.pick([near, info.wrap(~near), randomValue(info, random), randomValue(info, random)]);
    const amount = BigInt(random.below(random.pick([info.bits, 1024])));
    rows.push(only(uses, { a, b, flag: random.below(2) === 1, amount }));
  }
  return rows;
}

/** `fixed` gives the operands that are not inputs, from those that are. */
function check(operation, info, types, rows, fixed = () => ({})) {
  const subject = circuit(types, (inputs) =>
    named(operation.build({ ...inputs, ...fixed(inputs, true) }, info)),
  );
  for (const goal of GOALS) {
    for (const row of rows) {
      const inputs = only(Object.keys(types), row);
      const expected = named(operation.expect({ ...inputs, ...fixed(inputs, false) }, info));
      const actual = subject.simulate(inputs, { goal });
      if (show(actual) !== show(expected))
        expect(actual, `${info.type} ${goal} ${show(row)}`).toEqual(expected);
    }
  }
  expect(rows.length).toBeGreaterThan(0);
}

describe.each(Object.entries(OPERATIONS))('%s', (operationName, operation) => {
  const { uses } = operation;

  test('is right for every value of up to 6 bits', () => {
    for (const info of both([2, 4, 6])) {
      const amount = [...allValues(typeInfo('u4')), ...edgeAmounts(info)];
      const rows = combinations(
        only(uses, { a: allValues(info), b: allValues(info), flag: [false, true], amount }),
      );
      check(operation, info, operandTypes(info.type, uses), rows);
    }
  });

  // These two only pick a result of divRem, which takes the slow tests for them.
  if (operationName === 'div' || operationName === 'rem') return;

  test('is right for edge and random values of up to 256 bits', () => {
    const random = seededRandom(1);
    for (const info of both([8, 10, 14, 32, 44, 64, 78, 130, 256])) {
      const rows = sampleRows(uses, info, random, 60);
      // The widest divisions are slow to simulate, so they take a sample of the edges.
      const kept = info.bits > 64 ? rows.filter(() => random.below(rows.length) < 40) : rows;
      check(operation, info, operandTypes(info.type, uses), kept);
    }
  });

  test('is right with a constant for any one operand', () => {
    const random = seededRandom(2);
    for (const info of both([2, 4, 10, 64])) {
      const rows = sampleRows(uses, info, random, 30);
      for (const name of uses) {
        const others = operandTypes(
          info.type,
          uses.filter((other) => other !== name),
        );
        const [type] = Object.values(operandTypes(info.type, [name]));
        const values =
          info.bits === 4 && type === info.type ? allValues(info) : rows.slice(-8).map((row) => row[name]);
        const edges = type === info.type ? edgeValues(info) : rows.map((row) => row[name]).slice(0, 10);
        for (const value of new Set([...values, ...edges])) {
          if (name === 'b' && value === 0n && operationName === 'divRem') continue;
          const fixed = (_inputs, isTraced) => ({ [name]: isTraced ? constant(type, value) : value });
          check(
            operation,
            info,
            others,
            rows.filter(() => random.below(rows.length) < 24),
            fixed,
          );
        }
      }
    }
  });

  test('is right with any one operand in the clear', () => {
    const random = seededRandom(3);
    for (const info of both([4, 18])) {
      for (const name of uses) {
        const types = operandTypes(info.type, uses);
        check(operation, info, { ...types, [name]: plain(types[name]) }, sampleRows(uses, info, random, 30));
      }
    }
  });

  if (uses.includes('b')) {
    test('is right with the same value as both operands', () => {
      const random = seededRandom(4);
      const others = uses.filter((name) => name !== 'b');
      for (const info of both([2, 6, 22, 64])) {
        check(
          operation,
          info,
          operandTypes(info.type, others),
          sampleRows(others, info, random, 30),
          ({ a }) => ({ b: a }),
        );
      }
    });
  }
});
