import { array, Circuit, circuit, constant, fromBristol, plain } from 'cipherloom/tfhe';
import { describe, expect, test } from 'vitest';
import { multiplierText, toBits } from '../../build/bench/multiplier.js';
import { expectRefusal, runEncrypted } from '../support/encrypted.ts';
import { seededRandom } from '../support/integers.ts';
import { withKeysOnEachDevice } from '../support/keyed.ts';
import { quietly } from '../support/warnings.ts';

/** Each gate on values of a circuit, and on booleans. */
const GATES = {
  and: [(a, b) => a.and(b), (a, b) => a && b],
  or: [(a, b) => a.or(b), (a, b) => a || b],
  xor: [(a, b) => a.xor(b), (a, b) => a !== b],
  nand: [(a, b) => a.nand(b), (a, b) => !(a && b)],
  nor: [(a, b) => a.nor(b), (a, b) => !(a || b)],
  xnor: [(a, b) => a.xnor(b), (a, b) => a === b],
  not: [(a) => a.not(), (a) => !a],
  mux: [(a, b, c) => a.select(b, c), (a, b, c) => (a ? b : c)],
  carry: [(a, b, c) => a.xor(c).and(b.xor(c)).xor(c), (a, b, c) => a + b + c >= 2],
};

const applyAll = (side, { a, b, c }) =>
  Object.fromEntries(Object.entries(GATES).map(([name, gate]) => [name, gate[side](a, b, c)]));

test.each([1, 2, 3, 4, 5, 6])('random network %i gives what booleans do', (seed) => {
  const random = seededRandom(seed);
  // Long runs of exclusive ors reach the limits on range and noise.
  const names = [...Object.keys(GATES), ...Array(seed ** 2).fill('xor')];
  const steps = Array.from({ length: 400 }, (_, index) => ({
    gate: GATES[random.pick(names)],
    operands: [0, 1, 2].map(() => index + 25 - random.below(random.below(2) ? 6 : index + 26)),
  }));
  const evaluate = (side, wires) => {
    for (const { gate, operands } of steps) wires.push(gate[side](...operands.map((wire) => wires[wire])));
    return wires.filter((_, wire) => wire % 17 === 0);
  };
  const subject = quietly(() =>
    circuit({ secret: array('bool', 16), served: plain(array('bool', 8)) }, ({ secret, served }) => ({
      bits: evaluate(0, [constant('bool', true), constant('bool', false), ...served, ...secret]),
    })),
  );
  for (let round = 0; round < 40; round++) {
    const [secret, served] = [toBits(random.bits(16), 16), toBits(random.bits(8), 8)];
    expect(subject.simulate({ secret, served }).bits).toEqual(
      evaluate(1, [true, false, ...served, ...secret]),
    );
  }
});

test('the negated gates work on integers too', () => {
  const subject = circuit({ a: 'u4', b: 'u4' }, ({ a, b }) => ({ y: [a.nand(b), a.nor(b), a.xnor(b)] }));
  expect(subject.simulate({ a: 0b1100, b: 0b1010 }).y).toEqual([0b0111n, 0b0001n, 0b1001n]);
});

test('exclusive ors are free until range or noise calls for a bootstrap', () => {
  const cost = (body) => circuit({ x: array('bool', 32) }, ({ x }) => ({ y: body(x) })).cost().bootstraps;
  const parity = (bits) => bits.reduce((sum, bit) => sum.xor(bit));
  // Inputs may be related, so five of them reach the limit on noise. Results of bootstraps reach that on range first.
  expect(cost((x) => parity(x.slice(0, 5)))).toBe(1);
  expect(cost((x) => parity(x.slice(0, 6)))).toBe(2);
  const products = (x, count) => x.slice(0, count).map((bit, index) => bit.and(x[16 + index]));
  expect(cost((x) => parity(products(x, 15)))).toBe(15 + 1);
  expect(cost((x) => parity(products(x, 16)))).toBe(16 + 2);
  expect(cost((x) => x[0].xor(x[1]).xnor(x[0]))).toBe(0);
  expect(cost((x) => x[0].xor(x[1]).and(x[2]))).toBe(1);
});

