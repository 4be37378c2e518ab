/** Which of the bootstraps that are ready should go first. A lower rank is more urgent. */

import { type Lists, PAUSE_EVERY, type Plan } from '../../lut/plan.ts';
import type { Task } from '../../support/tasks.ts';

/** For each value, the bootstrap that makes it, or -1 if it comes from the host. */
export function findProducers(plan: Plan): Int32Array {
  const producers = new Int32Array(plan.valueCount).fill(-1);
  for (let index = 0; index < plan.encrypted.count; index++) {
    for (const value of plan.encrypted.results.get(index)) producers[value] = index;
  }
  return producers;
}

/** The values in one sum, without their weights. */
export function valuesIn(terms: Lists, index: number): number[] {
  return terms.get(index).filter((_, place) => place % 2 === 0);
}

/** The fastest order: those with the longest chain still to come go first. It can keep many blocks alive. */
export function* rankByChainLength({ encrypted }: Plan, producers: Int32Array): Task<Int32Array> {
  const ranks = new Int32Array(encrypted.count);
  for (let index = encrypted.count - 1; index >= 0; index--) {
    for (const value of valuesIn(encrypted.terms, index)) {
      const producer = producers[value];
      if (producer >= 0) ranks[producer] = Math.min(ranks[producer], ranks[index] - 1);
    }
    if (index % PAUSE_EVERY === 0) yield;
  }
  return ranks;
}

/** The order that needs the fewest slots: depth first from each output, so that a block is made just before it is used. */
export function* rankDepthFirst({ encrypted, outputs }: Plan, producers: Int32Array): Task<Int32Array> {
  const [UNSEEN, OPEN] = [-2, -1];
  const ranks = new Int32Array(encrypted.count).fill(UNSEEN);
  const stack: number[] = [];
  const visitLater = (values: number[]): void => {
    for (const value of values.reverse()) {
      if (producers[value] >= 0 && ranks[producers[value]] === UNSEEN) stack.push(producers[value]);
    }
  };
  let next = 0;
  for (let output = 0; output < outputs.count; output++) {
    visitLater(valuesIn(outputs.terms, output));
    while (stack.length > 0) {
      const index = stack[stack.length - 1];
      if (ranks[index] === UNSEEN) {
        ranks[index] = OPEN;
        visitLater(valuesIn(encrypted.terms, index));
        continue;
      }
      stack.pop();
      if (ranks[index] !== OPEN) continue;
      ranks[index] = next++;
      if (next % PAUSE_EVERY === 0) yield;
    }
  }
  return ranks;
}

/** A binary heap of bootstraps by rank. Equal ranks keep the plan's order. */
export class ReadyQueue {
  private readonly heap: number[] = [];

  constructor(private readonly ranks: Int32Array) {}

  get size(): number {
    return this.heap.length;
  }

  private precedes(a: number, b: number): boolean {
    return (this.ranks[a] - this.ranks[b] || a - b) < 0;
  }

  push(item: number): void {
    const { heap } = this;
    let place = heap.length;
    for (; place > 0 && this.precedes(item, heap[(place - 1) >> 1]); place = (place - 1) >> 1) {
      heap[place] = heap[(place - 1) >> 1];
    }
    heap[place] = item;
  }

  pop(): number {
    const { heap } = this;
    const [first] = heap;
    const last = heap.pop() as number;
    if (heap.length === 0) return first;
    let place = 0;
    for (let child = 1; child < heap.length; place = child, child = 2 * child + 1) {
      if (child + 1 < heap.length && this.precedes(heap[child + 1], heap[child])) child++;
      if (!this.precedes(heap[child], last)) break;
      heap[place] = heap[child];
    }
    heap[place] = last;
    return first;
  }
}
