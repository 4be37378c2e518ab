/**
 * Cuts a schedule into segments, each of which becomes a program. That bounds a program's size whatever the circuit's.
 * Values that later segments need wait on the host. An output's ciphertext leaves as soon as its blocks are known.
 */
import { times } from '../../support/arrays.ts';
import { type Plan, resultsOf, type Sum, sumsOf } from '../plan/plan.ts';
import { costOf, scheduleOf, stepsOf, type Wave } from '../plan/schedule.ts';
import type { Layout } from './piece.ts';

/** Ciphertext number `index` of an output, with the sum for each of its lanes. */
export interface Finish {
  readonly kind: 'finish';
  readonly output: number;
  readonly index: number;
  readonly sums: readonly Sum[];
}

export interface Segment {
  readonly items: readonly (Wave | Finish)[];
  /** The values that it makes for later segments, and those of earlier ones that it is the last to need. */
  readonly keeps: readonly number[];
  readonly releases: readonly number[];
  /** In bootstraps. */
  readonly cost: number;
}

/** A segment ends at this size: the launches of a bootstrap count 8, and each further value 1. */
const MAX_SIZE = 1600;

/** As a share of a bootstrap. */
const FINISH_COST = 0.02;

const sumsIn = (item: Wave | Finish): readonly Sum[] =>
  item.kind === 'finish' ? item.sums : stepsOf(item).flatMap(sumsOf);

export function segmentsOf(plan: Plan, { lanes, outputLanes, outputs }: Layout): Segment[] {
  const { waves, readyAfter } = scheduleOf(plan, lanes);
  const finishes = times(waves.length + 1, (): Finish[] => []);
  let first = 0;
  for (const [output, blocks] of outputs.entries()) {
    for (let index = 0; index * outputLanes < blocks; index++) {
      const sums = plan.outputs.slice(
        first + index * outputLanes,
        first + Math.min(blocks, (index + 1) * outputLanes),
      );
      const after = sums
        .flatMap(({ terms }) => terms)
        .reduce((most, [value]) => Math.max(most, readyAfter[value]), 0);
      finishes[after].push({ kind: 'finish', output, index, sums });
    }
    first += blocks;
  }

  const segments: { items: (Wave | Finish)[]; keeps: number[]; releases: number[]; cost: number }[] = [];
  const [madeIn, lastUsedIn] = times(2, () => new Int32Array(plan.levels.length).fill(-1));
  let size = MAX_SIZE;
  for (const item of finishes.flatMap((own, wave) => [...own, ...waves.slice(wave, wave + 1)])) {
    if (size >= MAX_SIZE) [size] = [0, segments.push({ items: [], keeps: [], releases: [], cost: 0 })];
    const number = segments.length - 1;
    const results = item.kind === 'finish' ? [] : stepsOf(item).flatMap(resultsOf);
    for (const { terms } of sumsIn(item)) for (const [value] of terms) lastUsedIn[value] = number;
    for (const result of results) madeIn[result] = number;
    segments[number].items.push(item);
    segments[number].cost += item.kind === 'finish' ? FINISH_COST * item.sums.length : costOf(item, plan);
    size += item.kind === 'finish' ? item.sums.length : results.length + (item.kind === 'product' ? 0 : 7);
  }
  for (const [value, made] of madeIn.entries()) {
    if (made < 0 || lastUsedIn[value] <= made) continue;
    segments[made].keeps.push(value);
    segments[lastUsedIn[value]].releases.push(value);
  }
  return segments;
}
