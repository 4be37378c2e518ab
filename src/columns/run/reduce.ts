/** Brings columns down to one row, in rounds. plan/stages.ts says which. */
import type { Shape } from '../../integer/circuit/types.ts';
import type { EncryptionKey } from '../../rlwe/core/keys.ts';
import { chunks, times } from '../../support/arrays.ts';
import { BoundedMap, remembered } from '../../support/caches.ts';
import { blocksPerRow, toNibbles } from '../core/nibbles.ts';
import { FINE_LIMBS } from '../core/parameters.ts';
import { capacityOf, type Part } from '../core/parts.ts';
import type { Plan, Sum } from '../plan/plan.ts';
import { type Batch, type First, ReductionPlan, type Stage, type Track } from '../plan/stages.ts';
import { type Term, type Total, Totals } from '../plan/totals.ts';
import { sumOf } from '../plan/weights.ts';
import type { Engine } from './engine.ts';
import type { Meter } from './meter.ts';
import { locator, type Pass, type Piece, type PieceInput, type View, viewOf } from './piece.ts';
import { copyingPlan, type Operand, Pieces } from './pieces.ts';

type FinePart = Extract<Part, { form: 'fine' }>;

/** Runs passes, which take so many bootstraps' time. */
type RunPasses = (passes: readonly Pass[], cost: number) => Promise<Part[][]>;

/** Where a finished total's blocks lie. */
interface Found {
  readonly part: Part;
  readonly start: number;
  readonly blocks: number;
}

/** What putting a term's result together takes, as a share of a bootstrap. */
const RESULT_COST = 0.1;

/** The engine keeps a plan's programs for as long as the plan, so a call that is repeated finds them. */
const placedPlans = new WeakMap<Plan, BoundedMap<string, Plan>>();
const resultPlans = new BoundedMap<string, Plan>(64);

/** Adds a part to a running sum of the same layout. That is exact, so the errors just add. */
function addInto(sum: FinePart, part: FinePart, primes: readonly number[]): void {
  for (const [index, limbs] of sum.ciphertexts.entries()) {
    for (const [number, limb] of limbs.entries()) {
      const [other, prime] = [part.ciphertexts[index][number], primes[number % FINE_LIMBS]];
      for (let place = 0; place < limb.length; place++) {
        const less = (limb[place] + other[place] - prime) | 0;
        limb[place] = less + ((less >> 31) & prime);
      }
    }
  }
}

/** Takes subtotals as they come, and runs a stage on each group as soon as it is complete. So few wait at any time. */
class Funnel {
  /** The group that is filling: its members, or for sums just their sum. Each is as many parts as it had teams. */
  private readonly waiting: Part[][] = [];
  private seen = 0;

  constructor(
    private readonly stage: Stage,
    private readonly isSum: boolean,
    private readonly isLast: boolean,
    private readonly primes: readonly number[],
  ) {}

  /** It empties `members`, so that the caller does not keep them alive. */
  async pour(members: Part[][], run: RunPasses): Promise<Part[][]> {
    const { parts, teams, work } = this.stage;
    const groups = this.fill(members);
    const lone = !this.isSum && groups.length > 0 && groups[groups.length - 1].length < parts;
    const skipping = lone ? (groups.pop() as Part[][]) : [];
    const passes = groups.flatMap((group) => this.passesOf(group));
    const results = passes.length > 0 ? await run(passes, groups.length * work.cost) : [];
    return [...chunks(results.flat(), teams.length), ...skipping];
  }

  private fill(members: Part[][]): Part[][][] {
    const groups: Part[][][] = [];
    for (const member of members.splice(0)) {
      const [sum] = this.isSum ? this.waiting : [];
      if (!sum) this.waiting.push(member);
      else
        for (const [team, part] of member.entries())
          addInto(sum[team] as FinePart, part as FinePart, this.primes);
      if (++this.seen % this.stage.parts === 0 || this.seen === this.stage.inputs)
        groups.push(this.waiting.splice(0));
    }
    return groups;
  }

  private passesOf(group: readonly Part[][]): Pass[] {
    const { windows, rows, teams } = this.stage;
    const inputs = group.flatMap((member): View[] =>
      this.isSum
        ? member.map((part) => ({ part, window: 0, windows, addsWindows: true }))
        : times(windows, (window) => member.map((part) => ({ part, window, windows }))).flat(),
    );
    return teams.map(({ plan }) => ({
      plan,
      piece: { rows, inputs },
      delivery: { outputs: [plan.outputs.length], form: this.isLast ? 'expanded' : 'fine' },
    }));
  }
}

/** Terms of one length, planned. */
export class Reducer {
  private readonly pieces: Pieces;
  private readonly plan: ReductionPlan;

  constructor(
    terms: readonly Term[],
    operands: readonly Operand[],
    /** Of each term's result. */
    private readonly shapes: readonly Shape[],
    degree: number,
  ) {
    const totals = new Totals(
      terms,
      operands.map(({ shape }) => shape),
    );
    // An operand that is not read gives only its length.
    const read = operands.map((operand, index): Operand => {
      const { what, shape, rows } = operand;
      return totals.blockCounts[index] > 0 ? operand : { what, shape, rows, nibbles: [] };
    });
    this.pieces = new Pieces(read, degree);
    this.plan = new ReductionPlan(totals, this.pieces.lengths, degree);
  }

  /** In bootstraps. */
  get cost(): number {
    return this.pieces.cost + this.plan.work.cost + RESULT_COST * this.shapes.length;
  }

