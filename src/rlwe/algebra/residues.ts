/** Arithmetic on the host modulo primes below 2^31, which are plain numbers here, and the search for such primes. */
import { CipherloomError } from '../../support/errors.ts';
import { isPrime } from '../../support/modular.ts';

/** The product goes in halves of 16 bits, which keeps it below 2^53. */
export function multiplyMod(a: number, b: number, prime: number): number {
  return (((a * (b >>> 16)) % prime) * 65536 + a * (b & 0xffff)) % prime;
}

export function residueOf(value: bigint, prime: number): number {
  const remainder = Number(value % BigInt(prime));
  return remainder < 0 ? remainder + prime : remainder;
}

/** By Euclid's algorithm. It serves for the modulus 2^32 too. */
export function inverseMod(value: number, modulus: number): number {
  let [remainder, next, factor, nextFactor] = [modulus, value, 0, 1];
  while (next !== 0) {
    const quotient = Math.floor(remainder / next);
    [remainder, next] = [next, remainder - quotient * next];
    [factor, nextFactor] = [nextFactor, factor - quotient * nextFactor];
  }
  return factor < 0 ? factor + modulus : factor;
}

/** A factor as kernels take it: itself, and floor(factor * 2^32 / prime). */
export function withQuotient(factor: number, prime: number): [number, number] {
  const upper = Math.floor((factor * 65536) / prime);
  return [factor, upper * 65536 + Math.floor(((factor * 65536 - upper * prime) * 65536) / prime)];
}

export const productOf = (primes: readonly number[]): bigint =>
  primes.reduce((product, prime) => product * BigInt(prime), 1n);

export const bitsOf = (primes: readonly number[]): number =>
  primes.reduce((bits, prime) => bits + Math.log2(prime), 0);

export const without = (primes: readonly number[], others: readonly number[]): number[] =>
  primes.filter((prime) => !others.includes(prime));

export const shared = (primes: readonly number[], others: readonly number[]): number[] =>
  primes.filter((prime) => others.includes(prime));

/** The library's own choices stay below this, where butterflies and sums of products are cheapest. */
export const PRIME_BITS = 30;

/** Base conversion's fixed-point fractions need primes of at least this many bits. */
export const MIN_PRIME_BITS = 16;

const primality = new Map<number, boolean>();

/** Whether it is a prime modulo which the ring of this degree has transforms. */
export function suitsRing(candidate: number, degree: number): boolean {
  if (candidate % (2 * degree) !== 1) return false;
  if (primality.size > 2 ** 16) primality.clear();
  if (!primality.has(candidate)) primality.set(candidate, isPrime(BigInt(candidate)));
  return primality.get(candidate) as boolean;
}

/** Hands out the primes of one ring, each once. */
export class PrimeSupply {
  private readonly taken: Set<number>;

  constructor(
    private readonly degree: number,
    taken: readonly number[] = [],
  ) {
    this.taken = new Set(taken);
  }

  /** The least prime from 2^bits up, or else the largest that there is. */
  atLeast(bits: number): number {
    const step = 2 * this.degree;
    const first = Math.ceil((2 ** Math.max(bits, MIN_PRIME_BITS) - 1) / step) * step + 1;
    return this.search(first, step) ?? this.search(this.lastBelow(PRIME_BITS), -step) ?? this.runOut();
  }

  /** The largest prime below 2^bits, or else the least that there is. */
  atMost(bits: number): number {
    const first = this.lastBelow(Math.min(bits, PRIME_BITS));
    return this.search(first, -2 * this.degree) ?? this.atLeast(MIN_PRIME_BITS);
  }

  /** The fewest primes of like size whose product is about 2^bits, and not less. */
  covering(bits: number): number[] {
    const primes: number[] = [];
    // The largest primes fall short of PRIME_BITS, the more so the more of them are needed and the rarer they are.
    const largest = Math.max(PRIME_BITS - 2, PRIME_BITS - (bits * this.degree) / 2 ** PRIME_BITS);
    for (let left = Math.ceil(bits / largest); bitsOf(primes) < bits; left--) {
      primes.push(this.atLeast((bits - bitsOf(primes)) / Math.max(left, 1)));
    }
    return primes;
  }

  /** The last candidate below 2^bits. */
  private lastBelow(bits: number): number {
    const step = 2 * this.degree;
    return Math.floor((2 ** bits - 2) / step) * step + 1;
  }

  private runOut(): never {
    throw new CipherloomError(
      'TOO_LARGE',
      `These parameters need more primes than a ring of degree ${this.degree} has below 2^${PRIME_BITS}. Use a shorter modulus.`,
    );
  }

  private search(first: number, step: number): number | undefined {
    for (let prime = first; prime > 2 ** MIN_PRIME_BITS && prime < 2 ** PRIME_BITS; prime += step) {
      if (this.taken.has(prime) || !suitsRing(prime, this.degree)) continue;
      this.taken.add(prime);
      return prime;
    }
    return undefined;
  }
}
