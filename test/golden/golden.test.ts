/** Files written by each released format version. They must open in every later release, and never be rewritten. */
import { readFileSync } from 'node:fs';
import {
  Ciphertext,
  CiphertextList,
  Circuit,
  ClientKey,
  createEvaluator,
  PublicKey,
  ServerKey,
} from 'cipherloom/tfhe';
import { expect, onTestFinished, test } from 'vitest';
import { decryptOutputs } from '../support/encrypted.ts';

const read = (name) => readFileSync(new URL(`v1/${name}.bin`, import.meta.url));
const integers = (...values) => values.map(BigInt);

test('version 1: a secure client key decrypts its fresh and computed ciphertexts', async () => {
  const clientKey = ClientKey.fromBytes(read('client-key'));
  expect(await clientKey.decrypt(Ciphertext.fromBytes(read('fresh-ciphertext')))).toBe(0xfedcba9876543210n);
  expect(await clientKey.decrypt(Ciphertext.fromBytes(read('computed-ciphertext')))).toBe(2n);
});

test('version 1: a server key runs a circuit of every operation, on a = -77, b = 6 and an amount of 3', async () => {
  const evaluator = await createEvaluator(ServerKey.fromBytes(read('toy-server-key')));
  onTestFinished(() => evaluator.close());
  const inputs = { pair: Ciphertext.fromBytes(read('toy-ciphertext')), by: 3 };
  const outputs = await evaluator.run(Circuit.fromBytes(read('circuit')), inputs);
  expect(await decryptOutputs(ClientKey.fromBytes(read('toy-client-key')), outputs)).toEqual({
    // add, sub, neg, sum with 1, addWithCarry, subWithBorrow, abs, mul, div, rem
    arithmetic: integers(-71, -83, 77, -70, -70, -84, 77, 50, -12, -5),
    // and, or, xor, not, shl, shr, rotl, rotr, reverseBits, slice(1, 6)
    bits: integers(2, -73, -75, 76, -104, -10, -99, 118, -51, 25),
    // leadingZeros of a, trailingZeros of b, countOnes of a, ilog2 of b, indexOfTrue
    counts: integers(0, 1, 5, 2, 1),
    // min, max, select, a / 3 by lookup, b - 2 * amount by lookup2, match, at
    choices: integers(-77, 6, 6, -25, 0, -5, -77),
    // lt, eq, all, any, overflowingMul
    flags: [true, false, false, true, true],
  });
});

test('version 1: a secure client key with extras decrypts every form, and what its public key encrypts', async () => {
  const clientKey = ClientKey.fromBytes(read('extras-client-key'));
  for (const name of ['compact-list', 'compressed-list'])
    expect(await clientKey.decrypt(CiphertextList.fromBytes(read(name)))).toEqual({
      flag: true,
      pair: integers(-77, 6),
    });
  expect(await clientKey.decrypt(Ciphertext.fromBytes(read('compressed-member')))).toEqual(integers(-77, 6));
  expect(await clientKey.decrypt(Ciphertext.fromBytes(read('squashed-ciphertext')))).toBe(13n);
  expect(await clientKey.decrypt(await PublicKey.fromBytes(read('public-key')).encrypt('u8', 201))).toBe(
    201n,
  );
});

test('version 1: a server key with extras decompresses, draws the same values as ever, and compresses', async () => {
  const evaluator = await createEvaluator(ServerKey.fromBytes(read('toy-extras-server-key')));
  onTestFinished(() => evaluator.close());
  const inputs = { x: Ciphertext.fromBytes(read('toy-compressed-ciphertext')), seed: 2025 };
  const outputs = await evaluator.compress(
    await evaluator.run(Circuit.fromBytes(read('random-circuit')), inputs),
  );
  const clientKey = ClientKey.fromBytes(read('toy-extras-client-key'));
  expect(await clientKey.decrypt(outputs)).toEqual({ next: 201n, word: 476891204n, below: 506n });
});
