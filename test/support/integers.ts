/** Integer types in plain BigInt, written apart from the library so that it can check it. */

export function typeInfo(type) {
  const bits = Number(type.slice(1));
  const signed = type[0] === 'i';
  const min = signed ? -(2n ** BigInt(bits - 1)) : 0n;
  return {
    type,
    bits,
    width: BigInt(bits),
    signed,
    min,
    max: min + 2n ** BigInt(bits) - 1n,
    wrap: (value) => (signed ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value)),
    /** The two's complement, highest bit first. */
    binary: (value) => BigInt.asUintN(bits, value).toString(2).padStart(bits, '0'),
  };
}

/** A small seeded generator (SplitMix64), so that every run sees the same cases. */
export function seededRandom(seed) {
  let state = BigInt(seed);
  const next = () => {
    state = BigInt.asUintN(64, state + 0x9e3779b97f4a7c15n);
    let mixed = BigInt.asUintN(64, (state ^ (state >> 30n)) * 0xbf58476d1ce4e5b9n);
    mixed = BigInt.asUintN(64, (mixed ^ (mixed >> 27n)) * 0x94d049bb133111ebn);
    return mixed ^ (mixed >> 31n);
  };
  const below = (bound) => Number(next() % BigInt(bound));
  const bits = (count) => {
    let value = 0n;
    for (let made = 0; made < count; made += 64) value = (value << 64n) | next();
    return BigInt.asUintN(count, value);
  };
  return { below, bits, pick: (list) => list[below(list.length)] };
}

export function allValues({ min, max }) {
  return Array.from({ length: Number(max - min) + 1 }, (_, index) => min + BigInt(index));
}

export function edgeValues({ min, max, wrap, width }) {
  const half = 2n ** (width / 2n);
  const values = [
    0n,
    1n,
    2n,
    3n,
    -1n,
    min,
    min + 1n,
    max,
    max - 1n,
    max / 2n,
    max / 3n,
    half,
    half - 1n,
    -half,
  ];
  return [...new Set(values.map(wrap))];
}

/** Uniform values rarely carry far or differ in length, so half of these have long runs of ones or zeros. */
export function randomValue(info, random) {
  const run = (2n ** BigInt(random.below(info.bits + 1)) - 1n) << BigInt(random.below(info.bits));
  const uniform = random.bits(info.bits);
  const short = uniform >> BigInt(random.below(info.bits));
  return info.wrap(random.pick([uniform, uniform, short, -short, uniform | run, uniform & ~run]));
}

export function power(base, exponent, modulus) {
  let result = 1n;
  for (let square = base, rest = exponent; rest > 0n; rest >>= 1n, square = (square * square) % modulus) {
    if (rest & 1n) result = (result * square) % modulus;
  }
  return result;
}

/** `length` residues, with more zeros and largest values than chance would give. */
export function randomResidues(length, modulus, random) {
  const bits = modulus.toString(2).length + 8;
  return Array.from({ length }, () => [0n, modulus - 1n][random.below(12)] ?? random.bits(bits) % modulus);
}
