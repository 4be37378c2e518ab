/** Shareable decryptions of one noise get one flooding, so that no number of them averages it away. */
import { openDevice } from 'cipherloom';
import * as ckks from 'cipherloom/ckks';
import { afterAll, expect, test } from 'vitest';
import { distanceBetween, range, valuesOf } from '../support/vectors.ts';

const device = await openDevice('wasm');
afterAll(() => device.close());

// The toy ring has 128 slots.
const type = ckks.vector(128, { range: [-1, 1] });
const subject = ckks.circuit(
  { x: type, w: ckks.plain(type), long: ckks.vector(256, { range: [-1, 1] }) },
  ({ x, w, long }) => ({
    shifted: x.add(w),
    wider: x.add(50),
    secondHalf: long.slice(128),
    spread: x.sum().add(range(256, (index) => index / 256)),
    negated: x.neg(),
  }),
);
const keys = await ckks.generateKeys({ circuits: [subject], shareable: true, insecure: true, device });
const encrypt = (inputType, seed) => keys.clientKey.encrypt(inputType, valuesOf(inputType, seed));
const [x, long] = [await encrypt(type, 1), await encrypt(subject.inputs.long, 2)];
const evaluator = await ckks.createEvaluator(keys.serverKey, { device });
const outputs = await evaluator.run(subject, { x, long, w: valuesOf(type, 3) });

async function floodingOf(ciphertext) {
  const exact = await keys.clientKey.decrypt(ciphertext);
  const shown = await keys.clientKey.decrypt(ciphertext, { shareable: true });
  return [...shown].map((value, index) => value - exact[index]);
}

/** As a share of the largest flooding: about 1 for unrelated draws, and only rounding for equal ones. */
const gap = (a, b) => distanceBetween(a, b) / Math.max(...a.map(Math.abs));

test('equal masks get equal flooding, whatever their bodies, their types and their stored form', async () => {
  const own = await floodingOf(x);
  expect(gap(own, await floodingOf(outputs.shifted))).toBeLessThan(1e-3);
  expect(gap(own, await floodingOf(outputs.wider))).toBeLessThan(1e-3);
});

test("a mask's flooding does not depend on its place in a vector", async () => {
  const [whole, spread] = [await floodingOf(long), await floodingOf(outputs.spread)];
  expect(gap(whole.slice(128), await floodingOf(outputs.secondHalf))).toBeLessThan(1e-3);
  expect(gap(spread.slice(0, 128), spread.slice(128))).toBeLessThan(1e-3);
});

test('different masks get different flooding', async () => {
  const [own, whole] = [await floodingOf(x), await floodingOf(long)];
  expect(gap(own, await floodingOf(await encrypt(type, 1)))).toBeGreaterThan(0.3);
  expect(gap(own, await floodingOf(outputs.negated))).toBeGreaterThan(0.3);
  expect(gap(whole.slice(0, 128), whole.slice(128))).toBeGreaterThan(0.3);
});
