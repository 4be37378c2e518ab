import type { Graph } from '../read/graph.ts';
import { Algebra } from './import/algebra.ts';
import { Budget, LIMITS, type Limits } from './import/budget.ts';
import { fuse } from './import/fuse.ts';
import { joinOutputs, splitInput } from './import/ports.ts';
import { walk } from './import/walk.ts';
import type { Network } from './network.ts';
import { pruned } from './prune.ts';

/** Folds a graph's constants, and fuses what is linear. No matrix of a layer is built until the whole graph has been checked. */
export function importNetwork(
  graph: Graph,
  limits: Partial<Limits> = {},
  wanted: 'scores' | 'label' = 'scores',
): Network {
  const budget = new Budget({ ...LIMITS, ...limits });
  const algebra = new Algebra(budget);
  const { input, values } = splitInput(graph.inputs, algebra);
  const { output, classes, logits } = joinOutputs(walk(graph, values, algebra), algebra, wanted);
  return pruned({ ...fuse(input, output, budget, logits), ...(classes && { classes }) });
}
