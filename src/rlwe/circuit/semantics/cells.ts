/**
 * Stretches: parts of a circuit in which each element is a function of the same element of one value, their root.
 * Intervals forget that, and so give x - x twice the width of x. Here the root's range is cut into cells, and the whole
 * stretch is followed on each: in affine forms for CKKS, and in intervals for BFV, which are exact on a cell of one integer.
 */
import { times } from '../../../support/arrays.ts';
import type { Arithmetic, Interval } from './numbers.ts';
import { Vectors } from './numbers.ts';
import { type Call, OPERATIONS, type OperationName, type Shape } from './operations.ts';

export const CELL_COUNT = 256;

/** The most operations on cells that one analysis of a circuit may take: about a second's worth. */
export const MAX_CELL_WORK = 2 ** 18;

const ELEMENTWISE: readonly OperationName[] = ['add', 'sub', 'mul', 'neg', 'square', 'polynomial'];

export const isScalarConstant = (call: Call | undefined): call is Call =>
  call?.name === 'constant' && call.constants.length === 1 && call.imaginary === undefined;

/** The root of a step's stretch, if it is in one. `roots` has those of its operands, apart from scalar constants. */
export function commonRoot<Root>(
  { name }: Call,
  { isComplex }: Shape,
  roots: readonly Root[],
): Root | undefined {
  const isMember = ELEMENTWISE.includes(name) && !isComplex && roots.every((root) => root === roots[0]);
  return isMember ? roots[0] : undefined;
}

export const workOf = ({ name, constants }: Call): number =>
  CELL_COUNT * (name === 'polynomial' ? 2 * constants.length : 1);

export function cellsOf([low, high]: Interval): Interval[] {
  if (typeof low === 'number') {
    const edge = (index: number): number =>
      index === CELL_COUNT ? Number(high) : low + ((Number(high) - low) * index) / CELL_COUNT;
    return times(CELL_COUNT, (index) => [edge(index), edge(index + 1)]);
  }
  const width = (high as bigint) - low + 1n;
  const count = width < CELL_COUNT ? width : BigInt(CELL_COUNT);
  const edge = (index: number): bigint => low + (width * BigInt(index)) / count;
  return times(Number(count), (index) => [edge(index), edge(index + 1) - 1n]);
}

/** A step on every cell. A constant operand has one element, which serves them all. */
export function onCells<Element>(
  arithmetic: Arithmetic<Element>,
  call: Call,
  operands: readonly (readonly Element[])[],
): readonly Element[] {
  const vectors = operands.map((re) => ({ length: re.length, re }));
  return OPERATIONS[call.name].evaluate(new Vectors(arithmetic), vectors, call).re;
}
