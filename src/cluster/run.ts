/**
 * One call of `runAll`. The client holds the rows, and so the truth: a job counts once its output has been read, and
 * one that Redis or the store has lost is sent again. A job may therefore run twice, but each row is filled in once.
 */
import { randomUUID } from 'node:crypto';
import { corrupt } from '../format/container.ts';
import type { Inputs, Outputs, Scheme } from '../schemes/schemes.ts';
import { CipherloomError, type ErrorCode } from '../support/errors.ts';
import { throwIfAborted, unlessAborted } from '../support/tasks.ts';
import type { Watchers } from '../support/watchers.ts';
import type { Link, News } from './link.ts';
import {
  errorOfReason,
  inputName,
  outputName,
  readRows,
  type Ticket,
  type WireRow,
  writeRows,
} from './protocol.ts';
import { fromWire, type HeldRow, sharedBy, toWire } from './rows.ts';
import { JobSizes, MAX_JOB_BYTES, type Pace } from './sizing.ts';
import type { Store } from './store.ts';

const CHECK_MILLISECONDS = 1000;
/** Each worker has one job in hand and one waiting. */
const JOBS_PER_WORKER = 2;
const MAX_SENDINGS = 10;
/** How a job fails when the store loses its key, circuit or rows: before a worker has read them, or while it computes. */
const LOST_FROM_STORE: readonly ErrorCode[] = ['MISSING_INPUT', 'ABORTED'];

export type Outcome = PromiseSettledResult<Outputs>;

export interface RunSetup extends Watchers {
  readonly link: Link;
  readonly store: Store;
  readonly scheme: Scheme;
  readonly ticket: Ticket;
  /** Puts the keys and the circuit in the store again, if they are gone. */
  readonly restore: () => Promise<unknown>;
  /** A row that was refused has its error. */
  readonly rows: readonly (HeldRow | CipherloomError)[];
  readonly pace: Pace;
  readonly rowsPerJob: number | undefined;
}

interface Job {
  readonly id: string;
  /** The places of its rows among all. */
  readonly rows: number[];
  readonly input: Uint8Array;
  /** Whether it holds shared inputs, which a worker of version 1 refuses. */
  readonly hasShared: boolean;
  sendings: number;
  fraction: number;
  /** Set once it is known to have left the queue. */
  end?: News;
}

/** Unlike `Promise.all`, it leaves nothing running when it fails, so that cleaning up comes last. */
async function finishAll(tasks: Promise<void>[]): Promise<void> {
  const failure = (await Promise.allSettled(tasks)).find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
}

export class Run {
  /** Undefined for a row that has not come back. */
  readonly outcomes: (Outcome | undefined)[];
  private readonly id = randomUUID();
  private readonly jobs = new Set<Job>();
  private readonly sizes: JobSizes;
  private readonly cleanUps: Promise<unknown>[] = [];
  /** The places of the rows that are in no job yet. The next to go is the last. */
  private readonly unsent: number[];
  private shared: Inputs | undefined;
  private jobCount = 0;
  private done = 0;
  private reported = 0;
  private workers = 0;
  private checkedAt = -Infinity;
  private workerSeenAt = performance.now();
  private wake = (): void => {};

  constructor(private readonly setup: RunSetup) {
    this.outcomes = setup.rows.map(() => undefined);
    this.sizes = new JobSizes(setup.pace, setup.rowsPerJob);
    this.unsent = [...setup.rows.keys()].reverse();
    this.shared = sharedBy(setup.rows.filter((row): row is HeldRow => !(row instanceof CipherloomError)));
  }

  async execute(): Promise<void> {
    const { rows, signal, onProgress } = this.setup;
    try {
      while (this.done < rows.length) {
        throwIfAborted(signal);
        if (performance.now() - this.checkedAt >= CHECK_MILLISECONDS)
          await unlessAborted(this.check(), signal);
        await finishAll([...this.jobs].filter((job) => job.end).map((job) => this.collect(job)));
        await finishAll(this.newJobs().map((job) => this.send(job)));
        if (this.done === rows.length) break;
        this.reportProgress();
        await unlessAborted(this.nextNews(), signal);
      }
      onProgress?.({ done: rows.length, total: rows.length, fraction: 1 });
    } finally {
      this.wake();
      for (const job of this.jobs) this.discard(job);
      await Promise.all(this.cleanUps);
    }
  }

  private nextNews(): Promise<void> {
    if ([...this.jobs].some((job) => job.end)) return Promise.resolve();
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, CHECK_MILLISECONDS);
      this.wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  /** Counts the workers, and finds the jobs that ended unheard or were lost in a restart of Redis. */
  private async check(): Promise<void> {
    const { link } = this.setup;
    const asked = performance.now();
    this.workers = await link.countWorkers();
    this.checkedAt = performance.now();
    // Time spent waiting for Redis does not count against the workers.
    this.workerSeenAt = this.workers > 0 ? this.checkedAt : this.workerSeenAt + this.checkedAt - asked;
    if (this.checkedAt - this.workerSeenAt > link.timeout) {
      throw new CipherloomError(
        'DEVICE_UNAVAILABLE',
        `No worker has been on this queue for ${link.timeout} ms. Start one with 'cipherloom worker --redis URL'.`,
      );
    }
    await finishAll(
      [...this.jobs].map(async (job) => {
        if (!(await link.has(job.id))) job.end ??= { kind: 'completed' };
      }),
    );
  }

