/** Times a batch on a device by its reports of progress. */

/** With this much done after its first report, a batch is timed from there. That leaves out compiling and loading keys. */
const TELLING_FRACTION = 1 / 2;

interface Mark {
  readonly at: number;
  readonly fraction: number;
}

export class Stopwatch {
  /** The batch may then have to wait for the device, and for its residents. */
  private readonly givenAt = performance.now();
  private startedAt = this.givenAt;
  private first: Mark | undefined;
  private latest: Mark = { at: this.givenAt, fraction: 0 };

  get age(): number {
    return performance.now() - this.givenAt;
  }

  get fraction(): number {
    return this.latest.fraction;
  }

  start(): void {
    this.startedAt = performance.now();
  }

  report(fraction: number): void {
    if (fraction <= this.fraction) return;
    this.latest = { at: performance.now(), fraction };
    this.first ??= this.latest;
  }

  /** `expected` is for the whole batch, and serves until its own rate shows. One that is late is taken to need as long again. */
  timeLeft(expected: number): number {
    const { first, latest } = this;
    const whole =
      first && first !== latest ? (latest.at - first.at) / (latest.fraction - first.fraction) : expected;
    return Math.abs((1 - latest.fraction) * whole - (performance.now() - latest.at));
  }

  /** How much of the batch was done in how long. */
  get reading(): { milliseconds: number; fraction: number; includesSetUp: boolean } {
    const { first = this.latest, latest } = this;
    const fraction = latest.fraction - first.fraction;
    if (fraction >= TELLING_FRACTION)
      return { milliseconds: latest.at - first.at, fraction, includesSetUp: false };
    return { milliseconds: latest.at - this.startedAt, fraction: latest.fraction, includesSetUp: true };
  }
}
