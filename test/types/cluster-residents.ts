/** A cluster's evaluator takes no residents, and otherwise stands in for a local one. This is compiled, and never run. */
import * as bfv from 'cipherloom/bfv';
import type { ClusterEvaluator } from 'cipherloom/cluster';
import * as tfhe from 'cipherloom/tfhe';

declare const [local, cluster]: [tfhe.Evaluator, ClusterEvaluator<tfhe.ServerKey>];
declare const [x, rerandomize, options]: [tfhe.Ciphertext<'u8'>, tfhe.PublicKey, tfhe.RunOptions];
const add = tfhe.circuit({ x: 'u8', w: tfhe.plain('u8') }, ({ x, w }) => ({ y: x.add(w) }));

(await cluster.run(add, { x, w: 1 }, { rerandomize, resident: false })).y satisfies tfhe.Ciphertext<'u8'>;
(await cluster.runAll(add, [{ x, w: 1 }], options))[0].y satisfies tfhe.Ciphertext<'u8'>;
// @ts-expect-error: outputs cannot stay on a device
await cluster.run(add, { x, w: 1 }, { resident: true });
// @ts-expect-error: nor can those of many rows
await cluster.runAll(add, [{ x, w: 1 }], { resident: true });
// @ts-expect-error: the ciphertext is resident
await cluster.run(add, { x: await local.upload(x), w: 1 });
// @ts-expect-error: the plain input is resident
await cluster.runAll(add, [{ x, w: await local.upload(add.inputs.w, 1) }]);
// @ts-expect-error: there is nowhere to upload to
await cluster.upload(x);

declare const either: typeof local | typeof cluster;
(await either.runAll(add, [{ x, w: 1 }]))[0].y satisfies tfhe.Ciphertext<'u8'>;
cluster satisfies Pick<tfhe.Evaluator, 'run' | 'runAll' | 'close'>;

declare const [localVectors, clusterVectors]: [bfv.Evaluator, ClusterEvaluator<bfv.ServerKey>];
declare const [v, vectorKey]: [bfv.Ciphertext, bfv.PublicKey];
const pair = bfv.vector(2, { range: [0, 9] });
const scale = bfv.circuit({ v: pair, w: bfv.plain(pair) }, ({ v, w }) => ({ y: v.mul(w) }));

(await clusterVectors.run(scale, { v, w: [1, 2] }, { rerandomize: vectorKey })).y satisfies bfv.Ciphertext;
// @ts-expect-error: outputs cannot stay on a device
await clusterVectors.runAll(scale, [{ v, w: [1, 2] }], { resident: true });
// @ts-expect-error: the ciphertext is resident
await clusterVectors.runAll(scale, [{ v: await localVectors.upload(v), w: [1, 2] }]);
// @ts-expect-error: the plain input is resident
await clusterVectors.run(scale, { v, w: await localVectors.upload(scale.inputs.w, [1, 2]) });

declare const eitherVectors: typeof localVectors | typeof clusterVectors;
(await eitherVectors.run(scale, { v, w: [1, 2] })).y satisfies bfv.Ciphertext;
clusterVectors satisfies Pick<bfv.Evaluator, 'run' | 'runAll' | 'close'>;
