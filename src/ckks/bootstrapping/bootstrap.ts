/**
 * CKKS's bootstrap for one set of parameters: its stages, its keys and its error.
 *
 * It moves the slots to coefficients first, raises the modulus, moves them back and reduces them modulo the base. So each
 * slot keeps its own error, and gains one that does not depend on the data. In here a value is at most about 1. A larger
 * one is divided by a whole number, its `gain`, on the way in, and multiplied by it on the way out.
 */
import { Arithmetic, DOUBLE_ERROR, type Gadgets, type Slots } from '../../bootstrap/arithmetic.ts';
import type { Chain, Level } from '../../bootstrap/chain.ts';
import { Front } from '../../bootstrap/front.ts';
import { distinctKeys, type KeySpec } from '../../bootstrap/keys.ts';
import { keysOf, planStages, type Stage } from '../../bootstrap/stages.ts';
import { relativeError, stageNoise } from '../../bootstrap/transform.ts';
import { productOf } from '../../rlwe/algebra/residues.ts';
import { type Parameters, topLevel } from '../../rlwe/core/parameters.ts';
import { remembered } from '../../support/caches.ts';
import { CipherloomError } from '../../support/errors.ts';
import { scaleAt } from '../scales.ts';
import { chainOf, recipeOf } from './levels.ts';
import {
  BASE_LIMBS,
  CONJUGATE,
  ENTRY_LIMBS,
  EXIT_LIMBS,
  FIT,
  RELINEARIZE,
  type Recipe,
  SQUARINGS,
  TO_SPARSE,
} from './recipes.ts';
import { GAIN, LINEAR_WEIGHT, magnifiedError, RATIO, sineError } from './sine.ts';

/** The scale of a result, and about that of a value on its way in. */
const EXIT_SCALE = 2 ** 40;
const ENTRY_SCALE = 2 ** 42;

/** No value in here is larger. It is above the root of 2, which a complex one with both parts in [-1, 1] can reach. */
const MAX_SIZE = 1.5;

/** A gain is one of these times a power of two, so that the next is never far. All of them divide 315. */
const ODD_GAINS = [1, 3, 5, 7, 9];
const ODD_PART = 315;

/** Covers products of two errors, and the slope of the sines, which is within 10^-4 of 1. */
const SECOND_ORDER = 1 + 2 ** -10;

export class Bootstrap {
  readonly chain: Chain;
  readonly gadgets: Gadgets;
  readonly toCoefficients: readonly Stage[];
  readonly front: Front;
  readonly keys: readonly KeySpec[];
  /** Where a value is before its real part is taken, which doubles its scale. */
  readonly entry: Level;
  /**
   * A ciphertext at level 0, times this over its gain and rescaled to `entry`, holds what the bootstrap takes. The scale
   * of `entry` is chosen to make this a whole number with many divisors, so that no weight is ever rounded.
   */
  readonly multiplier: number;
  /** The most that a real result has in its imaginary part, whatever its gain. Further rounds do not take that away. */
  readonly imaginaryError: number;
  /** What 1 in here stands for at the top level, with a gain of 1. */
  private readonly unit: number;
  /** On either part of a value in here, without the error of the sines. */
  private readonly error: number;

