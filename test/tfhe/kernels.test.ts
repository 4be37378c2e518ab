/** The kernels that this machine would not pick by itself: those of other cards and other vector widths. */
import { describe, expect, onTestFinished, test } from 'vitest';
import { openCuda } from '#internal/device/cuda/provider';
import { InterpretedBackend } from '#internal/device/interpreted/backend';
import { openNative } from '#internal/device/native/provider';
import { emitPtx } from '#internal/kernel/emit/ptx';
import { packKernel } from '#internal/tfhe/core/compression/packer';
import { loadKernelSet, loadKeySwitcher } from '#internal/tfhe/core/kernel-set';
import { chooseParameters, KEY_KINDS, PACKING } from '#internal/tfhe/core/parameters';
import { checkKernels, checkOptionalKernels } from '#internal/tfhe/core/self-check';
import { squashingKernels } from '#internal/tfhe/core/squashing/kernels';
import { NoiseProbe } from '../../build/bench/noise-probe.js';
import { assemble, CARDS } from '../support/cards.ts';
import { hasDevice, hasProgram } from '../support/environment.ts';

const OPTIONS = ['default', 'lowLatency', 'gpu'];
const toy = (option) => chooseParameters({ [option]: true, insecure: true });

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
  test.each([
    ['Hopper', 'lowLatency'],
    ['Hopper', 'gpu'],
    ['Turing', 'gpu'],
  ])('the kernels of %s give known answers on %s keys', async (name, option) => {
    await expect(checkKernels(new InterpretedBackend(CARDS[name]), toy(option))).resolves.toBeUndefined();
  });

  test('GPU kernels for compression give known answers', async () => {
    const backend = new InterpretedBackend(CARDS.Turing);
    await expect(checkOptionalKernels(backend, toy('default'), 'compression')).resolves.toBeUndefined();
  });

  test('the kernels of a CPU with eight lanes give known answers', async () => {
    const backend = new InterpretedBackend({ style: 'cpu', vectorBytes: 64, fusedMulAdd: true });
    await expect(checkKernels(backend, toy('default'))).resolves.toBeUndefined();
  });
});

/** Loads every kernel that TFHE has for a target. */
async function allKernels(target) {
  const kernels = [];
  const backend = {
    target,
    units: 1,
    load: async (more) => kernels.push(...more),
    residentClusters: async () => 1,
  };
  for (const option of OPTIONS) await loadKernelSet(backend, toy(option));
  await loadKeySwitcher(backend, PACKING.keySwitch);
  return [...kernels, packKernel(target), ...Object.values(squashingKernels(target))];
}

const IN_DOUBLES = ['throughput', 'compact', 'multi-bit', 'multi-bit cluster'];

test.each([
  ['Turing', ['exact'], ['exact']],
  ['Ampere', ['compact', 'multi-bit'], ['compact']],
  ['Ada', ['exact'], ['exact']],
  ['Hopper', IN_DOUBLES, ['grouped', 'cluster']],
  ['Blackwell', IN_DOUBLES, ['grouped', 'cluster']],
  ['Blackwell for games', ['exact'], ['exact']],
])('%s gets the rotations that suit it', async (name, ...expected) => {
  const backend = { target: CARDS[name], units: 132, load: async () => {}, residentClusters: async () => 15 };
  const sets = await Promise.all(
    OPTIONS.map(async (option) =>
      (await loadKernelSet(backend, toy(option))).rotations.map(({ rotator }) => rotator),
    ),
  );
  expect(sets.slice(1).map((rotators) => rotators.map((rotator) => rotator.name))).toEqual(expected);

  // No kernel is kept in vain: each is the fastest under some key, at some width.
  const fastest = sets.flatMap((rotators) =>
    Array.from({ length: 528 }, (_, less) => {
      const time = (rotator) => rotator.microseconds(less + 1) / KEY_KINDS[rotator.keyKind].groupBits;
      return rotators.toSorted((a, b) => time(a) - time(b))[0];
    }),
  );
  expect(new Set(fastest).size).toBe(new Set(sets.flat()).size);
});

test('a card whose doubles are slow is given no instruction on doubles', async () => {
  const countOn = async (target) => {
    const texts = (await allKernels(target)).map((kernel) => emitPtx(kernel, target));
    // Declarations start with a dot.
    return texts.flatMap((text) => text.match(/^[^.\n].*f64/gm) ?? []).length;
  };
  expect(await countOn({ ...CARDS.Hopper, fastDoubles: false })).toBe(0);
  expect(await countOn(CARDS.Ampere)).toBeGreaterThan(1000);
});

test.skipIf(!hasProgram('ptxas')).each(Object.entries(CARDS))(
  'ptxas builds every kernel for %s, with next to no spills',
  async (_, target) => {
    const kernels = await allKernels(target);
    expect(kernels.length).toBeGreaterThan(10);
    for (const kernel of new Map(kernels.map((each) => [emitPtx(each, target), each])).values()) {
      const spilled = Number(/(\d+) bytes spill stores/.exec(assemble(kernel, target))[1]);
      // The rotations fill their registers, and put aside a few addresses. None has been tuned for Blackwell.
      const isRotation = /^rotate|InClusters$/.test(kernel.entry.name);
      const allowed = isRotation ? (target.architecture < 100 ? 32 : 512) : 0;
      expect(spilled, kernel.entry.name).toBeLessThanOrEqual(allowed);
    }
  },
);

test.skipIf(!hasDevice('cuda')).each([
  ['Turing', 'default', ['exact']],
  ['Turing', 'gpu', ['exact']],
  ['Ampere', 'lowLatency', ['compact', 'multi-bit']],
  ['Ampere', 'gpu', ['compact']],
])("cuda runs %s's kernels on %s keys, with the noise of the formulas", async (name, option, expected) => {
  const backend = await openCuda(0, { ...CARDS[name], maxSharedBytes: 64 * 1024 });
  onTestFinished(() => backend.close());
  const ratios = await noiseRatios(backend, chooseParameters({ [option]: true }), 4000);
  expect(ratios).toEqual(Object.fromEntries(expected.map((rotator) => [rotator, expect.closeTo(1, 0.3)])));
});

test.skipIf(!hasDevice('cuda')).each(['gpu', 'lowLatency'])(
  'on cuda, each rotation of %s keys is right at every narrow width',
  async (option) => {
    const backend = await openCuda(0);
    onTestFinished(() => backend.close());
    const probe = await NoiseProbe.open(backend, toy(option));
    for (const rotation of probe.engine.rotations) {
      for (let count = 1; count <= 140; count++) {
        const [errors] = await probe.errorsBySalt(rotation, count, [count]);
        expect(Math.max(...errors.map(Math.abs))).toBeLessThan(2 ** 18);
      }
    }
  },
);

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
    for (const option of ['default', 'gpu'])
      await expect(checkKernels(backend, toy(option))).resolves.toBeUndefined();
  });
});
