/** Runs plans on pieces, under one server key on one device. */
import type { Backend } from '../../device/backend.ts';
import type { Workspace } from '../../device/workspace.ts';
import type { SwitchingKey } from '../../rlwe/core/keys.ts';
import { isOutOfMemory } from '../../rlwe/program/lasting.ts';
import type { MergeLimits } from '../../rlwe/program/merging.ts';
import type { Limbs } from '../../rlwe/program/polynomial.ts';
import type { Program } from '../../rlwe/program/program.ts';
import { openRunner } from '../../rlwe/program/self-check.ts';
import { type Tuning, tuningFor } from '../../rlwe/program/tuning.ts';
import { chunks } from '../../support/arrays.ts';
import { BoundedMap, remembered } from '../../support/caches.ts';
import { runInSlices, type Task } from '../../support/tasks.ts';
import { FINE_LIMBS, type Parameters } from '../core/parameters.ts';
import { expandedPart, lanesOf, type Part } from '../core/parts.ts';
import type { Plan } from '../plan/plan.ts';
import { Compiler } from './compile.ts';
import type { Meter } from './meter.ts';
import { blocksOf, type Delivery, type InputLayout, type Layout, type Piece, Running } from './piece.ts';
import { Library } from './routines.ts';
import { type Segment, segmentsOf } from './segments.ts';

/** A plan on some pieces. */
export interface Pass {
  readonly plan: Plan;
  readonly piece: Piece;
  readonly delivery: Delivery;
  /** For resident outputs, where each goes. */
  readonly addresses?: readonly number[];
}

/** So many bootstraps together fill a GPU, and read each key once. They are of several pieces, or else of one. */
const GPU_BOOTSTRAPS = 4;

/** About the limbs of the pool that one bootstrap takes on a GPU. */
const BOOTSTRAP_LIMBS = 1200;

/** Programs are kept for this many layouts of each plan, unless a plan has more segments than this. */
const KEPT_LAYOUTS = 8;
const KEPT_SEGMENTS = 16;

function tuningOf(backend: Backend): Tuning {
  const usual = tuningFor(backend);
  if (backend.target.style === 'cpu') return usual;
  return { ...usual, rows: GPU_BOOTSTRAPS, launchElements: Infinity, poolBytes: Infinity };
}

interface Compiled {
  readonly segments: readonly Segment[];
  readonly programs: BoundedMap<string, Program<Running>>;
}

export class Engine {
  private readonly compiled = new WeakMap<Plan, BoundedMap<string, Compiled>>();

  private constructor(
    readonly workspace: Workspace,
    readonly library: Library,
  ) {}

  static async open(
    workspace: Workspace,
    parameters: Parameters,
    keys: readonly SwitchingKey[],
  ): Promise<Engine> {
    const { backend, arena } = workspace;
    const runner = await openRunner(
      backend,
      arena,
      parameters.degree,
      parameters.chain.allPrimes,
      tuningOf(backend),
    );
    return new Engine(workspace, new Library(runner, parameters, keys));
  }

  private layoutOf({ piece, delivery }: Pass): Layout {
    const { degree } = this.library.parameters;
    const { rows = piece.rows, rerandomizer, ...rest } = delivery;
    const firsts = new Map<Part, number>();
    const inputs = piece.inputs.map((input, index): InputLayout => {
      if ('plain' in input) return { blocks: blocksOf(input) };
      const { part, window, windows } = input;
      const sharedWith = remembered(firsts, part, () => index);
      return {
        blocks: part.blocks,
        form: part.form,
        lanes: lanesOf(degree, part.rows),
        window,
        windows,
        sharedWith,
      };
    });
    const [lanes, outputLanes] = [piece.rows, rows].map((count) => lanesOf(degree, count));
    return { ...rest, inputs, lanes, outputLanes, rerandomizes: rerandomizer !== undefined };
  }

