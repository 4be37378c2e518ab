/** How fast the devices of a team are, compared with one another. Only ratios of speeds mean anything. */

/** A probe is repeated this often and its best time taken, unless it has already used this long. */
const PROBES = 4;
const PROBING_MILLISECONDS = 250;

/** Devices of one model whose probes are within this ratio count as equal, since the difference is then noise. */
const ALIKE = 1.35;

/** A speed changes only by this ratio or more, so that a call that is repeated is cut in the same way. */
const LEAST_CHANGE = 1.15;

/** Times that add up to less than this are mostly noise, and change no speed. */
export const LEAST_EVIDENCE_MILLISECONDS = 250;

/** A device that was found slow may get no work by which to show that it has recovered. So the finding lapses. */
const MEMORY_MILLISECONDS = 60_000;

/** The least time of a few runs. The first one also compiles, so it is never the only one. */
export async function bestTime(run: () => Promise<unknown>): Promise<number> {
  await run();
  let [best, spent] = [Infinity, 0];
  for (let count = 0; count < PROBES && spent < PROBING_MILLISECONDS; count++) {
    const start = performance.now();
    await run();
    const time = performance.now() - start;
    [best, spent] = [Math.min(best, time), spent + time];
  }
  // A browser's clock may be too coarse to have moved.
  return Math.max(best, 0.01);
}

export class Speed {
  /** Work a millisecond, in a probe when the evaluator was made. */
  private probed = 1;
  /** What real work has shown since, as a share of that. */
  private share = 1;
  private shownAt = 0;

  get value(): number {
    return this.probed * this.currentShare;
  }

  private get currentShare(): number {
    return performance.now() - this.shownAt < MEMORY_MILLISECONDS ? this.share : 1;
  }

  static start(probes: readonly { speed: Speed; model: string; rate: number }[]): void {
    for (const { speed, model, rate } of probes) {
      const alike = probes.filter((other) => other.model === model && other.rate <= ALIKE * rate);
      speed.probed = Math.max(...alike.map((other) => other.rate));
    }
  }

  /** Takes the rates at which devices have just done the same kind of work. Whatever slowed them all alike cancels. */
  static compare(rates: ReadonlyMap<Speed, number>): void {
    if (rates.size < 2) return;
    const best = Math.max(...[...rates].map(([speed, rate]) => rate / speed.probed));
    const bestShare = Math.max(...[...rates.keys()].map((speed) => speed.currentShare));
    for (const [speed, rate] of rates) {
      const [now, before] = [(bestShare * rate) / speed.probed / best, speed.currentShare];
      const hasChanged = Math.max(now / before, before / now) >= LEAST_CHANGE;
      speed.share = now * LEAST_CHANGE > 1 ? 1 : hasChanged ? now : before;
      speed.shownAt = performance.now();
    }
  }
}
