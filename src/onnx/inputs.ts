/** The checks on samples and inputs. Errors name the place of a value, and never the value. */
import { sizeOf } from '../support/arrays.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { isList } from '../support/integers.ts';
import type { Signature } from './engine.ts';

/** One input of the model: all its elements, in row-major order. A model with several has them end to end. */
export type FlatInput = ArrayLike<number> | ArrayLike<bigint>;

type Shapes = Signature['shapes'];

export const lengthOf = (shapes: Shapes): number => shapes.reduce((all, shape) => all + sizeOf(shape), 0);

const describeShapes = (shapes: Shapes): string =>
  shapes.map((shape) => `[${shape.join(', ')}]`).join(' and ');

function readInput(given: unknown, what: string, shapes: Shapes): Float64Array {
  const length = lengthOf(shapes);
  if (!isList(given))
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `${what} must be an array or a typed array of ${length} numbers, not ${kindOf(given)}.`,
    );
  if (given.length !== length || isList(given[0])) {
    const fault = isList(given[0]) ? 'is nested' : `has ${given.length} elements`;
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `${what} ${fault}, but the model takes ${length} numbers: the shape ${describeShapes(shapes)}, flat.`,
    );
  }
  const input = new Float64Array(length);
  for (let index = 0; index < length; index++) {
    const value = given[index];
    if (typeof value !== 'number' && typeof value !== 'bigint')
      throw new CipherloomError(
        'TYPE_MISMATCH',
        `${what}, element ${index}, is ${kindOf(value)}, not a number.`,
      );
    input[index] = Number(value);
    if (!Number.isFinite(Math.fround(input[index]))) {
      const fault = Number.isNaN(value) ? 'NaN. Fill in missing values first' : 'beyond the range of float32';
      throw new CipherloomError('VALUE_OUT_OF_RANGE', `${what}, element ${index}, is ${fault}.`);
    }
  }
  return input;
}

/** Gives copies, since the caller may change its own once the call has returned. */
export function readInputs(given: unknown, noun: 'Sample' | 'Input', shapes: Shapes): Float64Array[] {
  const plural = `${noun.toLowerCase()}s`;
  if (ArrayBuffer.isView(given) || (Array.isArray(given) && typeof given[0] === 'number'))
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The ${plural} must be an array of flat inputs, not of numbers. For a single one, pass [input].`,
    );
  if (!Array.isArray(given) || given.length === 0)
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The ${plural} must be an array of one or more flat inputs, not ${Array.isArray(given) ? 'an empty one' : kindOf(given)}.`,
    );
  return Array.from(given, (input, index) => readInput(input, `${noun} ${index}`, shapes));
}

/** The index of the first element that is out of bounds, or -1. The model sees float32, so that is what is compared. */
export function firstOutside(input: Float64Array, { low, high }: Signature['bounds']): number {
  const { fround } = Math;
  for (let index = 0; index < input.length; index++) {
    const value = fround(input[index]);
    if (value < fround(low[index]) || value > fround(high[index])) return index;
  }
  return -1;
}

export function checkBounds(
  inputs: readonly Float64Array[],
  noun: 'Sample' | 'Input',
  bounds: Signature['bounds'],
): void {
  for (const [index, input] of inputs.entries()) {
    const element = firstOutside(input, bounds);
    if (element < 0) continue;
    const remedy =
      noun === 'Input'
        ? 'Prepare it as the samples were, or compile the model with a wider inputRange or margin.'
        : 'Widen inputRange, or leave the sample out.';
    throw new CipherloomError(
      'VALUE_OUT_OF_RANGE',
      `${noun} ${index}, element ${element}, is outside the model's range for it, ${bounds.low[element]} to ${bounds.high[element]}. ${remedy}`,
    );
  }
}
