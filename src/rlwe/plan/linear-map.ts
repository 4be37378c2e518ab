/**
 * Any linear map between vectors, by its diagonals: rotations, slices and products with a matrix. A diagonal is one
 * rotation of an input, times weights. The rotation is cut into a baby step and a giant step. Baby steps are made once
 * for each input, and giant steps once for each sum of products (Halevi and Shoup, 2018).
 */

import { times } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import { inverseGaloisIndex, slotAfter } from '../algebra/galois.ts';
import { isZero, type Numeric, type Vector } from '../circuit/semantics/numbers.ts';
import { gathered, type Layout } from './layout.ts';
import type { Plain, PlainValues, SlotGraph, Slots } from './slot-graph.ts';

export interface LinearMap {
  readonly from: Layout;
  readonly to: Layout;
  /** Calls `visit` for the weights that may not be zero, in runs that go down and to the right from an entry. */
  eachRun(visit: (row: number, column: number, length: number) => void): void;
  /** Where among `weights` an entry's is; undefined for zero. */
  indexOf(row: number, column: number): number | undefined;
  weights(values: PlainValues): Vector;
  readonly magnitude: number;
  /** The plain inputs that the weights depend on. */
  readonly inputs: readonly number[];
  /** Whether all entries are 1. */
  readonly isSelection: boolean;
}

interface Diagonal {
  readonly fromPart: number;
  readonly toPart: number;
  readonly galoisIndex: number;
  entries: number;
}

/** Baby steps share their input's digits, and so cost about this share of a giant step. */
export const BABY_STEP_COST = 0.6;

export function findDiagonals(graph: SlotGraph, map: LinearMap): Diagonal[] {
  const { degree } = graph;
  const { from, to } = map;
  const shorter = Math.min(from.period, to.period);
  const diagonals = new Map<number, Diagonal>();
  const addRun = (row: number, column: number, entries: number): void => {
    const fromPart = Math.floor(column / from.period);
    const toPart = Math.floor(row / to.period);
    const galoisIndex =
      slotAfter(column % from.period, inverseGaloisIndex(row % to.period, degree), degree) % shorter;
    const key = (toPart * from.parts + fromPart) * shorter + galoisIndex;
    const known = diagonals.get(key);
    if (known) {
      known.entries += entries;
      return;
    }
    graph.spend('diagonals in its matrices and rotations');
    diagonals.set(key, { fromPart, toPart, galoisIndex, entries });
  };
  // A run stays on one diagonal until either side comes to the end of a part, or of a row of slots.
  const [rowSpan, columnSpan] = [to, from].map(({ period }) => Math.min(period, degree / 2));
  map.eachRun((firstRow, firstColumn, length) => {
    for (let done = 0; done < length; ) {
      const row = firstRow + done;
      const column = firstColumn + done;
      const entries = Math.min(length - done, rowSpan - (row % rowSpan), columnSpan - (column % columnSpan));
      addRun(row, column, entries);
      done += entries;
    }
  });
  return [...diagonals.values()];
}

/** The baby step of a diagonal is its rotation modulo this. */
function chooseStride(diagonals: readonly Diagonal[], degree: number): number {
  const costs = times(Math.log2(degree), (log) => {
    const [babies, giants] = [new Set<number>(), new Set<number>()];
    for (const { fromPart, toPart, galoisIndex } of diagonals) {
      const baby = galoisIndex % 2 ** log;
      if (baby > 0) babies.add(fromPart * degree + baby);
      if (galoisIndex > baby) giants.add(toPart * degree + galoisIndex - baby);
    }
    return BABY_STEP_COST * babies.size + giants.size;
  });
  return 2 ** costs.indexOf(Math.min(...costs));
}

