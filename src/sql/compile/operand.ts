/** A SQL value as formulas: an integer, and a flag that says whether it is there at all. */
import { roundUp } from '../../support/arrays.ts';
import { bitLength } from '../../support/modular.ts';
import type { Datum } from '../language/values.ts';
import type { Builder } from '../plan/builder.ts';
import type { Formula } from '../plan/formulas.ts';
import { typeOfWidth, widthOf } from '../tables/cells.ts';
import { bitsOf } from '../tables/layout.ts';

export interface Operand {
  /** A number times `scale`, a date's day, 0 or 1, or the bytes of a text, lowest first. */
  readonly value: Formula;
  readonly scale: bigint;
  /** Whether a divisor went into the scale, which must then not show in a constant. */
  readonly isScaleSecret?: boolean;
  /** False for NULL. */
  readonly present: Formula;
  /** Otherwise `value` and `code` may be anything where it is NULL. */
  readonly isZeroIfNull?: boolean;
  /** If it is one of a few values: those in rising order, and its place among them. */
  readonly coded?: {
    readonly values: readonly Datum[];
    readonly code: Formula;
    /** More rows would be likely to bring more values, and a query that used the code would then have to be made again. */
    readonly isUnsettled?: boolean;
  };
}

/** A condition in three-valued logic. `holds` may be anything where it is not known. */
export interface Truth {
  readonly holds: Formula;
  readonly isKnown: Formula;
  readonly isTrue: Formula;
  readonly isFalse: Formula;
}

/** How the client gets a value back from an integer: add the offset, and look it up or else read it by its type. */
export interface Coding {
  readonly offset?: bigint;
  readonly values?: readonly Datum[];
  readonly scale?: bigint;
  /** For text whose first byte is the highest. */
  readonly bytes?: number;
}

export function truthOf(builder: Builder, holds: Formula, isKnown: Formula): Truth {
  return {
    holds,
    isKnown,
    isTrue: builder.all(holds, isKnown),
    isFalse: builder.all(builder.not(holds), isKnown),
  };
}

/** Its type tells the server only its sign, and its size in steps of so many bits. */
export function literalOf(builder: Builder, value: bigint, step = 8): Formula {
  const { bits, signed } = widthOf(value, value);
  return builder.literal(typeOfWidth({ bits: roundUp(bits, step), signed }), value);
}

export const bytesIn = ({ most }: Formula): number => Math.max(1, Math.ceil(bitLength(most) / 8));

/** Its code, if that is the narrower. An unsettled one serves only a search, whose passes it saves. */
export const narrowCode = ({ coded, value }: Operand, isSearched = false): Operand['coded'] =>
  coded && bitsOf(coded.code.type) < bitsOf(value.type) && (isSearched || !coded.isUnsettled)
    ? coded
    : undefined;

/** The narrowest integer that stands for it. */
export function compact(operand: Operand, isSearched = false): [Formula, Coding] {
  const coded = narrowCode(operand, isSearched);
  return coded ? [coded.code, { values: coded.values }] : [operand.value, { scale: operand.scale }];
}

/** The narrowest integer whose order is its own. */
export function ordered(
  builder: Builder,
  operand: Operand,
  isText: boolean,
  isSearched = false,
): [Formula, Coding] {
  if (!isText || narrowCode(operand)) return compact(operand, isSearched);
  const bytes = bytesIn(operand.value);
  return [builder.withDetail('reverse', operand.value, bytes), { bytes }];
}

/** One of its integers, with 0 for NULL. */
export const zeroed = (builder: Builder, { present, isZeroIfNull }: Operand, integer: Formula): Formula =>
  isZeroIfNull ? integer : builder.masked(present, integer);
