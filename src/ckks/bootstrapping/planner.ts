/** The steps and the noise of a bootstrap in a circuit: its rounds, and the packing of sparse slots. */
import { galoisKey } from '../../rlwe/core/key-ids.ts';
import { type Parameters, topLevel } from '../../rlwe/core/parameters.ts';
import type { Cipher, KeyLevels, Operand } from '../../rlwe/plan/planner.ts';
import type { Packing } from '../../rlwe/plan/slot-graph.ts';
import { invariant } from '../../support/errors.ts';
import { CkksPlanner } from '../planner.ts';
import { bootstrapOf } from './bootstrap.ts';
import { SPARSE_COPIES } from './packing.ts';

/** Each round gives about 15 bits, so these reach the noise of the largest scale. */
const MAX_ROUNDS = 6;

/** What one bootstrap is to do. Its operand is `times` a value of up to `size`, and it repeats until its error is `allowed`. */
interface Refresh {
  readonly size: number;
  readonly times: number;
  readonly isReal: boolean;
  readonly allowed: number;
}

export class BootstrappingPlanner extends CkksPlanner {
  /** For each of the circuit's bootstraps so far, the error that its operand had already. */
  readonly errorsBefore: number[] = [];

  /** `allowedError` takes a bootstrap's place in that list. */
  constructor(
    parameters: Parameters,
    available: KeyLevels | undefined,
    private readonly allowedError: (place: number) => number,
  ) {
    super(parameters, available);
  }

  /** The operand's own noise counts as part of its value throughout, and comes out no larger. */
  protected override bootstrap(given: Operand, packing: Packing, drift: number): Cipher {
    const normalized = this.normalized(given);
    invariant(normalized.level >= 0, 'a bootstrap comes too late');
    const operand = this.at(normalized, 0);
    const allowed = this.allowedError(this.errorsBefore.push(operand.noise + drift) - 1);
    const size = operand.magnitude + operand.noise;
    const result =
      packing === 'sparse' && this.hasKeysForSparse()
        ? this.sparse({ ...operand, noise: 0, magnitude: size }, allowed)
        : this.repeated(operand, { size, times: 1, isReal: packing === 'real', allowed });
    return { ...result, noise: operand.noise + result.noise };
  }

  /** The rotation from one copy of a sparse value to the next. It multiplies X by i or by -i. */
  private get nextCopy(): number {
    return this.parameters.degree / 2 / SPARSE_COPIES;
  }

  private hasKeysForSparse(): boolean {
    return [1, 2].every((steps) => this.available?.has(galoisKey(steps * this.nextCopy)) ?? true);
  }

  private plusRotated(operand: Operand, galoisIndex: number): Operand {
    const rotated = { ...this.rotate(operand, galoisIndex), magnitude: operand.magnitude };
    return { ...this.combine([operand, rotated], [1, 1]), magnitude: 2 * operand.magnitude };
  }

  /**
   * The mean c of the four copies is the same in each, and X is at right angles in neighbouring ones. So the real value
   * u = Re(c / X) holds all of c, which is u X plus its rotation. Real errors in u meet at right angles too.
   */
  private sparse(operand: Operand, allowed: number): Cipher {
    const turned = (cipher: Cipher, power: number): Cipher =>
      this.step([cipher], cipher, { kind: 'monomial', power });
    const sum = this.plusRotated(this.plusRotated(operand, this.nextCopy), 2 * this.nextCopy);
    const fromMean = sum.noise / SPARSE_COPIES;
    const size = operand.magnitude + fromMean;
    const real = this.repeated(
      { ...turned(sum, -1), magnitude: sum.magnitude },
      { size, times: SPARSE_COPIES, isReal: true, allowed: allowed / Math.SQRT2 },
    );
    const result = this.plusRotated(
      { ...turned(real, 1), noise: 0, magnitude: size + real.noise },
      this.nextCopy,
    );
    return { ...result, noise: result.noise + Math.SQRT2 * (fromMean + real.noise + real.imaginary) };
  }

  /**
   * Each further round bootstraps what the result so far misses the operand by, and adds that (Bae and others, 2022). The
   * difference is small, so it needs a smaller gain and gets a smaller error. The result's noise is just the rounds' own.
   * For a real value, `imaginary` bounds the imaginary part of that, which no round takes away.
   */
  private repeated(
    operand: Operand,
    { size, times, isReal, allowed }: Refresh,
  ): Cipher & { imaginary: number } {
    const bootstrap = bootstrapOf(this.parameters);
    const errorFor = (most: number): number =>
      bootstrap.gainFor(most, times).error * (isReal ? 1 : Math.SQRT2);
    const once = (cipher: Cipher, most: number): Cipher => {
      const { gain } = bootstrap.gainFor(most, times);
      const scalings = [{ divisor: times * gain, gain }];
      return this.step(
        [cipher],
        { level: topLevel(this.parameters), noise: errorFor(most) },
        { kind: 'bootstrap', scalings, isReal },
      );
    };
    const perRound = isReal ? bootstrap.imaginaryError : 0;
    let [result, imaginary] = [once(operand, size), perRound];
    for (let round = 1; round < MAX_ROUNDS && result.noise > allowed; round++) {
      const exact = { ...result, noise: 0, magnitude: size + result.noise };
      // What lowering adds to the result is in the difference, and so stays in the sum.
      const left = this.noiseAfterLowering(exact, 0);
      const noise = errorFor(result.noise + left) + left + imaginary;
      if (!(noise < result.noise / 2)) break;
      const difference = this.combine([operand, this.at(exact, 0)], [1, -times]);
      const correction = { ...once(difference, result.noise + left), magnitude: 0 };
      result = { ...this.combine([exact, correction], [1, 1]), noise };
      imaginary += perRound;
    }
    return { ...result, imaginary };
  }
}
