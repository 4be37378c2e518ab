/**
 * The graph of linear maps and table look-ups that every integer operation lowers to. It folds constants, merges
 * equal nodes, fuses a look-up of a look-up, and cleans a block whenever a sum would be too noisy to bootstrap.
 */
import { IntList } from '../support/arrays.ts';
import { invariant } from '../support/errors.ts';
import { MAX_TERMS } from '../tfhe/core/kernels/layout.ts';
import { MAX_NOISE_WEIGHT, TABLE_SIZE } from '../tfhe/core/parameters.ts';
import { added, type Block, constantBlock, isConstant, scaled, spanOf } from './block.ts';
import { INPUT_FAMILY, NOISELESS, noiseWeight } from './noise-weight.ts';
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

/**
 * A bootstrap gives any table of 16 entries. It reaches 32 where entries 16 apart always have the same sum, since
 * inputs that run into the padding bit get the first 16 again, negated.
 */
function isRealisable(results: readonly number[]): boolean {
  if (results.length > 2 * TABLE_SIZE) return false;
  const total = results[0] + results[TABLE_SIZE];
  for (let index = TABLE_SIZE; index < results.length; index++) {
    if (results[index - TABLE_SIZE] + results[index] !== total) return false;
  }
  return true;
}

function tabulate(block: Block, result: (value: number) => number): number[] {
  const results: number[] = [];
  for (let value = block.min; value <= block.max; value++) results.push(result(value));
  return results;
}

export class BlockGraph {
  /** Sources are numbered in the order made, inputs first, so each comes after all that it depends on. */
  inputCount = 0;
  readonly sums = new Sequences();
  /** Tables and first values are stored doubled, which makes them whole. */
  private readonly tables = new Sequences();
  private readonly lookups = new Sequences();
  /** Look-ups on the same sum may come to share a bootstrap, so the sum's number is their family. */
  private readonly families = new IntList();

  constructor(readonly goal: Goal) {}

  get sourceCount(): number {
    return this.families.length;
  }

  readonly familyOf = (source: number): number => this.families.get(source);

  /** A clean input in [0, max]. Look-ups that depend only on `clear` inputs are done without a bootstrap. */
  input(max: number, clear: boolean): Block {
    invariant(this.lookups.count === 0, 'inputs must come before look-ups');
    this.inputCount++;
    return { terms: [this.families.push(clear ? NOISELESS : INPUT_FAMILY), 1], constant: 0, min: 0, max };
  }

  sumOf(source: number): number {
    return this.lookups.entry(source - this.inputCount, 0);
  }

  lookupOf(source: number): Lookup {
    const [sum, doubledFirst, table] = this.lookups.get(source - this.inputCount);
    return { sum, first: doubledFirst / 2, results: this.tables.get(table).map((doubled) => doubled / 2) };
  }

  noise(block: Block): number {
    return noiseWeight(block.terms, this.familyOf);
  }

  /** Whether a bootstrap can take it. Every block that this class returns does. */
  fits(block: Block): boolean {
    return block.terms.length <= 2 * MAX_TERMS && this.noise(block) <= MAX_NOISE_WEIGHT;
  }

  /** The weighted sum of up to five blocks. The noisiest are refreshed, weight and all, until it fits. */
  combine(parts: readonly Part[], constant = 0): Block {
    const weighted = parts.map(([block, weight]) => scaled(block, weight));
    const isFresh = parts.map(() => false);
    for (;;) {
      const sum = weighted.reduce(added, constantBlock(constant));
      if (this.fits(sum)) return sum;
      const burdens = weighted.map((block, index) =>
        isFresh[index] ? -1 : this.noise(block) + block.terms.length / MAX_TERMS,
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

  /** `result` of several blocks' values, which must have at most 16 combinations. */
  apply(blocks: readonly Block[], result: (...values: number[]) => number): Block {
    const { packed, unpack } = this.pack(blocks);
    return this.lookup(packed, (value) => result(...unpack(value)));
  }

  /** Joins blocks as the digits of one number. If one has to be refreshed, later ones are the first choice. */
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

  /** The block, refreshed unless it is as quiet as one bootstrap's result already. */
  clean(block: Block): Block {
    return this.noise(block) <= 1 ? block : this.refresh(block);
  }

  /** A function of one look-up's result is another look-up on that one's input, a level earlier. */
  private fused(block: Block, results: readonly number[]): Block | undefined {
    const [source, weight] = block.terms;
    if (block.terms.length !== 2 || source < this.inputCount) return undefined;
    const inner = this.lookupOf(source);
    const composed = inner.results.map((value) => {
      // An entry outside the block's range cannot occur, so any result will do for it.
      const index = Math.round(value * weight + block.constant - block.min);
      return results[Math.min(Math.max(index, 0), results.length - 1)];
    });
    if (!isRealisable(composed)) return undefined;
    return this.node({ ...inner, results: composed }, this.familyOf(source) === NOISELESS);
  }

  private record(block: Block, results: readonly number[]): Block {
    invariant(isRealisable(results), 'a table is too wide for one bootstrap');
    const noise = this.noise(block);
    invariant(noise <= MAX_NOISE_WEIGHT, 'a block is too noisy to bootstrap');
    return this.node(
      { sum: this.sums.intern(block.terms), first: block.min - block.constant, results },
      noise === 0,
    );
  }

  private node({ sum, first, results }: Lookup, isClear: boolean): Block {
    let min = results[0];
    let max = min;
    const doubled: number[] = [];
    for (const value of results) {
      min = Math.min(min, value);
      max = Math.max(max, value);
      doubled.push((2 * value) | 0);
    }
    if (min === max) return constantBlock(min);
    const source = this.inputCount + this.lookups.intern([sum, (2 * first) | 0, this.tables.intern(doubled)]);
    if (source === this.sourceCount) this.families.push(isClear ? NOISELESS : sum);
    return { terms: [source, 1], constant: 0, min, max };
  }
}
