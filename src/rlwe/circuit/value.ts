/** The symbolic vectors that a circuit's function computes with. */
import { primitiveOfSymbolic } from '../../circuit/trace.ts';
import { modulo } from '../../support/arrays.ts';
import { CipherloomError, kindOf } from '../../support/errors.ts';
import { toCount, toInteger } from '../../support/integers.ts';
import { checkOptions } from '../../support/options.ts';
import { readClear } from '../clear-values.ts';
import {
  type ClearMatrix,
  type ClearVector,
  type Complex,
  type Numbers,
  toRange,
  typeOf,
  type VectorType,
} from '../types.ts';
import {
  argmaxOf,
  expOf,
  type GapOptions,
  gapOf,
  maxElementOf,
  maxOf,
  minOf,
  saturating,
  softmaxOf,
} from './composites.ts';
import { constantsOfFit, fitFunction, MAX_POLYNOMIAL_DEGREE, ofDegree } from './semantics/chebyshev.ts';
import { constantsOfUse, type FunctionName } from './semantics/functions.ts';
import type { Interval } from './semantics/numbers.ts';
import type { Call, OperationName } from './semantics/operations.ts';
import type { Tracer, Wire } from './tracer.ts';
import { intervalOf } from './witnesses.ts';

type Companion<N extends Numbers> = N extends 'integer' ? 'integer' : 'real' | 'complex';

/** A vector, a constant, or an array of constants. One of length 1 goes with any length. */
export type Operand<N extends Numbers> = Value<Companion<N>> | ClearVector<Companion<N>>;

/** A result is complex if an operand is. */
type Joined<N extends Numbers, Other> = Other extends Value<'complex'> | Matrix<'complex'> | Complex<unknown>
  ? 'complex'
  : N;

/** Likewise for vectors end to end. */
type NumbersOfParts<Part> = [Extract<Part, Value<'complex'> | Complex<unknown>>] extends [never]
  ? [Extract<Part, Value<'integer'>>] extends [never]
    ? 'real'
    : 'integer'
  : 'complex';

type Approximate = Value<'real' | 'complex'>;

type Real = Value<'real'>;
type RealOperand = Real | ClearVector<'real'>;

export interface ApproximateOptions {
  /** Of the polynomial, in place of the least that meets the tolerance. Its error still counts against that. */
  readonly degree?: number;
}

function wireOf(tracer: Tracer, operand: unknown, what: string, isMatrix = false): Wire {
  if (operand instanceof Value || operand instanceof Matrix) return operand.wire;
  if (typeof operand === 'object' && operand !== null && 'keyId' in operand) {
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `${what} is a ciphertext, which goes in as an input of the circuit.`,
    );
  }
  const { re, im, columns } = readClear(tracer.rules.scheme, operand, what, isMatrix ? 'matrix' : 'vector');
  return tracer.record('constant', [], {
    constants: re,
    imaginary: im as number[] | undefined,
    sizes: columns ? [columns] : [],
  });
}

/** An infinite end vouches for nothing, so it becomes the known one, unless that lies beyond the other end. */
function withFiniteEnds(range: unknown, [low, high]: Interval): unknown {
  if (!Array.isArray(range) || range.length !== 2) return range;
  const [least, most] = range;
  return [
    least === -Infinity ? (most < low ? most : low) : least,
    most === Infinity ? (least > high ? least : high) : most,
  ];
}

/** A plain matrix inside a circuit, for `matVec`. */
export class Matrix<out N extends Numbers = Numbers> {
  readonly numbers: N;
  readonly rows: number;
  readonly columns: number;
  /** @internal */
  readonly wire: Wire;

  /** @internal */
  constructor(wire: Wire) {
    this.wire = wire;
    const type = typeOf({ ...wire.shape, isPlain: false });
    this.numbers = type.numbers;
    this.rows = type.rows;
    this.columns = type.columns;
  }

  /** JavaScript's own operators would otherwise make nonsense of a matrix, in silence. */
  [Symbol.toPrimitive](hint: string): string {
    return primitiveOfSymbolic(hint, `[matrix of ${this.rows} by ${this.columns}]`, 'matVec');
  }
}

