/** The device memory that a server key takes, worked out before any of it is allocated. */
import type { Backend } from '../../device/backend.ts';
import { WORD } from '../../kernel/builder.ts';
import { roundUp } from '../../support/arrays.ts';
import type { KernelSet, Rotation } from './kernel-set.ts';
import { GGSW_BYTES } from './kernels/key-transform.ts';
import {
  ACCUMULATOR_BYTES,
  BOOTSTRAP_JOB,
  exponentBytes,
  MAX_TERMS,
  SLOT_BYTES,
  SUM_JOB,
} from './kernels/layout.ts';
import {
  columnsOf,
  type KeySwitcher,
  packingOutput,
  type SwitchOutput,
  smallOutput,
} from './key-switch/key-switcher.ts';
import { STAGING_BYTES } from './key-upload.ts';
import { type EvaluationKeys, keySwitchRows } from './keys.ts';
import { ggswCount, type KeyKind, packingDimension, rotationSteps } from './parameters.ts';

/** The buffers that bootstraps pass through. Each has room for the ciphertexts of one launch. */
export interface Buffers {
  /** Linear combinations on their way to a key switch or to the host, and blocks on their way from the host. */
  readonly sums: number;
  /** The key switch's decomposition of each sum, and its result under the small secret. */
  readonly digits: number;
  readonly smalls: number;
  /** The modulus switch's result. */
  readonly exponents: number;
  /** Each accumulator before its blind rotation, and after. */
  readonly starts: number;
  readonly accumulators: number;
  /** The records that tell kernels what to do. */
  readonly jobs: number;
}

/** Launches this large leave little of the device idle at their ends, and still finish in a fraction of a second. */
const WAVES_PER_LAUNCH = { gpu: 4, cpu: 16 };

/** Where memory is short, launches are made smaller, but no smaller than this. */
const LEAST_CAPACITY = 16;

/** The share of the memory left beside the keys that the buffers may take. The pool needs the rest. */
const BUFFER_SHARE = 1 / 3;

/** The most jobs in one launch. */
export function capacityOf(
  backend: Backend,
  kernels: KernelSet,
  keys: EvaluationKeys,
  available: number,
): number {
  const room = BUFFER_SHARE * (available - keyBytes(backend, kernels, keys).lasting);
  let capacity = kernels.rotations[0].rotator.wave * WAVES_PER_LAUNCH[backend.target.style];
  while (capacity >= 2 * LEAST_CAPACITY && totalOf(bufferBytes(capacity, kernels, keys)) > room)
    capacity = Math.floor(capacity / 2);
  return capacity;
}

const totalOf = (sizes: Buffers): number =>
  Object.values<number>({ ...sizes }).reduce((sum, bytes) => sum + bytes);

/** Room for the records of one full launch, with the longest sums. */
export function jobWordsFor(capacity: number): number {
  return capacity * (SUM_JOB.words + 2 * MAX_TERMS + BOOTSTRAP_JOB.words + 4);
}

/** The size of each buffer. */
export function bufferBytes(
  capacity: number,
  kernels: KernelSet,
  { parameters, optionalBodies }: EvaluationKeys,
): Buffers {
  const count = roundUp(capacity, kernels.keySwitcher.countMultiple);
  const exponentSize = (kind: KeyKind, steps: number): number =>
    steps * exponentBytes(kind).perStep + exponentBytes(kind).extra;
  const exponentSizes = parameters.keyKinds.map((kind) =>
    exponentSize(kind, rotationSteps(parameters, kind)),
  );
  // Compression's key switch has fewer levels than the usual one, and a wider output.
  const compresses = optionalBodies.packing !== undefined;
  const output = compresses ? packingOutput(parameters) : smallOutput(parameters);
  if (compresses) exponentSizes.push(exponentSize('classic', packingDimension(parameters)));
  return {
    sums: count * SLOT_BYTES,
    digits: count * kernels.keySwitcher.digitBytes,
    smalls: count * columnsOf(output) * WORD,
    exponents: count * Math.max(...exponentSizes),
    starts: count * ACCUMULATOR_BYTES,
    accumulators: count * ACCUMULATOR_BYTES,
    jobs: jobWordsFor(capacity) * WORD,
  };
}

/** What a key-switch key takes, and the most that it takes while it is uploaded. */
export function switchKeyBytes(
  switcher: KeySwitcher,
  rows: number,
  output: SwitchOutput,
): { lasting: number; peak: number } {
  const lasting = rows * columnsOf(output) * WORD;
  return { lasting, peak: switcher.arrangeKey ? 2 * lasting : lasting };
}

/** A bootstrap key has a copy for each layout that these rotations want. On shelves, the heap has just a piece on its way there. */
export function bootstrapKeyBytes(
  { shelves }: Backend,
  rotations: readonly Rotation[],
  ggswsOf: (kind: KeyKind) => number,
): number {
  if (shelves) return STAGING_BYTES;
  const copies = new Map(rotations.map(({ rotator }) => [rotator.keyTables, ggswsOf(rotator.keyKind)]));
  return [...copies.values()].reduce((sum, ggsws) => sum + ggsws * GGSW_BYTES, 0);
}

function keyBytes(
  backend: Backend,
  kernels: KernelSet,
  { parameters }: EvaluationKeys,
): { lasting: number; peak: number } {
  const switchKey = switchKeyBytes(kernels.keySwitcher, keySwitchRows(parameters), smallOutput(parameters));
  const lasting =
    switchKey.lasting + bootstrapKeyBytes(backend, kernels.rotations, (kind) => ggswCount(parameters, kind));
  return { lasting, peak: Math.max(switchKey.peak, lasting + STAGING_BYTES) };
}

/** The most that an engine holds while it opens, apart from working memory that adapts to what is free. */
export function engineBytes(
  backend: Backend,
  capacity: number,
  kernels: KernelSet,
  keys: EvaluationKeys,
): number {
  return totalOf(bufferBytes(capacity, kernels, keys)) + keyBytes(backend, kernels, keys).peak;
}
