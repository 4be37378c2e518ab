/**
 * Where each element of a stage lies. A matrix costs a plaintext for each of its diagonals, so a result is put where its
 * operands are: a convolution keeps its input's grid, and one with a stride fills the gaps that it leaves with further channels
 * (the multiplexed packing of Lee and others, 2022). Nothing here knows of convolutions. Layouts are proposed from the matrix and
 * the tensor's shape, and the one with the fewest diagonals is taken.
 */
import type { Extent } from '../../rlwe/circuit/semantics/layers.ts';
import { IntList, modulo, sizeOf, times } from '../../support/arrays.ts';
import type { SparseMatrix, Term } from '../network/network.ts';
import { powerOfTwoFrom } from './groups.ts';

export interface Layout extends Extent {
  /** By element: its part times the width, plus its place in that part. */
  readonly places: Int32Array;
}

/** In plaintext products: a rotation, of which d diagonals take about 2 sqrt(d); and the functions of one more ciphertext. */
const COSTS = { rotation: 10, part: 500 };

/** A layout may be this many times as large as its elements need. */
const MOST_SPREAD = 64;

function extentFor(size: number, widest: number): Extent {
  return size <= widest
    ? { parts: 1, width: powerOfTwoFrom(size) }
    : { parts: Math.ceil(size / widest), width: widest };
}

export const inOrder = (length: number, widest: number): Layout => ({
  ...extentFor(length, widest),
  places: new Int32Array(length).map((_, element) => element),
});

/** Undefined if two elements would meet. */
function layoutOf(extent: Extent, wanted: ArrayLike<number>): Layout | undefined {
  const size = extent.parts * extent.width;
  if (size > MOST_SPREAD * wanted.length && extent.parts > 1) return undefined;
  const places = Int32Array.from(wanted, (place) => modulo(place, size));
  const isTaken = new Uint8Array(size);
  return places.every((place) => isTaken[place]++ === 0) ? { ...extent, places } : undefined;
}

/**
 * Calls `visit` with each entry, its diagonal's number, and its place among that diagonal's weights. Gives the diagonals as a
 * `Block` lists them, or undefined if there are more than `most`.
 */
export function findDiagonals(
  { starts, columns }: SparseMatrix,
  from: Layout,
  to: Layout,
  most = Infinity,
  visit?: (entry: number, row: number, diagonal: number, place: number) => void,
): Int32Array | undefined {
  const rowAt = new Int32Array(to.parts * to.width).fill(-1);
  for (const [row, place] of to.places.entries()) rowAt[place] = row;
  const shiftMask = Math.min(from.width, to.width) - 1;
  const fromMask = from.width - 1;
  const found = new IntList();
  // By the operand's part and the shift. A number below `first` is left from an earlier part of the result.
  const numbers = new Int32Array(from.parts * from.width).fill(-1);
  for (let part = 0; part < to.parts; part++) {
    const first = found.length / 3;
    for (let place = 0; place < to.width; place++) {
      const row = rowAt[part * to.width + place];
      if (row < 0) continue;
      for (let entry = starts[row]; entry < starts[row + 1]; entry++) {
        const source = from.places[columns[entry]];
        const shift = (source - place) & shiftMask;
        const key = (source & ~fromMask) + shift;
        if (numbers[key] < first) {
          numbers[key] = found.push(part) / 3;
          found.push(Math.floor(source / from.width));
          found.push(shift);
        }
        visit?.(entry, row, numbers[key], from.width > to.width ? (source - shift) & fromMask : place);
      }
      if (found.length > 3 * most) return undefined;
    }
  }
  return found.toArray();
}

/** Where each row's first operand lies, or NaN if it has none. */
function anchorsOf({ starts, columns }: SparseMatrix, { places }: Layout): Float64Array {
  return new Float64Array(starts.length - 1).map((_, row) =>
    starts[row] < starts[row + 1] ? places[columns[starts[row]]] : Number.NaN,
  );
}

/** A tensor's elements as a grid, along whose axes the anchors move evenly, for each of some channels. */
interface Grid {
  /** By element: how far it lies from the middle of its channel, and that channel's number. */
  readonly offsets: Int32Array;
  readonly channels: Int32Array;
  /** By channel, the element in its middle. */
  readonly middles: readonly number[];
  /** The size and the stride of each axis of the grid. */
  readonly axes: readonly (readonly [size: number, stride: number])[];
}

