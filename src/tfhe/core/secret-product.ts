/** Exact products with a ring's secret, for making keys and encrypting. Plain JavaScript: secrets never go to a device. */
import { times } from '../../support/arrays.ts';
import { DEGREE } from './parameters.ts';
import { FREQUENCIES, radix2Twiddles } from './roots.ts';

/** Transforms in place. The first half of `data` holds the real parts and the second the imaginary parts. */
function forward(data: Float64Array, twiddles: Float64Array): void {
  for (let half = FREQUENCIES / 2, entry = 2; half >= 1; half >>= 1) {
    for (let start = 0; start < FREQUENCIES; start += 2 * half, entry += 2) {
      const cos = twiddles[entry];
      const sin = twiddles[entry + 1];
      for (let low = start, high = start + half; low < start + half; low++, high++) {
        const re = data[high] * cos - data[high + FREQUENCIES] * sin;
        const im = data[high] * sin + data[high + FREQUENCIES] * cos;
        data[high] = data[low] - re;
        data[low] += re;
        data[high + FREQUENCIES] = data[low + FREQUENCIES] - im;
        data[low + FREQUENCIES] += im;
      }
    }
  }
}

/** FREQUENCIES times the inverse of `forward`. */
function backward(data: Float64Array, twiddles: Float64Array): void {
  for (let half = 1; half < FREQUENCIES; half <<= 1) {
    for (
      let start = 0, entry = (FREQUENCIES / half) | 0;
      start < FREQUENCIES;
      start += 2 * half, entry += 2
    ) {
      const cos = twiddles[entry];
      const sin = twiddles[entry + 1];
      for (let low = start, high = start + half; low < start + half; low++, high++) {
        const re = data[low] - data[high];
        const im = data[low + FREQUENCIES] - data[high + FREQUENCIES];
        data[low] += data[high];
        data[low + FREQUENCIES] += data[high + FREQUENCIES];
        data[high] = re * cos + im * sin;
        data[high + FREQUENCIES] = im * cos - re * sin;
      }
    }
  }
}

const polynomialsIn = (data: Float64Array): Float64Array[] =>
  times(data.length / DEGREE, (index) => data.subarray(index * DEGREE, (index + 1) * DEGREE));

export class SecretMultiplier {
  private readonly twiddles = radix2Twiddles();
  private readonly spectra: Float64Array[];

  /** `secret` is up to four polynomials, with at most 4096 bits that can be set. */
  constructor(secret: Uint8Array) {
    this.spectra = polynomialsIn(Float64Array.from(secret).map((bit) => bit / FREQUENCIES));
    for (const spectrum of this.spectra) forward(spectrum, this.twiddles);
  }

  /**
   * Takes a polynomial of signed 32-bit integers for each of the secret's, and leaves the sum of their products in
   * the first. Results are below 2^43 and the transforms' error is below 2^-5, so rounding makes them exact.
   */
  multiply(data: Float64Array): void {
    const polynomials = polynomialsIn(data);
    const [sum] = polynomials;
    for (const [place, factor] of polynomials.entries()) {
      const spectrum = this.spectra[place];
      forward(factor, this.twiddles);
      for (let re = 0, im = FREQUENCIES; re < FREQUENCIES; re++, im++) {
        const product = factor[re] * spectrum[re] - factor[im] * spectrum[im];
        factor[im] = factor[re] * spectrum[im] + factor[im] * spectrum[re];
        factor[re] = product;
      }
      if (place > 0) for (let index = 0; index < DEGREE; index++) sum[index] += factor[index];
    }
    backward(sum, this.twiddles);
    for (let index = 0; index < DEGREE; index++) sum[index] = Math.floor(sum[index] + 0.5);
  }

  wipe(): void {
    for (const spectrum of this.spectra) spectrum.fill(0);
  }
}
