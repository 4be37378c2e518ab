/** Polynomials that stand in for functions, as sums of Chebyshev polynomials on an interval. */
import { times } from '../../../support/arrays.ts';
import { remembered } from '../../../support/caches.ts';
import { CipherloomError, kindOf } from '../../../support/errors.ts';
import { rangeBetween } from './extremes.ts';
import { findMisses } from './fit-search.ts';

export const MAX_POLYNOMIAL_DEGREE = 1023;

/** The polynomial is made from the function's values at this many Chebyshev nodes, and one. */
const SAMPLES = 8192;

/** A slope is sampled at this many nodes for each degree, which bounds it to within 2%. */
const NODES_PER_DEGREE = 8;

export interface Fit {
  readonly interval: readonly [number, number];
  /** Of the function itself. */
  readonly range: readonly [number, number];
  /** How far the polynomial may be from the function. */
  readonly error: number;
  readonly coefficients: readonly number[];
}

/** A fit as a circuit stores it. */
export const constantsOfFit = ({ interval, range, error, coefficients }: Fit): number[] => [
  ...interval,
  ...range,
  error,
  ...coefficients,
];

/** A fit is read for every ring that is tried, and its slope is remembered with it. */
const fits = new WeakMap<readonly unknown[], Fit>();

export function fitOfConstants(constants: readonly unknown[]): Fit {
  return remembered(fits, constants, () => {
    const [from, to, low, high, error, ...coefficients] = constants as number[];
    return { interval: [from, to], range: [low, high], error, coefficients };
  });
}

/** The factor and the addend that take an interval to [-1, 1]. */
export function normalizing([from, to]: Fit['interval']): [factor: number, addend: number] {
  return from === to ? [0, 0] : [2 / (to - from), -(to + from) / (to - from)];
}

/** By Clenshaw's recurrence. */
export function evaluateFit(
  { interval, coefficients }: Pick<Fit, 'interval' | 'coefficients'>,
  x: number,
): number {
  const [factor, addend] = normalizing(interval);
  const point = factor * x + addend;
  let next = 0;
  let current = 0;
  for (let index = coefficients.length - 1; index > 0; index--) {
    const value = coefficients[index] + 2 * point * current - next;
    next = current;
    current = value;
  }
  return coefficients[0] + point * current - next;
}

function notFinite([from, to]: Fit['interval'], x: number, value: unknown): CipherloomError {
  return new CipherloomError(
    'VALUE_OUT_OF_RANGE',
    `approximate needs a function that is finite from ${from} to ${to}, where its operand may lie. ` +
      `At ${x} it gives ${typeof value === 'number' ? value : kindOf(value)}. Narrow the inputs' ranges, or clamp in the function.`,
  );
}

/** Searches go to places such as 0, where a function may throw in place of giving 0 / 0. That counts as NaN too. */
function numbersOf(compute: (x: number) => unknown): (x: number) => number {
  return (x) => {
    try {
      const value = compute(x);
      return typeof value === 'number' ? value : Number.NaN;
    } catch {
      return Number.NaN;
    }
  };
}

