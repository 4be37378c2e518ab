/**
 * Sizes the witnesses that show a broken assumption (docs/functions.md). One that is only as large as its polynomial's
 * error, and of the same degree, shows nothing of a function that is flat in the assumed range and bends outside it.
 */
import { times } from '../../support/arrays.ts';
import { constantsOfFit, fitOfConstants } from './semantics/chebyshev.ts';
import { isFunction } from './semantics/functions.ts';
import type { Call, Shape } from './semantics/operations.ts';

/** T(1) T(2) T(4) T(8) grows a thousandfold by a tenth of the range's width outside it. */
const LEAST_DEGREE = 8;

/**
 * A step whose result has this shape and may be off by `allowed`. A built-in function stores its witness's least
 * degree. A fit is padded with zeros up to that, and claims at least half of the error.
 */
export function withRoomForWitness(call: Call, { assumes }: Shape, allowed: number): Call {
  if (!assumes) return call;
  if (isFunction(call.name)) return { ...call, sizes: [LEAST_DEGREE] };
  if (call.name !== 'approximate') return call;
  const fit = fitOfConstants(call.constants);
  const length = Math.max(fit.coefficients.length, LEAST_DEGREE + 1);
  const coefficients = times(length, (degree) => fit.coefficients[degree] ?? 0);
  return {
    ...call,
    constants: constantsOfFit({ ...fit, coefficients, error: Math.max(fit.error, allowed / 2) }),
  };
}

/** The interval that a function of this operand is made for. A single point has no witness, so it is widened, away from zero. */
export function intervalOf({ range, assumes }: Shape): readonly [number, number] {
  const [low, high] = range as [number, number];
  if (!assumes || low < high) return [low, high];
  const width = 2 ** -6 * (Math.abs(low) || 1);
  return low < 0 ? [low - width, high] : [low, high + width];
}
