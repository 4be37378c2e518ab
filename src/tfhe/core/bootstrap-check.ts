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
import { SLOT_BYTES } from './kernels/layout.ts';
import { type EvaluationKeys, generateEvaluationKeys } from './keys.ts';
import { encryptBlocks, phase, sampleOf } from './lwe.ts';
import { type Extra, type Parameters, TABLE_SIZE, toyVersion, UNIT } from './parameters.ts';
import { generateSecrets, type Secrets } from './secrets.ts';

/** Every input runs through two tables of this many entries at once. */
const SPAN = TABLE_SIZE / 2;
const TABLE = times(TABLE_SIZE, (entry) => ((7 * entry + 3) % TABLE_SIZE) * UNIT);

/** A random toy secret would be all zeros once in 256 times, and a rotation that did nothing would then be right. */
const SMALL_SECRET = Uint8Array.of(1, 0, 1, 1, 0, 1, 0, 1, 1);

/** 2^-14 of the torus: eight deviations or more of a toy bootstrap's noise. */
const TOLERANCE = 2 ** 18;

/**
 * Takes blocks in by each kernel that loads them, through a sum and a bootstrap, out to `resident` and back.
 *
 * Each rotation gets other values, by `shift`. With the same ones, a kernel that wrote nothing would pass on the results
 * that the rotation before it left in the buffers.
 */
async function givesKnownAnswers(
  engine: Engine,
  rotation: ReadyRotation,
  { secret, shift, resident }: { secret: Uint8Array; shift: number; resident: number },
): Promise<boolean> {
  // An odd count, so that the kernels which take several ciphertexts at a time meet a ragged end.
  const values = [0, 2, 3, 6, 7].map((value) => (value + shift) % SPAN);
  const seeded = await runInSlices(encryptBlocks([...values, 1], secret));
  const count = 2 * values.length;
  const [expandedOne, clearThree] = [count, count + 1];
  await engine.reserve(count + 2);
  // A block left there under another key would shift every input alike, and by nothing about once in 16 times.
  const data = new Uint8Array((count + 2) * SLOT_BYTES);
  await engine.backend.submit([{ kind: 'write', to: engine.pool, data }]);

  const batch = new Batch(engine);
  batch.load([
    ...values.map((_, index) => ({ slot: index, from: seeded, index })),
    { slot: expandedOne, from: { words: sampleOf(seeded, values.length) }, index: 0 },
    { slot: clearThree, from: { clear: [3 * UNIT] }, index: 0 },
  ]);
  const jobs = values.map((_, index) => ({
    input: { terms: [index, -1, expandedOne, 2, clearThree, 1], constant: 2 * UNIT },
    table: TABLE,
    span: SPAN,
    results: [2 * index, 2 * index + 1],
    salt: index,
  }));
  batch.bootstrap(jobs, rotation);
  // The results come back in reverse order, so that they are wrong if the copies do nothing.
  const results = times(count, (slot) => ({ terms: [slot, 1], constant: 0 }));
  batch.storeOnDevice(results, (index) => resident + index * SLOT_BYTES);
  const from = { address: resident, fingerprint: 0 };
  batch.load(times(count, (index) => ({ slot: count - 1 - index, from, index })));
  batch.store(results);
  const blocks = (await batch.submit()).reverse();

  const expected = values.flatMap((value) => [TABLE[7 - value], TABLE[SPAN + 7 - value]]);
  return expected.every((word, index) => Math.abs((phase(blocks[index], secret) - word) | 0) < TOLERANCE);
}

/** Runs `check` once for each device and name, on an engine with toy keys. */
export function checkOnce(
  backend: Backend,
  parameters: Parameters,
  extras: readonly Extra[],
  check: (engine: Engine, secrets: Secrets, keys: EvaluationKeys) => Promise<void>,
): Promise<void> {
  const toy = toyVersion(parameters);
  return oncePerDevice(backend, `check of ${toy.name} ${extras}`, async () => {
    const secrets = { ...generateSecrets(toy, extras), small: SMALL_SECRET.slice(0, toy.smallDimension) };
    secrets.compression?.set(SMALL_SECRET.subarray(0, secrets.compression.length));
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
  return checkOnce(backend, parameters, [], async (engine, { ring: secret }) => {
    const bytes = TABLE_SIZE * SLOT_BYTES;
    const resident = await engine.extend(bytes, (arena) => arena.allocate(bytes));
    for (const [shift, rotation] of engine.rotations.entries()) {
      if (await givesKnownAnswers(engine, rotation, { secret, shift, resident })) continue;
      throw failedCheck(`${rotation.rotator.name} bootstrap`, backend);
    }
  });
}
