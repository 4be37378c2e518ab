/** Every operation that a circuit can hold: its rules and its meaning. The names are stored, so they never change. */
import { modulo } from '../../../support/arrays.ts';
import { CipherloomError, type ErrorCode } from '../../../support/errors.ts';
import { evaluateFit, fitOfConstants, MAX_POLYNOMIAL_DEGREE } from './chebyshev.ts';
import {
  domainFault,
  evaluatorOf,
  FUNCTIONS,
  type FunctionName,
  hasGap,
  imageOf,
  useOfConstants,
} from './functions.ts';
import {
  INTERVALS,
  type Interval,
  isZero,
  LIMITS,
  magnitudeOf,
  type Numeric,
  narrowed,
  rangeOf,
  type Vector,
  type Vectors,
} from './numbers.ts';

/** The most elements in a vector or a constant matrix. */
export const MAX_LENGTH = 2 ** 24;
/** The most entries in a matrix that is an input. Those are packed, at eight bytes each. */
export const MAX_ENTRIES = 2 ** 27;

/** What is known of a value before it is computed. */
export interface Shape {
  /** Of a matrix, the number of its entries. */
  readonly length: number;
  /** Only a matrix has this. */
  readonly columns?: number;
  readonly isComplex: boolean;
  /** Whether the server knows it. */
  readonly isPlain: boolean;
  /** Of both parts, if it is complex. */
  readonly range: Interval;
  /** Whether its range, or its being right at all, rests on an `assume`. */
  readonly assumes?: boolean;
}

export type OperationName =
  | 'constant'
  | 'add'
  | 'sub'
  | 'mul'
  | 'neg'
  | 'square'
  | 'sum'
  | 'rotate'
  | 'slice'
  | 'matVec'
  | 'polynomial'
  | 'conjugate'
  | 'mean'
  | 'variance'
  | 'approximate'
  | 'concat'
  | 'assume'
  | 'isolate'
  | 'settle'
  | FunctionName;

export interface Call {
  readonly name: OperationName;
  /**
   * A rotation's amount, a slice's ends, the columns of a constant matrix, the degree that was asked of a fit, or the least
   * degree of a function's witness.
   */
  readonly sizes: readonly number[];
  readonly constants: readonly Numeric[];
  /** The imaginary parts of a constant. */
  readonly imaginary?: readonly number[];
}

interface Operation {
  /** Undefined for any number from 1 up. */
  readonly arity?: number;
  readonly isCkksOnly?: boolean;
  check?(operands: readonly Shape[], call: Call): void;
  evaluate<Element>(
    vectors: Vectors<Element>,
    operands: readonly Vector<Element>[],
    call: Call,
  ): Vector<Element>;
  /** The range, where `evaluate` on intervals would not do. */
  bound?(vectors: Vectors<Interval>, operands: readonly Vector<Interval>[], call: Call): Vector<Interval>;
}

function demand(holds: boolean, message: string, code: ErrorCode = 'INVALID_ARGUMENT'): void {
  if (!holds) throw new CipherloomError(code, message);
}

function checkLengths([a, b]: readonly Shape[], { name }: Call): void {
  demand(
    a.length === b.length || a.length === 1 || b.length === 1,
    `${name} needs vectors of one length, or one of length 1, but was given ${a.length} and ${b.length}. Use slice.`,
    'TYPE_MISMATCH',
  );
}

function checkReal([{ isComplex }]: readonly Shape[], name: string): void {
  demand(!isComplex, `${name} needs a real vector, but was given a complex one.`, 'TYPE_MISMATCH');
}

function checkDegree(count: number): void {
  demand(
    count >= 1 && count <= MAX_POLYNOMIAL_DEGREE + 1,
    `A polynomial has from 1 to ${MAX_POLYNOMIAL_DEGREE + 1} coefficients, not ${count}.`,
  );
}

