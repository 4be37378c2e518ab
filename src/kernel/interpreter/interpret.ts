/**
 * Runs any kernel without its hardware, slowly. Each warp runs as far ahead as barriers let it, which is the
 * schedule most likely to expose a missing barrier.
 */
import { times } from '../../support/arrays.ts';
import { invariant } from '../../support/errors.ts';
import type { Launch } from '../builder.ts';
import { WARP_THREADS } from '../ir.ts';
import { CheckedMemory } from './memory.ts';
import { Warp } from './warp.ts';

function runBlock({ kernel, values }: Launch, global: CheckedMemory, block: number): void {
  const shared = new CheckedMemory();
  shared.allocate(kernel.sharedBytes);
  const threads = Math.min(kernel.threads, WARP_THREADS);
  const runnable = times(kernel.threads / threads, (warp) =>
    new Warp({ global, shared, block, threads, firstThread: warp * threads }, kernel.entry).run(values),
  );
  const waiting = new Map<number, typeof runnable>();
  for (let warp = runnable.pop(); warp !== undefined; warp = runnable.pop()) {
    const step = warp.next();
    if (step.done) continue;
    const arrived = [...(waiting.get(step.value.id) ?? []), warp];
    if (arrived.length * threads < step.value.threads) {
      waiting.set(step.value.id, arrived);
    } else {
      waiting.delete(step.value.id);
      runnable.push(...arrived);
    }
  }
  invariant(waiting.size === 0, `${kernel.entry.name} waits for ever at a barrier`);
}

export function interpret(launch: Launch, memory: CheckedMemory): void {
  for (let block = 0; block < launch.blocks; block++) runBlock(launch, memory, block);
}
