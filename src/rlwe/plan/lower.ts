/** Lowers a circuit's operations on vectors to operations on whole ciphertexts. */

import { listSteps, type Step } from '../../circuit/graph.ts';
import { times } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import { runNow, type Task } from '../../support/tasks.ts';
import { fitOfConstants, normalizing } from '../circuit/semantics/chebyshev.ts';
import { type Definition, evaluateLazily } from '../circuit/semantics/definition.ts';
import {
  EXACT,
  isZero,
  magnitudeOf,
  type Numeric,
  type Vector,
  Vectors,
} from '../circuit/semantics/numbers.ts';
import type { Call, Shape } from '../circuit/semantics/operations.ts';
import { carriedError } from '../circuit/semantics/plain-error.ts';
import { MAX_DEGREE } from '../core/security.ts';
import { Layout, slotCountOf } from './layout.ts';
import { applyLinearMap, type LinearMap, matrixMap, selectionMap } from './linear-map.ts';
import { PolynomialEvaluator } from './polynomial.ts';
import {
  boundsOf,
  DOUBLE_ERROR,
  isWhole,
  type Plain,
  type PlainValues,
  SlotGraph,
  type SlotOperation,
  type Slots,
} from './slot-graph.ts';

/** An encrypted vector. */
interface Hidden {
  readonly layout: Layout;
  readonly parts: readonly Slots[];
  /** Whether its padding may hold something other than zeros, as it does after adding a vector of length 1. */
  readonly isSpilt: boolean;
}

/** A vector that the server knows. */
interface Known {
  readonly length: number;
  readonly magnitude: number;
  /** The plain inputs that it depends on, in order. A constant has none. */
  readonly inputs: readonly number[];
  read(values: PlainValues): Vector;
}

type Operand = Hidden | Known;

export interface Lowered {
  readonly steps: readonly Step<SlotOperation>[];
  /** The number of each part of each output. */
  readonly outputs: readonly (readonly number[])[];
  readonly depth: number;
}

/** A polynomial in powers that grow past this is first scaled to [-1, 1], at the cost of a level. */
const MAX_POWER = 2 ** 12;

const isHidden = (operand: Operand): operand is Hidden => 'parts' in operand;
const magnitudeOfShape = ({ range, isComplex }: Shape): number => magnitudeOf(range, isComplex);

class Lowering {
  private readonly graph: SlotGraph;
  private readonly constants: PlainValues;
  private readonly one: Numeric;
  /** Equal plaintexts are one object, so that they are encoded once. */
  private readonly scalars = new Map<Numeric, Known>();
  private readonly plains = new Map<Known, Map<string, Plain>>();

  constructor(
    private readonly definition: Definition,
    degree: number,
  ) {
    this.graph = new SlotGraph(degree, slotCountOf(definition, degree));
    this.constants = evaluateLazily(definition, []);
    this.one = definition.scheme === 'bfv' ? 1n : 1;
  }

  *run(drifts: readonly number[]): Task<Lowered> {
    const { definition, graph } = this;
    const { inputs, shapes } = definition;
    // Counting is far quicker than lowering, so what is sure to be too much is refused first.
    this.scratchGraph().spend('operations on ciphertexts', this.leastOperations());
    const values = inputs.map(({ shape }, input): Operand => {
      if (shape.isPlain) return this.known(input, [input]);
      const [layout, magnitude] = [this.layoutOf(shape.length), magnitudeOfShape(shape)];
      const drift = Math.max(drifts[input] ?? 0, DOUBLE_ERROR * magnitude);
      return {
        layout,
        isSpilt: false,
        parts: times(layout.parts, (part) => graph.input(input, part, magnitude, drift)),
      };
    });
    // By value. Only plain ones have any: that of a ciphertext is in its drift.
    const errors = inputs.map(() => 0);
    for (const { operation, operands } of definition.steps) {
      const shape = shapes[values.length];
      const given = operands.map((operand) => values[operand]);
      const carried = carriedError(
        operation,
        operands.map((operand) => shapes[operand]),
        operands.map((operand) => errors[operand]),
      );
      if (shape.isPlain) {
        errors.push(
          carried + (operation.name === 'approximate' ? fitOfConstants(operation.constants).error : 0),
        );
        const used = new Set(given.flatMap((operand) => (operand as Known).inputs));
        values.push(
          this.known(
            values.length,
            [...used].sort((a, b) => a - b),
          ),
        );
      } else {
        const result = this.lower(operation, given, shapes[operands[0]], this.layoutOf(shape.length));
        if (carried !== 0) for (const slots of new Set(result.parts)) boundsOf(slots).drift += carried;
        errors.push(0);
        values.push(this.limited(result, shape));
      }
      yield;
    }
    const outputs = definition.outputs.map(
      ({ value }) => this.limited(this.cleaned(values[value] as Hidden), shapes[value]).parts,
    );
    const { steps, numberOf } = listSteps([], outputs.flat(), () => false);
    const depth = outputs.flat().reduce((most, part) => Math.max(most, boundsOf(part).depth), 0);
    return { steps, depth, outputs: outputs.map((parts) => parts.map(numberOf)) };
  }

