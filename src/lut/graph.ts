/**
 * The graph of linear maps and table look-ups that every integer operation lowers to. It folds constants, merges
 * equal nodes, fuses a look-up of a look-up, and cleans a block whenever a sum would be too noisy to bootstrap.
 */
import { IntList } from '../support/arrays.ts';
import { invariant } from '../support/errors.ts';
import { added, type Block, constantBlock, isConstant, scaled, sourceBlock, spanOf } from './block.ts';
import { INPUT_FAMILY, NOISELESS } from './noise-weight.ts';
import { Tables } from './plan.ts';
import { canApply, type Profile } from './profile.ts';
import { Sequences } from './sequences.ts';

/** `latency` asks for few levels of bootstraps, `throughput` for few bootstraps. */
export type Goal = 'latency' | 'throughput';

/** A block and its weight in a sum. */
export type Part = readonly [block: Block, weight: number];

export interface Lookup {
  /** The number of its input's terms, in `BlockGraph.sums`. */
  readonly sum: number;
  /** The least value of those terms. */
  readonly first: number;
  /** The result for `first`, `first + 1`, ... Results are multiples of 1/2. */
  readonly results: readonly number[];
}

export function tabulate(block: Block, result: (value: number) => number): number[] {
  const results: number[] = [];
  for (let value = block.min; value <= block.max; value++) results.push(result(value));
  return results;
}

/** What an engine can do if its look-ups' results can be multiplied, and its sums may be wider than its tables. */
export interface WideOperations {
  /** The product of two blocks of up to 16 values each. It may be too wide for a table. */
  product(a: Block, b: Block): Block;
  /** A function of two blocks by products, or undefined if that would take a bootstrap. */
  byProducts(a: Block, b: Block, result: (a: number, b: number) => number): Block | undefined;
  /** The most products of two nibbles that one sum should hold. */
  readonly maxProducts: number;
  /** A sum of up to 4096 values in base 16, from the lowest digit. Only the last digit may be negative. */
  nibblesOf(sum: Block): Block[];
}

export class BlockGraph {
  /** Undefined for an engine that has only sums and tables. */
  wide: WideOperations | undefined;
  /** Sources are numbered in the order made, inputs first, so each comes after all that it depends on. */
  inputCount = 0;
  readonly sums = new Sequences();
  private readonly tables = new Tables();
  /** Each is its sum's number, twice its first value, which makes that whole, and its table's number. */
  protected readonly lookups = new Sequences();
  /** Look-ups on the same sum may come to share a bootstrap, so the sum's number is their family. */
  private readonly families = new IntList();

  constructor(
    readonly goal: Goal,
    readonly profile: Profile,
  ) {}

  get sourceCount(): number {
    return this.families.length;
  }

  readonly familyOf = (source: number): number => this.families.get(source);

  /** Adds a clean input, and returns its source. Look-ups that depend only on clear inputs need no bootstrap. */
  addInput(isClear: boolean): number {
    invariant(this.lookups.count === 0, 'inputs must come before look-ups');
    this.inputCount++;
    return this.families.push(isClear ? NOISELESS : INPUT_FAMILY);
  }

  sumOf(source: number): number {
    return this.lookups.entry(source - this.inputCount, 0);
  }

  /** Whether a source is the result of a table. */
  isLookup(source: number): boolean {
    return source >= this.inputCount;
  }

  lookupOf(source: number): Lookup {
    const [sum, doubledFirst, table] = this.lookups.get(source - this.inputCount);
    return { sum, first: doubledFirst / 2, results: this.tables.get(table) };
  }

  noise(block: Block): number {
    return this.profile.noiseWeight(block.terms, this.familyOf);
  }

  /** Whether its terms and its noise are within a bootstrap's limits, as those of every block that this class returns are. */
  fits(block: Block): boolean {
    const { maxTerms, maxNoiseWeight } = this.profile;
    return block.terms.length <= 2 * maxTerms && this.noise(block) <= maxNoiseWeight;
  }

  /** The weighted sum of up to five blocks. Until it fits, the noisiest is replaced by a bootstrap of it times its weight. */
  combine(parts: readonly Part[], constant = 0): Block {
    const weighted = parts.map(([block, weight]) => scaled(block, weight));
    const isFresh = parts.map(() => false);
    for (;;) {
      const sum = weighted.reduce(added, constantBlock(constant));
      if (this.fits(sum)) return sum;
      const burdens = weighted.map((block, index) =>
        isFresh[index] ? -1 : this.noise(block) + block.terms.length / this.profile.maxTerms,
      );
      const worst = burdens.indexOf(Math.max(...burdens));
      invariant(!isFresh[worst], 'a sum stays too noisy however it is cleaned');
      const [block, weight] = parts[worst];
      weighted[worst] = this.refresh(block, weight);
      isFresh[worst] = true;
    }
  }

