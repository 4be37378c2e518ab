/**
 * Where bootstraps go. Steps are sorted into layers by their depth, and the layers are cut into stretches no deeper than
 * a bootstrap's result. At a cut, just those values are bootstrapped that lack the levels for the next stretch. Dynamic
 * programming over the cuts finds the narrow places, such as that between two polynomials, and leaves alone a value
 * that is still high enough, such as a table that every step of a loop multiplies by.
 */
import type { Lowered } from '../../rlwe/plan/lower.ts';
import { isWhole, type Packing } from '../../rlwe/plan/slot-graph.ts';
import { times } from '../../support/arrays.ts';
import type { Task } from '../../support/tasks.ts';
import { isDoubledRealPart } from './packing.ts';

/** In bootstraps of a real value. */
const COSTS: Record<Packing, number> = { real: 1, sparse: 1.05, complex: 1.3 };

/** What it saves to bootstrap just after a linear layer, whose many rotations and plaintexts are then at the lowest level. */
const AFTER_LINEAR = 0.3;

/** The cheapest way found to compute all layers up to one. */
interface Way {
  readonly cost: number;
  /** Of the values that later layers use. */
  readonly levels: ReadonlyMap<number, number>;
  /** Their sum, which settles ties. */
  readonly spare: number;
  /** The last cut: the layer that it follows, its bootstraps, and the way to it. */
  readonly cut?: { readonly layer: number; readonly values: readonly number[]; readonly before: Way };
}

type Edge = readonly [operand: number, levelsSpent: number];

/** As `CkksPlanner` spends levels: a fractional weight costs one for every term of its sum that is not a product already. */
function edgesOf({ steps }: Lowered): Edge[][] {
  const isProduct: boolean[] = [];
  return steps.map(({ operation, operands }): Edge[] => {
    if (operation.kind === 'multiply' || operation.kind === 'plainProducts') {
      isProduct.push(true);
      return operands.map((operand) => [operand, 1]);
    }
    if (operation.kind === 'combine') {
      const isScaled = !operation.weights.every(isWhole);
      isProduct.push(isScaled);
      const isFree = (index: number): boolean =>
        !isScaled || (isProduct[operands[index]] && isWhole(operation.weights[index]));
      return operands.map((operand, index) => [operand, isFree(index) ? 0 : 1]);
    }
    isProduct.push(
      !['input', 'rotate', 'vouch', 'bootstrap'].includes(operation.kind) && isProduct[operands[0]],
    );
    // The other operands of `settle` only bring bounds.
    return operands.slice(0, 1).map((operand) => [operand, 0]);
  });
}

export class Placement {
  private readonly edges: Edge[][];
  private readonly layerOf: number[] = [];
  /** The last layer that uses each value. */
  private readonly lastUse: number[];
  private readonly layers: number[][];

  constructor(
    private readonly lowered: Lowered,
    private readonly packings: readonly Packing[],
    degree: number,
  ) {
    const { steps, outputs } = lowered;
    const { layerOf } = this;
    this.edges = edgesOf(lowered);
    for (const edges of this.edges)
      layerOf.push(edges.reduce((most, [operand, spent]) => Math.max(most, layerOf[operand] + spent), 0));
    this.layers = times(layerOf.reduce((most, layer) => Math.max(most, layer), 0) + 1, () => []);
    this.lastUse = steps.map(() => 0);
    const firstUse = steps.map(() => this.layers.length - 1);
    for (const number of outputs.flat()) this.lastUse[number] = Infinity;
    // Some steps wait for their first use, so that a cut comes before them. A value is then bootstrapped once for all its
    // rotations, and the bootstrap's error goes through a function's slope or into its margin, as other noise does.
    for (let number = steps.length - 1; number >= 0; number--) {
      const { kind } = steps[number].operation;
      if (kind === 'rotate' || kind === 'isolate' || isDoubledRealPart(lowered, number, degree))
        layerOf[number] = firstUse[number];
      for (const [operand] of this.edges[number]) {
        firstUse[operand] = Math.min(firstUse[operand], layerOf[number]);
        this.lastUse[operand] = Math.max(this.lastUse[operand], layerOf[number]);
      }
    }
    for (const [number, layer] of layerOf.entries()) this.layers[layer].push(number);
  }

