/**
 * CKKS's built-in functions of one element. A circuit stores only a function's name, its interval and the error that it
 * may have. The polynomials follow from those, as a recipe: plain data that lowering and `simulate` both read.
 */
import { BoundedMap, remembered } from '../../../support/caches.ts';
import { type Interval, magnitudeOf, type Numeric } from './numbers.ts';
import { absoluteChain, FIRST_REACH, type SignChain, seriesAt, signChain } from './sign.ts';
import { nearSingularity, onePolynomial, type SmoothRecipe, smoothFrom, squareRoot } from './smooth.ts';

/** All are monotonic on any interval that they take, but for `abs` and `halfAbs`. */
export const FUNCTIONS = {
  abs: (x: number): number => Math.abs(x),
  /** For the larger of two values, which is their mean plus this of their difference. */
  halfAbs: (x: number): number => Math.abs(x) / 2,
  relu: (x: number): number => Math.max(0, x),
  sign: (x: number): number => Math.sign(x),
  step: (x: number): number => (1 + Math.sign(x)) / 2,
  sqrt: (x: number): number => Math.sqrt(x),
  inverse: (x: number): number => 1 / x,
  inverseSqrt: (x: number): number => 1 / Math.sqrt(x),
  exp: (x: number): number => Math.exp(x),
  log: (x: number): number => Math.log(x),
  sigmoid: (x: number): number => 1 / (1 + Math.exp(-x)),
  tanh: (x: number): number => Math.tanh(x),
};

export type FunctionName = keyof typeof FUNCTIONS;

export const isFunction = (name: string): name is FunctionName => Object.hasOwn(FUNCTIONS, name);
export const hasGap = (name: FunctionName): boolean => name === 'sign' || name === 'step';

export interface FunctionUse {
  readonly interval: readonly [number, number];
  /** The error that it may have. 0 on a plain value, where the function itself is computed. */
  readonly allowed: number;
  /** Of `sign` and `step`: operands nearer to zero than this may give anything between the two answers. */
  readonly gap: number;
}

export const constantsOfUse = ({ interval, allowed, gap }: FunctionUse): number[] => [
  ...interval,
  allowed,
  gap,
];

export function useOfConstants(constants: readonly Numeric[]): FunctionUse {
  const [from, to, allowed, gap] = constants as number[];
  return { interval: [from, to], allowed, gap };
}

export function imageOf(name: FunctionName, [low, high]: Interval, gap: number): Interval {
  const ends = hasGap(name) ? [low >= gap ? 1 : -1, high <= -gap ? -1 : 1] : [low, high];
  const places = low < 0 && high > 0 ? [...ends, 0] : ends;
  const values = places.map((x) => FUNCTIONS[name](x as number));
  return [Math.min(...values) + 0, Math.max(...values) + 0];
}

/** Why the function cannot take this range, if it cannot. */
export function domainFault(name: FunctionName, [low, high]: Interval): string | undefined {
  if (name === 'sqrt') return low < 0 ? 'is never negative' : undefined;
  if (name === 'inverse') return low <= 0 && high >= 0 ? 'stays clear of 0' : undefined;
  return (name === 'log' || name === 'inverseSqrt') && low <= 0 ? 'is above 0' : undefined;
}

/** The result is weight * sign(scale * x) + addend, and that times x if `timesOperand`. */
export interface SignRecipe {
  readonly kind: 'sign';
  readonly scale: number;
  readonly chain: SignChain;
  readonly weight: number;
  readonly addend: number;
  readonly timesOperand: boolean;
  readonly error: number;
  /** The most by which the operand may be off. */
  readonly margin: number;
  /** The most by which the operand's error is magnified. */
  readonly gain: number;
}

export type Recipe = SignRecipe | SmoothRecipe;

/** Below this share of a function's largest value, the roundings of doubles are most of its error. */
const FINEST = 2 ** -42;
/** The share of a gap that is left for the operand's own error. */
const GAP_MARGIN = 1 / 8;

