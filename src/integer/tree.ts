/** A decision tree on flags, with constants at its leaves. One path is taken, so the leaves add up with no carries. */
import { added, type Block, isConstant, ONE, scaled, within, ZERO } from '../lut/block.ts';
import type { BlockGraph } from '../lut/graph.ts';
import { times } from '../support/arrays.ts';
import { remembered } from '../support/caches.ts';
import type { Task } from '../support/tasks.ts';
import { type Digits, digitValues, NIBBLE } from './digits.ts';

export const MAX_TREE_DEPTH = 1000;

export interface Split {
  readonly flag: number;
  /** Where the flag is false, and where it is true. */
  readonly sides: readonly [Tree, Tree];
}

export type Tree = Split | { readonly values: readonly bigint[] };

const LEAF = -1n;

/** The number of values at a leaf, and then the nodes, each before its sides: a flag's number, or -1 and a leaf's values. */
export function constantsOfTree(tree: Tree, width: number): bigint[] {
  const constants = [BigInt(width)];
  const write = (node: Tree): void => {
    if ('values' in node) for (const value of [LEAF, ...node.values]) constants.push(value);
    else {
      constants.push(BigInt(node.flag));
      node.sides.forEach(write);
    }
  };
  write(tree);
  return constants;
}

/** Undefined if the constants are no tree on so many flags, or if a value fails the test. */
export function treeOfConstants(
  constants: readonly bigint[],
  flags: number,
  fits: (value: bigint) => boolean = () => true,
): Tree | undefined {
  const width = Number(constants[0]);
  let next = 1;
  const read = (depth: number): Tree | undefined => {
    const flag = constants[next++];
    if (flag === LEAF) {
      next += width;
      const values = constants.slice(next - width, next);
      return values.every(fits) ? { values } : undefined;
    }
    if (!(flag >= 0n && flag < flags && depth < MAX_TREE_DEPTH)) return undefined;
    const ifFalse = read(depth + 1);
    const ifTrue = ifFalse && read(depth + 1);
    return ifTrue && { flag: Number(flag), sides: [ifFalse, ifTrue] };
  };
  const tree = width >= 1 ? read(0) : undefined;
  return next === constants.length ? tree : undefined;
}

type Leaf = Exclude<Tree, Split>;

/** Splits whose flags, with the one that says that they are reached, are the input of one bootstrap. */
interface Cell {
  /** The flag of reaching it, and then those of its splits. */
  readonly blocks: readonly Block[];
  /** The node that it is left by, if it is reached. */
  exit(values: readonly number[]): Tree | undefined;
  readonly exits: readonly Tree[];
}

const isLeaf = (node: Tree): node is Leaf => 'values' in node;
const isTwig = (node: Tree): node is Split => !isLeaf(node) && node.sides.every(isLeaf);

class TreeLowering {
  private readonly cells: Cell[] = [];

  constructor(
    private readonly graph: BlockGraph,
    private readonly flags: readonly Block[],
  ) {}

  /** `result` of the node that the cell is left by, or 0 if the cell is not reached. */
  private onExit({ blocks, exit, exits }: Cell, result: (node: Tree) => number): Block {
    const { graph } = this;
    if (graph.wide) {
      // One product serves every function of the split.
      const [ifFalse, ifTrue] = exits.map(result);
      const both = graph.apply(blocks, (reached, flag) => reached * flag);
      const sum = graph.combine([
        [blocks[0], ifFalse],
        [both, ifTrue - ifFalse],
      ]);
      return within(sum, 0, Math.max(ifFalse, ifTrue));
    }
    // A table is as cheap as a multiple of the flag would be, and far less noisy.
    const { packed, unpack } = graph.pack(blocks);
    const table = (value: number): number => {
      const node = exit(unpack(value));
      return node ? result(node) : 0;
    };
    const linear = graph.lookup(packed, table);
    return graph.noise(linear) <= 1 ? linear : graph.refresh(linear);
  }

  /** With `takesTwigs`, a split with two leaves joins its parent's cell. That table has 8 entries, so two fit a bootstrap. */
  *walk(root: Split, takesTwigs: boolean): Task<void> {
    const open: [Split, Block][] = [[root, ONE]];
    for (const [split, reached] of open) {
      const twig = takesTwigs && !isConstant(reached) ? split.sides.find(isTwig) : undefined;
      const cell: Cell = {
        blocks: [reached, this.flags[split.flag], ...(twig ? [this.flags[twig.flag]] : [])],
        exit([isReached, flag, twigFlag]) {
          const side = isReached ? split.sides[flag] : undefined;
          return twig && side === twig ? twig.sides[twigFlag] : side;
        },
        exits: split.sides.flatMap((side) => (side === twig ? twig.sides : [side])),
      };
      this.cells.push(cell);
      for (const node of cell.exits)
        if (!isLeaf(node)) open.push([node, this.onExit(cell, (taken) => Number(taken === node))]);
      yield;
    }
  }

