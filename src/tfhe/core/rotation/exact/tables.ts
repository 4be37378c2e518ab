/**
 * The constants of the exact blind rotation. A thread holds 16 coefficients, whose indices differ in the four bits from
 * `low`: 7 in the outer pass, 3 in the middle one and 0 in the inner one. The thread's own index gives the other bits.
 *
 * For each prime there are four words, and then seven tables of 16 factors for each group of threads, stored as
 * [pair of factors][group]. In a pass's table, the stage with m different twiddles uses entries m to 2m - 1.
 */
import { type Pointer, type U32, WORD } from '../../../../kernel/builder.ts';
import { defaultRoot } from '../../../../ring/primes.ts';
import { modulo, reverseBits, times } from '../../../../support/arrays.ts';
import { QUAD } from '../../kernels/layout.ts';
import { DEGREE } from '../../parameters.ts';
import { type Arithmetic, type Factor, PRIMES } from './arithmetic.ts';

export const THREADS = 128;
export const HELD = DEGREE / THREADS;
export const LEVELS = Math.log2(DEGREE);

export const LOW_BITS = { outer: 7, middle: 3, inner: 0 } as const;
export type Low = (typeof LOW_BITS)[keyof typeof LOW_BITS];

/** `fractions` turn the residues of the outer pass into parts of the torus. */
type Use = 'forward' | 'inverse' | 'fractions';

/** A forward twiddle depends on the bits above its stage, and an inverse one on those below. */
const groupsOf = (use: Use, low: Low): number => (use === 'forward' ? THREADS >> low : 2 ** low);

const TABLES: readonly (readonly [Use, Low])[] = [
  ...Object.values(LOW_BITS).flatMap((low) => [['forward', low] as const, ['inverse', low] as const]),
  ['fractions', LOW_BITS.outer],
];

const bytesBefore = (table: number): number =>
  TABLES.slice(0, table).reduce((sum, [use, low]) => sum + (HELD / 2) * groupsOf(use, low) * QUAD, 4 * WORD);

export const PRIME_BYTES = bytesBefore(TABLES.length);

/** The powers of a root of order 2N. Products of two residues have 52 bits, so doubles hold them. */
export function rootPowers(prime: number): number[] {
  const root = Number(defaultRoot(BigInt(prime), BigInt(2 * DEGREE)));
  const powers = [1];
  while (powers.length < 2 * DEGREE) powers.push((powers[powers.length - 1] * root) % prime);
  return powers;
}

function primeTables(prime: number, arithmetic: Arithmetic): number[] {
  const powers = rootPowers(prime);
  const power = (exponent: number): number => powers[modulo(exponent, 2 * DEGREE)];
  const factor = (residue: number): number[] => {
    const centred = residue > prime / 2 ? residue - prime : residue;
    return [centred, arithmetic.shareOf(centred, prime)];
  };
  /** residue / p as two signed words: 2^64 times it is 2^32 upper + lower. */
  const fraction = (residue: number): number[] => {
    const wide = ((BigInt(residue) << 64n) + BigInt(prime >> 1)) / BigInt(prime);
    return [(wide + (1n << 31n)) >> 32n, wide].map((word) => Number(BigInt.asIntN(32, word)));
  };
  const entry = (use: Use, low: Low, group: number, index: number): number[] => {
    // The inverse transform is cyclic, and leaves coefficient j still twisted by the root's jth power.
    if (use === 'fractions') return fraction(power(-(THREADS * index + group)));
    if (index === 0) return [0, 0];
    const m = 2 ** Math.floor(Math.log2(index));
    if (use === 'forward')
      return factor(power(reverseBits(m * ((THREADS >> low) + group) + index - m, LEVELS)));
    return factor(power((-(((index - m) << low) + group) * DEGREE) / (m << low)));
  };
  const tables = TABLES.map(([use, low]) =>
    times(HELD / 2, (pair) =>
      times(groupsOf(use, low), (group) => times(2, (side) => entry(use, low, group, 2 * pair + side))),
    ),
  );
  return [-prime, arithmetic.helperOf(prime), 0, 0, ...tables.flat(4)];
}

export function factorTables(arithmetic: Arithmetic): Int32Array {
  return Int32Array.from(PRIMES.flatMap((prime) => primeTables(prime, arithmetic)));
}

/** A thread's entries of one table. Each pair is loaded when it is first asked for. */
export function factorsOf(tables: Pointer, use: Use, low: Low, thread: U32): (index: number) => Factor {
  const groups = groupsOf(use, low);
  const table = tables.at(bytesBefore(TABLES.findIndex((other) => other[0] === use && other[1] === low)), 1);
  const own =
    groups === 1 ? table : table.at(use === 'forward' ? thread.shr(low) : thread.and(groups - 1), QUAD);
  const pairs: U32[][] = [];
  return (index) => {
    pairs[index >> 1] ??= own.at(index >> 1, groups * QUAD).loadWords(4);
    const [value, share] = pairs[index >> 1].slice(2 * (index & 1));
    return [value, share];
  };
}
