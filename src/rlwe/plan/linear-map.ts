/**
 * Any linear map between vectors, by its diagonals: rotations, slices and products with a matrix. A diagonal is one
 * move of an input, times weights. Its move is cut into a baby step and a giant step. Baby steps are made once for
 * each input, and giant steps once for each sum of products (Halevi and Shoup, 2018).
 */
import { times } from '../../support/arrays.ts';
import { inverseMove, slotAfter } from '../core/galois.ts';
import { gathered, type Layout } from './layout.ts';
import type { Vector } from './numbers.ts';
import type { Plain, PlainValues, SlotGraph, Slots } from './slot-graph.ts';

export interface LinearMap {
  readonly from: Layout;
  readonly to: Layout;
  /** Calls `visit` for each weight that may not be zero. */
  eachEntry(visit: (row: number, column: number) => void): void;
  /** Where among `weights` an entry's is; undefined for zero. */
  indexOf(row: number, column: number): number | undefined;
  weights(values: PlainValues): Vector;
  readonly magnitude: number;
  readonly isConstant: boolean;
  /** Whether all entries are 1. */
  readonly isSelection: boolean;
}

interface Diagonal {
  readonly fromPart: number;
  readonly toPart: number;
  readonly move: number;
  entries: number;
}

/** Baby steps share their input's digits, and so cost about this share of a giant step. */
const BABY_STEP_COST = 0.6;

function findDiagonals({ degree }: SlotGraph, map: LinearMap): Diagonal[] {
  const { from, to } = map;
  const shorter = Math.min(from.period, to.period);
  const diagonals = new Map<number, Diagonal>();
  map.eachEntry((row, column) => {
    const [fromPart, toPart] = [Math.floor(column / from.period), Math.floor(row / to.period)];
    const move = slotAfter(column % from.period, inverseMove(row % to.period, degree), degree) % shorter;
    const key = (toPart * from.parts + fromPart) * shorter + move;
    const known = diagonals.get(key);
    if (known) known.entries++;
    else diagonals.set(key, { fromPart, toPart, move, entries: 1 });
  });
  return [...diagonals.values()];
}

/** Baby steps are the moves modulo this. */
function chooseStride(diagonals: readonly Diagonal[], columns: number): number {
  const distinct = (key: (diagonal: Diagonal) => [part: number, step: number]): number =>
    new Set(
      diagonals
        .map(key)
        .filter(([, step]) => step !== 0)
        .map(String),
    ).size;
  const costs = times(Math.log2(columns) + 1, (log) => {
    const babies = distinct(({ fromPart, move }) => [fromPart, move % 2 ** log]);
    return BABY_STEP_COST * babies + distinct(({ toPart, move }) => [toPart, move - (move % 2 ** log)]);
  });
  return 2 ** costs.indexOf(Math.min(...costs));
}

/** A diagonal's weights, moved back by its giant step. */
function plainOf(
  { degree }: SlotGraph,
  map: LinearMap,
  { fromPart, toPart, move }: Diagonal,
  giant: number,
): Plain {
  const { from, to, magnitude, isConstant } = map;
  const period = Math.max(from.period, to.period);
  const indexOf = (early: number): number | undefined => {
    const slot = slotAfter(early, inverseMove(giant, degree), degree);
    const row = toPart * to.period + (slot % to.period);
    const column = fromPart * from.period + (slotAfter(slot, move, degree) % from.period);
    return row < to.length && column < from.length ? map.indexOf(row, column) : undefined;
  };
  return { period, magnitude, isConstant, slots: (values) => gathered(map.weights(values), period, indexOf) };
}

/** The padding of the result is zero, whatever that of the input was. */
export function applyLinearMap(graph: SlotGraph, map: LinearMap, parts: readonly Slots[]): Slots[] {
  const { from, to } = map;
  const diagonals = findDiagonals(graph, map);
  const stride = chooseStride(diagonals, graph.degree / 2);
  const groups = times(to.parts, () => new Map<number, Diagonal[]>());
  for (const diagonal of diagonals) {
    const giant = diagonal.move - (diagonal.move % stride);
    const group = groups[diagonal.toPart].get(giant) ?? [];
    groups[diagonal.toPart].set(giant, group);
    group.push(diagonal);
  }

  return groups.map((byGiant) => {
    const sums = [...byGiant].map(([giant, group]) => {
      const [first] = group;
      const needsNoWeights = map.isSelection && first.entries === Math.max(from.period, to.period);
      if (needsNoWeights) return graph.move(parts[first.fromPart], first.move);
      const terms = group.map(
        (diagonal) =>
          [
            graph.move(parts[diagonal.fromPart], diagonal.move - giant),
            plainOf(graph, map, diagonal, giant),
          ] as const,
      );
      return graph.move(graph.plainProducts(terms), giant);
    });
    return sums.length === 0
      ? graph.combine([[parts[0], 0n]])
      : graph.fold(graph.sum(sums), from.period, to.period);
  });
}
