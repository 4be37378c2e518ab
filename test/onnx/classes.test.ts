/** What the public classes do for every engine, tried on a small forest with toy keys. */
import { inspect } from 'cipherloom';
import * as columns from 'cipherloom/columns';
import {
  ClientKey,
  compileModel,
  EncryptedInput,
  EncryptedOutput,
  Model,
  ModelClient,
  ServerKey,
} from 'cipherloom/onnx';
import * as tfhe from 'cipherloom/tfhe';
import { afterAll, describe, expect, test } from 'vitest';
import { containersIn, unpack, withHeader } from '../support/container.ts';
import { floats, int64s, model, node } from './build.ts';
import {
  classifier,
  leaf,
  regressor,
  SIZE_LABELS,
  SIZE_SAMPLES,
  SIZE_SCORES,
  SIZES,
  split,
} from './forests.ts';

const OPTIONS = { samples: SIZE_SAMPLES, batch: 3, insecure: true };
const compiled = await compileModel(SIZES, OPTIONS);
const { client } = compiled;
const { clientKey, serverKey } = await client.generateKeys();
const server = await compiled.load(serverKey, { device: 'cpu' });
afterAll(() => server.close());
const input = await client.encrypt(clientKey, SIZE_SAMPLES);
const output = await server.run(input);

const SCORES = SIZE_SCORES.map((row) => Float64Array.from(row));
const refused = (work, code, message) =>
  expect((async () => work())()).rejects.toMatchObject({ code, message: expect.stringMatching(message) });

test('scores come as Float64Arrays, from arrays or typed arrays, and labels by their names', async () => {
  expect(await client.decrypt(clientKey, output)).toEqual(SCORES);
  expect(compiled.simulate([Float32Array.of(1, 2), Uint8Array.of(2, 4), BigInt64Array.of(4n, 9n)])).toEqual(
    SCORES,
  );
  const labelling = await compileModel(
    SIZES.buffer.slice(SIZES.byteOffset, SIZES.byteOffset + SIZES.length),
    { ...OPTIONS, output: 'label' },
  );
  expect(labelling.simulate(SIZE_SAMPLES)).toEqual(SIZE_LABELS);
  expect(labelling.report.agreement).toEqual({
    basis: expect.stringMatching(/^Measured .* the 3 samples/),
    samples: 3,
    labels: 1,
  });
  expect(Model.fromBytes(labelling.toBytes(), 'label').report).toEqual(labelling.report);
  await refused(
    () => ModelClient.fromBytes(client.toBytes(), 'label'),
    'TYPE_MISMATCH',
    /output is 'scores'/,
  );
});

test('inputs are copied before the call returns', async () => {
  const reused = [Float64Array.of(1, 2)];
  const encrypting = client.encrypt(clientKey, reused);
  reused[0].set([4, 9]);
  expect(await client.decrypt(clientKey, await server.run(await encrypting))).toEqual([SCORES[0]]);
});

describe('what the client learns', () => {
  const modelOf = async (threshold, weight, base) => {
    const trees = [split(0, 'LT', threshold, leaf(weight, 0, 1), leaf(0, 1, 0))];
    const bytes = classifier(2, trees, [0, 1, 2], { post: 'SOFTMAX', base });
    return compileModel(bytes, OPTIONS);
  };

  test('models that differ in thresholds, leaves and base values have the same client, but for its id', async () => {
    const [a, b] = [await modelOf(1.5, 0.75), await modelOf(2.7, 0.25, [0.25, 0, 0])].map((each) =>
      unpack(each.client.toBytes()),
    );
    expect(a.payload).toEqual(b.payload);
    expect({ ...a.header, modelId: b.header.modelId }).toEqual(b.header);
    expect(a.header.modelId).not.toBe(b.header.modelId);
  });

  const returned = async (each) => {
    const evaluator = await each.load(serverKey, { device: 'cpu' });
    const result = await evaluator
      .run(await each.client.encrypt(clientKey, [[1, 2]]))
      .finally(() => evaluator.close());
    return clientKey.decrypt(tfhe.Ciphertext.fromBytes(containersIn(Buffer.from(result.toBytes()))[1]));
  };

  test("a softmax's logits come less the first, and a label alone", async () => {
    expect(await returned(await modelOf(1.5, 0.75, [8, 8, 8]))).toEqual([-3n, 1n]);
    expect(await returned(await compileModel(SIZES, { ...OPTIONS, output: 'label' }))).toEqual([0n]);
  });
});

