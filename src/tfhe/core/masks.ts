/** The masks of a server key's rows, which are expanded from its seed. */
import { ecb } from '@noble/ciphers/aes.js';
import { expandSeed, PURPOSE, SEED_BYTES } from '../../random/seed.ts';
import { bytesOf, wordsOf } from '../../support/arrays.ts';
import { roundToUpperWords } from './lwe.ts';
import { type KeyKind, type Parameters, TFHE_RS, WIDE_POLYNOMIAL_WORDS } from './parameters.ts';

export interface SeededKey {
  readonly parameters: Parameters;
  readonly seed: Uint8Array;
}

/** The keys that a blind rotation can use. Those for decompression and draws have the classic layout. */
export type RotationKeyName = KeyKind | 'decompression' | 'random';

/** TFHE-rs has a seed for each key. They are kept end to end, in this order. */
const AES_SEEDS = ['keySwitch', 'classic', 'random'];
export const AES_BYTES = 16;

export function seedBytes(parameters: Parameters): number {
  return parameters === TFHE_RS ? AES_SEEDS.length * AES_BYTES : SEED_BYTES;
}

/** Row `row` of TFHE-rs's stream, which is AES-128 of a little-endian counter. `words` is a multiple of four. */
function aesRow(seeds: Uint8Array, name: string, row: number, words: number): Uint32Array {
  const start = AES_SEEDS.indexOf(name) * AES_BYTES;
  const counters = new Uint32Array(words);
  for (let word = 0; word < words; word += 4) counters[word] = (row * words + word) / 4;
  const cipher = ecb(seeds.slice(start, start + AES_BYTES), { disablePadding: true });
  return wordsOf(cipher.encrypt(bytesOf(counters)));
}

/** Where TFHE-rs keeps a row of the key-switch key: it has the finest level first. */
export function rowInTfheRs(row: number): number {
  const { levels } = TFHE_RS.keySwitch;
  return row + levels - 1 - 2 * (row % levels);
}

export function keySwitchMask({ parameters, seed }: SeededKey, row: number): Uint32Array {
  const { smallDimension } = parameters;
  if (parameters !== TFHE_RS) return expandSeed(seed, PURPOSE.keySwitchKey, row, smallDimension);
  return roundToUpperWords(aesRow(seed, 'keySwitch', rowInTfheRs(row), 2 * smallDimension));
}

export function bootstrapMask(
  { parameters, seed }: SeededKey,
  name: RotationKeyName,
  row: number,
): Uint32Array {
  if (parameters === TFHE_RS) return aesRow(seed, name, row, WIDE_POLYNOMIAL_WORDS);
  return expandSeed(seed, PURPOSE[`${name}Key`], row, WIDE_POLYNOMIAL_WORDS);
}
