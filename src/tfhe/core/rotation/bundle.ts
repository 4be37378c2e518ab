/**
 * A step of a grouped blind rotation takes three secret bits at once:
 *
 *   accumulator = digits * bundle,   bundle = sum over the patterns p of X^(p . exponents) GGSW(group = p)
 *
 * The product replaces the accumulator, so nothing is rotated: a step's rounded outputs are the next one's digits. Each
 * bit has its own exponent, so the bundle is a polynomial in three monomials, and Horner's rule gives it in seven products.
 */
import { F64 } from '../../../kernel/builder.ts';
import type { Complex } from '../kernels/complex.ts';

/**
 * Entries of the bundle at one frequency. `monomials` are the values there of each bit's X^exponent, lowest bit first.
 * `entries` is asked for each pattern in turn, which keeps few values live.
 */
export function sumBundle(monomials: readonly Complex[], entries: (pattern: number) => Complex[]): Complex[] {
  const sum = (bits: number, first: number): Complex[] => {
    if (bits === 0) return entries(first);
    const [without, withBit] = [sum(bits - 1, first), sum(bits - 1, first + 2 ** (bits - 1))];
    return withBit.map((entry, index) => monomials[bits - 1].times(entry, without[index]));
  };
  return sum(monomials.length, 0);
}

/** Rounds, modulo the base, with ties to the even side. Adding a large constant rounds away what lies below its last place. */
export function toDigit(value: F64, baseLog: number): F64 {
  const units = 1.5 * 2 ** 52;
  const wholes = units * 2 ** baseLog;
  return value.add(F64.of(wholes + units, value.lanes).sub(value.add(wholes))).sub(units);
}