/** Runtimes differ in the last bits of Math.exp and its like, so a reader may find a range that much wider than its writer did. */
function covers(interval: readonly [number, number], [low, high]: Interval): boolean {
  const slack = 2 ** -46 * magnitudeOf(interval);
  return interval[0] - slack <= low && high <= interval[1] + slack;
}

/** A fit that is within this share of its function's largest value is as good as doubles allow. */
const EXACT_FIT = 2 ** -42;

function checkFit(operands: readonly Shape[], { constants }: Call): void {
  checkReal(operands, 'approximate');
  const { interval, range, error, coefficients } = fitOfConstants(constants);
  checkDegree(coefficients.length);
  const [{ range: given, isPlain }] = operands;
  demand(covers(interval, given) && range[0] <= range[1] && error >= 0, 'A fit does not cover its operand.');
  // A plain value's range makes no allowance for an error, so it must have none to speak of.
  demand(
    !isPlain || error <= EXACT_FIT * magnitudeOf(range),
    `No polynomial follows this function of a plain value to better than ${error.toPrecision(2)}. ` +
      'Apply it outside the circuit, and pass its results as a plain input.',
    'INVALID_CIRCUIT',
  );
}

const hull = (vectors: Vectors<Interval>, vector: Vector<Interval>, length: number): Vector<Interval> =>
  vectors.mapParts(vector, length, (list) => [rangeOf({ length, re: list })]);

function mean<Element>(vectors: Vectors<Element>, vector: Vector<Element>): Vector<Element> {
  return vectors.mul(vectors.sum(vector), vectors.constant(1 / vector.length));
}

/** Term by term, even powers are known not to be negative. */
function polynomialBounds(
  vectors: Vectors<Interval>,
  vector: Vector<Interval>,
  coefficients: readonly Numeric[],
): Vector<Interval> {
  const zero = vectors.mapParts(vector, vector.length, ([first]) => [INTERVALS.repeat(first, 0)]);
  // By exponent, from 1.
  const powers = [zero, hull(vectors, vector, vector.length)];
  const degree = coefficients.findLastIndex((coefficient) => !isZero(coefficient));
  let sum = vectors.add(zero, vectors.constant(coefficients[0]));
  for (let power = 1; power <= degree; power++) {
    if (power > 1) {
      powers[power] =
        power % 2 ? vectors.mul(powers[power - 1], powers[1]) : vectors.square(powers[power / 2]);
    }
    // A range past the limit is refused, and the higher powers of such integers would take minutes.
    const [low, high] = rangeOf(powers[power]);
    if (typeof high === 'bigint' && (high >= LIMITS.bfv || low <= -LIMITS.bfv)) return powers[power];
    sum = vectors.add(sum, vectors.mul(powers[power], vectors.constant(coefficients[power])));
  }
  return sum;
}

const isRange = ([low, high]: readonly Numeric[]): boolean => low <= high;

/** Each element's range, cut down to the one that a step's constants start with. */
function boundsWithin(
  vectors: Vectors<Interval>,
  [a]: readonly Vector<Interval>[],
  { constants }: Call,
): Vector<Interval> {
  return vectors.mapParts(a, a.length, (list) =>
    list.map((each) => narrowed(each, [constants[0], constants[1]])),
  );
}

function functionOperation(name: FunctionName): Operation {
  return {
    arity: 1,
    isCkksOnly: true,
    check(operands, { constants, sizes: [witnessDegree = 0] }) {
      checkReal(operands, name);
      checkDegree(witnessDegree + 1);
      const [{ range, isPlain }] = operands;
      const { interval, allowed, gap } = useOfConstants(constants);
      const fault = domainFault(name, interval);
      demand(
        fault === undefined,
        `${name} needs an operand that ${fault}, and this one may be anywhere in [${interval.join(', ')}]. ` +
          "Narrow the inputs' ranges, add a small constant, or vouch for a narrower range with assume([low, high]).",
        'VALUE_OUT_OF_RANGE',
      );
      const isWhole =
        constants.length === 4 &&
        (isPlain ? allowed === 0 : allowed > 0) &&
        (hasGap(name) ? gap > 0 : gap === 0);
      demand(isWhole && covers(interval, range), `A use of ${name} does not suit its operand.`);
    },
    evaluate({ elements }, [a], { constants }) {
      const compute = evaluatorOf(name, constants);
      return { length: a.length, re: a.re.map((x) => elements.of(compute(x as number))) };
    },
    bound(_, [{ length, re }], { constants }) {
      const { interval, gap } = useOfConstants(constants);
      return { length, re: re.map((each) => imageOf(name, narrowed(each, interval), gap)) };
    },
  };
}

