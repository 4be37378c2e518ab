/** The kernels that this machine would not pick by itself: those of other cards and other vector widths. */
import { describe, expect, onTestFinished, test } from 'vitest';
import { openCuda } from '#internal/device/cuda/provider';
import { InterpretedBackend } from '#internal/device/interpreted/backend';
import { openNative } from '#internal/device/native/provider';
import { packKernel } from '#internal/tfhe/core/compression/packer';
import { loadKernelSet, loadKeySwitcher } from '#internal/tfhe/core/kernel-set';
import { chooseParameters, PACKING } from '#internal/tfhe/core/parameters';
import { checkKernels, checkOptionalKernels } from '#internal/tfhe/core/self-check';
import { squashingKernels } from '#internal/tfhe/core/squashing/kernels';
import { NoiseProbe } from '../../build/bench/noise-probe.js';
import { assemble, CARDS } from '../support/cards.ts';
import { hasDevice, hasProgram } from '../support/environment.ts';

const toy = (lowLatency) => chooseParameters({ lowLatency, insecure: true });

/** Bootstraps random values with each kernel, and returns each one's variance over the formula's. */
async function noiseRatios(backend, parameters, samples) {
  const probe = await NoiseProbe.open(backend, parameters);
  const ratios = {};
  for (const rotation of probe.engine.rotations) {
    const { variance, formula } = await probe.bootstrapNoise(rotation, samples);
    ratios[rotation.rotator.name] = variance / formula;
  }
  return ratios;
}

describe('in the interpreter', () => {
  test.each([false, true])('GPU kernels give known answers (lowLatency: %s)', async (lowLatency) => {
    await expect(
      checkKernels(new InterpretedBackend(CARDS.Hopper), toy(lowLatency)),
    ).resolves.toBeUndefined();
  });

  test('GPU kernels for compression give known answers', async () => {
    const backend = new InterpretedBackend(CARDS.Turing);
    await expect(checkOptionalKernels(backend, toy(false), 'compression')).resolves.toBeUndefined();
  });

  test('the kernels of a CPU with eight lanes give known answers', async () => {
    const backend = new InterpretedBackend({ style: 'cpu', vectorBytes: 64, fusedMulAdd: true });
    await expect(checkKernels(backend, toy(false))).resolves.toBeUndefined();
  });
});

test.each([
  ['Turing', ['compact', 'multi-bit']],
  ['Ampere', ['compact', 'multi-bit']],
  ['Hopper', ['throughput', 'compact', 'multi-bit']],
])('%s gets the kernels that fit its shared memory', async (name, expected) => {
  const { rotations } = await loadKernelSet(new InterpretedBackend(CARDS[name]), toy(true));
  expect(rotations.map(({ rotator }) => rotator.name)).toEqual(expected);
});

test.skipIf(!hasProgram('ptxas')).each(Object.entries(CARDS))(
  'ptxas builds every kernel for %s without spills',
  async (_, target) => {
    const reports = [];
    const load = async (kernels) => reports.push(...kernels.map((kernel) => assemble(kernel, target)));
    const backend = { target, units: 1, load };
    for (const lowLatency of [false, true]) await loadKernelSet(backend, toy(lowLatency));
    await loadKeySwitcher(backend, PACKING.keySwitch);
    await load([packKernel(target), ...Object.values(squashingKernels(target))]);
    expect(reports.length).toBeGreaterThan(10);
    for (const report of reports) expect(report).toContain(' 0 bytes spill stores');
  },
);

test.skipIf(!hasDevice('cuda'))("cuda runs Turing's kernels, with the noise of the formulas", async () => {
  const backend = await openCuda(0, CARDS.Turing);
  onTestFinished(() => backend.close());
  const ratios = await noiseRatios(backend, chooseParameters({ lowLatency: true, insecure: false }), 4000);
  expect(ratios).toEqual({ compact: expect.closeTo(1, 0.3), 'multi-bit': expect.closeTo(1, 0.3) });
});

describe.skipIf(!hasDevice('native'))('native', () => {
  test.each([
    { vectorBytes: 32, fusedMulAdd: true },
    { vectorBytes: 16, fusedMulAdd: true },
    { vectorBytes: 16, fusedMulAdd: false },
  ])('gives known answers with $vectorBytes-byte vectors (fused: $fusedMulAdd)', async (wanted) => {
    const backend = await openNative(2, (widest) => ({
      ...widest,
      vectorBytes: Math.min(widest.vectorBytes, wanted.vectorBytes),
      fusedMulAdd: widest.fusedMulAdd && wanted.fusedMulAdd,
    }));
    onTestFinished(() => backend.close());
    await expect(checkKernels(backend, toy(false))).resolves.toBeUndefined();
  });
});
