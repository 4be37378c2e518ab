/** The types of single values. */
import { CipherloomError } from '../support/errors.ts';

export const MAX_BITS = 2048;

/** There is one object for each type, so types compare with `===`. */
export interface Scalar {
  readonly name: string;
  readonly bits: number;
  readonly signed: boolean;
  /** How many blocks it takes. */
  readonly length: number;
  readonly min: bigint;
  readonly max: bigint;
}

export const BOOL: Scalar = { name: 'bool', bits: 1, signed: false, length: 1, min: 0n, max: 1n };

const known = new Map([[BOOL.name, BOOL]]);

/** Undefined if no type has this name. */
export function findScalar(name: string): Scalar | undefined {
  const bits = Number(/^[ui]([1-9]\d{0,3})$/.exec(name)?.[1]);
  if (!known.has(name) && bits % 2 === 0 && bits <= MAX_BITS) {
    const signed = name.startsWith('i');
    const min = signed ? -(1n << BigInt(bits - 1)) : 0n;
    known.set(name, { name, bits, signed, length: bits / 2, min, max: min + (1n << BigInt(bits)) - 1n });
  }
  return known.get(name);
}

export const U32 = findScalar('u32') as Scalar;
export const U128 = findScalar('u128') as Scalar;

export function largestBlock(type: Scalar): number {
  return type === BOOL ? 1 : 3;
}

/** The value of this type whose bits are the lowest of `value`. */
export function wrap(type: Scalar, value: bigint): bigint {
  return type.signed ? BigInt.asIntN(type.bits, value) : BigInt.asUintN(type.bits, value);
}

function describeRange({ bits, signed, min, max }: Scalar): string {
  if (bits <= 64) return `${min} to ${max}`;
  return signed ? `-2^${bits - 1} to 2^${bits - 1} - 1` : `0 to 2^${bits} - 1`;
}

/** The message leaves the value out, since it may be a secret on its way to being encrypted. */
export function checkRange(type: Scalar, value: bigint, what: string): void {
  if (value >= type.min && value <= type.max) return;
  const [problem, remedy] =
    value < 0n && !type.signed
      ? ['negative', 'a signed']
      : [value < 0n ? 'too small' : 'too large', 'a wider'];
  throw new CipherloomError(
    'VALUE_OUT_OF_RANGE',
    `${what} does not fit ${type.name}, which holds ${describeRange(type)}: it is ${problem}. Use ${remedy} type.`,
  );
}
