/** CKKS's functions that are written with simpler ones: of wide ranges, of two vectors, and across a vector. */
import { times } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import { checkOptions } from '../../support/options.ts';
import { isScalarConstant } from './semantics/cells.ts';
import type { Value } from './value.ts';

type Real = Value<'real'>;

export interface GapOptions {
  /** The least difference that must be told apart. Each halving of it takes about one more level. */
  readonly gap: number;
}

/** @internal */
export function gapOf(caller: string, options: unknown = {}): number {
  checkOptions(caller, options, ['gap']);
  const { gap } = options as GapOptions;
  if (Number.isFinite(gap) && gap > 0) return gap;
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `${caller} needs the least difference that it must tell apart, a number above zero, as in { gap: 0.01 }.`,
  );
}

/** For a range that follows from what the value is, though not from intervals. */
const within = (x: Real, low: number, high: number): Real =>
  x.apply('settle', [], { constants: [low, high] });

/** Past these, a function is constant to the last bit of a double. One polynomial follows it ten times as far. */
const SATURATION = { sigmoid: 40, tanh: 20 };

export function saturating(x: Real, name: keyof typeof SATURATION): Real {
  const end = SATURATION[name];
  if (x.wire.shape.isPlain || x.range[1] - x.range[0] <= 20 * end) return x.through(name);
  const [low, high] = x.range.map((value) => Math.max(-end, Math.min(end, value)));
  return within(x.add(end).relu().sub(x.sub(end).relu()).sub(end), low, high).through(name);
}

export function expOf(x: Real): Real {
  // Below this the result is lost in the rounding of the largest. One polynomial follows it some way further.
  const floor = x.range[1] - SATURATION.sigmoid;
  const isTooWide = !x.wire.shape.isPlain && x.range[0] < floor - 2 ** 14;
  return (isTooWide ? x.max(floor) : x).through('exp');
}

export function maxOf(x: Real, y: Real): Real {
  const [low, high] = [0, 1].map((end) => Math.max(x.range[end], y.range[end]));
  if (x.wire.shape.isPlain && !y.wire.shape.isPlain) return maxOf(y, x);
  // By the first formula an error of y counts twice, and by the second each counts once, but halving takes a product.
  const larger = y.wire.shape.isPlain
    ? x.sub(y).relu().add(y)
    : x.sub(y).through('halfAbs').add(x.add(y).mul(0.5));
  return within(larger, low, high);
}

/** A number stays a constant, so that the result is still bounded as a function of x alone. */
export const minOf = (x: Real, y: Real): Real =>
  maxOf(x.neg(), isScalarConstant(y.wire.call) ? y.constant(-y.range[0]) : y.neg()).neg();

/** A tournament. Of an odd number, the middle element plays twice. */
export function maxElementOf(x: Real): Real {
  let rest = x;
  while (rest.length > 1) {
    const half = Math.ceil(rest.length / 2);
    rest = maxOf(rest.slice(0, half), rest.slice(-half));
  }
  return rest;
}

/** Up to this many elements are all compared with one another at once, which takes the depth of one comparison. */
const MOST_AT_ONCE = 32;

/** For each element, 1 if it is the largest and 0 if not. Where some are within the gap, these add up to at most 1. */
function winnersAmong(x: Real, gap: number): Real {
  const period = 2 ** Math.ceil(Math.log2(x.length));
  // Dividing by a little more than the width here spares the comparison a level.
  const width = Math.max(x.range[1] - x.range[0], gap) * (1 + 2 ** -20);
  // Block b compares element i with element i + b. Where there is no such pair, the comparison is won.
  const pairs = times(period ** 2, (row) => [row % period, (row + Math.floor(row / period)) % period]);
  const isPair = ([i, j]: number[]): boolean => i !== j && i < x.length && j < x.length;
  const rows = pairs.map((pair) =>
    times(x.length, (column) =>
      isPair(pair) ? (Number(column === pair[0]) - Number(column === pair[1])) / width : 0,
    ),
  );
  const differences = x.constant(rows, true).apply<'real'>('matVec', [x]);
  let wins = differences.add(pairs.map((pair) => Number(!isPair(pair)))).through('step', gap / width);
  for (let shift = period ** 2 / 2; shift >= period; shift /= 2) wins = wins.mul(wins.rotate(shift));
  return wins.slice(0, x.length);
}

