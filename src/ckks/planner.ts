/**
 * CKKS's arithmetic. Noise is counted in the units of the values. A product stays raised, at the square of its level's
 * scale, and with its third polynomial, until something needs it settled. So a sum of products is rescaled once.
 */

import { bitsOf, productOf, shared, without } from '../rlwe/algebra/residues.ts';
import { TAIL } from '../rlwe/core/noise.ts';
import { addPlaintext, combineCiphertexts, sumOfPlainProducts } from '../rlwe/plan/arithmetic.ts';
import type { Numeric } from '../rlwe/plan/numbers.ts';
import { type Cipher, lowestOf, type Operand, Planner, type RunData } from '../rlwe/plan/planner.ts';
import type { Message } from '../rlwe/plan/scheme.ts';
import { isWhole, type Plain } from '../rlwe/plan/slot-graph.ts';
import { select } from '../rlwe/program/builder.ts';
import { encode } from './encoding.ts';
import { exactScale, roundedQuotient, scaleBitsOf, scaledWeight } from './scales.ts';

const settledLevel = ({ level, needsRescale }: Cipher): number => level - (needsRescale ? 1 : 0);

export class CkksPlanner extends Planner {
  protected readonly form = 'evaluations';
  private readonly scaleBits = scaleBitsOf(this.parameters);

  protected noiseUnitBits(): number {
    return 0;
  }

  /** What the whole number 1 stands for. */
  private unitAt(level: number, needsRescale = false): number {
    return 2 ** (-this.scaleBits[Math.max(level, 0)] * (needsRescale ? 2 : 1));
  }

  protected lowestLevel({ level, magnitude, noise }: Operand): number {
    const holds = (primes: readonly number[], lower: number): boolean =>
      lower >= level || Math.log2(16 * (magnitude + noise)) + this.scaleBits[lower] <= bitsOf(primes);
    return this.parameters.levels.findIndex(holds);
  }

  /** Drops the primes that are not needed, multiplies by what makes the scale exact, and rescales. */
  protected lower(operand: Operand, level: number): Cipher {
    const [from, to] = [this.primesAt(operand.level), this.primesAt(level)];
    const kept = shared(from, to);
    for (const prime of without(from, to)) {
      if (bitsOf(kept) - bitsOf(to) < this.parameters.scaleBits + 8) kept.push(prime);
    }
    const multiplier = (2 ** (bitsOf(kept) - bitsOf(to)) * this.unitAt(operand.level)) / this.unitAt(level);
    const noise =
      operand.noise +
      (operand.magnitude + operand.noise) / (2 * multiplier) +
      this.model.rounding * this.unitAt(level);
    return this.step([operand], { level, noise: level < 0 ? operand.noise : noise }, ({ program }, [own]) => {
      const [oldScale, newScale] = [operand.level, level].map((each) => exactScale(this.parameters, each));
      const exact = roundedQuotient(newScale * productOf(kept), oldScale * productOf(to));
      return program.rescale(
        own.map((half) => select(half, kept)),
        to,
        { multiplier: exact },
      );
    });
  }

  protected relinearizeAndRescale(cipher: Cipher): Cipher {
    const level = cipher.level - 1;
    const noise = cipher.noise + this.model.rounding * this.unitAt(level);
    if (cipher.isQuadratic)
      return this.relinearized(cipher, level, (fromKey) => noise + fromKey * this.unitAt(cipher.level, true));
    return this.step([cipher], { level, noise }, ({ program }, [own]) =>
      program.rescale(own, this.primesAt(level)),
    );
  }

  private prepared(operands: readonly Operand[]): Operand[] {
    const level = lowestOf(operands.map(settledLevel));
    return operands.map((operand) => this.at(this.settled(operand), level));
  }

  protected combine(given: readonly Operand[], weights: readonly Numeric[]): Cipher {
    // A raised term with a whole weight is ready as it is. Any other is raised by its weight times the scale.
    const staysRaised = (index: number): boolean => given[index].needsRescale && isWhole(weights[index]);
    const level = lowestOf(
      given.map((operand, index) => (staysRaised(index) ? operand.level : settledLevel(operand))),
    );
    const isReady = (index: number): boolean => staysRaised(index) && given[index].level === level;
    const needsRescale = weights.some((weight, index) => !isWhole(weight) || isReady(index));
    const operands = given.map((operand, index) =>
      isReady(index) ? operand : this.at(this.settled(operand), level),
    );
    const isScaled = (index: number): boolean => needsRescale && !isReady(index);
    const noise = operands.reduce((sum, { noise: own, magnitude }, index) => {
      const fromWeight = isScaled(index) ? ((magnitude + own) * this.unitAt(level)) / 2 : 0;
      return sum + Math.abs(Number(weights[index])) * own + fromWeight;
    }, 0);
    const isQuadratic = operands.some((operand) => operand.isQuadratic);
    return this.step(operands, { level, noise, needsRescale, isQuadratic }, ({ program }, values) => {
      const factors = weights.map((weight, index) =>
        isScaled(index) ? scaledWeight(this.parameters, level, weight) : BigInt(weight),
      );
      return combineCiphertexts(program, values, factors);
    });
  }

  private messageOf(plain: Plain, level: number): Message<RunData> {
    return { ...plain, level, plainModulusIndex: 0, slots: (data) => plain.slots(data.plain) };
  }

  /** Of rounding a plaintext's coefficients, of which twice its period are not zero. */
  private encodingError({ period }: Plain): number {
    return Math.min(period, TAIL * Math.sqrt(period / 6));
  }

  protected plainProducts(given: readonly Operand[], plains: readonly Plain[]): Cipher {
    const operands = this.prepared(given);
    const [{ level }] = operands;
    const noise = operands.reduce((sum, { noise: own, magnitude }, index) => {
      const plain = plains[index];
      return sum + plain.magnitude * own + (magnitude + own) * this.encodingError(plain) * this.unitAt(level);
    }, 0);
    return this.step(operands, { level, noise, needsRescale: true }, ({ program }, values) =>
      sumOfPlainProducts(
        program,
        values,
        plains.map((plain) => encode(program, this.parameters, this.messageOf(plain, level))),
      ),
    );
  }

  protected addPlain(cipher: Cipher, plain: Plain): Cipher {
    const { level, needsRescale } = cipher;
    const noise = cipher.noise + this.encodingError(plain) * this.unitAt(level, needsRescale);
    return this.step([cipher], { ...cipher, noise }, ({ program }, [own]) =>
      addPlaintext(
        program,
        own,
        encode(program, this.parameters, this.messageOf(plain, level), needsRescale),
      ),
    );
  }

  protected multiply(left: Operand, right: Operand): Cipher {
    const [a, b] = this.prepared([left, right]);
    const noise = a.magnitude * b.noise + b.magnitude * a.noise + a.noise * b.noise;
    const result = { level: a.level, noise, needsRescale: true, isQuadratic: true };
    return this.step([a, b], result, ({ program }, [first, second]) => program.tensor(first, second));
  }

  /** A raised pair moves as it is, since a key's noise is then as nothing beside its scale. */
  protected rotate(operand: Operand, galoisIndex: number): Cipher {
    const pair = operand.isQuadratic ? this.settled(operand) : operand;
    return this.rotated(pair, galoisIndex, this.unitAt(pair.level, pair.needsRescale));
  }
}