describe('fromBristol', () => {
  test('a 64-bit multiplier takes about one bootstrap for each product of bits and each adder', () => {
    const multiplier = Circuit.fromBytes(fromBristol(multiplierText(64)).toBytes());
    expect(multiplier.cost().bootstraps).toBeLessThan(1.005 * (2080 + 2016));
    const random = seededRandom(5);
    for (const [a, b] of [
      [2n ** 64n - 1n, 2n ** 64n - 1n],
      [random.bits(64), random.bits(64)],
    ])
      expect(multiplier.simulate({ in0: toBits(a, 64), in1: toBits(b, 64) })).toEqual({
        out0: toBits(a * b, 64),
      });
  });

  test('reads every kind of gate, with any line ends', () => {
    const gates = [
      '4 2 0 1 2 0 3 4 MAND',
      '1 1 1 5 EQ',
      '1 1 3 6 INV',
      '1 1 4 7 NOT',
      '2 1 5 2 8 XOR',
      '1 1 0 9 EQW',
    ];
    const subject = fromBristol(['6 10 ', '2 2 1', '2\t3 1', '', ...gates, ''].join('\r\n'));
    expect(subject.inputs).toEqual({ in0: array('bool', 2), in1: array('bool', 1) });
    for (let bits = 0n; bits < 8n; bits++) {
      const [a, b, c] = toBits(bits, 3);
      expect(subject.simulate({ in0: [a, b], in1: [c] })).toEqual({
        out0: [!(a && c), !(b && a), !c],
        out1: [a],
      });
    }
  });

  test.each([
    ['1 3\n2 1 1', /ends within its three lines/],
    ['1\n2 1 1\n1 1', /Line 1 .* number of gates and/],
    ['1 3\n1 1 1\n2 1 0 1 2 AND', /Line 2 .* number of inputs/],
    ['1 3\n2 1 1\n1 4', /Line 3 .* more bits than there are wires/],
    ['1 3\n2 1 1\n1 1\n\n2 1 0 1 2 NAND', /Line 5 .* 'NAND'/],
    ['1 3\n2 1 1\n1 1\n2 1 0 2 AND', /Line 4 .* wrong number of wires for AND/],
    ['1 3\n2 1 1\n1 1\n2 1 0 -1 2 AND', /Line 4 .* '-1' where a whole number/],
    ['1 3\n2 1 1\n1 1\n2 1 0 2 2 AND', /Line 4 .* needs wire 2/],
    ['1 3\n2 1 1\n1 1\n2 1 0 1 3 AND', /Line 4 .* only 3/],
    ['1 3\n2 1 1\n1 1\n2 1 0 1 1 AND', /Line 4 .* set already/],
    ['1 3\n2 1 1\n1 1\n1 1 2 2 EQ', /Line 4 .* must be 0 or 1/],
    ['2 3\n2 1 1\n1 1\n2 1 0 1 2 AND', /promises 2 gates, but 1 follow/],
    ['1 4\n2 1 1\n1 1\n2 1 0 1 2 AND', /Line 3 .* needs wire 3/],
  ])('refuses case %#', (text, message) =>
    expectRefusal(() => fromBristol(text), 'INVALID_CIRCUIT', message),
  );

  test('refuses what is too large, or not text', async () => {
    await expectRefusal(() => fromBristol('1 99999999999\n1 1\n1 1'), 'TOO_LARGE', /2,000,000/);
    await expectRefusal(() => fromBristol(Buffer.from('1 3')), 'INVALID_ARGUMENT', /as a string/);
  });
});

withKeysOnEachDevice({}, (keyed) => {
  test('every gate has its truth table', async () => {
    const subject = circuit({ a: 'bool', b: 'bool', c: 'bool' }, (inputs) => applyAll(0, inputs));
    const rows = Array.from({ length: 8 }, (_, row) => ({ a: row % 2 === 1, b: row % 4 > 1, c: row > 3 }));
    expect(await runEncrypted(keyed, subject, rows)).toEqual(rows.map((row) => applyAll(1, row)));
  });

  test('a multiplier in Bristol Fashion multiplies', async () => {
    const width = keyed.isGpu ? 64 : 16;
    const random = seededRandom(6);
    const [a, b] = [random.bits(width), random.bits(width)];
    const rows = [{ in0: toBits(a, width), in1: toBits(b, width) }];
    expect(await runEncrypted(keyed, fromBristol(multiplierText(width)), rows)).toEqual([
      { out0: toBits(a * b, width) },
    ]);
  });
});