/** The fit as it is, unless the function leaves it somewhere between the nodes. Its error and range then grow. */
function checkedBetweenNodes(compute: (x: number) => unknown, fit: Fit): Fit {
  const { interval, coefficients } = fit;
  let {
    error,
    range: [low, high],
  } = fit;
  const trimmed = {
    interval,
    coefficients: coefficients.slice(0, Math.max(0, coefficients.findLastIndex(Boolean)) + 1),
  };
  const claim = {
    interval,
    error,
    magnitude: Math.max(-low, high),
    polynomial: (x: number) => evaluateFit(trimmed, x),
  };
  for (const { x, value, distance } of findMisses(numbersOf(compute), claim)) {
    if (!Number.isFinite(value)) throw notFinite(interval, x, value);
    // The search climbs to the top of what it finds, so a smaller margin does here.
    error = Math.max(error, 1.1 * distance);
    [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return { ...fit, error, range: [low, high] };
}

/** The fit of the highest degree. `truncated` makes it as short as a circuit can afford. */
export function fitFunction(compute: (x: number) => unknown, interval: Fit['interval']): Fit {
  const [from, to] = interval;
  const cosines = Float64Array.from({ length: 2 * SAMPLES }, (_, index) =>
    Math.cos((Math.PI * index) / SAMPLES),
  );
  const points = times(SAMPLES + 1, (index) => Math.min(to, from + ((to - from) * (1 + cosines[index])) / 2));
  const values = points.map((x) => {
    const value = compute(x);
    if (Number.isFinite(value)) return value as number;
    throw notFinite(interval, x, value);
  });
  const range = rangeBetween(numbersOf(compute), points, values);
  // What is this small is rounding, as are the even terms of an odd function. Zeros cost nothing to evaluate.
  const negligible = 2 ** -48 * Math.max(-range[0], range[1]);
  const coefficients = times(MAX_POLYNOMIAL_DEGREE + 1, (degree) => {
    let sum = (values[0] + values[SAMPLES] * (degree % 2 ? -1 : 1)) / 2;
    for (let index = 1; index < SAMPLES; index++)
      sum += values[index] * cosines[(index * degree) & (2 * SAMPLES - 1)];
    const coefficient = (sum * (degree === 0 ? 1 : 2)) / SAMPLES;
    return Math.abs(coefficient) < negligible ? 0 : coefficient;
  });
  const misses = points.map((x, index) =>
    Math.abs(evaluateFit({ interval, coefficients }, x) - values[index]),
  );
  // The worst miss may lie between two samples, as it does at a kink.
  const error = 1.5 * misses.reduce((a, b) => Math.max(a, b));
  return checkedBetweenNodes(compute, { interval, range, coefficients, error });
}

/** The Chebyshev coefficients of a polynomial's derivative on [-1, 1]. */
export function slopesOf(coefficients: readonly number[]): number[] {
  const slopes = Array<number>(coefficients.length + 1).fill(0);
  for (let index = coefficients.length - 1; index > 0; index--)
    slopes[index - 1] = slopes[index + 1] + 2 * index * coefficients[index];
  slopes[0] /= 2;
  return slopes;
}

/** The most that the Chebyshev polynomial of this degree can be at a complex number within `beyond` of [-1, 1]. */
export const chebyshevReach = (degree: number, beyond: number): number =>
  Math.cosh(degree * Math.acosh(1 + beyond));

/**
 * The most that the polynomial's slope can be on [-1 - beyond, 1 + beyond], which stands for its interval and a margin.
 * A polynomial of degree n is at most 1 / cos(pi n / 2m) times its largest value at m Chebyshev nodes (Ehlich and
 * Zeller, 1964), and outside [-1, 1] it grows no faster than the Chebyshev polynomial of its degree.
 */
export function steepestSlope({ coefficients }: Fit, beyond: number): number {
  const degree = coefficients.findLastIndex(Boolean);
  if (degree < 1) return 0;
  return (
    remembered(slopesWithin, coefficients, () => slopeWithin(coefficients, degree)) *
    chebyshevReach(degree, beyond)
  );
}

const slopesWithin = new WeakMap<readonly number[], number>();

function slopeWithin(coefficients: readonly number[], degree: number): number {
  const derivative = {
    interval: [-1, 1],
    coefficients: slopesOf(coefficients.slice(0, degree + 1)),
  } as const;
  const nodes = NODES_PER_DEGREE * degree;
  const values = times(nodes, (index) =>
    evaluateFit(derivative, Math.cos((Math.PI * (index + 0.5)) / nodes)),
  );
  const largest = values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  return largest / Math.cos(Math.PI / (2 * NODES_PER_DEGREE));
}

const bendsWithin = new WeakMap<readonly number[], number>();

/**
 * The most that the slope can be at a complex number within `beyond` of [-1, 1]. The second derivative there is at most
 * its largest value on [-1, 1] times Bernstein's factor for the ellipse through 1 + beyond. That holds for the whole
 * polynomial, and for each Chebyshev polynomial in it, whose largest is k^2 (k^2 - 1) / 3.
 */
export function slopeAround(fit: Fit, beyond: number): number {
  const { coefficients } = fit;
  const growth = Math.acosh(1 + beyond);
  const byTerms = coefficients.reduce(
    (sum, value, k) => sum + (value && (Math.abs(value) * Math.exp(k * growth) * k * k * (k * k - 1)) / 3),
    0,
  );
  const factor = Math.exp(coefficients.length * growth);
  const bend = remembered(bendsWithin, coefficients, () =>
    steepestSlope({ ...fit, coefficients: slopesOf(coefficients) }, 0),
  );
  const within = steepestSlope(fit, 0);
  return Math.min(within + beyond * byTerms, within + beyond * bend * factor || Infinity, within * factor);
}

/** The same fit at no more than this degree. */
export function ofDegree(fit: Fit, degree: number): Fit {
  const error = fit.coefficients.slice(degree + 1).reduce((sum, value) => sum + Math.abs(value), fit.error);
  return { ...fit, error, coefficients: fit.coefficients.slice(0, degree + 1) };
}

/** Drops the highest terms for as long as the error stays within `allowed`. */
export function truncated(fit: Fit, allowed: number): Fit {
  let { error } = fit;
  let { length } = fit.coefficients;
  while (length > 1 && error + Math.abs(fit.coefficients[length - 1]) <= Math.max(allowed, fit.error)) {
    error += Math.abs(fit.coefficients[--length]);
  }
  return { ...fit, error, coefficients: fit.coefficients.slice(0, length) };
}
