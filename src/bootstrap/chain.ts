/**
 * One list of primes for a whole bootstrap. A ciphertext has the first few, so dropping primes is free. A key takes its
 * special primes from the end, so every key's modulus divides one product, and that product is within the security limit.
 *
 * Those primes have 30 bits, and a squaring wants to spend about 45. So a ciphertext may also have one short prime, of 20
 * bits: taking that up or giving it back makes steps of 40 and 50 bits (rational rescaling).
 */
import { bitsOf, PRIME_BITS, PrimeSupply } from '../rlwe/algebra/residues.ts';
import { NoiseModel } from '../rlwe/core/noise.ts';
import type { Parameters } from '../rlwe/core/parameters.ts';
import { maxModulusBits } from '../rlwe/core/security.ts';
import { remembered } from '../support/caches.ts';
import { invariant } from '../support/errors.ts';

/** The smallest ring whose modulus has room for a bootstrap. Toy rings borrow its primes. */
export const BOOTSTRAP_DEGREE = 2 ** 16;

/** The least prime that has transforms in that ring. */
export const SHORT_PRIME = 786_433;

/** With the next, the list has 1746.4 bits of the 1747 allowed. */
export const SHORT_PRIMES = [SHORT_PRIME, 1_179_649];

/** How many primes of the list a ciphertext has, and whether it has the short one too. */
export interface Modulus {
  readonly limbs: number;
  readonly hasShort?: boolean;
}

/** A modulus, and the integer that stands for 1 in the slots. */
export interface Level extends Modulus {
  readonly scale: number;
}

/** The primes, digits and special primes of some switching keys: parameters with one level. */
export type Gadget = Parameters;

/** A gadget's numbers of primes of the list, of primes in a digit, and of special primes. The short prime comes first. */
export type GadgetSize = readonly [limbs: number, digitSize: number, special: number, hasShort?: boolean];

/** The largest prime is the base. The others rise, so that special primes are no smaller than a digit's. */
function choosePrimes(): number[] {
  const supply = new PrimeSupply(BOOTSTRAP_DEGREE);
  const limit = maxModulusBits(BOOTSTRAP_DEGREE, 128) - Math.log2(SHORT_PRIME);
  const primes: number[] = [];
  while (bitsOf(primes) <= limit) primes.push(supply.atMost(PRIME_BITS));
  return [primes[0], ...primes.slice(1, -1).reverse()];
}

export class Chain {
  readonly primes: readonly number[] = choosePrimes();
  /** A bound on what rounding both halves of a ciphertext adds to a slot, in units of the integers that it holds. */
  readonly rounding: number;
  private readonly gadgets = new Map<string, Gadget>();
  private readonly switchingNoises = new Map<Gadget, number>();

  constructor(readonly degree: number) {
    this.rounding = new NoiseModel(this.gadget([1, 1, 1])).rounding;
  }

  get allPrimes(): number[] {
    return [SHORT_PRIME, ...this.primes];
  }

  primesOf({ limbs, hasShort }: Modulus): number[] {
    return [...(hasShort ? [SHORT_PRIME] : []), ...this.primes.slice(0, limbs)];
  }

  /** The product of the primes of the list from `lower` up to `upper`. */
  between(lower: number, upper: number): number {
    return this.primes.slice(lower, upper).reduce((product, prime) => product * prime, 1);
  }

  /** What rescaling from one modulus to another divides by. */
  ratio(from: Modulus, to: Modulus): number {
    const shortOf = ({ hasShort }: Modulus): number => (hasShort ? SHORT_PRIME : 1);
    return (this.between(to.limbs, from.limbs) * shortOf(from)) / shortOf(to);
  }

  /** Equal sizes give the same object. With `isWidened`, both short primes are special primes too. */
  gadget(size: GadgetSize, isWidened = false): Gadget {
    return remembered(this.gadgets, `${size} ${isWidened}`, (): Gadget => {
      const [limbs, digitSize, special, hasShort] = size;
      invariant(limbs + special <= this.primes.length, 'a key has too many primes');
      const primes = this.primesOf({ limbs, hasShort });
      return {
        scheme: 'ckks',
        degree: this.degree,
        security: 128,
        insecure: this.degree !== BOOTSTRAP_DEGREE,
        primes,
        specialPrimes: [...this.primes.slice(-special), ...(isWidened ? SHORT_PRIMES : [])],
        levels: [primes],
        keySwitching: 'hybrid',
        digitSize,
        plainModuli: [],
        scaleBits: PRIME_BITS,
        keepsDepth: true,
        parties: 1,
      };
    });
  }

  /** A bound on what a key's errors add to a slot, in the units of `rounding`. */
  switchingNoise(gadget: Gadget): number {
    return remembered(this.switchingNoises, gadget, () => new NoiseModel(gadget).keySwitch(0));
  }
}

/** The first of these gadgets, which rise in size, that serves a ciphertext with these primes. */
export function gadgetFor(gadgets: readonly Gadget[], own: readonly number[]): Gadget {
  const gadget = gadgets.find(
    ({ primes }) => primes.includes(own[0]) && primes.includes(own[own.length - 1]),
  );
  invariant(gadget !== undefined, 'no key reaches this level');
  return gadget;
}
