/**
 * A finished block graph, as both a device and the simulator run it: dead nodes gone, tables on one input merged
 * into shared bootstraps, and every number a torus word. Values keep the numbers that their sources had.
 */
import { chunks, IntList, times } from '../support/arrays.ts';
import { invariant } from '../support/errors.ts';
import type { Task } from '../support/tasks.ts';
import { MAX_RESULTS } from '../tfhe/core/kernels/layout.ts';
import { MAX_NOISE_WEIGHT, TABLE_SIZE, UNIT } from '../tfhe/core/parameters.ts';
import type { Block } from './block.ts';
import type { BlockGraph, Lookup } from './graph.ts';
import { NOISELESS, noiseWeight } from './noise-weight.ts';
import { Sequences } from './sequences.ts';

/** Lists of integers, end to end. */
export class Lists {
  private readonly entries = new IntList();
  private readonly ends = new IntList();

  get count(): number {
    return this.ends.length;
  }

  push(list: ArrayLike<number>): void {
    for (let index = 0; index < list.length; index++) this.entries.push(list[index]);
    this.ends.push(this.entries.length);
  }

  get(index: number): number[] {
    const list: number[] = [];
    const end = this.ends.get(index);
    for (let at = index === 0 ? 0 : this.ends.get(index - 1); at < end; at++) list.push(this.entries.get(at));
    return list;
  }
}

/** Weighted sums of values. Each is expected to lie in [0, span) units. */
export class Sums {
  /** Value, weight, value, weight, ... */
  readonly terms = new Lists();
  readonly constants = new IntList();
  readonly spans = new IntList();

  get count(): number {
    return this.terms.count;
  }
}

/** Bootstraps, each after those that it depends on. */
export class Bootstraps extends Sums {
  /** Each one's place in `Plan.tables`, in tables. */
  readonly tables = new IntList();
  /** The values that each one makes. */
  readonly results = new Lists();
}

/** Random bits, two a block. `label` says what they are for. */
export interface Draw {
  readonly label: string;
  readonly bits: number;
}

export interface Plan {
  readonly valueCount: number;
  /** The values below this are the input blocks, and after them the blocks of each draw. */
  readonly inputCount: number;
  readonly draws: readonly Draw[];
  /** The digits of each draw's seed, one seed after another. They are sums of values in the clear. */
  readonly seeds: Sums;
  /** The encrypted bootstraps, and the drawn blocks that are used. */
  readonly rotationCount: number;
  /** TABLE_SIZE words each. */
  readonly tables: Int32Array;
  /** The look-ups on values in the clear, which the host does. */
  readonly clear: Bootstraps;
  readonly encrypted: Bootstraps;
  readonly outputs: Sums;
  /** How many bootstraps each level has, when each runs as early as it can. */
  readonly levelWidths: readonly number[];
}

/** Whole loops pause this often, which is too seldom to cost anything. */
export const PAUSE_EVERY = 1024;

const toWord = (value: number): number => (value * UNIT) | 0;

class Planner {
  private readonly tables = new Sequences();
  private readonly clear = new Bootstraps();
  private readonly encrypted = new Bootstraps();
  private readonly levelWidths: number[] = [];
  /** By value: what must be added to the word that its bootstrap gives, its level, and its true noise family. */
  private readonly offsets: Int32Array;
  private readonly levels: Int32Array;
  private readonly families: Int32Array;
  /** The live look-ups on each sum, as linked lists in rising order. 0 ends a list: source 0 is an input. */
  private readonly firstOnSum: Int32Array;
  private readonly nextOnSum: Int32Array;

  constructor(private readonly graph: BlockGraph) {
    this.offsets = new Int32Array(graph.sourceCount);
    this.levels = new Int32Array(graph.sourceCount);
    this.families = new Int32Array(graph.sourceCount).map((_, source) => graph.familyOf(source));
    this.firstOnSum = new Int32Array(graph.sums.count);
    this.nextOnSum = new Int32Array(graph.sourceCount);
  }

