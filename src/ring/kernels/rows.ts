/** Every ring kernel works on consecutive rows of one length. Row r belongs to prime r mod `limbs` of a list. */
import { type Pointer, type Received, type U32, WORD } from '../../kernel/builder.ts';
import type { Target } from '../../kernel/ir.ts';
import { type PrimeKind, wordBytes } from './field.ts';

/** What a ring kernel's code depends on, apart from its device. */
export interface RowShape {
  readonly kind: PrimeKind;
  readonly logSize: number;
}

export const ROWS = {
  to: 'global',
  from: 'global',
  /** All the primes' tables. */
  tables: 'global',
  /** For each of `limbs` primes, where its table starts, in bytes. */
  primes: 'global',
  limbs: 'u32',
  rows: 'u32',
} as const;

export type RowArguments = Record<keyof typeof ROWS, number>;

export function limbOf({ limbs }: Received<typeof ROWS>, row: U32): U32 {
  return row.divRem(limbs)[1];
}

export function tableOf({ tables, primes }: Received<typeof ROWS>, limb: U32): Pointer {
  return tables.at(primes.at(limb, WORD).loadWord(), 1);
}

/** How many elements a thread could hold in one value. */
export function widestLanes(target: Target, kind: PrimeKind): number {
  return target.style === 'cpu' && wordBytes(kind) === WORD ? target.vectorBytes / WORD : 1;
}
