import { sizeOf } from '../../../support/arrays.ts';
import { type Algebra, mapOf } from '../import/algebra.ts';
import { type Call, needed, type Operators } from '../import/call.ts';
import { Unsupported } from '../import/refusals.ts';
import { axesOf, type Shape } from '../import/shapes.ts';
import type { Value } from '../import/values.ts';
import { max, mean } from './reductions.ts';
import { PADDING, slidingWindows, WINDOW_ATTRIBUTES, WINDOW_CHOICES } from './windows.ts';

interface Pool {
  readonly shape: Shape;
  readonly size: number;
  /** The taps of one element of the result, and where its channel starts in the image. */
  window(element: number): [taps: Int32Array, start: number];
}

function poolOf(call: Call, algebra: Algebra): Pool {
  const image = call.input(0).shape;
  const windows = slidingWindows(
    call,
    image.slice(2),
    needed(call.attributes.ints('kernel_shape'), 'a kernel_shape'),
  );
  const { size } = windows;
  const [area, count] = [sizeOf(image.slice(2)), sizeOf(windows.shape)];
  algebra.budget.spendOn([count, size]);
  const taps = windows.taps();
  const tapsOf = (index: number): Int32Array => taps.subarray(index * size, (index + 1) * size);
  for (let index = 0; index < count; index++)
    if (tapsOf(index).every((tap) => tap < 0)) throw new Unsupported('with a window that holds only padding');
  return {
    shape: [...image.slice(0, 2), ...windows.shape],
    size,
    window: (element) => [tapsOf(element % count), Math.floor(element / count) * area],
  };
}

function averagePool(call: Call, algebra: Algebra): Value {
  const image = call.input(0);
  const { shape, size, window } = poolOf(call, algebra);
  const leastCounted = call.flag('count_include_pad') ? PADDING : 0;
  const map = mapOf(sizeOf(shape), sizeOf(image.shape), sizeOf(shape) * size, () => (row, writer) => {
    const [taps, start] = window(row);
    const counted = taps.reduce((count, tap) => count + Number(tap >= leastCounted), 0);
    for (const tap of taps) if (tap >= 0) writer.add(start + tap, 1 / counted);
  });
  return algebra.linear(shape, [{ from: image, map }]);
}

/** A tap in the padding repeats one in the image, which cannot change the maximum. */
function maxPool(call: Call, algebra: Algebra): Value {
  const { shape, size, window } = poolOf(call, algebra);
  const count = sizeOf(shape);
  const elements = (): Int32Array => {
    const all = new Int32Array(count * size);
    for (let group = 0; group < count; group++) {
      const [taps, start] = window(group);
      const real = taps.find((tap) => tap >= 0) ?? 0;
      for (let tap = 0; tap < size; tap++)
        all[group * size + tap] = start + (taps[tap] < 0 ? real : taps[tap]);
    }
    return all;
  };
  return algebra.grouped(call.input(0), shape, { kind: 'max', groups: { size, count, elements } });
}

const spatialAxes = (call: Call): number[] => axesOf(call.input(0).shape).slice(2);

export const POOLING: Operators = {
  AveragePool: {
    attributes: [...WINDOW_ATTRIBUTES, 'ceil_mode', 'count_include_pad'],
    choices: WINDOW_CHOICES,
    run: averagePool,
  },
  MaxPool: {
    attributes: [...WINDOW_ATTRIBUTES, 'ceil_mode', 'storage_order'],
    choices: WINDOW_CHOICES,
    run: maxPool,
  },
  GlobalAveragePool: { run: (call, algebra) => mean(call.input(0), spatialAxes(call), algebra) },
  GlobalMaxPool: { run: (call, algebra) => max(call.input(0), spatialAxes(call), algebra) },
};
