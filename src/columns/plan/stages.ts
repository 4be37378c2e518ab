/** The rounds of all the totals of a call, for pieces of given lengths. reductions.ts has each round's plan. */
import { times } from '../../support/arrays.ts';
import { BoundedMap, remembered } from '../../support/caches.ts';
import { capacityOf, lanesOf } from '../core/parts.ts';
import type { Strategy } from './circuits.ts';
import type { Plan } from './plan.ts';
import {
  firstRound,
  maxRound,
  type Round,
  SUM_ERRORS,
  type Subtotal,
  sumRound,
  windowsOf,
} from './reductions.ts';
import { addedUp, costOfEdges, costOfSwitches, type Work, workOf } from './schedule.ts';
import { type Member, sideBySide } from './side-by-side.ts';
import { blocksOf, resultTypeOf, type Total, type Totals } from './totals.ts';
import { packed, sumOf } from './weights.ts';

/** The host holds at most this many ciphertexts in the fine form between rounds: 512 MiB. */
const MAX_HELD = 341;

/** A pass of a later round reads at most this many blocks. Each has a few values live on the device, of 1.5 MiB each. */
const MAX_PASS_BLOCKS = 128;

/** An extreme's round may take more than two windows, if it then compares at most so many pairs of blocks. */
const MAX_PAIRS = 256;
const WIDE_WINDOWS = [4, 8];

/** The totals that one plan takes through a round, and how many blocks it gives for each. */
export interface Team {
  readonly plan: Plan;
  readonly blocks: readonly number[];
}

/** A round for the `inputs` parts that are left. It takes `parts` at a time, cuts each into `windows`, and gives `rows` rows. */
export interface Stage {
  readonly inputs: number;
  readonly parts: number;
  readonly windows: number;
  readonly rows: number;
  readonly teams: readonly Team[];
  /** For each group of parts. */
  readonly work: Work;
}

/** The later rounds of a batch's sums, or of its extremes. */
export interface Track {
  readonly isSum: boolean;
  /** What the first round gives it. */
  readonly blocks: number;
  readonly stages: readonly Stage[];
  readonly work: Work;
}

export interface First extends Round {
  readonly work: Work;
}

/** All that batches have in common if they differ only in which blocks they read. */
export interface Course {
  /** For pieces that fill their capacity, and for those that do not. */
  readonly first: ReadonlyMap<boolean, First>;
  readonly tracks: readonly Track[];
  /** How many pieces can go through the first round together. */
  readonly atOnce: number;
  readonly work: Work;
}

export interface Batch {
  readonly totals: readonly Total[];
  /** For each input of the first round, its place among the operands' blocks. */
  readonly places: readonly number[];
  readonly course: Course;
}

const rounds = new BoundedMap<string, Round>(512);
const courses = new BoundedMap<string, Course>(64);

const cheapest = <T>(options: readonly T[], costOf: (option: T) => number): T =>
  options.reduce((best, option) => (costOf(option) < costOf(best) ? option : best));

export class ReductionPlan {
  readonly batches: readonly Batch[];
  /** The rows that every piece is filled up to. */
  readonly capacity: number;
  readonly rows: number;
  private readonly gapCount: number;

  constructor(
    readonly totals: Totals,
    private readonly lengths: readonly number[],
    private readonly degree: number,
  ) {
    this.capacity = capacityOf(lengths.reduce((most, rows) => Math.max(most, rows)));
    this.rows = sumOf(lengths, (rows) => rows);
    this.gapCount = lengths.filter((rows) => rows < this.capacity).length;
    this.batches = this.totals.batches(this.weightOf, MAX_HELD).map((totals) => this.batchOf(totals));
  }

  /** Of putting each term's totals in a column: a key switch for each halving down to one row, and one for each block. */
  get resultsCost(): number {
    const switchesOf = (totals: readonly Total[]): number =>
      Math.log2(this.degree) + sumOf(totals, (total) => this.lengthOf(total));
    return costOfSwitches(sumOf(this.totals.byTerm, switchesOf));
  }

  get work(): Work {
    const work = addedUp(this.batches.map(({ course }) => [course.work, 1]));
    return { ...work, cost: work.cost + this.resultsCost };
  }

  /** The blocks that a finished total needs for this many rows. Its type may have more, which are zero or its sign. */
  private lengthOf({ reduction, scalar }: Pick<Total, 'reduction' | 'scalar'>): number {
    const bits = Math.min(
      resultTypeOf(reduction, scalar).bits,
      scalar.bits + Math.ceil(Math.log2(this.rows)),
    );
    return Math.ceil(bits / 4);
  }

