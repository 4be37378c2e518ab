/** CKKS's built-in functions of one element, each with its meaning, and values chosen to hurt them. */
import { range } from './vector-values.ts';

export const MEANINGS = {
  abs: Math.abs,
  relu: (x) => Math.max(0, x),
  sqrt: Math.sqrt,
  inverse: (x) => 1 / x,
  inverseSqrt: (x) => x ** -0.5,
  exp: Math.exp,
  log: Math.log,
  sigmoid: (x) => 1 / (1 + Math.exp(-x)),
  tanh: Math.tanh,
};

/** A name, a range and a tolerance. Between them they take every way that a function is made. */
export const USES = [
  ['abs', [-1, 1], 1e-3],
  ['abs', [-0.01, 0.3], 1e-2],
  ['relu', [-1000, 2000], 1],
  ['relu', [-1, 1], 1e-4],
  ['sqrt', [0, 10], 1e-3],
  ['sqrt', [0, 100], 1e-4],
  ['sqrt', [1000, 2000], 1e-6],
  ['inverse', [1, 100], 1e-4],
  ['inverse', [-1000, -0.01], 1e-3],
  ['inverseSqrt', [0.01, 1000], 1e-3],
  ['exp', [-5, 5], 1e-4],
  ['exp', [-1e5, 0], 1e-2],
  ['log', [0.5, 2], 1e-8],
  ['log', [0.001, 1000], 1e-3],
  ['sigmoid', [-8, 8], 1e-4],
  ['sigmoid', [-3, 5000], 1e-2],
  ['tanh', [-50, 20], 1e-3],
];

/** The ends, an even grid, and ever closer to each end and to zero. */
export function hostileValues([low, high], count) {
  const near = range(count / 8, (index) => (high - low) * 2 ** ((-40 * (index + 1)) / (count / 8)));
  const places = [low, high, 0, ...near.flatMap((step) => [low + step, high - step, step, -step])].filter(
    (x) => x >= low && x <= high,
  );
  const rest = count - places.length;
  return [...places, ...range(rest, (index) => low + ((high - low) * (index + 0.5)) / rest)];
}
