/** How long each device takes over one kind of work, such as the rows of one circuit. It outlasts a call. */
import { remembered } from '../../support/caches.ts';
import { LEAST_EVIDENCE_MILLISECONDS, Speed } from './speed.ts';
import type { Member } from './team.ts';

/** Each batch halves the weight of those before it. */
const DECAY = 1 / 2;

/** A device that has had no work in so many calls is tried again, since one bad time may be all that keeps it idle. */
const MAX_IDLE_CALLS = 16;

interface Timing {
  milliseconds: number;
  cost: number;
  call: number;
}

export class Pace {
  private readonly timings = new Map<Member, Timing>();
  /** Those that have compiled this work and have its keys, so that their times mean something. */
  private readonly warm = new Set<Member>();
  /** The least time for a unit of cost at a speed of 1, in batches that were not warm. */
  private coldBound = Infinity;
  private calls = 0;

  startCall(): void {
    this.calls++;
    for (const [member, { call }] of this.timings) {
      if (this.calls - call > MAX_IDLE_CALLS) this.timings.delete(member);
    }
  }

  /** Whether `of` is in milliseconds. Until then only its ratios hold. */
  get isKnown(): boolean {
    return this.timings.size > 0 || this.coldBound < Infinity;
  }

  isTimed(member: Member): boolean {
    return this.timings.has(member);
  }

  /** Milliseconds for a unit of cost. For a device that has not been timed, it follows from the others' and the speeds. */
  of(member: Member): number {
    const own = this.timings.get(member);
    if (own) return own.milliseconds / own.cost;
    const scaled = [...this.timings.keys()].map((other) => this.of(other) * other.speed.value);
    const atUnitSpeed = scaled.length > 0 ? Math.min(...scaled) : this.coldBound;
    return (atUnitSpeed < Infinity ? atUnitSpeed : 1) / member.speed.value;
  }

  /** `includesSetUp` says that the time ran from the start of a batch, and not from its first report of progress. */
  record(member: Member, milliseconds: number, cost: number, includesSetUp: boolean): void {
    if (includesSetUp && !this.warm.has(member)) {
      this.coldBound = Math.min(this.coldBound, (milliseconds / cost) * member.speed.value);
    } else {
      const timing = remembered(this.timings, member, () => ({ milliseconds: 0, cost: 0, call: 0 }));
      timing.milliseconds = DECAY * timing.milliseconds + Math.max(milliseconds, 0.01);
      timing.cost = DECAY * timing.cost + cost;
      timing.call = this.calls;
    }
    this.warm.add(member);
  }

  /** What devices of one model have shown in this call holds for other work too. Between models it need not. */
  informSpeeds(): void {
    const models = new Map<string, Map<Speed, number>>();
    for (const [{ device, speed }, { milliseconds, cost, call }] of this.timings) {
      if (call !== this.calls || milliseconds < LEAST_EVIDENCE_MILLISECONDS) continue;
      remembered(models, device.name, () => new Map()).set(speed, cost / milliseconds);
    }
    for (const rates of models.values()) Speed.compare(rates);
  }
}

export class Paces {
  /** One item shows a device's latency and many its throughput, so they are timed apart. */
  private readonly known = new WeakMap<object, { readonly one: Pace; readonly many: Pace }>();

  for(kind: object, items: number): Pace {
    const { one, many } = remembered(this.known, kind, () => ({ one: new Pace(), many: new Pace() }));
    return items === 1 ? one : many;
  }
}
