/** Works out the range of each value of a circuit from those of its inputs. */
import { AffineArithmetic, type AffineForm } from './affine.ts';
import { cellsOf, commonRoot, isScalarConstant, MAX_CELL_WORK, onCells, workOf } from './cells.ts';
import type { Definition, Rules } from './definition.ts';
import { isFunction } from './functions.ts';
import { LinearForms } from './linear-forms.ts';
import {
  type Arithmetic,
  INTERVALS,
  type Interval,
  LIMITS,
  narrowed,
  rangeOf,
  type Vector,
  Vectors,
} from './numbers.ts';
import { type Call, OPERATIONS, type Shape } from './operations.ts';
import { polynomialRange } from './polynomial-range.ts';

/** Ranges are kept for each element, which makes sums of weighted values tight, until a circuit has this many. */
const MAX_INTERVALS = 2 ** 21;
/** Or until this many have been read, since a short circuit can use one long constant many times. */
const MAX_INTERVALS_READ = 2 ** 22;
/** A stretch is followed for this many operations in a row. */
const MAX_CHAIN = 256;
/** The search for a polynomial's extremes counts as its degree cubed, and a circuit may have this much. */
const MAX_SEARCH_WORK = 2 ** 22;

type Cells = readonly (Interval | AffineForm)[];

/** A value, and what is known of it. */
export interface Ranged {
  readonly shape: Shape;
  readonly bounds: Vector<Interval>;
  /** An input has none. */
  readonly call?: Call;
  /** The stretch of each kind that it is a member of, if any. */
  readonly stretches?: Readonly<Record<StretchKind, Stretch | undefined>>;
}

/** A built-in function's result is a new root for the first kind. The second goes on through it, as in x sigmoid(x). */
type StretchKind = 'arithmetic' | 'withFunctions';

interface Stretch {
  readonly root: Ranged;
  readonly operands: readonly Ranged[];
  /** The number of operations on the longest way from the root. */
  readonly chain: number;
}

/** Whether the ends of an interval, and zero, show where the step takes it. */
const isMonotonicStep = ({ name }: Call): boolean => isFunction(name) || name === 'settle';

const intervalOf = (cell: Cells[number]): Interval =>
  'centre' in cell ? [cell.centre - cell.radius, cell.centre + cell.radius] : cell;

/** Every element has the shape's range. */
function evenBounds({ length, range, isComplex }: Shape): Vector<Interval> {
  return { length, re: [range], im: isComplex ? [range] : undefined };
}

export class RangeAnalysis {
  private readonly vectors = new Vectors(INTERVALS);
  private readonly affine = new AffineArithmetic();
  private readonly forms = new LinearForms<Ranged>();
  private readonly cells = { arithmetic: new Map<Ranged, Cells>(), withFunctions: new Map<Ranged, Cells>() };
  private readonly used = { intervals: 0, intervalsRead: 0, arithmetic: 0, withFunctions: 0, searches: 0 };

  constructor(private readonly rules: Rules) {}

  input(shape: Shape): Ranged {
    return { shape, bounds: evenBounds(shape) };
  }

