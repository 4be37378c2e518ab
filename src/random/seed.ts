/** Public randomness, which travels as a seed. */
import { chacha20 } from '#platform';
import { bytesOf, wordsOf } from '../support/arrays.ts';
import { fillRandom } from './secret.ts';

export const SEED_BYTES = 32;

/** Keeps apart the streams that one seed gives for different uses. These numbers are part of the format. */
export const PURPOSE = {
  ciphertext: 0,
  keySwitchKey: 1,
  classicKey: 2,
  multiBitKey: 3,
  publicKey: 4,
  packingKey: 5,
  decompressionKey: 6,
  randomKey: 7,
  squashingKey: 8,
  standIn: 9,
  groupedKey: 10,
} as const;

export function randomSeed(): Uint8Array {
  return fillRandom(new Uint8Array(SEED_BYTES));
}

/** The ChaCha20 keystream under `seed` whose nonce is the three words (purpose, index, 0). */
export function expandSeed(seed: Uint8Array, purpose: number, index: number, words: number): Uint32Array {
  return wordsOf(chacha20(seed, bytesOf(Uint32Array.of(purpose, index, 0)), 4 * words));
}