describe('samples and inputs', () => {
  test.each([
    [undefined, 'INVALID_ARGUMENT', /must be an array of one or more flat inputs, not undefined/],
    [[], 'INVALID_ARGUMENT', /not an empty one/],
    [[1, 2], 'INVALID_ARGUMENT', /pass \[input\]/],
    [Float32Array.of(1, 2), 'INVALID_ARGUMENT', /pass \[input\]/],
    [
      [
        [1, 2],
        [1, 2, 3],
      ],
      'TYPE_MISMATCH',
      / 1 has 3 elements, but the model takes 2 numbers: the shape \[1, 2\]/,
    ],
    [[[[1], [2]]], 'TYPE_MISMATCH', / 0 is nested/],
    [[{ a: 1 }], 'TYPE_MISMATCH', / 0 must be an array or a typed array/],
    [[[1, '2']], 'TYPE_MISMATCH', / 0, element 1, is a string/],
    [[[1, Number.NaN]], 'VALUE_OUT_OF_RANGE', / 0, element 1, is NaN/],
    [[[1e39, 1]], 'VALUE_OUT_OF_RANGE', /beyond the range of float32/],
  ])('%j is refused everywhere', async (given, code, message) => {
    await refused(() => compileModel(SIZES, { samples: given }), code, message);
    await refused(() => compiled.simulate(given), code, message);
    await refused(() => client.encrypt(clientKey, given), code, message);
  });

  test('more than a batch, and a value outside the range, which is not shown', async () => {
    await refused(
      () => client.encrypt(clientKey, [...SIZE_SAMPLES, [1, 2]]),
      'TOO_LARGE',
      /4 inputs.*batch of 3/,
    );
    const error = await client
      .encrypt(clientKey, [
        [1, 2],
        [1, 31.337],
      ])
      .catch((each) => each);
    expect(error).toMatchObject({
      code: 'VALUE_OUT_OF_RANGE',
      message: expect.stringMatching(/^Input 1, element 1, .* -19 to 30\./),
    });
    expect(error.message).not.toContain('337');
  });

  test.each([
    [{ batch: 0 }, /'batch' must be a whole number/],
    [{ output: 'labels' }, /'scores' or 'label', not 'labels'/],
    [{ margin: -1 }, /'margin' must be a number from 0/],
    [{ inputRange: [1, 0] }, /'inputRange' must be \[low, high\]/],
    [{ inputRange: [[0, 9]] }, /each of the 2 elements/],
    [{ features: ['a', 'a'] }, /2 different names/],
    [{ sample: [] }, /no option 'sample'/],
  ])('the option %j is refused', (options, message) =>
    refused(() => compileModel(SIZES, { ...OPTIONS, ...options }), 'INVALID_ARGUMENT', message),
  );
});

