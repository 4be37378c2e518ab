/** Cuts a call's columns into shares of whole parts, which can be computed apart. It needs no key, and copies nothing. */
import { runNow } from '../support/tasks.ts';
import { Column } from './column.ts';
import { blocksPerRow, fromNibbles } from './core/nibbles.ts';
import { type HostPart, partBytes, partLengthsOf } from './core/parts.ts';
import { commonLength, type Operand } from './run/pieces.ts';
import type { Identity } from './storage.ts';

/** An operand's rows in one share. Those of a plain one become values only when asked for, since values take more memory. */
export type Slice = Column | (() => unknown[]);

/** The rows after which every long column starts a new part. The last is the length of the call. */
function commonEnds(operands: readonly Operand[], degree: number): number[] {
  const rows = commonLength(operands);
  const endsOf = (lengths: readonly number[]): Set<number> => {
    let end = 0;
    return new Set(lengths.map((length) => (end += length)));
  };
  const [first = endsOf(partLengthsOf(degree, rows)), ...others] = operands.flatMap((operand) =>
    'parts' in operand && operand.rows === rows ? [endsOf(operand.parts.map((part) => part.rows))] : [],
  );
  return [...first].filter((end) => others.every((ends) => ends.has(end)));
}

/** Each share ends at the first place that gives it `rows` rows or more. */
function shareEnds(operands: readonly Operand[], degree: number, rows: number): number[] {
  const [possible, ends] = [commonEnds(operands, degree), [] as number[]];
  for (const end of possible) if (end - (ends.at(-1) ?? 0) >= rows || end === possible.at(-1)) ends.push(end);
  return ends;
}

function slicesOf(identity: Identity, operand: Operand, ends: readonly number[]): Slice[] {
  const { shape } = operand;
  let next = 0;
  const slice = (start: number, end: number): Slice => {
    if ('nibbles' in operand) {
      const blocks = operand.nibbles.map((block) => block.subarray(start, end));
      return () => {
        const values: unknown[] = [];
        runNow(fromNibbles(shape, blocks, values));
        return values;
      };
    }
    const first = next;
    for (let row = start; row < end; next++) row += operand.parts[next].rows;
    const parts = operand.parts.slice(first, next) as HostPart[];
    return new Column({ identity, shape, rows: end - start, parts });
  };
  if (operand.rows === 1) return Array(ends.length).fill(slice(0, 1));
  return ends.map((end, index) => slice(ends[index - 1] ?? 0, end));
}

/**
 * For each share in order, a slice of each operand. A share has at least `rows` rows, unless it is the last. A column of
 * one is in every share. No operand may be resident.
 */
export function cutIntoShares(identity: Identity, operands: readonly Operand[], rows = 1): Slice[][] {
  const ends = shareEnds(operands, identity.parameters.degree, rows);
  const slices = operands.map((operand) => slicesOf(identity, operand, ends));
  return ends.map((_, share) => slices.map((own) => own[share]));
}

/** The most that a whole part of each of these takes, in all. */
export function bytesPerPart(
  { parameters: { degree } }: Identity,
  all: readonly Pick<Operand, 'shape'>[],
): number {
  return all.reduce((sum, { shape }) => sum + partBytes(degree, degree, blocksPerRow(shape), false), 0);
}
