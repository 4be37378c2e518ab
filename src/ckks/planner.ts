/**
 * CKKS's noise and levels. Noise is counted in the units of the values. A product keeps the square of its level's scale,
 * and its third polynomial, until something needs it without them. So a sum of products is rescaled once.
 */
import { bitsOf, shared, without } from '../rlwe/algebra/residues.ts';
import type { Numeric } from '../rlwe/circuit/semantics/numbers.ts';
import { plaintextRounding } from '../rlwe/core/noise.ts';
import { type Cipher, lowestOf, type Operand, Planner } from '../rlwe/plan/planner.ts';
import { isWhole, type Plain } from '../rlwe/plan/slot-graph.ts';
import { scaleBitsOf, scaledWeight } from './scales.ts';

const levelAfterRescale = ({ level, needsRescale }: Cipher): number => level - (needsRescale ? 1 : 0);

export class CkksPlanner extends Planner {
  private readonly scaleBits = scaleBitsOf(this.parameters);

  protected noiseUnitBits(): number {
    return 0;
  }

  protected unitOf({ level, needsRescale }: Cipher): number {
    return this.unitAt(level, needsRescale);
  }

  /** One over the level's scale, or over its square. */
  private unitAt(level: number, isSquared = false): number {
    return 2 ** (-this.scaleBits[Math.max(level, 0)] * (isSquared ? 2 : 1));
  }

  protected lowestLevel({ level, magnitude, noise }: Operand): number {
    const holds = (primes: readonly number[], lower: number): boolean =>
      lower >= level || Math.log2(16 * (magnitude + noise)) + this.scaleBits[lower] <= bitsOf(primes);
    return this.parameters.levels.findIndex(holds);
  }

  /** The primes that stay while the others are dropped, before a rescale to a lower level. */
  private keptFor(operand: Operand, level: number): number[] {
    const [from, to] = [this.primesAt(operand.level), this.primesAt(level)];
    const kept = shared(from, to);
    for (const prime of without(from, to)) {
      if (bitsOf(kept) - bitsOf(to) < this.parameters.scaleBits + 8) kept.push(prime);
    }
    return kept;
  }

  protected noiseAfterLowering(operand: Operand, level: number, kept = this.keptFor(operand, level)): number {
    const multiplier =
      (2 ** (bitsOf(kept) - bitsOf(this.primesAt(level))) * this.unitAt(operand.level)) / this.unitAt(level);
    return (
      operand.noise +
      (operand.magnitude + operand.noise) / (2 * multiplier) +
      this.model.rounding * this.unitAt(level)
    );
  }

  /** Drops the primes that are not needed, multiplies by what makes the scale exact, and rescales. */
  protected lower(operand: Operand, level: number): Cipher {
    const kept = this.keptFor(operand, level);
    const noise = level < 0 ? operand.noise : this.noiseAfterLowering(operand, level, kept);
    return this.step([operand], { level, noise }, { kind: 'rescale', kept });
  }

  protected relinearizeAndRescale(cipher: Cipher): Cipher {
    const level = cipher.level - 1;
    const noise = cipher.noise + this.model.rounding * this.unitAt(level);
    if (cipher.isQuadratic)
      return this.relinearized(cipher, level, (fromKey) => noise + fromKey * this.unitAt(cipher.level, true));
    return this.step([cipher], { level, noise }, { kind: 'rescale' });
  }

  /** Two polynomials each, all at one level and its scale. */
  private prepared(operands: readonly Operand[]): Operand[] {
    const level = lowestOf(operands.map(levelAfterRescale));
    return operands.map((operand) => this.at(this.normalized(operand), level));
  }

  /**
   * A sum with a fractional weight has the squared scale. A term that has it already, and a whole weight, goes in as it
   * is. Any other gets it from its weight, which is multiplied by the scale and rounded.
   */
  protected combine(given: readonly Operand[], weights: readonly Numeric[]): Cipher {
    const keepsScale = (index: number): boolean => given[index].needsRescale && isWhole(weights[index]);
    const level = lowestOf(
      given.map((operand, index) => (keepsScale(index) ? operand.level : levelAfterRescale(operand))),
    );
    const isReady = (index: number): boolean => keepsScale(index) && given[index].level === level;
    const needsRescale = weights.some((weight, index) => !isWhole(weight) || isReady(index));
    const operands = given.map((operand, index) =>
      isReady(index) ? operand : this.at(this.normalized(operand), level),
    );
    const scaled = weights.map((_, index) => needsRescale && !isReady(index));
    const noise = operands.reduce((sum, { noise: own, magnitude }, index) => {
      const fromWeight = scaled[index] ? ((magnitude + own) * this.unitAt(level)) / 2 : 0;
      return sum + Math.abs(Number(weights[index])) * own + fromWeight;
    }, 0);
    const isQuadratic = operands.some((operand) => operand.isQuadratic);
    return this.step(
      operands,
      { level, noise, needsRescale, isQuadratic },
      { kind: 'combine', weights, scaled },
    );
  }

  protected plainProducts(given: readonly Operand[], plains: readonly Plain[]): Cipher {
    const operands = this.prepared(given);
    const [{ level }] = operands;
    const noise = operands.reduce((sum, { noise: own, magnitude }, index) => {
      const plain = plains[index];
      return (
        sum + plain.magnitude * own + (magnitude + own) * plaintextRounding(plain.period) * this.unitAt(level)
      );
    }, 0);
    const plaintexts = plains.map((plain) => this.numberOf(plain));
    return this.step(operands, { level, noise, needsRescale: true }, { kind: 'plainProducts', plaintexts });
  }

  protected addPlain(cipher: Cipher, plain: Plain): Cipher {
    const noise = cipher.noise + plaintextRounding(plain.period) * this.unitOf(cipher);
    const { needsRescale } = cipher;
    if (plain.constant !== undefined) {
      const scaled = (value: Numeric): bigint =>
        scaledWeight(this.parameters, Math.max(cipher.level, 0), value);
      const addend = scaled(needsRescale ? scaled(plain.constant) : plain.constant);
      // At the squared scale, the first rounding is multiplied by the scale.
      const withRounding = noise + this.unitAt(cipher.level);
      return this.step([cipher], { ...cipher, noise: withRounding }, { kind: 'addConstant', addend });
    }
    return this.step(
      [cipher],
      { ...cipher, noise },
      { kind: 'addPlain', plaintext: this.numberOf(plain), needsRescale },
    );
  }

  protected multiply(left: Operand, right: Operand): Cipher {
    const [a, b] = this.prepared([left, right]);
    const noise = a.magnitude * b.noise + b.magnitude * a.noise + a.noise * b.noise;
    return this.step(
      [a, b],
      { level: a.level, noise, needsRescale: true, isQuadratic: true },
      { kind: 'tensor' },
    );
  }

  /** Rotate before rescaling: key-switch noise is negligible at the squared scale. */
  protected rotate(operand: Operand, galoisIndex: number): Cipher {
    return this.rotated(operand.isQuadratic ? this.normalized(operand) : operand, galoisIndex);
  }
}