  /** `result` of the leaf that is reached, from these cells. It is from 0 to 15. */
  private onLeaf(cells: readonly Cell[], result: (leaf: Leaf) => number): Block {
    const parts = cells.map((cell) => this.onExit(cell, (node) => (isLeaf(node) ? result(node) : 0)));
    return sumOfOne(this.graph, parts);
  }

  /** Each digit is a sum over the cells. */
  *direct(digitsOf: (leaf: Leaf) => number[], count: number): Task<Block[]> {
    const cells = this.cells.filter(({ exits }) => exits.some(isLeaf));
    const digits: Block[] = [];
    for (let place = 0; place < count; place++) {
      digits.push(this.onLeaf(cells, (leaf) => digitsOf(leaf)[place]));
      yield;
    }
    return digits;
  }

  /** The leaves' different values are numbered from 1, 15 to a group. Each digit is then a table of each group's number. */
  *indexed(digitsOf: (leaf: Leaf) => number[], count: number): Task<Block[]> {
    const groups: { rows: number[][]; cells: Set<Cell> }[] = [];
    const places = new Map<number[], [group: number, row: number]>();
    for (const cell of this.cells) {
      for (const digits of cell.exits.filter(isLeaf).map(digitsOf)) {
        if (!digits.some(Boolean)) continue;
        const [group] = remembered(places, digits, () => {
          if ((groups.at(-1)?.rows.length ?? NIBBLE) === NIBBLE)
            groups.push({ rows: [digits.map(() => 0)], cells: new Set() });
          return [groups.length - 1, groups[groups.length - 1].rows.push(digits) - 1];
        });
        groups[group].cells.add(cell);
      }
    }
    const parts = times(count, (): Block[] => []);
    for (const [group, { rows, cells }] of groups.entries()) {
      const index = this.onLeaf([...cells], (leaf) => {
        const [own, row] = places.get(digitsOf(leaf)) ?? [];
        return own === group ? (row as number) : 0;
      });
      for (const [place, part] of parts.entries())
        part.push(this.graph.lookup(index, (row) => rows[row][place]));
      yield;
    }
    return parts.map((part) => sumOfOne(this.graph, part));
  }
}

/** The sum of blocks of which at most one is not zero. When it grows too noisy, what there is so far is refreshed. */
function sumOfOne(graph: BlockGraph, blocks: readonly Block[]): Block {
  return blocks.reduce((sum, block) => {
    const max = Math.max(sum.max, block.max);
    return within(graph.fits(added(sum, block)) ? added(sum, block) : graph.sum(sum, block), 0, max);
  }, ZERO);
}

/** The values, of `length` digits each, at the leaf that the flags lead to. */
export function* decide(
  graph: BlockGraph,
  flags: readonly Block[],
  tree: Tree,
  length: number,
): Task<Digits[]> {
  // Leaves with the same values share one array of digits.
  const distinct = new Map<string, number[]>();
  const known = new Map<Leaf, number[]>();
  const digitsOf = (leaf: Leaf): number[] =>
    remembered(known, leaf, () =>
      remembered(distinct, leaf.values.join(), () =>
        leaf.values.flatMap((value) => digitValues(value, length)),
      ),
    );
  const leavesOf = (node: Tree): Leaf[] => (isLeaf(node) ? [node] : node.sides.flatMap(leavesOf));
  const leaves = leavesOf(tree);
  const rows = leaves.map(digitsOf);
  const cut = (digits: readonly Block[]): Digits[] =>
    leaves[0].values.map((_, index) => digits.slice(index * length, (index + 1) * length));
  if (isLeaf(tree)) return cut(rows[0].map((digit) => scaled(ONE, digit)));

  // A split's bootstrap has room for four tables, and numbering the leaves takes a bootstrap more for each digit.
  const inUse = rows[0].filter((_, place) => rows.some((row) => row[place] > 0)).length;
  const perLeaf = rows.flat().filter(Boolean).length / leaves.length;
  const isDirect =
    perLeaf <= 1 || (leaves.length * perLeaf) / 4 < (inUse * Math.ceil(distinct.size / (NIBBLE - 1))) / 2;
  const lowering = new TreeLowering(graph, flags);
  yield* lowering.walk(tree, !isDirect && !graph.wide);
  return cut(
    yield* isDirect ? lowering.direct(digitsOf, rows[0].length) : lowering.indexed(digitsOf, rows[0].length),
  );
}
