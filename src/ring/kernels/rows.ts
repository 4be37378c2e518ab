/** Every ring kernel works on consecutive rows of one length. Row r belongs to prime r mod `limbs` of a list. */
import { type Pointer, type Received, type U32, WORD } from '../../kernel/builder.ts';
import type { Target } from '../../kernel/ir.ts';
import { type PrimeKind, type WideField, wordBytes } from './field.ts';

/** What a ring kernel's code depends on, apart from its device. */
export interface RowShape {
  readonly kind: PrimeKind;
  readonly logSize: number;
  /** Needed if the kind has 64 bits. */
  readonly wideField?: WideField;
}

/**
 * The words of an entry in a list of primes: where its table starts, in bytes, and which row of a group of `limbs`
 * a transform reads and writes for it. With one group, a transform can thus take any rows of a buffer.
 */
const ENTRY = { table: 0, from: 1, to: 2, words: 4 } as const;

export const ROWS = {
  to: 'global',
  from: 'aliased',
  /** All the primes' tables. */
  tables: 'global',
  /** An ENTRY for each of `limbs` primes. */
  primes: 'global',
  limbs: 'u32',
  rows: 'u32',
  /** For transforms: the rows from the start of one group to the next. */
  stride: 'u32',
} as const;

export type RowArguments = Record<keyof typeof ROWS, number>;

export function limbOf({ limbs }: Received<typeof ROWS>, row: U32): U32 {
  return row.divRem(limbs)[1];
}

export function tableOf({ tables, primes }: Received<typeof ROWS>, limb: U32): Pointer {
  return tables.at(primes.at(limb, ENTRY.words * WORD).loadWord(), 1);
}

/** Where the transform with this number finds its table, and which rows it reads and writes. */
export function jobOf(values: Received<typeof ROWS>, number: U32): { table: Pointer; from: U32; to: U32 } {
  const [groupNumber, limb] = number.divRem(values.limbs);
  const entry = values.primes.at(limb, ENTRY.words * WORD).loadWords(4);
  const group = groupNumber.mul(values.stride);
  return {
    table: values.tables.at(entry[ENTRY.table], 1),
    from: group.add(entry[ENTRY.from]),
    to: group.add(entry[ENTRY.to]),
  };
}

/** How many elements a thread could hold in one value. */
export function widestLanes(target: Target, kind: PrimeKind): number {
  return target.style === 'cpu' && wordBytes(kind) === WORD ? target.vectorBytes / WORD : 1;
}
