/** Residue polynomials as a program sees them: a numbered limb for each prime. */
import { invariant } from '../../support/errors.ts';
import type { Form } from '../algebra/galois.ts';
import type { Lasting } from './lasting.ts';

/** Limbs on the host. A limb is one polynomial modulo one prime. */
export type Limbs = readonly Uint32Array[];

export interface Polynomial {
  readonly primes: readonly number[];
  /** One for each prime: its number in the program, or with a `location` its place there. */
  readonly limbs: readonly number[];
  readonly form: Form;
  /**
   * The key or constant that it is part of; without one it lies in the pool. Such a polynomial can be a side of a
   * product. For any other use, `fetch` brings it into the pool.
   */
  readonly location?: Lasting;
}

/** An integer, or a residue for each prime. */
export type Factor = bigint | ((prime: number) => number);

/** Modulo a prime that the polynomial lacks, it counts as zero. */
export type Term = readonly [polynomial: Polynomial, factor: Factor];

export function limbOf({ primes, limbs }: Polynomial, prime: number): number {
  const limb = limbs[primes.indexOf(prime)];
  invariant(limb !== undefined, 'a polynomial lacks a prime');
  return limb;
}

/** The same polynomial modulo some of its primes. It costs nothing. */
export function select(polynomial: Polynomial, primes: readonly number[]): Polynomial {
  return { ...polynomial, primes, limbs: primes.map((prime) => limbOf(polynomial, prime)) };
}

export function join(a: Polynomial, b: Polynomial): Polynomial {
  return { primes: [...a.primes, ...b.primes], limbs: [...a.limbs, ...b.limbs], form: a.form };
}

/** A limb of small numbers, which is the same modulo every prime. */
export function everywhere(limb: number, primes: readonly number[]): Polynomial {
  return { primes, limbs: primes.map(() => limb), form: 'coefficients' };
}

/** Polynomial `index` of those that lie end to end in a key or constant, each modulo these primes. */
export function locatedAt(
  location: Lasting,
  index: number,
  primes: readonly number[],
  form: Form = 'evaluations',
): Polynomial {
  return { primes, limbs: primes.map((_, limb) => index * primes.length + limb), form, location };
}