  /**
   * The most ciphertexts that a total has on the host. A sum has a running sum at each level of a tree of 16 parts, where
   * carries lengthen it, and one more on the way. An extreme has a part that waits at each level of a tree of 2. The least
   * weight keeps the first round of a short column small.
   */
  private readonly weightOf = (total: Total): number => {
    const [blocks, depth] = [blocksOf(total), Math.log2(this.lengths.length)];
    const held =
      total.reduction === 'sum'
        ? blocks +
          sumOf(
            times(Math.ceil(depth / 4), (level) => blocks + Math.min(blocks, 2) + 2 * level),
            Number,
          )
        : blocks * (Math.ceil(depth) + 2);
    return Math.max(2 * blocks, held / lanesOf(this.degree, this.capacity));
  };

  private batchOf(totals: readonly Total[]): Batch {
    const [places, firsts] = [[] as number[], new Map<number, number>()];
    const local = (place: number | undefined, blocks: number): number | undefined =>
      place === undefined
        ? undefined
        : remembered(firsts, place, () => places.push(...times(blocks, (block) => place + block)) - blocks);
    const own = totals.map((total) => ({
      ...total,
      value: local(total.value, blocksOf(total)),
      mask: local(total.mask, 1),
    }));
    const name = own.map(
      ({ reduction, scalar, value, mask }) => `${reduction} ${scalar.name} ${value} ${mask}`,
    );
    const { degree, capacity, lengths, gapCount, rows } = this;
    const sizes = [degree, capacity, lengths.length, gapCount, Math.ceil(Math.log2(rows))];
    const course = remembered(courses, `${name} ${sizes}`, () =>
      this.courseOf(own, places.length, `${name}`),
    );
    return { totals, places, course };
  }

  private courseOf(totals: readonly Total[], inputCount: number, name: string): Course {
    const lanes = lanesOf(this.degree, this.capacity);
    const counts = [
      [false, this.lengths.length - this.gapCount] as const,
      [true, this.gapCount] as const,
    ].filter(([, count]) => count > 0);
    const firstOf = (strategy: Strategy, hasGaps: boolean): First => {
      const fills =
        hasGaps && totals.some(({ reduction, mask }) => reduction !== 'sum' && mask === undefined);
      const round = remembered(rounds, `${strategy} ${fills} ${name}`, () =>
        firstRound(strategy, totals, inputCount, fills),
      );
      // Clearing the rows past the end takes a key switch for each bit of a row's number, at most.
      const switches = Number(lanes > 1) + (hasGaps ? Math.log2(this.capacity) : 0);
      const extra = costOfEdges(round.plan, lanes, switches);
      return { ...round, work: workOf(round.plan, lanes, this.capacity, extra) };
    };
    const strategies: Strategy[] = lanes > 1 ? ['whole', 'throughput'] : ['whole'];
    const first = new Map(
      counts.map(([hasGaps]) => {
        const options = strategies.map((strategy) => firstOf(strategy, hasGaps));
        return [hasGaps, cheapest(options, ({ work }) => work.cost)];
      }),
    );

    const variants = [...first.values()];
    let end = 0;
    const subtotalOf = (total: Total): Subtotal => {
      const start = end;
      end += blocksOf(total);
      const error = Math.max(...variants.flatMap(({ plan }) => plan.errors.slice(start, end)));
      return {
        reduction: total.reduction,
        scalar: total.scalar,
        ranges: variants[0].ranges.slice(start, end),
        error,
      };
    };
    const tracks = [true, false].flatMap((isSum): Track[] => {
      const own = totals.filter(({ reduction }) => (reduction === 'sum') === isSum);
      if (own.length === 0) return [];
      const subtotals = own.map(subtotalOf);
      const options = (isSum ? SUM_ERRORS : [0]).map((maxError) => {
        const stages = this.stagesOf(subtotals, maxError);
        // A lone part of an extreme skips its round.
        const groupsOf = ({ inputs, parts }: Stage): number =>
          (isSum ? Math.ceil : Math.floor)(inputs / parts);
        const work = addedUp(stages.map((stage) => [stage.work, groupsOf(stage)]));
        return { isSum, blocks: sumOf(own, blocksOf), stages, work };
      });
      return [cheapest(options, ({ work }) => work.cost)];
    });
    const room = (MAX_HELD - sumOf(totals, this.weightOf)) / (2 * Math.ceil(end / lanes));
    const work = addedUp([
      ...counts.map(([hasGaps, count]) => [(first.get(hasGaps) as First).work, count] as const),
      ...tracks.map((track) => [track.work, 1] as const),
    ]);
    return { first, tracks, atOnce: 2 ** Math.floor(Math.log2(Math.max(1, room))), work };
  }

