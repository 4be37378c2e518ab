import { shown } from '../../../support/names.ts';
import { describeNode, type Node, type Subgraph } from '../../read/graph.ts';
import type { Budget } from './budget.ts';
import { invalidModel } from './refusals.ts';

/** Its inputs, and all that its branches name, since they may read the graph around them. */
function namesRead(node: Node, budget: Budget): readonly string[] {
  budget.spend('nodes', 1 + node.inputs.length + node.outputs.length + node.attributes.names.length);
  if (node.op !== 'If') return node.inputs;
  const branches = ['then_branch', 'else_branch'].flatMap((name) => node.attributes.graph(name) ?? []);
  const inner = branches.flatMap(({ nodes, outputs }) => [
    ...outputs.map(({ name }) => name),
    ...nodes.flatMap((each) => namesRead(each, budget)),
  ]);
  return [...node.inputs, ...inner];
}

/**
 * The nodes that the outputs depend on, each after those that it reads, and the names that are read. ONNX asks for that
 * order, but tools that edit graphs do not all keep it.
 */
export function liveNodes(
  { nodes, outputs }: Subgraph,
  budget: Budget,
): { nodes: Node[]; used: ReadonlySet<string> } {
  const reads = new Map(nodes.map((node) => [node, namesRead(node, budget)]));
  const writers = new Map<string, Node>();
  for (const node of nodes) {
    for (const name of node.outputs.filter(Boolean)) {
      if (writers.has(name)) throw invalidModel(`two nodes write '${shown(name, 100)}'`);
      writers.set(name, node);
    }
  }
  const used = new Set(outputs.map(({ name }) => name));
  const live = new Set<Node>();
  for (const name of used) {
    const writer = writers.get(name);
    if (!writer || live.has(writer)) continue;
    live.add(writer);
    for (const other of reads.get(writer) ?? []) used.add(other);
  }

  // Depth first, on a stack of its own, since a chain may be longer than the call stack allows.
  const [opened, ordered] = [new Set<Node>(), new Set<Node>()];
  const stack = nodes.filter((node) => live.has(node)).reverse();
  for (let node = stack.at(-1); node; node = stack.at(-1)) {
    if (opened.has(node)) {
      ordered.add(node);
      stack.pop();
      continue;
    }
    opened.add(node);
    for (const name of reads.get(node) ?? []) {
      const writer = writers.get(name);
      if (!writer || ordered.has(writer)) continue;
      if (opened.has(writer)) throw invalidModel(`${describeNode(node)} depends on its own result`);
      stack.push(writer);
    }
  }
  return { nodes: [...ordered], used };
}