  constructor(
    readonly recipe: Recipe,
    parameters: Parameters,
  ) {
    const chain = chainOf(recipe);
    const [relinearize, conjugate] = [RELINEARIZE, CONJUGATE].map((sizes) =>
      sizes.map((size) => chain.gadget(size)),
    );
    [this.chain, this.gadgets] = [chain, { relinearize, conjugate }];

    this.unit = EXIT_SCALE / scaleAt(parameters, topLevel(parameters));
    const dropped = Number(productOf(parameters.levels[0])) / chain.between(0, ENTRY_LIMBS);
    const scalePerMultiple = (scaleAt(parameters, 0) * this.unit) / dropped;
    this.multiplier = ODD_PART * 2 ** Math.round(Math.log2(ENTRY_SCALE / scalePerMultiple / ODD_PART));
    this.entry = { limbs: ENTRY_LIMBS, scale: this.multiplier * scalePerMultiple };

    const base = {
      limbs: BASE_LIMBS,
      scale: (chain.between(0, BASE_LIMBS) / RATIO) * Math.sqrt(chain.degree / 2),
    };
    this.toCoefficients = planStages(chain, 'coefficients', recipe.toCoefficients, {
      fromScale: 2 * this.entry.scale,
      to: base,
    });
    // The last squaring, and then a real part, must leave the scale of a result.
    const last = SQUARINGS[SQUARINGS.length - 1];
    const rootScale = Math.sqrt(((EXIT_SCALE * GAIN) / 2) * chain.ratio(last, { limbs: EXIT_LIMBS }));
    this.front = new Front(chain, {
      baseLimbs: BASE_LIMBS,
      gain: 1,
      toSlots: recipe.toSlots,
      squarings: SQUARINGS.slice(0, -1),
      root: { ...last, scale: rootScale },
      fit: FIT,
      toSparse: TO_SPARSE,
    });
    this.keys = distinctKeys([
      ...this.front.keys,
      ...this.toCoefficients.flatMap(keysOf),
      ...relinearize.map((gadget): KeySpec => ({ kind: 'relinearize', gadget })),
      ...conjugate.map((gadget): KeySpec => ({ kind: 'galois', galoisIndex: chain.degree / 2, gadget })),
    ]);
    const top = { limbs: EXIT_LIMBS, scale: scaleAt(parameters, topLevel(parameters)) };
    const exact = { ...top, magnitude: 0, error: 0, ciphertexts: [] };
    this.imaginaryError = new Arithmetic(chain, this.gadgets).conjugate(exact).error;
    this.error = SECOND_ORDER * Object.values(this.errorTerms()).reduce((sum, term) => sum + term);
  }

  /** docs/bootstrapping.md derives each. */
  errorTerms(): Record<string, number> {
    const { chain, entry, front } = this;
    const math = new Arithmetic(chain, this.gadgets);
    const given = { ...entry, magnitude: MAX_SIZE, error: chain.rounding / entry.scale, ciphertexts: [] };
    const overStages = (term: (stage: Stage) => number): number =>
      this.toCoefficients.reduce((sum, stage) => sum + term(stage), 0);
    const result = this.reduced(math, math.split(this.raised([])));
    return {
      entry: math.merge(given).error + DOUBLE_ERROR * MAX_SIZE,
      toCoefficients: overStages((stage) => stageNoise(chain, stage)),
      diagonals:
        MAX_SIZE * overStages((stage) => relativeError(stage) + DOUBLE_ERROR * Math.sqrt(chain.degree)),
      toSlots: RATIO * front.angleError,
      reduction: math.merge(result).error,
    };
  }

  /** What the way back to slots leaves: each value over RATIO, plus a whole number. */
  raised(ciphertexts: Slots['ciphertexts']): Slots {
    const { stages } = this.front;
    return { ...stages[stages.length - 1].to, magnitude: 0, error: 0, ciphertexts };
  }

  /** From i times real numbers of that kind, to the values as real parts. Taking those gives the scale of a result. */
  reduced(math: Arithmetic, turns: Slots): Slots {
    const root = this.front.exponential.apply(math, turns);
    const z = { ...root, error: 0 };
    const square = math.tensor(z, z);
    const terms = [[square, 1] as const, [z, LINEAR_WEIGHT] as const];
    const sum = math.timesI(math.combine({ ...square, terms }, { limbs: EXIT_LIMBS }));
    const error = GAIN * (sum.error + magnifiedError(root.error, 2 * MAX_SIZE));
    return { ...sum, scale: EXIT_SCALE / 2, magnitude: MAX_SIZE, error };
  }

  /**
   * The gain that adds the least error to either part of values up to this size, and that error. It is infinite if no gain
   * is enough. The operand is `times` those values, and is divided by that as well.
   */
  gainFor(size: number, times = 1): { gain: number; error: number } {
    let best = { gain: 1, error: Infinity };
    for (const odd of ODD_GAINS) {
      for (let gain = odd; this.multiplier % (times * gain) === 0; gain *= 2) {
        const unit = gain * this.unit;
        if (!(size <= MAX_SIZE * unit)) continue;
        const error = unit * (this.error + sineError(size / unit));
        if (error < best.error) best = { gain, error };
        if (size <= unit) break;
      }
    }
    return best;
  }
}

const known = new WeakMap<Parameters, Bootstrap>();

export function bootstrapOf(parameters: Parameters): Bootstrap {
  return remembered(known, parameters, () => {
    const recipe = recipeOf(parameters);
    if (recipe) return new Bootstrap(recipe, parameters);
    throw new CipherloomError(
      'UNSUPPORTED_VERSION',
      `These keys name a bootstrap, '${parameters.bootstrap}', that this release does not have for their parameters. A later release may have made them.`,
    );
  });
}
