/** Vectors, encrypted or known, as the nodes of a slot graph, and the arithmetic on them. */
import { times } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import {
  EXACT,
  largestRowSum,
  magnitudeOf,
  type Numeric,
  type Vector,
  Vectors,
  whole,
} from '../circuit/semantics/numbers.ts';
import type { Shape } from '../circuit/semantics/operations.ts';
import { withTermsCollected } from './collecting.ts';
import { gathered, Layout } from './layout.ts';
import {
  applyLinearMap,
  findDiagonals,
  type LinearMap,
  matrixMap,
  placementMap,
  selectionMap,
} from './linear-map.ts';
import {
  boundsOf,
  DOUBLE_ERROR,
  isWhole,
  type Plain,
  type PlainValues,
  type SlotGraph,
  type Slots,
} from './slot-graph.ts';

/** An encrypted vector. */
export interface Hidden {
  readonly layout: Layout;
  readonly parts: readonly Slots[];
  /** Whether its padding may hold something other than zeros, as it does after adding a vector of length 1. */
  readonly isSpilt: boolean;
}

/** A vector that the server knows. */
export interface Known {
  readonly length: number;
  readonly magnitude: number;
  /** The plain inputs that it depends on, in order. A constant has none. */
  readonly inputs: readonly number[];
  read(values: PlainValues): Vector;
}

export type Operand = Hidden | Known;

export const isHidden = (operand: Operand): operand is Hidden => 'parts' in operand;
export const magnitudeOfShape = ({ range, isComplex }: Shape): number => magnitudeOf(range, isComplex);
const lengthOf = (operand: Operand): number => (isHidden(operand) ? operand.layout : operand).length;

export const inputsOf = (operands: readonly Known[]): number[] =>
  [...new Set(operands.flatMap(({ inputs }) => inputs))].sort((a, b) => a - b);

/** A linear map has one slope everywhere, so this margin, a share of the value, only widens the rounding of its weights. */
const LINEAR_MARGIN = 2 ** -4;

const driftIn = ({ parts }: Hidden): number =>
  parts.reduce((most, part) => Math.max(most, boundsOf(part).drift), 0);

export class VectorGraph {
  /** Equal plaintexts are one object, so that they are encoded once. */
  private readonly scalars = new Map<Numeric, Known>();
  private readonly plains = new Map<Known, Map<string, Plain>>();

  /**
   * `one` is the number 1 in the scheme's kind. `addsDiagonals` leaves the drift of a linear map as the graph has it.
   * With `followsLinearity`, which is for CKKS, noise goes by the true slope of a linear map or a sum.
   */
  constructor(
    readonly graph: SlotGraph,
    private readonly constants: PlainValues,
    private readonly one: Numeric,
    private readonly addsDiagonals: boolean,
    private readonly followsLinearity: boolean,
  ) {}

  layoutOf(length: number): Layout {
    return new Layout(length, this.graph.slotCount);
  }

  scalar(value: Numeric): Known {
    const read = (): Vector => ({ length: 1, re: [value] });
    return remembered(this.scalars, value, () => ({
      length: 1,
      magnitude: Math.abs(Number(value)),
      inputs: [],
      read,
    }));
  }

  /** The circuit's range is often tighter than the graph's bound. It says nothing of padding that is not zero. */
  limited(vector: Hidden, shape: Shape): Hidden {
    for (const [part, slots] of vector.parts.entries()) {
      if (!(vector.isSpilt && vector.layout.hasPadding(part)))
        this.graph.limit(slots, magnitudeOfShape(shape));
    }
    return vector;
  }

  /**
   * The same slots, with the padding counted among the elements. Constants then reach the padding too, so it goes through
   * the very function that the elements do, and a bound on that function's slope holds for its noise as well.
   */
  unpadded(vector: Hidden): Hidden {
    const { parts, period } = vector.layout;
    return { ...vector, layout: this.layoutOf(parts * period), isSpilt: false };
  }

