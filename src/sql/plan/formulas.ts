/**
 * What the server computes of each row: formulas on integers and flags, with no trace of SQL's types or of NULL. Each has
 * the range of its values, from which it takes its width, so none overflows. The names of operations are stored in queries.
 */

import { MAX_BITS } from '../../integer/scalar.ts';
import { roundUp } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import { CipherloomError } from '../../support/errors.ts';
import { bitLength } from '../../support/modular.ts';
import type { ScalarType } from '../../tfhe/index.ts';
import { rangeOf, typeOfWidth, widthOf } from '../tables/cells.ts';
import { bitsOf } from '../tables/layout.ts';

/** A sum over rows is 32 bits wider, and no type has more than 2,048. */
export const MAX_SUMMED_BITS = 2016;

/** Which tables a formula reads, as bits. A join looks rows of the second up for each row of the first. */
export const [SCANNED, LOOKED_UP] = [1, 2];

/** How many operands each takes. Undefined is two or more. */
export const ARITIES = {
  /** `detail` is the field's name, in the scanned table or the other. */
  field: 0,
  lookup: 0,
  /** Whether the join found a row. If not, all that it looks up is 0. */
  found: 0,
  /** An encrypted value that comes with the query. `detail` is its type. */
  literal: 0,
  /** `detail` is `true`, `false` or digits. */
  constant: 0,
  add: 2,
  subtract: 2,
  multiply: 2,
  /** Any value, if the divisor is 0. */
  remainder: 2,
  abs: 1,
  less: 2,
  equal: 2,
  and: undefined,
  or: undefined,
  not: 1,
  select: 3,
  /** The lowest `detail` bytes in the opposite order, which puts texts in order. */
  reverse: 1,
  /** Four bits, from bit 4 `detail` on. */
  nibble: 1,
  /** The operand above further bits that hold the number of rows from this one to the end. So no two rows' are equal. */
  ranked: 1,
} as const;

export type Operation = keyof typeof ARITIES;

export interface Formula {
  /** Each has a greater number than its operands. */
  readonly id: number;
  readonly op: Operation;
  readonly operands: readonly Formula[];
  readonly detail: string;
  readonly least: bigint;
  readonly most: bigint;
  readonly type: ScalarType;
  readonly tables: number;
}

/** Undefined for a flag. */
type Range = readonly bigint[] | undefined;

function rangeOfType(type: ScalarType): Range {
  return type === 'bool'
    ? undefined
    : Object.values(rangeOf({ bits: bitsOf(type), signed: type.startsWith('i') }));
}

/** What the formulas' leaves are. */
export interface Setting {
  /** Of the scanned table. */
  readonly rows: number;
  typeOfField(op: 'field' | 'lookup', name: string): ScalarType;
}

export const rankBitsOf = (rows: number): number => roundUp(bitLength(BigInt(rows)), 4);

function rangeOfFormula(
  op: Operation,
  operands: readonly Formula[],
  detail: string,
  setting: Setting,
): Range {
  const [a, b, c] = operands;
  switch (op) {
    case 'field':
    case 'lookup':
      return rangeOfType(setting.typeOfField(op, detail));
    case 'literal':
      return rangeOfType(detail as ScalarType);
    case 'constant':
      return detail === 'true' || detail === 'false' ? undefined : [BigInt(detail)];
    case 'add':
      return [a.least + b.least, a.most + b.most];
    case 'subtract':
      return [a.least - b.most, a.most - b.least];
    case 'multiply':
      if (a === b) return [0n, a.least * a.least, a.most * a.most];
      return [a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most];
    case 'remainder': {
      const bound = -b.least > b.most ? -b.least : b.most;
      return [0n, a.least < -bound ? -bound : a.least, a.most > bound ? bound : a.most];
    }
    case 'abs':
      return [0n, a.least < 0n ? -a.least : a.least, a.most < 0n ? -a.most : a.most];
    case 'select':
      return b.type === 'bool' && c.type === 'bool' ? undefined : [b.least, b.most, c.least, c.most];
    case 'reverse':
      return [0n, (1n << (8n * BigInt(detail))) - 1n];
    case 'nibble':
      return [0n, 15n];
    case 'ranked':
      return [0n, ((a.most + 1n) << BigInt(rankBitsOf(setting.rows))) - 1n];
    default:
      return undefined;
  }
}

export class Formulas {
  private count = 0;
  private readonly known = new Map<string, Formula>();

  constructor(private readonly setting: Setting) {}

  /** Equal formulas are one, but every literal is a new one. */
  make(op: Operation, operands: readonly Formula[] = [], detail = ''): Formula {
    const key = `${op} ${op === 'literal' ? this.count : operands.map(({ id }) => id)} ${detail}`;
    return remembered(this.known, key, () => {
      const ends = rangeOfFormula(op, operands, detail, this.setting)?.toSorted((a, b) => (a < b ? -1 : 1));
      const [least, most] = ends ? [ends[0], ends[ends.length - 1]] : [0n, 1n];
      const width = widthOf(least, most);
      if (width.bits > MAX_BITS) {
        throw new CipherloomError(
          'TOO_LARGE',
          `A value in this query could take ${width.bits} bits, and the limit is ${MAX_BITS}. Multiply fewer numbers, or sort by shorter text.`,
        );
      }
      const own =
        op === 'lookup' ? LOOKED_UP : op === 'field' || op === 'found' || op === 'ranked' ? SCANNED : 0;
      const tables = operands.reduce((all, operand) => all | operand.tables, own);
      return {
        id: this.count++,
        op,
        operands,
        detail,
        least,
        most,
        type: ends ? typeOfWidth(width) : 'bool',
        tables,
      };
    });
  }
}

export const isTrue = ({ op, detail }: Formula): boolean => op === 'constant' && detail === 'true';
export const isFalse = ({ op, detail }: Formula): boolean => op === 'constant' && detail === 'false';