  private scratchGraph(): SlotGraph {
    return new SlotGraph(this.graph.degree, this.graph.slotCount);
  }

  /** A lower bound on the size of the graph, from the operations that do the same to every part of a vector. */
  private leastOperations(): number {
    const { inputs, steps, shapes } = this.definition;
    let count = 0;
    for (const [index, step] of steps.entries()) {
      const { length, isPlain } = shapes[inputs.length + index];
      const { parts } = this.layoutOf(length);
      if (!isPlain && parts > 1) count += parts * this.leastPerPart(step);
    }
    return count;
  }

  private leastPerPart({ operation: { name, sizes, constants }, operands }: Step<Call>): number {
    const { graph, definition } = this;
    switch (name) {
      case 'add':
      case 'sub':
      case 'neg':
      case 'square':
        return 1;
      case 'mul': {
        // A factor of 1 costs nothing.
        const isScalar = ({ isPlain, length }: Shape): boolean => isPlain && length === 1;
        return operands.some((operand) => isScalar(definition.shapes[operand])) ? 0 : 1;
      }
      case 'rotate':
      case 'slice':
        // Each part of the result is then a sum of masked pieces.
        return sizes[0] % (graph.degree / 2) === 0 ? 0 : 1;
      case 'polynomial':
      case 'approximate': {
        // With b products for powers and g for giant steps, there are at most (b + 2)(g + 1) terms.
        const terms = name === 'polynomial' ? constants : fitOfConstants(constants).coefficients;
        return Math.max(0, Math.floor(2 * Math.sqrt(terms.filter((term) => !isZero(term)).length)) - 3);
      }
      default:
        return 0;
    }
  }

  private layoutOf(length: number): Layout {
    return new Layout(length, this.graph.slotCount);
  }

  private known(value: number, inputs: readonly number[]): Known {
    const shape = this.definition.shapes[value];
    const read = (values: PlainValues): Vector => (inputs.length === 0 ? this.constants : values)(value);
    return { length: shape.length, magnitude: magnitudeOfShape(shape), inputs, read };
  }

  private scalar(value: Numeric): Known {
    const read = (): Vector => ({ length: 1, re: [value] });
    return remembered(this.scalars, value, () => ({
      length: 1,
      magnitude: Math.abs(Number(value)),
      inputs: [],
      read,
    }));
  }

  /** The circuit's range is often tighter than the graph's bound. It says nothing of padding that is not zero. */
  private limited(vector: Hidden, shape: Shape): Hidden {
    for (const [part, slots] of vector.parts.entries()) {
      if (!(vector.isSpilt && vector.layout.hasPadding(part)))
        this.graph.limit(slots, magnitudeOfShape(shape));
    }
    return vector;
  }

