/** The programs of one plan for one layout, each linked when it is first needed. */
import type { Backend } from '../../device/backend.ts';
import { isOutOfMemory } from '../../rlwe/program/lasting.ts';
import type { Program } from '../../rlwe/program/program.ts';
import { type Tuning, tuningFor } from '../../rlwe/program/tuning.ts';
import { BoundedMap } from '../../support/caches.ts';
import { runInSlices, type Task } from '../../support/tasks.ts';
import type { Plan } from '../plan/plan.ts';
import { Compiler } from './compile.ts';
import type { Layout, Running } from './piece.ts';
import type { Library } from './routines.ts';
import { type Segment, segmentsOf } from './segments.ts';

/** So many bootstraps together fill a GPU, and read each key once. They are of several pieces, or else of one. */
export const GPU_BOOTSTRAPS = 4;

/** About the limbs of the pool that one bootstrap takes on a GPU. */
const BOOTSTRAP_LIMBS = 750;

/** A plan with more segments links them anew for each few pieces, which takes a small share of their time. */
const KEPT_SEGMENTS = 16;

export function tuningOf(backend: Backend): Tuning {
  const usual = tuningFor(backend);
  if (backend.target.style === 'cpu') return usual;
  return { ...usual, rows: GPU_BOOTSTRAPS, launchElements: Infinity, poolBytes: Infinity };
}

export class Programs {
  readonly segments: readonly Segment[];
  private readonly linked = new BoundedMap<string, Program<Running>>(2 * KEPT_SEGMENTS);

  constructor(
    private readonly library: Library,
    readonly plan: Plan,
    readonly layout: Layout,
  ) {
    this.segments = segmentsOf(plan, layout);
  }

  /** In bootstraps, for one piece. */
  get cost(): number {
    return this.segments.reduce((sum, { cost }) => sum + cost, 0);
  }

  /** Refuses a device with too little memory for the first segments, which for all but huge plans are all. */
  async demand(pieces: readonly Running[], signal?: AbortSignal): Promise<void> {
    for (let number = 0; number < Math.min(this.segments.length, KEPT_SEGMENTS); number++)
      await this.get(number, pieces, signal);
  }

  /** With few pieces, a GPU runs a piece's independent bootstraps together, if it has the memory. */
  async get(number: number, pieces: readonly Running[], signal?: AbortSignal): Promise<Program<Running>> {
    const { runner } = this.library;
    const isGpu = runner.backend.target.style === 'gpu';
    for (let together = isGpu ? Math.ceil(GPU_BOOTSTRAPS / pieces.length) : 1; ; together = 1) {
      const name = `${number} ${together}`;
      const program = this.linked.get(name) ?? (await runInSlices(this.link(number, together), signal));
      this.linked.set(name, program);
      try {
        await runner.demand(program, pieces[0]);
        return program;
      } catch (error) {
        if (together === 1 || !isOutOfMemory(error)) throw error;
      }
    }
  }

  private *link(number: number, together: number): Task<Program<Running>> {
    const { library } = this;
    const limits = {
      launchLimbs: (together - 0.5) * BOOTSTRAP_LIMBS,
      aheadLimbs: together * BOOTSTRAP_LIMBS,
    };
    const program = library.runner.write<Running>(together > 1 ? limits : undefined);
    yield* new Compiler(library, program, this.plan, this.layout).write(this.segments[number]);
    return yield* program.link();
  }
}
