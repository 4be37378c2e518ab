/**
 * Runs a schedule on any number of rows. The host never waits for a level: it writes batches of many launches and
 * stays three batches ahead of the device. Only those batches and one group of rows take memory.
 */
import { runPipeline, type Send } from '../../device/pipeline.ts';
import { chunks } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import { runInSlices } from '../../support/tasks.ts';
import type { Watchers } from '../../support/watchers.ts';
import { Batch, type Sum } from '../core/batch.ts';
import type { Engine } from '../core/engine.ts';
import { type EncryptionKey, encryptZeros } from '../core/public-key.ts';
import type { TorusWords } from './encode.ts';
import { Row, type RowInput, type RowLayout } from './row.ts';
import { type Destination, RowGroup, type Step } from './row-group.ts';
import type { Schedule } from './schedule.ts';

/** A plan, made ready for one engine. */
export interface Program {
  readonly schedule: Schedule;
  readonly layout: RowLayout;
  readonly words: TorusWords;
}

export interface RunRequest extends Watchers {
  readonly rows: readonly (readonly RowInput[])[];
  /** By row and output: where on the device its blocks go. Without this they come back to the host. */
  readonly addresses?: readonly (readonly number[])[];
  /** With this, every output block gets an encryption of zero of its own added to it. */
  readonly rerandomizer?: EncryptionKey;
}

/** A batch ends at whichever comes first. They set how often progress is reported and how much memory waits. */
const BATCH_MILLISECONDS = 20;
const BATCH_BYTES = 16 * 2 ** 20;
export const BATCHES_AHEAD = 3;

/** The share of a batch's time that the host may spend on allocating outputs that are still to come. */
const SPARE_SHARE = 1 / 3;

/** How many encryptions of zero go to the device at a time. They take the slots after those of the rows. */
function zeroSlots(engine: Engine, { schedule }: Program, { rows, rerandomizer }: RunRequest): number {
  return rerandomizer ? Math.min(engine.capacity, rows.length * schedule.plan.outputs.count) : 0;
}

/** The slots that a run cannot do without. */
export function leastSlots(engine: Engine, program: Program, request: RunRequest): number {
  return program.schedule.slotCount + zeroSlots(engine, program, request);
}

/**
 * Grows the pool, and returns how many rows go through it together: enough to fill every launch, in groups of equal
 * size so that none is a small remainder. If memory has run short since the engine opened, fewer do.
 */
async function reserveGroup(engine: Engine, program: Program, request: RunRequest): Promise<number> {
  const { slotCount } = program.schedule;
  const rows = request.rows.length;
  const affordable = Math.max(1, Math.floor(engine.slotBudget / Math.max(1, slotCount)));
  const groups = Math.max(1, Math.floor(rows / engine.capacity), Math.ceil(rows / affordable));
  for (let size = Math.ceil(rows / groups); ; size = Math.ceil(size / 2)) {
    try {
      await engine.reserve(size * slotCount + zeroSlots(engine, program, request));
      return size;
    } catch (error) {
      if (size <= 1 || !(error instanceof CipherloomError && error.code === 'OUT_OF_MEMORY')) throw error;
    }
  }
}

type Receiving = Destination<Pick<Row, 'receive'>>;

/** Fills batches with the steps of one run. */
export class BatchWriter {
  private batch: Batch;
  /** Of the blocks that the batch reads back, in order. */
  private destinations: Receiving[] = [];
  private bootstraps = 0;
  private isEmpty = true;
  /** A GPU gets the first bootstraps at once, since writing the rest of a short run takes as long as a level of it. */
  private isAwaited: boolean;
  private unallocated: Row[] = [];

  constructor(
    private readonly engine: Engine,
    private readonly request: RunRequest,
    private readonly firstZeroSlot: number,
    private readonly send: Send,
  ) {
    this.batch = new Batch(engine);
    this.isAwaited = engine.backend.target.style === 'gpu';
  }