  private lower(call: Call, [first, second]: Operand[], firstShape: Shape, layout: Layout): Hidden {
    const { graph } = this;
    const x = first as Hidden;
    switch (call.name) {
      case 'add':
        return this.add(first, second, layout);
      case 'sub':
        return this.add(first, this.negated(second), layout);
      case 'mul':
        return this.multiply(first, second, layout);
      case 'square':
        return this.multiply(x, x, layout);
      case 'neg':
        return this.scaled(x, -1n);
      case 'conjugate':
        return firstShape.isComplex ? this.mapped(x, (slots) => graph.rotate(slots, graph.degree / 2)) : x;
      case 'rotate':
      case 'slice':
        return this.selected(x, layout, call.sizes[0]);
      case 'matVec':
        return this.matVec(first as Known, second as Hidden, layout);
      case 'sum':
        return this.sum(x);
      case 'mean':
        return this.mean(x);
      case 'variance':
        return this.variance(x, firstShape);
      case 'polynomial':
        return this.polynomial(x, call.constants, magnitudeOfShape(firstShape));
      default:
        return this.approximate(x, call);
    }
  }

  private mapped(vector: Hidden, map: (slots: Slots, part: number) => Slots): Hidden {
    return { ...vector, parts: vector.parts.map(map) };
  }

  /** Zero in the padding. */
  private plainOf(known: Known, layout: Layout, part: number): Plain {
    const { length, magnitude, inputs, read } = known;
    const fillsSlots = length === 1 && !layout.hasPadding(part);
    const slots = (values: PlainValues): Vector => layout.slotsOf(read(values), part);
    return remembered(
      remembered(this.plains, known, () => new Map()),
      fillsSlots ? '' : `${layout.length} ${part}`,
      () =>
        fillsSlots
          ? { period: 1, magnitude, inputs, slots: read }
          : { period: layout.period, magnitude, inputs, slots },
    );
  }

  /** A vector of length 1 is in every slot already. */
  private spread(vector: Hidden, layout: Layout): Hidden {
    if (vector.layout.length === layout.length) return vector;
    return {
      layout,
      isSpilt: layout.hasPadding(layout.parts - 1),
      parts: times(layout.parts, () => vector.parts[0]),
    };
  }

  private scaled(vector: Hidden, weight: Numeric): Hidden {
    return this.mapped(vector, (slots) => this.graph.combine([[slots, weight]]));
  }

  /** Times a number, with the padding made zero. */
  private cleaned(vector: Hidden, weight = this.one): Hidden {
    const { layout, isSpilt } = vector;
    const cleaned = this.mapped(vector, (slots, part) =>
      isSpilt && layout.hasPadding(part)
        ? this.graph.plainProducts([[slots, this.plainOf(this.scalar(weight), layout, part)]])
        : this.graph.combine([[slots, weight]]),
    );
    return { ...cleaned, isSpilt: false };
  }

  private negated(operand: Operand): Operand {
    if (isHidden(operand)) return this.scaled(operand, -1n);
    return { ...operand, read: (values) => new Vectors(EXACT).neg(operand.read(values)) };
  }

  private add(a: Operand, b: Operand, layout: Layout): Hidden {
    if (!isHidden(a)) return this.add(b, a, layout);
    const left = this.spread(a, layout);
    if (!isHidden(b))
      return this.mapped(left, (slots, part) => this.graph.addPlain(slots, this.plainOf(b, layout, part)));
    const right = this.spread(b, layout);
    const sum = this.mapped(left, (slots, part) => this.graph.sum([slots, right.parts[part]]));
    return { ...sum, isSpilt: left.isSpilt || right.isSpilt };
  }

  private multiply(a: Operand, b: Operand, layout: Layout): Hidden {
    if (!isHidden(a)) return this.multiply(b, a, layout);
    const left = this.spread(a, layout);
    if (isHidden(b)) {
      const right = this.spread(b, layout);
      const product = this.mapped(left, (slots, part) => this.graph.multiply(slots, right.parts[part]));
      return { ...product, isSpilt: left.isSpilt && right.isSpilt };
    }
    const constant = b.inputs.length === 0 && b.length === 1 ? b.read(this.constants) : undefined;
    if (constant && !constant.im) {
      const [weight] = constant.re;
      // A fraction costs a level in any case, so the padding can be cleaned for nothing.
      return isWhole(weight) ? this.scaled(left, weight) : this.cleaned(left, weight);
    }
    const product = this.mapped(left, (slots, part) =>
      this.graph.plainProducts([[slots, this.plainOf(b, layout, part)]]),
    );
    return { ...product, isSpilt: false };
  }

  private throughMap(vector: Hidden, map: LinearMap): Hidden {
    return { layout: map.to, parts: applyLinearMap(this.graph, map, vector.parts), isSpilt: false };
  }

