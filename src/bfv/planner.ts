/**
 * BFV's arithmetic. Noise is counted in whole numbers at the ciphertext's own level. As it grows, primes are dropped
 * for as long as their rounding stays well below it, so the end of a circuit is much cheaper than its start.
 */

import { bitsOf, residueOf } from '../rlwe/algebra/residues.ts';
import type { Encrypted } from '../rlwe/core/encryption.ts';
import { auxiliaryPrimes, type Parameters, topLevel } from '../rlwe/core/parameters.ts';
import { addPlaintext, combineCiphertexts, sumOfPlainProducts } from '../rlwe/plan/arithmetic.ts';
import type { Numeric } from '../rlwe/plan/numbers.ts';
import { type Cipher, lowestOf, type Operand, Planner, type RunData } from '../rlwe/plan/planner.ts';
import type { Message } from '../rlwe/plan/scheme.ts';
import type { Plain } from '../rlwe/plan/slot-graph.ts';
import { join, type ProgramBuilder } from '../rlwe/program/builder.ts';
import { encode, plaintextOf } from './encoding.ts';

/** A prime is dropped only if the noise that is left is this many times what rounding and a key switch add. */
const NOISE_MARGIN = 16;

/** Decryption is right while the noise is below this share of Q / t. The rest covers base conversion's fractions. */
export const NOISE_LIMIT = 0.49;

/** The second base of products, at the top level. Lower levels take the start of it. */
export function productBase(parameters: Parameters): number[] {
  return auxiliaryPrimes(parameters, bitsOf(parameters.levels[topLevel(parameters)]) - 1);
}

/**
 * "HPS over Q" (Kim, Polyakov and Zucca, 2021). One operand is rescaled from Q to a second base B, and both are
 * extended to QB. There the product, times t / B, is the result modulo Q.
 */
function writeProduct(
  program: ProgramBuilder<RunData>,
  a: Encrypted,
  b: Encrypted,
  base: readonly number[],
): Encrypted {
  const [{ primes }] = a;
  const halves = [...a, ...program.rescale(b, base)];
  const extensions = program.lift(
    halves.map((source, index) => ({ source, targets: index < 2 ? base : primes })),
  );
  const extended = program.inForm(
    halves.map((half, index) => join(half, extensions[index])),
    'evaluations',
  );
  return program.inForm(program.tensor(extended.slice(0, 2), extended.slice(2)), 'coefficients');
}

export class BfvPlanner extends Planner {
  protected readonly form = 'coefficients';
  private readonly plainModulus = Math.max(...this.parameters.plainModuli);
  private readonly levelBits = this.parameters.levels.map(bitsOf);
  private readonly base = productBase(this.parameters);

  protected noiseUnitBits(level: number): number {
    return this.levelBits[level];
  }

  private shrunk(noise: number, from: number, to: number): number {
    return noise * 2 ** (this.levelBits[to] - this.levelBits[from]);
  }

  private roundingOf(isQuadratic: boolean): number {
    return this.model.rounding + (isQuadratic ? this.model.uniform * this.model.secret ** 2 : 0);
  }

  /** The lowest level at which next to nothing is lost. */
  private thriftyLevel({ level, noise, isQuadratic }: Omit<Cipher, 'number' | 'needsRescale'>): number {
    const floor = NOISE_MARGIN * (this.roundingOf(isQuadratic) + this.model.keySwitch(level, isQuadratic));
    let lowest = level;
    while (lowest > 0 && this.shrunk(noise, level, lowest - 1) >= floor) lowest--;
    return lowest;
  }

  /** Pairs, all at one level. */
  private prepared(operands: readonly Operand[]): Operand[] {
    const settled = operands.map((operand) => this.settled(operand));
    const level = lowestOf(settled.map((operand) => this.thriftyLevel(operand)));
    return settled.map((operand) => this.at(operand, level));
  }

  protected lowestLevel({ level, noise }: Operand): number {
    const fits = (lower: number): boolean => {
      const total = this.shrunk(noise, level, lower) + 2 * this.model.rounding + this.model.keySwitch(lower);
      return Math.log2((2 * total * this.plainModulus) / NOISE_LIMIT) <= this.levelBits[lower];
    };
    let lowest = level;
    while (lowest > 0 && fits(lowest - 1)) lowest--;
    return lowest;
  }

