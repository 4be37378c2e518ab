/**
 * The canonical embedding: between a real polynomial modulo X^2n + 1 and its n slots. Coefficients j and j + n are the
 * two parts of one complex number. Slot c is the value at the root's power 5^c, which is 1 modulo 4, so a twist and a
 * transform of size n give them all.
 *
 * In plain doubles, data could be chosen so that the roundings of all n terms add up in one slot. So each number is held
 * as high + low, scaled to at most 2. Before an operation, `high` is rounded to 24 bits after the point, which makes sums
 * and products of high parts exact. What is left is below 2^-21, so an operation errs by less than 2^-71. A slot depends
 * on 2n operations, and so is off by less than 2^-53 of the bound on the slots, for any data and n up to 2^16.
 */
import { remembered } from '../../support/caches.ts';
import { squareRoot } from '../../support/modular.ts';

/** Complex numbers, as their real and their imaginary parts. */
export interface Parts {
  readonly re: Float64Array;
  readonly im: Float64Array;
}

/** Real numbers, each the sum of two doubles. */
export interface Precise {
  readonly high: Float64Array;
  readonly low: Float64Array;
}

/** Adding this and taking it away again rounds to a multiple of 2^-24. */
const ROUNDER = 1.5 * 2 ** 28;

/** Roots are worked out as fixed-point bigints with this many bits after the point. */
const POINT = 110n;

interface Tables {
  /** For the angles pi j / 2n, with j below 2n: the high and low parts of the cosine, and then of the sine. */
  readonly roots: Float64Array;
  /** Where the transform leaves each slot. */
  readonly places: Uint32Array;
}

function rootsFor(size: number): Float64Array {
  const one = 1n << POINT;
  let [stepCos, stepSin] = [0n, one];
  for (let steps = 1; steps < size; steps *= 2) {
    stepCos = squareRoot((one + stepCos) << (POINT - 1n));
    stepSin = (stepSin << POINT) / (2n * stepCos);
  }
  const partsOf = (value: bigint): number[] => {
    const high = value >> (POINT - 24n);
    return [Number(high) / 2 ** 24, Number(value - (high << (POINT - 24n))) / 2 ** Number(POINT)];
  };
  const roots = new Float64Array(8 * size);
  // The angles up to pi / 4 give the others, by symmetry.
  for (let index = 0, [cos, sin] = [one, 0n]; 2 * index <= size; index++) {
    const [[c, cLow], [s, sLow]] = [partsOf(cos), partsOf(sin)];
    roots.set([c, cLow, s, sLow], 4 * index);
    roots.set([s, sLow, c, cLow], 4 * (size - index));
    roots.set([-s, -sLow, c, cLow], 4 * (size + index));
    if (index > 0) roots.set([-c, -cLow, s, sLow], 4 * (2 * size - index));
    [cos, sin] = [(cos * stepCos - sin * stepSin) >> POINT, (sin * stepCos + cos * stepSin) >> POINT];
  }
  return roots;
}

const tables = new Map<number, Tables>();

function tablesFor(size: number): Tables {
  return remembered(tables, size, () => {
    const reversed = new Uint32Array(size);
    for (let index = 1; index < size; index++)
      reversed[index] = (reversed[index >> 1] >> 1) | (index & 1 ? size >> 1 : 0);
    const places = new Uint32Array(size);
    for (let slot = 0, power = 1; slot < size; slot++, power = (5 * power) % (4 * size))
      places[slot] = reversed[power >> 2];
    return { roots: rootsFor(size), places };
  });
}

/** Moves what is below 2^-24 in a real number's high part to its low part. */
function split(work: Float64Array, at: number): void {
  const high = work[at] + work[at + 1] + ROUNDER - ROUNDER;
  work[at + 1] += work[at] - high;
  work[at] = high;
}

/**
 * `work` has four doubles for each complex number, laid out as a root's. This turns one by a root, or with -1 back. Its
 * high parts must be multiples of 2^-25, as `split` and `butterfly` leave them.
 */
function rotate(work: Float64Array, at: number, roots: Float64Array, root: number, direction: number): void {
  const re = work[at];
  const reLow = work[at + 1];
  const im = work[at + 2];
  const imLow = work[at + 3];
  const cos = roots[root];
  const cosLow = roots[root + 1];
  const sin = direction * roots[root + 2];
  const sinLow = direction * roots[root + 3];
  work[at] = re * cos - im * sin;
  work[at + 1] = re * cosLow - im * sinLow + (reLow * (cos + cosLow) - imLow * (sin + sinLow));
  work[at + 2] = re * sin + im * cos;
  work[at + 3] = re * sinLow + im * cosLow + (reLow * (sin + sinLow) + imLow * (cos + cosLow));
}

