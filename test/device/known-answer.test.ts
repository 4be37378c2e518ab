/** A device that drops the launches of any one kernel of `ring` or `bigint` is caught before it gives a result. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { modular, unsigned } from 'cipherloom/bigint';
import { createNtt, createRing } from 'cipherloom/ring';
import { describe, expect, test } from 'vitest';
import { Device } from '#internal/device/device';
import { InterpretedBackend } from '#internal/device/interpreted/backend';
import { loadChecked } from '#internal/device/known-answer';
import { Arena } from '#internal/device/memory';
import { defineKernel } from '#internal/kernel/builder';
import { RingEngine } from '#internal/ring/engine';
import { CARDS } from '../support/cards.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { ROOT } from '../support/environment.ts';

/** Drops the launches of the kernel that is loaded as number `dropped`. */
class DroppingBackend extends InterpretedBackend {
  loaded = [];

  constructor(target, dropped) {
    super(target);
    this.dropped = dropped;
  }

  async load(kernels) {
    this.loaded.push(...kernels);
  }

  submit(commands) {
    return super.submit(commands.filter(({ kernel }) => !kernel || kernel !== this.loaded[this.dropped]));
  }
}

const TARGETS = {
  // So few threads to a tile that a transform of 32 elements takes two passes.
  GPU: { ...CARDS.Hopper, maxThreads: 1 },
  CPU: { style: 'cpu', vectorBytes: 16, fusedMulAdd: false },
};

const WORK = {
  async 'a ring'(device) {
    const ring = await createRing({ degree: 4, moduli: [17, 41], device });
    const x = await ring.fromCoefficients([1, 2, 3, 4]);
    for (const form of [x, await ring.mul(x, x)]) {
      await ring.addScalar(form, 1);
      await ring.automorphism(form, 3);
    }
    for (const method of ['add', 'sub']) await ring[method](x, x);
    await ring.neg(x);
    await ring.convert(x, [17]);
    await ring.divideAndRound(x);
  },
  async 'a padded transform'(device) {
    const ntt = await createNtt({ size: 32, modulus: 2n ** 64n - 2n ** 32n + 1n, device });
    await ntt.forwardPadded(new Uint32Array(16));
  },
  async 'an engine, as BFV and CKKS use it'({ backend }) {
    const transforms = [{ prime: 193n, root: 125n, negacyclic: true }];
    const engine = await RingEngine.open(backend, new Arena(backend), 5, transforms);
    await engine.transform('inverse', { to: 0, from: 0, rows: 1, basis: await engine.basis([0]) });
  },
  // With zeros, a result that was never written could pass for the right one.
  async 'a field'(device) {
    const field = await modular(3, { device });
    for (const method of ['add', 'sub', 'mul', 'montgomeryMul']) await field[method]([0n], [0n]);
    await field.pow([2n], 10n);
    await field.map((x, y) => x.mul(0).add(y.neg()), [0n], 0n);
    await field.pow([2n], [10n]);
    await field.inverse([2n]);
  },
  async 'unsigned numbers'(device) {
    for (const bits of [33, 64]) {
      const words = await unsigned(bits, { device });
      for (const method of ['add', 'sub', 'mul', 'compare']) await words[method]([0n], [0n]);
    }
  },
};

describe.each(Object.entries(TARGETS))('on a %s', (_, target) => {
  test.each(Object.entries(WORK))('each kernel of %s is checked', async (_, work) => {
    const sound = new DroppingBackend(target);
    await work(new Device(sound));
    expect(sound.loaded.length).toBeGreaterThan(1);
    for (const dropped of sound.loaded.keys()) {
      const device = new Device(new DroppingBackend(target, dropped));
      await expectRefusal(() => work(device), 'DEVICE_FAILURE', /wrong answers in its start-up check/);
    }
  });
});

test('a check that leaves out a kernel does not count', async () => {
  const define = () => defineKernel({ name: 'idle', target: TARGETS.CPU, parameters: {} }, () => {});
  const checked = { key: ['idle'], what: 'idler', define, isRight: async () => true };
  await expectRefusal(
    () => loadChecked(new InterpretedBackend(TARGETS.CPU), checked),
    'INTERNAL',
    /leaves out/,
  );
});

test.each(['ring', 'bigint'])('%s has no other way to load a kernel', (name) => {
  const folder = join(ROOT, 'src', name);
  const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.ts'));
  const loads = (file) => /loadOnce|backend\.load\(/.test(readFileSync(join(folder, file), 'utf8'));
  expect(files.filter(loads)).toEqual([]);
});