  /** Adds a number to the padding alone. */
  withPadding(vector: Hidden, layout: Layout, addend: number): Hidden {
    const parts = vector.parts.map((slots, part) => {
      if (addend === 0 || !layout.hasPadding(part)) return slots;
      const { period, length } = layout;
      const plain = (): Vector =>
        gathered({ length: 1, re: [addend] }, period, (slot) =>
          part * period + slot < length ? undefined : 0,
        );
      const sum = this.graph.addPlain(slots, {
        period,
        magnitude: Math.abs(addend),
        inputs: [],
        slots: plain,
      });
      // It only ever fills padding that is zero, or empties it again.
      return this.graph.limit(sum, Math.max(boundsOf(slots).magnitude, Math.abs(addend)));
    });
    return { layout, parts, isSpilt: false };
  }

  mapped(vector: Hidden, map: (slots: Slots, part: number) => Slots): Hidden {
    return { ...vector, parts: vector.parts.map(map) };
  }

  /** Zero in the padding. */
  plainOf(known: Known, layout: Layout, part: number): Plain {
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
  spread(vector: Hidden, layout: Layout): Hidden {
    if (vector.layout.length === layout.length) return vector;
    return {
      layout,
      isSpilt: layout.hasPadding(layout.parts - 1),
      parts: times(layout.parts, () => vector.parts[0]),
    };
  }

  scaled(vector: Hidden, weight: Numeric): Hidden {
    return this.mapped(vector, (slots) => this.graph.combine([[slots, weight]]));
  }

  /** Times a number, with the padding made zero. */
  cleaned(vector: Hidden, weight = this.one): Hidden {
    const { layout, isSpilt } = vector;
    const cleaned = this.mapped(vector, (slots, part) =>
      isSpilt && layout.hasPadding(part)
        ? this.graph.plainProducts([[slots, this.plainOf(this.scalar(weight), layout, part)]])
        : this.graph.combine([[slots, weight]]),
    );
    return { ...cleaned, isSpilt: false };
  }

  negated(operand: Operand): Operand {
    if (isHidden(operand)) return this.scaled(operand, -1n);
    return { ...operand, read: (values) => new Vectors(EXACT).neg(operand.read(values)) };
  }

  add(a: Operand, b: Operand, layout: Layout): Hidden {
    if (!isHidden(a)) return this.add(b, a, layout);
    const left = this.spread(a, layout);
    if (!isHidden(b))
      return this.mapped(left, (slots, part) => this.graph.addPlain(slots, this.plainOf(b, layout, part)));
    const right = this.spread(b, layout);
    const sum = this.mapped(left, (slots, part) => {
      const terms = [slots, right.parts[part]];
      return (this.followsLinearity && withTermsCollected(this.graph, terms)) || this.graph.sum(terms);
    });
    return { ...sum, isSpilt: left.isSpilt || right.isSpilt };
  }

  multiply(a: Operand, b: Operand, layout: Layout): Hidden {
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

  /**
   * The graph adds up the errors of all diagonals, as if every weight were the largest. An element truly takes at most
   * `gain` times the largest error of the sources, and what the map's own steps add. So the sources' are set aside.
   */
  private throughMaps(sources: readonly (readonly [Hidden, LinearMap])[], gain: number): Hidden {
    const { graph } = this;
    const [[first, { to }]] = sources;
    const diagonals = sources.map(([, map]) => findDiagonals(graph, map));
    const adds = diagonals.flat().length > to.parts || first.layout.period > to.period;
    const setsAside = this.followsLinearity && adds;
    // By part of the result. A short slice of a long vector reads few of its parts.
    const read = times(to.parts, () => new Set<Slots>());
    const pieces = sources.map(([{ parts }, map], index) => {
      const given = [...parts];
      for (const { fromPart, toPart } of setsAside ? diagonals[index] : []) {
        const slots = parts[fromPart];
        if (given[fromPart] === slots)
          given[fromPart] = graph.isolate(slots, LINEAR_MARGIN * boundsOf(slots).magnitude, false);
        read[toPart].add(given[fromPart]);
      }
      return applyLinearMap(graph, map, diagonals[index], given);
    });
    const drift = sources.reduce((most, [vector]) => Math.max(most, driftIn(vector)), 0);
    const parts = times(to.parts, (part) => {
      const terms = pieces.flatMap((piece) => piece[part] ?? []);
      if (terms.length === 0) return graph.combine([[first.parts[0], 0n]]);
      const slots = setsAside ? graph.settleMap(graph.sum(terms), [...read[part]], gain) : graph.sum(terms);
      const bounds = boundsOf(slots);
      if (!this.addsDiagonals)
        bounds.drift = Math.min(bounds.drift, gain * drift + DOUBLE_ERROR * bounds.magnitude);
      return slots;
    });
    return { layout: to, parts, isSpilt: false };
  }

  selected(vector: Hidden, to: Layout, shift: number): Hidden {
    if (shift === 0 && to.length === vector.layout.length) return vector;
    return this.throughMaps([[vector, selectionMap(vector.layout, to, shift, this.one)]], 1);
  }

  concat(operands: readonly Operand[], to: Layout): Hidden {
    const sources: [Hidden, LinearMap][] = [];
    let offset = 0;
    for (const operand of operands) {
      if (isHidden(operand)) sources.push([operand, placementMap(operand.layout, to, offset, this.one)]);
      offset += lengthOf(operand);
    }
    const placed = this.throughMaps(sources, 1);
    const known = operands.filter((operand): operand is Known => !isHidden(operand));
    if (known.length === 0) return placed;
    const zeros = (length: number): Vector => ({ length, re: [whole(0, this.one)] });
    const made = new WeakMap<PlainValues, Vector>();
    const read = (values: PlainValues): Vector =>
      remembered(made, values, () =>
        new Vectors(EXACT).concat(
          operands.map((each) => (isHidden(each) ? zeros(lengthOf(each)) : each.read(values))),
        ),
      );
    const magnitude = known.reduce((most, each) => Math.max(most, each.magnitude), 0);
    return this.add(placed, { length: to.length, magnitude, inputs: inputsOf(known), read }, to);
  }

  matVec({ length, magnitude, inputs, read }: Known, vector: Hidden, to: Layout): Hidden {
    const isConstant = inputs.length === 0;
    // A matrix that is an input is gone through by its diagonals, and not entry by entry.
    this.graph.spend('entries in its matrices', isConstant ? length : to.length + vector.layout.length);
    const constant = isConstant ? read(this.constants) : undefined;
    const map = matrixMap(vector.layout, to, { weights: read, magnitude, inputs }, constant);
    const columns = vector.layout.length;
    return this.throughMaps(
      [[vector, map]],
      constant ? largestRowSum(constant, columns) : magnitude * columns,
    );
  }

  sum(vector: Hidden): Hidden {
    const total = this.graph.fold(this.graph.sum(this.cleaned(vector).parts), vector.layout.period, 1);
    return { layout: this.layoutOf(1), parts: [total], isSpilt: false };
  }

  mean(vector: Hidden): Hidden {
    const share = 1 / vector.layout.length;
    return vector.isSpilt ? this.sum(this.cleaned(vector, share)) : this.scaled(this.sum(vector), share);
  }

  /** The mean square less the square of the mean. Centring first keeps both small. */
  variance(vector: Hidden, shape: Shape): Hidden {
    const [low, high] = shape.range as [number, number];
    const around = { ...shape, range: [(low - high) / 2, (high - low) / 2] } as const;
    const centred = this.limited(this.add(vector, this.scalar(-(low + high) / 2), vector.layout), around);
    const mean = this.limited(this.mean(centred), around);
    const meanSquare = this.mean(this.multiply(centred, centred, centred.layout));
    return this.add(meanSquare, this.negated(this.multiply(mean, mean, mean.layout)), mean.layout);
  }
}
