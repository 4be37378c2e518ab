/**
 * Carries through columns that each hold at most two digits' worth, 0 to 6, so that every carry is 0 or 1. The
 * lowest column has no carry coming in, and may reach 7.
 */

import { added, type Block, constantBlock, scaled, ZERO } from '../lut/block.ts';
import type { BlockGraph, Part } from '../lut/graph.ts';
import { chunks, modulo } from '../support/arrays.ts';
import { addsNibbles, BASE, canCompare, type Digits, MAX_DIGIT, NIBBLE, takesWideTables } from './digits.ts';

export const MAX_COLUMN = 2 * BASE - 2;

const PASSING_COLUMN = constantBlock(MAX_DIGIT);

export function lowDigit(graph: BlockGraph, block: Block): Block {
  return graph.lookup(block, (value) => modulo(value, BASE));
}

export function highPart(graph: BlockGraph, block: Block): Block {
  return graph.lookup(block, (value) => Math.floor(value / BASE));
}

/**
 * A prefix network. The state of a run of columns is 0 if it stops a carry, 1 if it passes one on, and 2 if it
 * makes one. States add like the columns of a binary sum, so one bootstrap joins several.
 */
class CarryNetwork {
  private readonly states = new Map<number, Block>();
  private readonly carries = new Map([[0, ZERO]]);
  /** How many states one bootstrap joins. Four, weighted 1, 2, 4 and 8, and a carry add up to 31; three, to 15. */
  readonly fanIn: number;

  constructor(
    private readonly graph: BlockGraph,
    private readonly columns: readonly Block[],
    private readonly base = BASE,
  ) {
    this.fanIn = takesWideTables(graph) ? 4 : 3;
  }

  /** The columns that a state can cover in this many levels of bootstraps. */
  stateReach(depth: number): number {
    return this.fanIn ** (depth - 1);
  }

  /** The columns that a carry can cover in this many levels: 1, 5, 21, 85, ... at a fan-in of four. */
  carryReach(depth: number): number {
    return (this.fanIn ** depth - 1) / (this.fanIn - 1);
  }

  /** The states of `from` to `to` in pieces of `size`, weighted as binary digits. */
  private pieces(from: number, to: number, size: number): Part[] {
    const parts: Part[] = [];
    for (let start = from; start < to; start += size) {
      parts.push([this.state(start, Math.min(start + size, to)), 2 ** parts.length]);
    }
    return parts;
  }

  state(from: number, to: number): Block {
    const key = from * (this.columns.length + 1) + to;
    const known = this.states.get(key);
    if (known) return known;

    let sum = this.columns[from];
    let passing = this.base - 1;
    if (to - from > 1) {
      let size = 1;
      while (size * this.fanIn < to - from) size *= this.fanIn;
      const parts = this.pieces(from, to, size);
      sum = this.graph.combine(parts);
      passing = 2 ** parts.length - 1;
    }
    const state = this.graph.lookup(sum, (value) => 1 + Math.sign(value - passing));
    this.states.set(key, state);
    return state;
  }

  /** The carry into a column. */
  carry(column: number): Block {
    const known = this.carries.get(column);
    if (known) return known;

    let sum = this.columns[0];
    let overflowing = this.base;
    if (column > 1) {
      let depth = 1;
      while (this.carryReach(depth + 1) < column) depth++;
      const parts = this.pieces(this.carryReach(depth), column, this.stateReach(depth));
      sum = this.graph.combine([[this.carry(this.carryReach(depth)), 1], ...parts]);
      overflowing = 2 ** parts.length;
    }
    const carry = this.graph.lookup(sum, (value) => Number(value >= overflowing));
    this.carries.set(column, carry);
    return carry;
  }
}

/**
 * The digits of the sum, in few levels: four for 64 bits. A digit's own bootstrap does the last join, of the carry
 * into its group with the state of the columns in between.
 */
export function addByPrefixes(graph: BlockGraph, columns: readonly Block[]): Digits {
  const network = new CarryNetwork(graph, columns);
  let depth = 1;
  while (network.carryReach(depth) + network.stateReach(depth) + 1 < columns.length) depth++;

  return columns.map((column, index) => {
    const groupStart =
      index === 0 ? 0 : Math.min(index - ((index - 1) % network.fanIn), network.carryReach(depth));
    const carry = network.carry(groupStart);
    if (groupStart === index) return lowDigit(graph, graph.sum(column, carry));
    const doubled = graph.combine([
      [column, 2],
      [network.state(groupStart, index), 1],
      [carry, 1],
    ]);
    return graph.lookup(doubled, (value) => (value >> 1) % BASE);
  });
}

/** Only the carry out of the last column, which is all that a comparison needs. */
export function carryOut(graph: BlockGraph, columns: readonly Block[]): Block {
  // Against a constant, two columns have little enough noise to share a bootstrap, which halves the work for either goal.
  const pairs = chunks(columns, 2).map(([low, high = PASSING_COLUMN]) => added(low, scaled(high, BASE)));
  if (pairs.every((pair) => canCompare(graph, pair))) {
    if (graph.goal === 'latency' || !addsNibbles(graph))
      return new CarryNetwork(graph, pairs, NIBBLE).carry(pairs.length);
    return pairs.reduce(
      (carry, pair) => graph.lookup(graph.sum(pair, carry), (sum) => Number(sum >= NIBBLE)),
      ZERO,
    );
  }
  if (graph.goal === 'latency') return new CarryNetwork(graph, columns).carry(columns.length);
  return columns.reduce((carry, column) => highPart(graph, graph.sum(column, carry)), ZERO);
}