  *plan(outputBlocks: readonly Block[], draws: readonly Draw[], seedBlocks: readonly Block[]): Task<Plan> {
    const { graph } = this;
    const isLive = yield* this.findLive([...outputBlocks, ...seedBlocks]);
    const firstDrawn = draws.reduce((first, { bits }) => first - Math.ceil(bits / 2), graph.inputCount);
    const drawnCount = isLive.subarray(firstDrawn, graph.inputCount).reduce((count, live) => count + live, 0);
    this.levels.fill(1, firstDrawn, graph.inputCount);
    if (drawnCount > 0) this.levelWidths.push(drawnCount);
    for (let source = graph.inputCount; source < graph.sourceCount; source++) {
      if (this.firstOnSum[graph.sumOf(source)] === source) this.addBootstraps(source);
      if (source % PAUSE_EVERY === 0) yield;
    }
    const outputs = new Sums();
    for (const { terms, constant, min, max } of outputBlocks) {
      invariant(min >= 0 && this.noise(terms) <= 1, 'an output is not clean');
      this.addSum(outputs, terms, constant, max + 1);
    }
    const seeds = new Sums();
    for (const { terms, constant, max } of seedBlocks) {
      invariant(this.noise(terms) === 0, 'a seed is not in the clear');
      this.addSum(seeds, terms, constant, max + 1);
    }
    const { clear, encrypted, levelWidths } = this;
    const tables = this.tables.concatenated();
    return {
      valueCount: graph.sourceCount,
      inputCount: graph.inputCount,
      draws,
      seeds,
      rotationCount: encrypted.count + drawnCount,
      tables,
      clear,
      encrypted,
      outputs,
      levelWidths,
    };
  }

  /** Returns a flag for each source. */
  private *findLive(outputs: readonly Block[]): Task<Uint8Array> {
    const { graph } = this;
    const isLive = new Uint8Array(graph.sourceCount);
    const mark = (terms: readonly number[]): void => {
      for (let index = 0; index < terms.length; index += 2) isLive[terms[index]] = 1;
    };
    for (const { terms } of outputs) mark(terms);
    for (let source = graph.sourceCount - 1; source >= graph.inputCount; source--) {
      if (source % PAUSE_EVERY === 0) yield;
      if (!isLive[source]) continue;
      const sum = graph.sumOf(source);
      if (this.firstOnSum[sum] === 0) mark(graph.sums.get(sum));
      this.nextOnSum[source] = this.firstOnSum[sum];
      this.firstOnSum[sum] = source;
    }
    return isLive;
  }

  private noise(terms: readonly number[]): number {
    return noiseWeight(terms, (value) => this.families[value]);
  }

  private addSum(sums: Sums, terms: readonly number[], constant: number, span: number): void {
    let word = toWord(constant);
    for (let index = 0; index < terms.length; index += 2)
      word += Math.imul(this.offsets[terms[index]], terms[index + 1]);
    sums.terms.push(terms);
    sums.constants.push(word);
    sums.spans.push(span);
  }

  /** Adds the bootstraps for all the look-ups on one sum. A narrow input leaves room for several tables in each. */
  private addBootstraps(firstSource: number): void {
    const { graph } = this;
    const members: { source: number; lookup: Lookup }[] = [];
    for (let source = firstSource; source !== 0; source = this.nextOnSum[source]) {
      members.push({ source, lookup: graph.lookupOf(source) });
    }
    // Every member's range holds, so their intersection does.
    const first = members.reduce((most, { lookup }) => Math.max(most, lookup.first), -Infinity);
    const end = members.reduce(
      (least, { lookup }) => Math.min(least, lookup.first + lookup.results.length),
      Infinity,
    );
    const span = end - first;
    const terms = graph.sums.get(members[0].lookup.sum);
    invariant(span >= 1 && this.noise(terms) <= MAX_NOISE_WEIGHT, 'a plan passes its bounds');

    const isClear = this.families[firstSource] === NOISELESS;
    const list = isClear ? this.clear : this.encrypted;
    const level = terms.reduce(
      (most, entry, index) => (index & 1 ? most : Math.max(most, this.levels[entry])),
      0,
    );
    const room = Math.max(1, Math.min(MAX_RESULTS, Math.floor(TABLE_SIZE / span)));
    for (const group of chunks(members, room)) {
      const table = times(TABLE_SIZE, () => 0);
      for (const [place, { source, lookup }] of group.entries()) {
        const results = lookup.results.slice(first - lookup.first, end - lookup.first);
        // Past the padding bit a bootstrap negates, so the table is centred on the middle of each such pair.
        const middle = span > TABLE_SIZE ? (results[0] + results[TABLE_SIZE]) / 2 : 0;
        for (let entry = 0; entry < Math.min(span, TABLE_SIZE); entry++) {
          table[place * span + entry] = toWord(results[entry] - middle);
        }
        this.offsets[source] = toWord(middle);
        if (isClear) continue;
        this.levels[source] = level + 1;
        this.families[source] = list.count;
      }
      this.addSum(list, terms, -first, span);
      list.tables.push(this.tables.intern(table));
      list.results.push(group.map(({ source }) => source));
      if (!isClear) this.levelWidths[level] = (this.levelWidths[level] ?? 0) + 1;
    }
  }
}

/** `outputs` must be clean. The bounds on noise are checked again here, on the bootstraps as they will run. */
export function makePlan(
  graph: BlockGraph,
  outputs: readonly Block[],
  draws: readonly Draw[],
  seeds: readonly Block[],
): Task<Plan> {
  return new Planner(graph).plan(outputs, draws, seeds);
}
