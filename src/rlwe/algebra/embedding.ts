/**
 * Between a real polynomial modulo X^2n + 1 and its n slots, in doubles. Coefficients j and j + n are the two parts of
 * one complex number. Slot c is the value at the root's power 5^c, which is 1 modulo 4, so a twist and a transform of
 * size n give them all.
 */

/** Complex numbers, as their real and their imaginary parts. */
export interface Parts {
  readonly re: Float64Array;
  readonly im: Float64Array;
}

interface Tables {
  /** Of the angles pi j / 2n, for j below 2n. */
  readonly cos: Float64Array;
  readonly sin: Float64Array;
  /** Where the transform leaves each slot. */
  readonly places: Uint32Array;
}

const tables = new Map<number, Tables>();

function tablesFor(size: number): Tables {
  let known = tables.get(size);
  if (!known) {
    const angles = Float64Array.from({ length: 2 * size }, (_, index) => (Math.PI * index) / (2 * size));
    const reversed = new Uint32Array(size);
    for (let index = 1; index < size; index++)
      reversed[index] = (reversed[index >> 1] >> 1) | (index & 1 ? size >> 1 : 0);
    const places = new Uint32Array(size);
    for (let slot = 0, power = 1; slot < size; slot++, power = (5 * power) % (4 * size))
      places[slot] = reversed[power >> 2];
    known = { cos: angles.map(Math.cos), sin: angles.map(Math.sin), places };
    tables.set(size, known);
  }
  return known;
}

function rotate({ re, im }: Parts, index: number, cos: number, sin: number): void {
  const real = re[index];
  re[index] = real * cos - im[index] * sin;
  im[index] = real * sin + im[index] * cos;
}

/** One stage of butterflies, `half` apart. The inverse stage gives twice what it should. */
function runStage(parts: Parts, { cos, sin }: Tables, half: number, isInverse: boolean): void {
  const { re, im } = parts;
  const stride = (2 * re.length) / half;
  for (let start = 0; start < re.length; start += 2 * half) {
    for (let low = start, angle = 0; low < start + half; low++, angle += stride) {
      const high = low + half;
      if (isInverse) rotate(parts, high, cos[angle], -sin[angle]);
      const real = re[high];
      const imaginary = im[high];
      re[high] = re[low] - real;
      im[high] = im[low] - imaginary;
      re[low] += real;
      im[low] += imaginary;
      if (!isInverse) rotate(parts, high, cos[angle], sin[angle]);
    }
  }
}

/** Uses `coefficients` as its working space. */
export function toSlots(coefficients: Float64Array): Parts {
  const size = coefficients.length / 2;
  const known = tablesFor(size);
  const parts = { re: coefficients.subarray(0, size), im: coefficients.subarray(size) };
  for (let index = 0; index < size; index++) rotate(parts, index, known.cos[index], known.sin[index]);
  for (let half = size / 2; half >= 1; half /= 2) runStage(parts, known, half, false);
  const slots = { re: new Float64Array(size), im: new Float64Array(size) };
  for (let slot = 0; slot < size; slot++) {
    slots.re[slot] = parts.re[known.places[slot]];
    slots.im[slot] = parts.im[known.places[slot]];
  }
  return slots;
}

/** Without `im`, the slots are real. */
export function fromSlots(re: ArrayLike<number>, im?: ArrayLike<number>): Float64Array {
  const size = re.length;
  const known = tablesFor(size);
  const coefficients = new Float64Array(2 * size);
  const parts = { re: coefficients.subarray(0, size), im: coefficients.subarray(size) };
  for (let slot = 0; slot < size; slot++) {
    parts.re[known.places[slot]] = re[slot] / size;
    if (im) parts.im[known.places[slot]] = im[slot] / size;
  }
  for (let half = 1; half < size; half *= 2) runStage(parts, known, half, true);
  for (let index = 0; index < size; index++) rotate(parts, index, known.cos[index], -known.sin[index]);
  return coefficients;
}
