/** All of TFHE on `webgpu`, within the limits that every adapter grants. */
import { circuit, createEvaluator, generateKeys, plain, random } from 'cipherloom/tfhe';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openAtDefaultLimits } from '#internal/device/dawn/provider';
import { Device } from '#internal/device/device';
import { GrowingHeap } from '#internal/device/heap';
import { SHELF_BUFFER_BYTES, SMALL_HEAP_BYTES } from '#internal/device/webgpu/shelves';
import { blockWork, cutIntoSubmissions, SUBMISSION_WORK } from '#internal/device/webgpu/submissions';
import { Engine } from '#internal/tfhe/core/engine';
import { bootstrapBodyWords, keySwitchRows, optionalBodyWords } from '#internal/tfhe/core/keys';
import { OptionalKeys } from '#internal/tfhe/core/optional-keys';
import { chooseParameters } from '#internal/tfhe/core/parameters';
import { NoiseProbe } from '../../build/bench/noise-probe.js';
import { WEBGPU } from '../support/cards.ts';
import { decryptOutputs } from '../support/encrypted.ts';
import { hasDevice, isSoftware } from '../support/environment.ts';
import { expectAgreement } from '../support/noise.ts';

/** Zeros in the shape of a real key with its extras, on a device that only keeps account of its heap. */
async function openOnPaper(options, heapBytes) {
  const info = { id: 'webgpu' };
  const heap = new GrowingHeap(info, heapBytes, async () => true);
  const backend = {
    ...{ info, target: WEBGPU, units: 32, load: async () => {}, submit: async () => [] },
    availableBytes: async () => heap.largestGap(),
    allocate: (bytes) => heap.allocate(bytes),
    free: async (address) => heap.free(address),
    shelves: heapBytes > SMALL_HEAP_BYTES ? undefined : { allocate: async () => 2 ** 32, copy: () => ({}) },
  };
  const parameters = chooseParameters(options);
  const zeros = (name) => [name, new Uint32Array(optionalBodyWords(parameters, name))];
  const keys = {
    parameters,
    seed: new Uint8Array(32),
    keySwitchBodies: new Uint32Array(keySwitchRows(parameters)),
    bootstrapBodies: parameters.keyKinds.map((kind) => new Uint32Array(bootstrapBodyWords(parameters, kind))),
    optionalBodies: Object.fromEntries(['packing', 'decompression', 'random'].map(zeros)),
  };
  return { engine: await Engine.open(backend, keys), keys };
}

test.each([{}, { lowLatency: true }, { gpu: true }])(
  'real keys for %o fit the default buffer, with room to work',
  async (options) => {
    const { engine, keys } = await openOnPaper(options, 2 ** 27);
    const optionalKeys = new OptionalKeys(engine, keys);
    await optionalKeys.packer();
    for (const name of ['decompression', 'random']) await optionalKeys.prepareRotations(name);
    await engine.reserve(1024);
    expect(engine.capacity).toBeGreaterThanOrEqual(128);
  },
);

test('the widest launch of real bootstraps goes in short submissions', async () => {
  const { engine } = await openOnPaper({}, 2 ** 31);
  const [rotation] = engine.rotations;
  const launches = [engine.switchLaunches, engine.rotateLaunches].flatMap((make) =>
    make.call(engine, engine.capacity, 0, rotation),
  );
  const stretches = launches
    .filter(({ kernel }) => kernel === rotation.rotator.kernels[0])
    .map(({ values }) => values.slice(-2));
  // The estimate takes the loop of steps to have this many turns.
  const { mostTurns } = rotation.rotator.kernels[0].entry.body.find((instruction) => instruction.mostTurns);
  expect(Math.max(...stretches.map(([first, end]) => end - first))).toBeLessThanOrEqual(mostTurns);
  expect([...stretches.map(([first]) => first), 918]).toEqual([0, ...stretches.map(([, end]) => end)]);
  for (const dispatches of cutIntoSubmissions(launches, ({ kernel }) => blockWork(kernel))) {
    const work = dispatches.reduce(
      (sum, { launch, first, end }) => sum + (end - first) * blockWork(launch.kernel),
      0,
    );
    expect(work).toBeLessThanOrEqual(SUBMISSION_WORK);
  }
});

describe.skipIf(!hasDevice('webgpu'))('at the default limits', () => {
  let device;
  beforeAll(async () => {
    device = new Device(await openAtDefaultLimits());
  });
  afterAll(() => device.close());

  test('a shelf keeps what is copied across the end of one of its buffers', async () => {
    const { backend } = device;
    const [shelf, heap] = [
      await backend.shelves.allocate(SHELF_BUFFER_BYTES + 256),
      await backend.allocate(256),
    ];
    const data = Uint8Array.from({ length: 64 }, (_, index) => index + 1);
    const [bytes] = await backend.submit([
      { kind: 'write', to: heap, data: data.slice() },
      backend.shelves.copy(shelf + SHELF_BUFFER_BYTES - 24, heap, 64),
      backend.shelves.copy(heap + 128, shelf + SHELF_BUFFER_BYTES - 16, 56),
      { kind: 'read', from: heap + 128, bytes: 56 },
    ]);
    expect(bytes).toEqual(data.subarray(8));
    for (const address of [shelf, heap]) await backend.free(address);
  });

  test.skipIf(isSoftware('webgpu')).each([{}, { gpu: true }])(
    'real keys for %o leave the noise of the formulas',
    async (options) => {
      const probe = await NoiseProbe.open(device.backend, chooseParameters(options));
      onTestFinished(() => probe.engine.close());
      const [rotation] = probe.engine.rotations;
      expectAgreement(await probe.bootstrapNoise(rotation, 3000), 0.12);
      const { keySwitch, modulusSwitch } = await probe.switchNoise(rotation, 5000);
      expectAgreement(keySwitch, 0.05);
      expectAgreement(modulusSwitch, 0);
    },
  );

  test('every form of ciphertext goes through, and draws are those of a CPU', async () => {
    expect(device.backend.target).toEqual(WEBGPU);
    const { clientKey, serverKey } = await generateKeys({
      gpu: true,
      insecure: isSoftware('webgpu'),
      compression: true,
      random: true,
      squashing: true,
    });
    const subject = circuit({ x: 'u4', y: 'u4', seed: plain('u128') }, ({ x, y, seed }) => ({
      product: x.mul(y),
      drawn: random('u16', seed),
    }));
    const publicKey = await clientKey.createPublicKey();
    const y = await publicKey.encrypt('u4', 7);
    const answers = [];
    for (const where of [device, 'wasm']) {
      const evaluator = await createEvaluator(serverKey, { device: where });
      const x = await evaluator.upload(await evaluator.compress(await clientKey.encrypt('u4', 13)));
      const outputs = await evaluator.run(subject, { x, y, seed: 1 }, { rerandomize: publicKey });
      const squashed = await clientKey.decrypt(await evaluator.squash(outputs.product));
      answers.push({ ...(await decryptOutputs(clientKey, outputs)), squashed });
      await evaluator.close();
    }
    expect(answers[0]).toEqual({ product: 11n, squashed: 11n, drawn: answers[1].drawn });
  });
});
