/**
 * What every bootstrap starts with. A ciphertext at the base holds a number x modulo 1 in each coefficient, as a fraction
 * of the modulus. It is switched to the sparse secret and its modulus is raised, which adds a small whole number to x. The
 * coefficients move to the slots of two ciphertexts, and z = exp(2 pi i x) forgets the whole number.
 *
 * The raised mask is small, so it is its own single digit, and keys for it need just one special prime. So the first stage
 * takes its rotations straight from the sparse secret to the main one: it has no ModUp and no giant steps, and its keys are
 * a third of the size of others.
 */
import type { Encrypted } from '../rlwe/core/encryption.ts';
import { KeySwitcher } from '../rlwe/core/key-switch.ts';
import { NoiseModel } from '../rlwe/core/noise.ts';
import { invariant } from '../support/errors.ts';
import { type Arithmetic, DOUBLE_ERROR, type Slots } from './arithmetic.ts';
import type { Chain, GadgetSize, Level, Modulus } from './chain.ts';
import { roundingNorm } from './diagonals.ts';
import { Exponential, type ExponentialFit, RANGE_MARGIN } from './exponential.ts';
import { type KeySpec, SPARSE_WEIGHT } from './keys.ts';
import { keysOf, planStages, type Stage, type StageRecipe } from './stages.ts';
import { applyStage, type StageOutput, stageNoise } from './transform.ts';

export interface FrontRecipe {
  /** The primes of the base modulus. */
  readonly baseLimbs: number;
  /** The whole number that the first stage's keys multiply by, which lifts the message above their noise. */
  readonly gain: number;
  /** The first has one digit, and a baby step for every diagonal. */
  readonly toSlots: readonly StageRecipe[];
  /** The modulus before each of the exponential's squarings. */
  readonly squarings: readonly Modulus[];
  /** The level at which z is wanted. */
  readonly root: Level;
  readonly fit?: ExponentialFit;
  /** Of the key to the sparse secret. By default it has one digit, and one special prime more than the base has primes. */
  readonly toSparse?: GadgetSize;
}

export class Front {
  readonly stages: readonly Stage[];
  readonly exponential: Exponential;
  /** A bound on what it adds to x before the exponential. That moves z along the circle, and never off it. */
  readonly angleError: number;
  private readonly toSparse: KeySpec;

  constructor(
    private readonly chain: Chain,
    { baseLimbs, gain, toSlots, squarings, root, fit, toSparse }: FrontRecipe,
  ) {
    this.exponential = new Exponential(chain, squarings, root, fit);
    const { input } = this.exponential;
    const [base, spread] = [chain.between(0, baseLimbs), Math.sqrt(chain.degree / 2)];
    // Splitting into real and imaginary parts doubles the scale.
    const ends = { fromScale: base * spread * gain, to: { ...input, scale: input.scale / 2 } };
    const [first, ...others] = planStages(chain, 'slots', toSlots, ends);
    invariant(first.giants.length === 1, 'the first stage has giant steps');
    this.stages = [{ ...first, gain }, ...others];
    const gadget = chain.gadget(toSparse ?? [baseLimbs, baseLimbs, baseLimbs + 1]);
    this.toSparse = { kind: 'toSparse', gadget };

    // The raised phase over the modulus is like a rounding under the sparse secret: its halves lie within 1/2.
    const sparseRounding = new NoiseModel({ ...gadget, secretWeight: SPARSE_WEIGHT }).rounding / spread;
    const encapsulation = (1 + sparseRounding + chain.switchingNoise(gadget) / spread) / base;
    // The first stage's one digit is a number below the base, whatever primes it is taken modulo.
    const firstNoise = {
      ...first,
      gadget: chain.gadget([baseLimbs, baseLimbs, first.gadget.specialPrimes.length]),
    };
    this.angleError = [firstNoise, ...others].reduce(
      (sum, stage) => sum + stageNoise(chain, stage) + sparseRounding * (roundingNorm(stage) + DOUBLE_ERROR),
      encapsulation,
    );
    invariant(this.angleError < RANGE_MARGIN, 'noise may leave the range of the exponential');
  }

  get keys(): KeySpec[] {
    return [this.toSparse, ...this.stages.flatMap(keysOf)];
  }

  /** From a ciphertext at the base to z, for the first half of its coefficients and for the second. */
  apply(math: Arithmetic, written?: { output: StageOutput; ciphertext: Encrypted }): Slots {
    const { to } = this.stages[this.stages.length - 1];
    const ciphertexts = written ? [this.toSlots(written.output, written.ciphertext)] : [];
    return this.exponential.apply(math, math.split({ ...to, magnitude: 0, error: 0, ciphertexts }));
  }

  /** From a ciphertext at the base to its raised coefficients, as the real and imaginary parts of slots. */
  toSlots(output: StageOutput, [body, mask]: Encrypted): Encrypted {
    const { program, keys } = output;
    const [first, ...others] = this.stages;
    // A ciphertext such as x - x has no mask, and the bounds need a uniform one. The key makes that of any mask but 0.
    const terms = [[program.inForm([mask], 'evaluations')[0], 1n] as const];
    const [salted] = program.sums([
      { primes: mask.primes, form: 'evaluations', outputs: [{ terms, constant: 1n }] },
    ]);
    const switcher = new KeySwitcher(program, this.toSparse.gadget);
    const sparse = switcher.switch(
      switcher.modUp(salted),
      keys.get(this.toSparse),
      program.inForm([body], 'coefficients'),
    );
    const targets = [...first.gadget.primes, ...first.gadget.specialPrimes];
    const raised = program.inForm(program.lift(sparse.map((source) => ({ source, targets }))), 'evaluations');
    return others.reduce(
      (ciphertext, stage) => applyStage(output, this.chain, stage, ciphertext),
      applyStage(output, this.chain, first, raised, [raised[1]]),
    );
  }
}
