/**
 * The recipes of CKKS's bootstrap. Keys name theirs, and a stored server key is laid out by its list of keys, so that
 * list never changes: a better bootstrap is a new recipe.
 *
 * From the bottom up, the chain's primes are: 2 of the base, 3 for the way to coefficients, 18 for circuits, 19 for the
 * exponential, and 6 for the way back to slots. The other 9 are only ever special primes.
 */
import { BOOTSTRAP_DEGREE, type GadgetSize, type Modulus } from '../../bootstrap/chain.ts';
import type { ExponentialFit } from '../../bootstrap/exponential.ts';
import type { StageRecipe } from '../../bootstrap/stages.ts';

export interface Recipe {
  readonly name: string;
  readonly degree: number;
  readonly toCoefficients: readonly StageRecipe[];
  readonly toSlots: readonly StageRecipe[];
}

export const BASE_LIMBS = 2;
/** A bootstrap starts with this many primes, and ends with this many. */
export const ENTRY_LIMBS = 5;
export const EXIT_LIMBS = 23;

/** Two digits of one prime, and two special primes: 120 bits in all. */
export const TO_SPARSE: GadgetSize = [BASE_LIMBS, 1, 2];

/** The modulus before each of the exponential's ten squarings, and before the one that corrects the sine. */
export const SQUARINGS: readonly Modulus[] = [42, 40, 38, 36, 34, 32, 31, 29, 27, 26, 24].map((limbs) => ({
  limbs,
  hasShort: [36, 34, 32, 29, 27, 24].includes(limbs),
}));

/**
 * A least-squares fit beside the whole numbers, where every raised coefficient lies. It favours the angle over the radius,
 * and the numbers up to 8, which nearly all of them are. Its bound is still measured over the whole range.
 */
export const FIT: ExponentialFit = {
  inputFactor: 0.01400243304459827,
  weights: [
    [1.1487225216500583, -0.021937158580276218],
    [-0.7800287863082592, 1.729710442432825],
    [-0.07524014115383108, 1.3209028182776692, 0.8719607040983726],
    [-0.7187849599960503, 0.011400546770579825, 0.11266724451730635, -0.13863306957745192],
    [
      -0.3626077834716814, -0.10436188274006399, -0.10875042806536932, -0.028277611419745656,
      0.6845429402762628,
    ],
  ],
};

export const RELINEARIZE: readonly GadgetSize[] = [
  [27, 14, 14, true],
  [32, 17, 16, true],
  [38, 20, 19, true],
  [42, 14, 13],
];
export const CONJUGATE: readonly GadgetSize[] = [
  [ENTRY_LIMBS, 5, 6],
  [EXIT_LIMBS, 12, 13],
  [42, 14, 15],
];

export const STANDARD: Recipe = {
  name: 'ckks-65536',
  degree: BOOTSTRAP_DEGREE,
  toCoefficients: [
    { layers: 5, babies: 16, drop: 1, digits: [5, 6], bits: 31.5 },
    { layers: 5, babies: 8, drop: 1, digits: [4, 5], bits: 36.5 },
    { layers: 5, babies: 8, drop: 1, digits: [3, 3] },
  ],
  toSlots: [
    { layers: 5, babies: 32, drop: 2, digits: [48, 2], bits: 44.5 },
    { layers: 3, babies: 8, drop: 1, digits: [12, 11], isWidened: true, bits: 41 },
    { layers: 3, babies: 8, drop: 1, digits: [12, 12], bits: 39.5 },
    { layers: 4, babies: 8, drop: 2, digits: [15, 13], isWidened: true },
  ],
};

/** The same primes and levels in a small ring. It hides nothing. */
export const TOY: Recipe = {
  name: 'ckks-toy',
  degree: 256,
  toCoefficients: [
    { layers: 3, babies: 4, drop: 1, digits: [5, 6], bits: 33 },
    { layers: 2, babies: 4, drop: 1, digits: [4, 5], bits: 35 },
    { layers: 2, babies: 2, drop: 1, digits: [3, 3] },
  ],
  toSlots: [
    { layers: 2, babies: 4, drop: 2, digits: [48, 2], bits: 46 },
    { layers: 2, babies: 2, drop: 1, digits: [12, 11], isWidened: true, bits: 40 },
    { layers: 2, babies: 4, drop: 1, digits: [12, 12], bits: 39 },
    { layers: 1, babies: 3, drop: 2, digits: [15, 13], isWidened: true },
  ],
};

export const RECIPES: readonly Recipe[] = [STANDARD, TOY];
