/**
 * Adds steps to a plan, and keeps every error within its bound. A table takes the higher order if its sum is noisy. If
 * that is not enough, the term that brings the most error is refreshed, and so on until the bound holds.
 */
import type { HermiteOrder } from '../../bootstrap/hermite.ts';
import { times } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import { invariant } from '../../support/errors.ts';
import type { Table } from '../core/operations.ts';
import { FINE_RATIO } from '../core/parameters.ts';
import { type Bounds, type Estimate, MAX_SERIES } from './bounds.ts';
import { type Bootstrap, CLEAR, INPUT, type Plan, type PlannedTable, type Step, type Sum } from './plan.ts';

export interface Range {
  readonly min: number;
  readonly max: number;
}

export type RangedSum = Sum & Range;

/** An input or a value in the clear has that in the place of its ceiling. */
interface Value extends Estimate, Range {
  /** Of a product. */
  readonly sides?: readonly [RangedSum, RangedSum];
}

/** A table to plan, and how many products in a row should be able to follow it. */
export interface Wanted {
  readonly entries: readonly number[];
  readonly depth: number;
}

/** A result with less error than this is not worth a longer series. */
const CLEAN = 2 ** -11;

/** A refresh counts if it leaves at most this share of the error. */
const PROGRESS = 0.9;

/** A result may be as noisy as one refresh can undo. Up to 16 values, that refresh has the higher order. */
const limitFor = (entries: readonly number[]): number =>
  Math.max(...entries) - Math.min(...entries) < MAX_SERIES / 2 ? 2 ** -5.5 : 2 ** -7.5;

/** To a power of two. Entries that cannot occur repeat the nearest that can, so that little leaks from them. */
function padded(entries: readonly number[]): number[] {
  const size = Math.max(2, 2 ** Math.ceil(Math.log2(entries.length)));
  const middle = (size + entries.length) / 2;
  return times(size, (index) => entries[index] ?? entries[index < middle ? entries.length - 1 : 0]);
}

const alone = (value: number, { min, max }: Range): RangedSum => ({
  terms: [[value, 1]],
  constant: 0,
  min,
  max,
});

const isNibble = ({ min, max }: Range): boolean => max - min < 16;

export class Values {
  readonly list: Value[] = [];
  readonly steps: Step[] = [];
  private readonly bootstraps = new Map<string, Bootstrap & { tables: PlannedTable[] }>();
  /** For a value, one that is the same with less error, or itself if there is none. */
  private readonly better = new Map<number, number>();

  constructor(
    private readonly bounds: Bounds,
    private readonly options: Pick<Plan, 'sharesBootstraps' | 'inputUnit' | 'outputUnit'>,
  ) {}

  add(value: Value): number {
    return this.list.push(value) - 1;
  }

  /** A bound on the error of a sum in the fine form. */
  errorOf({ terms }: Sum): number {
    const { bounds, list } = this;
    let error = 0;
    const inSlots: [Estimate, number][] = [];
    for (const [number, weight] of terms) {
      const value = list[number];
      if (value.ceiling < 0) error += Math.abs(weight) * value.error;
      else if (!this.options.sharesBootstraps) inSlots.push([value, weight]);
      else error += Math.abs(weight) * bounds.inCoefficients([[value, 1]]);
    }
    return error + bounds.inCoefficients(inSlots);
  }

  /** The values of these tables on a sum that lies from 0 up. They all have as many entries. */
  lookUp(given: Sum, divisor: number, wanted: readonly Wanted[]): number[] {
    const tables = wanted.map(({ entries, depth }) => ({ entries: padded(entries), depth }));
    const size = tables[0].entries.length;
    for (
      let sum: Sum | undefined = this.inSteps(given, FINE_RATIO / (size * divisor));
      ;
      sum = this.improved(sum)
    ) {
      invariant(sum !== undefined, 'a sum stays too noisy however it is cleaned');
      const offset = this.errorOf(sum) / divisor;
      const chosen = tables.map(({ entries, depth }) => this.bestOrder(entries, depth, offset));
      if (chosen.every(([table, { error }]) => error <= limitFor(table.entries)))
        return this.record(sum, divisor, chosen);
    }
  }

