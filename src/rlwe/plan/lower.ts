/** Lowers a circuit's operations on vectors to operations on whole ciphertexts. */

import { listSteps, type Step } from '../../circuit/graph.ts';
import { times } from '../../support/arrays.ts';
import { runNow, type Task } from '../../support/tasks.ts';
import { fitOfConstants } from '../circuit/semantics/chebyshev.ts';
import { type Definition, evaluateLazily } from '../circuit/semantics/definition.ts';
import { type FunctionName, recipeOf, useOfConstants } from '../circuit/semantics/functions.ts';
import type { Vector } from '../circuit/semantics/numbers.ts';
import type { Call } from '../circuit/semantics/operations.ts';
import { carriedError, plainErrors } from '../circuit/semantics/plain-error.ts';
import { MAX_DEGREE } from '../core/security.ts';
import { type Layout, slotCountOf } from './layout.ts';
import { leastOperations } from './least-work.ts';
import { FunctionLowering } from './lower-functions.ts';
import { lowerLayers } from './lower-layers.ts';
import {
  boundsOf,
  DOUBLE_ERROR,
  type PlainValues,
  SlotGraph,
  type SlotOperation,
  type Slots,
} from './slot-graph.ts';
import { findStretches, type Stretch } from './stretches.ts';
import { findTrees, joinShallowest, type Tree } from './trees.ts';
import {
  type Hidden,
  inputsOf,
  type Known,
  magnitudeOfShape,
  type Operand,
  VectorGraph,
} from './vector-graph.ts';

export interface Lowered {
  readonly steps: readonly Step<SlotOperation>[];
  /** The number of each part of each output. */
  readonly outputs: readonly (readonly number[])[];
  readonly depth: number;
  /** The largest share of a required margin that drift takes. From 1 up, no keys would do. */
  readonly marginUsed: number;
  readonly asWritten: boolean;
}

const depthOf = ({ parts }: Hidden): number =>
  parts.reduce((most, part) => Math.max(most, boundsOf(part).depth), 0);

class Lowering {
  private readonly graph: SlotGraph;
  private readonly vectors: VectorGraph;
  private readonly functions: FunctionLowering;
  private readonly constants: PlainValues;
  /** By value. Those inside a tree have none, and those inside a stretch have one only while it is lowered. */
  private readonly values: Operand[] = [];
  /** By the value of each `isolate`, the nodes that hold its operand's errors. */
  private readonly held = new Map<number, readonly Slots[]>();

  constructor(
    private readonly definition: Definition,
    degree: number,
    private readonly asWritten: boolean,
    addsDiagonals = false,
  ) {
    this.graph = new SlotGraph(degree, slotCountOf(definition, degree));
    this.constants = evaluateLazily(definition, []);
    this.vectors = new VectorGraph(
      this.graph,
      this.constants,
      definition.scheme === 'bfv' ? 1n : 1,
      addsDiagonals,
      definition.scheme === 'ckks' && !asWritten && !addsDiagonals,
    );
    this.functions = new FunctionLowering(this.vectors);
  }

  *run(drifts: readonly number[]): Task<Lowered> {
    const { definition, graph, vectors, values } = this;
    const { inputs, shapes } = definition;
    new SlotGraph(graph.degree, graph.slotCount).spend(
      'operations on ciphertexts',
      leastOperations(definition, graph.degree),
    );
    for (const input of inputs.keys()) values.push(this.input(input, drifts[input] ?? 0));
    const trees = this.asWritten ? new Map<number, Tree>() : findTrees(definition);
    const stretches = this.asWritten ? new Map<number, Stretch>() : findStretches(definition);
    const deferred = new Set([
      ...[...trees.values()].flatMap(({ inner }) => inner),
      ...[...stretches.values()].flatMap(({ members }) => members.slice(1, -1).map(({ value }) => value)),
    ]);
    const errors = plainErrors(definition);
    for (const [index, { operation, operands }] of definition.steps.entries()) {
      const value = inputs.length + index;
      if (shapes[value].isPlain) {
        values[value] = this.known(value, inputsOf(operands.map((operand) => values[operand] as Known)));
      } else if (!deferred.has(value)) {
        const [tree, stretch] = [trees.get(value), stretches.get(value)];
        const result = tree
          ? this.balanced(tree, operation)
          : stretch
            ? this.stretch(stretch)
            : this.step(value);
        const carried = carriedError(
          operation,
          operands.map((operand) => shapes[operand]),
          operands.map((operand) => errors[operand]),
        );
        if (carried !== 0) for (const slots of new Set(result.parts)) boundsOf(slots).drift += carried;
        values[value] = vectors.limited(result, shapes[value]);
      }
      yield;
    }
    const outputs = definition.outputs.map(
      ({ value }) => vectors.limited(vectors.cleaned(values[value] as Hidden), shapes[value]).parts,
    );
    const { steps, numberOf } = listSteps([], outputs.flat(), () => false);
    const depth = outputs.flat().reduce((most, part) => Math.max(most, boundsOf(part).depth), 0);
    return {
      steps,
      depth,
      outputs: outputs.map((parts) => parts.map(numberOf)),
      marginUsed: graph.marginUsed,
      asWritten: this.asWritten,
    };
  }

