/** The symbolic vectors that a circuit's function computes with. */
import { primitiveOfSymbolic } from '../../circuit/trace.ts';
import { modulo } from '../../support/arrays.ts';
import { CipherloomError, kindOf } from '../../support/errors.ts';
import { toCount, toInteger } from '../../support/integers.ts';
import { readClear } from '../clear-values.ts';
import {
  type ClearMatrix,
  type ClearVector,
  type Complex,
  type Numbers,
  typeOf,
  type VectorType,
} from '../types.ts';
import { constantsOfFit, fitFunction } from './semantics/chebyshev.ts';
import type { Call, OperationName } from './semantics/operations.ts';
import type { Tracer, Wire } from './tracer.ts';

type Companion<N extends Numbers> = N extends 'integer' ? 'integer' : 'real' | 'complex';

/** A vector, a constant, or an array of constants. One of length 1 goes with any length. */
export type Operand<N extends Numbers> = Value<Companion<N>> | ClearVector<Companion<N>>;

/** A result is complex if an operand is. */
type Joined<N extends Numbers, Other> = Other extends Value<'complex'> | Matrix<'complex'> | Complex<unknown>
  ? 'complex'
  : N;

type Approximate = Value<'real' | 'complex'>;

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

  private unary<R extends Numbers>(name: OperationName, details?: Partial<Call>): Value<R> {
    return new Value(this.wire.tracer.record(name, [this.wire], details));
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

  /** Any function, as the shortest polynomial that meets the circuit's tolerance on this vector's range. */
  approximate(this: Value<'real'>, compute: (x: number) => number): Value<'real'> {
    if (typeof compute !== 'function') {
      throw new CipherloomError('INVALID_ARGUMENT', `approximate takes a function, not ${kindOf(compute)}.`);
    }
    // Anything but a real vector is refused when the step is recorded.
    const fit =
      this.numbers === 'real' ? constantsOfFit(fitFunction(compute, this.range as [number, number])) : [];
    return this.unary('approximate', { constants: fit });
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
