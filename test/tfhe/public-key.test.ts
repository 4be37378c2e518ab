import { inspect } from 'cipherloom';
import { array, Ciphertext, CiphertextList, circuit, generateKeys, PublicKey, plain } from 'cipherloom/tfhe';
import { describe, expect, test } from 'vitest';
import { withHeader } from '../support/container.ts';
import { decryptOutputs, expectRefusal } from '../support/encrypted.ts';
import { seededRandom } from '../support/integers.ts';
import { withKeysOnEachDevice } from '../support/keyed.ts';

const { clientKey } = await generateKeys();
const keyBytes = (await clientKey.createPublicKey()).toBytes();
const publicKey = PublicKey.fromBytes(keyBytes);

test('a public key takes 17 kB, and a list of eight u64 values 10 kB', async () => {
  const list = await publicKey.encryptList(Array(8).fill('u64'), Array(8).fill(2n ** 64n - 1n));
  expect(keyBytes.length).toBeLessThan(17_000);
  expect(list.toBytes().length).toBeLessThan(10_000);
  expect(inspect(list.toBytes())).toMatchObject({
    kind: 'ciphertext list',
    form: 'compact',
    types: Array(8).fill('u64'),
  });
});

test('the same value never gives the same ciphertext', async () => {
  const [a, b] = await Promise.all([publicKey.encrypt('i8', -7), publicKey.encrypt('i8', -7)]);
  expect(a.toBytes()).not.toEqual(b.toBytes());
  expect([await clientKey.decrypt(a), await clientKey.decrypt(b)]).toEqual([-7n, -7n]);
});

test('members survive a round trip together and apart, even across the end of a mask', async () => {
  const random = seededRandom(1);
  const types = { flag: 'bool', wide: array('u2048', 3), last: 'i6' };
  const values = { last: -32n, flag: true, wide: [random.bits(2048), random.bits(2048), random.bits(2048)] };
  const list = CiphertextList.fromBytes((await publicKey.encryptList(types, values)).toBytes(), types);
  expect(await clientKey.decrypt(list)).toEqual(values);
  for (const [name, member] of Object.entries(list.ciphertexts))
    expect(await clientKey.decrypt(Ciphertext.fromBytes(member.toBytes(), types[name]))).toEqual(
      values[name],
    );
  expect(list.ciphertexts.last.toBytes().length).toBeLessThan(8500);
});

describe('encryptList refuses', () => {
  test.each([
    ['u8', 1, 'INVALID_ARGUMENT', /types in an array or by name, not a string/],
    [[], [], 'INVALID_ARGUMENT', /given none/],
    [['u8', 'u8'], [1], 'INVALID_ARGUMENT', /an array of 2.*an array of 1/],
    [{ a: 'u8' }, { b: 1 }, 'INVALID_ARGUMENT', /\{ a \}.*\{ b \}/],
    [{ a: 'u8' }, [1], 'INVALID_ARGUMENT', /\{ a \}.*an array of 1/],
    [{ a: 'u8' }, { a: 256 }, 'VALUE_OUT_OF_RANGE', /Member 'a' does not fit u8/],
    [[plain('u8')], [1], 'INVALID_ARGUMENT', /plain input is not encrypted/],
    [Array(300).fill('u2048'), Array(300).fill(0), 'TOO_LARGE', /307200 blocks/],
    [Array(20_000).fill('u2'), Array(20_000).fill(0), 'TOO_LARGE', /use array types/],
  ])('case %#', (types, values, code, message) =>
    expectRefusal(() => publicKey.encryptList(types, values), code, message),
  );
});

test('a list that is not what it should be is refused', async () => {
  const bytes = (await publicKey.encryptList({ a: 'u8', b: 'bool' }, { a: 1, b: true })).toBytes();
  const read = (changes) => () => CiphertextList.fromBytes(withHeader(bytes, changes));
  await expectRefusal(
    () => CiphertextList.fromBytes(bytes, { a: 'u8', b: 'u2' }),
    'TYPE_MISMATCH',
    /"b": bool.*"b": u2/,
  );
  await expectRefusal(() => CiphertextList.fromBytes(bytes, ['u8', 'bool']), 'TYPE_MISMATCH', /\[u8, bool\]/);
  await expectRefusal(read({ names: ['a', 'a'] }), 'CORRUPT', /name of its own/);
  await expectRefusal(read({ types: ['u8', 'u64[8000]'] }), 'CORRUPT', /calls for/);
  await expectRefusal(read({ first: 2048 }), 'CORRUPT', /first block/);
  await expectRefusal(read({ form: 'folded' }), 'UNSUPPORTED_VERSION', /'folded'/);
  const other = await generateKeys({ insecure: true });
  await expectRefusal(
    () => other.clientKey.decrypt(CiphertextList.fromBytes(bytes)),
    'KEY_MISMATCH',
    /under key/,
  );
});

withKeysOnEachDevice({}, (keyed) => {
  test("a list's members are a circuit's inputs", async () => {
    const subject = circuit({ filler: array('u16', 255), a: 'u32', b: 'u32' }, ({ a, b }) => ({
      sum: a.add(b),
      a,
    }));
    const key = await keyed.clientKey.createPublicKey();
    // `a` starts 8 blocks before the end of the first mask.
    const list = await key.encryptList(subject.inputs, {
      filler: Array(255).fill(1),
      a: 0xfedcba98,
      b: 0x76543210,
    });
    const outputs = await keyed.evaluator.run(subject, CiphertextList.fromBytes(list.toBytes()).ciphertexts);
    expect(await decryptOutputs(keyed.clientKey, outputs)).toEqual({ sum: 0x7530eca8n, a: 0xfedcba98n });
  });
});