  private input(input: number, given: number): Operand {
    const { shape } = this.definition.inputs[input];
    if (shape.isPlain) return this.known(input, [input]);
    const [layout, magnitude] = [this.vectors.layoutOf(shape.length), magnitudeOfShape(shape)];
    const drift = Math.max(given, DOUBLE_ERROR * magnitude);
    return {
      layout,
      isSpilt: false,
      parts: times(layout.parts, (part) => this.graph.input(input, part, magnitude, drift)),
    };
  }

  private known(value: number, inputs: readonly number[]): Known {
    const shape = this.definition.shapes[value];
    const read = (values: PlainValues): Vector => (inputs.length === 0 ? this.constants : values)(value);
    return { length: shape.length, magnitude: magnitudeOfShape(shape), inputs, read };
  }

  private balanced({ leaves }: Tree, { name }: Call): Hidden {
    const join = (a: Hidden, b: Hidden): Hidden => {
      const { layout } = a.layout.length > b.layout.length ? a : b;
      return name === 'mul' ? this.vectors.multiply(a, b, layout) : this.vectors.add(a, b, layout);
    };
    return joinShallowest(
      leaves.map((leaf) => this.values[leaf] as Hidden),
      depthOf,
      join,
    );
  }

  private stretch({ members, padding }: Stretch): Hidden {
    const { definition, graph, vectors, values } = this;
    const [root, ...rest] = members;
    const x = values[root.value] as Hidden;
    // Cleaning the padding would cost a level, which tighter errors are not worth.
    if (x.isSpilt) {
      for (const { value } of rest)
        values[value] = vectors.limited(this.step(value), definition.shapes[value]);
      return values[rest[rest.length - 1].value] as Hidden;
    }
    const start = vectors.unpadded(vectors.withPadding(x, x.layout, padding[0]));
    const widenings = new Map<number, number>();
    let result = start;
    for (const [index, { value, margin, magnitude }] of members.entries()) {
      if (index > 0)
        result = vectors.mapped(this.step(value, start.layout, widenings), (slots) =>
          graph.limit(slots, magnitude),
        );
      if (index === rest.length) break;
      values[value] = vectors.mapped(result, (slots) => graph.isolate(slots, margin, false));
      widenings.set(value, (magnitude + margin) / magnitudeOfShape(definition.shapes[value]));
    }
    const settled = vectors.mapped(result, (slots, part) =>
      graph.settle(
        slots,
        members.slice(0, -1).map(({ value, gain }) => [(values[value] as Hidden).parts[part], gain]),
      ),
    );
    values[root.value] = x;
    return vectors.withPadding(settled, x.layout, -padding[1]);
  }

