/**
 * Finds gated activations that an exporter has spelt out, such as 0.5 x (1 + erf(x / sqrt 2)) or x relu6(x + 3) / 6: one
 * polynomial is much cheaper than a product of two. The spellings are many, so a product is compared by its values.
 */
import { apply } from '../activations.ts';
import type { Activation } from '../network.ts';
import type { Signal } from './values.ts';

const GATED: readonly Activation[] = [
  { name: 'gelu' },
  { name: 'geluTanh' },
  { name: 'silu' },
  { name: 'hardSwish' },
  { name: 'mish' },
];

/** Close together where these functions bend, and far out so that a clip is noticed. */
const PROBES = [0.1, 0.35, 0.7, 1.1, 1.6, 2.1, 2.6, 2.95, 3.05, 3.7, 4.5, 6.5, 9, 14, 40, 300, 1e6].flatMap(
  (x) => [x, -x],
);
/** Here each of them equals its argument, which shows the constant factor. */
const FAR = 64;
/** Above the rounding of constants to floats, and a hundredth of the gap between the two Gelus. */
const TOLERANCE = 2e-6;
/** The longest spelling, of Gelu by tanh, has ten. */
const MOST_SIGNALS = 16;

export interface Gate {
  readonly argument: Signal;
  readonly activation: Activation;
  readonly factor: number;
}

/** Whether the product of two signals is a multiple of one activation of an earlier signal. */
export function findGate(left: Signal, right: Signal): Gate | undefined {
  const near = new Set([left, right]);
  for (const signal of near)
    if (signal.pointwise && near.size < MOST_SIGNALS) for (const source of signal.sources) near.add(source);
  const signals = [...near].sort((a, b) => a.id - b.id);

  for (const argument of signals.toReversed()) {
    // Whatever depends on another signal comes out as NaN.
    const at = (x: number): number => {
      const values = new Map<Signal, number>();
      const read = (signal: Signal): number => values.get(signal) ?? Number.NaN;
      for (const signal of signals)
        values.set(
          signal,
          signal === argument ? x : (signal.pointwise?.(...signal.sources.map(read)) ?? Number.NaN),
        );
      return read(left) * read(right);
    };
    const factor = at(FAR) / FAR;
    if (!factor) continue;
    const activation = GATED.find((each) =>
      PROBES.every((x) => Math.abs(at(x) / factor - apply(each, x)) <= TOLERANCE * Math.abs(x)),
    );
    if (activation) return { argument, activation, factor };
  }
  return undefined;
}
