/** Tables and searches, each with a way to draw a row of inputs and its answer in plain JavaScript. */
import {
  all,
  any,
  array,
  at,
  circuit,
  contains,
  firstIndexOf,
  indexOf,
  indexOfTrue,
  plain,
} from 'cipherloom/tfhe';
import { randomValue, typeInfo } from './integers.ts';

const list = (length, make) => Array.from({ length }, (_, index) => make(index));
const draw = (type, random) => randomValue(typeInfo(type), random);
const position = (index) => ({ index: BigInt(Math.max(index, 0)), found: index >= 0 });

const scramble = (value) => (value * value * value * 73n + value * 41n + 19n) & 0xffffn;
const SQUARES = list(40, (index) => BigInt(index * index));
const PAIRS = [
  [3, 900],
  [-70000, -1],
  [12, 0],
  [13, 32767],
];
const MANY_PAIRS = new Map(list(60, (index) => [BigInt((index * 37) % 256), scramble(BigInt(index))]));

/** One list in four has every bool the same, which random bools would never show. */
function bools(length, random) {
  const odds = random.pick([1, 2, 2, length]);
  const rare = random.below(2) === 1;
  return list(length, () => (odds > 1 && random.below(odds) === 0) === rare);
}

export const SEARCH_CASES = {
  'lookup on 8 bits': {
    circuit: circuit({ x: 'u8', s: 'i8' }, ({ x, s }) => ({
      wide: x.lookup(scramble, 'u16'),
      isPrime: x.lookup(
        (value) => value > 1n && !SQUARES.some((_, by) => by > 1 && by < value && value % BigInt(by) === 0n),
        'bool',
      ),
      half: s.lookup((value) => value / 2n),
    })),
    row: (random) => ({ x: random.bits(8), s: BigInt.asIntN(8, random.bits(8)) }),
    expect: ({ x, s }) => ({
      wide: scramble(x),
      isPrime: list(Number(x), (by) => by + 1).filter((by) => x % BigInt(by) === 0n).length === 2,
      half: s / 2n,
    }),
  },
  'lookup on fewer bits': {
    circuit: circuit({ x: 'u6', y: 'i4', flag: 'bool' }, ({ x, y, flag }) => ({
      x: x.lookup(scramble, 'u16'),
      y: y.lookup((value) => value * value * value, 'i10'),
      flag: flag.lookup((value) => (value ? 201 : 54), 'u8'),
      computed: x.add(5).shr(1).lookup(scramble, 'u16'),
    })),
    row: (random) => ({ x: random.bits(6), y: draw('i4', random), flag: random.below(2) === 1 }),
    expect: ({ x, y, flag }) => ({
      x: scramble(x),
      y: y ** 3n,
      flag: flag ? 201n : 54n,
      computed: scramble(((x + 5n) % 64n) / 2n),
    }),
  },
  lookup2: {
    circuit: circuit({ x: 'u4', y: 'i4', z: 'u6', flag: 'bool' }, ({ x, y, z, flag }) => ({
      mixed: x.lookup2(y, (a, b) => a * b - b, 'i8'),
      same: x.lookup2(x, (a, b) => a * b, 'u8'),
      flagged: flag.lookup2(z, (on, value) => scramble(on ? value : value + 64n), 'u16'),
      fixed: x.lookup2(9, (a, b) => a > b, 'bool'),
    })),
    row: (random) => ({
      x: random.bits(4),
      y: draw('i4', random),
      z: random.bits(6),
      flag: random.below(2) === 1,
    }),
    expect: ({ x, y, z, flag }) => ({
      mixed: x * y - y,
      same: x * x,
      flagged: scramble(flag ? z : z + 64n),
      fixed: x > 9n,
    }),
  },
  match: {
    circuit: circuit({ x: 'i20', y: 'u8', other: 'i16' }, ({ x, y, other }) => {
      const many = y.match(MANY_PAIRS, 'u16');
      return {
        ...x.match(PAIRS, 'i16'),
        orOther: x.matchOr(PAIRS, other, 'i16'),
        orFive: x.matchOr(PAIRS, 5, 'i16'),
        many: many.value,
        manyFound: many.found,
        none: y.match([], 'u2').found,
      };
    }),
    row: (random) => ({
      x: random.pick([...PAIRS.map(([key]) => BigInt(key)), draw('i20', random), 0n]),
      y: random.bits(8),
      other: draw('i16', random),
    }),
    expect({ x, y, other }) {
      const value = new Map(PAIRS.map((pair) => pair.map(BigInt))).get(x);
      const many = { many: MANY_PAIRS.get(y) ?? 0n, manyFound: MANY_PAIRS.has(y), none: false };
      return {
        value: value ?? 0n,
        found: value !== undefined,
        orOther: value ?? other,
        orFive: value ?? 5n,
        ...many,
      };
    },
  },
  'all, any and indexOfTrue': {
    circuit: circuit({ flags: array('bool', 90), few: array('bool', 2) }, ({ flags, few }) => ({
      all: all(flags),
      any: any(flags),
      ...indexOfTrue(flags),
      allFew: all([...few, true]),
      anyRepeated: any(list(40, () => few[0])),
      ofNothing: [all([]), any([]), indexOfTrue([]).found],
    })),
    row: (random) => ({ flags: bools(90, random), few: bools(2, random) }),
    expect: ({ flags, few }) => ({
      all: !flags.includes(false),
      any: flags.includes(true),
      ...position(flags.indexOf(true)),
      allFew: few[0] && few[1],
      anyRepeated: few[0],
      ofNothing: [true, false, false],
    }),
  },
  'searches of an encrypted list': {
    circuit: circuit({ entries: array('i6', 21), x: 'i6' }, ({ entries, x }) => ({
      ...firstIndexOf(entries, x),
      again: indexOf(entries, x).index,
      contains: contains(entries, x),
      hasSeven: contains(entries, 7),
    })),
    row: (random) => ({ entries: list(21, () => draw('i6', random)), x: draw('i6', random) }),
    expect: ({ entries, x }) => ({
      ...position(entries.indexOf(x)),
      again: position(entries.indexOf(x)).index,
      contains: entries.includes(x),
      hasSeven: entries.includes(7n),
    }),
  },
  'searches of a clear list': {
    circuit: circuit({ x: 'u12', served: plain(array('u12', 7)) }, ({ x, served }) => ({
      ...indexOf(SQUARES, x),
      contains: contains(SQUARES, x),
      served: firstIndexOf(served, x).index,
    })),
    row: (random) => ({
      x: random.pick([random.pick(SQUARES), random.bits(3)]),
      served: list(7, () => random.bits(3)),
    }),
    expect: ({ x, served }) => ({
      ...position(SQUARES.indexOf(x)),
      contains: SQUARES.includes(x),
      served: position(served.indexOf(x)).index,
    }),
  },
  at: {
    circuit: circuit(
      { entries: array('i10', 30), served: plain(array('u8', 70)), wide: 'u32', narrow: 'u6', tiny: 'u2' },
      (inputs) => ({
        encrypted: at(inputs.entries, inputs.wide),
        short: at(inputs.entries, inputs.tiny),
        fixed: at(inputs.entries, 29),
        served: at(inputs.served, inputs.wide),
        constant: at(SQUARES, inputs.wide),
        tabled: at(SQUARES, inputs.narrow, 'u12'),
      }),
    ),
    row: (random) => ({
      entries: list(30, () => draw('i10', random)),
      served: list(70, () => random.bits(8)),
      wide: random.pick([random.bits(5), random.bits(7), random.bits(4) + 2n ** 31n]),
      narrow: random.bits(6),
      tiny: random.bits(2),
    }),
    expect: ({ entries, served, wide, narrow, tiny }) => ({
      encrypted: entries[wide] ?? 0n,
      short: entries[tiny],
      fixed: entries[29],
      served: served[wide] ?? 0n,
      constant: SQUARES[wide] ?? 0n,
      tabled: SQUARES[narrow] ?? 0n,
    }),
  },
  'logic on bools': {
    circuit: circuit({ p: 'bool', q: 'bool', r: 'bool' }, ({ p, q, r }) => ({
      results: [
        p.and(q),
        p.or(q),
        p.xor(q),
        p.not(),
        p.eq(q),
        p.ne(q),
        p.select(q, r),
        p.select(false, true),
        p.xor(true),
        p.and(p),
      ],
    })),
    row: (random) => ({ p: random.below(2) === 1, q: random.below(2) === 1, r: random.below(2) === 1 }),
    expect: ({ p, q, r }) => ({
      results: [p && q, p || q, p !== q, !p, p === q, p !== q, p ? q : r, !p, !p, p],
    }),
  },
};
