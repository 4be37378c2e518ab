/** Sizes, primes and roots of unity: finding them, and checking those that users bring. */
import { CipherloomError, kindOf } from '../support/errors.ts';
import { toCount, toInteger } from '../support/integers.ts';
import { isPrime, powerMod } from '../support/modular.ts';
import { checkOptions } from '../support/options.ts';
import { GOLDILOCKS } from './kernels/field.ts';

const MAX_LOG_SIZE = 17;

/** The customary root of order 2^16 modulo 2^64 - 2^32 + 1. */
const GOLDILOCKS_ROOT = { value: 15893793146607301539n, order: 2n ** 16n };

const invalid = (message: string): CipherloomError => new CipherloomError('INVALID_ARGUMENT', message);

export function toLogSize(size: unknown, what: string): number {
  const log = typeof size === 'number' ? Math.round(Math.log2(size)) : 0;
  if (log >= 1 && log <= MAX_LOG_SIZE && 2 ** log === size) return log;
  throw invalid(
    `The ${what} must be a power of two from 2 to ${2 ** MAX_LOG_SIZE}, not ${typeof size === 'number' ? size : kindOf(size)}.`,
  );
}

/** Checks that a modulus is a prime of at most `maxBits` bits that has roots of unity of this order. */
export function toPrime(value: unknown, what: string, order: bigint, maxBits: 31 | 62): bigint {
  const prime = toInteger(value, what);
  const remedy = 'findPrimes gives ones that will do.';
  if (prime >> BigInt(maxBits) > 0n && !(maxBits === 62 && prime === GOLDILOCKS)) {
    throw invalid(
      `${what} must be below 2^${maxBits}${maxBits === 62 ? ', or be 2^64 - 2^32 + 1' : ''}. ${remedy}`,
    );
  }
  if (!isPrime(prime))
    throw invalid(`${what}, ${prime}, is ${prime % 2n === 0n ? 'even, and ' : ''}not a prime. ${remedy}`);
  if (prime % order !== 1n) {
    throw invalid(
      `${what}, ${prime}, has no root of unity of order ${order}: it must be 1 modulo ${order}. ${remedy}`,
    );
  }
  return prime;
}

/** A power of the least number that is no square, which has the greatest order that a power of two can. */
export function defaultRoot(prime: bigint, order: bigint): bigint {
  if (prime === GOLDILOCKS && order <= GOLDILOCKS_ROOT.order) {
    return powerMod(GOLDILOCKS_ROOT.value, GOLDILOCKS_ROOT.order / order, prime);
  }
  let nonSquare = 2n;
  while (powerMod(nonSquare, prime / 2n, prime) === 1n) nonSquare++;
  return powerMod(nonSquare, (prime - 1n) / order, prime);
}

export function toRoot(value: unknown, prime: bigint, order: bigint): bigint {
  const root = toInteger(value, 'The root');
  if (root > 0n && root < prime && powerMod(root, order / 2n, prime) === prime - 1n) return root;
  let actual = 1n;
  while (actual < prime && powerMod(root, actual, prime) !== 1n) actual *= 2n;
  const problem =
    root <= 0n || root >= prime
      ? 'is not between 0 and the modulus'
      : `has ${actual < prime ? `order ${actual}` : 'an order that is no power of two'}`;
  throw invalid(
    `The root, ${root}, ${problem}; it must have order ${order}. Leave it out to have one chosen.`,
  );
}

export interface PrimeOptions {
  /** The size or degree that they must suit, cyclic or negacyclic. */
  readonly size: number;
  /** Each has exactly this many bits, up to 62. */
  readonly bits: number;
  /** 1 by default. */
  readonly count?: number;
}

/** The largest primes of a given length that are 1 modulo twice the size, largest first. */
export function findPrimes(options: PrimeOptions): bigint[] {
  checkOptions('findPrimes', options, ['size', 'bits', 'count']);
  const step = 2n << BigInt(toLogSize(options.size, 'size'));
  const limit = 1n << BigInt(toCount(options.bits, 'bits', 2, 62));
  const count = toCount(options.count ?? 1, 'count', 1, 10_000);
  const primes: bigint[] = [];
  for (
    let candidate = limit - step + 1n;
    primes.length < count && candidate > limit / 2n;
    candidate -= step
  ) {
    if (isPrime(candidate)) primes.push(candidate);
  }
  if (primes.length === count) return primes;
  throw invalid(
    `Only ${primes.length} primes of ${options.bits} bits suit size ${options.size}, not ${count}. Ask for more bits.`,
  );
}
