/**
 * TFHE's parameters. All sets share one ring, with one mask polynomial and one decomposition level, and all
 * secrets are binary. A block is an LWE ciphertext under the ring's secret, and holds a value below 16 under
 * one bit of padding.
 */

/** The ring is Z[X] / (X^DEGREE + 1). */
export const DEGREE = 2048;

/** A block is DEGREE mask words and a body. Words are the top 32 bits of the torus. */
export const BLOCK_WORDS = DEGREE + 1;

/** A polynomial modulo 2^64, as (lower, upper) word pairs. */
export const WIDE_POLYNOMIAL_WORDS = 2 * DEGREE;

/** The word that stands for the value 1. Values wrap at 32. */
export const UNIT = 2 ** 27;

export const TABLE_SIZE = 16;

/** The most that a bootstrap's input may weigh: the sum of the squared weights of the clean blocks in it. */
export const MAX_NOISE_WEIGHT = 25;

/** Blocks and bootstrap keys carry TUniform noise up to 2^17, on a torus of 2^64. */
export const RING_NOISE_LOG = 17;

/** The kinds of bootstrap key. A blind rotation takes one step for each group of secret bits. */
export const KEY_KINDS = {
  /** A GGSW for each bit. */
  classic: { groupBits: 1, ggswsPerGroup: 1, baseLog: 23 },
  /** A GGSW for each value that a group can take, of which only the true one encrypts 1. */
  multiBit: { groupBits: 4, ggswsPerGroup: 16, baseLog: 22 },
  /**
   * The same for three bits, but used after the classic modulus switch, and with the classic base. So the sum of the four
   * GGSWs whose values have some bit set is a classic GGSW of that bit, and any device can use this key.
   */
  grouped: { groupBits: 3, ggswsPerGroup: 8, baseLog: 23 },
} as const;

export type KeyKind = keyof typeof KEY_KINDS;

/** The optional parts of a server key, by the options of `generateKeys` that ask for them, in their stored order. */
export const EXTRAS = ['compression', 'random', 'squashing'] as const;
export type Extra = (typeof EXTRAS)[number];

/**
 * Compression. A clean block uses only a quarter of its range, so it is first multiplied by `weight`. The wider gaps
 * between values absorb the error of rounding to `storedBits`. The key's noise is on a torus of 2^32.
 */
export const PACKING = {
  keySwitch: { baseLog: 4, levels: 3 },
  noiseLog: 11,
  weight: 4,
  storedBits: 12,
} as const;

/** Noise squashing: a ring of the usual degree with two mask polynomials, on a torus of four words. */
export const SQUASHING = { polynomials: 2, words: 4, baseLog: 24, levels: 3, noiseLog: 30 } as const;

export interface KeySwitchShape {
  readonly baseLog: number;
  readonly levels: number;
}

export interface Parameters {
  /** Stored with every key and ciphertext, so a set never changes once it has a name. */
  readonly name: string;
  /** The length of the secret that a key switch leads to. */
  readonly smallDimension: number;
  /** The key-switch key carries TUniform noise up to 2^this, on a torus of 2^32. */
  readonly smallNoiseLog: number;
  readonly keySwitch: KeySwitchShape;
  readonly keyKinds: readonly KeyKind[];
  readonly insecure: boolean;
}

export const CLASSIC: Parameters = {
  name: 'classic',
  smallDimension: 918,
  smallNoiseLog: 13,
  keySwitch: { baseLog: 4, levels: 4 },
  keyKinds: ['classic'],
  insecure: false,
};

/** Multi-bit bootstraps leave more noise. The key switch has more levels, and so less noise, to make up for it. */
const LOW_LATENCY: Parameters = {
  name: 'low-latency',
  smallDimension: 920,
  smallNoiseLog: 13,
  keySwitch: { baseLog: 3, levels: 5 },
  keyKinds: ['classic', 'multiBit'],
  insecure: false,
};

/**
 * A shorter secret takes fewer steps, but needs more noise, which a finer key switch then makes up for. At 840 bits the
 * key switch would cost what the steps save, and its key would not fit WebGPU's default buffer.
 */
const GPU: Parameters = {
  name: 'gpu',
  smallDimension: 882,
  smallNoiseLog: 14,
  keySwitch: { baseLog: 2, levels: 8 },
  keyKinds: ['grouped'],
  insecure: false,
};

/** Keys made by TFHE-rs with its defaults. They differ from the classic ones only in how masks come from seeds. */
export const TFHE_RS: Parameters = { ...CLASSIC, name: 'tfhe-rs' };

/** The same kernels, on a secret short enough to guess. */
export function toyVersion(parameters: Parameters): Parameters {
  if (parameters.insecure) return parameters;
  const smallDimension = parameters.keyKinds.includes('grouped') ? 9 : 8;
  return { ...parameters, name: `insecure-${parameters.name}`, smallDimension, insecure: true };
}

const OWN_SETS = [CLASSIC, LOW_LATENCY, GPU];

export const PARAMETER_SETS: readonly Parameters[] = [...OWN_SETS, ...OWN_SETS.map(toyVersion), TFHE_RS];

export function chooseParameters(options: {
  lowLatency?: boolean;
  gpu?: boolean;
  insecure?: boolean;
}): Parameters {
  const index = OWN_SETS.indexOf(options.gpu ? GPU : options.lowLatency ? LOW_LATENCY : CLASSIC);
  return PARAMETER_SETS[index + (options.insecure ? OWN_SETS.length : 0)];
}

/** The kinds of blind rotation that some device may do under these parameters. */
export function rotationKinds({ keyKinds }: Parameters): KeyKind[] {
  return [...new Set<KeyKind>(['classic', ...keyKinds])];
}

export function rotationSteps({ smallDimension }: Parameters, kind: KeyKind): number {
  return smallDimension / KEY_KINDS[kind].groupBits;
}

export function ggswCount(parameters: Parameters, kind: KeyKind): number {
  return rotationSteps(parameters, kind) * KEY_KINDS[kind].ggswsPerGroup;
}

/** The ring of compressed blocks, and how many mask polynomials they have. */
export function packingRing({ insecure }: Parameters): { degree: number; polynomials: number } {
  return insecure ? { degree: 8, polynomials: 1 } : { degree: 256, polynomials: 4 };
}

/** The length of that ring's secret. */
export function packingDimension(parameters: Parameters): number {
  const { degree, polynomials } = packingRing(parameters);
  return degree * polynomials;
}