/** Padding cuts the windows at the edges, so strides are read in the middle third of each axis. */
function gridOf(shape: readonly number[], anchors: Float64Array): Grid {
  const steps = shape.map((_, axis) => sizeOf(shape.slice(axis + 1)));
  const centre = shape.reduce((sum, size, axis) => sum + (size >> 1) * steps[axis], 0);
  const strides = shape.map((size, axis) => {
    const at = (index: number): number => anchors[centre + (index - (size >> 1)) * steps[axis]];
    const [first, last] = [Math.min(Math.floor(size / 3), size - 2), Math.max(1, Math.floor((2 * size) / 3))];
    const moves = size > 1 ? times(last - first, (index) => at(first + index + 1) - at(first + index)) : [];
    return moves.every((move) => move > 0 && move === moves[0]) ? (moves[0] ?? 0) : 0;
  });
  const [offsets, channels] = [new Int32Array(anchors.length), new Int32Array(anchors.length)];
  const middles: number[] = [];
  for (let element = 0; element < anchors.length; element++) {
    let isMiddle = true;
    for (const [axis, size] of shape.entries()) {
      const index = Math.floor(element / steps[axis]) % size;
      if (strides[axis] === 0) channels[element] = channels[element] * size + index;
      else offsets[element] += (index - (size >> 1)) * strides[axis];
      isMiddle &&= strides[axis] === 0 || index === size >> 1;
    }
    if (isMiddle) middles[channels[element]] = element;
  }
  const axes = shape.flatMap((size, axis) => (strides[axis] > 0 ? [[size, strides[axis]] as const] : []));
  return { offsets, channels, middles, axes };
}

/** Channels first fill the gaps in the grid, and then take planes of their own, a power of two apart. */
function multiplexed({ offsets, channels, middles, axes }: Grid, widest: number): Layout | undefined {
  const [[size, stride] = [1, 1]] = axes.toSorted(([, a], [, b]) => b - a);
  const start = offsets.reduce((least, offset) => Math.min(least, offset));
  const firstRow = [
    ...offsets.filter((offset, element) => channels[element] === 0 && offset - start < stride),
  ];
  const isTaken = new Uint8Array(stride);
  const gaps = times(stride, (gap) => gap - start).filter((gap) => {
    const isFree = firstRow.every((offset) => isTaken[gap + offset] === 0);
    if (isFree) for (const offset of firstRow) isTaken[gap + offset] = 1;
    return isFree;
  });
  const perPlane = 2 ** Math.floor(Math.log2(gaps.length));
  const pitch = powerOfTwoFrom(size * stride);
  return layoutOf(
    extentFor(Math.ceil(middles.length / perPlane) * pitch, widest),
    offsets.map((offset, element) => {
      const channel = channels[element];
      return Math.floor(channel / perPlane) * pitch + gaps[channel % perPlane] + offset;
    }),
  );
}

function* proposals(
  terms: readonly Term[],
  shape: readonly number[],
  layouts: readonly Layout[],
  widest: number,
): Generator<Layout | undefined> {
  const length = sizeOf(shape);
  for (const from of new Set(terms.map((term) => layouts[term.from])))
    if (from.places.length === length) yield from;
  const main = terms.reduce((best, term) =>
    term.matrix.values.length > best.matrix.values.length ? term : best,
  );
  const from = layouts[main.from];
  const anchors = anchorsOf(main.matrix, from);
  const grid = gridOf(shape, anchors);
  if (grid.axes.length > 0) yield multiplexed(grid, widest);
  // Pooling, and a convolution of each channel by itself, can leave every channel where it is.
  const inPlace = grid.offsets.map(
    (offset, element) => anchors[grid.middles[grid.channels[element]]] + offset,
  );
  if (grid.middles.every((middle) => anchors[middle] >= 0)) yield layoutOf(from, inPlace);
  if (anchors.every((anchor) => anchor >= 0)) yield layoutOf(from, anchors);
  yield inOrder(length, widest);
}

/** `layouts` are by stage. A ciphertext has at most `widest` places. */
export function chooseLayout(
  terms: readonly Term[],
  shape: readonly number[],
  layouts: readonly Layout[],
  widest: number,
): Layout {
  let best = { layout: inOrder(sizeOf(shape), widest), cost: Infinity };
  if (widest === 1 || terms.length === 0) return best.layout;
  for (const layout of proposals(terms, shape, layouts, widest)) {
    if (!layout) continue;
    let cost = COSTS.part * layout.parts;
    for (const { from, matrix } of terms) {
      const count = (findDiagonals(matrix, layouts[from], layout, best.cost - cost)?.length ?? Infinity) / 3;
      const folds = Math.max(0, Math.log2(layouts[from].width / layout.width));
      cost += count + COSTS.rotation * (2 * Math.sqrt(count) + folds);
    }
    if (cost < best.cost) best = { layout, cost };
  }
  return best.layout;
}
