/** The noise of public-key encryption, compression, draws and squashing, held to the formulas. */
import { openDevice } from 'cipherloom';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import * as formulas from '#internal/tfhe/core/noise';
import { chooseParameters, EXTRAS, toyVersion } from '#internal/tfhe/core/parameters';
import { MAX_COMPRESSED_ERROR } from '#internal/tfhe/core/secrets';
import { ExtraProbe } from '../../build/bench/extra-noise.js';
import { BEST_CPU, DEVICES, hasDevice } from '../support/environment.ts';
import { seededRandom } from '../support/integers.ts';
import { expectAgreement } from '../support/noise.ts';

const CLASSIC = chooseParameters({ lowLatency: false, insecure: false });

test('by the formulas, compression fails less often than 2^-128, and squashing leaves 2^-63.6', () => {
  for (const options of [{}, { lowLatency: true }, { gpu: true }]) {
    const parameters = chooseParameters(options);
    const stored = formulas.compressedVariance(parameters);
    expect(formulas.failureLog2(stored, MAX_COMPRESSED_ERROR)).toBeLessThan(-128);
    // Decompression gives a value a sixteenth of the torus on either side, and rounds nothing.
    expect(formulas.failureLog2(stored, 2 ** 28)).toBeLessThan(-128);
    expect(Math.log2(formulas.squashedVariance(parameters.smallDimension)) / 2).toBeCloseTo(
      options.gpu ? -63.67 : -63.6,
      1,
    );
  }
  // TFHE-rs states 2^-129.581 for a bootstrap, and 2^-129.275 for one that follows its decompression.
  const worst = formulas.worstVariance(CLASSIC, 'classic');
  const added =
    25 * (formulas.decompressionVariance(CLASSIC) - formulas.bootstrapVariance(CLASSIC, 'classic'));
  expect(formulas.failureLog2(worst) - formulas.failureLog2(worst - added)).toBeCloseTo(0.306, 1);
});

// A CPU takes a quarter of a second for each real squashing. Toy keys run the same kernels, and give more samples.

describe.each(DEVICES)('%s', (kind) => {
  const isGpu = kind === 'cuda';

  describe.skipIf(!hasDevice(kind))('noise', () => {
    let device;
    beforeAll(async () => {
      device = await openDevice(kind);
    });
    afterAll(() => device.close());

    if (!isGpu) {
      test('of squashing, on toy keys', async () => {
        const probe = await ExtraProbe.open(device.backend, toyVersion(CLASSIC), ['squashing']);
        expectAgreement(await probe.squashingNoise(kind === BEST_CPU ? 400 : 150), 0.1);
        if (kind !== BEST_CPU) return;
        for (const value of [0, 3]) expectAgreement(await probe.squashingNoise(150, () => value), 0.1);
      });
    }
    if (!isGpu && kind !== BEST_CPU) return;

    describe('on real keys', () => {
      let probe;
      beforeAll(async () => {
        probe = await ExtraProbe.open(device.backend, CLASSIC, EXTRAS);
      });

      test('of public-key encryption', async () => {
        expectAgreement(await probe.publicKeyNoise(600), 0.12);
      });

      test('of re-randomising, once and again and again', async () => {
        expectAgreement(await probe.rerandomizationNoise(1000, 1), 0.12);
        expectAgreement(await probe.rerandomizationNoise(400, 16), 0.12);
      });

      test('of compressing one ciphertext in every place of a group', async () => {
        const random = seededRandom(1);
        // Errors that lined up across a group would be up to 256 times the formula.
        const { variance, formula } = await probe.repeatedCompressionNoise(isGpu ? 400 : 40, () =>
          random.pick([0, 3]),
        );
        expect(variance / formula).toBeLessThan(isGpu ? 1.4 : 2.5);
      });

      test('of compression and decompression', async () => {
        const { compressed, decompressed } = await probe.compressionNoise(
          isGpu ? 8192 : 2048,
          isGpu ? 8000 : 250,
        );
        expectAgreement(compressed, 0.1);
        expectAgreement(decompressed, 0.12);
      });

      test('of draws', async () => {
        expectAgreement(await probe.drawNoise(isGpu ? 8000 : 250), 0.12);
      });

      test('of squashing', async () => {
        const measured = await probe.squashingNoise(isGpu ? 1056 : 8);
        if (isGpu) return expectAgreement(measured, 0.08);
        // Eight samples leave these bounds less than once in a million times.
        expect(measured.variance / measured.formula).toBeGreaterThan(1 / 100);
        expect(measured.variance / measured.formula).toBeLessThan(6);
      });
    });
  });
});
