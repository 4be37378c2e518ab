/** The kernels that make each element of a row from a few others, for any device. */
import {
  blockIndex,
  defineKernel,
  type Launch,
  loop,
  type Pointer,
  type Received,
  shareAmongThreads,
  U32,
  Variable,
  WORD,
} from '../../kernel/builder.ts';
import type { Kernel, Target } from '../../kernel/ir.ts';
import { reverseBits, times } from '../../support/arrays.ts';
import { type Element, type Field, loadField, zeroOf } from './field.ts';
import { limbOf, ROWS, type RowShape, tableOf, widestLanes } from './rows.ts';

/**
 * `other` is a second operand, `factors` has a factor for each limb, and `number` is an automorphism's exponent or a
 * combination's count of sources.
 */
const ELEMENTWISE = { ...ROWS, other: 'global', factors: 'global', number: 'u32' } as const;

export interface ElementwiseKernel extends Kernel {
  /** The launch that covers all the rows. */
  over(values: Record<keyof typeof ELEMENTWISE, number>): Launch;
}

type Arguments = Received<typeof ELEMENTWISE>;

/** A block serves this much of one row. */
const MAX_CHUNK_LOG = 11;

function blocksPerRow({ logSize }: RowShape): number {
  return 2 ** Math.max(0, logSize - MAX_CHUNK_LOG);
}

interface Place {
  readonly field: Field;
  readonly logSize: number;
  readonly values: Arguments;
  readonly index: U32;
  /** The element at an index of this row of `rows`; by default at this one. */
  read(rows: Pointer, index?: U32): Element;
  /** This limb's entry in `factors`. */
  factor(): Element[];
}

/** The same on the host. `from` reads this row, and `other` reads at this index. */
interface ClearPlace {
  readonly logSize: number;
  readonly index: number;
  readonly number: number;
  readonly factor: bigint;
  from(index?: number): bigint;
  other(row?: number): bigint;
}

export interface Formula {
  /** Whether it treats each index in its own way, and so can neither use vectors nor work in place. */
  readonly isScalar?: boolean;
  compute(place: Place): Element;
  /** What the kernel is checked against. It need not be reduced. */
  answer(place: ClearPlace): bigint;
}

const binary = (name: 'add' | 'sub' | 'multiply', clear: (a: bigint, b: bigint) => bigint): Formula => ({
  compute: ({ field, values, read }) => field[name](read(values.from), read(values.other)),
  answer: ({ from, other }) => clear(from(), other()),
});

const FORMULAS = {
  add: binary('add', (a, b) => a + b),
  sub: binary('sub', (a, b) => a - b),
  multiply: binary('multiply', (a, b) => a * b),
  negate: {
    compute: ({ field, values, read }) => field.sub(zeroOf(field), read(values.from)),
    answer: ({ from }) => -from(),
  },
  scale: {
    compute: ({ field, values, read, factor }) => field.scale(read(values.from), factor()),
    answer: ({ from, factor }) => from() * factor,
  },
  addToAll: {
    compute: ({ field, values, read, factor }) => field.add(read(values.from), factor()[0]),
    answer: ({ from, factor }) => from() + factor,
  },
  addToFirst: {
    isScalar: true,
    compute: ({ field, values, index, read, factor }) =>
      field.add(read(values.from), index.eq(0).select(factor()[0] as U32, 0)),
    answer: ({ index, from, factor }) => from() + (index === 0 ? factor : 0n),
  },
  /** (x - other) * factor, where `other` is one row for all limbs, reduced modulo some other prime. */
  dropPrime: {
    compute({ field, values, index, read, factor }) {
      const remainder = field.load(values.other.at(index, field.bytes));
      return field.sub(field.scale(read(values.from), factor()), field.scale(remainder, factor()));
    },
    answer: ({ from, other, factor }) => (from() - other(0)) * factor,
  },
  /** X -> X^k on coefficients, with `number` the inverse of k modulo twice the size. */
  permuteCoefficients: {
    isScalar: true,
    compute({ field, logSize, values, index, read }) {
      const source = index.mul(values.number);
      const value = read(values.from, source.bits(0, logSize)) as U32;
      return source
        .bits(logSize, 1)
        .eq(0)
        .select(value, field.sub(U32.of(0), value) as U32);
    },
    answer({ logSize, index, number, from }) {
      const [size, source] = [2 ** logSize, (index * number) % 2 ** (logSize + 1)];
      return source < size ? from(source) : -from(source - size);
    },
  },
  /** X -> X^k on evaluations, with `number` k. Place i holds the value at the root's power 2 reverse(i) + 1. */
  permuteEvaluations: {
    isScalar: true,
    compute({ logSize, values, index, read }) {
      const power = index.reversed(logSize).mulAdd(2, 1).mul(values.number);
      return read(values.from, power.bits(1, logSize).reversed(logSize));
    },
    answer({ logSize, index, number, from }) {
      const power = ((2 * reverseBits(index, logSize) + 1) * number) % 2 ** (logSize + 1);
      return from(reverseBits(power >> 1, logSize));
    },
  },
} satisfies Record<string, Formula>;

