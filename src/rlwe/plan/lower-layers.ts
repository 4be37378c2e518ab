/** Lowers a circuit in layers to operations on whole ciphertexts. */
import { listSteps } from '../../circuit/graph.ts';
import { modulo, times } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import type { Block, Layer, Layers } from '../circuit/semantics/layers.ts';
import type { Numeric } from '../circuit/semantics/numbers.ts';
import { BABY_STEP_COST } from './linear-map.ts';
import type { Lowered } from './lower.ts';
import { PolynomialEvaluator } from './polynomial.ts';
import { boundsOf, type Plain, SlotGraph, type Slots, type Weighted } from './slot-graph.ts';

type Linear = Extract<Layer, { kind: 'linear' }>;

/** Where giant steps are chained, only a baby step needs a key of its own, and that counts against it. */
const KEYED_STEP_COST = 2;

const constantOf = (value: number): Plain => ({
  period: 1,
  magnitude: Math.abs(value),
  inputs: [],
  constant: value,
  slots: () => ({ length: 1, re: [value] }),
});

/** The residue that is nearest to zero, so that layers of different widths ask for the same keys. */
const centred = (value: number, modulus: number): number =>
  modulo(value + (modulus >> 1), modulus) - (modulus >> 1);

/**
 * Gives each shift's baby step. That is its residue modulo the stride that takes the fewest rotations: from zero up, or, as
 * suits a convolution's window, on both sides of zero.
 */
function chooseBabySteps(
  diagonals: Int32Array,
  shorter: number,
  babyCost: number,
): (shift: number) => number {
  let best = { cost: Infinity, babyOf: (shift: number): number => shift };
  for (let stride = 1; stride <= shorter; stride *= 2) {
    for (const residue of stride > 2 ? [modulo, centred] : [modulo]) {
      const [babies, giants] = [new Set<number>(), new Set<number>()];
      for (let index = 0; index < diagonals.length; index += 3) {
        const baby = residue(diagonals[index + 2], stride);
        const giant = (diagonals[index + 2] - baby) % shorter;
        if (baby !== 0) babies.add(diagonals[index + 1] * shorter + modulo(baby, shorter));
        if (giant !== 0) giants.add(diagonals[index] * shorter + giant);
      }
      const cost = babyCost * babies.size + giants.size;
      if (cost < best.cost) best = { cost, babyOf: (shift) => residue(shift, stride) };
    }
  }
  return best.babyOf;
}

/** A diagonal's operand after its baby step, and its weights. */
interface Product {
  readonly slots: Slots;
  readonly plain: Plain;
}

class LayerLowering {
  private readonly graph: SlotGraph;
  /** By layer and part. */
  private readonly values: Slots[][] = [];

  constructor(
    private readonly layered: Layers,
    degree: number,
  ) {
    this.graph = new SlotGraph(degree, degree / 2);
  }

  *run(): Task<Lowered> {
    const { graph, layered, values } = this;
    for (const layer of layered.layers) {
      if (layer.width * layered.lanes > graph.slotCount) {
        throw new CipherloomError(
          'KEY_MISMATCH',
          `This circuit is packed for a ring of degree ${2 * layer.width * layered.lanes} or more, and these keys have ${graph.degree}.`,
        );
      }
      const isLast = values.length === layered.layers.length - 1;
      values.push(
        this.partsOf(layer).map((slots) =>
          graph.vouch(slots, layer.magnitude, isLast ? layered.error : 0, layer.kind === 'linear'),
        ),
      );
      yield;
    }
    const last = values[values.length - 1];
    const { steps, numberOf } = listSteps([], last, () => false);
    const depth = last.reduce((most, slots) => Math.max(most, boundsOf(slots).depth), 0);
    return { steps, depth, outputs: last.map((slots) => [numberOf(slots)]), marginUsed: 0, asWritten: false };
  }

  private partsOf(layer: Layer): Slots[] {
    const { graph, values } = this;
    switch (layer.kind) {
      case 'input':
        return times(layer.parts, (part) => graph.input(part, 0, layer.magnitude, 0));
      case 'linear':
        return this.linear(layer);
      case 'product':
        return values[layer.left].map((slots, part) => graph.multiply(slots, values[layer.right][part]));
      case 'polynomial': {
        const { from, coefficients } = layer;
        // A lone term of high degree is a chain of squares, which takes no baby steps.
        const size = 2 + coefficients.slice(0, -1).findLastIndex(Boolean);
        const constant = (value: Numeric): Plain => constantOf(Number(value));
        return values[from].map((slots) =>
          new PolynomialEvaluator(graph, 'chebyshev', slots, constant).evaluate(coefficients, size),
        );
      }
    }
  }

