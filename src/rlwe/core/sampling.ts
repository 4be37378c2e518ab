/** Small and wide integers as polynomials: secrets, errors and flooding. */
import { randomSeed } from '../../random/seed.ts';
import { times } from '../../support/arrays.ts';
import type { ProgramBuilder } from '../program/builder.ts';
import { ERROR_COINS, HEADS } from '../program/kernels/sample.ts';
import { everywhere, type Polynomial, type Term } from '../program/polynomial.ts';

/** Wide integers go to a device as limbs of digits of this many bits, the lowest first. */
export const DIGIT_BITS = 30;

/** The integers that limbs of digits stand for, less `offset`, plus any further terms. */
export function fromDigits<Inputs>(
  program: ProgramBuilder<Inputs>,
  limbs: readonly number[],
  offset: bigint,
  primes: readonly number[],
  others: readonly Term[] = [],
): Polynomial {
  const terms = limbs.map(
    (limb, place): Term => [everywhere(limb, primes), 1n << BigInt(DIGIT_BITS * place)],
  );
  const outputs = [{ terms: [...terms, ...others], constant: -offset }];
  return program.sums([{ primes, form: 'coefficients', outputs }])[0];
}

/** A secret's coefficients. */
export function loadSecret<Inputs>(
  program: ProgramBuilder<Inputs>,
  secret: Uint8Array,
  primes: readonly number[],
): Polynomial {
  return fromDigits(
    program,
    program.loadLimbs(1, () => [new Uint32Array(secret)]),
    1n,
    primes,
  );
}

/** Secret randomness inside a program. By default each run has a new seed from the platform's CSPRNG. */
export class SecretSampler<Inputs> {
  private readonly seed: number;
  private streams = 0;

  constructor(
    private readonly program: ProgramBuilder<Inputs>,
    fetchSeed: (inputs: Inputs) => Uint8Array = randomSeed,
  ) {
    this.seed = program.loadSeed(fetchSeed);
  }

  private limbs(bounds: readonly number[]): number[] {
    return this.program.sample(
      this.seed,
      bounds.map((bound) => [bound, this.streams++]),
    );
  }

  ternary(primes: readonly number[]): Polynomial {
    return fromDigits(this.program, this.limbs([3]), 1n, primes);
  }

  /** Each polynomial's coefficients plus a new error. `extras` are added as well. */
  withErrors(polynomials: readonly Polynomial[], extras: readonly (readonly Term[])[] = []): Polynomial[] {
    const limbs = this.limbs(polynomials.map(() => HEADS));
    const sums = this.program.inForm(polynomials, 'coefficients').map((polynomial, index) => {
      const terms: Term[] = [
        [polynomial, 1n],
        [everywhere(limbs[index], polynomial.primes), 1n],
        ...(extras[index] ?? []),
      ];
      return { ...polynomial, outputs: [{ terms, constant: -BigInt(ERROR_COINS) }] };
    });
    return this.program.sums(sums);
  }

  /** Integers that are uniform in a centred range of 2^bits, plus any terms. Every one of those bits is random. */
  wide(primes: readonly number[], bits: number, terms: readonly Term[] = []): Polynomial {
    const bounds = times(
      Math.ceil(bits / DIGIT_BITS),
      (place) => 2 ** Math.min(DIGIT_BITS, bits - DIGIT_BITS * place),
    );
    return fromDigits(this.program, this.limbs(bounds), 1n << BigInt(bits - 1), primes, terms);
  }

  /** One draw is off uniform by 2^-34 at most. The sum of two is off by the square of that. */
  uniform(primes: readonly number[]): Polynomial {
    const draws = times(2, (): Term => [{ primes, limbs: this.limbs(primes), form: 'coefficients' }, 1n]);
    return this.program.sumOf(...draws);
  }
}
