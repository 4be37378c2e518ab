/** Random chains of operations, which reach the noise and range cases that single operations never do. */
import { array, circuit, constant, plain, sum } from 'cipherloom/tfhe';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { randomValue, seededRandom, typeInfo } from '../support/integers.ts';
import { named, OPERATIONS } from '../support/operations.ts';
import { quietly } from '../support/warnings.ts';

const RUNS = Number(process.env.CIPHERLOOM_RUNS ?? 400);

const step = fc.record({
  // Additions and selects come more often, since they are the ones that leave noise and carries for later.
  name: fc.oneof(
    fc.constantFrom(...Object.keys(OPERATIONS)),
    fc.constantFrom('add', 'sub', 'select', 'neg', 'mul', 'max'),
  ),
  picks: fc.tuple(fc.nat(9), fc.nat(9), fc.nat(5), fc.nat(9)),
});

/** Runs the steps on symbolic values or on BigInts. Each result joins the integers or the flags to pick from. */
function runSteps(steps, { integers, flags }, { apply, convert, isFlag }) {
  const recent = (list, back) => list[list.length - 1 - (back % list.length)];
  for (const { name, picks } of steps) {
    const operands = {
      a: recent(integers, picks[0]),
      b: recent(integers, picks[1]),
      flag: recent(flags, picks[2]),
      amount: convert(recent(integers, picks[3]), 'u10'),
    };
    for (const result of Object.values(named(apply(OPERATIONS[name], operands)))) {
      if (isFlag(result)) flags.push(result);
      else integers.push(convert(result));
    }
  }
  return { integers: integers.slice(-3), flags: flags.slice(-2) };
}

test('random programs agree with BigInt under both goals', () => {
  const types = fc.constantFrom('u2', 'i2', 'u4', 'i6', 'u8', 'i12', 'u16', 'u26');
  fc.assert(
    fc.property(types, fc.array(step, { minLength: 5, maxLength: 40 }), fc.nat(), (type, steps, seed) => {
      const info = typeInfo(type);
      const random = seededRandom(seed);
      const fixed = randomValue(info, random) || 1n;
      const subject = quietly(() =>
        circuit({ x: type, y: type, served: plain(type), flag: 'bool' }, ({ x, y, served, flag }) =>
          runSteps(
            steps,
            { integers: [constant(type, fixed), served, x, y], flags: [flag] },
            {
              apply: (operation, operands) => operation.build(operands, info),
              convert: (value, to = type) => value.cast(to),
              isFlag: (value) => value.type === 'bool',
            },
          ),
        ),
      );
      for (let count = 0; count < 6; count++) {
        const [x, y, served] = [0, 1, 2].map(() => randomValue(info, random));
        const flag = random.below(2) === 1;
        const expected = runSteps(
          steps,
          { integers: [fixed, served, x, y], flags: [flag] },
          {
            apply: (operation, operands) => operation.expect(operands, info),
            convert: (value, to = type) => typeInfo(to).wrap(value),
            isFlag: (value) => typeof value === 'boolean',
          },
        );
        for (const goal of ['throughput', 'latency'])
          expect(subject.simulate({ x, y, served, flag }, { goal })).toEqual(expected);
      }
    }),
    { seed: 7, numRuns: RUNS },
  );
});

test.each([2, 3, 5, 6, 16, 17, 100, 1000])('a sum of %i values is right, at its largest too', (length) => {
  const random = seededRandom(length);
  const inputs = {
    values: array('u10', length),
    served: plain(array('u10', length)),
    flags: array('bool', length),
  };
  const subject = circuit(inputs, ({ values, served, flags }) => ({
    wrapped: sum(values),
    wide: sum([...values, ...served].map((value) => value.cast('u24'))),
    alternating: values.reduce((total, value) => value.sub(total)),
    count: sum(flags.map((flag) => flag.cast('u12'))),
  }));
  for (const draw of [() => 1023n, () => 0n, () => random.bits(10)]) {
    const [values, served] = [0, 1].map(() => Array.from({ length }, draw));
    const flags = values.map((value) => value > 300n);
    const total = (list) => list.reduce((sum, value) => sum + value);
    for (const goal of ['throughput', 'latency']) {
      expect(subject.simulate({ values, served, flags }, { goal })).toEqual({
        wrapped: total(values) % 1024n,
        wide: total(values) + total(served),
        alternating: BigInt.asUintN(
          10,
          values.reduce((sum, value) => value - sum),
        ),
        count: total(flags.map(BigInt)),
      });
    }
  }
});

test('the widest type works', () => {
  const info = typeInfo('i2048');
  const random = seededRandom(8);
  const subject = circuit({ a: 'i2048', b: 'i2048', by: 'u12' }, ({ a, b, by }) => ({
    sum: a.add(b),
    less: a.lt(b),
    shifted: a.shr(by),
    zeros: a.trailingZeros(),
    scaled: a.mul(-12345),
  }));
  for (const [a, b] of [
    [info.max, 1n],
    [info.min, info.max],
    [randomValue(info, random), randomValue(info, random)],
  ]) {
    const by = random.bits(11);
    const zeros = BigInt(/0*$/.exec(info.binary(a))[0].length);
    for (const goal of ['throughput', 'latency']) {
      const expected = {
        sum: info.wrap(a + b),
        less: a < b,
        shifted: a >> by,
        zeros,
        scaled: info.wrap(a * -12345n),
      };
      expect(subject.simulate({ a, b, by }, { goal })).toEqual(expected);
    }
  }
});

test('a chain of 50,000 operations needs no deep recursion', () => {
  const subject = circuit({ x: 'u4', y: 'u4' }, ({ x, y }) => {
    let value = x;
    for (let round = 0; round < 25_000; round++) value = value.add(y).xor(x);
    return { value };
  });
  let expected = 5n;
  for (let round = 0; round < 25_000; round++) expected = ((expected + 11n) % 16n) ^ 5n;
  expect(subject.simulate({ x: 5, y: 11 })).toEqual({ value: expected });
});
