import type { Activation } from './network.ts';

/**
 * erf(x) = 2 / sqrt(pi) exp(-x^2) times the sum of 2^n x^(2n + 1) / (1 3 5 ... (2n + 1)). All terms have one sign, so none
 * cancels. Beyond 6, it is 1 to the last bit of a double.
 */
function erf(x: number): number {
  if (Math.abs(x) >= 6) return Math.sign(x);
  let sum = x;
  for (let term = x, odd = 3; Math.abs(term) > 1e-17 * Math.abs(sum); odd += 2) {
    term *= (2 * x * x) / odd;
    sum += term;
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

const sigmoid = (x: number): number => 1 / (1 + Math.exp(-x));

/** log(1 + exp(x)), written so that the exponential cannot overflow. */
const softplus = (x: number): number => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));

export function apply(activation: Activation, x: number): number {
  switch (activation.name) {
    case 'relu':
      return Math.max(x, 0);
    case 'sigmoid':
      return sigmoid(x);
    case 'tanh':
      return Math.tanh(x);
    case 'erf':
      return erf(x);
    case 'gelu':
      return 0.5 * x * (1 + erf(x * Math.SQRT1_2));
    case 'geluTanh':
      return 0.5 * x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3)));
    case 'exp':
      return Math.exp(x);
    case 'log':
      return Math.log(x);
    case 'silu':
      return x * sigmoid(x);
    case 'hardSwish':
      return x * Math.min(Math.max(x / 6 + 0.5, 0), 1);
    case 'elu':
      return x > 0 ? x : Math.expm1(x);
    case 'softplus':
      return softplus(x);
    case 'mish':
      return x * Math.tanh(softplus(x));
    case 'power':
      return x ** activation.exponent;
  }
}
