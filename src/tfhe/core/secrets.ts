/** What a client key holds, and decryption with it. */
import { randomBits } from '../../random/secret.ts';
import { invariant } from '../../support/errors.ts';
import { type Blocks, phase, sampleOf } from './lwe.ts';
import {
  DEGREE,
  type Extra,
  PACKING,
  type Parameters,
  packingDimension,
  SQUASHING,
  UNIT,
} from './parameters.ts';
import { placeInBody } from './shared-masks.ts';

/** One bit a byte. */
export interface Secrets {
  /** DEGREE bits: the key of every block. */
  readonly ring: Uint8Array;
  /** The key between a key switch and the blind rotation that follows it. */
  readonly small: Uint8Array;
  /** The keys of compressed and of squashed blocks. */
  readonly compression?: Uint8Array;
  readonly squashing?: Uint8Array;
}

/** The secrets that go with these extras, in their stored order. */
export function secretLengths(parameters: Parameters, extras: readonly Extra[]): [keyof Secrets, number][] {
  const lengths: [keyof Secrets, number][] = [
    ['ring', DEGREE],
    ['small', parameters.smallDimension],
  ];
  if (extras.includes('compression')) lengths.push(['compression', packingDimension(parameters)]);
  if (extras.includes('squashing')) lengths.push(['squashing', SQUASHING.polynomials * DEGREE]);
  return lengths;
}

export function generateSecrets(parameters: Parameters, extras: readonly Extra[] = []): Secrets {
  const entries = secretLengths(parameters, extras).map(([name, length]) => [name, randomBits(length)]);
  return Object.fromEntries(entries);
}

/** The extra that blocks of this form belong to, if any. */
export function extraOf(blocks: Blocks): 'compression' | 'squashing' | undefined {
  if (!('form' in blocks)) return undefined;
  if (blocks.form === 'compressed') return 'compression';
  return blocks.form === 'squashed' ? 'squashing' : undefined;
}

/** 2^-10 of the torus is over 20 deviations of a clean block's noise, which gets there with a chance below 2^-290. */
const MAX_CLEAN_ERROR = 2 ** 22;

/** Compressed blocks are far noisier by design. 3/64 of the torus is over 14 of their deviations. */
export const MAX_COMPRESSED_ERROR = 3 * 2 ** 26;

/** Undefined if the block is out of range, or too noisy to have been made honestly. */
export function decryptBlock(blocks: Blocks, index: number, secrets: Secrets): number | undefined {
  const extra = extraOf(blocks);
  const secret = secrets[extra ?? 'ring'];
  invariant(secret !== undefined, 'a block was decrypted without its secret');
  const [unit, maxError] =
    extra === 'compression' ? [PACKING.weight * UNIT, MAX_COMPRESSED_ERROR] : [UNIT, MAX_CLEAN_ERROR];
  const word = phase(sampleOf(blocks, index), secret);
  const value = Math.round(word / unit);
  if (value < 0 || Math.abs(word - value * unit) > maxError) return undefined;
  if (!('form' in blocks) || blocks.maskLayout.blocksPerBody === 1) return value;
  return placeInBody(blocks, index) === 0 ? value & 3 : value >> 2;
}
