/**
 * General keys: for circuits that are not yet written. The search sizes them by a circuit that stands in for those. It has
 * their depth and their largest values, and magnifies noise as much as most of them would. A real circuit is planned
 * when it runs, like any other, and is refused if it needs more.
 */
import { times } from '../../support/arrays.ts';
import type { Definition, Rules } from '../circuit/semantics/definition.ts';
import { magnitudeOf, type Numeric, whole } from '../circuit/semantics/numbers.ts';
import type { Call, OperationName, Shape } from '../circuit/semantics/operations.ts';
import { galoisKey, RELINEARIZATION, type SwitchingKeyId } from '../core/key-ids.ts';

export interface General extends Rules {
  readonly types: readonly Shape[];
  readonly depth: number;
  readonly magnitude: Numeric;
}

/** A sum of more elements than this is one of whole ciphertexts, whose noise a weight stands for just as well. */
const LONGEST_SUM = 2 ** 16;
/** CKKS: the stand-in's own values are too small to have drift, or to magnify noise by themselves. */
const NEXT_TO_NOTHING = 2 ** -100;
/** Beyond what one product does to noise: in BFV at each level, and in CKKS once. It is room for sums. */
const SLACK = 16;

export function standInFor({ types, depth, magnitude, ...rules }: General): Definition {
  const isBfv = rules.scheme === 'bfv';
  const longest = Math.max(2, ...types.map(({ length }) => length));
  const shapeOf = (length: number, size: Numeric, isPlain = false): Shape => ({
    length,
    isPlain,
    isComplex: false,
    range: [-size, size],
  });
  const small = isBfv ? magnitude : NEXT_TO_NOTHING;
  const summed = 2 ** Math.ceil(Math.log2(Math.min(longest, LONGEST_SUM)));
  const inputs = [shapeOf(summed, small), ...types].map((shape, index) => ({ name: `type ${index}`, shape }));
  const shapes = inputs.map(({ shape }) => shape);
  const steps: { operation: Call; operands: number[] }[] = [];
  const record = (
    name: OperationName,
    operands: number[],
    shape: Shape,
    constants: Numeric[] = [],
  ): number => {
    steps.push({ operation: { name, sizes: [], constants }, operands });
    return shapes.push(shape) - 1;
  };
  const withConstant = (name: OperationName, value: number, constant: Numeric): number =>
    record(
      name,
      [value, record('constant', [], shapeOf(1, constant, true), [constant])],
      shapeOf(1, magnitude),
    );
  const magnified = (value: number, gain: number): number =>
    withConstant('mul', value, whole(Math.ceil(gain), magnitude));

  const sum = record('sum', [0], shapeOf(1, small));
  let deep = sum;
  for (let level = 0; level < depth; level++) {
    deep = record('square', [deep], shapeOf(1, small));
    if (isBfv) deep = magnified(deep, SLACK);
  }
  // In CKKS, a product doubles a relative error, which starts as the noise over the smallest type's magnitude.
  const least = Math.min(1, ...types.map(({ range }) => magnitudeOf(range) || 1));
  const gain = Math.min(2 ** 200, SLACK * 2 ** depth * Math.max(longest, Number(magnitude) / least));
  const results = isBfv
    ? [magnified(deep, longest)]
    : [magnified(deep, gain), magnified(sum, gain / summed)].map((value) =>
        withConstant('add', value, magnitude),
      );
  const outputs = results.map((value, index) => ({ name: `result ${index}`, shape: shapes[value], value }));
  return { ...rules, inputs, steps, shapes, outputs, isStandIn: true };
}

/** Any rotation is made of those by powers of two. The highest of them conjugates, or swaps BFV's rows. */
export const generalKeyIds = (degree: number): SwitchingKeyId[] => [
  RELINEARIZATION,
  ...times(Math.log2(degree), (place) => galoisKey(2 ** place)),
];
