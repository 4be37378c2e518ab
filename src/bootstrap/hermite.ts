/**
 * Tables as series in z (after Alexandru, Kim and Polyakov, 2024). Entry m of a table of T lies at the angle 2 pi m / T.
 * The series' real part is the sum of each entry times a kernel centred on it. The kernels are never negative and add up
 * to 1, so the result always lies between the least and the greatest entry, and it is flat at every entry, which is what
 * cleans noise.
 *
 * With F(t) = (sin(T t / 2) / (T sin(t / 2)))^2, Fejer's kernel, order 1 uses F, of degree T - 1: an offset e comes out as
 * about e^2. Order 3 uses F^2 (1 + c sin^2(t / 2)) with c = 2 (T^2 - 1) / 3, of degree 2 T - 1, and leaves about e^4.
 */
import { times } from '../support/arrays.ts';
import type { Complex } from './arithmetic.ts';

export type HermiteOrder = 1 | 3;

/** How many coefficients the series has. */
export const seriesLength = (size: number, order: HermiteOrder): number => (order === 1 ? size : 2 * size);

const bendOf = (size: number): number => (2 * (size * size - 1)) / 3;

/** The kernel's Fourier coefficient k, which is also that of -k. */
function kernelCoefficient(size: number, order: HermiteOrder, k: number): number {
  const fejer = (at: number): number => Math.max(0, size - Math.abs(at)) / size ** 2;
  if (order === 1) return fejer(k);
  const squared = (at: number): number =>
    times(2 * size, (index) => fejer(index - size) * fejer(at - index + size)).reduce((a, b) => a + b);
  // sin^2(t / 2) is 1/2 - (z + 1 / z) / 4.
  return squared(k) + bendOf(size) * (squared(k) / 2 - (squared(k - 1) + squared(k + 1)) / 4);
}

export function hermiteSeries(table: readonly number[], order: HermiteOrder): Complex[] {
  const size = table.length;
  return times(seriesLength(size, order), (k) => {
    const weight = (k === 0 ? 1 : 2) * kernelCoefficient(size, order, k);
    const total = (wave: (angle: number) => number): number =>
      table.reduce((sum, entry, m) => sum + entry * wave((-2 * Math.PI * ((k * m) % size)) / size), 0);
    return { re: weight * total(Math.cos), im: weight * total(Math.sin) };
  });
}

/** The most by which the series can miss an entry, if its input is off by at most `offset` of a step between entries. */
export function interpolationError(table: readonly number[], order: HermiteOrder, offset: number): number {
  const size = table.length;
  if (!(offset < 0.5)) return Infinity;
  // Each kernel's numerator grows with the offset, and its denominator is least at the nearest point.
  const kernels = times(size, (apart) => {
    const sine = Math.sin((Math.PI * (Math.min(apart, size - apart) - offset)) / size);
    const fejer = (Math.sin(Math.PI * offset) / (size * sine)) ** 2;
    return order === 1 ? fejer : fejer ** 2 * (1 + bendOf(size) * sine ** 2);
  });
  let worst = 0;
  for (const [m, entry] of table.entries()) {
    let leak = 0;
    for (let apart = 1; apart < size; apart++)
      leak += Math.abs(table[(m + apart) % size] - entry) * kernels[apart];
    worst = Math.max(worst, leak);
  }
  return worst;
}