  protected lower(cipher: Cipher, level: number): Cipher {
    const noise = this.shrunk(cipher.noise, cipher.level, level) + this.roundingOf(cipher.isQuadratic);
    return this.step([cipher], { ...cipher, level, noise }, ({ program }, [own]) =>
      program.rescale(own, this.primesAt(level)),
    );
  }

  protected relinearizeAndRescale(cipher: Cipher): Cipher {
    return this.relinearized(cipher, cipher.level, (fromKey) => cipher.noise + fromKey + this.model.rounding);
  }

  protected combine(given: readonly Operand[], weights: readonly Numeric[]): Cipher {
    const level = lowestOf(given.map((operand) => operand.level));
    const operands = given.map((operand) => this.at(operand, level));
    const growths = weights.map((weight) =>
      Math.min(Math.max(1, Math.abs(Number(weight))), this.plainModulus / 2),
    );
    const noise = operands.reduce((sum, operand, index) => sum + growths[index] * operand.noise, 0);
    const isQuadratic = operands.some((operand) => operand.isQuadratic);
    return this.step(
      operands,
      { level, noise, isQuadratic },
      ({ program, plainModulusIndex, inForm }, values) => {
        const modulus = this.parameters.plainModuli[plainModulusIndex];
        const centred = weights.map((weight) => {
          const residue = residueOf(BigInt(weight), modulus);
          return BigInt(residue > modulus / 2 ? residue - modulus : residue);
        });
        const form = values.every(([body]) => body.form === 'evaluations') ? 'evaluations' : 'coefficients';
        return combineCiphertexts(
          program,
          values.map((value) => inForm(value, form)),
          centred,
        );
      },
    );
  }

  private messageOf(plain: Plain, level: number, plainModulusIndex: number): Message<RunData> {
    return { ...plain, level, plainModulusIndex, slots: (data) => plain.slots(data.plain) };
  }

  protected plainProducts(given: readonly Operand[], plains: readonly Plain[]): Cipher {
    const operands = this.prepared(given);
    const [{ level }] = operands;
    // A plaintext has at most twice its period of coefficients that are not zero, each at most half the modulus.
    const growthOf = ({ period }: Plain): number =>
      Math.min(period, this.parameters.degree / 2) * this.plainModulus;
    const noise = operands.reduce((sum, operand, index) => sum + growthOf(plains[index]) * operand.noise, 0);
    return this.step(operands, { level, noise }, ({ program, plainModulusIndex, inForm }, values) => {
      const pairs = values.map((value) => inForm(value, 'evaluations'));
      const sources = plains.map((plain) =>
        plaintextOf(program, this.parameters, this.messageOf(plain, level, plainModulusIndex)),
      );
      return sumOfPlainProducts(
        program,
        pairs,
        program.lift(sources.map((source) => ({ source, targets: this.primesAt(level) }))),
      );
    });
  }

  protected addPlain(cipher: Cipher, plain: Plain): Cipher {
    const noise = cipher.noise + this.parameters.degree / 2;
    return this.step([cipher], { ...cipher, noise }, ({ program, plainModulusIndex }, [own]) =>
      addPlaintext(
        program,
        own,
        encode(program, this.parameters, this.messageOf(plain, cipher.level, plainModulusIndex)),
      ),
    );
  }

  protected multiply(left: Operand, right: Operand): Cipher {
    const [a, b] = this.prepared([left, right]);
    const { rounding } = this.model;
    const bits = this.levelBits[a.level];
    const base = this.base.filter((_, index) => bitsOf(this.base.slice(0, index)) < bits - 1);
    // Each operand's noise meets the other's phase over Q, which is as large as a rounding, and the other's noise.
    const grown =
      (this.plainModulus * rounding + 1) * (a.noise + b.noise + rounding * 2 ** (bits - bitsOf(base)));
    const level = this.thriftyLevel({ level: a.level, noise: grown, isQuadratic: true });
    const noise = this.shrunk(grown, a.level, level) + this.roundingOf(true);
    return this.step(
      [a, b],
      { level, noise, isQuadratic: true },
      ({ program, plainModulusIndex, inForm }, values) => {
        const [first, second] = values.map((value) => inForm(value, 'coefficients'));
        const multiplier = BigInt(this.parameters.plainModuli[plainModulusIndex]);
        return program.rescale(writeProduct(program, first, second, base), this.primesAt(level), {
          multiplier,
        });
      },
    );
  }

  protected rotate(operand: Operand, galoisIndex: number): Cipher {
    return this.rotated(this.prepared([operand])[0], galoisIndex, 1);
  }
}
