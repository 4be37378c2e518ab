/**
 * Follows which device has which block while one row runs on several. All of them number their slots as the one schedule
 * does, and each fills only the slots that it needs.
 */
import { times } from '../../support/arrays.ts';
import { valuesIn } from './ordering.ts';
import type { Schedule } from './schedule.ts';

/** A schedule, with what `findProducers` and `rankDepthFirst` give for its plan. */
export interface SplitSchedule {
  readonly schedule: Schedule;
  readonly producers: Int32Array;
  readonly ranks: Int32Array;
}

/** What must happen before some devices can go on: first the loads, then the moves. */
export interface Supply {
  /** By device: inputs and draws. */
  readonly loads: number[][];
  /** By value: the device that it is read from, once, and those that get it. */
  readonly moves: Map<number, { readonly from: number; readonly to: number[] }>;
}

export class Placement {
  /** By device and slot: the value that lies there, or -1. */
  private readonly held: Int32Array[];

  /** `takesRotation` says whether loading an input or a draw costs a blind rotation, so that only one device should. */
  constructor(
    private readonly split: SplitSchedule,
    devices: number,
    private readonly takesRotation: (value: number) => boolean,
  ) {
    this.held = times(devices, () => new Int32Array(split.schedule.slotCount).fill(-1));
  }

  /**
   * Gives each device its count of a stage's bootstraps. Each goes where most of its operands were made, while there is
   * room. The rest go in runs of the depth-first order, in which those that later meet in a sum lie close together.
   */
  assign(bootstraps: number[], counts: readonly number[]): number[][] {
    if (counts.includes(bootstraps.length)) return counts.map((count) => (count > 0 ? bootstraps : []));
    const { schedule, ranks } = this.split;
    const wishes = bootstraps
      .map((index) => ({ index, ...this.homeOf(valuesIn(schedule.plan.encrypted.terms, index)) }))
      .sort((a, b) => b.margin - a.margin || ranks[a.index] - ranks[b.index]);
    const lists = counts.map((): number[] => []);
    const rest: number[] = [];
    for (const { index, device, margin } of wishes)
      (margin > 0 && lists[device].length < counts[device] ? lists[device] : rest).push(index);
    rest.sort((a, b) => ranks[b] - ranks[a]);
    for (const [device, list] of lists.entries()) {
      while (list.length < counts[device]) list.push(rest.pop() as number);
    }
    return lists;
  }

  /** The device that has the most of these values, and how many more than any other. Inputs count for none. */
  homeOf(values: readonly number[]): { device: number; margin: number } {
    const made = values.filter((value) => this.split.producers[value] >= 0);
    let [device, most, second] = [0, 0, 0];
    for (let other = 0; other < this.held.length; other++) {
      const count = made.reduce((sum, value) => sum + Number(this.has(other, value)), 0);
      if (count > most) [device, most, second] = [other, count, most];
      else second = Math.max(second, count);
    }
    return { device, margin: most - second };
  }

  /** Takes the values that each device is about to read, and counts them as there from now on. */
  supply(needs: readonly (readonly number[])[]): Supply {
    const { loads, moves }: Supply = { loads: needs.map(() => []), moves: new Map() };
    for (const [device, values] of needs.entries()) {
      for (const value of values) {
        if (this.has(device, value)) continue;
        const isCheap = this.split.producers[value] < 0 && !this.takesRotation(value);
        const from = isCheap ? -1 : this.held.findIndex((_, other) => this.has(other, value));
        if (from < 0) loads[device].push(value);
        else if (moves.has(value)) moves.get(value)?.to.push(device);
        else moves.set(value, { from, to: [device] });
        this.put(device, value);
      }
    }
    return { loads, moves };
  }

  /** Notes the results of bootstraps. */
  ran(device: number, bootstraps: readonly number[]): void {
    const { results } = this.split.schedule.plan.encrypted;
    for (const index of bootstraps) for (const value of results.get(index)) this.put(device, value);
  }

  private has(device: number, value: number): boolean {
    return this.held[device][this.split.schedule.slots[value]] === value;
  }

  private put(device: number, value: number): void {
    this.held[device][this.split.schedule.slots[value]] = value;
  }
}
