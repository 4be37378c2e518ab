/**
 * Looks for places where a function leaves its polynomial, between the nodes that the polynomial was made from. No
 * sampling can be sure, so it looks where narrow features are likely:
 *
 * - on a fine grid of round numbers, and ever closer wherever neighbouring values there disagree;
 * - at the numbers that people write, at every scale;
 * - at every distance from 0, from -1 and 1, from the ends, and from any place where the function is not finite.
 */
import { times } from '../../../support/arrays.ts';

type Bounds = readonly [number, number];

export interface Claim {
  readonly interval: Bounds;
  /** The function's largest absolute value at the nodes. */
  readonly magnitude: number;
  /** How far the polynomial is said to be from the function. */
  readonly error: number;
  polynomial(x: number): number;
}

/** A place where the function is further from its polynomial than was claimed. */
export interface Miss {
  readonly x: number;
  readonly value: number;
  readonly distance: number;
}

/** The grid has at most this many steps, and at least half as many. */
const GRID_STEPS = 2 ** 17;
/** How many of the grid's roughest places are looked into, and how many times a look may narrow to a quarter. */
const MAX_ZOOMS = 32;
const MAX_ZOOM_DEPTH = 32;
/** A feature's top need not be where it is roughest, so this many steps are checked on each side: a gap between nodes. */
const NEIGHBOURS = 26;
const MAX_SITES = 36;

/** Shares of the magnitude: the rounding that any value may have, and that of one term of a difference. */
const ROUNDING = 2 ** -46;
const TERM_ROUNDING = 2 ** -48;
/** A formula that gives 0 / 0 may have scaled x first, as sin(x / 1000) does. This much scaling is allowed for. */
const LARGEST_UNIT = 2 ** 12;
/** Rounding divided by a distance looks like a pole. One whose residue is below this share is not looked into. */
const LEAST_RESIDUE = 2 ** -40;

/**
 * A place near which a formula may cancel, as (1 - cos x) / x^2 does near 0. Its rounding then grows as
 * (unit / distance)^order, and says nothing of the function that is meant.
 */
interface Site {
  readonly at: number;
  readonly unit: number;
  readonly order: 1 | 2;
}

/** The double nearest to digits * 10^exponent, as long as both factors are exact. */
const decimal = (digits: number, exponent: number): number =>
  exponent < 0 ? digits / 10 ** -exponent : digits * 10 ** exponent;

/** The multiples of a step that divides a power of ten. */
function gridOf([from, to]: Bounds): Float64Array {
  const least = (to - from) / GRID_STEPS;
  const exponent = Math.floor(Math.log10(least));
  const digits = [1, 2, 2.5, 5].find((each) => decimal(each, exponent) >= least) ?? 10;
  const step = decimal(digits, exponent);
  const first = Math.ceil(from / step);
  return new Float64Array(Math.floor((to - from) / step)).map((_, index) =>
    Math.max(from, Math.min(to, decimal((first + index) * digits, exponent))),
  );
}

/** Numbers of two digits and powers of two, from `least` up, and small integers, twelfths and multiples of pi / 2. */
function writtenNumbers([from, to]: Bounds, least: number): number[] {
  const most = Math.max(-from, to);
  const sizes = [
    ...times(1000, (index) => index + 1),
    ...times(120, (index) => (index + 1) / 12),
    ...times(16, (index) => ((index + 1) * Math.PI) / 2),
  ];
  for (let exponent = Math.floor(Math.log10(least)); decimal(10, exponent) <= most; exponent++)
    sizes.push(...times(90, (index) => decimal(10 + index, exponent)));
  for (let power = 2 ** Math.ceil(Math.log2(least)); power <= most; power *= 2) sizes.push(power);
  return sizes.flatMap((size) => [size, -size]).filter((x) => from <= x && x <= to);
}

/** The local peaks of the fourth difference, the highest first. A smooth function's is next to nothing. */
function roughest(values: Float64Array, floor: number): { index: number; roughness: number }[] {
  const differences = values.map((value, index) => {
    const outer = values[index - 2] + values[index + 2];
    return Math.abs(outer - 4 * (values[index - 1] + values[index + 1]) + 6 * value) || 0;
  });
  const peaks: { index: number; roughness: number }[] = [];
  for (let index = 2; index < values.length - 2; index++) {
    const roughness = differences[index];
    const isPeak = roughness > differences[index - 1] && roughness >= differences[index + 1];
    if (isPeak && roughness > floor && roughness < Infinity) peaks.push({ index, roughness });
  }
  return peaks.sort((a, b) => b.roughness - a.roughness).slice(0, MAX_ZOOMS);
}

class Search {
  readonly misses: Miss[] = [];
  private readonly sites: Site[] = [];
  private readonly width: number;
  /** The size of the constants in a formula, as far as it can be guessed. */
  private readonly unit: number;

  constructor(
    private readonly compute: (x: number) => number,
    private readonly claim: Claim,
  ) {
    this.width = claim.interval[1] - claim.interval[0];
    this.unit = Math.min(1, this.width);
  }

