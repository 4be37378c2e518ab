/** Operators that pick a tensor's elements by constant indices. */
import { modulo, sizeOf, times } from '../../../support/arrays.ts';
import type { Tensor } from '../../read/graph.ts';
import type { Algebra } from '../import/algebra.ts';
import { type Call, needed, type Operators } from '../import/call.ts';
import { check, Unsupported } from '../import/refusals.ts';
import { axesIn, axesOf, axisIn, placesBy, type Shape, stridesOf } from '../import/shapes.ts';
import { isEncrypted, type Label, scalar, scoresBehind, type Value } from '../import/values.ts';

/** `source` gives, for an index along an axis of the result, the index along that axis of `value`, or -1 for zero. */
export function reindex(
  value: Value,
  shape: Shape,
  source: (axis: number, index: number) => number,
  algebra: Algebra,
): Value {
  const strides = stridesOf(value.shape);
  return algebra.gather(value, shape, () =>
    placesBy(shape, (axis, index) => {
      const found = source(axis, index);
      return found < 0 ? -1 : found * strides[axis];
    }),
  );
}

function checkIndices({ data }: Tensor, extent: number, algebra: Algebra): void {
  algebra.budget.spend('steps', data.length);
  check(
    data.every((each) => Number.isInteger(each) && each >= -extent && each < extent),
    `an index is outside an axis of ${extent}`,
  );
}

/** Encrypted indices are supported only as a classifier has them: its classes, at the place of its highest score. */
export function gather(value: Value, indices: Value, axis: number, algebra: Algebra): Value | Label {
  if (isEncrypted(indices)) {
    const behind = scoresBehind(indices);
    if (
      isEncrypted(value) ||
      !behind ||
      value.data.length !== behind.size ||
      value.shape[axis] !== behind.size
    )
      throw new Unsupported('by encrypted indices');
    algebra.budget.spend('nodes', behind.size / 16);
    return {
      scores: behind.scores,
      classes: Array.from(value.data, (each) => value.strings?.[each] ?? each),
    };
  }
  const extent = value.shape[axis];
  checkIndices(indices, extent, algebra);
  const source = (along: number, index: number): number =>
    along === axis ? modulo(indices.data[index], extent) : index;
  const picked = reindex(value, value.shape.with(axis, indices.data.length), source, algebra);
  return algebra.reshape(picked, value.shape.toSpliced(axis, 1, ...indices.shape));
}

function gatherElements(call: Call, algebra: Algebra): Value {
  const [x, indices] = [call.input(0), call.constant(1)];
  const axis = axisIn(x.shape.length, call.attributes.int('axis') ?? 0);
  const fits =
    indices.shape.length === x.shape.length &&
    indices.shape.every((each, at) => at === axis || each <= x.shape[at]);
  check(fits, 'its indices do not fit its data');
  checkIndices(indices, x.shape[axis], algebra);
  const strides = stridesOf(x.shape);
  return algebra.gather(x, indices.shape, () =>
    placesBy(indices.shape, (along, index) => (along === axis ? 0 : index * strides[along])).map(
      (place, at) => place + modulo(indices.data[at], x.shape[axis]) * strides[axis],
    ),
  );
}

const clamp = (x: number, low: number, high: number): number => Math.min(Math.max(x, low), high);

function slice(call: Call, algebra: Algebra): Value {
  const x = call.input(0);
  const [starts, ends] = [
    needed(call.integers('starts', 1), 'starts'),
    needed(call.integers('ends', 2), 'ends'),
  ];
  const axes = axesIn(x.shape.length, call.integers('axes', 3) ?? axesOf(starts));
  const steps = call.integers('steps', 4) ?? starts.map(() => 1);
  check(
    [ends, axes, steps].every(({ length }) => length === starts.length),
    'its starts, ends, axes and steps differ in number',
  );
  check(!steps.includes(0), 'a step is zero');
  const runs = x.shape.map((extent, axis) => {
    const at = axes.indexOf(axis);
    if (at < 0 || extent === 0) return { start: 0, step: 1, length: extent };
    const step = steps[at];
    const [from, to] = [starts[at], ends[at]].map((each) => (each < 0 ? each + extent : each));
    const start = clamp(from, 0, step > 0 ? extent : extent - 1);
    const end = step > 0 ? clamp(to, 0, extent) : clamp(to, -1, extent - 1);
    return { start, step, length: Math.max(Math.ceil((end - start) / step), 0) };
  });
  return reindex(
    x,
    runs.map(({ length }) => length),
    (axis, index) => runs[axis].start + index * runs[axis].step,
    algebra,
  );
}

