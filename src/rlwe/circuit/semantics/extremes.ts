/**
 * The range of a function that is known at some nodes. A peak seldom falls on a node, and later steps trust the range,
 * so the function itself is followed to the top of each peak that could be the highest.
 */

/** Each step keeps two thirds of an interval, so this many leave 2^-58 of it. */
const CLIMBING_STEPS = 100;
/** A polynomial of the highest degree has fewer peaks, so a function with more cannot be fitted anyway. */
const MAX_PEAKS = 1024;
/** A rise below this share of a value is its rounding. */
const ROUNDING = 2 ** -50;

/**
 * The top of a peak is often a round number, which the function's own rounding passes: x^2 - 0.2 x + 0.01 dips to -2e-18.
 * A later square root would be refused for that, so the round number is taken.
 */
function rounded(top: number, magnitude: number): number {
  const isNear = (round: number): boolean => Math.abs(top - round) <= 4 * ROUNDING * magnitude;
  return [0, Number(top.toPrecision(10))].find(isNear) ?? top;
}

/** The highest value met in a ternary search. Where there is no number, there is no peak. */
function climb(height: (x: number) => number, from: number, to: number): number {
  let [left, right, top] = [from, to, -Infinity];
  for (let step = 0; step < CLIMBING_STEPS; step++) {
    const thirds = [left + (right - left) / 3, right - (right - left) / 3];
    const [a, b] = thirds.map(height).map((value) => (Number.isFinite(value) ? value : -Infinity));
    top = Math.max(top, a, b);
    if (a < b) left = thirds[0];
    else right = thirds[1];
  }
  return top;
}

function highest(
  height: (x: number) => number,
  points: readonly number[],
  heights: readonly number[],
): number {
  // A concave peak passes its best node by at most that node's rise over a neighbour, times the ratio of two gaps, which
  // for Chebyshev nodes is at most 3. Holding it to that keeps out the rounding of a formula such as (1 - cos x) / x^2.
  const peaks = heights.flatMap((value, index) => {
    const sides = [Math.max(index - 1, 0), Math.min(index + 1, heights.length - 1)];
    const rises = sides.map((side) => value - heights[side]);
    // An end has one neighbour, which shows nothing of the bend. The rise of the next gap does.
    const inner = index === 0 ? 2 : heights.length - 3;
    const rise = Math.max(...rises, sides.includes(index) ? Math.abs(value - heights[inner]) : 0);
    const isPeak = Math.min(...rises) >= 0 && rise > ROUNDING * Math.abs(value);
    return isPeak ? [{ sides, ceiling: value + 3 * rise }] : [];
  });
  const magnitude = heights.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  let top = heights.reduce((a, b) => Math.max(a, b));
  for (const { sides, ceiling } of peaks.sort((a, b) => b.ceiling - a.ceiling).slice(0, MAX_PEAKS)) {
    if (ceiling <= top) break;
    const found = Math.min(ceiling, climb(height, points[sides[0]], points[sides[1]]));
    top = Math.max(top, rounded(found, magnitude));
  }
  return top;
}

/** `points` are in order, rising or falling, and `values` are the function's there. */
export function rangeBetween(
  compute: (x: number) => number,
  points: readonly number[],
  values: readonly number[],
): [low: number, high: number] {
  const extreme = (sign: number): number =>
    sign *
    highest(
      (x) => sign * compute(x),
      points,
      values.map((value) => sign * value),
    );
  // Adding zero turns -0 into 0.
  return [extreme(-1) + 0, extreme(1) + 0];
}
