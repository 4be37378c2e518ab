/** How many rows go in each job. A client cannot know its workers' devices, so it learns from the jobs that come back. */
import { times } from '../support/arrays.ts';

/** Long enough to dwarf the cost of queueing and to fill a GPU, and short enough to lose little with a worker. */
const TARGET_MILLISECONDS = 2000;
/** A CPU bootstraps eight ciphertexts at once, so fewer rows than that can waste it. */
const LEAST_ROWS = 8;
const MAX_GROWTH = 8;
/** Near the end of a run, jobs shrink to this part of their size and no further, or they would leave a GPU half empty. */
const MAX_SHRINKING = 8;
export const MAX_JOB_BYTES = 2 ** 26;

/** What the jobs of one circuit have shown. It outlasts a run, so that the next need not start from small jobs. */
export class Pace {
  /** The rows that take the target time, and those whose outputs take the most bytes. */
  bySpeed: number;
  byBytes = Infinity;

  /** `least` rows are worth a job, however slow the worker. */
  constructor(readonly least = LEAST_ROWS) {
    this.bySpeed = least;
  }

  learn(rows: number, milliseconds: number, outputBytes: number): void {
    const wanted = Math.ceil(
      rows * Math.min(MAX_GROWTH, TARGET_MILLISECONDS / Math.max(1, milliseconds || 0)),
    );
    // A small job that came back quickly says nothing against a large one.
    this.bySpeed = milliseconds < TARGET_MILLISECONDS ? Math.max(this.bySpeed, wanted) : wanted;
    this.byBytes = Math.ceil((rows * MAX_JOB_BYTES) / outputBytes);
  }
}

/** The sizes of one run's jobs. */
export class JobSizes {
  private round: number[] = [];

  /** With `fixed`, every job has that many rows. */
  constructor(
    private readonly pace: Pace,
    private readonly fixed: number | undefined,
  ) {}

  /** Jobs come in rounds of one for each worker, all alike, which shrink near the end so that all finish together. */
  next(remaining: number, workers: number): number {
    if (this.fixed !== undefined) return this.fixed;
    if (this.round.length === 0) {
      const { bySpeed, byBytes } = this.pace;
      const least = Math.max(this.pace.least, Math.ceil(bySpeed / MAX_SHRINKING));
      const halfOfRest = Math.ceil(remaining / (2 * workers));
      const size = Math.min(byBytes, Math.max(least, Math.min(bySpeed, halfOfRest)));
      const rows = Math.min(remaining, size * workers);
      this.round = times(Math.min(workers, rows), (index) => Math.ceil((rows - index) / workers));
    }
    return this.round.shift() as number;
  }
}
