/** Secret randomness, all of it straight from the platform's CSPRNG. */
import { bytesOf } from '../support/arrays.ts';

/** The most that getRandomValues fills in one call. */
const CALL_BYTES = 65536;

export function fillRandom<View extends ArrayBufferView>(view: View): View {
  const bytes = bytesOf(view) as Uint8Array<ArrayBuffer>;
  for (let start = 0; start < bytes.length; start += CALL_BYTES) {
    crypto.getRandomValues(bytes.subarray(start, start + CALL_BYTES));
  }
  return view;
}

/** One uniform bit a byte. */
export function randomBits(count: number): Uint8Array {
  return fillRandom(new Uint8Array(count)).map((byte) => byte & 1);
}

/** Fills `noise` from TUniform: uniform on [-2^log, 2^log], with half the weight at both ends. log <= 30. */
export function fillNoise(noise: Int32Array, log: number): Int32Array {
  fillRandom(noise);
  // Of log + 2 random bits, two patterns round to each inner value and one to each end.
  for (let index = 0; index < noise.length; index++) {
    const bits = noise[index] >> (30 - log);
    noise[index] = (bits >> 1) + (bits & 1);
  }
  return noise;
}
