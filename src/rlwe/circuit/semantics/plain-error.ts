/**
 * Errors of plain values. `approximate` leaves one of some 10^-13 of its largest result, and a built-in function magnifies
 * the roundings of its operand. Each is followed through later operations until it meets a ciphertext, whose drift then
 * takes it in.
 */
import { fitOfConstants, normalizing, steepestSlope } from './chebyshev.ts';
import type { Definition } from './definition.ts';
import { changeOf, isFunction, useOfConstants } from './functions.ts';
import { magnitudeOf } from './numbers.ts';
import type { Call, OperationName, Shape } from './operations.ts';

/** These only choose or move elements, and so round nothing. */
const UNROUNDED: readonly OperationName[] = [
  'constant',
  'neg',
  'conjugate',
  'rotate',
  'slice',
  'concat',
  'assume',
  'settle',
];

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
  if (isFunction(name)) return changeOf(name, operands[0].range, ofA, useOfConstants(constants).gap);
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

/** The most that a double in this shape's range is rounded by, twice over. */
const lastPlaceOf = ({ range, isComplex }: Shape): number => Number.EPSILON * magnitudeOf(range, isComplex);

/** By value. Only plain ones have any: that of a ciphertext is in its drift. */
export function plainErrors({ inputs, steps, shapes }: Definition): number[] {
  const errors = shapes.map(() => 0);
  // The roundings since the last built-in function. Only such a function turns them into an error.
  const roundings = shapes.map(() => 0);
  const hasFunctions = steps.some(({ operation }) => isFunction(operation.name));
  for (const [index, { operation, operands }] of steps.entries()) {
    const value = inputs.length + index;
    if (!shapes[value].isPlain) continue;
    const { name, constants } = operation;
    const carried = (errorOf: (operand: number) => number): number =>
      carriedError(
        operation,
        operands.map((operand) => shapes[operand]),
        operands.map(errorOf),
      );
    if (isFunction(name)) {
      errors[value] = carried((operand) => errors[operand] + roundings[operand]);
      roundings[value] = lastPlaceOf(shapes[value]);
      continue;
    }
    errors[value] =
      carried((operand) => errors[operand]) + (name === 'approximate' ? fitOfConstants(constants).error : 0);
    if (!hasFunctions) continue;
    // The roundings inside an operation do as much as moving each operand by its last place would.
    roundings[value] = UNROUNDED.includes(name)
      ? carried((operand) => roundings[operand])
      : carried((operand) => roundings[operand] + lastPlaceOf(shapes[operand])) + lastPlaceOf(shapes[value]);
  }
  return errors;
}
