/** TFHE's residents and streams keep their types. */
import {
  array,
  Ciphertext,
  CiphertextList,
  circuit,
  createEvaluator,
  generateKeys,
  plain,
  type ResidentCiphertext,
  type ResidentPlain,
  type RunOptions,
  ServerKey,
} from 'cipherloom/tfhe';
import { exactly } from './inference.js';

const { clientKey, serverKey } = await generateKeys();
const evaluator = await createEvaluator(await ServerKey.fromStream(serverKey.toStream()));
const program = circuit({ x: 'u8', table: plain(array('u8', 2)) }, ({ x, table }) => ({ y: x.gt(table[0]) }));
const fresh = await clientKey.encrypt('u8', 1);

const x = await evaluator.upload(fresh);
exactly<ResidentCiphertext<'u8'>>()(x);
exactly<ResidentPlain<'bool'>>()(await evaluator.upload(plain('bool'), true));
const table = await evaluator.upload(program.inputs.table, [1, 2n]);
// @ts-expect-error: the value must fit the type
await evaluator.upload(plain('bool'), 1);
// @ts-expect-error: upload does not encrypt
await evaluator.upload('u8', 1);

const { y } = await evaluator.run(program, { x, table }, { resident: true });
exactly<ResidentCiphertext<'bool'>>()(y);
exactly<boolean>()(await clientKey.decrypt(await y.download()));
exactly<ResidentCiphertext<'bool'>>()(
  (await evaluator.runAll(program, [{ x, table }], { resident: true }))[0].y,
);
exactly<Ciphertext<'bool'>>()((await evaluator.run(program, { x, table: [1, 2] })).y);
exactly<Ciphertext<'bool'>>()((await evaluator.run(program, { x, table }, { resident: false })).y);
const options: RunOptions = { rerandomize: await clientKey.createPublicKey() };
exactly<Ciphertext<'bool'>>()((await evaluator.run(program, { x: fresh, table }, options)).y);
const either = await evaluator.run(program, { x, table }, { resident: Math.random() < 0.5 });
exactly<Ciphertext<'bool'> | ResidentCiphertext<'bool'>>()(either.y);
// @ts-expect-error: a bool is not a u8
await evaluator.run(program, { x: y, table });
// @ts-expect-error: a plain value is not an encrypted one
await evaluator.run(program, { x: await evaluator.upload(plain('u8'), 1), table });
// @ts-expect-error: a resident must be downloaded first
await clientKey.decrypt(y);

exactly<Ciphertext<'u8'>>()(await evaluator.compress(x));
exactly<{ y: boolean; fresh: bigint }>()(await clientKey.decrypt(await evaluator.compress({ y, fresh })));

const { signal } = new AbortController();
exactly<Ciphertext<'u8'>>()(await Ciphertext.fromStream(fresh.toStream({ signal }), 'u8', { signal }));
exactly<Ciphertext>()(await Ciphertext.fromStream([fresh.toBytes()], { signal }));
exactly<Ciphertext<'bool'>>()(
  (await CiphertextList.fromStream(fresh.toStream(), program.outputs)).ciphertexts.y,
);
exactly<Ciphertext<'u8'>>()((await CiphertextList.fromStream(fresh.toStream(), ['u8'])).ciphertexts[0]);
