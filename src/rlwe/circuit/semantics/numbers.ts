/**
 * Vectors in the clear. The same formulas run on numbers, which gives results, and on intervals, which gives ranges.
 * BFV's numbers are bigints and CKKS's are doubles; one circuit never has both.
 */
import { times } from '../../../support/arrays.ts';

export type Numeric = number | bigint;
export type Interval = readonly [low: Numeric, high: Numeric];

/** No value or constant may reach these. */
export const LIMITS = { bfv: 2n ** 4096n, ckks: 2 ** 200 };

// JavaScript's operators work on either kind, but TypeScript cannot see that both sides are of one.
export const plus = (a: Numeric, b: Numeric): Numeric => (a as number) + (b as number);
export const product = (a: Numeric, b: Numeric): Numeric => (a as number) * (b as number);
export const isZero = (value: Numeric): boolean => value === 0 || value === 0n;
const least = (a: Numeric, b: Numeric): Numeric => (a < b ? a : b);
const most = (a: Numeric, b: Numeric): Numeric => (a < b ? b : a);

/** A whole number, of the same kind as `like`. */
export const whole = (value: number, like: Numeric): Numeric =>
  typeof like === 'bigint' ? BigInt(value) : value;

export interface Arithmetic<Element> {
  of(value: Numeric): Element;
  /** Times a whole number. */
  repeat(value: Element, count: number): Element;
  add(a: Element, b: Element): Element;
  mul(a: Element, b: Element): Element;
  square(value: Element): Element;
  /** The sum of a list, where there is a better way than adding one by one. */
  total?(list: readonly Element[]): Element;
}

/** Neumaier's summation. Added one by one, a million equal doubles all round the same way, and lose five digits. */
function compensatedSum(list: readonly number[]): number {
  let [sum, lost] = [0, 0];
  for (const value of list) {
    const next = sum + value;
    lost += Math.abs(sum) >= Math.abs(value) ? sum - next + value : value - next + sum;
    sum = next;
  }
  return sum + lost;
}

export const EXACT: Arithmetic<Numeric> = {
  of: (value) => value,
  repeat: (value, count) => product(value, whole(count, value)),
  add: plus,
  mul: product,
  square: (value) => product(value, value),
  total: (list) => (typeof list[0] === 'number' ? compensatedSum(list as number[]) : list.reduce(plus)),
};

/** Results are in [0, modulus). */
export function wrapping(modulus: bigint): Arithmetic<Numeric> {
  const wrap = (value: Numeric): bigint => (((value as bigint) % modulus) + modulus) % modulus;
  return {
    of: wrap,
    repeat: (value, count) => wrap(EXACT.repeat(value, count)),
    add: (a, b) => wrap(plus(a, b)),
    mul: (a, b) => wrap(product(a, b)),
    square: (value) => wrap(product(value, value)),
  };
}

const hullOf = (values: readonly Numeric[]): Interval => [values.reduce(least), values.reduce(most)];

export const INTERVALS: Arithmetic<Interval> = {
  of: (value) => [value, value],
  repeat: (value, count) => hullOf(value.map((end) => EXACT.repeat(end, count))),
  add: (a, b) => [plus(a[0], b[0]), plus(a[1], b[1])],
  mul: (a, b) => hullOf([product(a[0], b[0]), product(a[0], b[1]), product(a[1], b[0]), product(a[1], b[1])]),
  square([low, high]) {
    const ends = hullOf([product(low, low), product(high, high)]);
    return low < 0 && high > 0 ? [whole(0, low), ends[1]] : ends;
  },
};

/** A list of one element stands for that element in every place. A real vector has no `im`. */
export interface Vector<Element = Numeric> {
  readonly length: number;
  readonly re: readonly Element[];
  readonly im?: readonly Element[];
}

export const elementAt = <Element>(list: readonly Element[], index: number): Element =>
  list[list.length === 1 ? 0 : index];

/** The least interval that holds both parts of every element. */
export function rangeOf({ re, im = [] }: Vector<Interval>): Interval {
  return re.concat(im).reduce((a, b) => [least(a[0], b[0]), most(a[1], b[1])]);
}

/** The part of an interval that is in `bounds`. If none is, which only rounding can cause, the nearest end of `bounds`. */
export function narrowed(interval: Interval, [low, high]: Interval): Interval {
  // A bound that is not a number compares false, and so changes nothing.
  const held = (end: Numeric): Numeric => (end < low ? low : end > high ? high : end);
  return [held(interval[0]), held(interval[1])];
}

/** The largest absolute value in a range, or of a complex number with both parts in it. */
export function magnitudeOf([low, high]: Interval, isComplex = false): number {
  return Math.max(-Number(low), Number(high)) * (isComplex ? Math.SQRT2 : 1);
}

