/** Plaintexts that never change. Each is encoded once, and stays on the device. */
import { DIGIT_BITS, fromDigits } from '../rlwe/core/sampling.ts';
import type { ProgramBuilder } from '../rlwe/program/builder.ts';
import { lastingKey } from '../rlwe/program/lasting.ts';
import { type Limbs, locatedAt, type Polynomial } from '../rlwe/program/polynomial.ts';
import type { ProgramRunner } from '../rlwe/program/runner.ts';
import { modulo } from '../support/arrays.ts';
import { remembered } from '../support/caches.ts';

const DIGIT = 2 ** DIGIT_BITS;

/** Whole numbers below 2^53 in size, spread evenly over the ring's coefficients, as two limbs of digits. */
export function digitLimbs(coefficients: Float64Array, degree: number): Limbs {
  const gap = degree / coefficients.length;
  const [low, high] = [new Uint32Array(degree), new Uint32Array(degree).fill(DIGIT / 2)];
  for (let index = 0; index < coefficients.length; index++) {
    const upper = Math.floor(coefficients[index] / DIGIT);
    low[index * gap] = coefficients[index] - upper * DIGIT;
    high[index * gap] += upper;
  }
  return [low, high];
}

/** The evaluations of the polynomial that `digitLimbs` gave. */
export function loadIntegers<Inputs>(
  program: ProgramBuilder<Inputs>,
  fetch: (inputs: Inputs) => Limbs,
  primes: readonly number[],
): Polynomial {
  const offset = BigInt(DIGIT / 2) * BigInt(DIGIT);
  return program.inForm([fromDigits(program, program.loadLimbs(2, fetch), offset, primes)], 'evaluations')[0];
}

/** Polynomials whose coefficients are 0, 1 and -1, as sides of products. */
export class Monomials {
  private readonly known = new Map<string, Polynomial>();

  constructor(private readonly runner: ProgramRunner) {}

  /** The sum of X^(first + k step) for k below `count`. Powers may be negative. */
  sum(primes: readonly number[], first: number, count = 1, step = 0): Polynomial {
    const { runner } = this;
    return remembered(this.known, [primes.length, first, count, step].join(), () => {
      const location = lastingKey(primes.length * runner.limbBytes, (address) => {
        const { degree } = runner;
        const coefficients = new Float64Array(degree);
        for (let index = 0; index < count; index++) {
          const power = modulo(first + index * step, 2 * degree);
          coefficients[power % degree] += power < degree ? 1 : -1;
        }
        const program = runner.write();
        const polynomial = loadIntegers(program, () => digitLimbs(coefficients, degree), primes);
        program.storeAt(() => address, [polynomial], 'evaluations');
        return runner.runAlone(program);
      });
      return locatedAt(location, 0, primes);
    });
  }
}