  /** `known` is a range that the result is known to be in. */
  step(call: Call, operands: readonly Ranged[], known?: Interval): Ranged {
    const { plainModulus } = this.rules;
    if (plainModulus !== undefined)
      return this.valueOf(call, operands, this.wrappedBounds(call, operands, plainModulus));
    const loose = this.valueOf(call, operands, this.exactBounds(call, operands));
    const variables = operands.filter((operand) => !isScalarConstant(operand.call));
    const stretchOf = (kind: StretchKind): Stretch | undefined => {
      const roots = variables.map((operand) => operand.stretches?.[kind]?.root ?? operand);
      const isThrough = kind === 'withFunctions' && operands.length === 1 && isMonotonicStep(call);
      const root = isThrough ? roots[0] : commonRoot(call, loose.shape, roots);
      const chains = variables.slice(0, 2).map((operand) => operand.stretches?.[kind]?.chain ?? 0);
      const chain = 1 + Math.max(0, ...chains);
      return root && chain <= MAX_CHAIN ? { root, operands, chain } : undefined;
    };
    const stretches = { arithmetic: stretchOf('arithmetic'), withFunctions: stretchOf('withFunctions') };
    const value = { ...loose, stretches };
    const tight = this.tightRange(value, operands, variables.length > 1);
    const collected = this.rules.scheme === 'ckks' ? this.forms.step(value, operands) : undefined;
    // They round differently, and a range must not end up outside the one that intervals give.
    for (const range of [
      ...[tight, collected].map((own) => own && narrowed(own, loose.shape.range)),
      known,
    ]) {
      if (!range) continue;
      const { length } = value.bounds;
      value.bounds = this.vectors.mapParts(value.bounds, length, (list) =>
        list.map((each) => narrowed(each, range)),
      );
      value.shape = { ...value.shape, range: rangeOf(value.bounds) };
    }
    return value;
  }

  private valueOf(call: Call, operands: readonly Ranged[], bounds: Vector<Interval>): Ranged {
    const isPlain = operands.every((operand) => operand.shape.isPlain);
    // The server checks what is assumed of a plain value, so nothing rests on that.
    const assumes = !isPlain && (call.name === 'assume' || operands.some((operand) => operand.shape.assumes));
    const shape = {
      length: bounds.length,
      columns: call.name === 'constant' ? call.sizes[0] : undefined,
      isPlain,
      isComplex: bounds.im !== undefined,
      range: rangeOf(bounds),
      ...(assumes && { assumes }),
    };
    this.used.intervals += bounds.re.length;
    const isKept = this.used.intervals <= MAX_INTERVALS || bounds.re.length === 1;
    return { call, shape, bounds: isKept ? bounds : evenBounds(shape) };
  }

  private exactBounds(call: Call, operands: readonly Ranged[]): Vector<Interval> {
    const { bound, evaluate } = OPERATIONS[call.name];
    const isSpent = this.used.intervalsRead > MAX_INTERVALS_READ;
    const given = operands.map((operand) => (isSpent ? evenBounds(operand.shape) : operand.bounds));
    const isTooLong = call.name === 'concat' && this.used.intervals > MAX_INTERVALS;
    const bounds = isTooLong ? this.hullOf(operands) : (bound ?? evaluate)(this.vectors, given, call);
    // A slice reads only what it keeps.
    for (const { re } of call.name === 'slice' ? [bounds] : given) this.used.intervalsRead += re.length;
    return bounds;
  }

  /** One range for all the elements of these vectors, end to end. */
  private hullOf(operands: readonly Ranged[]): Vector<Interval> {
    const shapes = operands.map(({ shape }) => shape);
    const re = [rangeOf({ length: shapes.length, re: shapes.map(({ range }) => range) })];
    return {
      length: shapes.reduce((sum, { length }) => sum + length, 0),
      re,
      im: shapes.some(({ isComplex }) => isComplex) ? [rangeOf({ length: 1, re, im: [[0, 0]] })] : undefined,
    };
  }

  /** Only the length is worked out, from ranges of zero, which cannot grow. */
  private wrappedBounds(call: Call, operands: readonly Ranged[], modulus: bigint): Vector<Interval> {
    const zeros = operands.map(({ shape }) => ({ length: shape.length, re: [INTERVALS.of(0n)] }));
    const { length } =
      call.name === 'concat'
        ? this.hullOf(operands)
        : OPERATIONS[call.name].evaluate(this.vectors, zeros, call);
    return { length, re: [[0n, modulus - 1n]] };
  }