describe('ranges', () => {
  async function rangesOf(shape, samples, options = { margin: 0 }) {
    const trees = node('ai.onnx.ml.TreeEnsembleRegressor', 'flat', 'y', {
      ...{
        n_targets: 1,
        nodes_treeids: [0],
        nodes_nodeids: [0],
        nodes_featureids: [0],
        nodes_modes: ['LEAF'],
      },
      ...{ nodes_values: floats([0]), nodes_truenodeids: [0], nodes_falsenodeids: [0] },
    });
    const nodes = [node('Reshape', ['x', 'row'], 'flat'), trees];
    const bytes = model({ inputs: { x: shape }, weights: { row: int64s(1, -1) }, nodes, outputs: ['y'] });
    return (await compileModel(bytes, { samples, ...options })).client.inputRange;
  }
  const make = (length, value) =>
    [0, 1, 2].map((sample) => Array.from({ length }, (_, at) => value(sample, at)));

  test.each([[['N', 1, 5, 5]], [['N', 25]], [[8, 25]], [['N', 'width']]])(
    'an image of the shape %j has one, though its corner is always 0',
    async (shape) => {
      expect(
        await rangesOf(
          shape,
          make(25, (sample, at) => (at === 0 ? 0 : (sample + at) % 2)),
        ),
      ).toEqual(Array(25).fill([0, 1]));
    },
  );

  test.each([
    [[1, 3, 4, 4], (at) => at >> 4],
    [[1, 4, 4, 3], (at) => at % 3],
  ])('channels of very different sizes have one each, in %j', async (shape, channelOf) => {
    const samples = make(48, (sample, at) => (at > 44 ? 0 : (sample % 2) * 100 ** channelOf(at)));
    expect(await rangesOf(shape, samples)).toEqual(samples[0].map((_, at) => [0, 100 ** channelOf(at)]));
  });

  test("a table's features have one each, with a margin, and with ends that are no sample's values", async () => {
    const samples = [
      [0.00123, 1234.5, 7],
      [0.00456, 98765.4, 7],
    ];
    expect(await rangesOf(['N', 3], samples)).toEqual([
      [0.0012, 0.0046],
      [1000, 99000],
      [7, 7],
    ]);
    expect((await rangesOf(['N', 3], samples, { margin: 0.5 })).slice(1)).toEqual([
      [-48000, 148000],
      [3.5, 10.5],
    ]);
  });

  test('a stated range is kept, takes the float32 of its ends, and must hold the samples', async () => {
    const stated = await compileModel(SIZES, {
      samples: [[0, 0]],
      inputRange: [
        [0, 0.3],
        [0, 9],
      ],
    });
    expect(stated.simulate([Float32Array.of(0.3, 9)])).toEqual([Float64Array.of(0.5, 0, 0.75)]);
    await refused(() => stated.simulate([[0.31, 0]]), 'VALUE_OUT_OF_RANGE', /0 to 0.3/);
    await refused(
      () => compileModel(SIZES, { ...OPTIONS, inputRange: [0, 8] }),
      'VALUE_OUT_OF_RANGE',
      /^Sample 2, element 1/,
    );
  });

  test('two open axes are refused', () =>
    refused(() => rangesOf(['N', 'h', 'w'], [[1, 2]]), 'INVALID_CIRCUIT', /\[1, \?, \?\]/));
});

describe('mix-ups', () => {
  test("another model's, or another key's", async () => {
    const other = await compileModel(regressor(2, [leaf(1)]), OPTIONS);
    await refused(
      async () => server.run(await other.client.encrypt(clientKey, [[1, 2]])),
      'TYPE_MISMATCH',
      /belongs to the model/,
    );
    await refused(() => other.client.decrypt(clientKey, output), 'TYPE_MISMATCH', /belongs to the model/);
    const stranger = (await client.generateKeys()).clientKey;
    await refused(
      async () => server.run(await client.encrypt(stranger, [[1, 2]])),
      'KEY_MISMATCH',
      /encrypted under key/,
    );
    await refused(() => client.decrypt(stranger, output), 'KEY_MISMATCH', /encrypted under key/);
    const ofColumns = await columns.generateKeys({ insecure: true, device: 'cpu' });
    await refused(
      () => client.encrypt(ofColumns.clientKey, [[1, 2]]),
      'KEY_MISMATCH',
      /runs on tfhe, but the key is of columns/,
    );
    await refused(() => compiled.load(ofColumns.serverKey), 'KEY_MISMATCH', /runs on tfhe/);
  });

  test('one thing for another', async () => {
    await refused(() => compiled.load(clientKey), 'INVALID_ARGUMENT', /takes a ServerKey/);
    await refused(
      () => client.encrypt(clientKey.toBytes(), [[1, 2]]),
      'INVALID_ARGUMENT',
      /ClientKey.fromBytes/,
    );
    await refused(() => server.run(input.toBytes()), 'INVALID_ARGUMENT', /EncryptedInput.fromBytes/);
    await refused(() => client.decrypt(clientKey, input), 'INVALID_ARGUMENT', /takes an EncryptedOutput/);
    await refused(
      () => ModelClient.fromBytes(compiled.toBytes()),
      'WRONG_KIND',
      /hold a model, where a model client/,
    );
    await refused(() => EncryptedOutput.fromBytes(input.toBytes()), 'WRONG_KIND', /hold a model input/);
    await refused(() => ServerKey.fromBytes(clientKey.toBytes()), 'WRONG_KIND', /hold a client key/);
    await refused(
      () => Model.fromBytes(withHeader(compiled.toBytes(), { version: 2 })),
      'UNSUPPORTED_VERSION',
      /Upgrade/,
    );
    expect([
      clientKey instanceof ClientKey,
      serverKey instanceof ClientKey,
      serverKey instanceof ServerKey,
    ]).toEqual([true, false, true]);
  });
});