/** One vector inside a circuit. Values never change: each method gives a new one. */
export class Value<out N extends Numbers = Numbers> {
  readonly numbers: N;
  readonly length: number;
  /** The least and the greatest value that any element can take. */
  readonly range: VectorType<N>['range'];
  /** @internal */
  readonly wire: Wire;

  /** @internal */
  constructor(wire: Wire) {
    this.wire = wire;
    const type = typeOf({ ...wire.shape, isPlain: false });
    this.numbers = type.numbers;
    this.length = type.length;
    this.range = type.range;
  }

  /** @internal An operation on this vector and others. */
  apply<R extends Numbers>(name: OperationName, others: readonly Value[], details?: Partial<Call>): Value<R> {
    return new Value(this.wire.tracer.record(name, [this.wire, ...others.map(({ wire }) => wire)], details));
  }

  /** @internal A constant of the same circuit. */
  constant(values: unknown, isMatrix = false): Real {
    return new Value(wireOf(this.wire.tracer, values, 'A constant', isMatrix));
  }

  /** @internal A built-in function. The error that it may have is settled once the whole circuit is known. */
  through(name: FunctionName, gap = 0): Real {
    const use = {
      interval: intervalOf(this.wire.shape),
      gap,
      allowed: this.wire.shape.isPlain ? 0 : 1,
    };
    return this.unary(name, { constants: constantsOfUse(use) });
  }

  /** Refuses anything but a real vector, in the caller's name. */
  private real(caller: string, operand: unknown = this): Real {
    const value = new Value<'real'>(wireOf(this.wire.tracer, operand, `The operand of ${caller}`));
    if (value.numbers === 'real' && this.numbers === 'real') return value;
    const fault =
      this.numbers === 'integer'
        ? "is CKKS's alone: BFV has only integers"
        : 'needs a real vector, but was given a complex one';
    throw new CipherloomError('TYPE_MISMATCH', `${caller} ${fault}.`);
  }

  private unary<R extends Numbers>(name: OperationName, details?: Partial<Call>): Value<R> {
    return this.apply(name, [], details);
  }

  private binary<R extends Numbers>(name: OperationName, other: unknown): Value<R> {
    const { tracer } = this.wire;
    return new Value(tracer.record(name, [this.wire, wireOf(tracer, other, `The operand of ${name}`)]));
  }

  add<M extends Numbers, Other extends Operand<M>>(this: Value<M>, other: Other): Value<Joined<M, Other>> {
    return this.binary('add', other);
  }

  sub<M extends Numbers, Other extends Operand<M>>(this: Value<M>, other: Other): Value<Joined<M, Other>> {
    return this.binary('sub', other);
  }

  /** Element by element. */
  mul<M extends Numbers, Other extends Operand<M>>(this: Value<M>, other: Other): Value<Joined<M, Other>> {
    return (other as unknown) === this ? this.unary('square') : this.binary('mul', other);
  }

  /** The sum of the products, as a vector of length 1. */
  dot<M extends Numbers, Other extends Operand<M>>(this: Value<M>, other: Other): Value<Joined<M, Other>> {
    return this.mul(other).sum();
  }

  neg(): Value<N> {
    return this.unary('neg');
  }

  square(): Value<N> {
    return this.unary('square');
  }

  /** To a whole power, at the least depth: log2 of it, rounded up. */
  pow(exponent: number): Value<N> {
    toCount(exponent, 'The exponent of pow', 0, 2 ** 32);
    if (exponent === 0) return this.unary('polynomial', { constants: [this.numbers === 'integer' ? 1n : 1] });
    let result: Value<N> | undefined;
    let power: Value<N> = this;
    for (let rest = exponent; rest > 0; rest = Math.floor(rest / 2)) {
      if (rest % 2 === 1) result = result ? result.binary('mul', power) : power;
      if (rest > 1) power = power.square();
    }
    return result as Value<N>;
  }

  /** Moves the elements left, and round the vector's own end. A negative amount moves them right. */
  rotate(amount: number): Value<N> {
    const steps = Number(toInteger(amount, 'The amount of rotate') % BigInt(this.length));
    return this.unary('rotate', { sizes: [modulo(steps, this.length)] });
  }

  /** The elements from `from` up to but not including `to`. Negative places count from the end. */
  slice(from: number, to = this.length): Value<N> {
    const ends = [from, to].map((end) => Number(toInteger(end, 'An end of slice')));
    return this.unary('slice', { sizes: ends.map((end) => (end < 0 ? end + this.length : end)) });
  }