  /** The same sum, such that 1 in it can be so many steps of the fine form. An input's coarser steps may not allow that. */
  private inSteps<Kind extends Sum>(sum: Kind, steps: number): Kind {
    const terms = sum.terms.map(([value, weight]) => {
      const isCoarse = this.list[value].ceiling === INPUT && (weight * steps) % this.options.inputUnit !== 0;
      return [isCoarse ? this.refresh(alone(value, this.list[value]), 0) : value, weight] as const;
    });
    return { ...sum, terms };
  }

  private bestOrder(entries: readonly number[], depth: number, offset: number): [Table, Estimate] {
    const { bounds } = this;
    const [low, high] = [1, 3].map((order): Table => ({ entries, order: order as HermiteOrder }));
    const first = bounds.lookUp(low, offset);
    if (first.error <= CLEAN || !bounds.canApply(high)) return [low, first];
    const second = bounds.lookUp(high, offset);
    // Losing a level costs a bootstrap later, which pays only if the lower order would need one too.
    const keepsDepth =
      second.ceiling >= Math.min(depth, first.ceiling) || first.error > limitFor(entries) / 16;
    return keepsDepth && second.error < PROGRESS * first.error ? [high, second] : [low, first];
  }

  private record(sum: Sum, divisor: number, chosen: readonly [Table, Estimate][]): number[] {
    const key = `${sum.terms} ${sum.constant} ${divisor} ${chosen[0][0].entries.length}`;
    const { tables } = remembered(this.bootstraps, key, () => {
      const step = { kind: 'bootstrap' as const, sum, divisor, tables: [] };
      this.steps.push(step);
      return step;
    });
    return chosen.map(([table, estimate]) => {
      const { entries, order } = table;
      const known = tables.find(
        (other) => other.order === order && other.entries.every((entry, at) => entry === entries[at]),
      );
      if (known) return known.result;
      const result = this.add({ ...estimate, min: Math.min(...entries), max: Math.max(...entries) });
      tables.push({ ...table, result });
      return result;
    });
  }

  /** The sum as one value, from a bootstrap. */
  refresh({ terms, constant, min, max }: RangedSum, depth: number): number {
    const entries = times(max - min + 1, (index) => min + index);
    return this.lookUp({ terms, constant: constant - min }, 1, [{ entries, depth }])[0];
  }

  /** The same sum with less error in one term, or undefined if none can have less. What is at hand comes first. */
  private improved<Kind extends Sum>(sum: Kind): Kind | undefined {
    const burdenOf = ([value, weight]: Sum['terms'][number]): number =>
      Math.abs(weight) * this.list[value].error;
    const noisiest = sum.terms
      .filter(([value]) => this.list[value].ceiling !== CLEAR)
      .sort((a, b) => burdenOf(b) - burdenOf(a));
    const isAtHand = ([value]: Sum['terms'][number]): boolean => (this.better.get(value) ?? value) !== value;
    const term = noisiest.find(isAtHand) ?? noisiest.find(([value]) => this.improve(value) !== value);
    if (!term) return undefined;
    return {
      ...sum,
      terms: sum.terms.map((each) => (each === term ? [this.improve(term[0]), term[1]] : each)),
    };
  }

  private improve(number: number): number {
    return remembered(this.better, number, () => {
      const value = this.list[number];
      const candidate = this.refreshed(number);
      return this.list[candidate].error <= PROGRESS * value.error ? candidate : number;
    });
  }

  /** A product that is too wide for a table is made again, from sides with less error. */
  private refreshed(number: number): number {
    const value = this.list[number];
    if (value.max - value.min < MAX_SERIES) return this.refresh(alone(number, value), 0);
    if (!value.sides) return number;
    const [left, right] = value.sides.map((side) => this.cleanerSide(side, 1));
    return this.product([left, right], 0);
  }