describe('bytes', () => {
  const bytes = Buffer.from(input.toBytes());
  const [head, ...ciphertexts] = containersIn(bytes);
  const batch = (first) => [withHeader(head, { rows: 6, first }), ...ciphertexts];

  test('a stream has the same, and inspect reads them', async () => {
    expect(Buffer.from(await new Response(input.toStream()).arrayBuffer())).toEqual(bytes);
    const pieces = Array.from({ length: Math.ceil(bytes.length / 7) }, (_, at) =>
      bytes.subarray(7 * at, 7 * at + 7),
    );
    expect((await EncryptedInput.fromStream(pieces)).toBytes()).toEqual(input.toBytes());
    expect(await client.decrypt(clientKey, await EncryptedOutput.fromStream(output.toStream()))).toEqual(
      SCORES,
    );
    const { modelId } = client;
    expect(inspect(bytes)).toMatchObject({
      kind: 'model input',
      modelId,
      keyId: clientKey.keyId,
      rows: 3,
      byteLength: bytes.length,
    });
    expect(inspect(client.toBytes())).toMatchObject({
      kind: 'model client',
      modelId,
      scheme: 'tfhe',
      insecure: true,
    });
  });

  test('several batches, as the command line writes, run as one', async () => {
    const fractions = [];
    const both = EncryptedInput.fromBytes(Buffer.concat([...batch(0), ...batch(3)]));
    const result = await server.run(both, { onProgress: ({ fraction }) => fractions.push(fraction) });
    expect(await client.decrypt(clientKey, result)).toEqual([...SCORES, ...SCORES]);
    expect(fractions).toEqual(fractions.toSorted((a, b) => a - b));
    expect(fractions.at(-1)).toBe(1);
  });

  test.each([
    ['cut within a ciphertext', [bytes.subarray(0, -1)], 'TRUNCATED'],
    ['cut after one', [head, ciphertexts[0]], 'TRUNCATED'],
    ['cut after a batch', batch(0), 'TRUNCATED'],
    ['with a batch twice', [...batch(0), ...batch(0)], 'CORRUPT'],
    ['without the first batch', batch(3), 'CORRUPT'],
    ['with more after them', [bytes, head], 'CORRUPT'],
    [
      'of another key than they say',
      [withHeader(head, { keyId: '0'.repeat(32) }), ...ciphertexts],
      'CORRUPT',
    ],
  ])('%s', async (_, parts, code) => {
    await refused(() => EncryptedInput.fromBytes(Buffer.concat(parts)), code, /./);
    await refused(() => EncryptedInput.fromStream(parts), code, /./);
  });
});

describe('servers', () => {
  test('an evaluator that is passed in stays open, and closing waits for a run', async () => {
    const evaluator = await tfhe.createEvaluator(serverKey, { device: 'cpu' });
    for (let turn = 0; turn < 2; turn++) {
      const borrowing = await compiled.load(evaluator);
      const [result] = await Promise.all([borrowing.run(input), borrowing.close()]);
      expect(await client.decrypt(clientKey, result)).toEqual(SCORES);
      await refused(() => borrowing.run(input), 'CLOSED', /Load the model again/);
    }
    await refused(
      () => compiled.load(evaluator, { device: 'cpu' }),
      'INVALID_ARGUMENT',
      /no option 'device'/,
    );
    await evaluator.close();
  });

  test('every long call can be cancelled, and reports its end', async () => {
    for (const call of [
      (options) => compileModel(SIZES, { ...OPTIONS, ...options }),
      (options) => client.generateKeys(options),
      (options) => client.encrypt(clientKey, SIZE_SAMPLES, options),
      (options) => compiled.load(serverKey, { device: 'cpu', ...options }).then((each) => each.close()),
      (options) => server.run(input, options),
      (options) => client.decrypt(clientKey, output, options),
      (options) => EncryptedOutput.fromStream(output.toStream(), options),
      (options) => new Response(output.toStream(options)).arrayBuffer(),
    ]) {
      await refused(() => call({ signal: AbortSignal.abort() }), 'ABORTED', /cancelled/);
      let last;
      await call({
        onProgress: ({ fraction }) => {
          last = fraction;
        },
      });
      expect(last).toBe(1);
    }
  });
});
