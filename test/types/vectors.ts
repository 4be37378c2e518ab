/** What TypeScript infers for BFV, CKKS and committees, and what it refuses. This is compiled, and never run. */
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { combineDecryption, combineKeys, createCommittee, createParty } from 'cipherloom/multiparty';

const column = ckks.vector(4, { range: [0, 30] });
const waves = ckks.vector(4, { range: [-1, 1], complex: true });
const weights = ckks.plain(ckks.matrix(1, 4, { range: [-1, 1] }));
const statistics = ckks.circuit({ x: column, z: waves, w: weights }, ({ x, z, w }) => ({
  mean: x.mean(),
  score: ckks.matVec(w, x).add(1).approximate(Math.exp),
  mixed: x.mul(z).conjugate(),
  turned: x.mul({ re: 0, im: 1 }),
}));

const { clientKey, serverKey } = await ckks.generateKeys({ circuits: [statistics] });
const evaluator = await ckks.createEvaluator(serverKey);
const x = await clientKey.encrypt(column, new Float64Array(4));
const z = await clientKey.encrypt(waves, { re: [0], im: [1] });
const outputs = await evaluator.run(statistics, { x, z, w: [[1, 2, 3, 4]] });
(await clientKey.decrypt(outputs.score)) satisfies Float64Array;
(await clientKey.decrypt(outputs.mixed)) satisfies ckks.Complex<Float64Array>;
statistics.simulate({ x: [], z: [], w: [] }).turned.im satisfies Float64Array;

// What is read from bytes goes anywhere, and is checked at run time.
await evaluator.run(ckks.Circuit.fromBytes(statistics.toBytes()), {
  x: ckks.Ciphertext.fromBytes(x.toBytes()),
});
await evaluator.run(statistics, { x: ckks.Ciphertext.fromBytes(x.toBytes()), z, w: [] });
await ckks.ClientKey.fromBytes(clientKey.toBytes()).decrypt(ckks.Ciphertext.fromBytes(x.toBytes()));

const ballot = bfv.vector(3, { range: [0, 1n] });
const tally = bfv.circuit({ a: ballot, b: ballot }, ({ a, b }) => ({ sum: a.add(b).mul(2n).dot([1, 2, 3]) }));
const committee = await createCommittee({ circuits: [tally], parties: 3 });
const joint = await combineKeys(committee, [], []);
const vote = await joint.publicKey.encrypt(ballot, [0, 1n, 0]);
const { sum } = await (await bfv.createEvaluator(joint.serverKey)).run(tally, { a: vote, b: vote });
(await combineDecryption(committee, sum, [
  await (await createParty(committee, 0)).decryptionShare(sum),
])) satisfies bigint[];

// @ts-expect-error an input is missing
await evaluator.run(statistics, { x, z });
// @ts-expect-error a complex vector for a real one
await evaluator.run(statistics, { x: z, z, w: [] });
// @ts-expect-error a circuit of the other scheme
await evaluator.run(tally, { a: vote, b: vote });
// @ts-expect-error a ciphertext of the other scheme
await clientKey.decrypt(vote);
// @ts-expect-error CKKS takes no bigint
await clientKey.encrypt(column, [1n]);
// @ts-expect-error BFV has no mean
bfv.circuit({ a: ballot }, ({ a }) => ({ mean: a.mean() }));
// @ts-expect-error a complex vector has no variance
ckks.circuit({ z: waves }, ({ z }) => ({ spread: z.variance() }));

const functions = ckks.circuit({ x: column, z: waves }, ({ x, z }) => ({
  each: [x.relu(), x.assume([1, 2]).inverse(), x.gt(3, { gap: 1 })],
  real: ckks.concat([x, [1, 2], 3]),
  complex: ckks.concat([x, z]),
}));
const several = await evaluator.run(functions, { x, z });
several.each satisfies ckks.Ciphertext<'real'>[];
several.real satisfies ckks.Ciphertext<'real'>;
several.complex satisfies ckks.Ciphertext<'complex'>;
functions.simulate({ x: [], z: [] }).each satisfies Float64Array[];
(await clientKey.decrypt(ckks.Ciphertext.fromBytes(z.toBytes(), waves))).im satisfies Float64Array;
bfv.circuit({ a: ballot }, ({ a }) => ({ both: bfv.concat([a, [1n]]).assume([0n, 1]) })).outputs.both
  .numbers satisfies 'integer';
await bfv.generateKeys({ general: { types: [ballot], depth: 2, magnitude: 1000n } });
// @ts-expect-error BFV has no relu
bfv.circuit({ a: ballot }, ({ a }) => ({ y: a.relu() }));
// @ts-expect-error a comparison needs its gap
ckks.circuit({ x: column }, ({ x }) => ({ y: x.gt(1) }));
// @ts-expect-error a complex ciphertext for a real input
await evaluator.run(statistics, { x: ckks.Ciphertext.fromBytes(z.toBytes(), waves), z, w: [] });
// @ts-expect-error BFV has no tolerance
await bfv.generateKeys({ general: { types: [ballot], depth: 2, magnitude: 9, tolerance: 1 } });

const kept = await evaluator.upload(x);
const table = await evaluator.upload(weights, []);
const stayed = await evaluator.run(statistics, { x: kept, z, w: table }, { resident: true });
for (const output of Object.values(stayed)) (await output.download()).toStream();
(await kept.download()) satisfies ckks.Ciphertext<'real'>;
const options: ckks.RunOptions = { rerandomize: await clientKey.createPublicKey() };
for (const output of Object.values(await evaluator.run(statistics, { x: kept, z, w: [] }, options)))
  output.toBytes();
await ckks.createEvaluator(await ckks.ServerKey.fromStream([]), { constantBytes: 0 });
// @ts-expect-error a resident must be downloaded first
await clientKey.decrypt(kept);
// @ts-expect-error a complex resident for a real input
await evaluator.run(statistics, { x: await evaluator.upload(z), z, w: [] });
// @ts-expect-error only a plain type comes with its values
await evaluator.upload(column, [1]);
