/**
 * Each level's scale. A product at one level, rescaled, must have exactly the scale of the next: so a scale is the
 * geometric mean of the one below it and the ratio of their moduli. Worked out from the bottom up, as here, a stray
 * prime's effect halves at each level. From the top down it would double.
 */

import { bitsOf, productOf } from '../rlwe/algebra/residues.ts';
import type { Parameters } from '../rlwe/core/parameters.ts';
import { squareRoot } from '../support/modular.ts';

/** Exact scales are fixed-point numbers with this many bits after the point. */
const POINT = 128n;

/** log2 of each level's scale. */
export function scaleBitsOf({ levels, scaleBits }: Pick<Parameters, 'levels' | 'scaleBits'>): number[] {
  const scales = [scaleBits];
  for (let level = 1; level < levels.length; level++) {
    scales.push((scales[level - 1] + bitsOf(levels[level]) - bitsOf(levels[level - 1])) / 2);
  }
  return scales;
}

const exactScales = new WeakMap<Parameters, bigint[]>();

export function exactScale(parameters: Parameters, level: number): bigint {
  const { levels, scaleBits } = parameters;
  const scales = exactScales.get(parameters) ?? [1n << (BigInt(scaleBits) + POINT)];
  exactScales.set(parameters, scales);
  for (let next = scales.length; next <= level; next++) {
    scales.push(
      squareRoot(((scales[next - 1] << POINT) * productOf(levels[next])) / productOf(levels[next - 1])),
    );
  }
  return scales[level];
}

export const scaleAt = (parameters: Parameters, level: number): number =>
  Number(exactScale(parameters, level)) / 2 ** Number(POINT);

export const roundedQuotient = (dividend: bigint, divisor: bigint): bigint =>
  dividend < 0n ? -roundedQuotient(-dividend, divisor) : (2n * dividend + divisor) / (2n * divisor);

/** A weight times a level's scale, rounded once. */
export function scaledWeight(parameters: Parameters, level: number, weight: number | bigint): bigint {
  const SHIFT = 512n;
  const shifted =
    typeof weight === 'bigint' ? weight << SHIFT : BigInt(Math.round(weight * 2 ** Number(SHIFT)));
  return roundedQuotient(shifted * exactScale(parameters, level), 1n << (SHIFT + POINT));
}
