/**
 * Public-key encryption from ring-LWE. The key is an encryption of zero, (A, B = A S + noise), modulo 2^64. With a
 * fresh binary R, (A R + noise, B R + noise + message) encrypts up to DEGREE blocks under S, one a coefficient.
 */
import { randomBits } from '../../random/secret.ts';
import { expandSeed, PURPOSE, randomSeed } from '../../random/seed.ts';
import type { Task } from '../../support/tasks.ts';
import { roundToUpperWords } from './lwe.ts';
import { DEGREE, RING_NOISE_LOG, UNIT, WIDE_POLYNOMIAL_WORDS } from './parameters.ts';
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

/** Both halves are rounded to 32 bits, as anyone could do. That leaves an error of about 2^-29 of the torus. */
export function* encryptCompact(values: readonly number[], key: EncryptionKey): Task<SharedBlocks> {
  const blocks = allocateBlocks('compact', COMPACT, values.length);
  const keyMask = maskOf(key.seed);
  const wide = new Uint32Array(WIDE_POLYNOMIAL_WORDS);
  for (let start = 0; start < values.length; start += DEGREE) {
    const piece = values.slice(start, start + DEGREE);
    const blinding = randomBits(DEGREE);
    const encryptor = new RingEncryptor(blinding, 2, RING_NOISE_LOG);
    encryptor.encrypt(keyMask, messageOf([]), wide);
    const mask = roundToUpperWords(wide);
    reflect(mask);
    blocks.masks.set(mask, start);
    encryptor.encrypt(key.body, messageOf(piece), wide);
    blocks.bodies.set(roundToUpperWords(wide).subarray(0, piece.length), start);
    encryptor.wipe();
    blinding.fill(0);
    yield;
  }
  return blocks;
}
