/**
 * The roots of unity behind every transform here. A polynomial p is folded into the 1024 complex numbers
 * p[j] + i p[j + 1024], which makes it a polynomial modulo X^1024 - i. Frequency k of its spectrum is its
 * value at exp(2 pi i (4k + 1) / 4096). Angles are in turns throughout.
 */
import { DEGREE } from './parameters.ts';

export const FREQUENCIES = DEGREE / 2;

/** The angle of i, the root of the modulus that every transform starts from. */
export const FIRST_ROOT = 1 / 4;

/** The angle is first brought within an eighth of a turn of an axis, since its error becomes ciphertext noise. */
export function cosineAndSine(turns: number): [cos: number, sin: number] {
  const quarters = Math.round(4 * turns);
  const angle = 2 * Math.PI * (turns - quarters / 4);
  const cos = Math.cos(angle);
  const sin = Math.sin(angle);
  const rotations: [number, number][] = [
    [cos, sin],
    [-sin, cos],
    [-cos, -sin],
    [sin, -cos],
  ];
  return rotations[quarters & 3];
}

export function rootOfFrequency(frequency: number): number {
  return (4 * frequency + 1) / (2 * DEGREE);
}

export function frequencyOfRoot(turns: number): number {
  return (turns * 2 * DEGREE - 1) / 4;
}

/** X^(radix m) - w factors into `radix` moduli X^m - r. Returns each r, given each w. */
export function splitRoots(roots: readonly number[], radix: number): number[] {
  return roots.flatMap((root) => Array.from({ length: radix }, (_, branch) => (root + branch) / radix));
}

/**
 * The (cos, sin) pairs of a radix-2 transform, as a heap: block b of level l uses entry 2^l + b. That
 * transform leaves frequency k at the place that is k with its ten bits reversed.
 */
export function radix2Twiddles(): Float64Array {
  const table = [1, 0];
  for (let roots = [FIRST_ROOT]; roots.length < FREQUENCIES; roots = splitRoots(roots, 2)) {
    table.push(...roots.flatMap((root) => cosineAndSine(root / 2)));
  }
  return Float64Array.from(table);
}
