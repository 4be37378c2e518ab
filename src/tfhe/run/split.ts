/**
 * Runs one row on several devices. Each wide stage is divided among them, and a narrow one stays on the fastest. The
 * host waits for a device only when another needs a block that it made, and then fetches just those blocks.
 */
import { blameNoDevice } from '../../circuit/team/faults.ts';
import { locate } from '../../circuit/team/replicas.ts';
import { LEAST_EVIDENCE_MILLISECONDS, Speed } from '../../circuit/team/speed.ts';
import type { Member } from '../../circuit/team/team.ts';
import { runPipeline, type Send } from '../../device/pipeline.ts';
import { chunks } from '../../support/arrays.ts';
import type { Load } from '../core/batch.ts';
import type { Engine } from '../core/engine.ts';
import { Levels, type Timer } from './levels.ts';
import { valuesIn } from './ordering.ts';
import { Placement, type SplitSchedule } from './placement.ts';
import { Row } from './row.ts';
import { bootstrapOf, outputOf, type Step } from './row-group.ts';
import { BATCHES_AHEAD, BatchWriter, type Program, type RunRequest } from './runner.ts';

export interface SplitProgram extends Program, SplitSchedule {}

/** A device that takes part. Its pool has `leastSlots`, and it has the row's residents. */
export interface Participant {
  readonly member: Member;
  readonly engine: Engine;
}

/** The engine's own estimate, in bootstraps of a full wave. */
const weightOf = (engine: Engine, count: number): number =>
  (engine.wave * engine.milliseconds(count)) / engine.milliseconds(engine.wave);

/** An engine knows how its time grows with the width, and the member's speed gives the scale. */
export function timerOf({ member, engine }: Participant): Timer {
  const speed = member.speed.value;
  return (count) => weightOf(engine, count) / speed;
}

const takesRotation = ({ from }: Load): boolean =>
  'streamKey' in from || ('form' in from && from.form !== 'compact');

const EMPTY: Step = { loads: [], bootstraps: [], stores: [], destinations: [] };

/** One device's queue, and its record in the stages that were split. */
class Lane {
  readonly writer: BatchWriter;
  /** Settles when all that has been sent is done. */
  quiet: Promise<unknown> = Promise.resolve();
  /** Whether the batches that are being written are of a split stage. */
  isTimed = false;
  busyMilliseconds = 0;
  weight = 0;
  private freeAt = 0;

  constructor(
    readonly participant: Participant,
    request: RunRequest,
    firstZeroSlot: number,
    send: Send,
  ) {
    const { engine, member } = participant;
    const timedSend: Send = (work, submit) =>
      send(work, () => {
        const [sentAt, isTimed] = [performance.now(), this.isTimed && work > 0];
        const done = (): void => {
          const start = Math.max(sentAt, this.freeAt);
          this.freeAt = performance.now();
          if (!isTimed) return;
          this.busyMilliseconds += this.freeAt - start;
          this.weight += weightOf(engine, work);
        };
        this.quiet = submit().then(done, (error) => {
          throw member.failsBy(error) ? error : blameNoDevice(error);
        });
        return this.quiet;
      });
    this.writer = new BatchWriter(engine, request, firstZeroSlot, timedSend);
  }
}

class SplitRun {
  readonly row: Row;
  private readonly lanes: Lane[];
  private readonly placement: Placement;
  private levels: Levels;

  constructor(
    private readonly participants: readonly Participant[],
    private readonly program: SplitProgram,
    request: RunRequest,
    send: Send,
  ) {
    this.row = new Row(program.layout, request.rows[0]);
    this.lanes = participants.map((each) => new Lane(each, request, program.schedule.slotCount, send));
    this.placement = new Placement(program, participants.length, (value) =>
      takesRotation(this.row.load(value, 0)),
    );
    this.levels = new Levels(participants.map(timerOf));
  }

  async run(): Promise<void> {
    const { bootstraps, stores } = this.program.schedule;
    for (let stage = 0; stage < bootstraps.count; stage++) {
      await this.bootstrap(bootstraps.get(stage));
      await this.store(stores.get(stage));
      this.review();
    }
    await this.flush();
  }

