/**
 * Data that is chosen to line the noise up. Toy keys have the real kernels and only a few steps, so anything that a table or
 * a value adds at the start of a rotation stands out a hundred times more than under real keys.
 */
import { openDevice } from 'cipherloom';
import { circuit, createEvaluator, generateKeys } from 'cipherloom/tfhe';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { runNow } from '#internal/support/tasks';
import { Batch } from '#internal/tfhe/core/batch';
import { zeroAccumulator } from '#internal/tfhe/core/key-upload';
import { generateEvaluationKeys } from '#internal/tfhe/core/keys';
import * as formulas from '#internal/tfhe/core/noise';
import { chooseParameters, UNIT } from '#internal/tfhe/core/parameters';
import { generateSecrets } from '#internal/tfhe/core/secrets';
import { measurement, NoiseProbe, TYPICAL } from '../../build/bench/noise-probe.js';
import { unpack } from '../support/container.ts';
import { DEVICES, hasDevice, SEED } from '../support/environment.ts';
import { seededRandom } from '../support/integers.ts';

const TOYS = [{ lowLatency: true }, { gpu: true }].map((options) =>
  chooseParameters({ ...options, insecure: true }),
);
const SAMPLES = 1500;
const random = seededRandom(SEED);

const tableOf = (entry) => Array.from({ length: 16 }, (_, index) => (entry(index) * UNIT) | 0);
const hot = random.below(16);
const TABLES = {
  'all zero': tableOf(() => 0),
  'all at the top': tableOf(() => 15),
  'all a quarter turn': tableOf(() => 8),
  'one-hot': tableOf((index) => (index === hot ? 15 : 0)),
  'alternating ends': tableOf((index) => (index % 2 === 0 ? 7.5 : -7.5)),
  decaying: tableOf((index) => 15 >> index),
  'tiny beside huge': tableOf(() => random.pick([0.5, 15])),
};
const VALUES = [() => 0, () => 15, () => hot, (index) => (index === 0 ? 15 : 0), (index) => 15 * (index % 2)];

/** The mean square of the noise in the coefficients of the accumulator that every rotation starts from. */
function startVariance(keys, { ring }) {
  const accumulator = zeroAccumulator(keys);
  const errors = Array.from(ring, (_, place) => {
    let error = accumulator[2048 + place];
    for (let index = 0; index < 2048; index++)
      error -= ring[index] * accumulator[(place - index) & 2047] * (index > place ? -1 : 1);
    return error | 0;
  });
  return measurement(errors, 0).variance;
}

describe.each(DEVICES)('%s', (kind) => {
  describe.skipIf(!hasDevice(kind)).each(kind === 'wasm' ? TOYS.slice(0, 1) : TOYS)(
    'on $name keys',
    (toy) => {
      const secrets = {
        ...generateSecrets(toy),
        small: Uint8Array.of(1, 0, 0, 1, 1, 0, 1, 0, 1).slice(0, toy.smallDimension),
      };
      let device;
      let probe;
      let start;
      beforeAll(async () => {
        const keys = runNow(generateEvaluationKeys(toy, secrets));
        device = await openDevice(kind);
        probe = await NoiseProbe.onKeys(device.backend, keys, secrets);
        start = startVariance(keys, secrets);
      });
      afterAll(() => device.close());

      /** The formula for a rotation of this many steps, with this key's own first accumulator. */
      const formulaFor = ({ rotator }, steps) =>
        formulas.bootstrapVariance(toy, rotator.keyKind, { steps, isExact: rotator.isExact }) -
        formulas.START_VARIANCE +
        start;

      test("the first accumulator's noise is near the formula", () => {
        // Half of it lies in the few lowest frequencies, so keys differ widely. One in a million passes these bounds.
        expect(start / formulas.START_VARIANCE).toBeGreaterThan(0.4);
        expect(start / formulas.START_VARIANCE).toBeLessThan(6.5);
      });

      test.each(Object.keys(TABLES))('a table that is %s adds no noise', async (name) => {
        probe.workload = { ...TYPICAL, table: TABLES[name], value: random.pick(VALUES) };
        for (const rotation of probe.engine.rotations) {
          const { variance } = await probe.bootstrapNoise(rotation, SAMPLES);
          expect(variance / formulaFor(rotation), rotation.rotator.name).toBeLessThan(1.4);
        }
      });

      test('two bootstraps of one ciphertext share only the noise of the start and the first step', async () => {
        probe.workload = { ...TYPICAL, table: TABLES['all at the top'] };
        for (const rotation of probe.engine.rotations) {
          const products = [];
          while (products.length < 2 * SAMPLES) {
            const salt = random.below(2 ** 32);
            const [first, second] = await probe.errorsBySalt(rotation, probe.engine.capacity, [
              salt,
              salt + 1,
            ]);
            products.push(...first.map((error, index) => (error * second[index]) / 2 ** 64));
          }
          const covariance = products.reduce((sum, product) => sum + product) / products.length;
          const standardError = formulaFor(rotation) * Math.sqrt(2 / products.length);
          expect(covariance, rotation.rotator.name).toBeLessThan(formulaFor(rotation, 1) + 5 * standardError);
        }
      });

      test('a block with no mask, as a constant output or x - x is, comes out right and no noisier', async () => {
        probe.workload = TYPICAL;
        const values = Array.from({ length: 16 }, (_, value) => value);
        for (const rotation of probe.engine.rotations) {
          const { jobs } = await probe.freshJobs(16);
          const batch = new Batch(probe.engine);
          batch.load(
            values.map((index) => ({
              slot: index,
              from: { clear: values.map((value) => value * UNIT) },
              index,
            })),
          );
          batch.bootstrap(jobs, rotation);
          await batch.submit();
          // All have the same error, which is one sample: 30 is five and a half deviations.
          expect(measurement(await probe.resultErrors(values), 0).variance).toBeLessThan(
            30 * formulaFor(rotation),
          );
        }
      });
    },
  );
});

test.each([false, true])(
  "an output never meets its own recomputation's noise (resident: %s)",
  async (resident) => {
    const { clientKey, serverKey } = await generateKeys({ insecure: true });
    const evaluator = await createEvaluator(serverKey);
    onTestFinished(() => evaluator.close());
    const poll = circuit({ x: 'u2', last: 'u2' }, ({ x, last }) => {
      const now = x.mul(x);
      return { now, changed: now.ne(last) };
    });
    const x = await clientKey.encrypt('u2', 3);
    const maskOf = async (value) =>
      unpack((await evaluator.expand(value)).toBytes()).payload.toString('hex', 0, 64);
    const masks = [];
    for (let last = x; masks.length < 4; masks.push(await maskOf(last))) {
      const [{ now }, again] = await evaluator.runAll(poll, Array(2).fill({ x, last }), { resident });
      expect(await maskOf(again.now)).toBe(await maskOf(now));
      last = now;
    }
    expect(new Set(masks).size).toBe(4);
  },
);
