/** Whole networks on CKKS, against onnxruntime, on inputs that were not among the samples. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openDevice } from 'cipherloom';
import * as ckks from 'cipherloom/ckks';
import { compileModel, Model, ModelClient } from 'cipherloom/onnx';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Encrypted } from '#internal/onnx/encrypted';
import { withHeader } from '../support/container.ts';
import { onEveryDevice } from '../support/devices.ts';
import { ROOT } from '../support/environment.ts';
import { node, model as onnx, tensor } from './build.ts';
import { device, errorOf, inputsOf, perceptron, referenceScores, runEncrypted, weight } from './networks.ts';
import { runReference } from './reference.ts';

const toy = (bytes, length, options = {}) =>
  compileModel(bytes, { samples: inputsOf(40, length), insecure: true, ...options });
const placeOfLargest = (scores) => scores.indexOf(Math.max(...scores));
const distance = (a, b) => Math.max(...Array.from(a, (value, index) => Math.abs(value - b[index])));

/** Unseen inputs may do somewhat worse than the samples did. */
function expectAsReported({ report }, results, expected) {
  expect(results.length).toBe(expected.length);
  const error = Math.max(...results.map((scores, index) => distance(scores, expected[index])));
  expect(error).toBeLessThan(4 * report.agreement.maxError + 1e-5);
  expect(
    errorOf(
      results.flatMap((scores) => [...scores]),
      expected.flat(),
    ),
  ).toBeLessThan(0.01);
}

test.each([
  ['lenet', [1, 1, 14, 14]],
  ['activations', [1, 4]],
  ['shortcut', [1, 4, 6, 6]],
  ['decoder', [1, 2, 4, 4]],
  ['shuffle', [1, 4, 3, 3]],
  ['attention', [1, 3, 4]],
])("PyTorch's %s", async (name, shape) => {
  const bytes = readFileSync(join(ROOT, `test/onnx/exported/${name}.onnx`));
  const length = shape.reduce((size, each) => size * each);
  const model = await toy(bytes, length);
  const inputs = inputsOf(4, length, 2);
  const expected = [];
  for (const data of inputs) expected.push((await runReference(bytes, { x: { shape, data } })).flat());
  expectAsReported(model, model.simulate(inputs), expected);
  expectAsReported(model, await runEncrypted(model, inputs.slice(0, 1)), expected.slice(0, 1));
});

describe('a batch', () => {
  const bytes = perceptron([12, 6, 3], 'Mul');
  test.each([
    [1, 1, 'by itself'],
    [5, 5, '8 inputs are packed together'],
    [16, 11, '8 inputs are packed together'],
    [300, 131, 'goes to a slot'],
  ])('of %i takes %i inputs', async (batch, count, packing) => {
    const model = await toy(bytes, 12, { batch });
    expect(model.report.method).toContain(packing);
    const inputs = inputsOf(count, 12, 2);
    expectAsReported(model, await runEncrypted(model, inputs), await referenceScores(bytes, inputs));
  });
});

describe('depth', () => {
  const bytes = perceptron([6, 8, 8, 8, 8, 8, 8, 3], 'Relu');

  test('takes bootstraps when the levels run out, about one for each ReLU', async () => {
    const model = await toy(bytes, 6, { batch: 2, tolerance: 0.005 });
    expect(model.report.operations.bootstraps).toBeGreaterThan(1);
    expect(model.report.operations.bootstraps).toBeLessThan(8);
    const inputs = inputsOf(2, 6, 2);
    expectAsReported(model, await runEncrypted(model, inputs), await referenceScores(bytes, inputs));
  });

  test('is refused without them', async () => {
    await expect(toy(bytes, 6, { bootstrapping: false })).rejects.toThrow(
      /depth of \d+.*'bootstrapping' is false/,
    );
  });

  test('grows with a finer tolerance, until none will do', async () => {
    const shallow = perceptron([6, 8, 3], 'Relu');
    const [coarse, fine] = await Promise.all([0.1, 1e-4].map((tolerance) => toy(shallow, 6, { tolerance })));
    expect(fine.report.agreement.maxError).toBeLessThan(1e-4);
    expect(coarse.report.operations.multiplications).toBeLessThan(fine.report.operations.multiplications);
    await expect(toy(shallow, 6, { tolerance: 1e-12 })).rejects.toThrow(
      /is off by .* at best, and the tolerance is 1e-12/,
    );
  });
});