  private async bootstrap(indices: number[]): Promise<void> {
    const { schedule, words } = this.program;
    const { counts, isSplit } = this.levels.divide(indices.length);
    const lists = this.placement.assign(indices, counts);
    await this.supply(
      lists.map((list) => list.flatMap((index) => valuesIn(schedule.plan.encrypted.terms, index))),
    );
    for (const [device, lane] of this.lanes.entries()) {
      lane.isTimed = isSplit;
      for (const launch of chunks(lists[device], lane.participant.engine.capacity)) {
        const bootstraps = launch.map((index) =>
          bootstrapOf(schedule, words, { row: this.row, firstSlot: 0 }, index),
        );
        await lane.writer.add({ ...EMPTY, bootstraps });
      }
      if (isSplit) await lane.writer.flush();
      lane.isTimed = false;
      this.placement.ran(device, lists[device]);
    }
  }

  /** Each output block goes to the host from the device that made it. */
  private async store(outputs: readonly number[]): Promise<void> {
    if (outputs.length === 0) return;
    const { schedule, words } = this.program;
    const valuesOf = (output: number): number[] => valuesIn(schedule.plan.outputs.terms, output);
    const lists = this.lanes.map((): number[] => []);
    for (const output of outputs) lists[this.placement.homeOf(valuesOf(output)).device].push(output);
    await this.supply(lists.map((list) => list.flatMap(valuesOf)));
    for (const [device, list] of lists.entries()) {
      if (list.length === 0) continue;
      await this.lanes[device].writer.add({
        ...EMPTY,
        stores: list.map((output) => outputOf(schedule, words, 0, output)),
        destinations: list.map((output) => ({ row: this.row, output })),
      });
    }
  }

  /** Sees that each device has these values. */
  private async supply(needs: readonly number[][]): Promise<void> {
    const { lanes, row } = this;
    const { slots } = this.program.schedule;
    const { loads, moves } = this.placement.supply(needs);
    await this.load(
      loads.map((values, device) =>
        values.map((value) => {
          const load = row.load(value, slots[value]);
          return { ...load, from: locate(load.from, lanes[device].participant.member) };
        }),
      ),
    );
    if (moves.size === 0) return;

    const arriving = lanes.map((): Load[] => []);
    const receive = (value: number, words: Uint32Array): void => {
      for (const device of moves.get(value)?.to ?? [])
        arriving[device].push({ slot: slots[value], from: { words }, index: 0 });
    };
    const leaving = lanes.map((): number[] => []);
    for (const [value, { from }] of moves) leaving[from].push(value);
    for (const [device, values] of leaving.entries()) {
      lanes[device].writer.read(
        values.map((value) => ({ terms: [slots[value], 1], constant: 0 })),
        values.map((output) => ({ row: { receive }, output })),
      );
    }
    await this.flush();
    await Promise.all(lanes.filter((_, device) => leaving[device].length > 0).map(({ quiet }) => quiet));
    await this.load(arriving);
  }

  private async load(byDevice: readonly Load[][]): Promise<void> {
    for (const [device, loads] of byDevice.entries()) {
      if (loads.length > 0) await this.lanes[device].writer.add({ ...EMPTY, loads });
    }
  }

  private async flush(): Promise<void> {
    for (const { writer } of this.lanes) await writer.flush();
  }

  /** Corrects the speeds by the stages so far, once those have taken long enough to tell. */
  private review(): void {
    const timed = this.lanes.filter(({ busyMilliseconds }) => busyMilliseconds > 0);
    if (!timed.some(({ busyMilliseconds }) => busyMilliseconds >= LEAST_EVIDENCE_MILLISECONDS)) return;
    if (timed.length < 2) return;
    Speed.compare(
      new Map(timed.map((lane) => [lane.participant.member.speed, lane.weight / lane.busyMilliseconds])),
    );
    for (const lane of timed)
      [lane.weight, lane.busyMilliseconds] = [lane.weight / 2, lane.busyMilliseconds / 2];
    this.levels = new Levels(this.participants.map(timerOf));
  }
}

/** Gives the words of the outputs of the request's one row. If a device fails, it is retired, and its error thrown. */
export async function runSplit(
  participants: readonly Participant[],
  program: SplitProgram,
  request: RunRequest,
): Promise<Uint32Array[]> {
  const { signal, onProgress } = request;
  const lookAhead = BATCHES_AHEAD * participants.length;
  let outputs: Uint32Array[] = [];
  await runPipeline(
    { lookAhead, total: program.schedule.plan.bootstrapCount, signal, onProgress },
    (send) => {
      const run = new SplitRun(participants, program, request, send);
      outputs = run.row.outputs;
      return run.run();
    },
  );
  return outputs;
}
