/** Polynomials that stand in for functions, as sums of Chebyshev polynomials on an interval. */
import { times } from '../../support/arrays.ts';
import { CipherloomError, kindOf } from '../../support/errors.ts';

export const MAX_POLYNOMIAL_DEGREE = 1023;

/** A function is looked at in this many places and one, so that a feature narrower than that can be missed. */
const SAMPLES = 8192;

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

export function fitOfConstants(constants: readonly unknown[]): Fit {
  const [from, to, low, high, error, ...coefficients] = constants as number[];
  return { interval: [from, to], range: [low, high], error, coefficients };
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
    throw new CipherloomError(
      'VALUE_OUT_OF_RANGE',
      `approximate needs a function that is finite from ${from} to ${to}, where its operand may lie. ` +
        `At ${x} it gives ${typeof value === 'number' ? value : kindOf(value)}. Narrow the inputs' ranges, or clamp in the function.`,
    );
  });
  const range = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))] as const;
  // What is this small is rounding, as are the even terms of an odd function. Zeros cost nothing to evaluate.
  const negligible = 2 ** -48 * Math.max(-range[0], range[1]);
  const coefficients = times(MAX_POLYNOMIAL_DEGREE + 1, (degree) => {
    let sum = (values[0] + values[SAMPLES] * (degree % 2 ? -1 : 1)) / 2;
    for (let index = 1; index < SAMPLES; index++)
      sum += values[index] * cosines[(index * degree) % (2 * SAMPLES)];
    const coefficient = (sum * (degree === 0 ? 1 : 2)) / SAMPLES;
    return Math.abs(coefficient) < negligible ? 0 : coefficient;
  });
  const misses = points.map((x, index) =>
    Math.abs(evaluateFit({ interval, coefficients }, x) - values[index]),
  );
  // The worst miss may lie between two samples, as it does at a kink.
  return { interval, range, coefficients, error: 1.5 * misses.reduce((a, b) => Math.max(a, b)) };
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
