/** One call's progress, over work that is done in many runs one after another. */
import { type Progress, progressOf, type Watchers } from '../../support/watchers.ts';

/** Progress is reported in this many steps. */
export const STEPS = 1_000_000;

/** A share of a call. It serves as the watchers of the work that has that share. */
export class Meter implements Watchers {
  readonly signal?: AbortSignal;

  constructor(
    private readonly call: Watchers,
    private readonly start = 0,
    private readonly share = 1,
  ) {
    this.signal = call.signal;
  }

  /** Shares in proportion to these weights, in order. */
  split(weights: readonly number[]): Meter[] {
    const total = weights.reduce((sum, weight) => sum + weight, 0) || 1;
    let done = 0;
    return weights.map((weight) => {
      done += weight;
      return new Meter(
        this.call,
        this.start + (this.share * (done - weight)) / total,
        (this.share * weight) / total,
      );
    });
  }

  /** Gives one share after another, for weights that will add up to `total`. */
  inTurn(total: number): (weight: number) => Meter {
    let done = 0;
    return (weight) => {
      done += weight;
      return this.split([done - weight, weight, Math.max(0, total - done)])[1];
    };
  }

  /** The last step is left for `finish`. Rounding keeps a share's end from passing the next one's start. */
  readonly onProgress = ({ fraction }: Progress): void => {
    const done = Math.round(STEPS * (this.start + this.share * fraction));
    this.call.onProgress?.(progressOf(Math.min(done, STEPS - 1), STEPS));
  };

  finish(): void {
    this.call.onProgress?.(progressOf(STEPS, STEPS));
  }
}
