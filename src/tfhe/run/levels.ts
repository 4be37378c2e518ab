/** Decides how many of a level's bootstraps each device takes: a share by its speed, or none if that would not pay. */
import { remembered } from '../../support/caches.ts';

/** The time that a device needs for so many independent bootstraps. */
export type Timer = (count: number) => number;

/** What it costs to pass blocks from one device to another through the host: for the round trip, and for each block. */
export interface ExchangeCost {
  readonly milliseconds: number;
  readonly millisecondsABlock: number;
}

/** About what two CPU devices take, and twice what a GPU does. They are cautious, since a level that is left whole loses less than one that is split in vain. */
const EXCHANGE: ExchangeCost = { milliseconds: 0.3, millisecondsABlock: 0.008 };

/** The rate of a device is taken at a width that fills any. */
const FULL = 2 ** 20;

export interface Division {
  /** By device. */
  readonly counts: readonly number[];
  readonly isSplit: boolean;
  /** With the exchange. */
  readonly milliseconds: number;
}

export class Levels {
  private readonly known = new Map<number, Division>();
  private readonly rates: number[];
  /** The devices, the fastest first. */
  private readonly order: number[];

  constructor(
    private readonly timers: readonly Timer[],
    private readonly exchange = EXCHANGE,
  ) {
    this.rates = timers.map((timer) => FULL / timer(FULL));
    this.order = timers.map((_, device) => device).sort((a, b) => this.rates[b] - this.rates[a]);
  }

  /** The best among the fastest device alone, the fastest two, and so on. */
  divide(width: number): Division {
    return remembered(this.known, width, () =>
      this.order
        .slice(0, Math.max(1, width))
        .map((_, last) => this.among(this.order.slice(0, last + 1), width))
        .reduce((best, other) => (other.milliseconds < best.milliseconds ? other : best)),
    );
  }

  private among(devices: readonly number[], width: number): Division {
    const { timers, rates, exchange } = this;
    const counts = timers.map(() => 0);
    const rate = devices.reduce((sum, device) => sum + rates[device], 0);
    for (const device of devices) counts[device] = Math.floor(width * (rates[device] / rate));
    const withOneMore = (device: number): number => timers[device](counts[device] + 1);
    for (let left = width - counts.reduce((sum, count) => sum + count); left > 0; left--)
      counts[devices.reduce((best, other) => (withOneMore(other) < withOneMore(best) ? other : best))]++;
    const computing = Math.max(...devices.map((device) => timers[device](counts[device])));
    // Each bootstrap that leaves the fastest device is reckoned to make one block travel.
    const away = width - counts[devices[0]];
    const exchanging = away > 0 ? exchange.milliseconds + away * exchange.millisecondsABlock : 0;
    return { counts, isSplit: away > 0, milliseconds: computing + exchanging };
  }
}
