/** What keys made with `gpu: true` do beside plain runs, which encrypted.test.ts has. */
import { Ciphertext, circuit, createEvaluator, plain, random, ServerKey } from 'cipherloom/tfhe';
import { writeCiphertext } from 'cipherloom/tfhe-rs';
import { expect, onTestFinished, test } from 'vitest';
import { expectRefusal } from '../support/encrypted.ts';
import { withKeysOnEachDevice } from '../support/keyed.ts';

const subject = circuit({ x: 'u8', y: 'u8', seed: plain('u128') }, ({ x, y, seed }) => ({
  product: x.mul(y),
  drawn: random('u16', seed),
}));

withKeysOnEachDevice({ gpu: true, compression: true, random: true, squashing: true }, (keyed) => {
  test('public keys, compression, squashing and draws work, and a stored key draws the same on wasm', async () => {
    const { clientKey, serverKey, evaluator } = keyed;
    const publicKey = await clientKey.createPublicKey();
    const compressed = await evaluator.compress(await clientKey.encrypt('u8', 13));
    const inputs = {
      x: Ciphertext.fromBytes(compressed.toBytes()),
      y: await publicKey.encrypt('u8', 19),
      seed: 7,
    };
    const { product, drawn } = await evaluator.run(subject, inputs, { rerandomize: publicKey });
    expect(await clientKey.decrypt(await evaluator.squash(product))).toBe(247n);

    const other = await createEvaluator(await ServerKey.fromStream(serverKey.toStream()), { device: 'wasm' });
    onTestFinished(() => other.close());
    expect(await clientKey.decrypt((await other.run(subject, inputs)).drawn)).toBe(
      await clientKey.decrypt(drawn),
    );
  });

  test('TFHE-rs cannot be given their ciphertexts', async () => {
    const x = await keyed.clientKey.encrypt('u8', 1);
    await expectRefusal(() => writeCiphertext(x), 'KEY_MISMATCH', /gpu\), which TFHE-rs did not make/);
  });
});
