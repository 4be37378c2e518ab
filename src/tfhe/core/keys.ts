/** Key generation. All masks come from one public seed, so a server key is that seed and the bodies. */
import { fillNoise, randomBits } from '../../random/secret.ts';
import { expandSeed, PURPOSE, randomSeed } from '../../random/seed.ts';
import type { Task } from '../../support/tasks.ts';
import { dot } from './lwe.ts';
import {
  DEGREE,
  ggswCount,
  KEY_KINDS,
  type KeyKind,
  type Parameters,
  RING_NOISE_LOG,
  SMALL_NOISE_LOG,
} from './parameters.ts';
import { SecretMultiplier } from './secret-product.ts';

/** One bit a byte. */
export interface Secrets {
  /** DEGREE bits: the key of every block. */
  readonly ring: Uint8Array;
  /** The key between a key switch and the blind rotation that follows it. */
  readonly small: Uint8Array;
}

/** A polynomial modulo 2^64, as (lower, upper) word pairs. */
export const WIDE_POLYNOMIAL_WORDS = 2 * DEGREE;

export interface EvaluationKeys {
  readonly parameters: Parameters;
  readonly seed: Uint8Array;
  /** Row `index * levels + level` encrypts bit `index` of the ring secret times that level's weight. */
  readonly keySwitchBodies: Uint32Array;
  /** For each of the parameters' `keyKinds`, two wide polynomials a GGSW: the bodies of its two rows. */
  readonly bootstrapBodies: readonly Uint32Array[];
}

export function keySwitchRows({ keySwitch }: Parameters): number {
  return DEGREE * keySwitch.levels;
}

export function bootstrapBodyWords(parameters: Parameters, kind: KeyKind): number {
  return 2 * ggswCount(parameters, kind) * WIDE_POLYNOMIAL_WORDS;
}

export function keySwitchMask(seed: Uint8Array, parameters: Parameters, row: number): Uint32Array {
  return expandSeed(seed, PURPOSE.keySwitchKey, row, parameters.smallDimension);
}

export function bootstrapMask(seed: Uint8Array, kind: KeyKind, row: number): Uint32Array {
  return expandSeed(seed, PURPOSE[`${kind}Key`], row, WIDE_POLYNOMIAL_WORDS);
}

export function generateSecrets({ smallDimension }: Parameters): Secrets {
  return { ring: randomBits(DEGREE), small: randomBits(smallDimension) };
}

function* generateKeySwitchBodies(
  parameters: Parameters,
  secrets: Secrets,
  seed: Uint8Array,
): Task<Uint32Array> {
  const { baseLog, levels } = parameters.keySwitch;
  const noise = fillNoise(new Int32Array(keySwitchRows(parameters)), SMALL_NOISE_LOG);
  const bodies = new Uint32Array(noise.length);
  for (let row = 0; row < bodies.length; row++) {
    const message = secrets.ring[Math.floor(row / levels)] << (32 - baseLog * ((row % levels) + 1));
    bodies[row] = dot(keySwitchMask(seed, parameters, row), secrets.small) + message + noise[row];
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

/** Encrypts polynomials modulo 2^64. Each half of the mask is multiplied alone, which keeps the product exact. */
class RingEncryptor {
  private readonly multiplier: SecretMultiplier;
  private readonly lower = new Float64Array(DEGREE);
  private readonly upper = new Float64Array(DEGREE);
  private readonly noise = new Int32Array(DEGREE);

  constructor(secret: Uint8Array) {
    this.multiplier = new SecretMultiplier(secret);
  }

  /** Writes mask * secret + noise + scale * message to `body`, with `scale` in units of 2^32. */
  encrypt(mask: Uint32Array, message: Uint8Array, scale: number, body: Uint32Array): void {
    const { lower, upper, noise } = this;
    for (let index = 0; index < DEGREE; index++) {
      // Reading the lower half as signed borrows one from the upper half.
      lower[index] = mask[2 * index] | 0;
      upper[index] = (mask[2 * index + 1] + (mask[2 * index] >>> 31)) | 0;
    }
    this.multiplier.multiply(lower);
    this.multiplier.multiply(upper);
    fillNoise(noise, RING_NOISE_LOG);
    for (let index = 0; index < DEGREE; index++) {
      const sum = lower[index] + noise[index];
      body[2 * index] = sum;
      body[2 * index + 1] = upper[index] + Math.floor(sum / 2 ** 32) + scale * message[index];
    }
  }

  wipe(): void {
    this.multiplier.wipe();
    for (const array of [this.lower, this.upper, this.noise]) array.fill(0);
  }
}

/** Row 0 of a GGSW encrypts -secret * bit / base, and row 1 encrypts bit / base. */
function* generateBootstrapBodies(
  parameters: Parameters,
  kind: KeyKind,
  secrets: Secrets,
  seed: Uint8Array,
): Task<Uint32Array> {
  const bodies = new Uint32Array(bootstrapBodyWords(parameters, kind));
  const encryptor = new RingEncryptor(secrets.ring);
  const one = new Uint8Array(DEGREE).fill(1, 0, 1);
  for (let row = 0; row < 2 * ggswCount(parameters, kind); row++) {
    const scale = ggswMessage(secrets.small, kind, row >> 1) << (32 - KEY_KINDS[kind].baseLog);
    const mask = bootstrapMask(seed, kind, row);
    const body = bodies.subarray(row * WIDE_POLYNOMIAL_WORDS);
    if (row % 2 === 0) encryptor.encrypt(mask, secrets.ring, -scale | 0, body);
    else encryptor.encrypt(mask, one, scale, body);
    yield;
  }
  encryptor.wipe();
  return bodies;
}

export function* generateEvaluationKeys(parameters: Parameters, secrets: Secrets): Task<EvaluationKeys> {
  const seed = randomSeed();
  const keySwitchBodies = yield* generateKeySwitchBodies(parameters, secrets, seed);
  const bootstrapBodies: Uint32Array[] = [];
  for (const kind of parameters.keyKinds) {
    bootstrapBodies.push(yield* generateBootstrapBodies(parameters, kind, secrets, seed));
  }
  return { parameters, seed, keySwitchBodies, bootstrapBodies };
}