  /** The circuit with its bootstraps, when they give the level `top` and each input has its own. */
  *place(top: number, inputLevels: readonly number[]): Task<Lowered> {
    const { layers, lowered } = this;
    const inputs = new Map<number, number>();
    for (const [number, { operation }] of lowered.steps.entries())
      if (operation.kind === 'input') inputs.set(number, inputLevels[operation.input]);
    const ways: Way[] = [{ cost: 0, ...this.advanced(inputs, layers[0], 0) }];
    for (let end = 1; end < layers.length; end++) {
      let stretch: number[] = [];
      // The levels that each value must have, for the stretch from the cut up to `end`.
      const needs = new Map<number, number>();
      for (let layer = end - 1; layer >= Math.max(0, end - top); layer--) {
        for (const number of layers[layer + 1].toReversed()) {
          const need = needs.get(number) ?? 0;
          needs.delete(number);
          for (const [operand, spent] of this.edges[number])
            needs.set(operand, Math.max(needs.get(operand) ?? 0, need + spent));
        }
        stretch = layers[layer + 1].concat(stretch);
        const before = ways[layer];
        const values = [...needs].flatMap(([value, need]) =>
          (before.levels.get(value) as number) < need ? value : [],
        );
        const cost = values.reduce((sum, value) => sum + this.costOf(value), before.cost);
        const margin = (ways[end]?.cost ?? Infinity) - cost;
        if (margin < -1e-6) continue;
        const start = new Map([...before.levels, ...values.map((value) => [value, top] as const)]);
        const way = { cost, ...this.advanced(start, stretch, end), cut: { layer, values, before } };
        if (margin > 1e-6 || way.spare > ways[end].spare) ways[end] = way;
      }
      yield;
    }
    return this.rewritten(ways[layers.length - 1]);
  }

  private costOf(value: number): number {
    const { operation } = this.lowered.steps[value];
    return (
      COSTS[this.packings[value]] - (operation.kind === 'vouch' && operation.isLinear ? AFTER_LINEAR : 0)
    );
  }

  /** Computes some steps, which end with the layer `end`, and forgets what no later layer uses. */
  private advanced(levels: Map<number, number>, numbers: readonly number[], end: number): Omit<Way, 'cost'> {
    for (const number of numbers) {
      const level = this.edges[number].reduce(
        (least, [operand, spent]) => Math.min(least, (levels.get(operand) as number) - spent),
        levels.get(number) ?? Infinity,
      );
      levels.set(number, level);
    }
    const live = [...levels].filter(([value]) => this.lastUse[value] > end);
    return { levels: new Map(live), spare: live.reduce((sum, [, level]) => sum + level, 0) };
  }

  /** Each bootstrap follows its operand. Layers before its cut still use the operand, which has less noise. */
  private rewritten(last: Way): Lowered {
    const { lowered, layerOf } = this;
    const cuts = new Map<number, number>();
    for (let { cut } = last; cut; { cut } = cut.before)
      for (const value of cut.values) cuts.set(value, cut.layer);
    const steps: Lowered['steps'][number][] = [];
    const numbers: number[] = [];
    for (const [number, step] of lowered.steps.entries()) {
      const { kind, magnitude, drift, depth } = step.operation;
      const operands = step.operands.map((operand, index) => {
        const isRefreshed =
          (kind !== 'settle' || index === 0) && layerOf[number] > (cuts.get(operand) ?? Infinity);
        return numbers[operand] + (isRefreshed ? 1 : 0);
      });
      numbers.push(steps.push({ ...step, operands }) - 1);
      if (!cuts.has(number)) continue;
      const operation = {
        kind: 'bootstrap',
        packing: this.packings[number],
        magnitude,
        drift,
        depth,
      } as const;
      steps.push({ ...step, operation, operands: [numbers[number]] });
    }
    return { ...lowered, steps, outputs: lowered.outputs.map((parts) => parts.map((part) => numbers[part])) };
  }
}

/** Has each layer of a placed circuit give up the levels that nothing spends before the next bootstrap, or the outputs. */
export function withLeastLevels(placed: Lowered): Lowered {
  const needs = placed.steps.map(() => 0);
  for (const [number, edges] of [...edgesOf(placed).entries()].reverse()) {
    if (placed.steps[number].operation.kind === 'bootstrap') continue;
    for (const [operand, spent] of edges) needs[operand] = Math.max(needs[operand], needs[number] + spent);
  }
  const steps = placed.steps.map((step, number) =>
    step.operation.kind === 'vouch'
      ? { ...step, operation: { ...step.operation, level: needs[number] } }
      : step,
  );
  return { ...placed, steps };
}
