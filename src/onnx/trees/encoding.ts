/**
 * How a client writes an input for exact comparisons. Nothing here depends on a threshold.
 *
 * A float32 becomes a key: a 32-bit integer in the same order. For a few features on TFHE, the key is cut into chunks, and the
 * client sends each chunk's order against every value that it could have. The server picks those of its thresholds, which
 * spares it a bootstrap for each digit.
 */
import type { SchemeName } from '../engine.ts';

const ZERO_KEY = 2 ** 31;
const FLOAT = new Float32Array(1);
const BITS = new Uint32Array(FLOAT.buffer);

/** Both zeros have one key, and neighbouring floats have neighbouring keys. */
export function keyOf(value: number): number {
  FLOAT[0] = Math.abs(value);
  return value < 0 ? ZERO_KEY - BITS[0] : ZERO_KEY + BITS[0];
}

export function floatOf(key: number): number {
  BITS[0] = Math.abs(key - ZERO_KEY);
  return key < ZERO_KEY ? -FLOAT[0] : FLOAT[0];
}

/** The bits of each chunk, from the lowest. With none, keys are sent as they are. */
export type Chunks = readonly number[];

/** Five chunks take a comparison two bootstraps and a feature 448 blocks; seven take three and 176; none take up to 11 and 16. */
export function chunksFor(scheme: SchemeName, features: number): Chunks {
  if (scheme !== 'tfhe' || features > 512) return [];
  return features > 32 ? [5, 5, 5, 5, 4, 4, 4] : [7, 7, 6, 6, 6];
}

export const blocksOf = (chunks: Chunks): number => chunks.reduce((sum, bits) => sum + 2 ** bits, 0);

/** Each chunk's value, and where its orders start among a feature's blocks. */
export function cut(key: number, chunks: Chunks): { value: number; start: number }[] {
  let [shift, end] = [0, 0];
  return chunks.map((bits) => {
    const chunk = { value: (key >>> shift) & (2 ** bits - 1), start: end };
    shift += bits;
    end += 2 ** bits;
    return chunk;
  });
}

/** Against each value: 0 if the chunk is less, 1 if equal and 2 if greater. The lowest chunk has just 1 for not less. */
export function ordersOf(keys: Uint32Array, chunks: Chunks): Uint8Array {
  const width = blocksOf(chunks);
  const orders = new Uint8Array(keys.length * width);
  for (const [feature, key] of keys.entries()) {
    for (const [index, { value, start }] of cut(key, chunks).entries()) {
      const first = feature * width + start;
      orders.fill(index === 0 ? 1 : 2, first, first + value)[first + value] = 1;
    }
  }
  return orders;
}

export const NORMS = ['L1', 'L2', 'MAX'] as const;
export type Norm = (typeof NORMS)[number];

/** ONNX's Normalizer, with the very roundings of onnxruntime. */
export function normalise(input: Float32Array, norm: Norm | undefined): Float32Array {
  if (!norm) return input;
  const { fround, abs, max, sign, sqrt } = Math;
  const terms = norm === 'L2' ? input.map((value) => value * value) : input;
  const total =
    norm === 'MAX'
      ? terms.reduce((a, b) => max(a, b))
      : terms.reduce((sum, term) => fround(sum + abs(term)), 0);
  if (total === 0) return input;
  return terms.map((term, index) =>
    norm === 'L2' ? sign(input[index]) * sqrt(fround(term / total)) : term / total,
  );
}
