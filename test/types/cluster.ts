/** A cluster's evaluator is typed as the local one of its key's scheme. This is compiled, and never run. */
import * as ckks from 'cipherloom/ckks';
import { createEvaluator } from 'cipherloom/cluster';
import * as tfhe from 'cipherloom/tfhe';

declare const redis: string;
declare const [clientKey, serverKey, vectorKey]: [tfhe.ClientKey, tfhe.ServerKey, ckks.ServerKey];
declare const x: ckks.Ciphertext<'real'>;

const isAdult = tfhe.circuit({ age: 'u8' }, ({ age }) => ({ adult: age.ge(18) }));
const mean = ckks.circuit({ x: ckks.vector(4, { range: [0, 1] }) }, ({ x }) => ({ mean: x.mean() }));

await using integers = await createEvaluator(serverKey, { redis });
const [{ adult }] = await integers.runAll(isAdult, [{ age: await clientKey.encrypt('u8', 41) }]);
(await clientKey.decrypt(adult)) satisfies boolean;
// @ts-expect-error: the input is of another type
await integers.run(isAdult, { age: await clientKey.encrypt('u16', 41) });

const reals = await createEvaluator(vectorKey, { redis });
(await reals.run(mean, { x })).mean satisfies ckks.Ciphertext<'real'>;
// @ts-expect-error: the circuit is of another scheme
await reals.run(isAdult, { age: await clientKey.encrypt('u8', 41) });
// @ts-expect-error: a client key is never sent
await createEvaluator(clientKey, { redis });