  run(): void {
    const { compute, claim, unit } = this;
    const { interval, magnitude } = claim;
    for (const x of new Set([0, -1, 1, ...interval])) if (this.covers(x)) this.addSite(x, compute(x));
    for (const x of writtenNumbers(interval, 2 ** -40 * unit)) this.visit(x, compute(x));

    const grid = gridOf(interval);
    const values = grid.map((x) => compute(x));
    for (let index = 0; index < grid.length; index++)
      if (!Number.isFinite(values[index])) this.visit(grid[index], values[index]);
    for (const site of this.sites) this.approach(site);

    for (const { index, roughness } of roughest(values, ROUNDING * magnitude)) {
      const x = grid[index];
      const last = Math.min(grid.length - 1, index + NEIGHBOURS);
      for (let near = Math.max(0, index - NEIGHBOURS); near <= last; near++)
        this.look(grid[near], values[near]);
      const residue = (roughness * this.width) / grid.length;
      if (residue > LEAST_RESIDUE * magnitude * Math.max(Math.abs(x), unit))
        this.zoom(grid[index - 2], grid[index + 2]);
    }
  }

  private covers(x: number): boolean {
    return this.claim.interval[0] <= x && x <= this.claim.interval[1];
  }

  /** NaN is what 0 / 0 gives, so it surely cancels. An infinity may be a rounded 0 over an exact one, or a true pole. */
  private addSite(at: number, value: number): void {
    if (Number.isNaN(value)) this.sites.push({ at, unit: Math.min(this.width, LARGEST_UNIT), order: 2 });
    else if (Number.isFinite(value)) this.sites.push({ at, unit: this.unit, order: 2 });
    else this.sites.push({ at, unit: Math.max(Math.abs(at), this.unit), order: 1 });
    this.look(at, value);
  }

  /** A place where the function is not finite is judged by the values around it. */
  private visit(x: number, value: number): void {
    const isSite = !Number.isFinite(value) && this.sites.length < MAX_SITES && !this.isExcused(x);
    if (isSite) this.addSite(x, value);
    else this.look(x, value);
  }

  /** How much of a distance at x may be the function's own rounding. */
  private roundingAt(x: number): number {
    const isSite = this.sites.some(({ at }) => at === x);
    const growth = (sum: number, { at, unit, order }: Site): number =>
      sum + (unit / Math.abs(x - at)) ** order;
    return (
      this.claim.magnitude * (ROUNDING + (isSite ? 0 : TERM_ROUNDING * this.sites.reduce(growth, 0))) || 0
    );
  }

  /** Whether a value that is not finite is to be expected here: at a site, or so near one that no digit is left. */
  private isExcused(x: number): boolean {
    return this.sites.some(({ at }) => at === x) || this.roundingAt(x) > this.claim.magnitude;
  }

  /** Notes a miss at x, and gives the function less the polynomial. Where there is no value, nothing is missed. */
  private look(x: number, value = this.compute(x)): number {
    if (!Number.isFinite(value) && this.isExcused(x)) return Number.NaN;
    const difference = value - this.claim.polynomial(x);
    const distance = Math.abs(difference);
    if (distance > this.claim.error && distance > this.claim.error + this.roundingAt(x))
      this.misses.push({ x, value, distance });
    return difference;
  }

  /** From both sides, in steps of half an octave, down to the spacing of doubles. */
  private approach({ at }: Site): void {
    const least = Number.EPSILON * Math.max(Math.abs(at), this.unit);
    for (let distance = this.width / 2; distance >= least; distance *= Math.SQRT1_2) {
      for (const x of [at - distance, at + distance]) if (this.covers(x)) this.look(x);
    }
  }

  /** Narrows in on the sharpest bend of the difference, until that has flattened out. A step or a pole never does. */
  private zoom(from: number, to: number): void {
    let [left, right, sharpest] = [from, to, 0];
    for (let depth = 0; depth < MAX_ZOOM_DEPTH; depth++) {
      const points = times(9, (index) => Math.min(right, left + ((right - left) * index) / 8));
      const differences = points.map((x) => this.look(x));
      const bends = times(7, (index) => {
        const [before, at, after] = differences.slice(index);
        return Math.abs(before - 2 * at + after) || 0;
      });
      const bend = Math.max(...bends);
      sharpest = Math.max(sharpest, bend);
      if (bend <= sharpest / 256 || bend === Infinity) return;
      const index = bends.indexOf(bend);
      [left, right] = [points[index], points[index + 2]];
    }
  }
}

/** The places found that refute a claim. `compute` gives NaN where the function has no value. */
export function findMisses(compute: (x: number) => number, claim: Claim): Miss[] {
  const [from, to] = claim.interval;
  // A shorter interval is a point, or has no grid in doubles.
  if (to - from < 2 ** -900) return [];
  const search = new Search(compute, claim);
  search.run();
  return search.misses;
}
