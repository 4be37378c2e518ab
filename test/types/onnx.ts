import * as cluster from 'cipherloom/cluster';
import { ClientKey, compileModel, EncryptedInput, Model, ModelClient, ServerKey } from 'cipherloom/onnx';
import * as tfhe from 'cipherloom/tfhe';

declare const bytes: Uint8Array;
const samples = [[1, 2], Float32Array.of(3, 4)];

const scoring = await compileModel(bytes, { samples, inputRange: [0, 9] });
const labelling = await compileModel(bytes, { samples, batch: 8, output: 'label' });
export const scores: Float64Array[] = scoring.simulate(samples);
export const labels: (number | string)[] = labelling.simulate(samples);
export const measured: number | undefined = scoring.report.agreement.labels;

const client = ModelClient.fromBytes(labelling.client.toBytes(), 'label');
const { clientKey, serverKey } = await client.generateKeys({ device: 'cpu' });
const input = await client.encrypt(ClientKey.fromBytes(clientKey.toBytes()), samples);
const server = await labelling.load(await ServerKey.fromStream(serverKey.toStream()), { device: 'cpu' });
const output = await server.run(EncryptedInput.fromBytes(input.toBytes()));
export const decrypted: (number | string)[] = await client.decrypt(clientKey, output);

// Bytes do not say which output they have until they are read.
const unknown = ModelClient.fromBytes(bytes);
export const asScores: Float64Array[] = await unknown.decrypt(clientKey, output);
export const asLabels: (number | string)[] = Model.fromBytes(bytes).simulate(samples);

const own = await tfhe.generateKeys();
await client.encrypt(own.clientKey, samples);
await scoring.load(await tfhe.createEvaluator(own.serverKey));
await scoring.load(await cluster.createEvaluator(serverKey, { redis: '' }));

// @ts-expect-error Labels are no scores.
export const wrong: Float64Array[] = labelling.simulate(samples);
// @ts-expect-error Samples are needed.
await compileModel(bytes, {});
// @ts-expect-error One input goes in an array too.
await client.encrypt(clientKey, [1, 2]);
// @ts-expect-error A server takes no secret.
await scoring.load(clientKey);
// @ts-expect-error An input is not an output.
await client.decrypt(clientKey, input);