  /** Gives the outputs of each pass. Passes with one plan and one layout share their programs, and their launches. */
  async run(passes: readonly Pass[], meter: Meter): Promise<Part[][]> {
    const groups = new Map<Compiled, { layout: Layout; members: number[] }>();
    const known = new Map<Plan, Map<string, Compiled>>();
    for (const [number, pass] of passes.entries()) {
      const layout = this.layoutOf(pass);
      const name = JSON.stringify(layout);
      const compiled = remembered(
        remembered(known, pass.plan, () => new Map()),
        name,
        () =>
          remembered(
            remembered(this.compiled, pass.plan, () => new BoundedMap(KEPT_LAYOUTS)),
            name,
            () => ({
              segments: segmentsOf(pass.plan, layout),
              programs: new BoundedMap<string, Program<Running>>(KEPT_SEGMENTS),
            }),
          ),
      );
      remembered(groups, compiled, () => ({ layout, members: [] })).members.push(number);
    }
    const costOf = ({ segments }: Compiled): number => segments.reduce((sum, { cost }) => sum + cost, 0);
    const meters = meter.split(
      [...groups].map(([compiled, { members }]) => costOf(compiled) * members.length),
    );
    const results: Part[][] = [];
    for (const [index, [compiled, { layout, members }]] of [...groups].entries()) {
      // Between segments each piece's values wait on the host, so then few pieces go at a time.
      const batches = chunks(members, compiled.segments.length > 1 ? GPU_BOOTSTRAPS : members.length);
      const shares = meters[index].split(batches.map(({ length }) => length));
      for (const [number, batch] of batches.entries()) {
        const outputs = await this.runAlike(
          compiled,
          layout,
          batch.map((member) => passes[member]),
          shares[number],
        );
        for (const [place, member] of batch.entries()) results[member] = outputs[place];
      }
    }
    return results;
  }

  private async runAlike(
    compiled: Compiled,
    layout: Layout,
    passes: readonly Pass[],
    meter: Meter,
  ): Promise<Part[][]> {
    const { library } = this;
    const [{ plan }] = passes;
    const cache = new BoundedMap<Piece, Int8Array[]>(4 * GPU_BOOTSTRAPS);
    const rows = passes.map(
      ({ piece, delivery, addresses = [] }) =>
        new Running(piece, plan, cache, addresses, delivery.rerandomizer),
    );
    const finished = passes.map(() => layout.outputs.map((): Limbs[] => []));
    const limbsPerCiphertext = { expanded: 2, fine: 2 * FINE_LIMBS, resident: 0 }[layout.form];
    const meters = meter.split(compiled.segments.map(({ cost }) => cost));
    for (const [number, segment] of compiled.segments.entries()) {
      const program = await this.programFor(compiled, number, { plan, layout, rows }, meter.signal);
      for (const [row, limbs] of (await library.runner.run(program, rows, meters[number])).entries()) {
        let next = 0;
        const take = (count: number): Limbs => {
          next += count;
          return limbs.slice(next - count, next);
        };
        for (const item of segment.items)
          if (item.kind === 'finish') finished[row][item.output][item.index] = take(limbsPerCiphertext);
        for (const value of segment.releases) rows[row].spilled.delete(value);
        for (const value of segment.keeps)
          rows[row].spilled.set(value, take(Compiler.limbsOf(library, plan, value)));
      }
    }
    return passes.map(({ piece, delivery, addresses = [] }, row) =>
      finished[row].map((ciphertexts, output): Part => {
        const size = { rows: delivery.rows ?? piece.rows, blocks: layout.outputs[output] };
        if (layout.form === 'resident') return { ...size, form: 'resident', address: addresses[output] };
        return layout.form === 'fine'
          ? { ...size, form: 'fine', ciphertexts }
          : expandedPart(size, ciphertexts.flat());
      }),
    );
  }

  /** With few pieces, a GPU runs a piece's independent bootstraps together, if it has the memory. */
  private async programFor(
    { segments, programs }: Compiled,
    number: number,
    { plan, layout, rows }: { plan: Plan; layout: Layout; rows: readonly Running[] },
    signal?: AbortSignal,
  ): Promise<Program<Running>> {
    const { library } = this;
    const { runner } = library;
    const isGpu = runner.backend.target.style === 'gpu';
    function* link(limits?: MergeLimits): Task<Program<Running>> {
      const program = runner.write<Running>(limits);
      yield* new Compiler(library, program, plan, layout).write(segments[number]);
      return yield* program.link();
    }
    for (let together = isGpu ? Math.ceil(GPU_BOOTSTRAPS / rows.length) : 1; ; together = 1) {
      const name = `${number} ${together}`;
      const limits = {
        launchLimbs: (together - 0.5) * BOOTSTRAP_LIMBS,
        aheadLimbs: together * BOOTSTRAP_LIMBS,
      };
      const program =
        programs.get(name) ?? (await runInSlices(link(together > 1 ? limits : undefined), signal));
      programs.set(name, program);
      try {
        await runner.demand(program, rows[0]);
        return program;
      } catch (error) {
        if (together === 1 || !isOutOfMemory(error)) throw error;
      }
    }
  }
}
