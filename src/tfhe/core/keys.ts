/** Key generation. All masks come from one public seed, so a server key is that seed and the bodies. */
import { fillNoise, randomBits } from '../../random/secret.ts';
import { randomSeed } from '../../random/seed.ts';
import type { Task } from '../../support/tasks.ts';
import { generatePackingBodies, PACKING_ROWS } from './compression/key.ts';
import { dot } from './lwe.ts';
import { bootstrapMask, keySwitchMask, type RotationKeyName, type SeededKey } from './masks.ts';
import {
  DEGREE,
  EXTRAS,
  type Extra,
  ggswCount,
  KEY_KINDS,
  type KeyKind,
  type Parameters,
  packingDimension,
  packingRing,
  RING_NOISE_LOG,
  WIDE_POLYNOMIAL_WORDS,
} from './parameters.ts';
import { RingEncryptor, unitPolynomial } from './ring-encryptor.ts';
import type { Secrets } from './secrets.ts';
import { generateSquashingBodies, POLYNOMIAL_WORDS, ROWS } from './squashing/key.ts';

/** The keys that each extra adds, in their stored order. */
export const OPTIONAL_KEYS = {
  compression: ['packing', 'decompression'],
  random: ['random'],
  squashing: ['squashing'],
} as const;

export type OptionalKeyName = (typeof OPTIONAL_KEYS)[Extra][number];

export interface EvaluationKeys extends SeededKey {
  /** Row `index * levels + level` encrypts bit `index` of the ring secret times that level's weight. */
  readonly keySwitchBodies: Uint32Array;
  /** For each of the parameters' `keyKinds`, two wide polynomials a GGSW: the bodies of its two rows. */
  readonly bootstrapBodies: readonly Uint32Array[];
  readonly optionalBodies: Partial<Record<OptionalKeyName, Uint32Array>>;
}

export function extrasIn({ optionalBodies }: EvaluationKeys): Extra[] {
  return EXTRAS.filter((extra) => OPTIONAL_KEYS[extra][0] in optionalBodies);
}

export function keySwitchRows({ keySwitch }: Parameters): number {
  return DEGREE * keySwitch.levels;
}

export function bootstrapBodyWords(parameters: Parameters, kind: KeyKind): number {
  return 2 * ggswCount(parameters, kind) * WIDE_POLYNOMIAL_WORDS;
}

export function optionalBodyWords(parameters: Parameters, part: OptionalKeyName): number {
  return {
    packing: PACKING_ROWS * packingRing(parameters).degree,
    decompression: 2 * packingDimension(parameters) * WIDE_POLYNOMIAL_WORDS,
    random: bootstrapBodyWords(parameters, 'classic'),
    squashing: parameters.smallDimension * ROWS * POLYNOMIAL_WORDS,
  }[part];
}

function* generateKeySwitchBodies(key: SeededKey, secrets: Secrets): Task<Uint32Array> {
  const { parameters } = key;
  const { baseLog, levels } = parameters.keySwitch;
  const noise = fillNoise(new Int32Array(keySwitchRows(parameters)), parameters.smallNoiseLog);
  const bodies = new Uint32Array(noise.length);
  for (let row = 0; row < bodies.length; row++) {
    const message = secrets.ring[Math.floor(row / levels)] << (32 - baseLog * ((row % levels) + 1));
    bodies[row] = dot(keySwitchMask(key, row), secrets.small) + message + noise[row];
    yield;
  }
  noise.fill(0);
  return bodies;
}

/** The bit that a GGSW encrypts. */
function ggswMessage(small: Uint8Array, kind: KeyKind, ggsw: number): number {
  if (kind === 'classic') return small[ggsw];
  const { groupBits, ggswsPerGroup } = KEY_KINDS[kind];
  const first = Math.floor(ggsw / ggswsPerGroup) * groupBits;
  let group = 0;
  for (let bit = 0; bit < groupBits; bit++) group |= small[first + bit] << bit;
  return Number(group === ggsw % ggswsPerGroup);
}

/** A key for rotations by the secret `bits`. Row 0 of a GGSW encrypts -ring * bit / base, and row 1 bit / base. */
function* generateBootstrapBodies(
  key: SeededKey,
  name: RotationKeyName,
  bits: Uint8Array,
  ring: Uint8Array,
): Task<Uint32Array> {
  const kind = name === 'decompression' || name === 'random' ? 'classic' : name;
  const { baseLog, groupBits, ggswsPerGroup } = KEY_KINDS[kind];
  const rows = (2 * bits.length * ggswsPerGroup) / groupBits;
  const bodies = new Uint32Array(rows * WIDE_POLYNOMIAL_WORDS);
  const encryptor = new RingEncryptor(ring, 2, RING_NOISE_LOG);
  const one = unitPolynomial();
  const shift = 64 - baseLog;
  for (let row = 0; row < rows; row++) {
    const bit = ggswMessage(bits, kind, row >> 1);
    const message =
      row % 2 === 0 ? { values: ring, factor: -bit, shift } : { values: one, factor: bit, shift };
    encryptor.encrypt(bootstrapMask(key, name, row), message, bodies.subarray(row * WIDE_POLYNOMIAL_WORDS));
    yield;
  }
  encryptor.wipe();
  return bodies;
}

/** The key for draws. Its results are under the ring secret, so its own secret is never needed again, and is wiped. */
function* generateRandomBodies(key: SeededKey, ring: Uint8Array): Task<Uint32Array> {
  const secret = randomBits(key.parameters.smallDimension);
  const bodies = yield* generateBootstrapBodies(key, 'random', secret, ring);
  secret.fill(0);
  return bodies;
}

/** The keys for compression and squashing are made if `secrets` has theirs. */
export function* generateEvaluationKeys(
  parameters: Parameters,
  secrets: Secrets,
  withRandom = false,
): Task<EvaluationKeys> {
  const key = { parameters, seed: randomSeed() };
  const { ring, small, compression, squashing } = secrets;
  const keySwitchBodies = yield* generateKeySwitchBodies(key, secrets);
  const bootstrapBodies: Uint32Array[] = [];
  for (const kind of parameters.keyKinds)
    bootstrapBodies.push(yield* generateBootstrapBodies(key, kind, small, ring));

  const optionalBodies: EvaluationKeys['optionalBodies'] = {};
  if (compression) {
    optionalBodies.packing = yield* generatePackingBodies(key, ring, compression);
    optionalBodies.decompression = yield* generateBootstrapBodies(key, 'decompression', compression, ring);
  }
  if (withRandom) optionalBodies.random = yield* generateRandomBodies(key, ring);
  if (squashing) optionalBodies.squashing = yield* generateSquashingBodies(key, small, squashing);
  return { ...key, keySwitchBodies, bootstrapBodies, optionalBodies };
}