  async write(group: RowGroup, rows: readonly Row[]): Promise<void> {
    this.unallocated = this.request.addresses ? [] : rows.toReversed();
    while (!group.isFinished) await this.add(group.nextStep());
  }

  async add({ loads, bootstraps, stores, destinations }: Step): Promise<void> {
    const { rerandomizer } = this.request;
    this.batch.load(loads);
    if (bootstraps.length > 0) this.batch.bootstrap(bootstraps);
    if (rerandomizer) await this.storeRerandomized(stores, destinations, rerandomizer);
    else this.store(stores, destinations);
    this.bootstraps += bootstraps.length + loads.filter(({ from }) => 'streamKey' in from).length;
    this.isEmpty = false;
    const isFull = this.batch.milliseconds >= BATCH_MILLISECONDS || this.batch.copiedBytes >= BATCH_BYTES;
    if (isFull || (this.isAwaited && bootstraps.length > 0)) await this.flush();
  }

  /** Sends sums to the host as they are. */
  read(sums: readonly Sum[], destinations: readonly Receiving[]): void {
    this.batch.store(sums);
    for (const destination of destinations) this.destinations.push(destination);
    this.isEmpty &&= sums.length === 0;
  }

  async flush(): Promise<void> {
    if (this.isEmpty) return;
    const { batch, destinations } = this;
    await this.send(this.bootstraps, async () => {
      const blocks = await batch.submit();
      for (const [index, { row, output }] of destinations.entries()) row.receive(output, blocks[index]);
    });
    const deadline = performance.now() + SPARE_SHARE * Math.min(batch.milliseconds, 2 * BATCH_MILLISECONDS);
    while (this.unallocated.length > 0 && performance.now() < deadline)
      this.unallocated.pop()?.allocateOutputs();
    this.batch = new Batch(this.engine);
    this.destinations = [];
    this.bootstraps = 0;
    this.isEmpty = true;
    this.isAwaited = false;
  }

  private store(sums: readonly Sum[], destinations: readonly Destination[]): void {
    if (!this.request.addresses) this.read(sums, destinations);
    else
      this.batch.storeOnDevice(sums, (index) =>
        destinations[index].row.addressOf(destinations[index].output),
      );
  }

  private async storeRerandomized(
    sums: Sum[],
    destinations: Destination[],
    key: EncryptionKey,
  ): Promise<void> {
    const { firstZeroSlot } = this;
    for (const piece of chunks(sums, this.engine.capacity)) {
      const from = await runInSlices(encryptZeros(piece.length, key), this.request.signal);
      this.batch.load(piece.map((_, index) => ({ slot: firstZeroSlot + index, from, index })));
      this.store(
        piece.map(({ terms, constant }, index) => ({
          terms: [...Array.from(terms), firstZeroSlot + index, 1],
          constant,
        })),
        destinations.splice(0, piece.length),
      );
    }
  }
}

/** Returns the words of each row's outputs, unless they stay on the device. The engine's pool must not be in other use. */
export async function runRows(
  engine: Engine,
  program: Program,
  request: RunRequest,
): Promise<Uint32Array[][]> {
  const { schedule, layout, words } = program;
  const { rows: inputs, addresses, signal, onProgress } = request;
  const size = await reserveGroup(engine, program, request);
  const total = inputs.length * schedule.plan.bootstrapCount;
  const outputs: Uint32Array[][] = [];
  await runPipeline({ lookAhead: BATCHES_AHEAD, total, signal, onProgress }, async (send) => {
    const writer = new BatchWriter(engine, request, size * schedule.slotCount, send);
    for (let start = 0; start < inputs.length; start += size) {
      const rows = inputs
        .slice(start, start + size)
        .map((row, index) => new Row(layout, row, addresses?.[start + index]));
      for (const row of rows) outputs.push(row.outputs);
      await writer.write(new RowGroup(schedule, words, engine, rows), rows);
    }
    await writer.flush();
  });
  return outputs;
}