  /** Place p has the weight at p + start. */
  private plainOf(weights: Float32Array, start = 0): Plain {
    const { lanes } = this.layered;
    const { length } = weights;
    let [magnitude, isUniform] = [0, true];
    for (let place = 0; place < length; place++) {
      magnitude = Math.max(magnitude, Math.abs(weights[place]));
      isUniform &&= weights[place] === weights[0];
    }
    if (isUniform) return constantOf(weights[0]);
    const period = length * lanes;
    const weightAt = (slot: number): number => weights[(Math.floor(slot / lanes) + start) & (length - 1)];
    return { period, magnitude, inputs: [], slots: () => ({ length: period, re: times(period, weightAt) }) };
  }

  private rotated(slots: Slots, places: number): Slots {
    return this.graph.rotate(slots, modulo(places * this.layered.lanes, this.graph.slotCount));
  }

  private linear(layer: Linear): Slots[] {
    const { graph } = this;
    const { width, blocks, bias } = layer;
    const byBlock = blocks.map((block) => this.block(block, layer));
    return times(layer.parts, (part) => {
      const addends = byBlock.flatMap((parts) => parts[part] ?? []);
      // A part that depends on nothing is still a ciphertext.
      const sum = addends.length > 0 ? graph.sum(addends) : graph.combine([[this.values[0][0], 0]]);
      const plain = this.plainOf(bias.subarray(part * width, (part + 1) * width));
      return plain.magnitude === 0 ? sum : graph.addPlain(sum, plain);
    });
  }

  /** By part of the result. One that no diagonal reaches is undefined. */
  private block({ from, diagonals, weights }: Block, { parts, width }: Linear): (Slots | undefined)[] {
    const { graph, layered } = this;
    const operandWidth = layered.layers[from].width;
    const [shorter, period] = [Math.min(width, operandWidth), Math.max(width, operandWidth)];
    const babyOf = chooseBabySteps(
      diagonals,
      shorter,
      layered.chainsGiantSteps ? KEYED_STEP_COST : BABY_STEP_COST,
    );
    if (period > 1) graph.spend('diagonals in its matrices and rotations', diagonals.length / 3);
    const groups = times(parts, () => new Map<number, Product[]>());
    for (let index = 0; 3 * index < diagonals.length; index++) {
      const [toPart, fromPart, shift] = diagonals.subarray(3 * index, 3 * index + 3);
      const baby = babyOf(shift);
      const giant = centred(shift - baby, shorter);
      // The two steps may miss the shift by the shorter width. The weights must then follow the wider side.
      const start = operandWidth > width ? baby - shift : -giant;
      const plain = this.plainOf(weights.subarray(index * period, (index + 1) * period), start);
      const slots = this.rotated(this.values[from][fromPart], baby);
      remembered(groups[toPart], giant, () => []).push({ slots, plain });
    }
    return groups.map((byGiant) => {
      if (byGiant.size === 0) return undefined;
      const sums = [...byGiant].map(([giant, products]) => [giant, this.sumOf(products)] as const);
      return graph.fold(this.giantSteps(sums), operandWidth * layered.lanes, width * layered.lanes);
    });
  }

  /** Weights that are the same in every slot need no plaintext, and whole ones no level. */
  private sumOf(products: readonly Product[]): Slots {
    return products.every(({ plain }) => plain.constant !== undefined)
      ? this.graph.combine(products.map(({ slots, plain }): Weighted => [slots, plain.constant as number]))
      : this.graph.plainProducts(products.map(({ slots, plain }) => [slots, plain]));
  }

  private giantSteps(sums: readonly (readonly [giant: number, sum: Slots])[]): Slots {
    const { graph } = this;
    if (!this.layered.chainsGiantSteps)
      return graph.sum(sums.map(([giant, sum]) => this.rotated(sum, giant)));
    // One chain comes from each side of zero, so that neither ends with a long step of its own.
    const chains = [sums.filter(([giant]) => giant >= 0), sums.filter(([giant]) => giant < 0)]
      .filter(({ length }) => length > 0)
      .map((side) =>
        side
          .sort(([a], [b]) => Math.abs(b) - Math.abs(a))
          .reduce(([far, total], [near, sum]) => [near, graph.sum([sum, this.rotated(total, far - near)])]),
      );
    return graph.sum(chains.map(([giant, sum]) => this.rotated(sum, giant)));
  }
}

export const lowerLayers = (layered: Layers, degree: number): Task<Lowered> =>
  new LayerLowering(layered, degree).run();
