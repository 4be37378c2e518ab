/** From a finished graph to its plan: steps with bounded errors, each result at the lowest level that its uses allow. */
import { checkHeap } from '../../circuit/heap.ts';
import type { BatchGraph } from '../../lut/batch-graph.ts';
import type { Block } from '../../lut/block.ts';
import { NOISELESS } from '../../lut/noise-weight.ts';
import { chunks } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import type { Task } from '../../support/tasks.ts';
import { FINE_RATIO, STORED_ERROR, STORED_RATIO } from '../core/parameters.ts';
import { type Bounds, secureBounds } from './bounds.ts';
import { CLEAR, type ClearLookup, INPUT, type Plan, type Step, type Sum, sumsOf } from './plan.ts';
import { type Range, type RangedSum, Values } from './values.ts';

/** How many steps of the fine form make 1 in the stored form. */
export const STORED_UNIT = FINE_RATIO / STORED_RATIO;

/** Measured in V8: the bytes that a step takes while it is planned. */
const HEAP_PER_STEP = 1600;

export interface Boundary {
  readonly inputPlaces: ArrayLike<number>;
  rangeOf(input: number): Range;
  readonly outputs: readonly Block[];
  /** For inputs in the fine form, a bound on their errors. Others are stored blocks. */
  readonly fineError?: number;
  /** For outputs in the fine form, the most error that they may have. Others are stored. */
  readonly fineLimit?: number;
  /** What will be added to the outputs' errors after the plan, and must fit within their limit too. */
  readonly laterError?: number;
  /** Whether the outputs' rows are moved, which only slots allow. */
  readonly movesRows?: boolean;
}

const UNUSED = -3;

class Planner {
  private readonly values: Values;
  private readonly clear: ClearLookup[] = [];
  /** By source: its value, and how many products in a row follow it, or UNUSED. */
  private readonly valueOfSource: Int32Array;
  private readonly depths: Int8Array;
  private readonly onSums = new Map<number, number[]>();
  private readonly units: Pick<Plan, 'inputUnit' | 'outputUnit' | 'sharesBootstraps'>;

  constructor(
    private readonly graph: BatchGraph,
    private readonly boundary: Boundary,
    private readonly bounds: Bounds,
  ) {
    const [inputUnit, outputUnit] = [boundary.fineError, boundary.fineLimit].map((fine) =>
      fine === undefined ? STORED_UNIT : 1,
    );
    this.units = { inputUnit, outputUnit, sharesBootstraps: !graph.wide };
    this.values = new Values(bounds, this.units);
    this.valueOfSource = new Int32Array(graph.sourceCount);
    this.depths = new Int8Array(graph.sourceCount).fill(UNUSED);
  }

  *plan(): Task<Plan> {
    const { graph, boundary, bounds, values } = this;
    this.findUses();
    const { laneNoise, rotationNoise } = bounds.operations;
    const inputError = (boundary.fineError ?? STORED_ERROR) + laneNoise / this.units.inputUnit;
    for (let source = 0; source < graph.inputCount; source++) {
      const [ceiling, error] = graph.familyOf(source) === NOISELESS ? [CLEAR, 0] : [INPUT, inputError];
      this.valueOfSource[source] = values.add({ ...boundary.rangeOf(source), ceiling, error, magnitude: 0 });
    }
    for (let source = graph.inputCount; source < graph.sourceCount; source++) {
      if (this.depths[source] === UNUSED) continue;
      const sides = graph.factorsOf(source);
      if (sides)
        this.valueOfSource[source] = values.product(
          [this.sumOf(sides[0]), this.sumOf(sides[1])],
          this.depths[source],
        );
      else this.addLookups(graph.sumOf(source));
      checkHeap(values.steps.length * HEAP_PER_STEP);
      yield;
    }
    const { fineLimit, movesRows, laterError = 0 } = boundary;
    const added =
      laneNoise / this.units.outputUnit +
      (fineLimit ? 0 : bounds.storing) +
      (movesRows ? rotationNoise : 0) +
      laterError;
    const outputs: Sum[] = [];
    for (const block of boundary.outputs) {
      outputs.push(values.cleaned(this.sumOf(block), (fineLimit ?? STORED_ERROR) - added));
      yield;
    }
    const errors = outputs.map((sum) => values.errorOf(sum) + added);
    return {
      ...this.units,
      inputPlaces: boundary.inputPlaces,
      clear: this.clear,
      outputs,
      errors,
      ...this.settle(outputs),
    };
  }

