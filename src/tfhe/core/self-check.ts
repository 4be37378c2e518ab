/**
 * Kernels are compiled on the user's machine, by a driver or compiler that we may never have seen. Before their
 * first real use, they all run once on a toy key, and must give known answers.
 */
import type { Backend } from '../../device/backend.ts';
import { failedCheck, oncePerDevice } from '../../device/once.ts';
import { times } from '../../support/arrays.ts';
import { runInSlices } from '../../support/tasks.ts';
import { Batch } from './batch.ts';
import { Engine, type ReadyRotation } from './engine.ts';
import { type EvaluationKeys, generateEvaluationKeys } from './keys.ts';
import { encryptBlocks, phase } from './lwe.ts';
import { OptionalKeys } from './optional-keys.ts';
import { BLOCK_WORDS, type Extra, type Parameters, TABLE_SIZE, toyVersion, UNIT } from './parameters.ts';
import { decryptBlock, generateSecrets, type Secrets } from './secrets.ts';
import type { SharedBlocks } from './shared-masks.ts';
import { squashedErrors } from './squashing/errors.ts';

/** Every input runs through two tables of this many entries at once. */
const SPAN = TABLE_SIZE / 2;
const TABLE = times(TABLE_SIZE, (entry) => ((7 * entry + 3) % TABLE_SIZE) * UNIT);

/** 2^-14 of the torus: eight deviations or more of a toy bootstrap's noise. */
const TOLERANCE = 2 ** 18;

/** As a fraction of the torus: twenty deviations or more of a toy's squashed noise. */
const SQUASHED_TOLERANCE = 2 ** -62;

async function givesKnownAnswers(
  engine: Engine,
  rotation: ReadyRotation,
  secret: Uint8Array,
): Promise<boolean> {
  // Odd, so that the kernels which take several ciphertexts at a time meet a ragged end.
  const values = [0, 2, 3, 6, 7];
  const seeded = await runInSlices(encryptBlocks(values, secret));
  const clearOne = new Uint32Array(BLOCK_WORDS).fill(UNIT, BLOCK_WORDS - 1);
  const oneSlot = 2 * values.length;
  await engine.reserve(oneSlot + 1);

  const batch = new Batch(engine);
  batch.load([
    ...values.map((_, index) => ({ slot: index, from: seeded, index })),
    { slot: oneSlot, from: { words: clearOne }, index: 0 },
  ]);
  const jobs = values.map((_, index) => ({
    input: { terms: [index, -1, oneSlot, 5], constant: 2 * UNIT },
    table: TABLE,
    span: SPAN,
    results: [2 * index, 2 * index + 1],
    salt: index,
  }));
  batch.bootstrap(jobs, rotation);
  batch.store(times(oneSlot, (slot) => ({ terms: [slot, 1], constant: 0 })));
  const blocks = await batch.submit();

  const expected = values.flatMap((value) => [TABLE[7 - value], TABLE[SPAN + 7 - value]]);
  return expected.every((word, index) => Math.abs((phase(blocks[index], secret) - word) | 0) < TOLERANCE);
}

/** Runs `check` once for each device and name, on an engine with toy keys. */
function checkOnce(
  backend: Backend,
  parameters: Parameters,
  extras: readonly Extra[],
  check: (engine: Engine, secrets: Secrets, keys: EvaluationKeys) => Promise<void>,
): Promise<void> {
  const toy = toyVersion(parameters);
  return oncePerDevice(backend, `check of ${toy.name} ${extras}`, async () => {
    const secrets = generateSecrets(toy, extras);
    const keys = await runInSlices(generateEvaluationKeys(toy, secrets));
    const engine = await Engine.open(backend, keys);
    try {
      await check(engine, secrets, keys);
    } finally {
      await engine.close();
    }
  });
}

export function checkKernels(backend: Backend, parameters: Parameters): Promise<void> {
  return checkOnce(backend, parameters, [], async (engine, secrets) => {
    for (const rotation of engine.rotations) {
      if (await givesKnownAnswers(engine, rotation, secrets.ring)) continue;
      throw failedCheck(`${rotation.rotator.name} bootstrap`, backend);
    }
  });
}

/** Decompression and draws use the kernels above. These two have kernels of their own. */
export function checkOptionalKernels(
  backend: Backend,
  parameters: Parameters,
  extra: 'compression' | 'squashing',
): Promise<void> {
  return checkOnce(backend, parameters, [extra], async (engine, secrets, keys) => {
    // More than a toy's group for compression, and enough that a fault gets them all right once in a billion times.
    const values = [3, 0, 1, 2, 2, 3, 1, 0, 3, 1, 2, 2, 0, 3];
    const from = await runInSlices(encryptBlocks(values, secrets.ring));
    const sources = values.map((_, index) => ({ from, index }));
    const optionalKeys = new OptionalKeys(engine, keys);
    const blocks =
      extra === 'compression'
        ? await (await optionalKeys.packer()).compress(sources, {})
        : await (await optionalKeys.squasher()).squash(sources, {});
    const isRight = values.every((value, index) => decryptBlock(blocks, index, secrets) === value);
    if (!isRight || (extra === 'squashing' && !isQuiet(blocks, secrets))) throw failedCheck(extra, backend);
  });
}

/** Decryption reads only top words, so it would miss a fault that left squashed blocks too noisy to be of use. */
function isQuiet(blocks: SharedBlocks, { squashing }: Secrets): boolean {
  return squashedErrors(blocks, squashing as Uint8Array).every(
    (error) => Math.abs(error) < SQUASHED_TOLERANCE,
  );
}