  /** A vector of length 1. */
  sum(): Value<N> {
    return this.unary('sum');
  }

  /** coefficients[0] + coefficients[1] x + coefficients[2] x^2 + ..., for each element x. */
  polynomial<M extends Numbers>(
    this: Value<M>,
    coefficients: ArrayLike<M extends 'integer' ? bigint | number : number>,
  ): Value<M> {
    const { re, im } = readClear(this.wire.tracer.rules.scheme, coefficients, 'The list of coefficients');
    if (im) throw new CipherloomError('TYPE_MISMATCH', "A polynomial's coefficients must be real.");
    return this.unary('polynomial', { constants: re });
  }

  /**
   * Vouches that every element is in this range, where no analysis could know it. `simulate` checks that, and `decrypt`
   * refuses a result that shows it was false. Not every false one shows. An end may be infinite.
   */
  assume<M extends Numbers>(
    this: Value<M>,
    range: readonly [
      M extends 'integer' ? bigint | number : number,
      M extends 'integer' ? bigint | number : number,
    ],
  ): Value<M> {
    const usage = 'assume takes the least and the greatest value, as in assume([0, 100]).';
    const [low, high] = toRange(this.wire.tracer.rules.scheme, withFiniteEnds(range, this.range), usage);
    const isKnown = low <= this.range[0] && this.range[1] <= high;
    return isKnown ? this : this.unary('assume', { constants: [low, high] });
  }

  mean(this: Approximate): Value<N> {
    return this.unary('mean');
  }

  /** Of the whole population: it divides by the length. */
  variance(this: Value<'real'>): Value<'real'> {
    return this.unary('variance');
  }

  conjugate(this: Approximate): Value<N> {
    return this.unary('conjugate');
  }

  /** Any function, as the shortest polynomial that meets the circuit's tolerance on this vector's range, or else in pieces. */
  approximate(
    this: Value<'real'>,
    compute: (x: number) => number,
    options: ApproximateOptions = {},
  ): Value<'real'> {
    if (typeof compute !== 'function') {
      throw new CipherloomError('INVALID_ARGUMENT', `approximate takes a function, not ${kindOf(compute)}.`);
    }
    checkOptions('approximate', options, ['degree']);
    const { degree } = options;
    if (degree !== undefined) toCount(degree, "The option 'degree'", 0, MAX_POLYNOMIAL_DEGREE);
    const fit = fitFunction(compute, intervalOf(this.real('approximate').wire.shape));
    const { shape, tracer } = this.wire;
    if (degree !== undefined && !shape.isPlain)
      return this.unary('approximate', { constants: constantsOfFit(ofDegree(fit, degree)), sizes: [degree] });
    const result = this.unary<'real'>('approximate', { constants: constantsOfFit(fit) });
    if (!shape.isPlain) tracer.fitted.set(result.wire.call as Call, compute);
    return result;
  }

  /** 1 or -1 if no element can have the other sign, or else 0. An assumed range proves nothing, since it may be broken. */
  private provenSign(caller: string): number {
    const [low, high] = this.real(caller).range;
    return this.wire.shape.assumes ? 0 : low >= 0 ? 1 : high <= 0 ? -1 : 0;
  }

  abs(this: Value<'real'>): Value<'real'> {
    const sign = this.provenSign('abs');
    return sign > 0 ? this : sign < 0 ? this.neg() : this.through('abs');
  }

  /** The larger of each element and 0. */
  relu(this: Value<'real'>): Value<'real'> {
    const sign = this.provenSign('relu');
    return sign > 0 ? this : sign < 0 ? this.mul(0) : this.through('relu');
  }

  /** The range may start at 0, but not below. */
  sqrt(this: Value<'real'>): Value<'real'> {
    return this.through('sqrt');
  }

  /** 1 / x. The range must not hold 0. */
  inverse(this: Value<'real'>): Value<'real'> {
    return this.through('inverse');
  }

  /** 1 / sqrt(x). The range must be above 0. */
  inverseSqrt(this: Value<'real'>): Value<'real'> {
    return this.through('inverseSqrt');
  }

