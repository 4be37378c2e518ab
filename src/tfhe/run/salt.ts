/**
 * A bootstrap is deterministic, so two with the same input, table and salt leave the very same noise. The planner takes
 * the noise of each bootstrap to be independent of every other's, and of the inputs'. So bootstrap i of a row has the
 * salt s + i, where s is a hash of the row's encrypted inputs.
 *
 * With s fixed, an earlier output could meet its own recomputation, as when a circuit compares f(x) with last run's f(x)
 * and x has not changed. Their noise would add linearly, to as much as twice the planned variance. An output is never
 * among the inputs that made it, so the two runs' salts differ except with a chance of 2^-32.
 */
import { remembered } from '../../support/caches.ts';
import type { DeviceBlocks } from '../core/batch.ts';
import { type Blocks, bodyOf } from '../core/lwe.ts';

export function mixWord(hash: number, word: number): number {
  const mixed = Math.imul(hash ^ word, 0x9e3779b1);
  return mixed ^ (mixed >>> 15);
}

const fingerprints = new WeakMap<Blocks, number>();

/** A hash of the bodies of `count` blocks. It guards against accidents: whoever forges a ciphertext can do worse. */
export function fingerprintOf(blocks: Blocks | DeviceBlocks, count: number): number {
  if ('address' in blocks) return blocks.fingerprint;
  return remembered(fingerprints, blocks, () => {
    let hash = count;
    for (let index = 0; index < count; index++) hash = mixWord(hash, bodyOf(blocks, index));
    return hash;
  });
}
