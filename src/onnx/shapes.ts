/** The shapes of a model's inputs for a batch of one, from those that its file declares. */
import { sizeOf } from '../support/arrays.ts';
import { CipherloomError } from '../support/errors.ts';
import { shown } from '../support/names.ts';
import { MAX_ELEMENTS } from './contract.ts';
import { lengthOf } from './inputs.ts';
import type { Port } from './read/graph.ts';

const isFixed = (size: number | string): size is number => typeof size === 'number' && size > 0;

/** A first axis with no fixed size is the batch. Any other is NaN here. */
const sizesOf = ({ shape = ['', ''] }: Port): number[] =>
  shape.map((size, axis) => (isFixed(size) ? size : axis === 0 ? 1 : Number.NaN));

/** `sampleLength` settles one open axis, and shows whether a fixed first axis is a batch. */
export function shapesOf(inputs: readonly Port[], sampleLength: number | undefined): number[][] {
  if (inputs.length === 0) throw new CipherloomError('INVALID_CIRCUIT', 'The model has no inputs.');
  let shapes = inputs.map(sizesOf);
  const open = shapes.flat().filter(Number.isNaN).length;
  if (open > 0) {
    const withSize = (size: number): number[][] => shapes.map((shape) => shape.map((each) => each || size));
    const index = shapes.findIndex((shape) => shape.some(Number.isNaN));
    const size = ((sampleLength ?? 0) - lengthOf(withSize(0))) / sizeOf(withSize(1)[index]);
    if (open > 1 || !Number.isInteger(size) || size < 1)
      throw new CipherloomError(
        'INVALID_CIRCUIT',
        `The model's input '${shown(inputs[index].name)}' has the shape [${shapes[index].map((each) => each || '?').join(', ')}], and the samples' length does not settle it. Export the model with fixed sizes on all axes but the first.`,
      );
    shapes = withSize(size);
  }
  const single = shapes.map((shape) => (shape.length > 1 ? [1, ...shape.slice(1)] : shape));
  if (lengthOf(single) === sampleLength) shapes = single;
  if (lengthOf(shapes) > MAX_ELEMENTS)
    throw new CipherloomError(
      'TOO_LARGE',
      `The model's input has ${lengthOf(shapes).toLocaleString('en-US')} elements, and the limit is ${MAX_ELEMENTS.toLocaleString('en-US')}.`,
    );
  return shapes;
}