  /** Element by element. The divisor's range must not hold 0. */
  div(this: Value<'real'>, divisor: RealOperand): Value<'real'> {
    const inverse = this.real('div', divisor).inverse();
    return this.mul(typeof divisor === 'number' ? 1 / divisor : inverse);
  }

  exp(this: Value<'real'>): Value<'real'> {
    return expOf(this.real('exp'));
  }

  /** The natural logarithm. The range must be above 0. */
  log(this: Value<'real'>): Value<'real'> {
    return this.through('log');
  }

  /** 1 / (1 + exp(-x)) */
  sigmoid(this: Value<'real'>): Value<'real'> {
    return saturating(this.real('sigmoid'), 'sigmoid');
  }

  tanh(this: Value<'real'>): Value<'real'> {
    return saturating(this.real('tanh'), 'tanh');
  }

  /** Element by element. */
  max(this: Value<'real'>, other: RealOperand): Value<'real'> {
    return maxOf(this, this.real('max', other));
  }

  /** Element by element. */
  min(this: Value<'real'>, other: RealOperand): Value<'real'> {
    return minOf(this, this.real('min', other));
  }

  /** -1 or 1 for an element that is at least `gap` from 0, and anything between for one that is nearer. */
  sign(this: Value<'real'>, options: GapOptions): Value<'real'> {
    return this.through('sign', gapOf('sign', options));
  }

  /** 1 where this is greater by at least `gap`, 0 where it is less by as much, and anything between elsewhere. */
  gt(this: Value<'real'>, other: RealOperand, options: GapOptions): Value<'real'> {
    return this.sub(this.real('gt', other)).through('step', gapOf('gt', options));
  }

  /** 1 where this is less by at least `gap`, 0 where it is greater by as much, and anything between elsewhere. */
  lt(this: Value<'real'>, other: RealOperand, options: GapOptions): Value<'real'> {
    return this.real('lt', other).sub(this).through('step', gapOf('lt', options));
  }

  /** The largest element, as a vector of length 1. */
  maxElement(this: Value<'real'>): Value<'real'> {
    return maxElementOf(this.real('maxElement'));
  }

  /** The smallest element, as a vector of length 1. */
  minElement(this: Value<'real'>): Value<'real'> {
    return maxElementOf(this.real('minElement').neg()).neg();
  }

  /** The index of the largest element, if it leads all others by `gap`. If not, a number that need not be whole. */
  argmax(this: Value<'real'>, options: GapOptions): Value<'real'> {
    return argmaxOf(this.real('argmax'), gapOf('argmax', options));
  }

  /** Each element's exponential, over the sum of them all. */
  softmax(this: Value<'real'>): Value<'real'> {
    return softmaxOf(this.real('softmax'));
  }

  /** JavaScript's own operators would otherwise make nonsense of a value, in silence. */
  [Symbol.toPrimitive](hint: string): string {
    return primitiveOfSymbolic(hint, `[vector of ${this.length}]`, 'add, mul');
  }
}

/** The product of a matrix and a vector. The matrix is rows of constants, or a `plain(matrix(...))` input. */
export function matVec<N extends Numbers, Rows extends Matrix<Companion<N>> | ClearMatrix<Companion<N>>>(
  matrix: Rows,
  vector: Value<N>,
): Value<Joined<N, Rows>> {
  if (!(vector instanceof Value)) {
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `matVec takes a vector of the circuit second, not ${kindOf(vector)}.`,
    );
  }
  const { tracer } = vector.wire;
  return new Value(tracer.record('matVec', [wireOf(tracer, matrix, 'The matrix', true), vector.wire]));
}

/** The vectors end to end. Constants and plain inputs may be among them, but one must be a vector of the circuit. */
export function concat<Part extends Value | ClearVector<Numbers>>(
  vectors: readonly Part[],
): Value<NumbersOfParts<Part>> {
  const first: unknown = Array.isArray(vectors)
    ? vectors.find((vector) => vector instanceof Value)
    : undefined;
  if (!(first instanceof Value)) {
    throw new CipherloomError(
      'TYPE_MISMATCH',
      'concat takes an array that has at least one vector of the circuit.',
    );
  }
  const { tracer } = first.wire;
  return new Value(
    tracer.record(
      'concat',
      Array.from(vectors, (vector, index) => wireOf(tracer, vector, `Vector ${index} of concat`)),
    ),
  );
}