  private findUses(): void {
    const { graph, depths } = this;
    const use = (terms: readonly number[], depth: number): void => {
      for (let index = 0; index < terms.length; index += 2)
        depths[terms[index]] = Math.max(depths[terms[index]], depth);
    };
    for (const { terms } of this.boundary.outputs) use(terms, 0);
    for (let source = graph.sourceCount - 1; source >= graph.inputCount; source--) {
      if (depths[source] === UNUSED) continue;
      const sides = graph.factorsOf(source);
      for (const { terms } of sides ?? []) use(terms, Math.min(depths[source] + 1, 8));
      if (sides) continue;
      const sum = graph.sumOf(source);
      if (!this.onSums.has(sum)) use(graph.readingOf(sum).terms, 0);
      remembered(this.onSums, sum, () => []).unshift(source);
    }
  }

  private termsOf(terms: readonly number[]): Sum['terms'] {
    return chunks(terms, 2).map(([source, weight]) => [this.valueOfSource[source], weight]);
  }

  private sumOf({ terms, constant, min, max }: Block): RangedSum {
    return { terms: this.termsOf(terms), constant, min, max };
  }

  /** Plans all the tables on a sum when the first is reached. */
  private addLookups(number: number): void {
    const { graph, values } = this;
    const sources = this.onSums.get(number) ?? [];
    if (!this.onSums.delete(number)) return;
    const { terms, divisor } = graph.readingOf(number);
    const lookups = sources.map((source) => graph.lookupOf(source));
    // Each table was made for a range that the sum never leaves, so the sum stays within all of them.
    const first = Math.max(...lookups.map((lookup) => lookup.first));
    const end = Math.min(...lookups.map((lookup) => lookup.first + lookup.results.length));
    const sum = { terms: this.termsOf(terms), constant: -first };
    const wanted = lookups.map(({ results, first: own }, index) => ({
      entries: results.slice(first - own, end - own),
      depth: this.depths[sources[index]],
    }));
    const results =
      graph.familyOf(sources[0]) === NOISELESS
        ? wanted.map(({ entries }) => {
            const range = { min: Math.min(...entries), max: Math.max(...entries) };
            const result = values.add({ ...range, ceiling: CLEAR, error: 0, magnitude: 0 });
            this.clear.push({ sum, entries, result });
            return result;
          })
        : values.lookUp(sum, divisor, wanted);
    for (const [index, source] of sources.entries()) this.valueOfSource[source] = results[index];
  }

  /** From the outputs back: drops what nothing reads, and gives each result its level. */
  private settle(outputs: readonly Sum[]): Pick<Plan, 'steps' | 'levels'> {
    const { list, steps: all } = this.values;
    const levels = Int8Array.from(list, ({ ceiling }) => (ceiling < 0 ? ceiling : UNUSED));
    const use = ({ terms }: Sum, level: number): void => {
      for (const [value] of terms)
        if (list[value].ceiling >= 0) levels[value] = Math.max(levels[value], level);
    };
    for (const sum of outputs) use(sum, 0);
    const steps: Step[] = [];
    for (const step of all.toReversed()) {
      const tables =
        step.kind === 'bootstrap' ? step.tables.filter(({ result }) => levels[result] !== UNUSED) : [];
      if (step.kind === 'product' ? levels[step.result] === UNUSED : tables.length === 0) continue;
      for (const sum of sumsOf(step)) use(sum, step.kind === 'product' ? levels[step.result] + 1 : 0);
      steps.push(step.kind === 'product' ? step : { ...step, tables });
    }
    return { levels, steps: steps.reverse() };
  }
}

export function makePlan(graph: BatchGraph, boundary: Boundary, bounds = secureBounds()): Task<Plan> {
  return new Planner(graph, boundary, bounds).plan();
}
