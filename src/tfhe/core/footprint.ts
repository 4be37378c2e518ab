/** The device memory that a server key takes, worked out before any of it is allocated. */
import type { Backend } from '../../device/backend.ts';
import { WORD } from '../../kernel/builder.ts';
import { roundUp } from '../../support/arrays.ts';
import type { KernelSet } from './kernel-set.ts';
import { GGSW_BYTES } from './kernels/key-transform.ts';
import {
  ACCUMULATOR_BYTES,
  BOOTSTRAP_JOB,
  exponentBytes,
  MAX_TERMS,
  SLOT_BYTES,
  SUM_JOB,
} from './kernels/layout.ts';
import { columnsOf, packingOutput, type SwitchOutput, smallOutput } from './key-switch/key-switcher.ts';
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

/** The most jobs in one launch. */
export function capacityOf({ target }: Backend, { rotations }: KernelSet): number {
  return rotations[0].rotator.wave * WAVES_PER_LAUNCH[target.style];
}

/** Room for the records of one full launch, with the longest sums. */
export function jobWordsFor(capacity: number): number {
  return capacity * (SUM_JOB.words + 2 * MAX_TERMS + BOOTSTRAP_JOB.words + 4);
}

/** The size of each buffer. */
export function bufferBytes(
  backend: Backend,
  kernels: KernelSet,
  { parameters, optionalBodies }: EvaluationKeys,
): Buffers {
  const capacity = capacityOf(backend, kernels);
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

/** While it is uploaded, a key-switch key takes twice this. */
export function switchKeyBytes(rows: number, output: SwitchOutput): number {
  return rows * columnsOf(output) * WORD;
}

/** Each rotator of the kind has its own copy of a bootstrap key. */
export function bootstrapKeyBytes({ rotations }: KernelSet, kind: KeyKind, ggsws: number): number {
  const copies = rotations.filter(({ rotator }) => rotator.keyKind === kind).length;
  return copies === 0 ? 0 : copies * ggsws * GGSW_BYTES + STAGING_BYTES;
}

/** The most that an engine holds while it opens, apart from working memory that adapts to what is free. */
export function engineBytes(backend: Backend, kernels: KernelSet, keys: EvaluationKeys): number {
  const { parameters } = keys;
  const buffers = Object.values<number>({ ...bufferBytes(backend, kernels, keys) }).reduce(
    (sum, bytes) => sum + bytes,
  );
  const switchKey = switchKeyBytes(keySwitchRows(parameters), smallOutput(parameters));
  const bootstrapKeys = parameters.keyKinds.reduce(
    (sum, kind) => sum + bootstrapKeyBytes(kernels, kind, ggswCount(parameters, kind)),
    0,
  );
  return buffers + switchKey + Math.max(switchKey, bootstrapKeys);
}