  /** Intervals are exact unless a value is used twice, as it is in a polynomial and may be by a step that `joins` two. */
  private tightRange(value: Ranged, [first]: readonly Ranged[], joins: boolean): Interval | undefined {
    const { name, constants } = value.call as Call;
    if (value.shape.isComplex || !(joins || name === 'polynomial')) return undefined;
    const [low, high] = value.shape.range;
    // Such integers are refused, and would take minutes to work with.
    if (typeof high === 'bigint' && (high >= LIMITS.bfv || low <= -LIMITS.bfv)) return undefined;
    if (name === 'polynomial' && this.used.searches < MAX_SEARCH_WORK) {
      const range = polynomialRange(constants, first.shape.range);
      this.used.searches += range ? constants.length ** 3 : 0;
      if (range) return range;
    }
    // A steep function puts most of its range in one cell, so the root that is nearer serves better where there is one.
    const kind = value.stretches?.arithmetic ? 'arithmetic' : 'withFunctions';
    const cells = value.stretches?.[kind] && this.cellsOf(value, kind);
    const ranges = cells?.map(intervalOf);
    return ranges && rangeOf({ length: ranges.length, re: ranges });
  }

  /** Undefined once the circuit has had its share of work. */
  private cellsOf(value: Ranged, kind: StretchKind): Cells | undefined {
    const { call, stretches, shape } = value;
    const arithmetic = (this.rules.scheme === 'bfv' ? INTERVALS : this.affine) as Arithmetic<Cells[number]>;
    if (isScalarConstant(call)) return [arithmetic.of(call.constants[0])];
    let cells = this.cells[kind].get(value);
    if (cells) return cells;
    if (this.used[kind] > MAX_CELL_WORK) return undefined;
    const stretch = stretches?.[kind];
    const cellOf = (range: Interval): Cells[number] =>
      arithmetic === INTERVALS ? range : this.affine.within(range);
    if (call && stretch) {
      const operands = stretch.operands.map((operand) => this.cellsOf(operand, kind)) as Cells[];
      this.used[kind] += workOf(call);
      if (this.used[kind] > MAX_CELL_WORK) return undefined;
      const made = isMonotonicStep(call)
        ? this.images(call, operands[0].map(intervalOf)).map(cellOf)
        : onCells(arithmetic, call, operands);
      cells = made.map((cell) => this.heldTo(cell, shape.range));
    } else {
      cells = cellsOf(shape.range).map(cellOf);
    }
    this.cells[kind].set(value, cells);
    return cells;
  }

  /** Where a step takes each of these intervals. */
  private images(call: Call, re: readonly Interval[]): readonly Interval[] {
    const { bound, evaluate } = OPERATIONS[call.name];
    return (bound ?? evaluate)(this.vectors, [{ length: re.length, re }], call).re;
  }

  /** A cell that has grown past the value's whole range starts again from that. */
  private heldTo(cell: Cells[number], range: Interval): Cells[number] {
    if (!('centre' in cell)) return narrowed(cell, range);
    return 2 * cell.radius <= Number(range[1]) - Number(range[0]) ? cell : this.affine.within(range);
  }
}

const isSameRange = ({ range: a }: Shape, { range: b }: Shape): boolean => a[0] === b[0] && a[1] === b[1];

/** The outputs' shapes when the inputs have these, which may be narrower than the circuit declares, or rest on assumptions. */
export function outputShapes(definition: Definition, inputs: readonly Shape[]): Shape[] {
  const { steps, shapes, outputs } = definition;
  if (
    definition.layered ||
    inputs.every((shape, index) => isSameRange(shape, shapes[index]) && !shape.assumes)
  )
    return outputs.map(({ shape }) => shape);
  const analysis = new RangeAnalysis(definition);
  const values = inputs.map(({ range, isComplex, assumes }, index) => {
    // A real vector that is given for a complex one has imaginary parts of zero.
    const parts = isComplex === shapes[index].isComplex ? [range] : [range, [0, 0] as const];
    return analysis.input({ ...shapes[index], assumes, range: rangeOf({ length: 1, re: parts }) });
  });
  for (const { operation, operands } of steps) {
    const given = operands.map((operand) => values[operand]);
    values.push(analysis.step(operation, given, shapes[values.length].range));
  }
  return outputs.map(({ shape, value }) => {
    const { range, assumes } = values[value].shape;
    return { ...shape, assumes, range: definition.plainModulus === undefined ? range : shape.range };
  });
}
