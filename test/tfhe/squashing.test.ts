import {
  array,
  Ciphertext,
  CiphertextList,
  ClientKey,
  circuit,
  createEvaluator,
  generateKeys,
} from 'cipherloom/tfhe';
import { expect, onTestFinished, test } from 'vitest';
import { unpack, withPayload } from '../support/container.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { seededRandom } from '../support/integers.ts';
import { withKeysOnEachDevice } from '../support/keyed.ts';

const ELEMENT = 16;
const MASK_BYTES = 4096 * ELEMENT;
const elementAt = (bytes, offset) =>
  bytes.readBigUInt64LE(offset) + (bytes.readBigUInt64LE(offset + 8) << 64n);

/** The phase of each pair, by docs/format.md. */
function phases(clientKey, ciphertext) {
  const secret = unpack(clientKey.toBytes()).payload.subarray(-4096);
  const { payload } = unpack(ciphertext.toBytes());
  const count = payload.length / (MASK_BYTES + ELEMENT);
  return Array.from({ length: count }, (_, pair) =>
    secret.reduce(
      (phase, bit, index) => (bit ? phase - elementAt(payload, pair * MASK_BYTES + index * ELEMENT) : phase),
      elementAt(payload, count * MASK_BYTES + pair * ELEMENT),
    ),
  );
}

withKeysOnEachDevice({ squashing: true }, (keyed) => {
  test('squash takes residents, and does not read its arguments later', async () => {
    const { clientKey, evaluator } = keyed;
    const resident = await evaluator.upload(await clientKey.encrypt('u6', 41));
    const [members, options] = [{ resident, other: await clientKey.encrypt('bool', true) }, {}];
    const calls = [evaluator.squash(resident, options), evaluator.squash(members, options)];
    members.other = resident;
    options.signal = AbortSignal.abort();
    resident.close();
    const [single, list] = await Promise.all(calls);
    expect(await clientKey.decrypt(list)).toEqual({ resident: 41n, other: true });
    await expectRefusal(() => evaluator.upload(single), 'TYPE_MISMATCH', /can only be decrypted/);
  });

  test('every pair of blocks comes out with noise below 2^-60 of the torus', async () => {
    const { clientKey, evaluator } = keyed;
    const squashed = await evaluator.squash(await clientKey.encrypt('u64', 0xfedcba9876543210n));
    const errors = phases(clientKey, squashed).map((phase, pair) =>
      BigInt.asIntN(128, phase - (BigInt(pair) << 123n)),
    );
    expect(errors).toHaveLength(16);
    for (const error of errors) expect(Math.abs(Number(error))).toBeLessThan(2 ** 68);
    expect(await clientKey.decrypt(squashed)).toBe(0xfedcba9876543210n);
  });

  test('a list takes several launches, and each member has pairs of its own', async () => {
    const { clientKey, evaluator, isGpu } = keyed;
    const random = seededRandom(4);
    const type = array('i6', isGpu ? 201 : 25);
    const values = {
      flag: true,
      many: Array.from({ length: type.length }, () => random.bits(6) - 32n),
      last: 2n,
    };
    const given = await (await clientKey.createPublicKey()).encryptList(
      { flag: 'bool', many: type, last: 'u2' },
      values,
    );
    const list = CiphertextList.fromBytes((await evaluator.squash(given)).toBytes());
    expect(await ClientKey.fromBytes(clientKey.toBytes()).decrypt(list)).toEqual(values);
    const [phase] = phases(clientKey, list.ciphertexts.flag);
    expect(BigInt.asUintN(128, phase + 2n ** 122n) >> 123n).toBe(1n);
    expect(await clientKey.decrypt(Ciphertext.fromBytes(list.ciphertexts.last.toBytes()))).toBe(2n);
  });

  test('a result can be flooded and still decrypt, but not computed on', async () => {
    const { clientKey, evaluator } = keyed;
    const double = circuit({ x: 'u4' }, ({ x }) => ({ x: x.add(x) }));
    const { x } = await evaluator.run(double, { x: await clientKey.encrypt('u4', 7) });
    const squashed = await evaluator.squash(x);
    const flooded = (log) =>
      withPayload(squashed.toBytes(), (payload) => {
        payload.writeInt32LE(
          (payload.readInt32LE(payload.length - 4) + 2 ** (32 + log)) | 0,
          payload.length - 4,
        );
        return payload;
      });
    expect(await clientKey.decrypt(Ciphertext.fromBytes(flooded(-11)))).toBe(14n);
    await expectRefusal(() => clientKey.decrypt(Ciphertext.fromBytes(flooded(-9))), 'CORRUPT', /clean value/);
    await expectRefusal(
      () => evaluator.run(double, { x: squashed }),
      'TYPE_MISMATCH',
      /can only be decrypted/,
    );
  });
});

test('squashing without its key names the option', async () => {
  const { clientKey, serverKey } = await generateKeys({ insecure: true });
  const evaluator = await createEvaluator(serverKey);
  onTestFinished(() => evaluator.close());
  const value = await clientKey.encrypt('u8', 1);
  await expectRefusal(() => evaluator.squash(value), 'MISSING_KEY', /generateKeys\(\{ squashing: true \}\)/);
});