/** Replaces two real numbers by their sum and their difference, times 1 or 1/2. */
function butterfly(work: Float64Array, first: number, second: number, factor: number): void {
  const a = work[first] + work[first + 1] + ROUNDER - ROUNDER;
  const b = work[second] + work[second + 1] + ROUNDER - ROUNDER;
  const aLow = work[first] - a + work[first + 1];
  const bLow = work[second] - b + work[second + 1];
  work[first] = factor * (a + b);
  work[first + 1] = factor * (aLow + bLow);
  work[second] = factor * (a - b);
  work[second + 1] = factor * (aLow - bLow);
}

/** One stage of butterflies, `half` apart. Every value on the way is an average of slots, so none outgrows them. */
function runStage(work: Float64Array, roots: Float64Array, half: number, isInverse: boolean): void {
  const [stride, factor] = [(2 * work.length) / half, isInverse ? 0.5 : 1];
  for (let start = 0; start < work.length; start += 8 * half) {
    for (let first = start, root = 0; first < start + 4 * half; first += 4, root += stride) {
      const second = first + 4 * half;
      if (isInverse) rotate(work, second, roots, root, -1);
      butterfly(work, first, second, factor);
      butterfly(work, first + 2, second + 2, factor);
      if (!isInverse) rotate(work, second, roots, root, 1);
    }
  }
}

/** Dividing by a power of two is exact. */
const powerAbove = (bound: number): number => 2 ** Math.max(-500, Math.ceil(Math.log2(bound)));

/** Slots that pass `bound` come out only as well as doubles would give them. */
export function toSlots({ high, low }: Pick<Precise, 'high'> & Partial<Precise>, bound: number): Parts {
  const [size, unit] = [high.length / 2, powerAbove(bound)];
  const { roots, places } = tablesFor(size);
  const work = new Float64Array(4 * size);
  for (let index = 0; index < size; index++) {
    work[4 * index] = high[index] / unit;
    work[4 * index + 2] = high[size + index] / unit;
    if (low) {
      work[4 * index + 1] = low[index] / unit;
      work[4 * index + 3] = low[size + index] / unit;
    }
    split(work, 4 * index);
    split(work, 4 * index + 2);
    rotate(work, 4 * index, roots, 4 * index, 1);
  }
  for (let half = size / 2; half >= 1; half /= 2) runStage(work, roots, half, false);
  const slots = { re: new Float64Array(size), im: new Float64Array(size) };
  for (let slot = 0; slot < size; slot++) {
    const at = 4 * places[slot];
    slots.re[slot] = unit * (work[at] + work[at + 1]);
    slots.im[slot] = unit * (work[at + 2] + work[at + 3]);
  }
  return slots;
}

/** The coefficients for the slots times `factor`. Without `im`, the slots are real. */
export function fromSlots(re: ArrayLike<number>, im: ArrayLike<number> | undefined, factor: number): Precise {
  const size = re.length;
  const { roots, places } = tablesFor(size);
  let largest = 0;
  for (let slot = 0; slot < size; slot++)
    largest = Math.max(largest, Math.abs(re[slot]), Math.abs(im?.[slot] ?? 0));
  const unit = powerAbove(largest * factor);
  const work = new Float64Array(4 * size);
  for (let slot = 0; slot < size; slot++) {
    work[4 * places[slot]] = (re[slot] * factor) / unit;
    if (im) work[4 * places[slot] + 2] = (im[slot] * factor) / unit;
  }
  for (let at = 0; at < work.length; at += 2) split(work, at);
  for (let half = 1; half < size; half *= 2) runStage(work, roots, half, true);
  const [high, low] = [new Float64Array(2 * size), new Float64Array(2 * size)];
  for (let index = 0; index < size; index++) {
    rotate(work, 4 * index, roots, 4 * index, -1);
    high[index] = unit * work[4 * index];
    low[index] = unit * work[4 * index + 1];
    high[size + index] = unit * work[4 * index + 2];
    low[size + index] = unit * work[4 * index + 3];
  }
  return { high, low };
}