function signRecipe(name: FunctionName, { interval, allowed, gap }: FunctionUse): SignRecipe {
  const largest = Math.max(magnitudeOf(interval), gap, 2 ** -200);
  // A whole factor costs no level.
  const scale = largest <= 1 ? Math.floor(1 / largest) : 1 / largest;
  const weight = name === 'abs' || name === 'sign' ? 1 : 0.5;
  const common = {
    kind: 'sign',
    scale,
    weight,
    addend: name === 'relu' || name === 'step' ? 0.5 : 0,
  } as const;
  const room = (FIRST_REACH - 1) / scale;
  const within = (error: number): number => Math.min(0.25, Math.max(FINEST, error));
  if (hasGap(name)) {
    const margin = Math.min(room, GAP_MARGIN * gap);
    const chain = signChain(Math.min(0.5, Math.max(0, (gap - margin) * scale)), within(allowed / weight));
    return { ...common, chain, margin, timesOperand: false, error: weight * chain.error, gain: 0 };
  }
  const { chain, error } = absoluteChain(within((allowed * scale) / weight));
  const gain = weight * (1 + chain.error) + common.addend;
  return { ...common, chain, margin: room, timesOperand: true, error: (weight * error) / scale, gain };
}

function design(name: FunctionName, use: FunctionUse): Recipe {
  const { interval, gap } = use;
  const [low, high] = interval;
  const allowed = Math.max(use.allowed, FINEST * magnitudeOf(imageOf(name, interval, gap)));
  switch (name) {
    case 'exp':
    case 'sigmoid':
    case 'tanh':
      return onePolynomial(FUNCTIONS[name], interval, allowed);
    case 'sqrt':
      return squareRoot(interval, allowed);
    case 'inverse':
      return nearSingularity(-1, low > 0 ? interval : [-high, -low], allowed, Math.sign(low));
    case 'inverseSqrt':
      return nearSingularity(-0.5, interval, allowed);
    case 'log':
      return nearSingularity(0, interval, allowed);
    default:
      return signRecipe(name, use);
  }
}

const recipes = /* @__PURE__ */ new BoundedMap<string, Recipe>(512);

export function recipeOf(name: FunctionName, constants: readonly Numeric[]): Recipe {
  return remembered(recipes, `${name} ${constants}`, () => design(name, useOfConstants(constants)));
}

/** The function as a circuit computes it, with no noise. */
export function evaluatorOf(name: FunctionName, constants: readonly Numeric[]): (x: number) => number {
  const { allowed, interval } = useOfConstants(constants);
  // Rounding can take a plain value just past its range, and so below the 0 of a root.
  if (allowed === 0) return (x) => FUNCTIONS[name](Math.max(interval[0], Math.min(interval[1], x)));
  const recipe = recipeOf(name, constants);
  if (recipe.kind === 'smooth') {
    const { factor = 1, addend = 0 } = recipe.ladder ?? {};
    return (x) => smoothFrom(recipe, factor * x + addend);
  }
  const { chain, scale, weight, addend, timesOperand } = recipe;
  return (x) => {
    const sign = chain.stages.reduce((value, { coefficients }) => seriesAt(coefficients, value), scale * x);
    return (weight * sign + addend) * (timesOperand ? x : 1);
  };
}

/** The most by which the function itself moves when an operand in this range moves by `error`. */
export function changeOf(name: FunctionName, range: Interval, error: number, gap: number): number {
  if (hasGap(name)) return error < gap ? 0 : 2;
  const nearest = Math.min(...range.map((end) => Math.abs(Number(end))));
  if (name === 'sqrt') return Math.min(Math.sqrt(error), error / Math.sqrt(nearest));
  const least = Math.max(0, nearest - error);
  const slopes: Partial<Record<FunctionName, number>> = {
    inverse: least ** -2,
    inverseSqrt: least ** -1.5 / 2,
    log: 1 / least,
    exp: Math.exp(Number(range[1]) + error),
  };
  return error * (slopes[name] ?? 1);
}
