/** What the tests of networks share. */

import { openDevice } from 'cipherloom';
import { afterAll } from 'vitest';
import { BEST_CPU } from '../support/environment.ts';
import { seededRandom } from '../support/integers.ts';
import { model, node, randomTensor } from './build.ts';
import { runReference } from './reference.ts';

const name = process.env.CIPHERLOOM_TEST_DEVICE ?? BEST_CPU;
export const device = await openDevice(name);
afterAll(() => device.close());

/** The largest difference, as a share of the largest expected value. */
export function errorOf(actual, expected) {
  if (actual.length !== expected.length) return Infinity;
  const size = Math.max(...Array.from(expected, Math.abs)) || 1;
  return Math.max(...Array.from(expected, (value, index) => Math.abs(actual[index] - value))) / size;
}

/** Makes keys, and gives a function that takes inputs through encrypting, a run and decrypting. */
export async function withServer(model, use, on = device) {
  const { client } = model;
  const { clientKey, serverKey } = await client.generateKeys({ device: on });
  const server = await model.load(serverKey, { device: on });
  try {
    return await use(async (inputs) =>
      client.decrypt(clientKey, await server.run(await client.encrypt(clientKey, inputs))),
    );
  } finally {
    await Promise.all([server.close(), clientKey.close()]);
  }
}

export const runEncrypted = (model, inputs, on = device) => withServer(model, (ask) => ask(inputs), on);

export const weight = (scale, ...shape) => randomTensor(shape, seededRandom(shape.join('')), scale);

/** Flat inputs in [-1, 1]. */
export function inputsOf(count, length, seed = 1) {
  const random = seededRandom(seed);
  return Array.from({ length: count }, () => randomTensor([length], random).data);
}

/** Dense layers of these sizes, with an activation between each two. `last` is an operator for the end. */
export function perceptron(sizes, activation, last = 'Identity') {
  const weights = {};
  const nodes = sizes.slice(1).flatMap((size, index) => {
    weights[`w${index}`] = weight(2 / Math.sqrt(sizes[index]), sizes[index], size);
    weights[`b${index}`] = weight(0.5, size);
    const isLast = index === sizes.length - 2;
    const op = isLast ? last : activation;
    return [
      node('Gemm', [`x${index}`, `w${index}`, `b${index}`], `h${index}`),
      node(op, op === 'Mul' ? [`h${index}`, `h${index}`] : `h${index}`, isLast ? 'y' : `x${index + 1}`),
    ];
  });
  return model({ inputs: { x0: ['N', sizes[0]] }, weights, nodes, outputs: ['y'] });
}

/** onnxruntime's scores for each input of a perceptron. */
export async function referenceScores(bytes, inputs) {
  const shape = [inputs.length, inputs[0].length];
  const [scores] = await runReference(bytes, { x0: { shape, data: inputs.flat() } });
  const length = scores.length / inputs.length;
  return inputs.map((_, index) => scores.slice(index * length, (index + 1) * length));
}