/** A diagonal's weights, rotated back by its giant step. */
function plainOf(
  { degree }: SlotGraph,
  map: LinearMap,
  { fromPart, toPart, galoisIndex }: Diagonal,
  giant: number,
): Plain {
  const { from, to, magnitude, inputs } = map;
  const period = Math.max(from.period, to.period);
  const indexOf = (early: number): number | undefined => {
    const slot = slotAfter(early, inverseGaloisIndex(giant, degree), degree);
    const row = toPart * to.period + (slot % to.period);
    const column = fromPart * from.period + (slotAfter(slot, galoisIndex, degree) % from.period);
    return row < to.length && column < from.length ? map.indexOf(row, column) : undefined;
  };
  return { period, magnitude, inputs, slots: (values) => gathered(map.weights(values), period, indexOf) };
}

/** The padding of the result is zero, whatever that of the input was. A part that is all zeros is undefined. */
export function applyLinearMap(
  graph: SlotGraph,
  map: LinearMap,
  diagonals: readonly Diagonal[],
  parts: readonly Slots[],
): (Slots | undefined)[] {
  const { from, to } = map;
  const stride = chooseStride(diagonals, graph.degree);
  const groups = times(to.parts, () => new Map<number, Diagonal[]>());
  for (const diagonal of diagonals) {
    const giant = diagonal.galoisIndex - (diagonal.galoisIndex % stride);
    remembered(groups[diagonal.toPart], giant, () => []).push(diagonal);
  }

  return groups.map((byGiant) => {
    const sums = [...byGiant].map(([giant, group]) => {
      const [first] = group;
      const needsNoWeights = map.isSelection && first.entries === Math.max(from.period, to.period);
      if (needsNoWeights) return graph.rotate(parts[first.fromPart], first.galoisIndex);
      const terms = group.map(
        (diagonal) =>
          [
            graph.rotate(parts[diagonal.fromPart], diagonal.galoisIndex - giant),
            plainOf(graph, map, diagonal, giant),
          ] as const,
      );
      return graph.rotate(graph.plainProducts(terms), giant);
    });
    return sums.length === 0 ? undefined : graph.fold(graph.sum(sums), from.period, to.period);
  });
}

/** Element i is element i + shift, counted round the end. `one` is the number 1 in the scheme's kind. */
export function selectionMap(from: Layout, to: Layout, shift: number, one: Numeric): LinearMap {
  const beforeEnd = Math.min(to.length, from.length - shift);
  return {
    from,
    to,
    magnitude: 1,
    inputs: [],
    isSelection: true,
    weights: () => ({ length: 1, re: [one] }),
    indexOf: (row, column) => (column === (row + shift) % from.length ? 0 : undefined),
    eachRun(visit) {
      visit(0, shift, beforeEnd);
      visit(beforeEnd, 0, to.length - beforeEnd);
    },
  };
}

/** The input's elements, from `offset` on, and zeros elsewhere. */
export function placementMap(from: Layout, to: Layout, offset: number, one: Numeric): LinearMap {
  return {
    ...selectionMap(from, to, 0, one),
    indexOf: (row, column) => (row === column + offset ? 0 : undefined),
    eachRun: (visit) => visit(offset, 0, from.length),
  };
}

/** `constant` has the entries, if they are the same in every run. Its zeros then cost nothing. */
export function matrixMap(
  from: Layout,
  to: Layout,
  matrix: Pick<LinearMap, 'weights' | 'magnitude' | 'inputs'>,
  constant?: Vector,
): LinearMap {
  const [rows, columns] = [to.length, from.length];
  const everyDiagonal: LinearMap['eachRun'] = (visit) => {
    for (let column = 0; column < columns; column++) visit(0, column, Math.min(rows, columns - column));
    for (let row = 1; row < rows; row++) visit(row, 0, Math.min(rows - row, columns));
  };
  return {
    ...matrix,
    from,
    to,
    isSelection: false,
    indexOf: (row, column) => row * columns + column,
    eachRun(visit) {
      if (!constant || constant.im) return everyDiagonal(visit);
      for (const [index, entry] of constant.re.entries()) {
        if (!isZero(entry)) visit(Math.floor(index / columns), index % columns, 1);
      }
    },
  };
}
