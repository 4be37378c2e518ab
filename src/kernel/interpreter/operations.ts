/** What each operation of the IR means, on one lane. Words are held as unsigned numbers. */
import type { Operation, VectorOperation, WideOperation } from '../ir.ts';

type Meaning = (a: number, b: number, c: number) => number;

/** The upper 26 bits of a double (Veltkamp's split), so that products of halves are exact. */
function upperHalf(value: number): number {
  const spread = value * (2 ** 27 + 1);
  return spread - (spread - value);
}

/** a * b + c from the exact errors of the product and the sum. It differs from hardware only on rare near-ties. */
function fusedMulAdd(a: number, b: number, c: number): number {
  const product = a * b;
  const aHigh = upperHalf(a);
  const bHigh = upperHalf(b);
  const aLow = a - aHigh;
  const bLow = b - bHigh;
  const productError = aHigh * bHigh - product + aHigh * bLow + aLow * bHigh + aLow * bLow;
  const sum = product + c;
  const absorbed = sum - product;
  const sumError = product - (sum - absorbed) + (c - absorbed);
  return sum + (sumError + productError);
}

function roundToWord(value: number): number {
  const rounded = Math.round(value);
  const tieWentToOdd = rounded - value === 0.5 && rounded % 2 !== 0;
  return (tieWentToOdd ? rounded - 1 : rounded) >>> 0;
}

function mulHigh(a: number, b: number): number {
  return Math.floor(((a >>> 16) * b + Math.floor(((a & 0xffff) * b) / 2 ** 16)) / 2 ** 16);
}

export const MEANINGS: Record<
  Exclude<
    Operation,
    'threadIndex' | 'blockIndex' | 'localBase' | 'remote' | 'u64.mulSigned' | WideOperation | VectorOperation
  >,
  Meaning
> = {
  sharedBase: () => 0,
  copy: (a) => a,
  select: (a, b, condition) => (condition ? a : b),
  advance: (base, index, stride) => base + index * stride,
  'u32.add': (a, b) => (a + b) >>> 0,
  'u32.sub': (a, b) => (a - b) >>> 0,
  'u32.mul': (a, b) => Math.imul(a, b) >>> 0,
  'u32.mulHigh': mulHigh,
  'u32.mulHighSigned': (a, b) => (mulHigh(a, b) - (a >>> 31) * b - (b >>> 31) * a) >>> 0,
  'u32.mulAdd': (a, b, c) => (Math.imul(a, b) + c) >>> 0,
  'u32.div': (a, b) => (a / b) >>> 0,
  'u32.min': (a, b) => Math.min(a, b),
  'u32.and': (a, b) => (a & b) >>> 0,
  'u32.or': (a, b) => (a | b) >>> 0,
  'u32.xor': (a, b) => (a ^ b) >>> 0,
  'u32.shl': (a, b) => (a << b) >>> 0,
  'u32.shr': (a, b) => a >>> b,
  'u32.sar': (a, b) => (a >> b) >>> 0,
  'u32.lt': (a, b) => Number(a < b),
  'u32.eq': (a, b) => Number(a === b),
  'u32.signedToF64': (a) => a | 0,
  'f64.add': (a, b) => a + b,
  'f64.sub': (a, b) => a - b,
  'f64.mul': (a, b) => a * b,
  'f64.mulAdd': fusedMulAdd,
  'f64.negMulAdd': (a, b, c) => fusedMulAdd(-a, b, c),
  'f64.neg': (a) => -a,
  'f64.flipSign': (a, word) => (word >>> 31 ? -a : a),
  'f64.roundToWord': roundToWord,
};
