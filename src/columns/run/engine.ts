/** Runs plans on pieces, under one server key on one device. */
import type { Kit } from '../../circuit/team/team.ts';
import type { Workspace } from '../../device/workspace.ts';
import type { SwitchingKey } from '../../rlwe/core/keys.ts';
import type { Limbs } from '../../rlwe/program/polynomial.ts';
import { openRunner } from '../../rlwe/program/self-check.ts';
import { probeTransforms } from '../../rlwe/run/probe.ts';
import { chunks } from '../../support/arrays.ts';
import { BoundedMap, remembered } from '../../support/caches.ts';
import { FINE_LIMBS, type Parameters } from '../core/parameters.ts';
import { expandedPart, type Part } from '../core/parts.ts';
import type { Plan } from '../plan/plan.ts';
import { Compiler } from './compile.ts';
import type { Meter } from './meter.ts';
import { layoutOf, type Pass, type Piece, Running } from './piece.ts';
import { GPU_BOOTSTRAPS, Programs, tuningOf } from './programs.ts';
import { Library } from './routines.ts';

/** Programs are kept for this many layouts of each plan. */
const KEPT_LAYOUTS = 8;

/** The most pieces that are in flight at once, and so hold their values in the clear. */
const CLEAR_PIECES = 4 * GPU_BOOTSTRAPS;

const LIMBS_SENT = { expanded: 2, fine: 2 * FINE_LIMBS, resident: 0 };

export class Engine implements Kit {
  private readonly programs = new WeakMap<Plan, BoundedMap<string, Programs>>();

  private constructor(readonly library: Library) {}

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
    return new Engine(new Library(runner, parameters, keys));
  }

  probe(): Promise<number> {
    const { runner, parameters } = this.library;
    return probeTransforms(runner, parameters.base.primes[0]);
  }

  makingRoom<T>(_bytes: number, allocate: () => Promise<T>): Promise<T> {
    return this.library.runner.makingRoom(allocate);
  }

  /** How many passes fill the device. */
  get width(): number {
    return this.library.runner.backend.target.style === 'gpu' ? GPU_BOOTSTRAPS : 1;
  }

  private programsFor(pass: Pass): Programs {
    const layout = layoutOf(pass, this.library.parameters.degree);
    const known = remembered(this.programs, pass.plan, () => new BoundedMap(KEPT_LAYOUTS));
    return remembered(known, JSON.stringify(layout), () => new Programs(this.library, pass.plan, layout));
  }

  /** Gives the outputs of each pass. Passes with one plan and one layout share their programs, and their launches. */
  async run(passes: readonly Pass[], meter: Meter): Promise<Part[][]> {
    const cache = new BoundedMap<Piece, Int8Array[]>(CLEAR_PIECES);
    const pieces = passes.map((pass) => new Running(pass, cache));
    const alike = new Map<Programs, Running[]>();
    for (const piece of pieces) remembered(alike, this.programsFor(piece.pass), () => []).push(piece);
    // Between segments each piece's values wait on the host, so then few pieces go at a time.
    const batches = [...alike].flatMap(([programs, members]) =>
      chunks(members, programs.segments.length > 1 ? GPU_BOOTSTRAPS : members.length).map((batch) => ({
        programs,
        batch,
      })),
    );
    for (const [programs, members] of alike) await programs.demand(members, meter.signal);
    const meters = meter.split(batches.map(({ programs, batch }) => programs.cost * batch.length));
    for (const [index, { programs, batch }] of batches.entries())
      await this.runAlike(programs, batch, meters[index]);
    return pieces.map(outputsOf);
  }

  private async runAlike(programs: Programs, pieces: readonly Running[], meter: Meter): Promise<void> {
    const { library } = this;
    const { segments, layout, plan } = programs;
    const meters = meter.split(segments.map(({ cost }) => cost));
    for (const [number, { items, keeps, releases }] of segments.entries()) {
      const program = await programs.get(number, pieces, meter.signal);
      for (const [row, limbs] of (await library.runner.run(program, pieces, meters[number])).entries()) {
        const { finished, spilled } = pieces[row];
        let end = 0;
        const take = (count: number): Limbs => {
          end += count;
          return limbs.slice(end - count, end);
        };
        for (const item of items)
          if (item.kind === 'finish') finished[item.output][item.index] = take(LIMBS_SENT[layout.form]);
        for (const value of releases) spilled.delete(value);
        for (const value of keeps) spilled.set(value, take(Compiler.limbsOf(library, plan, value)));
      }
    }
  }
}

function outputsOf({ pass: { piece, delivery, targets = [] }, finished }: Running): Part[] {
  return finished.map((ciphertexts, output): Part => {
    const size = { rows: delivery.rows ?? piece.rows, blocks: delivery.outputs[output] };
    if (delivery.form === 'resident') return targets[output];
    return delivery.form === 'fine'
      ? { ...size, form: 'fine', ciphertexts }
      : expandedPart(size, ciphertexts.flat());
  });
}
