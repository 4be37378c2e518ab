/**
 * Cuts a program into batches for a group of rows. A batch is one upload, some launches and one download. Its part of
 * the transfer buffer is laid out as:
 *
 *   for each launch that has ports, the address of each port in each row
 *   the limbs that come from the host, by port and then by row
 *   the limbs that go to the host, likewise
 *
 * The pool holds each row's places end to end, and behind them those of the subroutine that is running.
 */

import { roundUp } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import { invariant } from '../../support/errors.ts';
import { ADDRESS_BYTES, wordsOfAddress } from './kernels/tiling.ts';
import type { Lasting } from './lasting.ts';
import type { Limbs } from './polynomial.ts';
import type { JobList, KernelName, Port, Program, Sink, Source } from './program.ts';

/** The pools of a subroutine's calls: the place of the first row's, and the places from one row's to the next. */
interface Frames {
  readonly kind: 'frames';
  readonly start: number;
  readonly stride: number;
}

/** One launch of a program or of a subroutine in it, or for a transform a few. */
export interface Stage<Inputs> {
  readonly program: Program<Inputs>;
  readonly kernel: KernelName;
  readonly jobs: JobList;
  /** The place at which the first row's pool starts. A subroutine has a row for each call in each of its caller's. */
  readonly start: number;
  readonly rows: number;
  readonly ports: readonly Port<Source<Inputs> | Sink<Inputs> | Frames>[];
}

/**
 * Calls `visit` with each stage in order. A long program has a million, so they are plain literals, and no generator passes
 * them up. `enter` may take the place of going through a subroutine.
 */
function visitStages<Inputs>(
  program: Program<Inputs>,
  rows: number,
  start: number,
  visit: (stage: Stage<Inputs>) => void,
  enter: (routine: Program<Inputs>, rows: number, start: number) => void = (...call) =>
    visitStages(...call, visit),
): void {
  const add = (kernel: KernelName, jobs: JobList, ports: Stage<Inputs>['ports']): void =>
    visit({ program, start, rows, kernel, jobs, ports });
  for (const instruction of program.instructions) {
    if (instruction.kind === 'compute') {
      add(instruction.kernel, instruction.jobs, instruction.ports);
    } else if (instruction.kind === 'call') {
      const { routine, calls, given, results } = instruction;
      const end: Frames = {
        kind: 'frames',
        start: start + rows * program.poolLimbs,
        stride: calls * routine.poolLimbs,
      };
      const ports = [{ end, first: 0, count: 0 }];
      add(['export'], given, ports);
      enter(routine, rows * calls, end.start);
      add(['import'], results, ports);
    } else {
      add([instruction.kind === 'load' ? 'import' : 'export'], instruction.jobs, instruction.ports);
    }
  }
}

/** The bytes that one row of a port takes through the transfer buffer. */
function hostBytesOf<Inputs>({ end, count }: Stage<Inputs>['ports'][number], degree: number): number {
  return end.kind === 'host' ? 4 * count * ('words' in end ? end.words : degree) : 0;
}

/** A batch ends at whichever comes first. They set how often progress is reported and how much memory waits. */
export interface BatchLimits {
  readonly elements: number;
  readonly stages: number;
  readonly hostBytes: number;
}

/** Where a batch's limbs for the host go, once they have come: a row, and the number of a store in it. */
export interface Destination {
  readonly row: number;
  readonly store: number;
  readonly bytes: number;
}

export class Batch<Inputs> {
  /** Each with where the addresses of its ports start in the transfer buffer. */
  readonly stages: { readonly stage: Stage<Inputs>; readonly addresses: number }[] = [];
  private addressBytes = 0;
  private uploadBytes = 0;
  private downloadBytes = 0;
  private elements = 0;

  constructor(private readonly degree: number) {}

  add(stage: Stage<Inputs>): void {
    const { rows, ports, jobs, kernel } = stage;
    this.stages.push({ stage, addresses: this.addressBytes });
    this.addressBytes += roundUp(ports.length * rows * ADDRESS_BYTES, 256);
    this.elements += jobs.traffic * rows * this.degree;
    const bytes = ports.reduce((sum, port) => sum + rows * hostBytesOf(port, this.degree), 0);
    if (kernel[0] === 'import') this.uploadBytes += bytes;
    else this.downloadBytes += bytes;
  }

  isFull({ elements, stages, hostBytes }: BatchLimits): boolean {
    return this.elements >= elements || this.stages.length >= stages || this.hostBytes >= hostBytes;
  }

