/**
 * What each operator means on values in the clear. The rest of SQL is written with these. Their names are stored in the
 * sealed part of queries, so they never change.
 */
import { magnitude, powerOfTen, roundedQuotient } from '../../support/decimal.ts';
import { bitLength } from '../../support/modular.ts';
import { compare, type Datum, type Fraction, fraction } from './values.ts';

/** A square root is right to this many places, and to as many digits. */
const ROOT_PLACES = 40;

/** Newton's method, from above. */
function integerRoot(value: bigint): bigint {
  let root = 1n << BigInt(Math.ceil(bitLength(value) / 2));
  while (root * root > value) root = (root + value / root) >> 1n;
  return root;
}

/** NULL if any operand is. */
const strict =
  <Operand>(meaning: (...operands: Operand[]) => Datum) =>
  (values: readonly Datum[]): Datum =>
    values.includes(null) ? null : meaning(...(values as Operand[]));

/** Gets the numerators over a common denominator, and that. */
const aligned = (meaning: (a: bigint, b: bigint, denominator: bigint) => Datum): ReturnType<typeof strict> =>
  strict<Fraction>((a, b) =>
    meaning(a.numerator * b.denominator, b.numerator * a.denominator, a.denominator * b.denominator),
  );

/** In three-valued logic, one `decisive` operand settles it, whatever is NULL. */
const connective =
  (decisive: boolean) =>
  (values: readonly Datum[]): Datum =>
    values.includes(decisive) ? decisive : values.includes(null) ? null : !decisive;

export const OPERATORS = {
  add: aligned((a, b, denominator) => fraction(a + b, denominator)),
  subtract: aligned((a, b, denominator) => fraction(a - b, denominator)),
  multiply: aligned((a, b, denominator) => fraction(a * b, denominator * denominator)),
  divide: aligned((a, b) => (b === 0n ? null : fraction(a, b))),
  remainder: aligned((a, b, denominator) => (b === 0n ? null : fraction(a % b, denominator))),
  abs: strict<Fraction>((a) => fraction(magnitude(a.numerator), a.denominator)),
  /** To the nearest multiple of the second, and halves away from zero. */
  round: strict<Fraction>((a, step) => {
    const steps = roundedQuotient(a.numerator * step.denominator, a.denominator * step.numerator);
    return fraction(steps * step.numerator, step.denominator);
  }),
  sqrt: strict<Fraction>(({ numerator, denominator }) => {
    const unit = powerOfTen(ROOT_PLACES);
    return numerator < 0n
      ? null
      : fraction(integerRoot(numerator * denominator * unit * unit), denominator * unit);
  }),
  /** 1 for true, and 0 for false. */
  number: strict<boolean>((a) => fraction(BigInt(a))),
  equal: strict<Datum>((a, b) => compare(a, b) === 0),
  less: strict<Datum>((a, b) => compare(a, b) < 0),
  startsWith: strict<string>((text, prefix) => text.startsWith(prefix)),
  and: connective(false),
  or: connective(true),
  not: strict<boolean>((a) => !a),
  isNull: ([a]: readonly Datum[]): Datum => a === null,
  isTrue: ([a]: readonly Datum[]): Datum => a === true,
  /** The second if the first is true, and otherwise the third. */
  if: ([condition, a, b]: readonly Datum[]): Datum => (condition === true ? a : b),
} satisfies Record<string, (values: readonly Datum[]) => Datum>;

export type Operator = keyof typeof OPERATORS;