function withFunctions(
  others: Record<Exclude<OperationName, FunctionName>, Operation>,
): Record<OperationName, Operation> {
  const entries = (Object.keys(FUNCTIONS) as FunctionName[]).map((name) => [name, functionOperation(name)]);
  return { ...others, ...Object.fromEntries(entries) };
}

export const OPERATIONS: Readonly<Record<OperationName, Operation>> = /* @__PURE__ */ withFunctions({
  constant: {
    arity: 0,
    check(_, { constants: { length }, imaginary, sizes: [columns = 1] }) {
      demand(
        length >= 1 && length <= MAX_LENGTH,
        `A constant has from 1 to ${MAX_LENGTH} elements, not ${length}.`,
      );
      demand(length === (imaginary?.length ?? length), "A constant's two parts must have one length.");
      demand(columns >= 1 && length % columns === 0, "A matrix's rows must have one length.");
    },
    evaluate: ({ elements }, _, { constants, imaginary }) => {
      return { length: constants.length, re: constants.map(elements.of), im: imaginary?.map(elements.of) };
    },
  },
  add: { arity: 2, check: checkLengths, evaluate: (vectors, [a, b]) => vectors.add(a, b) },
  sub: { arity: 2, check: checkLengths, evaluate: (vectors, [a, b]) => vectors.add(a, vectors.neg(b)) },
  mul: { arity: 2, check: checkLengths, evaluate: (vectors, [a, b]) => vectors.mul(a, b) },
  neg: { arity: 1, evaluate: (vectors, [a]) => vectors.neg(a) },
  square: { arity: 1, evaluate: (vectors, [a]) => vectors.square(a) },
  sum: { arity: 1, evaluate: (vectors, [a]) => vectors.sum(a) },
  rotate: {
    arity: 1,
    check: ([{ length }], { sizes: [amount] }) =>
      demand(amount >= 0 && amount < length, 'A rotation is by less than the length.'),
    evaluate: (vectors, [a], { sizes: [amount] }) =>
      vectors.rearranged(a, a.length, (index) => modulo(index + amount, a.length)),
  },
  slice: {
    arity: 1,
    check: ([{ length }], { sizes: [from, to] }) =>
      demand(
        from >= 0 && from < to && to <= length,
        `slice(${from}, ${to}) needs 0 <= from < to <= ${length}, the length.`,
      ),
    evaluate: (vectors, [a], { sizes: [from, to] }) =>
      vectors.rearranged(a, to - from, (index) => from + index),
  },
  matVec: {
    arity: 2,
    check([{ columns }, { length }]) {
      demand(
        columns !== undefined,
        'matVec takes a matrix first: rows of numbers, or a plain(matrix(...)) input.',
        'TYPE_MISMATCH',
      );
      demand(
        columns === length,
        `matVec was given a matrix of ${columns} columns and a vector of ${length} elements.`,
        'TYPE_MISMATCH',
      );
    },
    evaluate: (vectors, [matrix, vector]) => vectors.matVec(matrix, vector),
  },
  polynomial: {
    arity: 1,
    check: (_, { constants }) => checkDegree(constants.length),
    evaluate(vectors, [a], { constants }) {
      const zero = vectors.mapParts(a, a.length, ([first]) => [vectors.elements.repeat(first, 0)]);
      return constants.reduceRight(
        (sum, next) => vectors.add(vectors.mul(sum, a), vectors.constant(next)),
        zero,
      );
    },
    bound: (vectors, [a], { constants }) => polynomialBounds(vectors, a, constants),
  },
  concat: {
    check(operands) {
      const length = operands.reduce((sum, operand) => sum + operand.length, 0);
      demand(
        length <= MAX_LENGTH,
        `concat would give ${length} elements; the limit is ${MAX_LENGTH}.`,
        'TOO_LARGE',
      );
    },
    evaluate: (vectors, operands) => vectors.concat(operands),
  },
  assume: {
    arity: 1,
    check: (_, { constants }) =>
      demand(constants.length === 2 && isRange(constants), 'assume takes the least and the greatest value.'),
    evaluate: (_, [a]) => a,
    bound(vectors, operands, call) {
      const [[low, high], [{ re, im = [] }]] = [call.constants, operands];
      const outside = re.concat(im).find((each) => each[1] < low || each[0] > high);
      demand(
        outside === undefined,
        `assume([${low}, ${high}]) cannot hold: an element is known to be in [${outside?.join(', ')}].`,
        'ASSUMPTION_FAILED',
      );
      return boundsWithin(vectors, operands, call);
    },
  },

  conjugate: { arity: 1, isCkksOnly: true, evaluate: (vectors, [a]) => vectors.conjugate(a) },
  mean: {
    arity: 1,
    isCkksOnly: true,
    evaluate: (vectors, [a]) => mean(vectors, a),
    bound: (vectors, [a]) => hull(vectors, a, 1),
  },
  variance: {
    arity: 1,
    isCkksOnly: true,
    check: (operands) => checkReal(operands, 'variance'),
    evaluate: (vectors, [a]) => mean(vectors, vectors.square(vectors.add(a, vectors.neg(mean(vectors, a))))),
    bound(_, [a]) {
      const [low, high] = rangeOf(a) as [number, number];
      return { length: 1, re: [[0, (high - low) ** 2 / 4]] };
    },
  },
  approximate: {
    arity: 1,
    isCkksOnly: true,
    check: checkFit,
    evaluate({ elements }, [a], { constants }) {
      const fit = fitOfConstants(constants);
      return { length: a.length, re: a.re.map((x) => elements.of(evaluateFit(fit, x as number))) };
    },
    bound: (_, [{ length }], { constants }) => ({ length, re: [fitOfConstants(constants).range] }),
  },

  // The library's own functions use these two for what is proved of them, and what intervals cannot see.
  /** Twice the real part. The operand's error, which must be within the constant, is set aside until a `settle`. */
  isolate: {
    arity: 1,
    isCkksOnly: true,
    check(operands, { constants }) {
      checkReal(operands, 'isolate');
      demand(
        constants.length === 1 && constants[0] > 0 && !operands[0].isPlain,
        'isolate takes a ciphertext and a margin.',
      );
    },
    evaluate: (vectors, [a]) => vectors.add(a, a),
    // The margin counts twice more for the padding, which is shorter than the vector, and which a sum takes in.
    bound: (vectors, [a], { constants: [margin] }) =>
      vectors.add(vectors.add(a, a), { length: 1, re: [[-4 * Number(margin), 4 * Number(margin)]] }),
  },
  /**
   * The first operand, in a range. The others are results of `isolate`, whose errors it has, times the further constants.
   * With a size of 1, half of that is their operands' imaginary parts, put back.
   */
  settle: {
    isCkksOnly: true,
    check: ({ length }, { constants }) =>
      demand(
        constants.length === length + 1 &&
          isRange(constants) &&
          constants.slice(2).every((gain) => gain >= 0),
        'settle takes a range, and a gain for each error.',
      ),
    evaluate: (_, [a]) => a,
    bound: boundsWithin,
  },
});
