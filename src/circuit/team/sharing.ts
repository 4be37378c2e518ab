/**
 * Shares independent items, such as rows, among the devices of a call, for any scheme.
 *
 * A device that is free takes a part of its fair share of what is left, so batches shrink towards the end and each one
 * corrects the estimates of the last (guided self-scheduling). When nothing is left, a free device repeats a batch that
 * it would finish sooner than the device that has it, and the first result counts (a backup task).
 */
import { roundUp } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import { throwIfAborted } from '../../support/tasks.ts';
import { progressOf, type Watchers } from '../../support/watchers.ts';
import type { Crew, Seat } from './crew.ts';
import type { Pace } from './pace.ts';
import type { Replicas } from './replicas.ts';
import { fillShares, type Item, Share } from './shares.ts';
import { Stopwatch } from './stopwatch.ts';
import type { Kit, Member } from './team.ts';

export interface Job<K extends Kit, Input, Output> {
  /** Calls with the same object here are taken to go at the same pace. */
  readonly kind: object;
  readonly inputs: readonly Input[];
  /** The work of the whole job, in the units that progress is reported in. */
  readonly total: number;
  /** Its time, relative to the others'. The default is 1. */
  costOf?(input: Input): number;
  residentsOf(input: Input): readonly Replicas[];
  /** How many inputs it takes to fill this device. The default is 1. */
  grainOf?(kit: K): number;
  /** Gives an output for each input. The same inputs may be run again on another device. */
  run(seat: Seat<K>, inputs: readonly Input[], watchers: Watchers): Promise<Output[]>;
}

/** A share that takes no longer than this goes in one batch, since each batch ends with the device running empty. */
const SHORT_MILLISECONDS = 100;

/** A batch is not repeated before it has had this long. A lone item has longer, so that it seldom changes its device. */
const PATIENCE_MILLISECONDS = { many: 20, one: 250 };

/** While a device is idle, the plan is looked at again after an eighth of the call's age, within these limits. */
const LOOKING_MILLISECONDS = { least: 10, most: 250 };

/** Items that go together. More than one device may be at work on them. */
interface Batch {
  readonly items: readonly Item[];
  readonly cost: number;
  isDone: boolean;
}

interface Attempt {
  readonly batch: Batch;
  readonly stopwatch: Stopwatch;
}

class Sharing<K extends Kit, Input, Output> {
  private waiting: Item[];
  private readonly attempts = new Map<Member<K>, Attempt>();
  private readonly finished = new Map<Batch, Seat<K>>();
  private readonly outputs: Output[] = [];
  private readonly pace: Pace;
  private readonly totalCost: number;
  private doneCost = 0;
  private left: number;
  private fatal: { readonly error: unknown } | undefined;
  private wake = (): void => {};

  constructor(
    private readonly crew: Crew<K>,
    private readonly job: Job<K, Input, Output>,
    private readonly watchers: Watchers,
  ) {
    this.waiting = job.inputs.map((input, index) => ({
      index,
      cost: job.costOf?.(input) ?? 1,
      residents: job.residentsOf(input),
    }));
    this.left = job.inputs.length;
    this.totalCost = costIn(this.waiting);
    this.pace = crew.team.paces.for(job.kind, this.left);
  }

  async run(): Promise<Output[]> {
    const start = performance.now();
    this.pace.startCall();
    try {
      while (this.left > 0) {
        throwIfAborted(this.watchers.signal);
        const isAnyIdle = this.dispatch();
        const { least, most } = LOOKING_MILLISECONDS;
        const delay = Math.min(most, Math.max(least, (performance.now() - start) / 8));
        let timer: ReturnType<typeof setTimeout> | undefined;
        await new Promise<void>((resolve) => {
          this.wake = resolve;
          if (isAnyIdle) timer = setTimeout(resolve, delay);
        });
        clearTimeout(timer);
        if (this.fatal) throw this.fatal.error;
        this.redoLost();
      }
    } catch (error) {
      this.fatal ??= { error };
      throw error;
    }
    this.pace.informSpeeds();
    this.watchers.onProgress?.(progressOf(this.job.total, this.job.total));
    return this.outputs;
  }

  /** Resident outputs stay on the device that made them, so if it fails, its finished batches count for nothing. */
  private redoLost(): void {
    for (const [batch, seat] of this.finished) {
      if (!seat.hasLost) continue;
      seat.discard();
      this.finished.delete(batch);
      this.waiting = [...batch.items, ...this.waiting];
      this.left += batch.items.length;
      this.doneCost -= batch.cost;
    }
  }

  /** Gives work to each free device that should have some. Says whether any is left without. */
  private dispatch(): boolean {
    const { able } = this.crew;
    const isFree = (member: Member<K>): boolean => !this.attempts.has(member);
    if (this.waiting.length > 0 && able.some(isFree)) {
      const shares = able.map((member) => new Share(member, this.pace.of(member), this.timeLeftOn(member)));
      fillShares(this.waiting, shares);
      const taken = new Set<Item>();
      for (const [place, member] of able.entries()) {
        if (!isFree(member) || shares[place].items.length === 0) continue;
        const items = this.portionOf(member, shares[place]);
        for (const item of items) taken.add(item);
        this.start(member, { items, cost: costIn(items), isDone: false });
      }
      this.waiting = this.waiting.filter((item) => !taken.has(item));
    }
    if (this.waiting.length === 0 && this.pace.isKnown)
      for (const member of able.filter(isFree)) this.backUp(member);
    return able.some(isFree);
  }

