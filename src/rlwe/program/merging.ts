/**
 * Puts operations that do not depend on one another into one launch: the baby steps of a linear map, say, or the same
 * key switch on many parts of a vector. Operations run in the order written, and each takes along the later ones of its
 * kind that are ready. Running early makes results live longer, so only so many limbs may be made ahead of their turn.
 */
import { remembered } from '../../support/caches.ts';
import type { Task } from '../../support/tasks.ts';

export interface Node {
  /** Operations can share a launch if these are the same. */
  readonly kind: unknown;
  /** The earlier nodes whose results it reads, each once. */
  readonly needs: readonly number[];
  /** The limbs that it makes, and those that it reads and writes in all. */
  readonly made: number;
  readonly traffic: number;
}

export interface MergeLimits {
  /** A launch with this much traffic fills the device, and takes no more. */
  readonly launchLimbs: number;
  readonly aheadLimbs: number;
}

/** The nodes of each launch, in the order of running. */
export function* mergeLaunches(
  nodes: readonly Node[],
  { launchLimbs, aheadLimbs }: MergeLimits,
): Task<number[][]> {
  const users = nodes.map((): number[] => []);
  for (const [number, { needs }] of nodes.entries()) for (const need of needs) users[need].push(number);
  const waitsFor = nodes.map(({ needs }) => needs.length);
  const usersLeft = users.map((list) => list.length);
  const isDone = nodes.map(() => false);

  /** By kind, from the last node to the first, so that the next to run is popped. */
  const ready = new Map<unknown, number[]>();
  const makeReady = (number: number): void => {
    const list = remembered(ready, nodes[number].kind, () => []);
    list.splice(list.findLastIndex((other) => other > number) + 1, 0, number);
  };
  for (let number = nodes.length - 1; number >= 0; number--) if (waitsFor[number] === 0) makeReady(number);

  const early = new Set<number>();
  let ahead = 0;
  const catchUp = (number: number): void => {
    if (early.delete(number)) ahead -= nodes[number].made;
  };

  const launches: number[][] = [];
  for (const [turn, node] of nodes.entries()) {
    catchUp(turn);
    if (isDone[turn]) continue;
    // Every earlier node has run, so this one is the first of its kind that is ready.
    const list = ready.get(node.kind) as number[];
    const launch = [list.pop() as number];
    for (let traffic = node.traffic; list.length > 0 && traffic < launchLimbs; ) {
      const next = list[list.length - 1];
      if (ahead + nodes[next].made > aheadLimbs) break;
      launch.push(list.pop() as number);
      early.add(next);
      ahead += nodes[next].made;
      traffic += nodes[next].traffic;
    }
    for (const number of launch) {
      isDone[number] = true;
      for (const user of users[number]) if (--waitsFor[user] === 0) makeReady(user);
      for (const need of nodes[number].needs) if (--usersLeft[need] === 0) catchUp(need);
    }
    launches.push(launch);
    yield;
  }
  return launches;
}
