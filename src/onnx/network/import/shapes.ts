/** Shapes, strides, and the places of elements in row-major order. */
import { sizeOf, times } from '../../../support/arrays.ts';
import { check } from './refusals.ts';

export type Shape = readonly number[];

export const showShape = (shape: Shape): string => `[${shape.slice(0, 20).join(', ')}]`;
export const isSameShape = (a: Shape, b: Shape): boolean =>
  a.length === b.length && a.every((each, axis) => each === b[axis]);
export const axesOf = (shape: Shape): number[] => [...shape.keys()];
export const ones = (count: number): number[] => times(count, () => 1);
export const stridesOf = (shape: Shape): number[] => shape.map((_, axis) => sizeOf(shape.slice(axis + 1)));

/** A negative axis counts from the end. */
export function axisIn(rank: number, axis: number): number {
  check(Number.isInteger(axis) && axis >= -rank && axis < rank, `there is no axis ${axis} among ${rank}`);
  return axis < 0 ? axis + rank : axis;
}

export function axesIn(rank: number, axes: readonly number[]): number[] {
  const found = axes.map((axis) => axisIn(rank, axis));
  check(new Set(found).size === found.length, 'an axis is named twice');
  return found;
}

/** NumPy's rule: shapes are aligned at their ends, and a dimension of 1 stretches. */
export function broadcastShapes(a: Shape, b: Shape): Shape {
  const rank = Math.max(a.length, b.length);
  return times(rank, (axis) => {
    const [x, y] = [a.at(axis - rank) ?? 1, b.at(axis - rank) ?? 1];
    check(x === y || x === 1 || y === 1, `the shapes ${showShape(a)} and ${showShape(b)} do not broadcast`);
    return x === 1 ? y : x;
  });
}

/** For each element of `shape`, the sum of an offset along each axis. A negative offset on any axis gives -1. */
export function placesBy(shape: Shape, offset: (axis: number, index: number) => number): Int32Array {
  if (shape.includes(0)) return new Int32Array();
  let places = Int32Array.of(0);
  for (const [axis, extent] of shape.entries()) {
    const offsets = new Int32Array(extent).map((_, index) => Math.max(offset(axis, index), -1));
    const next = new Int32Array(places.length * extent);
    for (let outer = 0, at = 0; outer < places.length; outer++) {
      for (let index = 0; index < extent; index++)
        next[at++] = places[outer] < 0 || offsets[index] < 0 ? -1 : places[outer] + offsets[index];
    }
    places = next;
  }
  return places;
}

export const stridedPlaces = (shape: Shape, strides: readonly number[]): Int32Array =>
  placesBy(shape, (axis, index) => index * strides[axis]);

/** For each element of `to`, the one of `from` that is stretched over it. */
export function broadcastPlaces(from: Shape, to: Shape): Int32Array {
  const padded = [...ones(to.length - from.length), ...from];
  return stridedPlaces(
    to,
    stridesOf(padded).map((stride, axis) => (padded[axis] === 1 ? 0 : stride)),
  );
}

/** The places of the elements when the axes are taken in this order. */
export function transposedPlaces(shape: Shape, order: readonly number[]): Int32Array {
  const strides = stridesOf(shape);
  return stridedPlaces(
    order.map((axis) => shape[axis]),
    order.map((axis) => strides[axis]),
  );
}
