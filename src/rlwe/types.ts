/** The types of a circuit's inputs and outputs, as users write them. */
import { CipherloomError, kindOf } from '../support/errors.ts';
import { toCount, toInteger } from '../support/integers.ts';
import { checkOptionKind, checkOptions, isRecord } from '../support/options.ts';
import { type Interval, LIMITS, type Numeric } from './circuit/semantics/numbers.ts';
import { MAX_ENTRIES, MAX_LENGTH, type Shape } from './circuit/semantics/operations.ts';
import type { SchemeName } from './core/parameters.ts';

/** BFV has integers. CKKS has the other two. */
export type Numbers = 'integer' | 'real' | 'complex';

export type NumbersOf<Scheme extends SchemeName> = Scheme extends 'bfv' ? 'integer' : 'real' | 'complex';

type End<N extends Numbers> = N extends 'integer' ? bigint : number;

export interface VectorType<N extends Numbers = Numbers> {
  readonly kind: 'vector';
  readonly numbers: N;
  readonly length: number;
  /** The least and the greatest value of any element, or of either part of a complex one. */
  readonly range: readonly [End<N>, End<N>];
}

export interface MatrixType<N extends Numbers = Numbers> extends Omit<VectorType<N>, 'kind' | 'length'> {
  readonly kind: 'matrix';
  readonly rows: number;
  readonly columns: number;
}

export interface PlainType<Inner extends VectorType | MatrixType = VectorType | MatrixType> {
  readonly kind: 'plain';
  readonly type: Inner;
}

export type InputType<N extends Numbers = Numbers> = VectorType<N> | PlainType<VectorType<N> | MatrixType<N>>;

/** Complex numbers, as their real and their imaginary parts. */
export interface Complex<Part> {
  readonly re: Part;
  readonly im: Part;
}

type ClearNumber<N extends Numbers> = N extends 'integer' ? bigint | number : number;
type OrComplex<N extends Numbers, Real> = N extends 'complex' ? Real | Complex<Real> : Real;

/** A vector in the clear. One of length 1 may be a bare number. */
export type ClearVector<N extends Numbers> = OrComplex<N, ArrayLike<ClearNumber<N>> | ClearNumber<N>>;
export type ClearMatrix<N extends Numbers> = OrComplex<N, ArrayLike<ArrayLike<ClearNumber<N>>>>;

export type ClearInput<T> =
  T extends PlainType<infer Inner>
    ? ClearInput<Inner>
    : T extends VectorType<infer N>
      ? ClearVector<N>
      : T extends MatrixType<infer N>
        ? ClearMatrix<N>
        : never;

/** What a vector comes out as. */
export type ClearOutput<N extends Numbers> = N extends 'integer'
  ? bigint[]
  : N extends 'real'
    ? Float64Array
    : Complex<Float64Array>;

/** The type of what was read from bytes. It is known only at run time, and is checked then. */
// biome-ignore lint/suspicious/noExplicitAny: only `any` lets such a value go wherever its real type could
export type Unchecked = any;

const invalid = (message: string): CipherloomError => new CipherloomError('INVALID_ARGUMENT', message);

/** @internal */
export function checkMagnitude(scheme: SchemeName, [low, high]: Interval, what: string): void {
  if (low > -LIMITS[scheme] && high < LIMITS[scheme]) return;
  const remedy =
    scheme === 'bfv'
      ? '2^4096. Narrow the ranges, or let it wrap with { plainModulus }'
      : '2^200. Narrow the ranges';
  throw new CipherloomError('TOO_LARGE', `${what} may reach ${remedy}.`);
}

/** @internal `what` is called only on failure, since this runs once for every element of a large array. */
export function toNumeric(scheme: SchemeName, value: unknown, what: () => string): Numeric {
  if (scheme === 'bfv') {
    if (typeof value === 'bigint') return value;
    return Number.isSafeInteger(value) ? BigInt(value as number) : toInteger(value, what());
  }
  if (Number.isFinite(value)) return value as number;
  if (typeof value === 'number')
    throw new CipherloomError('VALUE_OUT_OF_RANGE', `${what()} is ${value}, and must be finite.`);
  throw new CipherloomError('TYPE_MISMATCH', `${what()} must be a number, not ${kindOf(value)}.`);
}

/** @internal `usage` is the refusal of anything but two ends. */
export function toRange(
  scheme: SchemeName,
  range: unknown,
  usage = 'A vector needs the least and the greatest value that it may hold, as in { range: [0, 100] }.',
): Interval {
  if (!Array.isArray(range) || range.length !== 2) throw invalid(usage);
  const [low, high] = [0, 1].map((end) => toNumeric(scheme, range[end], () => 'An end of the range'));
  if (low > high) throw invalid(`The range [${low}, ${high}] is empty. Give its least value first.`);
  checkMagnitude(scheme, [low, high], 'The range');
  return [low, high];
}

/** @internal */
export function shapeOf(scheme: SchemeName, type: unknown): Shape {
  const isPlain = isRecord(type) && type.kind === 'plain';
  const inner = isPlain ? type.type : type;
  if (!isRecord(inner) || (inner.kind !== 'vector' && inner.kind !== 'matrix')) {
    throw invalid(`This, ${kindOf(inner)}, is not a type. Make one with vector(length, { range }).`);
  }
  if (!(scheme === 'bfv' ? ['integer'] : ['real', 'complex']).includes(inner.numbers as string)) {
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `This type is not one of ${scheme.toUpperCase()}'s. Use the vector of cipherloom/${scheme}.`,
    );
  }
  const common = { isPlain, isComplex: inner.numbers === 'complex', range: toRange(scheme, inner.range) };
  if (inner.kind === 'vector')
    return { ...common, length: toCount(inner.length, "A vector's length", 1, MAX_LENGTH) };
  const [rows, columns] = (['rows', 'columns'] as const).map((side) =>
    toCount(inner[side], `A matrix's number of ${side}`, 1, MAX_LENGTH),
  );
  return {
    ...common,
    columns,
    length: toCount(rows * columns, "A matrix's number of entries", 1, MAX_ENTRIES),
  };
}

/** @internal The inverse of `shapeOf`. */
export function typeOf({ length, columns, isComplex, isPlain, range }: Shape): Unchecked {
  const real = isComplex ? 'complex' : 'real';
  const size =
    columns === undefined ? { kind: 'vector', length } : { kind: 'matrix', rows: length / columns, columns };
  const type = Object.freeze({
    ...size,
    numbers: typeof range[0] === 'bigint' ? 'integer' : real,
    range: Object.freeze([...range]),
  });
  return isPlain ? Object.freeze({ kind: 'plain', type }) : type;
}

/** @internal */
export function nameOf({ length, columns, isComplex, range }: Shape): string {
  const size = columns === undefined ? `vector of ${length}` : `matrix of ${length / columns} by ${columns}`;
  return `${isComplex ? 'complex ' : ''}${size} in [${range.join(', ')}]`;
}

/** @internal A vector's or a matrix's type from its size and its options. */
export function makeType(
  scheme: SchemeName,
  size: { kind: 'vector' | 'matrix' } & Record<string, unknown>,
  options: unknown = {},
): Unchecked {
  checkOptions(size.kind, options, scheme === 'bfv' ? ['range'] : ['range', 'complex']);
  const { range, complex } = options as Record<string, unknown>;
  checkOptionKind('complex', complex, 'boolean');
  const real = complex ? 'complex' : 'real';
  return typeOf(shapeOf(scheme, { ...size, range, numbers: scheme === 'bfv' ? 'integer' : real }));
}