  private newJobs(): Job[] {
    const { unsent } = this;
    const workers = Math.max(1, this.workers);
    const jobs: Job[] = [];
    while (unsent.length > 0 && this.jobs.size < JOBS_PER_WORKER * workers) {
      const job = this.pack(this.sizes.next(unsent.length, workers));
      if (job.rows.length === 0) continue;
      this.jobs.add(job);
      jobs.push(job);
    }
    return jobs;
  }

  /** Takes up to `size` rows. One that was refused, or is too large to store, fails here. */
  private pack(size: number): Job {
    const { rows } = this.setup;
    const { unsent, shared } = this;
    const places: number[] = [];
    const packed: WireRow[] = [];
    let bytes = 0;
    while (unsent.length > 0 && places.length < size && bytes < MAX_JOB_BYTES) {
      const place = unsent.pop() as number;
      try {
        const held = rows[place];
        if (held instanceof CipherloomError) throw held;
        const wire = toWire(held, shared);
        bytes += wire.bytes;
        packed.push(wire.row);
        places.push(place);
      } catch (reason) {
        if (!(reason instanceof CipherloomError)) throw reason;
        this.settle(place, { status: 'rejected', reason });
      }
    }
    const id = `${this.id}-${this.jobCount++}`;
    const input = writeRows({ rows: packed, shared });
    return { id, rows: places, input, hasShared: shared !== undefined, sendings: 0, fraction: 0 };
  }

  private async send(job: Job): Promise<void> {
    const { link, store, ticket, signal } = this.setup;
    job.sendings++;
    job.end = undefined;
    await store.put(inputName(job.id), job.input);
    const added = link.add(job.id, ticket, (news) => {
      if (news.kind === 'progress') job.fraction = Math.min(1, news.fraction || 0);
      else job.end = news;
      this.wake();
    });
    await unlessAborted(added, signal);
  }

  /** For a job that ended with no result. */
  private async resend(job: Job): Promise<void> {
    const { store, restore } = this.setup;
    const failure = job.end?.kind === 'failed' ? errorOfReason(job.end.reason) : undefined;
    if (failure?.code === 'UNSUPPORTED_VERSION' && job.hasShared) return this.stopSharing(job);
    if (failure && !LOST_FROM_STORE.includes(failure.code)) throw failure;
    if (job.sendings === MAX_SENDINGS) {
      if (failure?.code === 'MISSING_INPUT') throw failure;
      throw new CipherloomError(
        'DEVICE_FAILURE',
        `A job left the queue ${MAX_SENDINGS} times with no result in ${store.location}. Check that neither Redis nor the store evicts what it holds.`,
      );
    }
    await restore();
    await this.send(job);
  }

  /** For a worker of version 1, every row must carry all its inputs. Fewer then fit in a job, so these are packed anew. */
  private stopSharing(job: Job): void {
    this.shared = undefined;
    for (const place of job.rows.toReversed()) this.unsent.push(place);
    this.discard(job);
  }

  private async collect(job: Job): Promise<void> {
    const { store, scheme, pace } = this.setup;
    const bytes = await store.get(outputName(job.id));
    if (!bytes) return this.resend(job);

    const { rows, milliseconds = 0 } = readRows(bytes);
    if (rows.length !== job.rows.length) throw corrupt('job', 'it came back with another number of rows');
    const outcomes = rows.map(
      (row): Outcome =>
        row.failure
          ? { status: 'rejected', reason: new CipherloomError(row.failure.code, row.failure.message) }
          : { status: 'fulfilled', value: fromWire(scheme, row) as Outputs },
    );
    for (const [index, place] of job.rows.entries()) this.settle(place, outcomes[index]);
    pace.learn(rows.length, milliseconds, bytes.length);
    this.discard(job);
  }

  private settle(place: number, outcome: Outcome): void {
    this.outcomes[place] = outcome;
    this.done++;
  }

  /** The input goes first: a worker that is still at it sees that, and stops or takes back its own output. */
  private discard(job: Job): void {
    const { link, store } = this.setup;
    this.jobs.delete(job);
    const removal = store.remove(inputName(job.id)).then(() => store.remove(outputName(job.id)));
    this.cleanUps.push(Promise.allSettled([removal, link.forget(job.id)]));
  }

  private reportProgress(): void {
    const total = this.setup.rows.length;
    const underWay = [...this.jobs].reduce((sum, job) => sum + job.fraction * job.rows.length, 0);
    const fraction = (this.done + underWay) / total;
    // A job that starts over must not move the bar back.
    if (fraction <= this.reported || fraction >= 1) return;
    this.reported = fraction;
    this.setup.onProgress?.({ done: this.done, total, fraction });
  }
}