test('a small model is not given bootstrapping keys for the sake of precision that nobody asked for', async () => {
  const { report } = await compileModel(perceptron([6, 8, 8, 2], 'Relu'), { samples: inputsOf(40, 6) });
  expect(report.operations.bootstraps).toBe(0);
});

test('a chain of products keeps its precision', async () => {
  const bytes = onnx({
    inputs: { x0: ['N', 3] },
    weights: { w: weight(0.1, 3, 4), b: tensor([4], [1, 1, 1, 1]), v: weight(1, 4, 2) },
    nodes: [
      node('Gemm', ['x0', 'w', 'b'], 'p0'),
      ...[0, 1, 2, 3].map((index) => node('Mul', [`p${index}`, `p${index}`], `p${index + 1}`)),
      node('MatMul', ['p4', 'v'], 'y'),
    ],
    outputs: ['y'],
  });
  const [model, inputs] = [await toy(bytes, 3, { batch: 4 }), inputsOf(4, 3)];
  expectAsReported(model, await runEncrypted(model, inputs), await referenceScores(bytes, inputs));
});

test('a strided convolution fills its gaps with channels, so the next has few diagonals', async () => {
  const window = { pads: [1, 1, 1, 1] };
  const bytes = onnx({
    inputs: { x: ['N', 4, 16, 16] },
    weights: { a: weight(0.2, 16, 4, 3, 3), b: weight(0.1, 16, 16, 3, 3) },
    nodes: [
      node('Conv', ['x', 'a'], 'h', { ...window, strides: [2, 2] }),
      node('Mul', ['h', 'h'], 's'),
      node('Conv', ['s', 'b'], 'y', window),
    ],
    outputs: ['y'],
  });
  const { report } = await compileModel(bytes, { samples: inputsOf(2, 1024) });
  // Four planes, with windows of 4 by 4 and then 7 by 7 shifts. In order, the first alone would have all 1,024 diagonals.
  expect(report.operations.plainProducts).toBeLessThanOrEqual(4 * (16 + 49));
  expect(report.method).toContain('3 levels');
});

describe("the output 'label'", () => {
  const bytes = perceptron([5, 6, 5], 'Mul', 'Softmax');

  test.each([1, 100])(
    'is the class, and the ciphertext holds flags alone, in a batch of %i',
    async (batch) => {
      const model = await toy(bytes, 5, { output: 'label', batch });
      const inputs = inputsOf(batch, 5, 3);
      const { client } = model;
      const { clientKey, serverKey } = await client.generateKeys({ device });
      const server = await model.load(serverKey, { device });
      const output = await server.run(await client.encrypt(clientKey, inputs));
      const scores = await referenceScores(bytes, inputs);
      expect(await client.decrypt(clientKey, output)).toEqual(scores.map(placeOfLargest));

      const [{ ciphertexts }] = Encrypted.open('test', output, 'model output');
      const slots = (await Promise.all(ciphertexts.map((each) => clientKey.decrypt(each)))).flatMap(
        (each) => [...each],
      );
      const between = slots.filter((value) => Math.min(Math.abs(value), Math.abs(value - 1)) > 1e-4);
      // Only the two flags of a near tie lie between. Spare lanes may repeat one.
      const nearTies = scores.filter(
        (own) => own.filter((score) => score > 0.8 * Math.max(...own)).length > 1,
      );
      expect(between.length).toBeLessThanOrEqual(4 * nearTies.length);
      expect(between.length).toBeLessThan(slots.length / 8);
      await server.close();
    },
  );

  test('of one sigmoid is one of two classes, and of one plain score is refused', async () => {
    const binary = perceptron([5, 1], 'Relu', 'Sigmoid');
    const inputs = inputsOf(16, 5, 2);
    const model = await toy(binary, 5, { output: 'label', batch: 16 });
    const expected = (await referenceScores(binary, inputs)).map(([chance]) => Number(chance > 0.5));
    expect(new Set(expected).size).toBe(2);
    expect(await runEncrypted(model, inputs)).toEqual(expected);
    await expect(toy(perceptron([5, 1], 'Relu'), 5, { output: 'label' })).rejects.toThrow(
      /needs a score for each class/,
    );
  });

  test.each([0, 1])('breaks a tie as ArgMax does, with select_last_index %i', async (last) => {
    const nodes = [node('ArgMax', 'x', 'y', { axis: 1, select_last_index: last })];
    const model = await toy(onnx({ inputs: { x: [1, 4] }, nodes, outputs: ['y'] }), 4, {
      output: 'label',
      batch: 2,
    });
    const inputs = [
      [0.1, 0.7, -1, 0.7],
      [0.5, 0.5, 0.5, 0.5],
    ];
    expect(await runEncrypted(model, inputs)).toEqual(last ? [3, 3] : [1, 0]);
  });
});

