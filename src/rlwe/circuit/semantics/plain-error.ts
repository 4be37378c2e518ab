/**
 * `approximate` on a plain value leaves an error of some 10^-13 of its largest result. Later operations can magnify
 * that, so it is followed through them until it meets a ciphertext, whose drift then takes it in.
 */
import { fitOfConstants, normalizing, steepestSlope } from './chebyshev.ts';
import { changeOf, isFunction } from './functions.ts';
import { magnitudeOf } from './numbers.ts';
import type { Call, Shape } from './operations.ts';

/** The most by which a step's result is off, if its operands are off by `errors`. A fit's own error is not included. */
export function carriedError(
  { name, constants }: Call,
  operands: readonly Shape[],
  errors: readonly number[],
): number {
  if (errors.every((error) => error === 0)) return 0;
  const [a, b = a] = operands.map(({ range, isComplex }) => magnitudeOf(range, isComplex));
  const [ofA, ofB = ofA] = errors;
  const ofProduct = a * ofB + b * ofA + ofA * ofB;
  if (isFunction(name)) return changeOf(name, operands[0].range, ofA);
  switch (name) {
    case 'concat':
      return errors.reduce((most, error) => Math.max(most, error));
    case 'add':
    case 'sub':
      return ofA + ofB;
    case 'mul':
    case 'square':
      return ofProduct;
    case 'matVec':
      return operands[1].length * ofProduct;
    case 'sum':
      return operands[0].length * ofA;
    case 'variance':
      // Centring at most doubles both a value and its error.
      return 4 * ofProduct;
    case 'polynomial': {
      const slopes = constants.map((term, degree) =>
        term && degree ? Math.abs(Number(term)) * (degree * (a + ofA) ** (degree - 1)) : 0,
      );
      return ofA * slopes.reduce((sum, slope) => sum + slope, 0);
    }
    case 'approximate': {
      const fit = fitOfConstants(constants);
      const shift = ofA * normalizing(fit.interval)[0];
      return shift * steepestSlope(fit, shift);
    }
    default:
      return ofA;
  }
}
