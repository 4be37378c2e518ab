/**
 * The parameters of the columns engine, and all that follows from them: levels, stages and the list of keys. Stored keys
 * are laid out by that list, so a set never changes.
 *
 * A block is a ciphertext with a row in each coefficient. It passes through three forms:
 *
 *   stored   modulo the first prime, where a value counts in 32nds of the modulus
 *   fine     modulo three primes, where it counts in 4096ths, and the noise of a key switch is negligible
 *   slots    two ciphertexts, with the even and the odd rows as the real parts of their slots, at one of a few levels
 */
import { Arithmetic, type Gadgets } from '../../bootstrap/arithmetic.ts';
import { BOOTSTRAP_DEGREE, Chain, type Gadget, type GadgetSize, type Level } from '../../bootstrap/chain.ts';
import { Front, type FrontRecipe } from '../../bootstrap/front.ts';
import { distinctKeys, type KeySpec } from '../../bootstrap/keys.ts';
import type { SeriesLimits } from '../../bootstrap/series.ts';
import { keysOf, planStages, type Stage, type StageRecipe } from '../../bootstrap/stages.ts';
import { times } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';

/** The modulus over the value 1, in the stored form and in the fine one. */
export const STORED_RATIO = 32;
export const FINE_RATIO = 4096;
export const FINE_LIMBS = 3;

/** No stored block is off by more. It is part of the format: every release relies on it, and keeps to it. */
export const STORED_ERROR = 2 ** -9;

/** A stored block holds four bits, or a bool. */
export const BLOCK_BITS = 4;

export interface Recipe {
  readonly name: string;
  readonly degree: number;
  readonly toSlots: readonly StageRecipe[];
  readonly toCoefficients: readonly StageRecipe[];
}

const FRONT: Omit<FrontRecipe, 'toSlots'> = {
  baseLimbs: 1,
  gain: 32,
  squarings: [30, 28, 26, 24, 22, 21, 19, 17, 16, 14].map((limbs) => ({
    limbs,
    hasShort: ![30, 21, 16].includes(limbs),
  })),
  root: { limbs: 13, scale: 2 ** 40 },
};

export const SERIES_LIMITS: SeriesLimits = { floor: 2 ** 36, precision: 2 ** 18 };

/** The scale of the lowest level of slots, and the primes that a product spends on the way to each level. */
const LOWEST_SCALE = 2 ** 42;
const PRODUCT_DROPS = [1, 2];

const RELINEARIZE: readonly GadgetSize[] = [
  [7, 7, 7],
  [10, 5, 5],
  [14, 8, 7, true],
  [19, 10, 9, true],
  [24, 13, 12, true],
  [30, 16, 15, true],
];
const CONJUGATE: readonly GadgetSize[] = [
  [6, 6, 7],
  [8, 4, 5],
  [30, 15, 16],
];
const ROTATE: GadgetSize = [5, 5, 5];

const stage = (
  layers: number,
  babies: number,
  drop: number,
  digits: StageRecipe['digits'],
  bits?: number,
): StageRecipe => ({
  layers,
  babies,
  drop,
  digits,
  bits,
});

export const STANDARD: Recipe = {
  name: 'columns-65536',
  degree: BOOTSTRAP_DEGREE,
  toSlots: [
    stage(5, 32, 1, [34, 1]),
    stage(4, 8, 1, [17, 17], 31),
    stage(3, 8, 1, [16, 16], 28.5),
    stage(3, 8, 1, [16, 16], 27),
  ],
  toCoefficients: [stage(5, 16, 1, [5, 6], 29), stage(5, 8, 1, [4, 4], 34.3), stage(5, 8, 0, [3, 3])],
};