/**
 * Longer vectors first play a tournament. A match within the gap gives a blend of its two players, which is no larger
 * than both, so an element that leads all others by the gap still wins every match.
 */
export function argmaxOf(x: Real, gap: number): Real {
  if (x.length === 1) return x.mul(0);
  let [values, places] = [x, x.constant(times(x.length, (index) => index))];
  while (values.length > MOST_AT_ONCE) {
    const half = Math.floor(values.length / 2);
    const wins = values.slice(0, half).gt(values.slice(half, 2 * half), { gap });
    [values, places] = [values, places].map((all) => {
      const [first, second] = [all.slice(0, half), all.slice(half, 2 * half)];
      const played = within(first.sub(second).mul(wins).add(second), ...all.range);
      return all.length % 2 ? played.apply<'real'>('concat', [all.slice(-1)]) : played;
    });
  }
  return within(winnersAmong(values, gap).dot(places), 0, x.length - 1);
}

/**
 * Divides `terms` of x by their sum. Intervals would pair the largest term with the smallest sum, so x's error is set
 * aside and comes back times `gain`, which bounds the true slope for x within `margin`. That also doubles x, which the
 * division undoes.
 */
function shares(
  x: Real,
  margin: number,
  gain: number,
  terms: (doubled: Real) => readonly [Real, sum: Real],
): Real {
  const doubled = x.apply<'real'>('isolate', [], { constants: [margin] });
  const [each, sum] = terms(doubled);
  // Passing on the witness of an assumption takes as much again.
  const details = x.wire.shape.assumes
    ? { constants: [0, 1, 2 * gain], sizes: [1] }
    : { constants: [0, 1, gain] };
  return each.mul(sum.inverse()).apply('settle', [doubled], details);
}

/** In the clear the largest element costs nothing to find. Less that, the exponentials add up to between 1 and n. */
function plainSoftmaxOf(x: Real): Real {
  const powers = within(x.sub(maxElementOf(x)), x.range[0] - x.range[1], 0).exp();
  return within(powers.div(within(powers.sum(), 1, x.length)), 0, 1);
}

/** The widest range whose exponentials are divided by their sum directly, and the width to which a wider one is scaled. */
const [WIDEST_SOFTMAX, SCALED_SOFTMAX] = [8, 5];

/**
 * The sum of exponentials spans too much to invert, unless the range is narrow. But softmax(2x) is the square of
 * softmax(x), divided by its own sum, and that sum lies between 1 / n and 1 (Cho and others, 2024).
 */
export function softmaxOf(x: Real): Real {
  const { length, range } = x;
  if (length === 1) return x.pow(0);
  if (x.wire.shape.isPlain) return plainSoftmaxOf(x);
  const width = range[1] - range[0];
  const doublings = width <= WIDEST_SOFTMAX ? 0 : Math.ceil(Math.log2(width / SCALED_SOFTMAX));
  const powers = x
    .sub(range[1])
    .mul(2 ** -doublings)
    .exp();
  const [least] = powers.range;
  // With the padding there are under 2n terms, so a share moves by at most (1 + 2n) errors over the sum, which is n least.
  let y = shares(powers, least / 64, (2.2 + 1.1 / length) / least, (doubled) => [doubled, doubled.sum()]);

  // The slope of y_i^2 / S is at most 2 (g + g^2), where g = y_i / S is at most (sqrt(n) + 1) / 2. The rest is for the margin.
  const ratio = (Math.sqrt(length) + 1) / 1.98;
  for (let left = doublings; left > 0; left--) {
    y = shares(y, 1 / (128 * length), 2.1 * (ratio + ratio ** 2), (doubled) => {
      const squares = doubled.square();
      return [squares, within(squares.sum(), (4 * 0.98) / length, 4 * 1.02)];
    });
  }
  return y;
}
