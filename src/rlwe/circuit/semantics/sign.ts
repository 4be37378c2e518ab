/**
 * The sign function as a composition of minimax polynomials (Lee, Lee, No and Kim, 2022). Each stage is the odd polynomial
 * nearest to 1 on [low, 1], and gives the next a higher `low`. Each also leaves a margin, so that an error below it is
 * absorbed, and not passed on.
 */
import { times } from '../../../support/arrays.ts';
import { evaluateFit, slopesOf } from './chebyshev.ts';
import { crossingOf } from './polynomial-range.ts';

export interface SignStage {
  /** Of Chebyshev polynomials. */
  readonly coefficients: readonly number[];
  /** The most that its result may be off by, for the next stage's sake. The last has none. */
  readonly margin: number;
  /** The least result for an operand outside the gap. */
  readonly least: number;
}

export interface SignChain {
  readonly stages: readonly SignStage[];
  /** Outside the gap, the result is within this of the sign. Inside, it is no further outside [-1, 1]. */
  readonly error: number;
}

/** The first stage takes operands up to this, so that a range of [-1, 1] needs no scaling to leave room for errors. */
export const FIRST_REACH = 1 + 2 ** -9;

/** Degree 15 multiplies a small gap by 11 in four levels and eight products. The last two stages may have any of these. */
const MAIN_DEGREE = 15;
const LAST_DEGREES = [3, 7, 15, 31];
/** No two stages close a gap that is narrower than this. */
const NARROWEST_LAST_GAP = 2 ** -11;
const MARGIN_SHARE = 1 / 64;
const REMEZ_ROUNDS = 6;
/** Of Clenshaw's recurrence at these degrees. */
const ROUNDING = 2 ** -46;

export const seriesAt = (coefficients: readonly number[], x: number): number =>
  evaluateFit({ interval: [-1, 1], coefficients }, x);

/** Gaussian elimination with partial pivoting. Each row ends in its right-hand side. */
function solve(rows: number[][]): number[] {
  for (let column = 0; column < rows.length; column++) {
    let best = column;
    for (let row = column + 1; row < rows.length; row++)
      if (Math.abs(rows[row][column]) > Math.abs(rows[best][column])) best = row;
    [rows[column], rows[best]] = [rows[best], rows[column]];
    const pivot = rows[column];
    for (const row of rows.slice(column + 1)) {
      const factor = row[column] / pivot[column];
      for (let place = column; place < row.length; place++) row[place] -= factor * pivot[place];
    }
  }
  const solution = Array<number>(rows.length).fill(0);
  for (let index = rows.length - 1; index >= 0; index--) {
    const known = solution.reduce((sum, value, place) => sum + value * rows[index][place], 0);
    solution[index] = (rows[index][rows.length] - known) / rows[index][index];
  }
  return solution;
}

/** The odd polynomial that misses 1 by the same amount at each of these places, on alternate sides. */
function levelledAt(places: readonly number[]): number[] {
  const count = places.length - 1;
  const rows = places.map((x, index) => {
    // T(k + 2) = 2 T(2) T(k) - T(k - 2), and T(-1) = T(1).
    const odd = [x, x];
    while (odd.length <= count) odd.push(2 * (2 * x * x - 1) * odd[odd.length - 1] - odd[odd.length - 2]);
    return [...odd.slice(1), index % 2 ? -1 : 1, 1];
  });
  return solve(rows)
    .slice(0, count)
    .flatMap((coefficient) => [0, coefficient]);
}

export interface Minimax {
  readonly coefficients: readonly number[];
  readonly least: number;
  readonly most: number;
}

/**
 * By Remez's exchange. An odd polynomial of degree 2h - 1 turns at most h - 1 times above zero. So if that many turns are
 * found, the extremes are the true ones, and it rises all the way from 0 to `low`. Undefined if rounding hides a turn.
 */
