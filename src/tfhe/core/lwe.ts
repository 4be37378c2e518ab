/** Encrypting and decrypting blocks. The phase of a ciphertext is its body minus its mask times the secret. */
import { fillNoise, fillRandom } from '../../random/secret.ts';
import { expandSeed, PURPOSE, randomSeed } from '../../random/seed.ts';
import { joinWords } from '../../support/arrays.ts';
import type { Task } from '../../support/tasks.ts';
import { BLOCK_WORDS, DEGREE, RING_NOISE_LOG, UNIT } from './parameters.ts';
import { extractSample, type SharedBlocks } from './shared-masks.ts';

/** Fresh blocks: the mask of block i is stream i of the seed. */
export interface SeededBlocks {
  readonly seed: Uint8Array;
  readonly bodies: Uint32Array;
}

/** Blocks that have been computed on, BLOCK_WORDS each. */
export interface ExpandedBlocks {
  readonly words: Uint32Array;
}

export type Blocks = SeededBlocks | ExpandedBlocks | SharedBlocks;

/** From 64-bit elements of the torus, as (lower, upper) word pairs, to the nearest 32-bit ones. */
export function roundToUpperWords(wide: Uint32Array): Uint32Array {
  const words = new Uint32Array(wide.length / 2);
  for (let index = 0; index < words.length; index++)
    words[index] = wide[2 * index + 1] + (wide[2 * index] >>> 31);
  return words;
}

/** The sum of mask words times secret bits, modulo 2^32. */
export function dot(mask: Uint32Array, secret: Uint8Array): number {
  let sum = 0;
  for (let index = 0; index < secret.length; index++) sum = (sum + (mask[index] & -secret[index])) | 0;
  return sum;
}

/** The phase, as a signed word, of a ciphertext whose body follows its mask. */
export function phase(ciphertext: Uint32Array, secret: Uint8Array): number {
  return (ciphertext[secret.length] - dot(ciphertext, secret)) | 0;
}

const blockMask = (seed: Uint8Array, index: number): Uint32Array =>
  expandSeed(seed, PURPOSE.ciphertext, index, DEGREE);

/**
 * Each block is an LWE sample modulo 2^64 that is then rounded to its top 32 bits. Anyone could do that
 * rounding, so it costs no security. Only the upper halves of the mask have to come from the seed; the lower
 * halves are drawn, used and forgotten. The error left is about 2^-29 of the torus.
 */
export function* encryptBlocks(values: ArrayLike<number>, secret: Uint8Array): Task<SeededBlocks> {
  const seed = randomSeed();
  const bodies = new Uint32Array(values.length);
  const noise = fillNoise(new Int32Array(values.length), RING_NOISE_LOG);
  const lowerHalves = new Int32Array(DEGREE);
  for (let block = 0; block < values.length; block++) {
    fillRandom(lowerHalves);
    let lower = noise[block];
    for (let index = 0; index < DEGREE; index++) lower += lowerHalves[index] & -secret[index];
    bodies[block] = dot(blockMask(seed, block), secret) + values[block] * UNIT + Math.round(lower / 2 ** 32);
    yield;
  }
  noise.fill(0);
  lowerHalves.fill(0);
  return { seed, bodies };
}

/** The top word of the body of the LWE ciphertext that holds a block. */
export function bodyOf(blocks: Blocks, index: number): number {
  if ('words' in blocks) return blocks.words[index * BLOCK_WORDS + DEGREE];
  if ('seed' in blocks) return blocks.bodies[index];
  const { blocksPerBody, words } = blocks.maskLayout;
  return blocks.bodies[(Math.floor((blocks.first + index) / blocksPerBody) + 1) * words - 1];
}

/** The LWE ciphertext that holds a block, whatever its form: a mask, then a body. */
export function sampleOf(blocks: Blocks, index: number): Uint32Array {
  if ('words' in blocks) return blocks.words.subarray(index * BLOCK_WORDS, (index + 1) * BLOCK_WORDS);
  if ('seed' in blocks)
    return joinWords([blockMask(blocks.seed, index), blocks.bodies.subarray(index, index + 1)]);
  const sample = new Uint32Array(blocks.maskLayout.polynomials * blocks.maskLayout.degree + 1);
  extractSample(blocks, index, sample);
  return sample;
}