function split(call: Call, algebra: Algebra): Value[] {
  const x = call.input(0);
  const axis = axisIn(x.shape.length, call.attributes.int('axis') ?? 0);
  const [extent, count] = [x.shape[axis], call.node.outputs.length];
  const share = Math.ceil(extent / count);
  const given = call.integers('split', 1);
  const lengths = given?.length ? given : times(count, (index) => clamp(extent - index * share, 0, share));
  const total = lengths.reduce((sum, each) => sum + each, 0);
  check(lengths.length === count && total === extent, `its parts do not make up an axis of ${extent}`);
  let end = 0;
  return lengths.map((length) => {
    const start = end;
    end += length;
    return reindex(
      x,
      x.shape.with(axis, length),
      (along, index) => (along === axis ? start + index : index),
      algebra,
    );
  });
}

/** For each mode of `Pad`, where an index outside [0, extent) takes its element from. */
const OUTSIDE: Record<string, (index: number, extent: number) => number> = {
  constant: () => -1,
  edge: (index, extent) => clamp(index, 0, extent - 1),
  wrap: modulo,
  reflect: (index, extent) =>
    extent === 1 ? 0 : extent - 1 - Math.abs(modulo(index, 2 * extent - 2) - (extent - 1)),
};

function pad(call: Call, algebra: Algebra): Value {
  const x = call.input(0);
  const mode = call.attributes.string('mode') ?? 'constant';
  const axes = axesIn(x.shape.length, call.numbers(3) ?? axesOf(x.shape));
  const pads = needed(call.integers('pads', 1), 'pads');
  check(pads.length === 2 * axes.length, `it has ${pads.length} pads for ${axes.length} axes`);
  // Negative pads crop, and what is left is then padded.
  const sides = x.shape.map((extent, axis) => {
    const at = axes.indexOf(axis);
    const [before, after] = at < 0 ? [0, 0] : [pads[at], pads[at + axes.length]];
    const kept = extent + Math.min(before, 0) + Math.min(after, 0);
    check(kept > 0 || mode === 'constant', 'there are no elements to pad with');
    return {
      added: Math.max(before, 0),
      cropped: Math.max(-before, 0),
      kept,
      length: extent + before + after,
    };
  });
  const source = (axis: number, index: number): number => {
    const { added, cropped, kept } = sides[axis];
    const found = index >= added && index < added + kept ? index - added : OUTSIDE[mode](index - added, kept);
    return found < 0 ? -1 : found + cropped;
  };
  const shape = sides.map(({ length }) => length);
  const padded = reindex(x, shape, source, algebra);
  const filler = call.optional(2) ?? scalar(call.attributes.float('value') ?? 0);
  if (mode !== 'constant' || sizeOf(filler.shape) === 0 || algebra.uniform(filler) === 0) return padded;
  const border = algebra.gather(filler, shape, () =>
    placesBy(shape, (axis, index) => Math.min(source(axis, index), 0)).map((place) => (place < 0 ? 0 : -1)),
  );
  return algebra.add(padded, border);
}

export const INDEXING: Operators = {
  Gather: {
    attributes: ['axis'],
    run: (call, algebra) =>
      gather(
        call.input(0),
        call.input(1),
        axisIn(call.input(0).shape.length, call.attributes.int('axis') ?? 0),
        algebra,
      ),
  },
  GatherElements: { attributes: ['axis'], constantsFrom: 1, run: gatherElements },
  Slice: { attributes: ['starts', 'ends', 'axes'], constantsFrom: 1, run: slice },
  Split: { attributes: ['axis', 'split', 'num_outputs'], constantsFrom: 1, run: split },
  Pad: { attributes: ['pads', 'value'], choices: { mode: Object.keys(OUTSIDE) }, run: pad },
};