/** Fewer baby steps, so that one key serves more giant steps. It fits a device of 2 GiB, the most that some WebGPU adapters give. */
export const SMALL_KEY: Recipe = {
  ...STANDARD,
  name: 'columns-65536-small',
  toSlots: [
    stage(4, 16, 1, [34, 1]),
    stage(4, 4, 1, [17, 17], 31),
    stage(4, 4, 1, [16, 16], 29),
    stage(3, 2, 1, [16, 16], 27),
  ],
  toCoefficients: [stage(5, 8, 1, [5, 6], 29), stage(5, 8, 1, [4, 4], 34.3), stage(5, 4, 0, [3, 3])],
};

/** The same primes and levels, with stages of every kind. It hides nothing. */
export const TOY: Recipe = {
  name: 'columns-toy',
  degree: 256,
  toSlots: [
    stage(2, 4, 1, [34, 1]),
    stage(2, 2, 1, [17, 17], 31),
    stage(2, 4, 1, [16, 16], 30),
    stage(1, 3, 1, [16, 16], 29),
  ],
  toCoefficients: [stage(3, 4, 1, [5, 6], 29), stage(2, 4, 1, [4, 4], 34.3), stage(2, 2, 0, [3, 3])],
};

export const RECIPES: readonly Recipe[] = [STANDARD, SMALL_KEY, TOY];

export class Parameters {
  readonly name: string;
  readonly degree: number;
  readonly insecure: boolean;
  readonly chain: Chain;
  readonly front: Front;
  readonly toCoefficients: readonly Stage[];
  /** Of slots, from the lowest. A product of two values at one level lands on the level below. */
  readonly levels: readonly Level[];
  readonly gadgets: Gadgets;
  /** For rotations by powers of two. They part the lanes of a ciphertext, and move rows. */
  readonly rotating: Gadget;
  /** For encryption: the first prime, and one more for a public key. */
  readonly base: Gadget;
  /** Arithmetic that writes nothing, and gives levels and bounds. */
  readonly planning: Arithmetic;
  readonly keys: readonly KeySpec[];

  constructor({ name, degree, toSlots, toCoefficients }: Recipe) {
    const chain = new Chain(degree);
    [this.name, this.degree, this.chain] = [name, degree, chain];
    this.insecure = degree !== BOOTSTRAP_DEGREE;
    this.front = new Front(chain, { ...FRONT, toSlots });
    const fine = {
      limbs: FINE_LIMBS,
      scale: (chain.between(0, FINE_LIMBS) / FINE_RATIO) * Math.sqrt(degree / 2),
    };
    // Taking real parts doubles a scale: here, and on both sides of a product.
    this.toCoefficients = planStages(chain, 'coefficients', toCoefficients, {
      fromScale: 2 * LOWEST_SCALE,
      to: fine,
    });
    const levels = [{ limbs: this.toCoefficients[0].from.limbs, scale: LOWEST_SCALE }];
    for (const [below, drop] of PRODUCT_DROPS.entries()) {
      const { limbs, scale } = levels[below];
      levels.push({ limbs: limbs + drop, scale: Math.sqrt(scale * chain.between(limbs, limbs + drop)) / 2 });
    }
    this.levels = levels;
    const [relinearize, conjugate] = [RELINEARIZE, CONJUGATE].map((sizes) =>
      sizes.map((size) => chain.gadget(size)),
    );
    this.gadgets = { relinearize, conjugate };
    this.rotating = chain.gadget(ROTATE);
    this.base = chain.gadget([1, 1, 1]);
    this.planning = new Arithmetic(chain, this.gadgets);
    const galois = (galoisIndex: number, gadget: Gadget): KeySpec => ({
      kind: 'galois',
      galoisIndex,
      gadget,
    });
    this.keys = distinctKeys([
      ...this.front.keys,
      ...this.toCoefficients.flatMap(keysOf),
      ...relinearize.map((gadget): KeySpec => ({ kind: 'relinearize', gadget })),
      ...conjugate.map((gadget) => galois(degree / 2, gadget)),
      ...times(Math.log2(degree), (power) => galois(2 ** power, this.rotating)),
    ]);
  }
}

const known = new Map<Recipe, Parameters>();

export const parametersOf = (recipe: Recipe): Parameters =>
  remembered(known, recipe, () => new Parameters(recipe));
