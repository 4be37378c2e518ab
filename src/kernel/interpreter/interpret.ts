/**
 * Runs any kernel without its hardware, slowly. Each warp runs as far ahead as barriers let it, which is the
 * schedule most likely to expose a missing barrier.
 */
import { times } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import { invariant } from '../../support/errors.ts';
import type { Launch } from '../builder.ts';
import { type Kernel, type Operand, WARP_THREADS } from '../ir.ts';
import { lowerToWords } from '../lowering/wide.ts';
import { PointerUses } from '../read-only.ts';
import { CheckedMemory } from './memory.ts';
import { Warp, type WarpContext } from './warp.ts';

type Surroundings = Pick<WarpContext, 'global' | 'isReadOnly' | 'block'>;

function runBlock({ kernel, values }: Launch, surroundings: Surroundings): void {
  const shared = new CheckedMemory();
  shared.allocate(kernel.sharedBytes);
  const threads = Math.min(kernel.threads, WARP_THREADS);
  const local = new CheckedMemory();
  const runnable = times(kernel.threads / threads, (warp) => {
    const localBases = times(kernel.localBytes > 0 ? threads : 0, () => local.allocate(kernel.localBytes));
    const context = { ...surroundings, shared, local, localBases, threads, firstThread: warp * threads };
    return new Warp(context, kernel.entry).run(values);
  });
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

const lowered = new WeakMap<Kernel, Kernel>();
const pointerUses = new WeakMap<Kernel, PointerUses>();

export function interpret(launch: Launch, global: CheckedMemory): void {
  const kernel = remembered(lowered, launch.kernel, () => lowerToWords(launch.kernel));
  // A CPU's block is one thread, and all its loads are coherent.
  const uses =
    kernel.threads > 1 ? remembered(pointerUses, kernel, () => new PointerUses(kernel)) : undefined;
  const isInPlace = uses?.isInPlace(launch.values) ?? false;
  const isReadOnly = (pointer: Operand): boolean => uses?.isReadOnly(pointer, isInPlace) ?? false;
  global.beginLaunch();
  for (let block = 0; block < launch.blocks; block++)
    runBlock({ ...launch, kernel }, { global, isReadOnly, block });
}
