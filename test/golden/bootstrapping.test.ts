/** Keys that can bootstrap. A server key does not list the bootstrap's keys, so a recipe's list must never change. */
import { readFileSync } from 'node:fs';
import { openDevice } from 'cipherloom';
import * as ckks from 'cipherloom/ckks';
import { afterAll, expect, test } from 'vitest';
import { bootstrapOf } from '#internal/ckks/bootstrapping/bootstrap';
import { digestOfKeys, spending } from '../support/bootstrapping.ts';
import { expectClose } from '../support/vectors.ts';

const read = (name) => readFileSync(new URL(`v1/bootstrapping-${name}.bin`, import.meta.url));
const on = { device: await openDevice('wasm', { threads: 1 }) };
afterAll(() => on.device.close());

const X = [1000, 1234.5, 2000];

test('version 1: a toy server key bootstraps a ciphertext that has no level left', async () => {
  const serverKey = ckks.ServerKey.fromBytes(read('toy-server-key'));
  expect(Buffer.from(serverKey.toBytes()).equals(read('toy-server-key'))).toBe(true);
  const spent = ckks.Ciphertext.fromBytes(read('toy-ciphertext'));
  expect(spent.depthLeft).toBe(0);
  await using evaluator = await ckks.createEvaluator(serverKey, on);
  const { x } = await evaluator.run(spending({ x: spent.type }, 3, 0.1), { x: spent });
  expectClose(await ckks.ClientKey.fromBytes(read('toy-client-key'), on).decrypt(x), X, 0.01);
});

test("version 1: a real client key's parameters are known, and so is the list of its server key", () => {
  const { parameters } = ckks.ClientKey.fromBytes(read('client-key'), on);
  const specs = bootstrapOf(parameters).keys.map((spec) => ({ galoisIndex: 0, gain: 1, ...spec }));
  expect(digestOfKeys(specs)).toBe('e9f5026c1e915a8a');
});
