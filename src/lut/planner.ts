/** From a finished graph to its plan: dead look-ups are dropped, and tables on the same sum share bootstraps. */
import { chunks } from '../support/arrays.ts';
import { invariant } from '../support/errors.ts';
import type { Task } from '../support/tasks.ts';
import { blocksDrawn, type Draw } from './draws.ts';
import type { BlockGraph, Lookup } from './graph.ts';
import { NOISELESS } from './noise-weight.ts';
import { Bootstraps, PAUSE_EVERY, type Plan, type Sums, Tables } from './plan.ts';

/** The parts of a plan that lowering has already settled. Values keep the numbers that the graph gave their sources. */
export type Boundary = Pick<Plan, 'inputPlaces' | 'draws' | 'seeds' | 'outputs'>;

const countDrawn = (draws: readonly Draw[]): number =>
  draws.reduce((sum, draw) => sum + blocksDrawn(draw), 0);

class Planner {
  private readonly tables = new Tables();
  private readonly clear = new Bootstraps();
  private readonly encrypted = new Bootstraps();
  private readonly levelWidths: number[] = [];
  /** By value: how many bootstraps in a row lead to it, and its family of noise, now that its bootstrap is known. */
  private readonly levels: Int32Array;
  private readonly families: Int32Array;
  /** The live look-ups on each sum, as linked lists in rising order. 0 ends a list: source 0 is an input. */
  private readonly firstOnSum: Int32Array;
  private readonly nextOnSum: Int32Array;

  constructor(private readonly graph: BlockGraph) {
    this.levels = new Int32Array(graph.sourceCount);
    this.families = new Int32Array(graph.sourceCount).map((_, source) => graph.familyOf(source));
    this.firstOnSum = new Int32Array(graph.sums.count);
    this.nextOnSum = new Int32Array(graph.sourceCount);
  }

  *plan(boundary: Boundary): Task<Plan> {
    const { graph, tables, clear, encrypted, levelWidths } = this;
    const { draws, seeds, outputs } = boundary;
    const isLive = yield* this.findLive([outputs, seeds]);
    const firstDrawn = graph.inputCount - countDrawn(draws);
    const drawnCount = isLive.subarray(firstDrawn, graph.inputCount).reduce((count, live) => count + live, 0);
    this.levels.fill(1, firstDrawn, graph.inputCount);
    if (drawnCount > 0) levelWidths.push(drawnCount);
    for (let source = graph.inputCount; source < graph.sourceCount; source++) {
      if (this.firstOnSum[graph.sumOf(source)] === source) this.addBootstraps(source);
      if (source % PAUSE_EVERY === 0) yield;
    }
    for (let index = 0; index < outputs.count; index++)
      invariant(this.noise(outputs.terms.get(index)) <= 1, 'an output is not clean');
    for (let index = 0; index < seeds.count; index++)
      invariant(this.noise(seeds.terms.get(index)) === 0, 'a seed is not in the clear');
    return {
      ...boundary,
      profile: graph.profile,
      valueCount: graph.sourceCount,
      tables,
      clear,
      encrypted,
      bootstrapCount: encrypted.count + drawnCount,
      levelWidths,
    };
  }

  /** Returns a flag for each source: whether any of these sums depends on it. */
  private *findLive(roots: readonly Sums[]): Task<Uint8Array> {
    const { graph } = this;
    const isLive = new Uint8Array(graph.sourceCount);
    const mark = (terms: readonly number[]): void => {
      for (let index = 0; index < terms.length; index += 2) isLive[terms[index]] = 1;
    };
    for (const sums of roots) {
      for (let index = 0; index < sums.count; index++) mark(sums.terms.get(index));
    }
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
    return this.graph.profile.noiseWeight(terms, (value) => this.families[value]);
  }

  /** Adds the bootstraps for all the live look-ups on one sum, of which `firstSource` is the first. */
  private addBootstraps(firstSource: number): void {
    const { graph } = this;
    const { profile } = graph;
    const members: { source: number; lookup: Lookup }[] = [];
    for (let source = firstSource; source !== 0; source = this.nextOnSum[source]) {
      members.push({ source, lookup: graph.lookupOf(source) });
    }
    // Each look-up was made with a range that the sum never leaves, so the sum stays within all of them.
    const first = members.reduce((most, { lookup }) => Math.max(most, lookup.first), -Infinity);
    const end = members.reduce(
      (least, { lookup }) => Math.min(least, lookup.first + lookup.results.length),
      Infinity,
    );
    const span = end - first;
    const terms = graph.sums.get(members[0].lookup.sum);
    invariant(span >= 1 && this.noise(terms) <= profile.maxNoiseWeight, 'a plan passes its bounds');

    const isClear = this.families[firstSource] === NOISELESS;
    const list = isClear ? this.clear : this.encrypted;
    const level = terms.reduce(
      (most, entry, index) => (index & 1 ? most : Math.max(most, this.levels[entry])),
      0,
    );
    const tableOf = ({ results, first: own }: Lookup): number =>
      this.tables.intern(results.slice(first - own, end - own));
    for (const group of chunks(members, profile.tablesPerBootstrap(span))) {
      if (!isClear) {
        this.levelWidths[level] = (this.levelWidths[level] ?? 0) + 1;
        for (const { source } of group) {
          this.levels[source] = level + 1;
          this.families[source] = list.count;
        }
      }
      list.push(terms, -first, span);
      list.tables.push(group.map(({ lookup }) => tableOf(lookup)));
      list.results.push(group.map(({ source }) => source));
    }
  }
}

/** The outputs must be clean. The bounds on noise are checked again here, on the bootstraps as they will run. */
export function makePlan(graph: BlockGraph, boundary: Boundary): Task<Plan> {
  return new Planner(graph).plan(boundary);
}
