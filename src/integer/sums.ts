/** Sums whose carries have not been propagated, and the ways to turn them into digits. */

import { added, type Block, isConstant, scaled, ZERO } from '../lut/block.ts';
import type { BlockGraph } from '../lut/graph.ts';
import { NOISELESS } from '../lut/noise-weight.ts';
import { chunks, times } from '../support/arrays.ts';
import { remembered } from '../support/caches.ts';
import type { Task } from '../support/tasks.ts';
import { addByPrefixes, highPart, lowDigit, MAX_COLUMN } from './carries.ts';
import {
  addsNibbles,
  BASE,
  constantDigits,
  type Digits,
  digitsOfNibble,
  MAX_DIGIT,
  NIBBLE,
  nibblesOfDigits,
} from './digits.ts';

/** A bin is a sum of blocks from one column, which two look-ups split into a digit and a carry. This is its most. */
const MAX_BIN = NIBBLE - 1;

/** Any number of blocks at each digit's place, modulo 4^length. It changes in place, so it has one owner. */
export class PendingSum {
  private readonly columns: Block[][];
  private constant = 0n;
  /** Applies to `columns` and `constant`, so that negating a long sum costs nothing. */
  private sign = 1;
  size = 0;

  constructor(readonly length: number) {
    this.columns = times(length, () => []);
  }

  static of(digits: Digits, length = digits.length): PendingSum {
    return new PendingSum(length).addDigits(digits);
  }

  /** The block may have any range of up to 16 values. */
  addBlock(place: number, block: Block): this {
    if (place >= this.length) return this;
    if (isConstant(block))
      return block.min === 0 ? this : this.addConstant(BigInt(block.min) << BigInt(2 * place));
    this.columns[place].push(this.sign === 1 ? block : scaled(block, -1));
    this.size++;
    return this;
  }

  addDigits(digits: Digits): this {
    for (const [place, digit] of digits.entries()) this.addBlock(place, digit);
    return this;
  }

  addConstant(value: bigint): this {
    this.constant += BigInt(this.sign) * value;
    return this;
  }

  negate(): this {
    this.sign = -this.sign;
    return this;
  }

  /** The sum of both. The smaller's blocks move to the larger, which keeps long chains of additions linear. */
  merge(other: PendingSum): PendingSum {
    if (other.size > this.size) return other.merge(this);
    for (const [place, column] of other.columns.entries()) {
      for (const block of column) this.addBlock(place, scaled(block, other.sign));
    }
    return this.addConstant(BigInt(other.sign) * other.constant);
  }

  /** The same sum in blocks that start at zero, with one constant digit a column. */
  toColumns(): Block[][] {
    let constant = BigInt(this.sign) * this.constant;
    const columns = this.columns.map((column, place) => {
      const signed = column.map((block) => scaled(block, this.sign));
      constant += BigInt(signed.reduce((sum, block) => sum + block.min, 0)) << BigInt(2 * place);
      return signed.map((block) => scaled(block, 1, -block.min));
    });
    for (const [place, digit] of constantDigits(constant, this.length).entries()) columns[place].push(digit);
    return columns;
  }
}

/** One column's blocks, in a queue for each greatest value. Older blocks go first, as they are computed sooner. */
class Column {
  private readonly queues: { blocks: Block[]; next: number }[];
  size = 0;

  constructor(
    blocks: readonly Block[],
    private readonly maxBin = MAX_BIN,
  ) {
    this.queues = times(maxBin + 1, () => ({ blocks: [], next: 0 }));
    for (const block of blocks) this.push(block);
  }

  push(block: Block): void {
    if (block.max === 0) return;
    this.queues[block.max].blocks.push(block);
    this.size++;
  }

  /** Takes out blocks, the largest first, for as long as their sum suits one bootstrap. */
  takeBin(graph: BlockGraph): Block {
    let bin = ZERO;
    let count = 0;
    for (let max = this.maxBin; max > 0; max--) {
      const queue = this.queues[max];
      while (queue.next < queue.blocks.length && bin.max + max <= this.maxBin) {
        const block = queue.blocks[queue.next];
        const sum = added(bin, block);
        const fits = graph.fits(sum);
        // A bin of one would make no progress, so the first two are joined even if that takes a refresh.
        if (!fits && count > 1) break;
        bin = fits ? sum : graph.sum(bin, block);
        count++;
        queue.next++;
        this.size--;
      }
    }
    return bin;
  }
}

/**
 * The fewest bootstraps: each column in turn is brought down to one digit, and its carries join the next. In base 16 a
 * bin has two digits and a carry.
 */
