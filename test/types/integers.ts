/** Arrays give arrays, and vectors on the device give vectors. */
import { modular, type PackedVector } from 'cipherloom/bigint';
import { createNtt } from 'cipherloom/ring';

const ntt = await createNtt({ size: 2, modulus: 17 });
(await ntt.forward(Uint32Array.of(1, 2))) satisfies Uint32Array;
(await (await ntt.forward(await ntt.upload(BigUint64Array.of(1n, 2n)))).read()) satisfies BigUint64Array;
// @ts-expect-error: a plain array is not a row of residues
await ntt.forward([1, 2]);

const field = await modular(17);
(await field.mul([1n], 2n)) satisfies bigint[];
(await field.map((x, y) => x.add(y), [1n], await field.upload([2n]))) satisfies PackedVector;
// @ts-expect-error: the formula takes more values than it is given
await field.map((x, y) => x.add(y), [1n]);
