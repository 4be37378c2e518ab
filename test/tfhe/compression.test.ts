import {
  array,
  Ciphertext,
  CiphertextList,
  ClientKey,
  circuit,
  createEvaluator,
  generateKeys,
  ServerKey,
} from 'cipherloom/tfhe';
import { expect, onTestFinished, test } from 'vitest';
import { withHeader, withPayload } from '../support/container.ts';
import { decryptOutputs, encryptInputs, expectRefusal } from '../support/encrypted.ts';
import { seededRandom } from '../support/integers.ts';
import { withKeysOnEachDevice } from '../support/keyed.ts';

const step = circuit({ x: 'u16', y: 'i6', flag: 'bool' }, ({ x, y, flag }) => ({
  x: flag.select(x.add(1000), x),
  y: y.neg(),
  flag: flag.not(),
}));

withKeysOnEachDevice({ compression: true, lowLatency: true }, (keyed) => {
  test('compress takes residents, and does not read its arguments later', async () => {
    const { clientKey, evaluator } = keyed;
    const resident = await evaluator.upload(await clientKey.encrypt('u6', 41));
    const [members, options] = [{ resident, other: await clientKey.encrypt('bool', true) }, {}];
    const calls = [evaluator.compress(resident, options), evaluator.compress(members, options)];
    members.other = resident;
    options.signal = AbortSignal.abort();
    resident.close();
    const [single, list] = await Promise.all(calls);
    expect(await clientKey.decrypt(list)).toEqual({ resident: 41n, other: true });
    expect(await clientKey.decrypt(await (await evaluator.upload(single)).download())).toBe(41n);
  });

  test('outputs are compressed, stored, decrypted, and computed on again', async () => {
    const { clientKey, evaluator } = keyed;
    const outputs = await evaluator.run(
      step,
      await encryptInputs(clientKey, step, { x: 65_000, y: -9, flag: true }),
    );
    const list = CiphertextList.fromBytes((await evaluator.compress(outputs)).toBytes(), step.outputs);
    expect(await clientKey.decrypt(list)).toEqual({ x: 464n, y: 9n, flag: false });
    const y = Ciphertext.fromBytes(list.ciphertexts.y.toBytes());
    const again = await evaluator.run(step, { ...list.ciphertexts, y });
    expect(await decryptOutputs(clientKey, again)).toEqual({ x: 464n, y: -9n, flag: true });
  });

  test('many groups and launches, from every form, come back in order', async () => {
    const { clientKey, evaluator, isGpu } = keyed;
    const random = seededRandom(2);
    const type = array('u14', isGpu ? 333 : 13);
    const values = [0, 1, 2].map(() => Array.from({ length: type.length }, () => random.bits(14)));
    const given = [
      await clientKey.encrypt(type, values[0]),
      await (await clientKey.createPublicKey()).encrypt(type, values[1]),
      await evaluator.compress(await clientKey.encrypt(type, values[2])),
    ];
    expect(given.map(({ form }) => form)).toEqual(['seeded', 'compact', 'compressed']);
    const fractions = [];
    const list = await evaluator.compress(given, { onProgress: ({ fraction }) => fractions.push(fraction) });
    expect(await clientKey.decrypt(list)).toEqual(values);
    expect(fractions.at(-1)).toBe(1);
    for (const [index, member] of (await evaluator.expand(list)).entries()) {
      expect(member.form).toBe('expanded');
      expect(await clientKey.decrypt(Ciphertext.fromBytes(member.toBytes()))).toEqual(values[index]);
    }
  });

  test('work that is cancelled leaves the evaluator usable', async () => {
    const { clientKey, evaluator, isGpu } = keyed;
    const large = await clientKey.encrypt(array('u2048', isGpu ? 8 : 1), Array(isGpu ? 8 : 1).fill(5));
    const controller = new AbortController();
    const options = { signal: controller.signal, onProgress: () => controller.abort() };
    await expectRefusal(() => evaluator.compress(large, options), 'ABORTED', /cancelled/);
    expect(await clientKey.decrypt(await evaluator.compress(await clientKey.encrypt('u4', 9)))).toBe(9n);
  });
});

test('with real keys that have been stored, eight u64 values take 2.2 kB', async () => {
  const keys = await generateKeys({ compression: true });
  const clientKey = ClientKey.fromBytes(keys.clientKey.toBytes());
  const evaluator = await createEvaluator(ServerKey.fromBytes(keys.serverKey.toBytes()));
  onTestFinished(() => evaluator.close());
  const random = seededRandom(3);
  const values = Array.from({ length: 8 }, () => random.bits(64));
  const list = await evaluator.compress(
    await Promise.all(values.map((value) => clientKey.encrypt('u64', value))),
  );
  expect(list.toBytes().length).toBeLessThan(2250);
  expect(await clientKey.decrypt(CiphertextList.fromBytes(list.toBytes()))).toEqual(values);
  const top = circuit({ x: 'u64' }, ({ x }) => ({ top: x.shr(56).cast('u8').add(1) }));
  const outputs = await evaluator.run(top, { x: list.ciphertexts[7] });
  expect(await clientKey.decrypt(outputs.top)).toBe(((values[7] >> 56n) + 1n) % 256n);

  const altered = withPayload(list.toBytes(), (payload) => payload.map((byte) => byte ^ 0x55));
  await expectRefusal(() => clientKey.decrypt(CiphertextList.fromBytes(altered)), 'CORRUPT', /clean value/);
});

test('refusals name the missing option, and the member at fault', async () => {
  const [plainKeys, keys] = await Promise.all(
    [false, true].map((compression) => generateKeys({ insecure: true, compression })),
  );
  const [without, evaluator] = await Promise.all(
    [plainKeys, keys].map(({ serverKey }) => createEvaluator(serverKey)),
  );
  onTestFinished(() => Promise.all([without.close(), evaluator.close()]));
  const [foreign, own] = await Promise.all(
    [plainKeys, keys].map(({ clientKey }) => clientKey.encrypt('u8', 1)),
  );
  const option = /generateKeys\(\{ compression: true \}\)/;
  await expectRefusal(() => without.compress(foreign), 'MISSING_KEY', option);
  const relabelled = Ciphertext.fromBytes(
    withHeader((await evaluator.compress(own)).toBytes(), { keyId: foreign.keyId }),
  );
  await expectRefusal(() => without.expand(relabelled), 'MISSING_KEY', option);
  await expectRefusal(() => plainKeys.clientKey.decrypt(relabelled), 'MISSING_KEY', option);
  await expectRefusal(() => evaluator.compress({ own, foreign }), 'KEY_MISMATCH', /^Member 'foreign'/);
  await expectRefusal(() => evaluator.compress([own, 5]), 'TYPE_MISMATCH', /^Member 1 must be a Ciphertext/);
  await expectRefusal(() => evaluator.compress([]), 'INVALID_ARGUMENT', /given none/);
  await expectRefusal(
    () => evaluator.compress(own, { goal: 'latency' }),
    'INVALID_ARGUMENT',
    /no option 'goal'/,
  );
  await expectRefusal(() => generateKeys({ compression: 1 }), 'INVALID_ARGUMENT', /must be a boolean/);
  await evaluator.close();
  await expectRefusal(() => evaluator.compress(own), 'CLOSED', /closed/);
});
