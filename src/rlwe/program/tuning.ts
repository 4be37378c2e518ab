/** How much work goes into a launch and into a batch. An element is one word of a limb, read or written. */
import type { Backend } from '../../device/backend.ts';
import type { BatchLimits } from './batches.ts';

export interface Tuning {
  /** Independent operations share a launch until it has this many elements. */
  readonly mergedElements: number;
  /** The most elements that such sharing may make ahead of their turn. */
  readonly aheadElements: number;
  /** Base conversions are cut by their targets until a launch has this many elements to convert, each a long task. */
  readonly conversionElements: number;
  /** Rows share launches until the average one has about this many elements, or there are `rows`, or they take `poolBytes`. */
  readonly launchElements: number;
  readonly rows: number;
  readonly poolBytes: number;
  readonly batch: BatchLimits;
  /** The most batches in flight. */
  readonly lookAhead: number;
}

/** A launch costs a few microseconds whatever its size, in which time a GPU can move a few million elements. */
export const GPU: Tuning = {
  mergedElements: 2 ** 25,
  aheadElements: 2 ** 26,
  conversionElements: 2 ** 18,
  launchElements: 2 ** 25,
  rows: 1024,
  poolBytes: 2 ** 30,
  batch: { elements: 2 ** 33, stages: 512, hostBytes: 2 ** 25 },
  lookAhead: 4,
};

/** A CPU is fastest while a launch's limbs stay in its caches, so it shares launches only to give every thread work. */
function cpuTuning(threads: number): Tuning {
  return {
    mergedElements: 0,
    aheadElements: 0,
    conversionElements: 0,
    launchElements: threads * 2 ** 16,
    rows: 16,
    poolBytes: threads * 2 ** 21,
    batch: { elements: 2 ** 24, stages: 256, hostBytes: 2 ** 24 },
    lookAhead: 2,
  };
}

export const tuningFor = ({ target, units }: Backend): Tuning =>
  target.style === 'gpu' ? GPU : cpuTuning(units);