test('a label among very many that tie is refused, since their flags are lost in the noise', async () => {
  const nodes = [node('Identity', 'x', 'y')];
  const model = await toy(onnx({ inputs: { x: [1, 20] }, nodes, outputs: ['y'] }), 20, { output: 'label' });
  const tying = (count) => Array.from({ length: 20 }, (_, index) => (index < 20 - count ? -1 : 1));
  expect(model.simulate([tying(10)])).toEqual([10]);
  expect(() => model.simulate([tying(19)])).toThrow(/nearly tie/);
});

test('two chances from one sigmoid need no polynomial', async () => {
  const bytes = onnx({
    inputs: { x0: ['N', 3] },
    weights: { w: weight(2, 3, 1), one: tensor([], [1]) },
    nodes: [
      node('MatMul', ['x0', 'w'], 'z'),
      node('Sigmoid', 'z', 'p'),
      node('Sub', ['one', 'p'], 'q'),
      node('Concat', ['q', 'p'], 'y', { axis: 1 }),
    ],
    outputs: ['y'],
  });
  const [model, labeller] = [await toy(bytes, 3), await toy(bytes, 3, { output: 'label' })];
  expect(model.report.operations.multiplications).toBe(0);
  const inputs = inputsOf(8, 3, 2);
  const expected = await referenceScores(bytes, inputs);
  expectAsReported(model, model.simulate(inputs), expected);
  expect(labeller.simulate(inputs)).toEqual(expected.map(placeOfLargest));
});

test('a last softmax is left to the client, who gets centred logits', async () => {
  const bytes = perceptron([5, 4], 'Relu', 'Softmax');
  const model = await toy(bytes, 5);
  expect(model.report.operations.multiplications).toBe(0);
  const inputs = inputsOf(1, 5, 2);
  const { client } = model;
  const { clientKey, serverKey } = await client.generateKeys({ device });
  const server = await model.load(serverKey, { device });
  const output = await server.run(await client.encrypt(clientKey, inputs));
  expectAsReported(model, await client.decrypt(clientKey, output), await referenceScores(bytes, inputs));
  const logits = await clientKey.decrypt(Encrypted.open('test', output, 'model output')[0].ciphertexts[0]);
  expect(Math.abs(logits.reduce((sum, logit) => sum + logit))).toBeLessThan(1e-4 * Math.max(...logits));
  await server.close();
});

test('what no polynomial follows is refused by its node', async () => {
  const of = (op) =>
    onnx({ inputs: { x: [1, 2] }, nodes: [node(op, 'x', 'y', {}, 'culprit')], outputs: ['y'] });
  await expect(toy(of('Reciprocal'), 2)).rejects.toThrow(/'culprit' is a divisor that takes both signs/);
  await expect(toy(of('Log'), 2)).rejects.toThrow(
    /On sample \d+, the clear model's 'culprit' is infinite or not a number/,
  );
});

test('a model and its client go through bytes, and the client does not grow with the weights', async () => {
  const [small, large] = await Promise.all([8, 100].map((size) => toy(perceptron([6, size, 3], 'Mul'), 6)));
  expect(large.client.toBytes().length).toBeLessThan(small.client.toBytes().length + 200);
  const [model, client] = [Model.fromBytes(large.toBytes()), ModelClient.fromBytes(large.client.toBytes())];
  const inputs = inputsOf(1, 6, 2);
  expect(model.simulate(inputs)).toEqual(large.simulate(inputs));
  expect(model.report).toEqual(large.report);
  await expect(client.generateKeys({ device })).rejects.toMatchObject({ code: 'INSECURE_PARAMETERS' });
  const { clientKey, serverKey } = await client.generateKeys({ device, insecure: true });
  expect(Math.abs(serverKey.toBytes().length / model.report.sizes.serverKey - 1)).toBeLessThan(0.05);
  const server = await model.load(serverKey, { device });
  const [scores] = await client.decrypt(clientKey, await server.run(await client.encrypt(clientKey, inputs)));
  expect(errorOf(scores, large.simulate(inputs)[0])).toBeLessThan(1e-3);
  await server.close();
});