export type FormulaName = keyof typeof FORMULAS;

export const formulaOf = (name: FormulaName): Formula => FORMULAS[name];

/** A kernel that takes `blocksPerRow` blocks for each `groupRows` output rows. */
function defineOverRows(
  { name, target, shape, groupRows }: { name: string; target: Target; shape: RowShape; groupRows: number },
  build: (values: Arguments, group: U32, chunk: U32) => void,
): ElementwiseKernel {
  const kernel = defineKernel({ name, target, threads: 256, parameters: ELEMENTWISE }, (values) =>
    build(values, ...blockIndex().divRem(blocksPerRow(shape))),
  );
  const over: ElementwiseKernel['over'] = (values) =>
    kernel.launch(Math.ceil(values.rows / groupRows) * blocksPerRow(shape), values);
  return Object.assign(kernel, { over });
}

function lanesFor(target: Target, shape: RowShape): number {
  const lanes = widestLanes(target, shape.kind);
  return lanes <= 2 ** shape.logSize ? lanes : 1;
}

function eachIndex(shape: RowShape, chunk: U32, lanes: number, build: (index: U32) => void): void {
  const length = 2 ** shape.logSize / blocksPerRow(shape);
  const first = chunk.mul(length);
  shareAmongThreads(length / lanes, (step) => build(step.mulAdd(lanes, first)));
}

export function elementwiseKernel(target: Target, shape: RowShape, name: FormulaName): ElementwiseKernel {
  const formula = formulaOf(name);
  const { logSize } = shape;
  const lanes = formula.isScalar ? 1 : lanesFor(target, shape);
  return defineOverRows({ name, target, shape, groupRows: 1 }, (values, row, chunk) => {
    const limb = limbOf(values, row);
    const field = loadField(shape, tableOf(values, limb), lanes);
    const at = (rows: Pointer, index: U32): Pointer =>
      rows.at(row, field.bytes << logSize).at(index, field.bytes);
    eachIndex(shape, chunk, lanes, (index) => {
      const read = (rows: Pointer, source = index): Element => field.load(at(rows, source));
      const factor = (): Element[] => field.broadcast(values.factors.at(limb, 2 * field.bytes), 2);
      at(values.to, index).store(formula.compute({ field, logSize, values, index, read, factor }));
    });
  });
}

/** A thread makes this many output rows from each input element that it reads. */
export const ROWS_PER_COMBINATION = 4;

/**
 * Output row r is the sum over the `number` input rows i of row i times `factors[r][i]`: the second half of a base
 * conversion. 32-bit primes only.
 */
export function combinationKernel(target: Target, shape: RowShape): ElementwiseKernel {
  const rowBytes = WORD << shape.logSize;
  const lanes = lanesFor(target, shape);
  const options = { name: 'combineRows', target, shape, groupRows: ROWS_PER_COMBINATION };
  return defineOverRows(options, (values, group, chunk) => {
    // Spare places in the last group repeat the last row.
    const outputs = times(ROWS_PER_COMBINATION, (place) => {
      const row = group.mulAdd(ROWS_PER_COMBINATION, place).min(values.rows.sub(1));
      const factors = values.factors.at(row.mul(values.number), 2 * WORD);
      return { row, factors, field: loadField(shape, tableOf(values, row), lanes) as Field<U32> };
    });
    eachIndex(shape, chunk, lanes, (index) => {
      const sums = outputs.map(() => new Variable(U32.of(0, lanes)));
      loop(values.number, (source) => {
        const input = outputs[0].field.load(values.from.at(source, rowBytes).at(index, WORD));
        for (const [place, { field, factors }] of outputs.entries()) {
          const term = field.scale(input, field.broadcast(factors.at(source, 2 * WORD), 2));
          sums[place].set(field.add(sums[place].get(), term));
        }
      });
      for (const [place, { row }] of outputs.entries())
        values.to.at(row, rowBytes).at(index, WORD).store(sums[place].get());
    });
  });
}
