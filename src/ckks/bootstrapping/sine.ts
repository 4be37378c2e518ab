/**
 * From z = exp(i a) to the angle a. The sine alone is off by a^3 / 6, which would need tiny angles, and those magnify all
 * the noise before. One more squaring gives sin 2a too, and p sin a + q sin 2a is off only in the fifth power.
 */

/** The base modulus over the value 1, so that a value x has the angle 2 pi x / RATIO. */
export const RATIO = 64;
const UNIT_ANGLE = (2 * Math.PI) / RATIO;

/**
 * With u for that unit, these make the error -c u^5 T5(x) / 16 up to its fifth power, and that is the least on [-1, 1].
 * They solve the three equations for the coefficients of a, a^3 and a^5.
 */
const C = 1 / (30 - 9.375 * UNIT_ANGLE ** 2 + 0.3125 * UNIT_ANGLE ** 4);
const P = C * (40 - 10 * UNIT_ANGLE ** 2);
const Q = C * (0.3125 * UNIT_ANGLE ** 2 - 5);

/** x is GAIN times the real part of i (z^2 + LINEAR_WEIGHT z). */
export const LINEAR_WEIGHT = P / Q;
export const GAIN = -Q / UNIT_ANGLE;

/** The most by which that misses any x up to `size`. The rest of the two sines' series is below its first term. */
export function sineError(size: number): number {
  const chebyshev = size <= 1 ? 1 : Math.cosh(5 * Math.acosh(size));
  const rest = ((P - 2 ** 7 * Q) * (UNIT_ANGLE * size) ** 7) / 5040;
  return ((C * UNIT_ANGLE ** 5 * chebyshev) / 16 + rest) / UNIT_ANGLE;
}

/** The most by which z^2 + LINEAR_WEIGHT z moves when z is off by `error`, for any x up to `size`. */
export const magnifiedError = (error: number, size: number): number =>
  (Math.abs(2 + LINEAR_WEIGHT) + 2 * UNIT_ANGLE * size + error) * error;
