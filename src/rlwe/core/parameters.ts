/** The parameters that keys and ciphertexts share, and what follows from them. */
import { chunks } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import { CipherloomError, numberOrKind } from '../../support/errors.ts';
import { warn } from '../../support/warn.ts';
import { bitsOf, MIN_PRIME_BITS, PRIME_BITS, PrimeSupply, shared, suitsRing } from '../algebra/residues.ts';
import {
  MAX_DEGREE,
  maxModulusBits,
  type Security,
  securityOfModulus,
  toleratedModulusBits,
} from './security.ts';

export type SchemeName = 'bfv' | 'ckks';

export const KEY_SWITCHINGS = ['single', 'hybrid', 'decomposed'] as const;
export type KeySwitching = (typeof KEY_SWITCHINGS)[number];

export const MIN_DEGREE = 64;
/** Secure parameters need under 140 of 25 bits. */
export const MAX_PRIMES = 200;
export const MAX_PLAIN_MODULI = 160;
export const MAX_SCALE_BITS = 240;
export const MAX_PARTIES = 1000;

export interface Parameters {
  readonly scheme: SchemeName;
  readonly degree: number;
  readonly security: Security;
  readonly insecure: boolean;
  /** How many coefficients of the secret are not zero. Without it, they are uniform in {-1, 0, 1}. */
  readonly secretWeight?: number;
  /** Every prime that a ciphertext may have. A key switch cuts this list into digits. */
  readonly primes: readonly number[];
  /** The primes that keys have besides. */
  readonly specialPrimes: readonly number[];
  /** A ciphertext's primes at each level, from the lowest. One level need not contain the one below it. */
  readonly levels: readonly (readonly number[])[];
  readonly keySwitching: KeySwitching;
  /** Primes in a digit. */
  readonly digitSize: number;
  /** BFV: a vector is encrypted once modulo each. CKKS has none. */
  readonly plainModuli: readonly number[];
  /** CKKS: the scale at level 0 is 2 to this power. 0 for BFV. */
  readonly scaleBits: number;
  /** Whether runs spend no more levels than they must, so that outputs can go on. If not, outputs are made small. */
  readonly keepsDepth: boolean;
  /** The secret is the sum of this many. */
  readonly parties: number;
  /** If decryptions are to be shown to others: log2 of the most noise that they must hide, over its level's unit. */
  readonly hiddenNoiseBits?: number;
  /** CKKS: the name of the bootstrap's recipe, if the server key has one. Its keys have further primes. */
  readonly bootstrap?: string;
}

export const topLevel = ({ levels }: Parameters): number => levels.length - 1;

export const modulusBits = ({ primes, specialPrimes }: Parameters): number =>
  bitsOf([...primes, ...specialPrimes]);

/** The ciphertext primes that a key needs, to serve a level and all below it. */
export function primesUpTo({ primes, levels }: Parameters, level: number): number[] {
  const used = new Set(levels.slice(0, level + 1).flat());
  return primes.filter((prime) => used.has(prime));
}

export interface Digit {
  /** Its place among all the digits of the parameters. */
  readonly number: number;
  readonly primes: readonly number[];
}

/** The digits that some primes reach into, each cut down to those. */
export function digitsOf(parameters: Parameters, primes: readonly number[]): Digit[] {
  return chunks(parameters.primes, parameters.digitSize)
    .map((all, number) => ({ number, primes: shared(all, primes) }))
    .filter((digit) => digit.primes.length > 0);
}

/** Every run of every trial of a search asks for these, and finding them takes longer than planning a small circuit. */
const knownAuxiliaries = new WeakMap<Parameters, Map<number, readonly number[]>>();

/** An auxiliary base for intermediate results, whose product has at least this many bits. Nothing stored depends on them. */
export function auxiliaryPrimes(parameters: Parameters, bits: number): number[] {
  const { degree, primes, specialPrimes, plainModuli } = parameters;
  const known = remembered(knownAuxiliaries, parameters, () => new Map());
  return [
    ...remembered(known, bits, () => {
      const supply = new PrimeSupply(degree, [...primes, ...specialPrimes, ...plainModuli]);
      const auxiliary: number[] = [];
      while (bitsOf(auxiliary) < bits) auxiliary.push(supply.atMost(PRIME_BITS));
      return auxiliary;
    }),
  ];
}

const invalid = (message: string): CipherloomError => new CipherloomError('INVALID_ARGUMENT', message);

export function checkDegree(degree: unknown): number {
  const isPower = typeof degree === 'number' && 2 ** Math.round(Math.log2(degree)) === degree;
  if (isPower && degree >= MIN_DEGREE && degree <= MAX_DEGREE) return degree;
  throw invalid(`The ring degree must be a power of two from ${MIN_DEGREE} to ${MAX_DEGREE}.`);
}

export function checkPrimes(primes: readonly unknown[], degree: number, least = 2 ** MIN_PRIME_BITS): void {
  for (const [index, prime] of primes.entries()) {
    if (!Number.isInteger(prime) || (prime as number) < least || (prime as number) >= 2 ** 31) {
      throw invalid(
        `A modulus must be a whole number from ${least} up and below 2^31, not ${numberOrKind(prime)}.`,
      );
    }
    if (!suitsRing(prime as number, degree)) {
      throw invalid(
        `The modulus ${prime} must be a prime that is 1 modulo ${2 * degree}, twice the ring degree. findPrimes gives such primes.`,
      );
    }
    if (primes.indexOf(prime) < index) throw invalid(`The prime ${prime} is used twice. All must differ.`);
  }
}

/** The bits of security that checked parameters are estimated to have, up to those that they claim. */
export function securityBits(parameters: Parameters): number {
  const { degree, security, secretWeight, insecure } = parameters;
  return insecure ? 0 : securityOfModulus(modulusBits(parameters), degree, security, secretWeight);
}

/** Refuses parameters that are weaker than they claim, or warns of them if they are tolerated. */
export function checkSecurity(
  parameters: Parameters,
  remedy = 'Use a larger ring or fewer primes, or leave the choice to the planner.',
): void {
  const { degree, security, secretWeight, insecure } = parameters;
  const [bits, limit] = [modulusBits(parameters), maxModulusBits(degree, security, secretWeight)];
  if (insecure || bits <= limit) return;
  const ring = `A ring of degree ${degree}${secretWeight === undefined ? '' : ` with a secret of weight ${secretWeight}`}`;
  const allowed = limit === 0 ? 'no modulus' : `a modulus of ${limit} bits`;
  const excess = `${ring} allows ${allowed} at ${security}-bit security, and these primes have ${Math.ceil(bits)} bits.`;
  if (bits > toleratedModulusBits(degree, security, secretWeight))
    throw new CipherloomError(
      'INSECURE_PARAMETERS',
      `${excess} ${remedy} For tests there is insecure: true.`,
    );
  warn(
    'WEAK_PARAMETERS',
    `${excess} They work, but their security may be only ${securityBits(parameters)} bits. ` +
      `For ${security}, make keys with a larger ring or fewer primes, or leave the choice to the planner.`,
  );
}
