/** Exact products with the ring's secret, for key generation. Plain JavaScript: secrets never go to a device. */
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

export class SecretMultiplier {
  private readonly twiddles = radix2Twiddles();
  private readonly spectrum: Float64Array;

  constructor(secret: Uint8Array) {
    this.spectrum = Float64Array.from(secret, (bit) => bit / FREQUENCIES);
    forward(this.spectrum, this.twiddles);
  }

  /**
   * Multiplies a polynomial of signed 32-bit integers by the secret, in place. Results are below 2^42 and the
   * transforms' error is below 2^-6, so rounding makes them exact.
   */
  multiply(data: Float64Array): void {
    const { spectrum } = this;
    forward(data, this.twiddles);
    for (let re = 0, im = FREQUENCIES; re < FREQUENCIES; re++, im++) {
      const product = data[re] * spectrum[re] - data[im] * spectrum[im];
      data[im] = data[re] * spectrum[im] + data[im] * spectrum[re];
      data[re] = product;
    }
    backward(data, this.twiddles);
    for (let index = 0; index < data.length; index++) data[index] = Math.floor(data[index] + 0.5);
  }

  wipe(): void {
    this.spectrum.fill(0);
  }
}
