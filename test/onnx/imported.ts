/** What the tests of the importer share. */
import { expect } from 'vitest';
import { evaluate } from '#internal/onnx/network/evaluate';
import { importNetwork } from '#internal/onnx/network/import';
import { readModel } from '#internal/onnx/read/model';
import { seededRandom } from '../support/integers.ts';
import { model, randomTensor } from './build.ts';
import { runReference } from './reference.ts';
import { checkRules } from './rules.ts';

export function imported(parts, limits = undefined, wanted = undefined) {
  const network = importNetwork(readModel(model({ outputs: ['y'], ...parts })), limits, wanted);
  checkRules(network);
  return network;
}

/** Each layer's kind or activation, after the input. */
export const kindsIn = ({ layers }) =>
  layers
    .slice(1)
    .map((layer) => layer.activation?.name ?? layer.kind)
    .join(' ');

export const outputOf = (network, input) =>
  Array.from(evaluate(network, Float64Array.from(input))[network.output]);

export function randomInputs({ inputs }, seed = 1) {
  const random = seededRandom(seed);
  const fixed = (shape) => shape.map((each) => (typeof each === 'string' ? 1 : each));
  return Object.fromEntries(
    Object.entries(inputs).map(([name, shape]) => [name, randomTensor(fixed(shape), random, 4)]),
  );
}

export function expectClose(found, expected, title = undefined) {
  expect(found.length, title).toBe(expected.length);
  const errors = found.map((value, at) => Math.abs(value - expected[at]) / (1 + Math.abs(expected[at])));
  expect(Math.max(...errors), title).toBeLessThan(1e-4);
}

/** Imports a model, and compares its outputs with onnxruntime's on a random input. */
export async function compared(parts, { limits = undefined, title = undefined } = {}) {
  const [network, inputs] = [imported(parts, limits), randomInputs(parts)];
  const expected = await runReference(model({ outputs: ['y'], ...parts }), inputs);
  expectClose(
    outputOf(
      network,
      Object.values(inputs).flatMap(({ data }) => data),
    ),
    expected.flat(),
    title,
  );
  return network;
}

export function refusalOf(run) {
  try {
    run();
  } catch (error) {
    return `${error.code}: ${error.message}`;
  }
  return 'Nothing was refused.';
}