  private selected(vector: Hidden, to: Layout, shift: number): Hidden {
    if (shift === 0 && to.length === vector.layout.length) return vector;
    return this.throughMap(vector, selectionMap(vector.layout, to, shift, this.one));
  }

  private matVec({ length, magnitude, inputs, read }: Known, vector: Hidden, to: Layout): Hidden {
    const isConstant = inputs.length === 0;
    // A matrix that is an input is gone through by its diagonals, and not entry by entry.
    this.graph.spend('entries in its matrices', isConstant ? length : to.length + vector.layout.length);
    const constant = isConstant ? read(this.constants) : undefined;
    return this.throughMap(
      vector,
      matrixMap(vector.layout, to, { weights: read, magnitude, inputs }, constant),
    );
  }

  private sum(vector: Hidden): Hidden {
    const total = this.graph.fold(this.graph.sum(this.cleaned(vector).parts), vector.layout.period, 1);
    return { layout: this.layoutOf(1), parts: [total], isSpilt: false };
  }

  private mean(vector: Hidden): Hidden {
    const share = 1 / vector.layout.length;
    return vector.isSpilt ? this.sum(this.cleaned(vector, share)) : this.scaled(this.sum(vector), share);
  }

  /** The mean square less the square of the mean. Centring first keeps both small. */
  private variance(vector: Hidden, shape: Shape): Hidden {
    const [low, high] = shape.range as [number, number];
    const around = { ...shape, range: [(low - high) / 2, (high - low) / 2] } as const;
    const centred = this.limited(this.add(vector, this.scalar(-(low + high) / 2), vector.layout), around);
    const mean = this.limited(this.mean(centred), around);
    const meanSquare = this.mean(this.multiply(centred, centred, centred.layout));
    return this.add(meanSquare, this.negated(this.multiply(mean, mean, mean.layout)), mean.layout);
  }

  private evaluated(x: Hidden, basis: 'powers' | 'chebyshev', coefficients: readonly Numeric[]): Hidden {
    return this.mapped(x, (slots, part) => {
      const constant = (value: Numeric): Plain => this.plainOf(this.scalar(value), x.layout, part);
      return new PolynomialEvaluator(this.graph, basis, slots, constant).evaluate(coefficients);
    });
  }

  private polynomial(x: Hidden, coefficients: readonly Numeric[], magnitude: number): Hidden {
    const staysSmall = magnitude ** (coefficients.length - 1) <= MAX_POWER || coefficients.length <= 3;
    if (this.definition.scheme === 'bfv' || staysSmall) return this.evaluated(x, 'powers', coefficients);
    const scaled = coefficients.map((value, power) =>
      isZero(value) ? 0 : Number(value) * magnitude ** power,
    );
    const unit = this.mapped(this.cleaned(x, 1 / magnitude), (slots) => this.graph.limit(slots, 1));
    return this.evaluated(unit, 'powers', scaled);
  }

  private approximate(x: Hidden, { constants }: Call): Hidden {
    const { interval, coefficients, error } = fitOfConstants(constants);
    const [factor, addend] = normalizing(interval);
    const scaled = this.cleaned(x, factor);
    const unit = addend === 0 ? scaled : this.add(scaled, this.scalar(addend), x.layout);
    const result = this.evaluated(
      this.mapped(unit, (slots) => this.graph.limit(slots, 1)),
      'chebyshev',
      coefficients,
    );
    for (const slots of result.parts) boundsOf(slots).drift += error;
    return result;
  }
}

/** `drifts` has, for each input that is not fresh, the drift that it comes with. */
export function lowerCircuit(
  definition: Definition,
  degree: number,
  drifts: readonly number[] = [],
): Task<Lowered> {
  return new Lowering(definition, degree).run(drifts);
}

/** The largest drift of any output, in the largest ring. */
export function driftOf(definition: Definition): number {
  const { steps, outputs } = runNow(lowerCircuit(definition, MAX_DEGREE));
  const drifts = outputs.flat().map((number) => steps[number].operation);
  return drifts.reduce((most, { drift, magnitude }) => Math.max(most, drift + DOUBLE_ERROR * magnitude), 0);
}