  private ceilingOf({ terms }: Sum): number {
    return Math.min(...terms.map(([value]) => this.list[value].ceiling));
  }

  /** A side as values in slots, each with a product to spare. */
  private ready(side: RangedSum, depth: number): RangedSum {
    if (this.ceilingOf(side) > 0) return side;
    // One value is refreshed by itself, which serves all its multiples. Otherwise the whole side is, if it is narrow.
    const isAlone = side.terms.length === 1 && isNibble(this.list[side.terms[0][0]]);
    if (isNibble(side) && !isAlone) return alone(this.withDepth(side, depth), side);
    const terms = side.terms.flatMap(([value, weight]): Sum['terms'] => {
      const own = this.list[value];
      if (own.ceiling > 0) return [[value, weight]];
      if (isNibble(own)) return [[this.withDepth(alone(value, own), depth), weight]];
      // A longer table leaves no product to spare, so the value is cut in two first.
      const entries = times(own.max - own.min + 1, (index) => own.min + index);
      const wanted = [entries.map((entry) => entry & 15), entries.map((entry) => entry >> 4)].map((part) => ({
        entries: part,
        depth,
      }));
      return this.lookUp({ terms: [[value, 1]], constant: -own.min }, 1, wanted).map((part, place) => [
        this.withDepth(alone(part, this.list[part]), depth),
        weight * 16 ** place,
      ]);
    });
    return { ...side, terms };
  }

  /** A sum of up to 16 values as one with a product to spare. A noisy one spends that on the higher order at first. */
  private withDepth(sum: RangedSum, depth: number): number {
    const value = this.refresh(sum, depth);
    return this.list[value].ceiling > 0 ? value : this.refresh(alone(value, sum), depth);
  }

  private cleanerSide(side: RangedSum, depth: number): RangedSum {
    return this.ready(alone(this.refresh(side, depth), side), depth);
  }

  /** `depth` is how many more products should be able to follow. */
  product(given: readonly [RangedSum, RangedSum], depth: number): number {
    const { bounds, list } = this;
    let sides = given.map((side) => this.ready(side, depth + 1));
    const corners = [given[0].min, given[0].max].flatMap((a) => [a * given[1].min, a * given[1].max]);
    const [min, max] = [Math.min(...corners), Math.max(...corners)];
    for (;;) {
      const estimate = bounds.product(Math.min(...sides.map((side) => this.ceilingOf(side))) - 1, (level) =>
        sides.map(({ terms, constant }) =>
          bounds.sum(
            terms.map(([value, weight]) => [list[value], weight]),
            constant,
            level,
          ),
        ),
      );
      if (estimate.error <= limitFor([min, max]) || max - min >= MAX_SERIES) {
        const result = this.add({ ...estimate, min, max, sides: [sides[0], sides[1]] });
        this.steps.push({ kind: 'product', sides: [sides[0], sides[1]], result });
        return result;
      }
      const burdens = sides.map(
        (side, which) => this.errorOf(side) * Math.max(-sides[1 - which].min, sides[1 - which].max),
      );
      const worse = Number(burdens[1] > burdens[0]);
      const cleaner = this.cleanerSide(sides[worse], depth + 1);
      invariant(
        this.errorOf(cleaner) < this.errorOf(sides[worse]),
        'a product stays too noisy however it is cleaned',
      );
      sides = sides.with(worse, cleaner);
    }
  }

  /** The sum, refreshed until its error is within the limit. */
  cleaned(given: RangedSum, limit: number): Sum {
    let sum = this.inSteps(given, this.options.outputUnit);
    for (let error = this.errorOf(sum); error > limit; ) {
      sum = alone(this.refresh(sum, 0), sum);
      const before = error;
      error = this.errorOf(sum);
      invariant(error < before, 'an output stays too noisy however it is cleaned');
    }
    return sum;
  }
}
