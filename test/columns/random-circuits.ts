/** Integer circuits that nobody chose, each with its answer in BigInt. */
import { circuit, constant, plain } from 'cipherloom/columns';
import { randomValue, typeInfo } from '../support/integers.ts';
import { named, OPERATIONS } from '../support/operations.ts';
import { randomColumn } from './support.ts';

const OF_FLAGS = [
  [(x, y) => x.and(y), (x, y) => x && y],
  [(x, y) => x.or(y.not()), (x, y) => x || !y],
  [(x, y) => x.xor(y), (x, y) => x !== y],
  [(x, y, z) => x.select(y, z), (x, y, z) => (x ? y : z)],
];

/** Sums, products and choices are what real circuits are made of, and what is noisiest. */
const COMMON = ['add', 'sub', 'mul', 'select', 'select', 'max', 'lt', 'and', 'xor', 'mul by a bool'];

export function randomCircuit(random, { types, steps }) {
  const info = typeInfo(random.pick(types));
  const { type } = info;
  const inputs = { a: type, b: type, c: plain(type), f: 'bool', g: 'bool', h: plain('bool'), amount: 'u10' };
  const fixed = randomValue(info, random) || 1n;
  const choices = Array.from({ length: 1 + random.below(steps) }, () => ({
    name: random.pick([random.pick(COMMON), random.pick(Object.keys(OPERATIONS)), 'flags']),
    gate: random.pick(OF_FLAGS),
    // Counted back from the newest value, so that chains grow long.
    back: [0, 1, 2].map(() => random.below(random.pick([1, 3, 100]))),
  }));

  const follow = (given, isSymbolic) => {
    const integers = [isSymbolic ? constant(type, fixed) : fixed, given.c, given.b, given.a];
    const flags = [given.h, given.g, given.f];
    const from = (list, back) => list.at(-1 - (back % list.length));
    for (const { name, gate, back } of choices) {
      if (name === 'flags') {
        flags.push(gate[isSymbolic ? 0 : 1](...back.map((each) => from(flags, each))));
        continue;
      }
      const operands = {
        a: from(integers, back[0]),
        b: from(integers, back[1]),
        flag: from(flags, back[2]),
        amount: given.amount,
      };
      for (const result of Object.values(
        named(OPERATIONS[name][isSymbolic ? 'build' : 'expect'](operands, info)),
      )) {
        if (isSymbolic ? result.type === 'bool' : typeof result === 'boolean') flags.push(result);
        else integers.push(isSymbolic ? result.cast(type) : info.wrap(result));
      }
    }
    return { last: integers.at(-1), other: integers.at(-2), flags: flags.slice(2) };
  };
  return {
    circuit: circuit(inputs, (given) => follow(given, true)),
    expected: (row) => follow(row, false),
    columnsOf: (length) =>
      Object.fromEntries(
        Object.entries(inputs).map(([name, own]) => [
          name,
          name === 'amount'
            ? Array.from({ length }, () => BigInt(random.below(info.bits + 2)))
            : randomColumn(own.type ?? own, length, random),
        ]),
      ),
  };
}
