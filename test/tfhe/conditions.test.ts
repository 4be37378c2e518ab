/** JavaScript takes every encrypted condition as true. A condition that is never used gives that away. */
import {
  array,
  circuit,
  constant,
  contains,
  firstIndexOf,
  fromBristol,
  indexOfTrue,
  sum,
} from 'cipherloom/tfhe';
import { expect, test } from 'vitest';
import { typeInfo } from '../support/integers.ts';
import { named, OPERATIONS, operandTypes } from '../support/operations.ts';
import { warningsOf } from '../support/warnings.ts';

const TYPES = { a: 'u8', b: 'u8', flag: 'bool', list: array('u8', 3), flags: array('bool', 3) };
const ROW = { a: 3, b: 200, flag: false, list: [1, 20, 30], flags: [true, false, false] };

test.each([
  ['?:', ({ a, b }) => ({ y: a.gt(b) ? a : b }), 3n],
  ['&&', ({ a }) => ({ y: a.gt(10) && a.lt(20) }), true],
  ['||', ({ a }) => ({ y: a.ge(10) || a.le(20) ? a : a.not() }), 3n],
  ['filter', ({ list }) => ({ y: sum(list.filter((x) => x.gt(10))) }), 51n],
  ['a gate', ({ a, b }) => ({ y: a.eq(1).or(b.ne(200)) ? a : b }), 3n],
  ['a search', ({ a, list }) => ({ y: contains(list, a) ? a : list[0] }), 3n],
  ['an input', ({ a, b, flag }) => ({ y: flag ? a : b }), 3n],
  ['an input array', ({ list, flags }) => ({ y: sum(list.filter((_, index) => flags[index])) }), 51n],
  ['an overflow', ({ a, b }) => ({ y: a.overflowingAdd(b).overflow ? a : b }), 3n],
  ['found', ({ a, b, list }) => ({ y: firstIndexOf(list, a).found ? a : b }), 3n],
])('a condition in %s gets one warning, and the circuit still runs', (_, body, result) => {
  let subject;
  const warnings = warningsOf(() => (subject = circuit(TYPES, body)));
  expect(warnings).toEqual([
    expect.stringMatching(/never uses.*select.* and, or and not.*The function is: \(/),
  ]);
  expect(subject.simulate(ROW)).toEqual({ y: result });
});

test.each([
  ['a sum without its overflow', ({ a, b }) => ({ y: a.overflowingAdd(b).value.overflowingMul(b).value })],
  ['a logarithm', ({ a }) => ({ y: a.ilog2(), z: a.checkedIlog2().value })],
  ['a match', ({ a }) => ({ y: a.match([[1, 2]], 'u8').value, z: a.matchOr([[1, 2]], 0, 'u8') })],
  ['an index alone', ({ a, list }) => ({ y: firstIndexOf(list, a).index, z: indexOfTrue([a.gt(1)]).index })],
  ['whole results', ({ a, b }) => ({ ...a.overflowingSub(b), ...a.divRem(b) })],
  ['a condition read twice', (inputs) => ({ y: inputs.flag.not(), z: inputs.flag })],
  ['a choice that is dropped', ({ a, b }) => ({ y: [a.gt(b).select(a, b), a][1] })],
  ['one element of many', ({ flags }) => ({ y: flags[2] })],
  ['a constant', ({ a }) => ({ y: [constant('bool', true), a][1] })],
  ['an inner circuit', ({ a }) => ({ y: [a.gt(1), circuit({ x: 'u2' }, ({ x }) => ({ x }))][0] })],
])('%s gets no warning', (_, body) => {
  expect(warningsOf(() => circuit(TYPES, body))).toEqual([]);
});

test('no operation gives a warning by itself, and nor does a dead gate of a Bristol circuit', () => {
  const info = typeInfo('i8');
  const warnings = warningsOf(() => {
    for (const { uses, build } of Object.values(OPERATIONS))
      circuit(operandTypes(info.type, uses), (inputs) => named(build(inputs, info)));
    fromBristol('2 4\n2 1 1\n1 1\n2 1 0 1 2 XOR\n2 1 0 1 3 AND');
  });
  expect(warnings).toEqual([]);
});
