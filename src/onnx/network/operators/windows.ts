/** The geometry that convolutions and pooling share, in any number of dimensions. */
import { sizeOf } from '../../../support/arrays.ts';
import type { Call } from '../import/call.ts';
import { check } from '../import/refusals.ts';
import { ones, type Shape, showShape } from '../import/shapes.ts';

export const WINDOW_ATTRIBUTES = ['kernel_shape', 'strides', 'dilations', 'pads'];
export const WINDOW_CHOICES = { auto_pad: ['NOTSET', '', 'VALID', 'SAME_UPPER', 'SAME_LOWER'] };

/** What a tap is when it is not a place in the image: in the padding, or past even that. */
export const PADDING = -1;
const BEYOND = -2;

export interface Windows {
  /** The spatial dimensions of the result. */
  readonly shape: Shape;
  /** The taps of each window. */
  readonly size: number;
  /** For each window and each of its taps, a place in one channel of the image. */
  taps(): Int32Array;
}

interface Axis {
  readonly extent: number;
  readonly kernel: number;
  readonly stride: number;
  readonly dilation: number;
  /** From the first tap to the last. */
  readonly span: number;
  readonly pads: readonly [before: number, after: number];
}

/** One axis of the result: its length, and the index in the image of each tap. */
interface Sweep {
  readonly length: number;
  at(window: number, tap: number): number;
}

function perAxis(call: Call, name: string, otherwise: readonly number[], least: number): readonly number[] {
  const given = call.attributes.ints(name);
  const values = given?.length ? given : otherwise;
  check(
    values.length === otherwise.length && values.every((each) => each >= least && each < 2 ** 31),
    `its ${name} cannot be ${showShape(values)}`,
  );
  return values;
}

function axesFor(call: Call, image: Shape, kernel: Shape): Axis[] {
  const rank = image.length;
  check(
    rank > 0 && kernel.length === rank && kernel.every((each) => each > 0) && !image.includes(0),
    `a kernel of ${showShape(kernel)} does not suit an image of ${showShape(image)}`,
  );
  const [strides, dilations] = ['strides', 'dilations'].map((name) => perAxis(call, name, ones(rank), 1));
  const none = ones(2 * rank).fill(0);
  const pads = call.attributes.string('auto_pad') === 'VALID' ? none : perAxis(call, 'pads', none, 0);
  return image.map((extent, axis) => ({
    extent,
    kernel: kernel[axis],
    stride: strides[axis],
    dilation: dilations[axis],
    span: (kernel[axis] - 1) * dilations[axis] + 1,
    pads: [pads[axis], pads[axis + rank]],
  }));
}

const isSame = (call: Call): boolean => call.attributes.string('auto_pad')?.startsWith('SAME') ?? false;

/** SAME_UPPER puts an odd one at the end. */
function shared(total: number, call: Call): Axis['pads'] {
  const less = Math.floor(total / 2);
  return call.attributes.string('auto_pad') === 'SAME_UPPER' ? [less, total - less] : [total - less, less];
}

function windowsOf(axes: readonly Axis[], sweeps: readonly Sweep[]): Windows {
  const taps = (): Int32Array => {
    let [table, windows, size] = [Int32Array.of(0), 1, 1];
    for (const [axis, { extent, kernel }] of axes.entries()) {
      const { length, at } = sweeps[axis];
      const next = new Int32Array(table.length * length * kernel);
      let end = 0;
      for (let window = 0; window < windows * length; window++) {
        const row = Math.floor(window / length) * size;
        for (let tap = 0; tap < size * kernel; tap++) {
          const outer = table[row + Math.floor(tap / kernel)];
          const inner = at(window % length, tap % kernel);
          next[end++] = outer < 0 || inner < 0 ? Math.min(outer, inner) : outer * extent + inner;
        }
      }
      [table, windows, size] = [next, windows * length, size * kernel];
    }
    return table;
  };
  return { shape: sweeps.map(({ length }) => length), size: sizeOf(axes.map(({ kernel }) => kernel)), taps };
}

export function slidingWindows(call: Call, image: Shape, kernel: Shape): Windows {
  const axes = axesFor(call, image, kernel);
  const sweeps = axes.map(({ extent, stride, dilation, span, pads }): Sweep => {
    const lacking = Math.max((Math.ceil(extent / stride) - 1) * stride + span - extent, 0);
    const [before, after] = isSame(call) ? shared(lacking, call) : pads;
    const steps = (extent + before + after - span) / stride;
    // With ceil_mode the last window may overhang, but it must not start in the padding after the image.
    const overhangs = call.flag('ceil_mode') && Math.ceil(steps) * stride < extent + before;
    const length = (overhangs ? Math.ceil(steps) : Math.floor(steps)) + 1;
    check(length > 0, `a kernel of ${showShape(kernel)} is larger than an image of ${showShape(image)}`);
    const at = (window: number, tap: number): number => {
      const index = window * stride + tap * dilation - before;
      if (index >= extent + after) return BEYOND;
      return index < 0 || index >= extent ? PADDING : index;
    };
    return { length, at };
  });
  return windowsOf(axes, sweeps);
}

/** For `ConvTranspose`, where element i of the image reaches i stride + tap dilation - before. */
export function transposedWindows(call: Call, image: Shape, kernel: Shape): Windows {
  const axes = axesFor(call, image, kernel);
  const extra = perAxis(
    call,
    'output_padding',
    image.map(() => 0),
    0,
  );
  const wanted = call.attributes.ints('output_shape')?.slice(-image.length);
  check(!wanted?.length || wanted.length === image.length, 'its output_shape has too few dimensions');
  const sweeps = axes.map(({ extent, stride, dilation, span, pads }, axis): Sweep => {
    const full = (extent - 1) * stride + span + extra[axis];
    const fixed = wanted?.[axis] ?? (isSame(call) ? extent * stride : undefined);
    const length = fixed ?? full - pads[0] - pads[1];
    const [before] = fixed === undefined ? pads : shared(Math.max(full - length, 0), call);
    check(length > 0, 'its result is empty');
    const at = (window: number, tap: number): number => {
      const index = (window + before - tap * dilation) / stride;
      return Number.isInteger(index) && index >= 0 && index < extent ? index : PADDING;
    };
    return { length, at };
  });
  return windowsOf(axes, sweeps);
}
