import { sha256 } from '#platform';
import type { Bytes } from '../format/container.ts';
import { bootstrapBodyWords, keySwitchRows } from '../tfhe/core/keys.ts';
import { roundToUpperWords } from '../tfhe/core/lwe.ts';
import { AES_BYTES, rowInTfheRs, seedBytes } from '../tfhe/core/masks.ts';
import { DEGREE, KEY_KINDS, MAX_NOISE_WEIGHT, TFHE_RS } from '../tfhe/core/parameters.ts';
import { ServerKey } from '../tfhe/server-key.ts';
import { identityOf } from '../tfhe/storage.ts';
import { parameter, Reader } from './bincode.ts';
import { ATOMIC_PATTERNS, blockModuli, bootstrapOrder, torus } from './layouts.ts';

interface SeededRows {
  readonly seed: Uint8Array;
  readonly bodies: Uint32Array;
}

/** The optional keys that come before the one for random values. The default configuration has none of them. */
const OTHER_KEYS = [
  'a dedicated compact public key',
  'compression',
  'decompression',
  'noise squashing',
  'compression of squashed values',
  're-randomization',
];

function readSeed(reader: Reader): Uint8Array {
  reader.versions('seed', 1, 0, 0);
  reader.variant('kind of seed', ['Ctr', 'Xof'], 0);
  reader.versions('seed', 0);
  const seed = reader.take(AES_BYTES);
  reader.versions('seed', 0);
  const start = [reader.wrappedSize('seed'), reader.size(), reader.wrappedSize('seed')];
  if (start.some((part) => part !== 0))
    throw reader.otherVersion('has masks that start part of the way into a stream');
  torus(reader);
  return seed;
}

/** Rounded to 32 bits, as the masks will be. That adds a few millionths to the variance of the key's noise. */
function readKeySwitchKey(reader: Reader): SeededRows {
  reader.versions('key-switch key', 2);
  const theirs = roundToUpperWords(reader.wideVector());
  parameter(reader, 'key-switch base log', TFHE_RS.keySwitch.baseLog);
  parameter(reader, 'key-switch level count', TFHE_RS.keySwitch.levels);
  const dimension = reader.wrappedSize('LWE size') - 1;
  if (dimension !== TFHE_RS.smallDimension)
    throw reader.otherParameters('LWE dimension', dimension, TFHE_RS.smallDimension);
  if (theirs.length !== keySwitchRows(TFHE_RS))
    throw reader.otherParameters('large LWE dimension', theirs.length / TFHE_RS.keySwitch.levels, DEGREE);
  return { seed: readSeed(reader), bodies: theirs.map((_, row) => theirs[rowInTfheRs(row)]) };
}

/** Its rows are laid out just as ours are. */
function readBootstrapKey(reader: Reader): SeededRows {
  reader.variant('kind of bootstrap key', ['Classic', 'MultiBit'], 0);
  reader.versions('bootstrap key', 1, 1);
  const bodies = reader.wideVector();
  parameter(reader, 'GLWE size', 2);
  parameter(reader, 'polynomial size', DEGREE);
  parameter(reader, 'bootstrap base log', KEY_KINDS.classic.baseLog);
  parameter(reader, 'bootstrap level count', 1);
  reader.expect(
    bodies.length === bootstrapBodyWords(TFHE_RS, 'classic'),
    'a bootstrap key has the wrong length',
  );
  return { seed: readSeed(reader), bodies };
}

function isPresent(reader: Reader): boolean {
  const [flag] = reader.take(1);
  reader.expect(flag <= 1, 'an optional key is neither present nor absent');
  return flag === 1;
}

function readRandomKey(reader: Reader): SeededRows | undefined {
  for (const name of OTHER_KEYS) {
    if (isPresent(reader)) throw reader.otherParameters('configuration', `one with ${name}`, 'the default');
  }
  if (!isPresent(reader)) return undefined;
  reader.versions('key for random values', 0, 0, 0);
  return readBootstrapKey(reader);
}

/** Reads a `TfheCompressedServerKey` that was made with the default configuration and written by `safe_serialize`. */
export function readServerKey(bytes: Bytes): ServerKey {
  const reader = new Reader(bytes, 'TFHE-rs server key', ['CompressedServerKey']);
  reader.versions('CompressedServerKey', 2, 7, 2, 3, 0);
  reader.variant('atomic pattern', ATOMIC_PATTERNS, 0);
  reader.versions('atomic pattern', 0);
  const keySwitch = readKeySwitchKey(reader);
  reader.versions('bootstrap key', 3);
  const bootstrap = readBootstrapKey(reader);
  reader.versions('modulus switch', 0);
  reader.variant('modulus switch', ['Standard', 'DriftTechnique', 'CenteredMean'], 2);
  bootstrapOrder(reader);
  blockModuli(reader);
  // TFHE-rs calls a block's greatest value its degree, and caps it at 15 less the largest carry, 3.
  parameter(reader, 'maximum degree', 12);
  parameter(reader, 'maximum noise level', Math.sqrt(MAX_NOISE_WEIGHT));
  const random = readRandomKey(reader);
  reader.skipLabels(1);
  reader.end();

  const seed = new Uint8Array(seedBytes(TFHE_RS));
  for (const [index, key] of [keySwitch, bootstrap, random].entries())
    if (key) seed.set(key.seed, index * AES_BYTES);
  return new ServerKey(identityOf(TFHE_RS, sha256(seed)).keyId, {
    parameters: TFHE_RS,
    seed,
    keySwitchBodies: keySwitch.bodies,
    bootstrapBodies: [bootstrap.bodies],
    optionalBodies: random ? { random: random.bodies } : {},
  });
}