  /** `maxError` is for sums. */
  private stagesOf(given: readonly Subtotal[], maxError: number): Stage[] {
    const isSum = given[0].reduction === 'sum';
    const stages: Stage[] = [];
    let [subtotals, inputs, rows] = [given, this.lengths.length, this.capacity];
    do {
      const blocks = sumOf(subtotals, ({ ranges }) => ranges.length);
      const isCheap = (count: number): boolean => (blocks * count * (count - 1)) / 2 <= MAX_PAIRS;
      const counts = isSum
        ? [Math.min(...subtotals.map((subtotal) => windowsOf(subtotal, maxError)))]
        : [2, ...WIDE_WINDOWS.filter((count) => inputs === 1 && count <= rows && isCheap(count))];
      const options = counts.flatMap((most) => {
        const windows = Math.min(rows, 2 ** Math.max(0, Math.floor(Math.log2(most / inputs))));
        const size = { inputs, parts: Math.min(inputs, most), windows, rows: rows / windows };
        const isLast = size.rows === 1 && size.parts === inputs;
        const strategies: Strategy[] = ['latency'];
        if (isLast || !isSum) strategies.push('throughput');
        if (!isSum && most === 2) strategies.push('whole');
        return strategies.map((strategy) => this.stageOf(subtotals, size, strategy, isLast));
      });
      // The cost of each halving of the rows.
      const best = cheapest(options, ({ stage }) => stage.work.cost / Math.max(1, Math.log2(stage.windows)));
      stages.push(best.stage);
      [subtotals, inputs, rows] = [best.subtotals, Math.ceil(inputs / best.stage.parts), best.stage.rows];
    } while (inputs > 1 || rows > 1);
    return stages;
  }

  private roundOf(subtotal: Subtotal, count: number, strategy: Strategy, isLast: boolean): Round {
    const { reduction, scalar, ranges, error } = subtotal;
    const name = `${strategy} ${reduction} ${scalar.name} ${error} ${count} ${isLast}`;
    if (reduction !== 'sum')
      return remembered(rounds, name, () => maxRound(strategy, subtotal, count, isLast));
    const length = this.lengthOf(subtotal);
    return remembered(rounds, `${name} ${length} ${ranges.map(({ min, max }) => [min, max])}`, () =>
      sumRound(strategy, subtotal, count, length, isLast),
    );
  }

  /** A pass's inputs are all the subtotals, one after another: once for sums, and for extremes once for each window. */
  private stageOf(
    before: readonly Subtotal[],
    size: Omit<Stage, 'teams' | 'work'>,
    strategy: Strategy,
    isLast: boolean,
  ): { stage: Stage; subtotals: Subtotal[] } {
    const [isSum, count] = [before[0].reduction === 'sum', size.parts * size.windows];
    const lanes = lanesOf(this.degree, size.rows);
    const own = before.map((subtotal) => this.roundOf(subtotal, count, strategy, isLast));
    const all = sumOf(before, ({ ranges }) => ranges.length);
    let end = 0;
    const members = own.map(({ plan }, index): Member => {
      const [start, { length }] = [end, before[index].ranges];
      end += length;
      return [plan, (place) => Math.floor(place / length) * all + start + (place % length)];
    });
    const teams = packed(members, ([plan]) => plan.inputPlaces.length, MAX_PASS_BLOCKS).map((some) => ({
      plan: sideBySide(some, strategy !== 'whole' && lanes > 1),
      blocks: some.map(([plan]) => plan.outputs.length),
    }));
    const switches = Number(lanes > 1) + (isSum ? Math.log2(size.windows) : 0);
    const work = addedUp(
      teams.map(({ plan }) => [workOf(plan, lanes, size.rows, costOfEdges(plan, lanes, switches)), 1]),
    );
    const isSkipped = !isSum && size.inputs % size.parts > 0;
    const subtotals = before.map((subtotal, index) => {
      const { ranges, plan } = own[index];
      return { ...subtotal, ranges, error: Math.max(...plan.errors, isSkipped ? subtotal.error : 0) };
    });
    return { stage: { ...size, teams, work }, subtotals };
  }
}
