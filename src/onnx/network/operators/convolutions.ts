/** Images are [batch, channels, ...], and so are the results. */
import { sizeOf } from '../../../support/arrays.ts';
import type { Tensor } from '../../read/graph.ts';
import { type Algebra, mapOf } from '../import/algebra.ts';
import type { Call, Operators } from '../import/call.ts';
import { check } from '../import/refusals.ts';
import { isSameShape, ones, showShape } from '../import/shapes.ts';
import { isEncrypted, type Value } from '../import/values.ts';
import { contract } from './contractions.ts';
import { transpose } from './layout.ts';
import {
  slidingWindows,
  transposedWindows,
  WINDOW_ATTRIBUTES,
  WINDOW_CHOICES,
  type Windows,
} from './windows.ts';

/** `filters` is [groups, a group's outputs, a group's inputs, taps]. */
function byConstants(image: Value, filters: Tensor, windows: Windows, algebra: Algebra): Value {
  const [groups, outputs, inputs, size] = filters.shape;
  const [area, count] = [sizeOf(image.shape.slice(2)), sizeOf(windows.shape)];
  const shape = [image.shape[0], groups * outputs, ...windows.shape];
  const map = mapOf(sizeOf(shape), sizeOf(image.shape), sizeOf(shape) * inputs * size, () => {
    const [taps, weights] = [windows.taps(), filters.data];
    return (row, writer) => {
      const [window, plane] = [row % count, Math.floor(row / count)];
      const firstChannel = Math.floor(plane / outputs) * inputs;
      let weight = (plane % (groups * outputs)) * inputs * size;
      for (let channel = firstChannel; channel < firstChannel + inputs; channel++) {
        for (let tap = window * size; tap < (window + 1) * size; tap++, weight++)
          if (taps[tap] >= 0) writer.add(channel * area + taps[tap], weights[weight]);
      }
    };
  });
  return algebra.linear(shape, [{ from: image, map }]);
}

/** The windows are laid out side by side (im2col), and multiplied by the filters as any two tensors are. */
function byEncrypted(image: Value, filters: Value, windows: Windows, algebra: Algebra): Value {
  const [groups, outputs, inputs, size] = filters.shape;
  const [batch, area] = [image.shape[0], sizeOf(image.shape.slice(2))];
  const shape = [batch, groups, inputs, sizeOf(windows.shape), size];
  const patches = algebra.gather(image, shape, () => {
    const taps = windows.taps();
    return new Int32Array(sizeOf(shape)).map((_, at) => {
      const tap = taps[at % taps.length];
      return tap < 0 ? -1 : Math.floor(at / taps.length) * area + tap;
    });
  });
  const result = contract([patches, [...'ngiwt']], [filters, [...'goit']], [...'ngow'], algebra);
  return algebra.reshape(result, [batch, groups * outputs, ...windows.shape]);
}

/** `Conv`'s weights are [outputs, a group's inputs, ...], and `ConvTranspose`'s [inputs, a group's outputs, ...]. */
function convolve(call: Call, algebra: Algebra, isTransposed: boolean): Value {
  const [image, weights, bias] = [call.input(0), call.input(1), call.optional(2)];
  const groups = call.attributes.int('group') ?? 1;
  const [all, ofGroup, ...kernel] = weights.shape;
  check(
    groups > 0 &&
      all > 0 &&
      ofGroup > 0 &&
      all % groups === 0 &&
      image.shape[1] === (isTransposed ? all : ofGroup * groups),
    `weights of shape ${showShape(weights.shape)}, with group = ${groups}, do not suit an input of shape ${showShape(image.shape)}`,
  );
  check(
    isSameShape(call.attributes.ints('kernel_shape') ?? kernel, kernel),
    'its kernel_shape is not that of its weights',
  );
  const windows = (isTransposed ? transposedWindows : slidingWindows)(call, image.shape.slice(2), kernel);
  const grouped = algebra.reshape(weights, [groups, all / groups, ofGroup, windows.size]);
  const filters = isTransposed ? transpose(grouped, [0, 2, 1, 3], algebra) : grouped;
  const result = isEncrypted(filters)
    ? byEncrypted(image, filters, windows, algebra)
    : byConstants(image, filters, windows, algebra);
  return bias
    ? algebra.add(result, algebra.reshape(bias, [result.shape[1], ...ones(kernel.length)]))
    : result;
}

export const CONVOLUTIONS: Operators = {
  Conv: {
    attributes: [...WINDOW_ATTRIBUTES, 'group'],
    choices: WINDOW_CHOICES,
    run: (call, algebra) => convolve(call, algebra, false),
  },
  ConvTranspose: {
    attributes: [...WINDOW_ATTRIBUTES, 'group', 'output_padding', 'output_shape'],
    choices: WINDOW_CHOICES,
    run: (call, algebra) => convolve(call, algebra, true),
  },
};