  /** Half of the share, or a quarter while the device's pace is a guess. */
  private portionOf(member: Member<K>, { items, end }: Share): Item[] {
    const grain = this.job.grainOf?.(member.kit) ?? 1;
    const count = roundUp(items.length / (this.pace.isTimed(member) ? 2 : 4), grain);
    const isShort = this.pace.isKnown && end <= SHORT_MILLISECONDS;
    const takesAll = isShort || items.length - count < grain || this.crew.able.length === 1;
    return items.slice(0, takesAll ? undefined : count).sort((a, b) => a.index - b.index);
  }

  private timeLeftOn(member: Member<K>): number {
    const attempt = this.attempts.get(member);
    if (!attempt) return 0;
    return this.pace.isKnown ? attempt.stopwatch.timeLeft(this.timeFor(member, attempt.batch)) : 0;
  }

  private timeFor(member: Member<K>, { items }: Batch): number {
    const share = new Share(member, this.pace.of(member));
    for (const item of items) share.add(item);
    return share.end;
  }

  /** Starts the member on the batch that it would bring forward the most, if there is one. */
  private backUp(member: Member<K>): void {
    const patience = PATIENCE_MILLISECONDS[this.job.inputs.length === 1 ? 'one' : 'many'];
    const timesLeft = new Map<Batch, number>();
    for (const [other, { batch, stopwatch }] of this.attempts) {
      if (batch.isDone) continue;
      const left = stopwatch.age < patience ? 0 : this.timeLeftOn(other);
      timesLeft.set(batch, Math.min(left, timesLeft.get(batch) ?? Infinity));
    }
    const gains = [...timesLeft].map(([batch, left]) => ({
      batch,
      gain: left - this.timeFor(member, batch),
    }));
    const [best] = gains.sort((a, b) => b.gain - a.gain);
    if (best && best.gain > 0) this.start(member, best.batch);
  }

  private start(member: Member<K>, batch: Batch): void {
    const attempt = { batch, stopwatch: new Stopwatch() };
    this.attempts.set(member, attempt);
    const residents = batch.items.flatMap((item) => item.residents);
    this.crew
      .on(member, residents, (seat) => this.attempt(seat, attempt))
      .catch((error) => {
        if (this.crew.excuses(member, error) || batch.isDone) return;
        this.fatal ??= { error };
      })
      .finally(() => {
        this.attempts.delete(member);
        const isAbandoned =
          !batch.isDone && ![...this.attempts.values()].some((other) => other.batch === batch);
        if (isAbandoned) this.waiting = [...batch.items, ...this.waiting];
        this.wake();
      });
  }

  private async attempt(seat: Seat<K>, { batch, stopwatch }: Attempt): Promise<void> {
    const stopIfUseless = (): void => {
      if (batch.isDone || this.fatal) throw new CipherloomError('ABORTED', 'This batch is no longer needed.');
    };
    stopIfUseless();
    stopwatch.start();
    try {
      // A batch that has lost stops at its next report, and so not in the middle of compiling, which later calls will need.
      const outputs = await this.job.run(
        seat,
        batch.items.map(({ index }) => this.job.inputs[index]),
        {
          signal: this.watchers.signal,
          onProgress: ({ fraction }) => {
            stopwatch.report(fraction);
            stopIfUseless();
            this.reportProgress();
          },
        },
      );
      stopIfUseless();
      stopwatch.report(1);
      for (const [place, { index }] of batch.items.entries()) this.outputs[index] = outputs[place];
      batch.isDone = true;
      this.finished.set(batch, seat);
      this.doneCost += batch.cost;
      this.left -= batch.items.length;
    } finally {
      const { milliseconds, fraction, includesSetUp } = stopwatch.reading;
      if (fraction > 0) this.pace.record(seat.member, milliseconds, fraction * batch.cost, includesSetUp);
    }
  }

  /** The last step is left for the end of the call. */
  private reportProgress(): void {
    const { onProgress } = this.watchers;
    if (!onProgress) return;
    const fractions = new Map<Batch, number>();
    for (const { batch, stopwatch } of this.attempts.values()) {
      if (!batch.isDone) fractions.set(batch, Math.max(stopwatch.fraction, fractions.get(batch) ?? 0));
    }
    const cost = [...fractions].reduce((sum, [batch, part]) => sum + part * batch.cost, this.doneCost);
    const { total } = this.job;
    const done = Math.round((total * cost) / this.totalCost);
    try {
      if (done < total) onProgress(progressOf(done, total));
    } catch (error) {
      // It is the call's error even if another device goes on to finish this batch.
      this.fatal ??= { error };
      throw error;
    }
  }
}

const costIn = (items: readonly Item[]): number => items.reduce((sum, { cost }) => sum + cost, 0);

/** Gives the outputs in the order of the inputs. A lone device just runs them all, and reports in its own units. */
export function share<K extends Kit, Input, Output>(
  crew: Crew<K>,
  job: Job<K, Input, Output>,
  watchers: Watchers,
): Promise<Output[]> {
  if (crew.team.isLone) return crew.on(crew.able[0], [], (seat) => job.run(seat, job.inputs, watchers));
  return new Sharing(crew, job, crew.steady(watchers)).run();
}
