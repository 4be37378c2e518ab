/** Brings columns down to one row, in rounds. plan/stages.ts says which. */
import type { Crew } from '../../circuit/team/crew.ts';
import type { Shape } from '../../integer/circuit/types.ts';
import type { EncryptionKey } from '../../rlwe/core/keys.ts';
import { chunks } from '../../support/arrays.ts';
import { BoundedMap, remembered } from '../../support/caches.ts';
import { FINE_LIMBS } from '../core/parameters.ts';
import { capacityOf, type Part } from '../core/parts.ts';
import type { Plan } from '../plan/plan.ts';
import { type Batch, type First, ReductionPlan } from '../plan/stages.ts';
import { type Term, Totals } from '../plan/totals.ts';
import { sumOf } from '../plan/weights.ts';
import type { Engine } from './engine.ts';
import { Funnel, type RunPasses } from './funnel.ts';
import type { Meter } from './meter.ts';
import { runPasses } from './passes.ts';
import { locator, type Pass, type Piece, type PieceInput } from './piece.ts';
import { type Operand, Pieces } from './pieces.ts';
import { Results } from './results.ts';

/** A first round's plan on the blocks of one batch. It is kept, so that a call that is repeated finds its programs. */
const placedPlans = new WeakMap<Plan, BoundedMap<string, Plan>>();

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
    return this.pieces.cost + this.plan.work.cost;
  }

  /** Gives a part of one row for each term. */
  async run(crew: Crew<Engine>, rerandomizer: EncryptionKey | undefined, meter: Meter): Promise<Part[]> {
    const next = meter.inTurn(this.cost);
    const run: RunPasses = (passes, cost) => runPasses(crew, passes, next(cost));
    const { able } = crew;
    const primes = able[0].kit.library.parameters.chain.primesOf({ limbs: FINE_LIMBS });
    const pieces = await this.pieces.make(crew, next(this.pieces.cost));
    const { batches, totals, rows, resultsCost } = this.plan;
    const results = new Results(rerandomizer);
    for (const batch of batches)
      results.add(batch, await this.runBatch(batch, pieces, primes, run, able.length));
    const passes = totals.byTerm.map((own, term) =>
      own.length > 0 ? results.passFor(own) : results.passForCount(this.shapes[term], rows),
    );
    return (await run(passes, resultsCost)).flat();
  }

  /** For each track, the parts that its last round gave. */
  private async runBatch(
    batch: Batch,
    pieces: readonly Piece[],
    primes: readonly number[],
    run: RunPasses,
    devices: number,
  ): Promise<Part[][]> {
    const { tracks, atOnce, first } = batch.course;
    const funnels = tracks.map(({ stages, isSum }) =>
      stages.map((stage, index) => new Funnel(stage, isSum, index === stages.length - 1, primes)),
    );
    const firstOf = ({ rows }: Piece): First => first.get(rows < this.plan.capacity) as First;
    const results: Part[][] = [];
    for (const some of chunks(pieces, atOnce * devices)) {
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
