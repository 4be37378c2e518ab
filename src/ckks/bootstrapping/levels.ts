/**
 * The levels that circuits get between bootstraps. Each is the first few of the chain's primes of 30 bits, and none, one
 * or two short primes of 20. Any multiple of 10 bits from 40 up can be had so, and a rescale by 40 or 50 bits takes some
 * primes away and brings others (rational rescaling), which wastes no modulus.
 */
import { BOOTSTRAP_DEGREE, Chain, SHORT_PRIMES } from '../../bootstrap/chain.ts';
import { PRIME_BITS } from '../../rlwe/algebra/residues.ts';
import type { Parameters } from '../../rlwe/core/parameters.ts';
import { times } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import { ENTRY_LIMBS, EXIT_LIMBS, RECIPES, type Recipe } from './recipes.ts';

const SHORT_BITS = 20;

export const SCALE_BITS = [40, 50, 60, 70, 80, 90, 100];

/** Keys have two digits, and as many special primes as the longer one has primes. */
const DIGIT_SIZE = Math.ceil((SHORT_PRIMES.length + EXIT_LIMBS) / 2);

const chains = new Map<number, Chain>();

export const chainOf = ({ degree }: Recipe): Chain => remembered(chains, degree, () => new Chain(degree));

/** Every prime that any key of the recipe has. */
export const primesOf = (recipe: Recipe): number[] => [...SHORT_PRIMES, ...chainOf(recipe).primes];

/** The lowest level keeps room above a bootstrap's own modulus, in which a value is brought to the size that it takes. */
export function mostLevels(scaleBits: number): number {
  return Math.floor((PRIME_BITS * (EXIT_LIMBS - ENTRY_LIMBS) - (scaleBits - SHORT_BITS)) / scaleBits);
}

export function parametersFor(
  recipe: Recipe,
  scaleBits: number,
  depth: number,
  keepsDepth: boolean,
): Parameters {
  const { primes } = chainOf(recipe);
  const levels = times(depth + 1, (level) => {
    const bits = PRIME_BITS * EXIT_LIMBS - (depth - level) * scaleBits;
    const shorts = [0, 1, 2].find((count) => (bits - count * SHORT_BITS) % PRIME_BITS === 0) as number;
    return [...SHORT_PRIMES.slice(0, shorts), ...primes.slice(0, (bits - shorts * SHORT_BITS) / PRIME_BITS)];
  });
  return {
    scheme: 'ckks',
    degree: recipe.degree,
    security: 128,
    insecure: recipe.degree !== BOOTSTRAP_DEGREE,
    primes: [...SHORT_PRIMES, ...primes.slice(0, EXIT_LIMBS)],
    specialPrimes: primes.slice(-DIGIT_SIZE),
    levels,
    keySwitching: 'hybrid',
    digitSize: DIGIT_SIZE,
    plainModuli: [],
    scaleBits,
    keepsDepth,
    parties: 1,
    bootstrap: recipe.name,
  };
}

/** The recipe that parameters name, if they are such as it gives. Its keys are secure with no others. */
export function recipeOf(parameters: Parameters): Recipe | undefined {
  const { bootstrap, scaleBits, levels, keepsDepth } = parameters;
  const recipe = RECIPES.find(({ name }) => name === bootstrap);
  const depth = levels.length - 1;
  if (!recipe || !SCALE_BITS.includes(scaleBits) || depth < 1 || depth > mostLevels(scaleBits))
    return undefined;
  const own = parametersFor(recipe, scaleBits, depth, keepsDepth);
  const names = Object.keys({ ...own, ...parameters }) as (keyof Parameters)[];
  return names.every((name) => JSON.stringify(own[name]) === JSON.stringify(parameters[name]))
    ? recipe
    : undefined;
}
