/** Divides items among devices so that all would finish together. It is list scheduling by the earliest finish. */
import type { Replicas } from './replicas.ts';
import type { Member } from './team.ts';

/** A copy between devices passes through the host. This is on the slow side of what that achieves. */
const COPIED_BYTES_A_MILLISECOND = 2 ** 20;
const COPY_MILLISECONDS = 0.05;

export interface Item {
  readonly index: number;
  readonly cost: number;
  readonly residents: readonly Replicas[];
}

/** Items for one device, and when it would be done with them. */
export class Share {
  readonly items: Item[] = [];
  private readonly copied = new Set<Replicas>();

  /** `pace` is in milliseconds for a unit of cost, and `end` starts as the time for which the device is still busy. */
  constructor(
    readonly member: Member,
    private readonly pace: number,
    public end = 0,
  ) {}

  /** A resident that several items have is copied once. */
  copyingTime({ residents }: Item): number {
    let time = 0;
    for (const replicas of residents) {
      if (replicas.isOn(this.member) || this.copied.has(replicas)) continue;
      time += COPY_MILLISECONDS + replicas.bytes / COPIED_BYTES_A_MILLISECOND;
    }
    return time;
  }

  endWith(item: Item): number {
    return this.end + this.pace * item.cost + this.copyingTime(item);
  }

  add(item: Item): void {
    this.end = this.endWith(item);
    this.items.push(item);
    for (const replicas of item.residents) this.copied.add(replicas);
  }
}

/** Each device wants first the items whose residents it has, and among those the costliest. A tie goes to the earlier share. */
export function fillShares(items: readonly Item[], shares: readonly Share[]): void {
  const byCost = items.toSorted((a, b) => b.cost - a.cost);
  const hasResidents = items.some(({ residents }) => residents.length > 0);
  const wishes = shares.map((share) => {
    if (!hasResidents) return { share, list: byCost, next: 0 };
    const times = new Map(items.map((item) => [item, share.copyingTime(item)]));
    const list = byCost.toSorted((a, b) => (times.get(a) as number) - (times.get(b) as number));
    return { share, list, next: 0 };
  });
  const taken = new Set<Item>();
  while (taken.size < items.length) {
    let [best, earliest] = [wishes[0], Infinity];
    for (const wish of wishes) {
      while (taken.has(wish.list[wish.next])) wish.next++;
      const end = wish.share.endWith(wish.list[wish.next]);
      if (end < earliest) [best, earliest] = [wish, end];
    }
    best.share.add(best.list[best.next]);
    taken.add(best.list[best.next]);
  }
}