function* rippleCarries(graph: BlockGraph, blocks: Block[][], base = BASE): Task<Digits> {
  const digits: Block[] = [];
  for (const [place, own] of blocks.entries()) {
    const column = new Column(own, base === BASE ? MAX_BIN : 2 * base - 1);
    for (;;) {
      const bin = column.takeBin(graph);
      blocks[place + 1]?.push(graph.lookup(bin, (value) => Math.floor(value / base)));
      const digit = graph.lookup(bin, (value) => value % base);
      if (column.size === 0) {
        digits.push(digit);
        break;
      }
      column.push(digit);
      yield;
    }
  }
  return digits;
}

/**
 * Each two columns as one in base 16. Two digits that are tables on one sum stay together, so that where they are the
 * halves of an input, no bootstrap has to part them.
 */
function nibbleColumns(graph: BlockGraph, blocks: Block[][]): Block[][] {
  const kinOf = ({ terms }: Block): number => (terms.length > 0 ? graph.familyOf(terms[0]) : NOISELESS);
  return chunks(blocks, 2).map(([lows, highs = []], place) => {
    const waiting = new Map<number, Block[]>();
    const column: Block[] = [];
    for (const low of lows.toReversed())
      (low.max <= MAX_DIGIT ? remembered(waiting, kinOf(low), () => []) : column).push(low);
    for (const high of highs) {
      blocks[2 * place + 2]?.push(highPart(graph, high));
      const low = waiting.get(kinOf(high))?.pop() ?? ZERO;
      column.push(...nibblesOfDigits(graph, [low, lowDigit(graph, high)]));
    }
    return [...column, ...[...waiting.values()].flat()];
  });
}

function* rippleNibbles(graph: BlockGraph, blocks: Block[][]): Task<Digits> {
  const nibbles = yield* rippleCarries(graph, nibbleColumns(graph, blocks), NIBBLE);
  return nibbles.flatMap((nibble) => digitsOfNibble(graph, nibble)).slice(0, blocks.length);
}

/** One level of bootstraps on every column at once. Each bin becomes a digit and a carry. */
function* reduceOnce(graph: BlockGraph, binsByColumn: Block[][]): Task<Block[][]> {
  const isLast = binsByColumn.every((bins) => bins.length === 1);
  const reduced = binsByColumn.map((): Block[] => []);
  for (const [place, bins] of binsByColumn.entries()) {
    for (const [index, bin] of bins.entries()) {
      // Splitting a small remainder gains nothing, until the end, when every column must make room for a carry.
      if (!isLast && index === bins.length - 1 && bin.max <= MAX_COLUMN) {
        reduced[place].push(bin);
      } else {
        reduced[place].push(lowDigit(graph, bin));
        reduced[place + 1]?.push(highPart(graph, bin));
      }
    }
    yield;
  }
  return reduced;
}

function binsOf(graph: BlockGraph, blocks: Block[]): Block[] {
  const column = new Column(blocks);
  const bins = [column.takeBin(graph)];
  while (column.size > 0) bins.push(column.takeBin(graph));
  return bins;
}

/** The fewest levels: all columns shrink together until a prefix network can finish them. */
function* reduceInLevels(graph: BlockGraph, blocks: Block[][]): Task<Digits> {
  const digits: Block[] = [];
  for (let open = blocks; ; ) {
    const bins: Block[][] = [];
    for (const column of open) {
      const own = binsOf(graph, column);
      if (bins.length === 0 && own.length === 1 && own[0].max <= MAX_DIGIT) digits.push(own[0]);
      else bins.push(own);
      yield;
    }
    const last = bins.length - 1;
    const limitAt = (place: number): number =>
      place === last ? MAX_BIN : MAX_COLUMN + (place === 0 ? 1 : 0);
    if (bins.every((own, place) => own.length === 1 && own[0].max <= limitAt(place))) {
      // The top column's carry is dropped, so it can be cut down while the others' carries are worked out.
      const columns = bins.map(([bin], place) =>
        place > 0 && bin.max > MAX_COLUMN ? lowDigit(graph, bin) : bin,
      );
      return [...digits, ...addByPrefixes(graph, columns)];
    }
    open = yield* reduceOnce(graph, bins);
  }
}

export function propagate(graph: BlockGraph, sum: PendingSum): Task<Digits> {
  if (graph.goal === 'latency') return reduceInLevels(graph, sum.toColumns());
  return (addsNibbles(graph) ? rippleNibbles : rippleCarries)(graph, sum.toColumns());
}
