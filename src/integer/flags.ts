/** Questions about many blocks at once. Adding is free, so each bootstrap takes as many as range and noise allow. */
import { added, type Block, isConstant, ONE, within, ZERO } from '../lut/block.ts';
import type { BlockGraph } from '../lut/graph.ts';
import { NIBBLE, negatedFlag, takesWideTables } from './digits.ts';

/** The greatest sum that one bootstrap can test for zero. A wide table takes 16, as only 0 and 16 then lie 16 apart. */
const zeroTestLimit = (graph: BlockGraph): number => (takesWideTables(graph) ? NIBBLE : NIBBLE - 1);

const isNonZero = (graph: BlockGraph, block: Block): Block =>
  graph.lookup(block, (value) => Number(value !== 0));

/**
 * Cuts blocks into runs whose sums fit a bootstrap, and returns each run's running sums. `bound` gives the greatest
 * value of a sum, or undefined if the next block may not join it. A run's second block joins even if that takes a
 * refresh, so that every pass makes progress.
 */
function runningSums(
  graph: BlockGraph,
  blocks: readonly Block[],
  bound: (sum: Block, next: Block) => number | undefined,
): Block[][] {
  const runs: Block[][] = [];
  for (const block of blocks) {
    const run = runs.at(-1) ?? [];
    const sum = run.at(-1);
    const max = sum && bound(sum, block);
    if (sum && max !== undefined && (run.length === 1 || graph.fits(added(sum, block)))) {
      run.push(within(graph.sum(sum, block), 0, max));
    } else {
      runs.push([block]);
    }
  }
  return runs;
}

const upTo = (limit: number) => (sum: Block, next: Block) =>
  sum.max + next.max <= limit ? sum.max + next.max : undefined;
const totalOf = (run: Block[]): Block => run[run.length - 1];

/** Whether any of these flags or digits is not zero. */
export function any(graph: BlockGraph, blocks: readonly Block[]): Block {
  if (blocks.some((block) => block.min > 0)) return ONE;
  let open = blocks.filter((block) => !isConstant(block));
  if (open.length === 0) return ZERO;
  do {
    open = runningSums(graph, open, upTo(zeroTestLimit(graph))).map((run) => isNonZero(graph, totalOf(run)));
  } while (open.length > 1);
  return open[0];
}

export function all(graph: BlockGraph, flags: readonly Block[]): Block {
  return negatedFlag(any(graph, flags.map(negatedFlag)));
}

/** For each i from 0 to the length: whether any of the first i flags or digits is not zero. */
export function anyBefore(graph: BlockGraph, blocks: readonly Block[]): Block[] {
  const runs = runningSums(graph, blocks, upTo(zeroTestLimit(graph) - 1));
  const totals = runs.slice(0, -1).map((run) => isNonZero(graph, totalOf(run)));
  const beforeRun = totals.length === 0 ? [ZERO] : anyBefore(graph, totals);
  return [
    ZERO,
    ...runs.flatMap((run, index) => run.map((sum) => isNonZero(graph, graph.sum(sum, beforeRun[index])))),
  ];
}

/** The sum of digits or flags of which at most one is not zero. */
export function exclusiveSum(graph: BlockGraph, blocks: readonly Block[]): Block {
  let open = blocks.filter((block) => block.max > 0);
  while (open.length > 1) {
    const totals = runningSums(graph, open, (sum, next) => Math.max(sum.max, next.max)).map(totalOf);
    open = totals.length === 1 ? totals : totals.map((total) => graph.refresh(total));
  }
  return open[0] ?? ZERO;
}
