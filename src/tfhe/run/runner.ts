/**
 * Runs a schedule on any number of rows. The host never waits for a level: it writes batches of many launches and
 * stays three batches ahead of the device. Only those batches and one group take memory.
 */

import type { Watchers } from '../../circuit/running.ts';
import { throwIfAborted, unlessAborted } from '../../support/tasks.ts';
import { Batch } from '../core/batch.ts';
import type { Engine } from '../core/engine.ts';
import type { TorusWords } from './encode.ts';
import { Row, type RowInput, type RowLayout } from './row.ts';
import { type Destination, RowGroup } from './row-group.ts';
import type { Schedule } from './schedule.ts';

/** A plan, made ready for one engine. */
export interface Program {
  readonly schedule: Schedule;
  readonly layout: RowLayout;
  readonly words: TorusWords;
}

/** A batch ends at whichever comes first. They set how often progress is reported and how much memory waits. */
const BATCH_MILLISECONDS = 20;
const BATCH_BYTES = 16 * 2 ** 20;
const BATCHES_AHEAD = 3;

/** The share of a batch's time that the host may spend on making room for outputs that are still to come. */
const SPARE_SHARE = 1 / 3;

/** Enough rows to fill every launch, if memory allows, and all groups alike so that none is a small remainder. */
function groupSize(engine: Engine, schedule: Schedule, rows: number): number {
  const affordable = Math.max(1, Math.floor(engine.slotBudget / Math.max(1, schedule.slotCount)));
  const groups = Math.max(1, Math.floor(rows / engine.capacity), Math.ceil(rows / affordable));
  return Math.ceil(rows / groups);
}

class Pipeline {
  private batch: Batch;
  private destinations: Destination[] = [];
  private bootstraps = 0;
  private readonly inFlight: { finished: Promise<void>; bootstraps: number }[] = [];
  private done = 0;
  private rowsWithoutRoom: Row[] = [];

  constructor(
    private readonly engine: Engine,
    private readonly total: number,
    private readonly watchers: Watchers,
  ) {
    this.batch = new Batch(engine);
  }

  async run(group: RowGroup, rows: readonly Row[]): Promise<void> {
    this.rowsWithoutRoom = rows.toReversed();
    while (!group.isFinished) {
      const { loads, bootstraps, stores, destinations } = group.nextStep();
      this.batch.load(loads);
      if (bootstraps.length > 0) this.batch.bootstrap(bootstraps);
      this.batch.store(stores);
      for (const destination of destinations) this.destinations.push(destination);
      this.bootstraps += bootstraps.length + loads.filter(({ from }) => 'streamKey' in from).length;
      if (this.batch.milliseconds >= BATCH_MILLISECONDS || this.batch.copiedBytes >= BATCH_BYTES)
        await this.send();
    }
  }

  async finish(): Promise<void> {
    if (this.destinations.length > 0) await this.send();
    while (this.inFlight.length > 0) await this.awaitOldest();
    this.watchers.onProgress?.({ done: this.total, total: this.total, fraction: 1 });
  }

  private async send(): Promise<void> {
    if (this.inFlight.length >= BATCHES_AHEAD) await this.awaitOldest();
    throwIfAborted(this.watchers.signal);
    const { destinations, bootstraps } = this;
    const finished = this.batch.submit().then((blocks) => {
      for (const [index, { row, output }] of destinations.entries()) row.receive(output, blocks[index]);
    });
    // If the run ends early, nobody is left to hear how its last batches went.
    finished.catch(() => {});
    this.inFlight.push({ finished, bootstraps });
    const deadline =
      performance.now() + SPARE_SHARE * Math.min(this.batch.milliseconds, 2 * BATCH_MILLISECONDS);
    while (this.rowsWithoutRoom.length > 0 && performance.now() < deadline)
      this.rowsWithoutRoom.pop()?.makeRoom();
    this.batch = new Batch(this.engine);
    this.destinations = [];
    this.bootstraps = 0;
  }

  private async awaitOldest(): Promise<void> {
    const [{ finished, bootstraps }] = this.inFlight.splice(0, 1);
    await unlessAborted(finished, this.watchers.signal);
    this.done += bootstraps;
    const { done, total } = this;
    if (done < total) this.watchers.onProgress?.({ done, total, fraction: done / total });
  }
}

/** Returns the words of each row's outputs. The engine's pool must not be in other use meanwhile. */
export async function runRows(
  engine: Engine,
  { schedule, layout, words }: Program,
  inputs: readonly (readonly RowInput[])[],
  watchers: Watchers,
): Promise<Uint32Array[][]> {
  const size = groupSize(engine, schedule, inputs.length);
  await engine.reserve(size * schedule.slotCount);
  const pipeline = new Pipeline(engine, inputs.length * schedule.plan.bootstrapCount, watchers);
  const outputs: Uint32Array[][] = [];
  for (let start = 0; start < inputs.length; start += size) {
    const rows = inputs.slice(start, start + size).map((row) => new Row(layout, row));
    for (const row of rows) outputs.push(row.outputs);
    await pipeline.run(new RowGroup(schedule, words, engine, rows), rows);
  }
  await pipeline.finish();
  return outputs;
}
