/** Finds long products and sums of ciphertexts, such as `reduce` writes, so that they can be made as balanced trees. */
import type { Definition } from '../circuit/semantics/definition.ts';

/** Balancing a product saves levels. Balancing a sum saves only launches and rescales, so it takes more terms to matter. */
const FEWEST_LEAVES = { mul: 4, add: 8 };

export interface Tree {
  readonly leaves: readonly number[];
  /** The values between the leaves and the result, which nothing else uses. */
  readonly inner: readonly number[];
}

/** By value: how many steps and outputs take it. */
export function countUses({ steps, shapes, outputs }: Definition): number[] {
  const uses = shapes.map(() => 0);
  for (const { operands } of steps) for (const operand of operands) uses[operand]++;
  for (const { value } of outputs) uses[value]++;
  return uses;
}

/** By the value that each gives. Trees that are balanced as written are left out. */
export function findTrees(definition: Definition): Map<number, Tree> {
  const { inputs, steps, shapes } = definition;
  const uses = countUses(definition);
  const kindOf = (value: number): keyof typeof FEWEST_LEAVES | undefined => {
    const step = steps[value - inputs.length];
    const name = step?.operation.name;
    const isJoin = (name === 'mul' || name === 'add') && step.operands.every((each) => !shapes[each].isPlain);
    return isJoin ? name : undefined;
  };
  const [trees, taken] = [new Map<number, Tree>(), new Set<number>()];
  for (let top = shapes.length - 1; top >= inputs.length; top--) {
    const kind = kindOf(top);
    if (!kind || taken.has(top)) continue;
    const [leaves, inner]: number[][] = [[], []];
    let height = 0;
    for (const stack = [[top, 0]]; stack.length > 0; ) {
      const [value, depth] = stack.pop() as number[];
      height = Math.max(height, depth);
      if (value !== top && (kindOf(value) !== kind || uses[value] > 1)) {
        leaves.push(value);
        continue;
      }
      if (value !== top) inner.push(value);
      taken.add(value);
      const [left, right] = steps[value - inputs.length].operands;
      stack.push([right, depth + 1], [left, depth + 1]);
    }
    if (leaves.length >= FEWEST_LEAVES[kind] && height > Math.ceil(Math.log2(leaves.length)))
      trees.set(top, { leaves, inner });
  }
  return trees;
}

/** Joins the two shallowest until one is left, as Huffman's code does. That gives the least depth there is. */
export function joinShallowest<T>(
  items: readonly T[],
  depthOf: (item: T) => number,
  join: (a: T, b: T) => T,
): T {
  // Results are made in order of depth, so two queues do the work of a heap.
  const queues = [items.toSorted((a, b) => depthOf(a) - depthOf(b)), [] as T[]];
  const heads = [0, 0];
  const take = (): T => {
    const [given, made] = queues.map((queue, side) =>
      heads[side] < queue.length ? depthOf(queue[heads[side]]) : Infinity,
    );
    const side = given <= made ? 0 : 1;
    return queues[side][heads[side]++];
  };
  for (let left = items.length; left > 1; left--) queues[1].push(join(take(), take()));
  return take();
}
