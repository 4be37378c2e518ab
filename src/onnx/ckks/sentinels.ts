/**
 * Outside its interval a polynomial drifts from its function, and a run would end with a wrong answer that looks right. So the
 * output also carries a high power of each operand: one that is under a millionth where the samples lie, and is 1 at the
 * interval's end. The client refuses a run in which it gets that far.
 */
import type { Bounds } from '../engine.ts';
import { heldBy, hullOf, type Scaling } from './ranges.ts';

/** Of an operand x in [-1, 1], the power 2^squarings of x itself, or of (1 + side * x) / 2 if only that side needs watching. */
export interface Sentinel {
  readonly side?: -1 | 1;
  readonly squarings: number;
}

/** The most that the output's sentinels may hold. It is about 400 deviations of a rescale's noise at the coarsest scale. */
export const SENTINEL_LIMIT = 2 ** -8;
/** A power goes to the output times this, so that noise cannot hide one of 1. */
export const SENTINEL_WEIGHT = (9 / 8) * SENTINEL_LIMIT;

/** The most that a power is on the samples. */
const QUIET = 2 ** -20;
/** An end cannot be told from samples that are nearer to it than this share of the width. Only an end beside zero can be so near. */
const LEAST_GAP = 2 ** -14;

/** Leaves room between the samples and the ends of an interval. */
export const LEAST_MARGIN = 1 / 64;

/** For an operand that this scaling takes to [-1, 1]. Undefined if it is proven to stay there. */
export function sentinelFor(scaling: Scaling, seen: Bounds, proven: Bounds): Sentinel | undefined {
  const [[low, high], [least, most]] = [seen, proven].map(({ low, high }) =>
    hullOf({ low: heldBy(scaling, low), high: heldBy(scaling, high) }),
  );
  const ends = [
    { side: -1, isOpen: least < -1, gap: (1 + low) / 2 },
    { side: 1, isOpen: most > 1, gap: (1 - high) / 2 },
  ] as const;
  const watched = ends.filter(({ isOpen, gap }) => isOpen && gap >= LEAST_GAP);
  if (watched.length === 0) return undefined;
  // The width is 2 for x itself, and 1 for one side. Samples that are all alike still get a power that is steep.
  const reach = Math.max(0.5, 1 - watched.length * Math.min(...watched.map(({ gap }) => gap)));
  const squarings = Math.ceil(Math.log2(Math.log(QUIET) / Math.log(reach)));
  return watched.length === 1 ? { side: watched[0].side, squarings } : { squarings };
}

/** Its weight takes a level, and so does moving one side onto [0, 1]. */
export const levelsOf = ({ side, squarings }: Sentinel): number => squarings + (side ? 2 : 1);
