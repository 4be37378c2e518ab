/** Random circuits under random options give what they give in the clear, within their stated error. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import { afterAll, expect } from 'vitest';
import { BEST_CPU } from '../support/environment.ts';
import { testRandomCircuits } from '../support/random-circuits.ts';
import { checkCircuit } from '../support/vectors.ts';

const LEAST_CIRCUITS = 15;

const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

testRandomCircuits(LEAST_CIRCUITS, async (library, traced, random, number) => {
  const circuit = library.Circuit.fromBytes(traced.toBytes());
  const parameters = {
    ringDegree: random.pick([64, 256, 512]),
    keySwitching: random.pick(['single', 'hybrid', 'decomposed']),
    secretWeight: random.pick([undefined, undefined, 16]),
  };
  const options = { device, parameters, seed: number, shareable: random.below(4) === 0 };
  const { clientKey, serverKey, outputs } = await checkCircuit(library, circuit, options);
  expect(outputs.last.errorBound).toBeLessThanOrEqual(library === bfv ? 0 : 0.1);
  expect(library.ServerKey.fromBytes(serverKey.toBytes()).keyId).toBe(clientKey.keyId);
  await clientKey.close();
});
