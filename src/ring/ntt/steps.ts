/**
 * What all NTT schedules share. A transform is one stage of butterflies for each bit of the index: forward from the
 * highest bit down, which leaves bit-reversed order, and inverse from the lowest up. A step is a run of stages done
 * in registers. The index bits above a step's are its node, and decide which twiddles it needs.
 */
import { type Launch, type Pointer, type U32, U64, WORD } from '../../kernel/builder.ts';
import type { Kernel } from '../../kernel/ir.ts';
import { times } from '../../support/arrays.ts';
import { type Element, type Factor, type Field, factorWords, HEADER, wordBytes } from '../kernels/field.ts';
import type { RowArguments, RowShape } from '../kernels/rows.ts';

/** `padded` is the forward transform of 32-bit rows of half the size, extended with zeros. */
export type Direction = 'forward' | 'inverse' | 'padded';

/** Where a step's twiddles lie. Each node has 2^bits - 1 of them: 2^s for its s-th stage, numbered as a heap from 1. */
export interface Step {
  /** It covers index bits `low` to `low + bits - 1`. */
  readonly low: number;
  readonly bits: number;
  /** Nodes are stored in groups of this many, as [group][twiddle][node in the group]. */
  readonly group: number;
  /** Whether a group has all its factors' first words before their second, for vector loads. */
  readonly isSplit: boolean;
  /** In words, from the start of one direction's twiddles. */
  readonly start: number;
}

export interface Passes {
  readonly kernels: readonly Kernel[];
  /** `to` may be `from`, except when the input is padded. */
  launches(values: RowArguments): Launch[];
}

/** One way to do the transforms of one shape on one device. */
export interface NttSchedule {
  /** Highest bits first. */
  readonly steps: readonly Step[];
  define(direction: Direction): Passes;
}

export function nodesOf({ logSize }: RowShape, { low, bits }: Pick<Step, 'low' | 'bits'>): number {
  return 2 ** (logSize - low - bits);
}

/** Lays steps out from the highest bits down. */
export function layOutSteps(
  shape: RowShape,
  wanted: readonly { bits: number; group: number; isSplit?: boolean }[],
): Step[] {
  let low = shape.logSize;
  let end = 0;
  return wanted.map(({ bits, group, isSplit = false }) => {
    low -= bits;
    const nodes = nodesOf(shape, { low, bits });
    const start = end;
    end += nodes * (2 ** bits - 1) * factorWords(shape.kind);
    return { low, bits, group: Math.min(group, nodes), isSplit, start };
  });
}

/** Cuts `total` bits into the fewest steps of at most `most`, as even as can be, the smaller first. */
export function evenSteps(total: number, most: number): number[] {
  const count = Math.ceil(total / most);
  return times(count, (index) => Math.floor((total + index) / count));
}

/** A prime's table is its header, then the forward twiddles, then the inverse ones. */
export function twiddleStart({ kind, logSize }: RowShape, isInverse: boolean): number {
  return HEADER.words + (isInverse ? factorWords(kind) << logSize : 0);
}

/** Returns the twiddles of one node by their numbers. For a split step, of the group that starts at that node. */
export function twiddlesOf(
  shape: RowShape,
  field: Field,
  table: Pointer,
  direction: Direction,
  step: Step,
  node: U32,
): (number: number) => Factor<Element> {
  const words = factorWords(shape.kind);
  const factorBytes = words * wordBytes(shape.kind);
  const start = table.at(twiddleStart(shape, direction === 'inverse') + step.start, wordBytes(shape.kind));
  const isOneGroup = step.group === nodesOf(shape, step) && !step.isSplit;
  const first = start.at(node, isOneGroup ? factorBytes : (2 ** step.bits - 1) * factorBytes);
  const loaded: Factor<Element>[] = [];
  return (number) => {
    const entry = first.at(number - 1, step.group * factorBytes);
    loaded[number] ??= step.isSplit
      ? times(words, (word) => field.load(entry.at(word, step.group * field.bytes)))
      : field.broadcast(entry, words);
    return loaded[number];
  };
}

/** Undefined stands for a zero of the padding. */
export type Held = (Element | undefined)[];

/** The element at `index + offset` of an input row, where the offset alone says whether it is in the upper half. */
export function loadInput(
  shape: RowShape,
  field: Field,
  direction: Direction,
  rows: Pointer,
  row: U32,
  index: U32,
): (offset: number) => Element | undefined {
  if (direction !== 'padded') {
    const first = rows.at(row, field.bytes << shape.logSize).at(index, field.bytes);
    return (offset) => field.load(first.at(offset, field.bytes));
  }
  const half = 2 ** (shape.logSize - 1);
  const first = rows.at(row, half * WORD).at(index, WORD);
  return (offset) => (offset < half ? U64.join(first.at(offset, WORD).loadWord()) : undefined);
}

/**
 * Does a step's stages on the values of one node, in index order. There may be more values than the step needs; its
 * bits are then the highest of theirs. The last step of a transform leaves them reduced.
 */
export function runStep(
  shape: RowShape,
  field: Field,
  direction: Direction,
  step: Step,
  held: Held,
  twiddle: (number: number) => Factor<Element>,
): Element[] {
  const values = [...held] as Element[];
  const stages = times(step.bits, (stage) => stage);
  for (const stage of direction === 'inverse' ? stages.reverse() : stages) {
    const distance = values.length >> (stage + 1);
    const isTop = stage === 0 && step.low + step.bits === shape.logSize;
    const butterfly = direction !== 'inverse' ? field.forward : isTop ? field.lastInverse : field.inverse;
    for (let low = 0; low < values.length; low++) {
      if (low & distance) continue;
      const [x, y] = [values[low], values[low + distance]];
      const number = 2 ** stage + Math.floor(low / (2 * distance));
      [values[low], values[low + distance]] = y === undefined ? [x, x] : butterfly(x, y, twiddle(number));
    }
  }
  return direction !== 'inverse' && step.low === 0 ? values.map(field.reduceFully) : values;
}
