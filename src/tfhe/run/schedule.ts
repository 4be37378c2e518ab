/**
 * Puts one row's work in stages, and gives each value a slot for as long as it lives. A stage loads the inputs that
 * it is the first to need, runs bootstraps that do not depend on one another, and stores the outputs that are then
 * complete. So transfers are spread through a run, and a device never holds all of a large input.
 */

import { Lists, PAUSE_EVERY, type Plan } from '../../lut/plan.ts';
import { times } from '../../support/arrays.ts';
import type { Task } from '../../support/tasks.ts';
import { findProducers, ReadyQueue, rankByChainLength, rankDepthFirst, valuesIn } from './ordering.ts';

/** A wave is the number of bootstraps that fill a device, and the capacity is the most in one launch. */
export interface LaunchWidth {
  readonly wave: number;
  readonly capacity: number;
}

export interface Schedule {
  readonly plan: Plan;
  /** By stage: values, bootstraps and outputs. */
  readonly loads: Lists;
  readonly bootstraps: Lists;
  readonly stores: Lists;
  /** By value. */
  readonly slots: Int32Array;
  readonly slotCount: number;
}

/** How many of the ready bootstraps to launch: whole waves if there is one. The remainder is deferred, to fill a later launch. */
export function launchSize(ready: number, { wave, capacity }: LaunchWidth): number {
  return ready < wave ? ready : Math.min(capacity, ready - (ready % wave));
}

/** The readers of each value. A reader is a bootstrap or, numbered after all of those, an output. */
class Readers {
  private readonly starts: Int32Array;
  private readers = new Int32Array(0);
  readonly count: number;

  constructor(private readonly plan: Plan) {
    this.count = plan.encrypted.count + plan.outputs.count;
    this.starts = new Int32Array(plan.valueCount + 1);
  }

  valuesOf(reader: number): number[] {
    const { encrypted, outputs } = this.plan;
    return reader < encrypted.count
      ? valuesIn(encrypted.terms, reader)
      : valuesIn(outputs.terms, reader - encrypted.count);
  }

  of(value: number): Int32Array {
    return this.readers.subarray(this.starts[value], this.starts[value + 1]);
  }

  /** A counting sort: `starts` holds each value's end until its readers have been filled in backwards. */
  *build(): Task<void> {
    const { starts } = this;
    for (let reader = 0; reader < this.count; reader++) {
      for (const value of this.valuesOf(reader)) starts[value]++;
      if (reader % PAUSE_EVERY === 0) yield;
    }
    for (let value = 1; value < starts.length; value++) starts[value] += starts[value - 1];
    this.readers = new Int32Array(starts[starts.length - 1]);
    for (let reader = this.count - 1; reader >= 0; reader--) {
      for (const value of this.valuesOf(reader)) this.readers[--starts[value]] = reader;
      if (reader % PAUSE_EVERY === 0) yield;
    }
  }
}

class Scheduler {
  private readonly result: Omit<Schedule, 'slotCount'>;
  private readonly ready: ReadyQueue;
  /** By reader: the values that a bootstrap has yet to make for it. */
  private readonly missing: Int32Array;
  /** By value: the readers that have yet to run. */
  private readonly unread: Int32Array;
  private readonly freeSlots: number[] = [];
  private slotCount = 0;

  constructor(
    private readonly plan: Plan,
    private readonly readers: Readers,
    private readonly producers: Int32Array,
    ranks: Int32Array,
  ) {
    const slots = new Int32Array(plan.valueCount).fill(-1);
    this.result = { plan, loads: new Lists(), bootstraps: new Lists(), stores: new Lists(), slots };
    this.ready = new ReadyQueue(ranks);
    this.missing = new Int32Array(readers.count);
    this.unread = new Int32Array(plan.valueCount);
  }

  *run(width: LaunchWidth): Task<Schedule> {
    const { plan, readers, ready } = this;
    const passingThrough: number[] = [];
    for (let reader = 0; reader < readers.count; reader++) {
      for (const value of readers.valuesOf(reader)) {
        this.unread[value]++;
        if (this.producers[value] >= 0) this.missing[reader]++;
      }
      if (this.missing[reader] === 0) (reader < plan.encrypted.count ? ready : passingThrough).push(reader);
      if (reader % PAUSE_EVERY === 0) yield;
    }
    while (ready.size > 0) {
      const bootstraps = times(launchSize(ready.size, width), () => ready.pop());
      this.addStage(bootstraps, []);
      yield;
    }
    for (let start = 0; start < passingThrough.length; start += width.capacity) {
      this.addStage([], passingThrough.slice(start, start + width.capacity));
      yield;
    }
    return { ...this.result, slotCount: this.slotCount };
  }

  private addStage(bootstraps: number[], outputs: number[]): void {
    const { plan, readers, result } = this;
    for (const value of bootstraps.flatMap((index) => plan.encrypted.results.get(index))) {
      this.giveSlot(value);
      for (const reader of readers.of(value)) {
        if (--this.missing[reader] === 0) (reader < plan.encrypted.count ? this.ready : outputs).push(reader);
      }
    }
    const read = [...bootstraps, ...outputs].flatMap((reader) => readers.valuesOf(reader));
    const loads: number[] = [];
    for (const value of read) {
      if (result.slots[value] >= 0) continue;
      this.giveSlot(value);
      loads.push(value);
    }
    // A stage may be spread over several launches, so its slots are free only from the next stage on.
    for (const value of read) {
      if (--this.unread[value] === 0) this.freeSlots.push(result.slots[value]);
    }
    result.loads.push(loads);
    result.bootstraps.push(bootstraps);
    result.stores.push(outputs.map((reader) => reader - plan.encrypted.count));
  }

  private giveSlot(value: number): void {
    this.result.slots[value] = this.freeSlots.pop() ?? this.slotCount++;
  }
}

/** The fastest schedule if it needs at most `slotBudget` slots; otherwise the one that needs the fewest. */
export function* makeSchedule(plan: Plan, width: LaunchWidth, slotBudget: number): Task<Schedule> {
  const producers = findProducers(plan);
  const readers = new Readers(plan);
  yield* readers.build();
  const fast = yield* new Scheduler(plan, readers, producers, yield* rankByChainLength(plan, producers)).run(
    width,
  );
  if (fast.slotCount <= slotBudget) return fast;
  const depthFirst = yield* new Scheduler(
    plan,
    readers,
    producers,
    yield* rankDepthFirst(plan, producers),
  ).run(width);
  return depthFirst.slotCount < fast.slotCount ? depthFirst : fast;
}
