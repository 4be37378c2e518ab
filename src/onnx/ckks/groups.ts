/** The largest of a group, its place and its softmax, from matrices, functions and products. */
import { times } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import type { Groups, Term } from '../network/network.ts';
import { fromRows } from '../network/sparse.ts';
import type { StageWriter } from './stages.ts';

/** A row of an affine stage: elements of earlier stages, with their weights. */
type Row = readonly (readonly [stage: number, element: number, weight: number])[];

/** What the approximate maximum of a softmax's operands may fall short by. */
const SHORTFALL = 0.75;

export const powerOfTwoFrom = (size: number): number => 2 ** Math.ceil(Math.log2(size));

const negated = (row: Row): Row => row.map(([stage, element, weight]) => [stage, element, -weight]);

export function affineOf(
  writer: StageWriter,
  rows: readonly Row[],
  shape: readonly number[] = [rows.length],
  bias?: Float64Array,
): number {
  const counts = new Map<number, { entries: number }>();
  for (const row of rows)
    for (const [stage] of row) remembered(counts, stage, () => ({ entries: 0 })).entries++;
  const terms = [...counts].map(
    ([from, { entries }]): Term => ({
      from,
      matrix: fromRows(rows.length, writer.lengthOf(from), entries, (index, matrix) => {
        for (const [stage, element, weight] of rows[index]) if (stage === from) matrix.add(element, weight);
      }),
    }),
  );
  return writer.affine(terms, shape, bias);
}

/** By place in the group, and then by group. */
function membersOf(from: number, { size, elements }: Groups): Row[][] {
  return times(size, (place) =>
    times(elements.length / size, (group) => [[from, elements[group * size + place], 1]]),
  );
}

/** A tournament of max(a, b) = b + relu(a - b), in which each round is one layer. A row with nothing in it is zero. */
function winnersOf(writer: StageWriter, entrants: readonly Row[][], shape: readonly number[]): Row[] {
  let members = entrants;
  while (members.length > 1) {
    const given = members;
    const pairs = given.length >> 1;
    const differences = times(pairs, (pair) =>
      given[2 * pair].map((row, group) => [...row, ...negated(given[2 * pair + 1][group])]),
    );
    const [first = 1, ...rest] = shape;
    const excess = writer.curve(affineOf(writer, differences.flat(), [pairs * first, ...rest]), {
      name: 'relu',
    });
    const winners = times(pairs, (pair) =>
      given[2 * pair + 1].map((row, group, { length }): Row => [...row, [excess, pair * length + group, 1]]),
    );
    members = [...winners, ...given.slice(2 * pairs)];
  }
  return members[0];
}

/** `withZero` takes in a ReLU before the pooling, which is then a round at most, and of few elements. */
export function maximum(
  writer: StageWriter,
  from: number,
  groups: Groups,
  shape: readonly number[],
  withZero: boolean,
): number {
  const members = membersOf(from, groups);
  if (withZero) members.push(members[0].map(() => []));
  return affineOf(writer, winnersOf(writer, members, shape), shape);
}

/** Taking the largest away first keeps the sum within [1, size]. A softmax is the same whatever is taken, so it need not be exact. */
export function softmax(writer: StageWriter, from: number, groups: Groups): number {
  const { size, elements } = groups;
  const [{ shape }, count] = [writer.stages[from], elements.length / size];
  const groupOf = new Int32Array(elements.length);
  for (const [index, element] of elements.entries()) groupOf[element] = Math.floor(index / size);
  const largest = maximum(writer, from, groups, [count], false);
  const shifted = Array.from(
    groupOf,
    (group, element): Row => [
      [from, element, 1],
      [largest, group, -1],
    ],
  );
  const powers = writer.curve(writer.within(affineOf(writer, shifted, shape), -Infinity, SHORTFALL), {
    name: 'exp',
  });
  const sums = times(count, (group) =>
    times(size, (place) => [powers, elements[group * size + place], 1] as const),
  );
  const inverses = writer.curve(
    writer.within(affineOf(writer, sums), Math.exp(-SHORTFALL), size * Math.exp(SHORTFALL)),
    { name: 'power', exponent: -1 },
  );
  const spread = Array.from(groupOf, (group): Row => [[inverses, group, 1]]);
  return writer.product(powers, affineOf(writer, spread, shape));
}

/**
 * A flag for each member of each group, end to end: whether it beats every other. All pairs are compared at once. Of
 * members that nearly tie, the larger gets the larger share of the 1.
 */
export function winnerFlags(writer: StageWriter, from: number, { size, elements }: Groups): Row[] {
  const pairOf = (group: number, a: number, b: number): number =>
    (group * size * (size - 1) + b * (b - 1)) / 2 + a;
  const differences = times(elements.length, (member) =>
    times(
      member % size,
      (a): Row => [
        [from, elements[member - (member % size) + a], 1],
        [from, elements[member], -1],
      ],
    ),
  );
  const beats = writer.curve(affineOf(writer, differences.flat()), { name: 'step' });

  // A row for each opponent and a column for each member, padded with ones to powers of two.
  const [opponents, columns] = [powerOfTwoFrom(size - 1), powerOfTwoFrom(elements.length)];
  const bias = new Float64Array(opponents * columns).fill(1);
  const outcomes = times(bias.length, (index): Row => {
    const [opponent, member] = [Math.floor(index / columns), index % columns];
    const [group, own] = [Math.floor(member / size), member % size];
    if (member >= elements.length || opponent >= size - 1) return [];
    if (opponent < own) return [[beats, pairOf(group, opponent, own), -1]];
    bias[index] = 0;
    return [[beats, pairOf(group, own, opponent + 1), 1]];
  });
  let wins = writer.flags(affineOf(writer, outcomes, [bias.length], bias));
  for (let shift = bias.length / 2; shift >= columns; shift /= 2) {
    const rotated = times(bias.length, (index): Row => [[wins, (index + shift) % bias.length, 1]]);
    wins = writer.product(wins, writer.flags(affineOf(writer, rotated), shift));
  }
  return times(elements.length, (member) => [[wins, member, 1]]);
}

export function placeOfWinner(
  writer: StageWriter,
  from: number,
  groups: Groups,
  shape: readonly number[],
): number {
  const { size, elements } = groups;
  const flags = size > 1 ? winnerFlags(writer, from, groups) : [];
  const places = times(elements.length / size, (group) =>
    flags
      .slice(group * size, (group + 1) * size)
      .map(([[stage, member]], place) => [stage, member, place] as const),
  );
  return affineOf(writer, places, shape);
}
