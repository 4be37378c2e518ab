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
import { Arrivals } from './arrivals.ts';
import { CheckedMemory } from './memory.ts';
import { type Execution, Warp, type WarpContext } from './warp.ts';

type Surroundings = Pick<WarpContext, 'global' | 'isReadOnly'>;

interface Task {
  readonly execution: Execution;
  /** Its block's place in the cluster. */
  readonly rank: number;
  /** Absent while it waits at a barrier. */
  canGoOn?: () => boolean;
}

const always = (): boolean => true;

/** Runs the blocks from `first` that form one cluster. Most kernels' clusters are a single block. */
function runCluster({ kernel, values }: Launch, surroundings: Surroundings, first: number): void {
  const threads = Math.min(kernel.threads, WARP_THREADS);
  const cluster: Arrivals[] = [];
  const tasks = times(kernel.clusterBlocks, (rank): Task[] => {
    const [shared, local] = [new CheckedMemory(), new CheckedMemory()];
    shared.allocate(kernel.sharedBytes);
    const arrivals = new Arrivals(shared, kernel.sharedBytes);
    cluster.push(arrivals);
    return times(kernel.threads / threads, (warp) => {
      const localBases = times(kernel.localBytes > 0 ? threads : 0, () => local.allocate(kernel.localBytes));
      const own = { shared, local, localBases, threads, firstThread: warp * threads, block: first + rank };
      const execution = new Warp({ ...surroundings, ...own, arrivals, cluster }, kernel.entry).run(values);
      return { execution, rank, canGoOn: always };
    });
  }).flat();

  const waiting = new Map<string, Task[]>();
  const meet = (task: Task, barrier: string, expected: number): void => {
    const arrived = [...(waiting.get(barrier) ?? []), task];
    const isComplete = arrived.length * threads >= expected;
    waiting.set(barrier, isComplete ? [] : arrived);
    for (const each of arrived) each.canGoOn = isComplete ? always : undefined;
  };
  // The warp that ran last is tried first, so that it gets as far ahead as it can.
  while (tasks.length > 0) {
    const index = tasks.findLastIndex(({ canGoOn }) => canGoOn?.());
    invariant(index >= 0, `${kernel.entry.name} waits for ever at a barrier`);
    const [task] = tasks.splice(index, 1);
    const { done, value: wait } = task.execution.next();
    if (done) {
      if (!tasks.some(({ rank }) => rank === task.rank)) cluster[task.rank].end();
      continue;
    }
    tasks.push(task);
    if (wait.kind === 'phase') task.canGoOn = wait.hasPassed;
    else if (wait.kind === 'block') meet(task, `${task.rank} ${wait.id}`, wait.threads);
    else meet(task, 'cluster', kernel.clusterBlocks * kernel.threads);
  }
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
  invariant(launch.blocks % kernel.clusterBlocks === 0, 'a launch has part of a cluster');
  for (let first = 0; first < launch.blocks; first += kernel.clusterBlocks)
    runCluster({ ...launch, kernel }, { global, isReadOnly }, first);
}
