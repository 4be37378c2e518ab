/** Trees under encryption, on both engines, with everything passed as bytes. */
import {
  ClientKey,
  compileModel,
  EncryptedInput,
  EncryptedOutput,
  Model,
  ModelClient,
  ServerKey,
} from 'cipherloom/onnx';
import { expect, test } from 'vitest';
import { SEED } from '../support/environment.ts';
import { seededRandom } from '../support/integers.ts';
import { floats, node } from './build.ts';
import { distance, expected } from './forest-answers.ts';
import { classifier, leaf, randomInputs, randomTree, uniform } from './forests.ts';

async function throughBytes(compiled, inputs) {
  const client = ModelClient.fromBytes(compiled.client.toBytes());
  const keys = await client.generateKeys({ device: 'cpu', insecure: client.insecure });
  const clientKey = ClientKey.fromBytes(keys.clientKey.toBytes(), { device: 'cpu' });
  const serverKey = await ServerKey.fromStream(keys.serverKey.toStream());
  const server = await Model.fromBytes(compiled.toBytes()).load(serverKey, { device: 'cpu' });
  const input = (await client.encrypt(clientKey, inputs)).toBytes();
  const output = (await server.run(EncryptedInput.fromBytes(input)).finally(() => server.close())).toBytes();
  // The report leaves out the headers.
  const actual = { serverKey: serverKey.toBytes().length, input: input.length, output: output.length };
  for (const [name, bytes] of Object.entries(compiled.report.sizes)) {
    expect(actual[name] - bytes).toBeGreaterThan(0);
    expect(actual[name] - bytes).toBeLessThan(400 * (inputs.length + 1));
  }
  return client.decrypt(clientKey, EncryptedOutput.fromBytes(output));
}

const random = seededRandom(SEED);
const before = [node('ai.onnx.ml.Scaler', 'x', 'h', { offset: floats([0, 0]), scale: floats([1, -1]) })];
const boosted = Array.from({ length: 4 }, (_, at) =>
  randomTree(random, 2, at === 0 ? 5 : 2, () => ({ weights: { [at % 3]: uniform(random) } })),
);
const votes = Array.from({ length: 3 }, () =>
  randomTree(random, 2, 3, () => random.pick([leaf(0.25, 0, 0), leaf(0, 0.25, 0), leaf(0, 0, 0.25)])),
);

// A toy key's columns have 256 rows to a part, so 260 take a whole part and a short one, which are planned differently.
test.each([
  ['tfhe', 6, true],
  ['columns', 260, true],
  ['tfhe', 1, false],
])('on %s, %i inputs, with toy keys: %s', async (scheme, batch, insecure) => {
  const samples = randomInputs(random, batch, 2);
  const options = { samples, inputRange: [-4, 4], scheme, batch, insecure };
  const bytes = classifier(2, boosted, [3, 1, 2], { before, post: 'SOFTMAX', base: [0.5, 0.5, 0.5] });
  const compiled = await compileModel(bytes, options);
  const scores = await throughBytes(compiled, samples);
  expect(scores).toEqual(compiled.simulate(samples));
  expect(distance(scores, await expected(bytes, samples))).toBeLessThan(1.1e-4);

  const forest = classifier(2, votes, ['a', 'b', 'c']);
  const few = samples.slice(0, 6);
  const labelling = await compileModel(forest, { ...options, batch: few.length, output: 'label' });
  expect(await throughBytes(labelling, few)).toEqual((await expected(forest, few, 'label')).flat());
});