export function minimax(degree: number, low: number, high: number): Minimax | undefined {
  const count = (degree + 1) / 2;
  const spaced = (gaps: number): number[] =>
    times(gaps + 1, (index) =>
      Math.sqrt(low ** 2 + (high ** 2 - low ** 2) * Math.sin((Math.PI * index) / (2 * gaps)) ** 2),
    );
  const grid = spaced(8 * count);
  let [places, coefficients] = [spaced(count), [0]];
  for (let round = 0; round < REMEZ_ROUNDS; round++) {
    coefficients = levelledAt(places);
    const slopes = slopesOf(coefficients);
    const isRising = (x: number): boolean => seriesAt(slopes, x) > 0;
    const rises = grid.map(isRising);
    const turns = grid
      .slice(1)
      .flatMap((end, index) =>
        rises[index] === rises[index + 1] ? [] : [crossingOf(isRising, grid[index], end)],
      );
    if (turns.length !== count - 1) return undefined;
    places = [low, ...turns, high];
  }
  const values = places.map((x) => seriesAt(coefficients, x));
  const [least, most] = [Math.min(...values) - ROUNDING, Math.max(...values) + ROUNDING];
  return least > 0 ? { coefficients, least, most } : undefined;
}

/** Stages that end within [-1, 1], with the gap that they leave to the next. */
interface Prefix {
  readonly stages: readonly SignStage[];
  readonly low: number;
}

const nextMinimax = ({ stages, low }: Prefix, degree: number): Minimax | undefined =>
  minimax(degree, low, stages.length === 0 ? FIRST_REACH : 1);

function extended({ stages }: Prefix, { coefficients, least, most }: Minimax): Prefix {
  const margin = (MARGIN_SHARE * Math.min(least, most - least)) / most;
  const scale = (1 - margin) / most;
  const stage = { coefficients: coefficients.map((value) => scale * value), margin, least: scale * least };
  return { stages: [...stages, stage], low: stage.least - margin };
}

function finished({ stages }: Prefix, { coefficients, least, most }: Minimax): SignChain {
  return { stages: [...stages, { coefficients, least, margin: 0 }], error: Math.max(1 - least, most - 1) };
}

/** Levels first, and then about the number of products. */
const costOf = ({ stages }: Pick<SignChain, 'stages'>): number =>
  stages.reduce((sum, { coefficients: { length } }) => sum + 1000 * Math.log2(length) + length, 0);

/** The cheapest chain within `allowed` for operands from `gap` up, or else the most exact. */
export function signChain(gap: number, allowed: number): SignChain {
  let best: SignChain = { stages: [], error: Infinity };
  const consider = (chain: SignChain): void => {
    const isBetter =
      best.error <= allowed
        ? chain.error <= allowed && costOf(chain) < costOf(best)
        : chain.error < best.error;
    if (isBetter) best = chain;
  };
  const finish = (prefix: Prefix, stagesLeft: number): void => {
    for (const degree of LAST_DEGREES) {
      const stage = nextMinimax(prefix, degree);
      if (!stage) return;
      const chain = finished(prefix, stage);
      consider(chain);
      if (chain.error <= allowed) return;
      if (stagesLeft > 1) finish(extended(prefix, stage), stagesLeft - 1);
    }
  };
  for (
    let prefix: Prefix = { stages: [], low: gap };
    best.error > allowed || costOf(prefix) < costOf(best);
  ) {
    if (prefix.low >= NARROWEST_LAST_GAP) finish(prefix, 2);
    const stage = nextMinimax(prefix, MAIN_DEGREE);
    if (!stage) break;
    prefix = extended(prefix, stage);
  }
  return best;
}

/** The least result for any operand from x up, when each stage's result is off by its whole margin. It rises with x. */
function leastFrom({ stages, error }: SignChain, x: number, gap: number): number {
  let [value, low] = [x, gap];
  for (const { coefficients, least, margin } of stages) {
    if (value < -low) return -1 - error;
    value = (value < low ? Math.min(least, seriesAt(coefficients, value)) : least) - margin;
    low = least - margin;
  }
  return value;
}

const GAP_CELLS = 128;

/** A chain s for which x s(x) is near |x|, and how near. In the gap the sign is poor, but x is small. */
export function absoluteChain(allowed: number): { chain: SignChain; error: number } {
  for (let gap = Math.min(0.5, 4 * allowed * Math.log(2 / allowed)); ; gap *= 0.8) {
    const chain = signChain(gap, allowed / FIRST_REACH);
    const cell = gap / GAP_CELLS;
    const inGap = times(GAP_CELLS, (index) => cell * (index + 1) * (1 - leastFrom(chain, cell * index, gap)));
    const error = Math.max(FIRST_REACH * chain.error, ...inGap);
    if (error <= allowed || gap < allowed / 2) return { chain, error };
  }
}