  get hostBytes(): number {
    return this.uploadBytes + this.downloadBytes;
  }

  /** Where the limbs for the host start in the transfer buffer. */
  get downloadStart(): number {
    return roundUp(this.addressBytes + this.uploadBytes, 256);
  }

  /** Its room in the transfer buffer. */
  get bytes(): number {
    return roundUp(this.downloadStart + this.downloadBytes, 256);
  }

  /** What to upload for these rows, and what will come back, when the pool and its room are at these addresses. */
  gather(rows: readonly Inputs[], pool: number, room: number): { parts: Limbs; destinations: Destination[] } {
    const limbBytes = 4 * this.degree;
    const addresses = new Uint32Array(this.addressBytes / 4);
    const parts: Uint32Array[] = [addresses];
    const destinations: Destination[] = [];
    let [upload, download] = [room + this.addressBytes, room + this.downloadStart];

    const addressOf = (port: Stage<Inputs>['ports'][number], row: number): number => {
      const { end, first, count } = port;
      if (end.kind === 'frames') return pool + (end.start + row * end.stride) * limbBytes;
      if (end.kind === 'device') return end.address(rows[row]) + first * limbBytes;
      const bytes = hostBytesOf(port, this.degree);
      if ('number' in end) {
        destinations.push({ row, store: end.number, bytes });
        download += bytes;
        return download - bytes;
      }
      const limbs = end.fetch(rows[row]);
      for (let index = first; index < first + count; index++) {
        invariant(limbs[index].length === end.words, 'a limb has the wrong length');
        parts.push(limbs[index]);
      }
      upload += bytes;
      return upload - bytes;
    };
    for (const { stage, addresses: start } of this.stages) {
      let word = start / 4;
      for (const port of stage.ports) {
        for (let row = 0; row < stage.rows; row++, word += ADDRESS_BYTES / 4)
          addresses.set(wordsOfAddress(addressOf(port, row)), word);
      }
    }
    return { parts, destinations };
  }
}

export function batchesOf<Inputs>(
  program: Program<Inputs>,
  rows: number,
  degree: number,
  limits: BatchLimits,
): Batch<Inputs>[] {
  const batches: Batch<Inputs>[] = [];
  visitStages(program, rows, 0, (stage) => {
    if (batches.at(-1)?.isFull(limits) ?? true) batches.push(new Batch(degree));
    batches[batches.length - 1].add(stage);
  });
  return batches;
}

/** What one row of a program takes, with its subroutines. */
export interface Footprint<Inputs> {
  /** The program itself, and every subroutine. */
  readonly programs: readonly Program<Inputs>[];
  readonly lastings: readonly Lasting<Inputs>[];
  readonly kernels: readonly KernelName[];
  readonly poolLimbs: number;
  readonly stages: number;
  /** The limbs that its launches read and write. */
  readonly traffic: number;
  readonly hostBytes: number;
}

/** A subroutine serves many programs, all of one ring. */
const subroutineFootprints = new WeakMap<object, Footprint<never>>();

export function footprintOf<Inputs>(program: Program<Inputs>, degree: number): Footprint<Inputs> {
  const programs = new Set([program]);
  const kernels = new Map<string, KernelName>();
  let [poolLimbs, stages, traffic, hostBytes] = [0, 0, 0, 0];
  const visit = (stage: Stage<Inputs>): void => {
    kernels.set(stage.kernel.join(), stage.kernel);
    poolLimbs = Math.max(poolLimbs, program.poolLimbs);
    stages++;
    traffic += stage.jobs.traffic;
    for (const port of stage.ports) hostBytes += hostBytesOf(port, degree);
  };
  visitStages(program, 1, 0, visit, (routine, calls, start) => {
    const own = remembered(
      subroutineFootprints,
      routine,
      () => footprintOf(routine, degree) as Footprint<never>,
    ) as Footprint<Inputs>;
    if (!programs.has(routine)) {
      for (const each of own.programs) programs.add(each);
      for (const kernel of own.kernels) kernels.set(kernel.join(), kernel);
    }
    poolLimbs = Math.max(poolLimbs, start + calls * own.poolLimbs);
    stages += own.stages;
    traffic += calls * own.traffic;
    hostBytes += own.hostBytes;
  });
  const lastings = [...programs].flatMap((each) => each.lastings);
  return {
    programs: [...programs],
    lastings,
    kernels: [...kernels.values()],
    poolLimbs,
    stages,
    traffic,
    hostBytes,
  };
}