test('keys with other parameters are refused, before any work', async () => {
  const model = await toy(perceptron([4, 2], 'Relu'), 4);
  const type = ckks.vector(4, { range: [-1, 1] });
  const other = await ckks.generateKeys({
    circuits: [ckks.circuit({ x: type }, ({ x }) => ({ y: x.square() }))],
    insecure: true,
    device,
  });
  const refusal = { code: 'KEY_MISMATCH', message: expect.stringContaining('other parameters') };
  await expect(model.client.encrypt(other.clientKey, inputsOf(1, 4))).rejects.toMatchObject(refusal);
  await expect(model.load(other.serverKey, { device })).rejects.toMatchObject(refusal);
});

test("a client that hides a toy ring behind 'secure' is refused", async () => {
  const { client } = await toy(perceptron([4, 2], 'Relu'), 4);
  expect(() => ModelClient.fromBytes(withHeader(client.toBytes(), { insecure: false }))).toThrow(
    /128-bit security/,
  );
});

test('a model that is too large for the device is refused when it is loaded', async () => {
  const model = await toy(perceptron([200, 40, 2], 'Relu'), 200, { batch: 128 });
  const { serverKey } = await model.client.generateKeys({ device });
  const small = await openDevice('wasm', { threads: 1 });
  onTestFinished(() => small.close());
  await (await model.load(serverKey, { device: small })).close();
  await small.backend.allocate((await small.backend.availableBytes()) - 2 ** 20);
  await expect(model.load(serverKey, { device: small })).rejects.toMatchObject({
    code: 'OUT_OF_MEMORY',
    message: expect.stringMatching(/^This model needs [\d,]+ bytes on the wasm device/),
  });
});

test('compiling reports its progress, and can be cancelled', async () => {
  const [bytes, fractions, control] = [perceptron([50, 50, 2], 'Relu'), [], new AbortController()];
  await toy(bytes, 50, { onProgress: ({ fraction }) => fractions.push(fraction) });
  expect([fractions.length > 40, fractions.at(-1), fractions]).toEqual([
    true,
    1,
    fractions.toSorted((a, b) => a - b),
  ]);
  const cancelled = toy(bytes, 50, { signal: control.signal, onProgress: () => control.abort() });
  await expect(cancelled).rejects.toMatchObject({ code: 'ABORTED' });
});

test('on real parameters, a ReLU network has no more error than its report says', async () => {
  const bytes = perceptron([10, 8, 3], 'Relu');
  const model = await compileModel(bytes, { samples: inputsOf(200, 10), batch: 64, tolerance: 0.02 });
  expect(model.report.insecure).toBe(false);
  const inputs = inputsOf(64, 10, 2);
  expectAsReported(model, await runEncrypted(model, inputs), await referenceScores(bytes, inputs));
});

test('on real parameters, the noise of a full ring is within twice what is modelled', async () => {
  const bytes = perceptron([4, 4, 2], 'Mul');
  const model = await compileModel(bytes, { samples: inputsOf(1000, 4), batch: 4096, tolerance: 0.01 });
  expect(model.report.method).toContain('goes to a slot');
  const inputs = inputsOf(1000, 4);
  const [noisy, clean] = [await runEncrypted(model, inputs), model.simulate(inputs)];
  const noise = Math.max(...noisy.map((scores, index) => distance(scores, clean[index])));
  expect(noise).toBeLessThan(2 * model.report.agreement.maxError);
  expect(noise).toBeGreaterThan(model.report.agreement.maxError / 16);
});

onEveryDevice((context) => {
  test.skipIf(context.kind === 'interpreter')('a network runs', async () => {
    const bytes = perceptron([4, 4, 2], 'Mul');
    const [model, inputs] = [await toy(bytes, 4, { batch: 2 }), inputsOf(2, 4, 2)];
    expectAsReported(
      model,
      await runEncrypted(model, inputs, context.device),
      await referenceScores(bytes, inputs),
    );
  });
});
