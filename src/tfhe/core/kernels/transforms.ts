/** Small transforms that live in registers, unrolled while the kernel is recorded. */
import { times } from '../../../support/arrays.ts';
import type { Complex, Twiddle } from './complex.ts';

/** Joins the transforms of the even and of the odd inputs. */
function merge(even: Complex[], odd: Complex[], sign: 1 | -1): Complex[] {
  const pairs = even.map((value, k) => value.butterfly(odd[k].rotated((sign * k) / (2 * even.length))));
  return [...pairs.map(([sum]) => sum), ...pairs.map(([, difference]) => difference)];
}

/**
 * X[k] = sum over j of input(j) exp(sign 2 pi i jk / size). Inputs are asked for depth first, just as they are
 * needed, which keeps few values live.
 */
export function dft(size: number, sign: 1 | -1, input: (j: number) => Complex): Complex[] {
  if (size === 1) return [input(0)];
  const even = dft(size / 2, sign, (j) => input(2 * j));
  const odd = dft(size / 2, sign, (j) => input(2 * j + 1));
  return merge(even, odd, sign);
}

/** The size / 2 twiddles, in turns, that `evaluate` needs for the points exp(2 pi i (twist + k / size)). */
export function evaluationTwiddles(size: number, twist: number): number[] {
  const turns = [(twist * size) / 2];
  for (let nodes = 2; nodes < size; nodes *= 2) {
    turns.push(...times(nodes / 2, (node) => (twist * size + node) / (2 * nodes)));
  }
  return turns;
}

type TwiddleSource = (index: number) => Twiddle;

/** Maps the values of several polynomials at point k to the values of several others. */
type Pointwise = (values: Complex[], k: number) => Complex[];

/**
 * Evaluates polynomials by splitting them in halves, again and again. `join` combines what came of a node's even
 * and odd points. Going depth first spreads the loads that `pointwise` makes evenly through the arithmetic.
 */
function split(
  polynomials: Complex[][],
  twiddle: TwiddleSource,
  pointwise: Pointwise,
  join: (even: Complex[], odd: Complex[]) => Complex[],
): Complex[][] {
  const loaded: Twiddle[] = [];
  const visit = (remainders: Complex[][], nodes: number, node: number): Complex[][] => {
    const half = remainders[0].length / 2;
    if (half < 1) return pointwise(remainders.flat(), node).map((value) => [value]);

    // Sibling nodes have twiddles a quarter turn apart, and share a table entry.
    const index = nodes === 1 ? 0 : nodes / 2 + (node % (nodes / 2));
    loaded[index] ??= twiddle(index);
    const pairs = remainders.map((coefficients) =>
      times(half, (j) => {
        const high = coefficients[j + half].twiddled(loaded[index]);
        return coefficients[j].butterfly(2 * node >= nodes ? high.timesI() : high);
      }),
    );
    const [even, odd] = times(2, (side) => {
      const halves = pairs.map((polynomial) => polynomial.map((pair) => pair[side]));
      return visit(halves, 2 * nodes, node + side * nodes);
    });
    return even.map((values, polynomial) => join(values, odd[polynomial]));
  };
  return visit(polynomials, 1, 0);
}

/** A polynomial's values at the points of `evaluationTwiddles`, in order. */
export function evaluate(coefficients: Complex[], twiddle: TwiddleSource): Complex[] {
  const interleave = (even: Complex[], odd: Complex[]): Complex[] =>
    even.flatMap((value, k) => [value, odd[k]]);
  return split([coefficients], twiddle, (values) => values, interleave)[0];
}

/** Evaluates, applies `pointwise`, and returns the inverse DFTs of its results, which are still twisted. */
export function evaluateAndReturn(
  polynomials: Complex[][],
  twiddle: TwiddleSource,
  pointwise: Pointwise,
): Complex[][] {
  return split(polynomials, twiddle, pointwise, (even, odd) => merge(even, odd, -1));
}
