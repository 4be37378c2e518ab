/** Tree models, their clients, inputs and outputs that a release stored. The files never change. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ClientKey, EncryptedInput, EncryptedOutput, Model, ModelClient, ServerKey } from 'cipherloom/onnx';
import { expect, onTestFinished, test } from 'vitest';
import { SIZE_LABELS, SIZE_SAMPLES, SIZE_SCORES } from '../onnx/forests.ts';
import { ROOT } from '../support/environment.ts';

const golden = (name) => readFileSync(join(ROOT, 'test/golden/v1', `${name}.bin`));
const softmax = (...logits) =>
  logits.map((each) => expect.closeTo(Math.exp(each) / (Math.exp(logits[0]) + Math.exp(logits[1])), 12));

// The second has an L2 Normalizer, and the logits 0 and 0.75 where the first feature is then below 0.5, or else 0.5 and -0.5.
test.each([
  ['tfhe-label', 'toy', SIZE_SAMPLES.slice(1), SIZE_LABELS.slice(1)],
  [
    'tfhe-softmax',
    'toy',
    [
      [1, 2],
      [3, 1],
    ],
    [softmax(0, 0.75), softmax(0.5, -0.5)],
  ],
  ['columns-scores', 'columns-toy', SIZE_SAMPLES, SIZE_SCORES],
])('%s', async (name, keys, inputs, answers) => {
  const [model, client, input, output] = Object.entries({
    model: Model,
    client: ModelClient,
    input: EncryptedInput,
    output: EncryptedOutput,
  }).map(([part, Class]) => Class.fromBytes(golden(`trees-${name}-${part}`)));
  const clientKey = ClientKey.fromBytes(golden(`${keys}-client-key`), { device: 'cpu' });
  const server = await model.load(ServerKey.fromBytes(golden(`${keys}-server-key`)), { device: 'cpu' });
  onTestFinished(() => server.close());
  const plain = (results) => results.map((each) => (typeof each === 'string' ? each : [...each]));

  expect(plain(model.simulate(inputs))).toEqual(answers);
  for (const result of [
    output,
    await server.run(input),
    await server.run(await client.encrypt(clientKey, inputs)),
  ])
    expect(plain(await client.decrypt(clientKey, result))).toEqual(answers);
});