  /** Gives a part of one row for each term. */
  async run(engine: Engine, rerandomizer: EncryptionKey | undefined, meter: Meter): Promise<Part[]> {
    const next = meter.inTurn(this.cost);
    const run: RunPasses = (passes, cost) => engine.run(passes, next(cost));
    const primes = engine.library.parameters.chain.primesOf({ limbs: FINE_LIMBS });
    const pieces = await this.pieces.make(engine, next(this.pieces.cost));
    const found = new Map<Total, Found>();
    for (const batch of this.plan.batches) {
      const { tracks } = batch.course;
      for (const [index, parts] of (await this.runBatch(batch, pieces, primes, run)).entries())
        locateTotals(batch, tracks[index], parts, found);
    }
    const passes = this.plan.totals.byTerm.map((totals, term): Pass => {
      const shape = this.shapes[term];
      const { sums, parts } =
        totals.length > 0
          ? copiesOf(totals.map((total) => found.get(total) as Found))
          : this.rowCounts(shape);
      const blocks = sumOf(parts, (part) => part.blocks);
      const name = `${blocks} ${sums.map(({ terms, constant }) => terms[0]?.[0] ?? `=${constant}`)}`;
      return {
        plan: remembered(resultPlans, name, () => ({ ...copyingPlan(blocks), outputs: sums })),
        piece: { rows: 1, inputs: parts.map((part) => viewOf(part)) },
        delivery: { outputs: [sums.length], form: 'expanded', rerandomizer },
      };
    });
    return (await run(passes, RESULT_COST * passes.length)).flat();
  }

  /** The number of rows in every element, as constants. */
  private rowCounts(shape: Shape): { sums: Sum[]; parts: Part[] } {
    const nibbles = toNibbles({ ...shape, lengths: [] }, [this.plan.rows], () => 'The count');
    const sums = times(blocksPerRow(shape), (block) => ({
      terms: [],
      constant: nibbles[block % nibbles.length][0],
    }));
    return { sums, parts: [] };
  }

  /** For each track, the parts that its last round gave. */
  private async runBatch(
    batch: Batch,
    pieces: readonly Piece[],
    primes: readonly number[],
    run: RunPasses,
  ): Promise<Part[][]> {
    const { tracks, atOnce, first } = batch.course;
    const funnels = tracks.map(({ stages, isSum }) =>
      stages.map((stage, index) => new Funnel(stage, isSum, index === stages.length - 1, primes)),
    );
    const firstOf = ({ rows }: Piece): First => first.get(rows < this.plan.capacity) as First;
    const results: Part[][] = [];
    for (const some of chunks(pieces, atOnce)) {
      const passes = some.map((piece) => this.firstPass(batch, firstOf(piece), piece));
      const outputs = await run(
        passes,
        sumOf(some, (piece) => firstOf(piece).work.cost),
      );
      for (const [track, own] of funnels.entries()) {
        let members = outputs.map((parts) => parts.splice(0, 1));
        for (const funnel of own) members = await funnel.pour(members, run);
        [results[track]] = members;
      }
    }
    return results;
  }

  private firstPass({ totals, places, course }: Batch, { plan }: First, { rows, inputs }: Piece): Pass {
    const {
      capacity,
      totals: { blockCounts },
    } = this.plan;
    const locate = locator(blockCounts);
    // In a product, the mask's zeros clear the value's rows past the end too.
    const cleared = new Set(
      totals
        .flatMap(({ value, mask }) => (plan.sharesBootstraps ? [value, mask] : [mask ?? value]))
        .flatMap((place) => (place === undefined ? [] : [locate(place)[0]])),
    );
    const views = inputs.map(
      (input, operand): PieceInput =>
        'part' in input && cleared.has(operand) && rows < capacityOf(rows)
          ? { ...input, keptRows: rows }
          : input,
    );
    const exists = { plain: [new Uint8Array(rows).fill(1)], isShared: false };
    const inputPlaces = [...places, sumOf(blockCounts, Number)];
    const known = remembered(placedPlans, plan, () => new BoundedMap(8));
    return {
      plan: remembered(known, `${inputPlaces}`, () => ({ ...plan, inputPlaces })),
      piece: { rows: capacity, inputs: [...views, exists] },
      delivery: { outputs: course.tracks.map(({ blocks }) => blocks), form: 'fine' },
    };
  }
}

function locateTotals(
  { totals }: Batch,
  { isSum, stages }: Track,
  parts: readonly Part[],
  found: Map<Total, Found>,
): void {
  const own = totals.filter(({ reduction }) => (reduction === 'sum') === isSum);
  let next = 0;
  for (const [team, { blocks: counts }] of stages[stages.length - 1].teams.entries()) {
    let start = 0;
    for (const blocks of counts) {
      found.set(own[next++], { part: parts[team], start, blocks });
      start += blocks;
    }
  }
}

/** The parts that hold these totals, and each of the totals' blocks as a sum on those. */
function copiesOf(totals: readonly Found[]): { sums: Sum[]; parts: Part[] } {
  const firsts = new Map<Part, number>();
  let end = 0;
  const sums = totals.flatMap(({ part, start, blocks }) => {
    const first = remembered(firsts, part, () => {
      end += part.blocks;
      return end - part.blocks;
    });
    return times(blocks, (block): Sum => ({ terms: [[first + start + block, 1]], constant: 0 }));
  });
  return { sums, parts: [...firsts.keys()] };
}
