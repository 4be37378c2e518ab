/** A network in the clear, in doubles. */
import { sizeOf } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import { apply } from './activations.ts';
import type { Groups, Network, Operation } from './network.ts';
import { timesVector } from './sparse.ts';

/** Every layer's values. */
export function evaluate({ layers }: Network, input: Float64Array): Float64Array[] {
  const { shape } = layers[0];
  if (input.length !== sizeOf(shape)) {
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `The model takes ${sizeOf(shape)} numbers, in the shape [${shape.join(', ')}], and the input has ${input.length}.`,
    );
  }
  const values = [input];
  for (const layer of layers.slice(1)) values.push(evaluateLayer(layer, values));
  return values;
}

/** `values` are those of the layers before it. */
export function evaluateLayer(layer: Operation, values: readonly Float64Array[]): Float64Array {
  switch (layer.kind) {
    case 'input':
      return values[0];
    case 'affine': {
      const sum = layer.bias.slice();
      for (const { from, matrix } of layer.terms) timesVector(matrix, values[from], sum);
      return sum;
    }
    case 'function':
      return values[layer.from].map((x) => apply(layer.activation, x));
    case 'product':
      return values[layer.left].map((x, index) => x * values[layer.right][index]);
    case 'max': {
      const { size, elements } = layer.groups;
      const source = values[layer.from];
      return argmax(source, layer.groups, false).map(
        (place, group) => source[elements[group * size + place]],
      );
    }
    case 'argmax':
      return argmax(values[layer.from], layer.groups, layer.last);
    case 'softmax':
      return softmax(values[layer.from], layer.groups);
  }
}

function argmax(values: Float64Array, { size, elements }: Groups, last: boolean): Float64Array {
  return new Float64Array(elements.length / size).map((_, group) => {
    let best = 0;
    for (let place = 1; place < size; place++) {
      const value = values[elements[group * size + place]];
      const largest = values[elements[group * size + best]];
      if (value > largest || (last && value === largest)) best = place;
    }
    return best;
  });
}

function softmax(values: Float64Array, groups: Groups): Float64Array {
  const results = new Float64Array(values.length);
  for (const [group, best] of argmax(values, groups, false).entries()) {
    const members = groups.elements.subarray(group * groups.size, (group + 1) * groups.size);
    let sum = 0;
    for (const member of members) {
      results[member] = Math.exp(values[member] - values[members[best]]);
      sum += results[member];
    }
    for (const member of members) results[member] /= sum;
  }
  return results;
}
