/**
 * A CKKS circuit in layers, as a compiled neural network is. Worst-case bounds are useless through such a depth, so it has
 * none: its maker vouches for the size of every layer's values, has chosen the scale, and says how large an error is normal.
 *
 * A layer's values lie in `parts` ciphertexts of `width` places each. A place is `lanes` neighbouring slots, one for each
 * sample of a batch, and nothing ever crosses from one lane to another. The places repeat to fill the slots.
 */
import { times } from '../../../support/arrays.ts';
import type { Definition } from './definition.ts';
import type { Shape } from './operations.ts';

/** Both `width` and `lanes` are powers of two. */
export interface Extent {
  readonly parts: number;
  readonly width: number;
}

/**
 * A matrix by its diagonals (Halevi and Shoup, 2014). Each has as many weights as the wider of the two layers has places.
 * Weight s multiplies the operand's place s + shift and goes to the result's place s, each modulo its own width.
 */
export interface Block {
  readonly from: number;
  /** Three numbers each: the result's part, the operand's part, and a shift below the narrower width. */
  readonly diagonals: Int32Array;
  readonly weights: Float32Array;
}

export type LayerOperation =
  | { readonly kind: 'input' }
  | { readonly kind: 'linear'; readonly blocks: readonly Block[]; readonly bias: Float32Array }
  /** A sum of Chebyshev polynomials, of an operand in [-1, 1]. */
  | { readonly kind: 'polynomial'; readonly from: number; readonly coefficients: readonly number[] }
  | { readonly kind: 'product'; readonly left: number; readonly right: number };

/** No value is to be larger than `magnitude`. */
export type Layer = LayerOperation & Extent & { readonly magnitude: number };

export interface Layers {
  /** The first is the input, and the last is the output. */
  readonly layers: readonly Layer[];
  readonly lanes: number;
  /** Whether giant steps follow one another by Horner's rule, which takes few keys, or are all taken at once. */
  readonly chainsGiantSteps: boolean;
  /** An output whose noise shows more than this is refused. */
  readonly error: number;
}

export const MAX_LAYERS = 2 ** 14;
/** Of all diagonals and biases together. */
export const MAX_WEIGHTS = 2 ** 29;

/** The circuit has an input for each part of the first layer, and an array of outputs with one for each of the last. */
export const inputName = (part: number): string => `x${part}`;
export const OUTPUT_NAME = 'y';

export function definitionOf(layered: Layers): Definition {
  const { layers, lanes, error } = layered;
  const [first, last] = [layers[0], layers[layers.length - 1]];
  const [given, made] = [first, last].map(
    ({ width, magnitude }): Shape => ({
      length: width * lanes,
      isPlain: false,
      isComplex: false,
      range: [-magnitude, magnitude],
    }),
  );
  const inputs = times(first.parts, (part) => ({ name: inputName(part), shape: given }));
  const shape = { ...made, assumes: true };
  const outputs = times(last.parts, (place) => ({
    name: OUTPUT_NAME,
    shape,
    place,
    value: first.parts + place,
  }));
  const shapes = [...inputs, ...outputs].map((port) => port.shape);
  return { scheme: 'ckks', tolerance: 4 * error, inputs, steps: [], shapes, outputs, layered };
}

/** By Clenshaw's recurrence, two steps at a time, in which the two running sums change places and change back. */
export function polynomialOf(coefficients: readonly number[], values: Float64Array): Float64Array {
  const series = new Float64Array(coefficients.length | 1);
  series.set(coefficients);
  const results = new Float64Array(values.length);
  for (let index = 0; index < values.length; index++) {
    const twice = 2 * values[index];
    let odd = 0;
    let even = 0;
    for (let degree = series.length - 1; degree > 0; degree -= 2) {
      even = series[degree] - even + twice * odd;
      odd = series[degree - 1] - odd + twice * even;
    }
    results[index] = series[0] - even + values[index] * odd;
  }
  return results;
}

function addBlock(
  result: Float64Array,
  width: number,
  { diagonals, weights }: Block,
  operand: Float64Array,
  operandWidth: number,
): void {
  const period = Math.max(width, operandWidth);
  for (let index = 0, first = 0; index < diagonals.length; index += 3, first += period) {
    const to = diagonals[index] * width;
    const from = diagonals[index + 1] * operandWidth;
    const shift = diagonals[index + 2];
    // A run ends where either side starts again from its place 0.
    for (let place = 0, end = 0; place < period; ) {
      const [row, column] = [place % width, (place + shift) % operandWidth];
      const [toStart, fromStart] = [to + row - place, from + column - place];
      end += Math.min(width - row, operandWidth - column);
      for (; place < end; place++)
        result[toStart + place] += weights[first + place] * operand[fromStart + place];
    }
  }
}

/** The output's places in the clear, for the input's in one lane. */
export function runLayers({ layers }: Layers, input: Float64Array): Float64Array {
  const values: Float64Array[] = [];
  for (const layer of layers) {
    if (layer.kind === 'linear') {
      const result = Float64Array.from(layer.bias);
      for (const block of layer.blocks)
        addBlock(result, layer.width, block, values[block.from], layers[block.from].width);
      values.push(result);
    } else if (layer.kind === 'product') {
      const [product, right] = [values[layer.left].slice(), values[layer.right]];
      for (let place = 0; place < product.length; place++) product[place] *= right[place];
      values.push(product);
    } else {
      values.push(layer.kind === 'input' ? input : polynomialOf(layer.coefficients, values[layer.from]));
    }
  }
  return values[values.length - 1];
}
