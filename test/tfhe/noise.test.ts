/** A noise fault decrypts correctly for years before it bites, so each stage is held to its formula. */
import { openDevice } from 'cipherloom';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import * as formulas from '#internal/tfhe/core/noise';
import { chooseParameters, rotationKinds } from '#internal/tfhe/core/parameters';
import { measurement, NoiseProbe, TYPICAL } from '../../build/bench/noise-probe.js';
import { BEST_CPU, DEVICES, hasDevice } from '../support/environment.ts';
import { expectAgreement } from '../support/noise.ts';

const CLASSIC = chooseParameters({ lowLatency: false, insecure: false });
const LOW_LATENCY = chooseParameters({ lowLatency: true, insecure: false });
const GPU = chooseParameters({ gpu: true });

test('the formulas give the figures that TFHE-rs publishes for the same parameters', () => {
  expect(formulas.keySwitchVariance(CLASSIC) / 2.33e-7).toBeCloseTo(1, 2);
  expect(formulas.keySwitchVariance(LOW_LATENCY) / 1.48e-7).toBeCloseTo(1, 2);
  expect(formulas.modulusSwitchVariance(CLASSIC, 'classic') / 1.14e-6).toBeCloseTo(1, 2);
  expect(formulas.modulusSwitchVariance(LOW_LATENCY, 'multiBit') / 1.08e-6).toBeCloseTo(1, 2);
  expect(formulas.bootstrapVariance(CLASSIC, 'classic') / 1.18e-9).toBeCloseTo(1, 1.5);
});

test('the chance of failure is the Gaussian tail beyond 1/64 of the torus', () => {
  // erfc(10 / sqrt(2)), from tables.
  expect(formulas.failureLog2((1 / 64 / 10) ** 2)).toBeCloseTo(Math.log2(1.5239706e-23), 1);
});

test('every key of every secure set fails less often than 2^-128', () => {
  for (const parameters of [CLASSIC, LOW_LATENCY]) {
    for (const kind of parameters.keyKinds) {
      expect(formulas.failureLog2(formulas.worstVariance(parameters, kind))).toBeLessThan(-128);
    }
  }
});

test('gpu keys keep a margin: of 9 bits on any device, or of bootstraps twice as noisy as the formula', () => {
  const noisiest = Math.max(...rotationKinds(GPU).map((kind) => formulas.bootstrapVariance(GPU, kind)));
  expect(rotationKinds(GPU)).toEqual(['classic', 'grouped']);
  for (const kind of rotationKinds(GPU)) {
    const worst = formulas.worstVariance(GPU, kind);
    expect(formulas.failureLog2(worst)).toBeLessThan(-137);
    expect(formulas.failureLog2(worst + formulas.heaviestSumVariance(GPU, noisiest))).toBeLessThan(-128);
  }
});

describe.each(DEVICES)('%s', (kind) => {
  const isGpu = kind === 'cuda';

  // On a CPU, low-latency keys differ only in their key switch, which is exact, and so leaves the same noise on every CPU.
  const sets = isGpu || kind === BEST_CPU ? [CLASSIC, LOW_LATENCY, GPU] : [CLASSIC];

  describe.skipIf(!hasDevice(kind)).each(sets)('noise on the $name parameters', (parameters) => {
    let device;
    let probe;
    beforeAll(async () => {
      device = await openDevice(kind);
      probe = await NoiseProbe.open(device.backend, parameters);
    });
    afterAll(() => device.close());

    test('after the key switch and the modulus switch', async () => {
      for (const rotation of new Map(
        probe.engine.rotations.map((each) => [each.rotator.keyKind, each]),
      ).values()) {
        const { keySwitch, modulusSwitch } = await probe.switchNoise(rotation, isGpu ? 20_000 : 4000);
        expectAgreement(keySwitch, 0.05);
        // The centred switch adds the same variance under every key.
        expectAgreement(modulusSwitch, rotation.rotator.keyKind === 'multiBit' ? 0.07 : 0);
      }
    });

    test('after the switches, of equal values at the end of the range, with a weight', async () => {
      probe.workload = { ...TYPICAL, value: () => 3, weight: 4 };
      onTestFinished(() => {
        probe.workload = TYPICAL;
      });
      const { keySwitch, modulusSwitch } = await probe.switchNoise(probe.engine.rotations[0], 2000);
      expectAgreement(keySwitch, 0.05);
      expectAgreement(modulusSwitch, 0);
    });

    // A CPU ignores the multi-bit key, and the classic parameters have measured its rotation.
    if (!isGpu && parameters === LOW_LATENCY) return;

    test('after each blind rotation', async () => {
      for (const rotation of probe.engine.rotations) {
        expectAgreement(await probe.bootstrapNoise(rotation, isGpu ? 8000 : 800), 0.12);
      }
    });

    test('of the heaviest sum, when all its 25 bootstraps have the same input', async () => {
      for (const rotation of probe.engine.rotations) {
        const count = isGpu ? 200 : Math.min(16, probe.engine.capacity);
        const runs = await probe.errorsBySalt(
          rotation,
          count,
          Array.from({ length: 25 }, (_, salt) => salt),
        );
        const sums = runs[0].map((_, index) => runs.reduce((sum, errors) => sum + errors[index], 0));
        const own = formulas.bootstrapVariance(parameters, rotation.rotator.keyKind);
        const { variance, formula } = measurement(sums, 25 * own + 600 * formulas.sharedVariance(parameters));
        // Noise that was the same in all would be 22 times the formula.
        expect(variance / formula).toBeLessThan(isGpu ? 2 : 5);
      }
    });

    test('of two bootstraps of one block is unrelated, unless they share a salt', async () => {
      for (const rotation of probe.engine.rotations) {
        const errors = await probe.errorsBySalt(rotation, 8, [0, 0, 1, 2 ** 23]);
        const distance = (other) =>
          Math.hypot(...other.map((error, index) => error - errors[0][index])) / 2 ** 32;
        const deviation = Math.sqrt(formulas.bootstrapVariance(parameters, rotation.rotator.keyKind));
        expect(distance(errors[1])).toBe(0);
        // Unrelated errors lie about four deviations apart over eight blocks.
        for (const salted of errors.slice(2)) expect(distance(salted)).toBeGreaterThan(deviation / 4);
      }
    });
  });
});
