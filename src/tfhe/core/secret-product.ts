/** Exact products with a ring's secret, for making keys and encrypting. Plain JavaScript: secrets never go to a device. */
import { times } from '../../support/arrays.ts';
import { DEGREE } from './parameters.ts';
import { FREQUENCIES, radix2Twiddles } from './roots.ts';

/** An imaginary part lies this far after its real part. */
const IM = FREQUENCIES;

let sharedTwiddles: Float64Array | undefined;

/**
 * Transforms in place, two levels of `radix2Twiddles` at a time. Block b's twiddle is u. Its halves have v and i v,
 * and its quarters start at p, q, r and s.
 */
function forward(data: Float64Array, twiddles: Float64Array): void {
  for (let quarter = FREQUENCIES / 4, blocks = 1; quarter >= 1; quarter >>= 2, blocks <<= 2) {
    for (let start = 0, entry = 2 * blocks; start < FREQUENCIES; start += 4 * quarter, entry += 2) {
      const uCos = twiddles[entry];
      const uSin = twiddles[entry + 1];
      const vCos = twiddles[2 * entry];
      const vSin = twiddles[2 * entry + 1];
      for (
        let p = start, q = p + quarter, r = q + quarter, s = r + quarter;
        p < start + quarter;
        p++, q++, r++, s++
      ) {
        const rRe = data[r] * uCos - data[r + IM] * uSin;
        const rIm = data[r] * uSin + data[r + IM] * uCos;
        const sRe = data[s] * uCos - data[s + IM] * uSin;
        const sIm = data[s] * uSin + data[s + IM] * uCos;
        const lowRe = (data[q] + sRe) * vCos - (data[q + IM] + sIm) * vSin;
        const lowIm = (data[q] + sRe) * vSin + (data[q + IM] + sIm) * vCos;
        const highRe = (sRe - data[q]) * vSin + (sIm - data[q + IM]) * vCos;
        const highIm = (data[q] - sRe) * vCos + (sIm - data[q + IM]) * vSin;
        const pRe = data[p];
        const pIm = data[p + IM];
        data[p] = pRe + rRe + lowRe;
        data[p + IM] = pIm + rIm + lowIm;
        data[q] = pRe + rRe - lowRe;
        data[q + IM] = pIm + rIm - lowIm;
        data[r] = pRe - rRe + highRe;
        data[r + IM] = pIm - rIm + highIm;
        data[s] = pRe - rRe - highRe;
        data[s + IM] = pIm - rIm - highIm;
      }
    }
  }
}

/** FREQUENCIES times the inverse of `forward`. */
function backward(data: Float64Array, twiddles: Float64Array): void {
  for (let quarter = 1, blocks = FREQUENCIES / 4; blocks >= 1; quarter <<= 2, blocks >>= 2) {
    for (let start = 0, entry = 2 * blocks; start < FREQUENCIES; start += 4 * quarter, entry += 2) {
      const uCos = twiddles[entry];
      const uSin = twiddles[entry + 1];
      const vCos = twiddles[2 * entry];
      const vSin = twiddles[2 * entry + 1];
      for (
        let p = start, q = p + quarter, r = q + quarter, s = r + quarter;
        p < start + quarter;
        p++, q++, r++, s++
      ) {
        const lowRe = (data[p] - data[q]) * vCos + (data[p + IM] - data[q + IM]) * vSin;
        const lowIm = (data[p + IM] - data[q + IM]) * vCos - (data[p] - data[q]) * vSin;
        const highRe = (data[r + IM] - data[s + IM]) * vCos - (data[r] - data[s]) * vSin;
        const highIm = (data[s] - data[r]) * vCos + (data[s + IM] - data[r + IM]) * vSin;
        const pRe = data[p] + data[q];
        const pIm = data[p + IM] + data[q + IM];
        const rRe = data[r] + data[s];
        const rIm = data[r + IM] + data[s + IM];
        data[p] = pRe + rRe;
        data[p + IM] = pIm + rIm;
        data[q] = lowRe + highRe;
        data[q + IM] = lowIm + highIm;
        data[r] = (pRe - rRe) * uCos + (pIm - rIm) * uSin;
        data[r + IM] = (pIm - rIm) * uCos - (pRe - rRe) * uSin;
        data[s] = (lowRe - highRe) * uCos + (lowIm - highIm) * uSin;
        data[s + IM] = (lowIm - highIm) * uCos - (lowRe - highRe) * uSin;
      }
    }
  }
}

const polynomialsIn = (data: Float64Array): Float64Array[] =>
  times(data.length / DEGREE, (index) => data.subarray(index * DEGREE, (index + 1) * DEGREE));

export class SecretMultiplier {
  private readonly twiddles: Float64Array;
  private readonly spectra: Float64Array[];

  /** `secret` is up to four polynomials, with at most 4096 bits that can be set. */
  constructor(secret: Uint8Array) {
    sharedTwiddles ??= radix2Twiddles();
    this.twiddles = sharedTwiddles;
    this.spectra = polynomialsIn(new Float64Array(secret).map((bit) => bit / FREQUENCIES));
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