  sum(...blocks: Block[]): Block {
    return this.combine(blocks.map((block) => [block, 1]));
  }

  /** `result` of the block's value, at the least cost: none if that is linear over the block's range. */
  lookup(block: Block, result: (value: number) => number): Block {
    if (isConstant(block)) return constantBlock(result(block.min));
    const results = tabulate(block, result);
    const slope = results[1] - results[0];
    if (Number.isInteger(slope) && results.every((value, index) => value === results[0] + slope * index)) {
      const linear = scaled(block, slope, results[0] - slope * block.min);
      if (this.fits(linear)) return linear;
    }
    return this.fused(block, results) ?? this.record(block, results);
  }

  /** `result` of several blocks' values, whose combinations must fit one table. */
  apply(blocks: readonly Block[], result: (...values: number[]) => number): Block {
    const { packed, unpack } = this.pack(blocks);
    return this.lookup(packed, (value) => result(...unpack(value)));
  }

  /** Joins blocks as the digits of one mixed-radix number: the first is lowest, unless only the reverse order fits. */
  pack(blocks: readonly Block[]): { packed: Block; unpack: (value: number) => number[] } {
    const place = (order: readonly Block[]): Part[] => {
      let weight = 1;
      return order.map((block) => {
        const part: Part = [scaled(block, 1, -block.min), weight];
        weight *= spanOf(block);
        return part;
      });
    };
    const fitsAsItIs = (parts: Part[]): boolean =>
      this.fits(parts.map(([block, weight]) => scaled(block, weight)).reduce(added));
    let parts = place(blocks);
    if (!fitsAsItIs(parts)) {
      const reversed = place(blocks.toReversed()).reverse();
      if (fitsAsItIs(reversed)) parts = reversed;
    }
    const unpack = (value: number): number[] =>
      blocks.map((block, index) => block.min + (Math.floor(value / parts[index][1]) % spanOf(block)));
    return { packed: this.combine(parts), unpack };
  }

  /** `result` of the block's value from a bootstrap of this very block, even where something cheaper would do. */
  bootstrap(block: Block, result: (value: number) => number): Block {
    return this.record(block, tabulate(block, result));
  }

  /** The block times `weight`, with the noise of one bootstrap. */
  refresh(block: Block, weight = 1): Block {
    const results = tabulate(block, (value) => value * weight);
    return this.fused(block, results) ?? this.record(block, results);
  }

  /** The block, refreshed unless its noise is already at most that of one bootstrap's result. */
  clean(block: Block): Block {
    return this.noise(block) <= 1 ? block : this.refresh(block);
  }

  /** A function of one look-up's result is another look-up on that one's input, a level earlier. */
  private fused(block: Block, results: readonly number[]): Block | undefined {
    const [source, weight] = block.terms;
    if (block.terms.length !== 2 || !this.isLookup(source)) return undefined;
    const inner = this.lookupOf(source);
    const composed = inner.results.map((value) => {
      // An entry outside the block's range cannot occur, so any result will do for it.
      const index = Math.round(value * weight + block.constant - block.min);
      return results[Math.min(Math.max(index, 0), results.length - 1)];
    });
    if (!canApply(this.profile, composed)) return undefined;
    return this.node({ ...inner, results: composed }, this.familyOf(source) === NOISELESS);
  }

  protected record(block: Block, results: readonly number[]): Block {
    invariant(canApply(this.profile, results), 'a table is too wide for one bootstrap');
    const noise = this.noise(block);
    invariant(noise <= this.profile.maxNoiseWeight, 'a block is too noisy to bootstrap');
    return this.node(
      { sum: this.sums.intern(block.terms), first: block.min - block.constant, results },
      noise === 0,
    );
  }

  protected node({ sum, first, results }: Lookup, isClear: boolean): Block {
    let min = results[0];
    let max = min;
    for (const value of results) {
      min = Math.min(min, value);
      max = Math.max(max, value);
    }
    if (min === max) return constantBlock(min);
    return this.source(
      [sum, (2 * first) | 0, this.tables.intern(results)],
      isClear ? NOISELESS : sum,
      min,
      max,
    );
  }

  /** The source that these numbers describe, which is new unless an equal one was made before. */
  protected source(description: readonly number[], family: number, min: number, max: number): Block {
    const source = this.inputCount + this.lookups.intern(description);
    if (source === this.sourceCount) this.families.push(family);
    return sourceBlock(source, min, max);
  }
}