/** The largest sum of absolute values in a row of a matrix, which is the most by which it magnifies any element. */
export function largestRowSum({ length, re, im = [0] }: Vector, columns: number): number {
  let [largest, sum] = [0, 0];
  for (let index = 0; index < length; index++) {
    if (index % columns === 0) sum = 0;
    sum += Math.abs(Number(elementAt(re, index))) + Math.abs(Number(elementAt(im, index)));
    largest = Math.max(largest, sum);
  }
  return largest;
}

type List<Element> = readonly Element[];

/** Arithmetic on whole vectors, real or complex. One of length 1 goes with any other. */
export class Vectors<Element> {
  constructor(readonly elements: Arithmetic<Element>) {}

  private zip(a: List<Element>, b: List<Element>, name: 'add' | 'mul'): Element[] {
    return times(Math.max(a.length, b.length), (index) =>
      this.elements[name](elementAt(a, index), elementAt(b, index)),
    );
  }

  private negated(list: List<Element>): Element[] {
    return list.map((element) => this.elements.repeat(element, -1));
  }

  private sumOf(a: List<Element> | undefined, b: List<Element> | undefined): List<Element> | undefined {
    return a && b ? this.zip(a, b, 'add') : (a ?? b);
  }

  constant(value: Numeric): Vector<Element> {
    return { length: 1, re: [this.elements.of(value)] };
  }

  /** Does the same to both parts. */
  mapParts(
    { re, im }: Vector<Element>,
    length: number,
    map: (list: List<Element>) => List<Element>,
  ): Vector<Element> {
    return { length, re: map(re), im: im && map(im) };
  }

  /** Element i is element `source(i)`. */
  rearranged(vector: Vector<Element>, length: number, source: (index: number) => number): Vector<Element> {
    return this.mapParts(vector, length, (list) =>
      list.length === 1 ? list : times(length, (index) => list[source(index)]),
    );
  }

  /** End to end. A real vector beside a complex one has imaginary parts of zero. */
  concat(vectors: readonly Vector<Element>[]): Vector<Element> {
    const joined = (listOf: (vector: Vector<Element>) => List<Element>): Element[] =>
      vectors.flatMap((vector) => {
        const list = listOf(vector);
        return times(vector.length, (index) => elementAt(list, index));
      });
    const re = joined((vector) => vector.re);
    const isComplex = vectors.some((vector) => vector.im);
    return {
      length: re.length,
      re,
      im: isComplex ? joined(({ im }) => im ?? [this.elements.of(0)]) : undefined,
    };
  }

  add(a: Vector<Element>, b: Vector<Element>): Vector<Element> {
    return {
      length: Math.max(a.length, b.length),
      re: this.zip(a.re, b.re, 'add'),
      im: this.sumOf(a.im, b.im),
    };
  }

  neg(vector: Vector<Element>): Vector<Element> {
    return this.mapParts(vector, vector.length, (list) => this.negated(list));
  }

  conjugate(vector: Vector<Element>): Vector<Element> {
    return { ...vector, im: vector.im && this.negated(vector.im) };
  }

  /** Extends any product of real lists to complex ones. */
  private bilinear(
    a: Vector<Element>,
    b: Vector<Element>,
    length: number,
    multiply: (a: List<Element>, b: List<Element>) => Element[],
  ): Vector<Element> {
    const re = this.sumOf(multiply(a.re, b.re), a.im && b.im && this.negated(multiply(a.im, b.im)));
    return {
      length,
      re: re as List<Element>,
      im: this.sumOf(b.im && multiply(a.re, b.im), a.im && multiply(a.im, b.re)),
    };
  }

  mul(a: Vector<Element>, b: Vector<Element>): Vector<Element> {
    return this.bilinear(a, b, Math.max(a.length, b.length), (left, right) => this.zip(left, right, 'mul'));
  }

  square(vector: Vector<Element>): Vector<Element> {
    return vector.im ? this.mul(vector, vector) : { ...vector, re: vector.re.map(this.elements.square) };
  }

  private total(list: List<Element>, length: number): Element {
    const { elements } = this;
    if (list.length === 1) return elements.repeat(list[0], length);
    return elements.total?.(list) ?? list.reduce((sum, next) => elements.add(sum, next));
  }

  sum(vector: Vector<Element>): Vector<Element> {
    return this.mapParts(vector, 1, (list) => [this.total(list, vector.length)]);
  }

  /** The matrix is its rows, end to end. */
  matVec(matrix: Vector<Element>, vector: Vector<Element>): Vector<Element> {
    const columns = vector.length;
    const rows = matrix.length / columns;
    return this.bilinear(matrix, vector, rows, (entries, list) =>
      times(entries.length === 1 ? 1 : rows, (row) =>
        this.total(this.zip(entries.slice(row * columns, (row + 1) * columns), list, 'mul'), columns),
      ),
    );
  }
}
