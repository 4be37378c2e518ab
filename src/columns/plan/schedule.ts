/** Puts a plan's steps in waves. A wave is one product, or one bootstrap with a look-up in each of its lanes. */
import { seriesLength } from '../../bootstrap/hermite.ts';
import { remembered } from '../../support/caches.ts';
import type { Table } from '../core/operations.ts';
import { type Bootstrap, type Plan, type Product, resultsOf, sumsOf } from './plan.ts';
import { sumOf } from './weights.ts';

export type Wave = Product | { readonly kind: 'bootstraps'; readonly lanes: readonly Bootstrap[] };

export interface Schedule {
  readonly waves: readonly Wave[];
  /** By value: how many waves have run once it is known. */
  readonly readyAfter: Int32Array;
  /** An estimate of the time that all the waves take, in bootstraps with one table. */
  readonly cost: number;
}

/** By this many, parting the lanes takes as long as the bootstrap that they share. */
const MAX_LANES = 256;

/** Shares of a bootstrap's time, which are much the same on every device. */
const COST = { front: 0.8, coefficient: 0.006, toCoefficients: 0.08, product: 0.03, lane: 0.004 };

export const nameOfTable = ({ entries, order }: Table): string => `${entries} ${order}`;

export const stepsOf = (wave: Wave): readonly (Bootstrap | Product)[] =>
  wave.kind === 'product' ? [wave] : wave.lanes;

export function costOf(wave: Wave, { sharesBootstraps }: Plan): number {
  if (wave.kind === 'product') return COST.product;
  const all = wave.lanes.flatMap(({ tables }) => tables);
  const distinct = [...new Map(all.map((table) => [nameOfTable(table), table])).values()];
  const series = distinct.reduce((sum, { entries, order }) => sum + seriesLength(entries.length, order), 0);
  const back = sharesBootstraps
    ? distinct.length * COST.toCoefficients + all.length * COST.lane
    : COST.toCoefficients;
  return COST.front + series * COST.coefficient + back;
}

/** Each look-up joins the earliest wave that has room and follows all that it depends on. */
function makeSchedule(plan: Plan, width: number): Schedule {
  const readyAfter = new Int32Array(plan.levels.length);
  const members: (Bootstrap | Product)[][] = [];
  // For a wave that is full, a later one at which to go on looking.
  const skipTo: number[] = [];
  for (const step of plan.steps) {
    let earliest = width > 1 ? 0 : members.length;
    for (const { terms } of sumsOf(step))
      for (const [value] of terms) earliest = Math.max(earliest, readyAfter[value]);
    let wave = earliest;
    while (members[wave]?.length === width) wave = skipTo[wave] ?? wave + 1;
    if (wave > earliest) skipTo[earliest] = wave;
    members[wave] ??= [];
    members[wave].push(step);
    for (const result of resultsOf(step)) readyAfter[result] = wave + 1;
  }
  // Lanes with the same tables lie together, so that few key switches part them from the rest.
  const keyOf = ({ tables }: Bootstrap): string => tables.map(nameOfTable).join();
  const waves = members.map((steps): Wave => {
    if (steps[0].kind === 'product') return steps[0];
    const alike = new Map<string, Bootstrap[]>();
    for (const step of steps as Bootstrap[])
      remembered(alike, steps.length > 1 ? keyOf(step) : '', () => []).push(step);
    return { kind: 'bootstraps', lanes: [...alike.values()].flat() };
  });
  return { waves, readyAfter, cost: waves.reduce((sum, wave) => sum + costOf(wave, plan), 0) };
}

const schedules = new WeakMap<Plan, Map<number, Schedule>>();

export function scheduleOf(plan: Plan, lanes: number): Schedule {
  const width = plan.sharesBootstraps ? Math.min(lanes, MAX_LANES) : 1;
  return remembered(
    remembered(schedules, plan, () => new Map()),
    width,
    () => makeSchedule(plan, width),
  );
}

/** `lookups` counts those of every row, and `cost` is in bootstraps' time. */
export interface Work {
  readonly lookups: number;
  readonly bootstraps: number;
  readonly products: number;
  readonly cost: number;
}

/** Of a plan on one piece. `extra` is added to the cost. */
export function workOf(plan: Plan, lanes: number, rows: number, extra = 0): Work {
  const { waves, cost } = scheduleOf(plan, lanes);
  const products = waves.filter(({ kind }) => kind === 'product').length;
  return {
    lookups: rows * (plan.steps.length - products),
    bootstraps: waves.length - products,
    products,
    cost: cost + extra,
  };
}

/** Of each piece of work, done so many times. */
export function addedUp(all: readonly (readonly [work: Work, count: number])[]): Work {
  const total = (field: keyof Work): number => sumOf(all, ([work, count]) => count * work[field]);
  return {
    lookups: total('lookups'),
    bootstraps: total('bootstraps'),
    products: total('products'),
    cost: total('cost'),
  };
}

/** Of key switches in the fine form. */
export const costOfSwitches = (count: number): number => count * COST.lane;

/**
 * What a schedule leaves out, and a plan with little between its inputs and its outputs feels: `switches` key switches for
 * each input, and for results in slots the way back to coefficients and into a lane.
 */
export function costOfEdges(plan: Plan, lanes: number, switches: number): number {
  const { inputPlaces, outputs, steps, sharesBootstraps } = plan;
  const ofInputs = costOfSwitches(inputPlaces.length * switches);
  if (sharesBootstraps) return ofInputs;
  // Each bootstrap's cost has one way back in it.
  const further = Math.max(0, outputs.length - steps.filter(({ kind }) => kind === 'bootstrap').length);
  return ofInputs + further * COST.toCoefficients + costOfSwitches(outputs.length * Math.log2(lanes));
}
