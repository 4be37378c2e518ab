/**
 * BFV's arithmetic. Noise is counted in whole numbers at the ciphertext's own level. As it grows, primes are dropped
 * for as long as their rounding stays well below it, so the end of a circuit is much cheaper than its start.
 */

import { bitsOf } from '../rlwe/algebra/residues.ts';
import type { Numeric } from '../rlwe/circuit/semantics/numbers.ts';
import { auxiliaryPrimes, type Parameters, topLevel } from '../rlwe/core/parameters.ts';
import { type Cipher, lowestOf, type Operand, Planner } from '../rlwe/plan/planner.ts';
import type { Plain } from '../rlwe/plan/slot-graph.ts';
import { remembered } from '../support/caches.ts';

/** A prime is dropped only if the noise that is left is this many times what rounding and a key switch add. */
const NOISE_MARGIN = 16;

/** Decryption is right while the noise is below this share of Q / t. The rest covers base conversion's fractions. */
export const NOISE_LIMIT = 0.49;

const productBases = new WeakMap<Parameters, number[]>();

/** The second base of products, at the top level. */
export function productBase(parameters: Parameters): number[] {
  return remembered(productBases, parameters, () =>
    auxiliaryPrimes(parameters, bitsOf(parameters.levels[topLevel(parameters)]) - 1),
  );
}

/** The start of that base, for a modulus of this many bits. */
export function baseFor(parameters: Parameters, bits: number): number[] {
  const base = productBase(parameters);
  return base.filter((_, index) => bitsOf(base.slice(0, index)) < bits - 1);
}

export class BfvPlanner extends Planner {
  private readonly plainModulus = Math.max(...this.parameters.plainModuli);
  private readonly levelBits = this.parameters.levels.map(bitsOf);

  protected unitOf(): number {
    return 1;
  }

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

  /** Two polynomials each, all at one level. */
  private prepared(operands: readonly Operand[]): Operand[] {
    const normalized = operands.map((operand) => this.normalized(operand));
    const level = lowestOf(normalized.map((operand) => this.thriftyLevel(operand)));
    return normalized.map((operand) => this.at(operand, level));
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
    return this.step([cipher], { ...cipher, level, noise }, { kind: 'rescale' });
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
    return this.step(operands, { level, noise, isQuadratic }, { kind: 'combine', weights });
  }

  protected plainProducts(given: readonly Operand[], plains: readonly Plain[]): Cipher {
    const operands = this.prepared(given);
    const [{ level }] = operands;
    // A plaintext has at most twice its period of coefficients that are not zero, each at most half the modulus.
    const growthOf = ({ period }: Plain): number =>
      Math.min(period, this.parameters.degree / 2) * this.plainModulus;
    const noise = operands.reduce((sum, operand, index) => sum + growthOf(plains[index]) * operand.noise, 0);
    return this.step(
      operands,
      { level, noise },
      { kind: 'plainProducts', plaintexts: plains.map((plain) => this.numberOf(plain)) },
    );
  }

  protected addPlain(cipher: Cipher, plain: Plain): Cipher {
    const noise = cipher.noise + this.parameters.degree / 2;
    return this.step(
      [cipher],
      { ...cipher, noise },
      { kind: 'addPlain', plaintext: this.numberOf(plain), needsRescale: false },
    );
  }

  protected multiply(left: Operand, right: Operand): Cipher {
    const [a, b] = this.prepared([left, right]);
    const { rounding } = this.model;
    const bits = this.levelBits[a.level];
    const base = baseFor(this.parameters, bits);
    // Each operand's noise meets the other's phase over Q, which is as large as a rounding, and the other's noise.
    const grown =
      (this.plainModulus * rounding + 1) * (a.noise + b.noise + rounding * 2 ** (bits - bitsOf(base)));
    const level = this.thriftyLevel({ level: a.level, noise: grown, isQuadratic: true });
    const noise = this.shrunk(grown, a.level, level) + this.roundingOf(true);
    return this.step([a, b], { level, noise, isQuadratic: true }, { kind: 'tensor' });
  }

  protected rotate(operand: Operand, galoisIndex: number): Cipher {
    return this.rotated(this.prepared([operand])[0], galoisIndex);
  }
}