  /** In a stretch, `widenings` has each value's magnitude over that of its range. */
  private step(
    value: number,
    layout: Layout = this.vectors.layoutOf(this.definition.shapes[value].length),
    widenings?: ReadonlyMap<number, number>,
  ): Hidden {
    const { definition, graph, vectors, functions } = this;
    const { operation: call, operands } = definition.steps[value - definition.inputs.length];
    const given = operands.map((operand) => this.values[operand]);
    const [first, second] = given;
    const [x, shape] = [first as Hidden, definition.shapes[operands[0]]];
    switch (call.name) {
      case 'add':
        return vectors.add(first, second, layout);
      case 'sub':
        return vectors.add(first, vectors.negated(second), layout);
      case 'mul':
        return vectors.multiply(first, second, layout);
      case 'square':
        return vectors.multiply(x, x, layout);
      case 'neg':
        return vectors.scaled(x, -1n);
      case 'conjugate':
        return shape.isComplex ? vectors.mapped(x, (slots) => graph.rotate(slots, graph.degree / 2)) : x;
      case 'rotate':
      case 'slice':
        return vectors.selected(x, layout, call.sizes[0]);
      case 'concat':
        return vectors.concat(given, layout);
      case 'matVec':
        return vectors.matVec(first as Known, second as Hidden, layout);
      case 'sum':
        return vectors.sum(x);
      case 'mean':
        return vectors.mean(x);
      case 'variance':
        return vectors.variance(x, shape);
      case 'polynomial':
        return functions.polynomial(x, call.constants, magnitudeOfShape(shape), widenings?.get(operands[0]));
      case 'approximate': {
        const fit = fitOfConstants(call.constants);
        if (shape.assumes) return functions.fit(x, fit, { size: 0, degree: fit.coefficients.length - 1 });
        return this.asWritten ? functions.fitAsWritten(x, fit) : functions.fit(x, fit);
      }
      case 'isolate': {
        const held = vectors.mapped(x, (slots) => graph.isolate(slots, call.constants[0] as number, true));
        this.held.set(value, held.parts);
        return vectors.mapped(held, (slots) => functions.doubledRealPart(slots));
      }
      case 'assume':
      case 'settle':
        return this.settled(x, operands.slice(1), call);
      default: {
        const recipe = recipeOf(call.name as FunctionName, call.constants);
        const [size, [degree = 0]] = [useOfConstants(call.constants).allowed / 2, call.sizes];
        if (recipe.kind === 'smooth')
          return functions.smooth(
            x,
            recipe,
            shape.assumes ? { size: degree > 0 ? size : 0, degree } : undefined,
          );
        const result = functions.sign(x, recipe);
        return shape.assumes ? functions.withSignWitness(result, x, recipe, { size, degree }) : result;
      }
    }
  }

  /** A node of its own takes the narrower range, which other uses of the operand must not rest on. */
  private settled(x: Hidden, isolated: readonly number[], { constants, sizes }: Call): Hidden {
    const { graph, vectors, functions } = this;
    const held = isolated.map((value) => this.held.get(value) ?? []);
    const gains = constants.slice(2) as number[];
    const sources = held.flatMap((parts, index) => parts.map((slots) => [slots, gains[index]] as const));
    return vectors.mapped(x, (slots, part) => {
      // Half of a gain pays for putting back the imaginary part that the `isolate` dropped, with any witness in it.
      const witnesses = held.flatMap((parts, index) =>
        sizes[0] === 1 && parts[part] ? [functions.doubledImaginaryPart(parts[part], gains[index] / 4)] : [],
      );
      return graph.settle(graph.sum([slots, ...witnesses]), sources);
    });
  }
}

/**
 * `drifts` has, for each input that is not fresh, the drift that it comes with. `asWritten` leaves trees unbalanced and
 * bounds all errors by the rule for products. Keys of releases 0.1 and 0.2 were sized that way, and may fit no other.
 */
export function lowerCircuit(
  definition: Definition,
  degree: number,
  drifts: readonly number[] = [],
  asWritten = false,
): Task<Lowered> {
  if (definition.layered) return lowerLayers(definition.layered, degree);
  return new Lowering(definition, degree, asWritten).run(drifts);
}

/** The largest drift of any output, in the largest ring. `addsDiagonals` gives the looser bound of `VectorGraph`. */
export function driftOf(
  definition: Definition,
  addsDiagonals = false,
): { drift: number; marginUsed: number } {
  const { steps, outputs, marginUsed } = runNow(
    new Lowering(definition, MAX_DEGREE, false, addsDiagonals).run([]),
  );
  const bounds = outputs.flat().map((number) => steps[number].operation);
  const drift = bounds.reduce((most, each) => Math.max(most, each.drift + DOUBLE_ERROR * each.magnitude), 0);
  return { drift, marginUsed };
}
