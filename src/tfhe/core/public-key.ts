/**
 * Public-key encryption from ring-LWE. The key is an encryption of zero, (A, B = A S + noise), modulo 2^64. With a
 * fresh binary R, (A R + noise, B R + noise + message) encrypts up to DEGREE blocks under S, one a coefficient.
 */
import { fillNoise, randomBits } from '../../random/secret.ts';
import { expandSeed, PURPOSE, randomSeed } from '../../random/seed.ts';
import type { Task } from '../../support/tasks.ts';
import { type ExpandedBlocks, roundToUpperWords } from './lwe.ts';
import { BLOCK_WORDS, DEGREE, RING_NOISE_LOG, UNIT, WIDE_POLYNOMIAL_WORDS } from './parameters.ts';
import { type Message, RingEncryptor } from './ring-encryptor.ts';
import { allocateBlocks, COMPACT, reflect, type SharedBlocks } from './shared-masks.ts';

export interface EncryptionKey {
  /** Gives A. */
  readonly seed: Uint8Array;
  readonly body: Uint32Array;
}

const maskOf = (seed: Uint8Array): Uint32Array =>
  expandSeed(seed, PURPOSE.publicKey, 0, WIDE_POLYNOMIAL_WORDS);

function messageOf(blocks: readonly number[]): Message {
  const values = new Uint8Array(DEGREE);
  values.set(blocks);
  return { values, factor: UNIT, shift: 32 };
}

export function generateEncryptionKey(secret: Uint8Array): EncryptionKey {
  const seed = randomSeed();
  const body = new Uint32Array(WIDE_POLYNOMIAL_WORDS);
  const encryptor = new RingEncryptor(secret, 2, RING_NOISE_LOG);
  encryptor.encrypt(maskOf(seed), messageOf([]), body);
  encryptor.wipe();
  return { seed, body };
}

/** Draws an R. Gives A R + noise, rounded to 32 bits, as the LWE mask of the constant coefficient. */
function blind(keyMask: Uint32Array): { mask: Uint32Array; blinding: Uint8Array; encryptor: RingEncryptor } {
  const blinding = randomBits(DEGREE);
  const encryptor = new RingEncryptor(blinding, 2, RING_NOISE_LOG);
  const wide = new Uint32Array(WIDE_POLYNOMIAL_WORDS);
  encryptor.encrypt(keyMask, messageOf([]), wide);
  const mask = roundToUpperWords(wide);
  reflect(mask);
  return { mask, blinding, encryptor };
}

/** Both halves are rounded to 32 bits, as anyone could do. That leaves an error of about 2^-29 of the torus. */
export function* encryptCompact(values: readonly number[], key: EncryptionKey): Task<SharedBlocks> {
  const blocks = allocateBlocks('compact', COMPACT, values.length);
  const keyMask = maskOf(key.seed);
  const wide = new Uint32Array(WIDE_POLYNOMIAL_WORDS);
  for (let start = 0; start < values.length; start += DEGREE) {
    const piece = values.slice(start, start + DEGREE);
    const { mask, blinding, encryptor } = blind(keyMask);
    blocks.masks.set(mask, start);
    encryptor.encrypt(key.body, messageOf(piece), wide);
    blocks.bodies.set(roundToUpperWords(wide).subarray(0, piece.length), start);
    encryptor.wipe();
    blinding.fill(0);
    yield;
  }
  return blocks;
}

/** The constant coefficient of B R + noise, rounded to 32 bits. As X^N = -1, it is B[0] R[0] less each B[N - i] R[i]. */
function constantCoefficient(keyBody: Uint32Array, blinding: Uint8Array): number {
  // Each sum is below 2^44, which a double holds exactly.
  let lower = fillNoise(new Int32Array(1), RING_NOISE_LOG)[0] + keyBody[0] * blinding[0];
  let upper = keyBody[1] * blinding[0];
  for (let index = 1; index < DEGREE; index++) {
    lower -= keyBody[2 * (DEGREE - index)] * blinding[index];
    upper -= keyBody[2 * (DEGREE - index) + 1] * blinding[index];
  }
  return upper + Math.round(lower / 2 ** 32);
}

/**
 * Encryptions of zero for re-randomising, each with an R of its own. The blocks of one compact encryption would not do:
 * their masks are rotations of one polynomial, which anyone could look for after subtracting a guess at the outputs.
 */
export function* encryptZeros(count: number, key: EncryptionKey): Task<ExpandedBlocks> {
  const words = new Uint32Array(count * BLOCK_WORDS);
  const keyMask = maskOf(key.seed);
  for (let start = 0; start < words.length; start += BLOCK_WORDS) {
    const { mask, blinding, encryptor } = blind(keyMask);
    words.set(mask, start);
    words[start + DEGREE] = constantCoefficient(key.body, blinding);
    encryptor.wipe();
    blinding.fill(0);
    yield;
  }
  return { words };
}
