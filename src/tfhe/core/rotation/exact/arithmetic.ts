/**
 * Arithmetic modulo the two primes of the exact blind rotation, on signed words. A prime has 26 bits, so a word holds
 * 32 times it, and no butterfly reduces its sums:
 *
 *   forward   digits are below p / 16, and each of 11 stages adds under 1.5 p:                 below 13 p
 *   product   reduced:                                                                       below 0.7 p
 *   inverse   four stages that may double, then seven that each add under 1.7 p:               below 24 p
 *
 * WGSL gives only the lower word of a product, so it has its own ways to estimate quotients.
 */
import type { U32 } from '../../../../kernel/builder.ts';
import type { GpuTarget } from '../../../../kernel/ir.ts';
import { inverseModPowerOfTwo } from '../../../../support/modular.ts';

/** The largest two below 2^26 that are 1 modulo 2N. */
export const PRIMES = [67104769, 67084289];

/** A multiplier w, and w / p in the form that `quotient` takes. */
export type Factor = readonly [value: U32, share: U32];

export interface Prime {
  readonly negated: U32;
  /** What `Arithmetic.helperOf` gave for it. */
  readonly helper: U32;
}

export interface Arithmetic {
  /** log2 of what `dot` divides by, and so of what the key is multiplied by. */
  readonly dotShift: number;
  /** On the host: the share of a multiplier whose magnitude is at most p / 2, and a constant for `dot`. */
  shareOf(value: number, prime: number): number;
  helperOf(prime: number): number;
  /** y w / p, to within 1 + |y| / 2^31, for |y| below 24 p. */
  quotient(y: U32, share: U32): U32;
  /** a b / 2^32, to within 1.5, and on average half a unit too low. */
  upper(a: U32, b: U32): U32;
  /** The sum of two products modulo p. The key's magnitudes are at most p / 2. */
  dot(values: readonly U32[], key: readonly U32[], prime: Prime): U32;
}

/** Shoup's products, and Montgomery's reduction. */
const WIDE: Arithmetic = {
  dotShift: 32,
  shareOf: (value, prime) => Math.round((value / prime) * 2 ** 32),
  helperOf: (prime) => Number(inverseModPowerOfTwo(BigInt(prime), 32)),
  quotient: (y, share) => y.mulHighSigned(share),
  upper: (a, b) => a.mulHighSigned(b),
  dot([mask, body], [first, second], { negated, helper: inverse }) {
    const sum = mask.mulSigned(first).add(body.mulSigned(second));
    return sum.add(sum.low().mul(inverse).mulSigned(negated)).high();
  },
};

const NARROW: Arithmetic = {
  dotShift: 0,
  /** 2^15 h + l, where 2^30 w / p = 2^15 h - l. */
  shareOf(value, prime) {
    const share = Math.round((value / prime) * 2 ** 30);
    return share + 2 * (-share & 0x7fff);
  },
  /** 2^32 / p is 64, plus this over 2^20. */
  helperOf: (prime) => Math.round((2 ** 32 / prime - 64) * 2 ** 20),
  /** With y = 2^15 top + rest, the middle partial products are rest h - top l, which is y h - top share. */
  quotient(y, share) {
    const [top, h] = [y.sar(15), share.sar(15)];
    return top.mulAdd(h, y.mulAdd(h, top.mul(share.neg())).sar(15));
  },
  /** The lowest partial product is left out. Adding 1 makes up for that, and for rounding down twice. */
  upper(a, b) {
    const [aHigh, aLow, bHigh, bLow] = [a.sar(16), a.and(0xffff), b.sar(16), b.and(0xffff)];
    return aHigh.mulAdd(bHigh, aHigh.mul(bLow).sar(16).add(aLow.mul(bHigh).sar(16)).add(1));
  },
  /** A rough quotient leaves the sum below 20 p. Its top bits then give the rest, since p is nearly 2^26. */
  dot(values, key, { negated, helper: excess }) {
    const [first, second] = key.map((entry, row) =>
      this.upper(values[row], entry.mulAdd(64, entry.sar(10).mul(excess).sar(10))),
    );
    const sum = first.add(second).mulAdd(negated, values[0].mulAdd(key[0], values[1].mul(key[1])));
    return sum
      .add(2 ** 25)
      .sar(26)
      .mulAdd(negated, sum);
  },
};

export function arithmeticFor({ architecture }: GpuTarget): Arithmetic {
  return architecture > 0 ? WIDE : NARROW;
}
