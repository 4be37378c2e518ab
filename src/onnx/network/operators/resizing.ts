/** Resizing by the nearest element or by linear interpolation. */
import { sizeOf } from '../../../support/arrays.ts';
import { type Algebra, mapOf } from '../import/algebra.ts';
import { type Call, needed, type Operators } from '../import/call.ts';
import { check, Unsupported } from '../import/refusals.ts';
import { axesIn, axesOf } from '../import/shapes.ts';
import { isEncrypted, isInteger, type Value } from '../import/values.ts';
import { reindex } from './indexing.ts';

interface Axis {
  readonly from: number;
  readonly to: number;
  readonly scale: number;
}

/** For each coordinate_transformation_mode, where an index of the result lies in the input. */
const COORDINATES: Record<string, (index: number, axis: Axis) => number> = {
  half_pixel: (index, { scale }) => (index + 0.5) / scale - 0.5,
  half_pixel_symmetric: (index, { from, to, scale }) => (from - to / scale) / 2 + (index + 0.5) / scale - 0.5,
  pytorch_half_pixel: (index, { to, scale }) => (to > 1 ? (index + 0.5) / scale - 0.5 : 0),
  align_corners: (index, { from, to }) => (to > 1 ? (index * (from - 1)) / (to - 1) : 0),
  asymmetric: (index, { scale }) => index / scale,
  tf_half_pixel_for_nn: (index, { scale }) => (index + 0.5) / scale,
};

const ROUNDINGS: Record<string, (x: number) => number> = {
  round_prefer_floor: (x) => Math.ceil(x - 0.5),
  round_prefer_ceil: (x) => Math.floor(x + 0.5),
  floor: Math.floor,
  ceil: Math.ceil,
};

/** Before opset 11 the scales come second, or are an attribute, and there is no choice of coordinates. */
function axesFor(call: Call): Axis[] {
  const { shape } = call.input(0);
  const axes = axesIn(shape.length, call.attributes.ints('axes') ?? axesOf(shape));
  const sizes = call.numbers(3);
  const given = sizes?.length
    ? sizes
    : needed(call.attributes.floats('scales') ?? call.numbers(call.opset < 11 ? 1 : 2), 'scales or sizes');
  check(
    given.length === axes.length && given.every((each) => each > 0),
    'it needs a positive scale or size for each axis',
  );
  check(!shape.includes(0), 'its input is empty');
  return shape.map((from, axis) => {
    const at = axes.indexOf(axis);
    if (at < 0) return { from, to: from, scale: 1 };
    if (given === sizes) return { from, to: given[at], scale: given[at] / from };
    return { from, to: Math.floor(Math.fround(from * given[at])), scale: given[at] };
  });
}

function resize(call: Call, algebra: Algebra): Value {
  const { attributes } = call;
  const [x, axes, isOld] = [call.input(0), axesFor(call), call.opset < 11];
  const shape = axes.map(({ to }) => to);
  algebra.budget.checkShape(shape);
  const transform =
    COORDINATES[attributes.string('coordinate_transformation_mode') ?? (isOld ? 'asymmetric' : 'half_pixel')];
  const coordinate = (axis: number, index: number): number =>
    axes[axis].scale === 1 ? index : Math.min(Math.max(transform(index, axes[axis]), 0), axes[axis].from - 1);

  if ((attributes.string('mode') ?? 'nearest') === 'nearest') {
    const rounding = (axis: number): string =>
      isOld
        ? axes[axis].scale < 1
          ? 'ceil'
          : 'floor'
        : (attributes.string('nearest_mode') ?? 'round_prefer_floor');
    // Scales are floats, so a coordinate that is meant to be whole or a half is so only to their precision.
    return reindex(
      x,
      shape,
      (axis, index) => ROUNDINGS[rounding(axis)](Math.fround(coordinate(axis, index))),
      algebra,
    );
  }
  if (isEncrypted(x) && isInteger(x.type)) throw new Unsupported('of encrypted integers');
  return axes.reduce(
    (value, { scale, to }, axis) =>
      scale === 1 ? value : interpolate(value, axis, to, (index) => coordinate(axis, index), algebra),
    x,
  );
}

function interpolate(
  x: Value,
  axis: number,
  to: number,
  coordinate: (index: number) => number,
  algebra: Algebra,
): Value {
  const shape = x.shape.with(axis, to);
  const [rows, stride] = [sizeOf(shape), sizeOf(shape.slice(axis + 1))];
  const map = mapOf(rows, sizeOf(x.shape), 2 * rows, () => (row, writer) => {
    const at = coordinate(Math.floor(row / stride) % to);
    const below = Math.floor(at);
    const column = (Math.floor(row / (stride * to)) * x.shape[axis] + below) * stride + (row % stride);
    writer.add(column, 1 - (at - below));
    writer.add(column + stride, at - below);
  });
  return algebra.linear(shape, [{ from: x, map }]);
}

export const RESIZING: Operators = {
  Resize: {
    // The last three matter only to modes that are refused.
    attributes: ['axes', 'cubic_coeff_a', 'exclude_outside', 'extrapolation_value'],
    choices: {
      mode: ['nearest', 'linear'],
      coordinate_transformation_mode: Object.keys(COORDINATES),
      nearest_mode: Object.keys(ROUNDINGS),
      antialias: [0],
      keep_aspect_ratio_policy: ['stretch'],
    },
    constantsFrom: 1,
    run: resize,
  },
  Upsample: {
    attributes: ['scales'],
    choices: { mode: ['nearest', 'linear', 'bilinear'] },
    constantsFrom: 1,
    run: resize,
  },
};
