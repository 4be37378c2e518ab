/** Random circuits under random options give what they give in the clear, within their stated error. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { afterAll, expect, test } from 'vitest';
import { BEST_CPU, LONG_SECONDS, SEED } from '../support/environment.ts';
import { seededRandom } from '../support/integers.ts';
import { randomCircuit } from '../support/random-circuits.ts';
import { checkCircuit } from '../support/vectors.ts';

const LEAST_CIRCUITS = 15;

const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

test.each([
  ['bfv', bfv],
  ['ckks', ckks],
])('%s', { timeout: 1000 * (LONG_SECONDS + 180) }, async (name, library) => {
  const end = performance.now() + 1000 * LONG_SECONDS;
  let number = 0;
  for (; number < LEAST_CIRCUITS || performance.now() < end; number++) {
    const random = seededRandom(SEED * 2 ** 32 + number);
    const circuit = library.Circuit.fromBytes(randomCircuit(library, library === ckks, random).toBytes());
    const parameters = {
      ringDegree: random.pick([64, 256, 512]),
      keySwitching: random.pick(['single', 'hybrid', 'decomposed']),
      secretWeight: random.pick([undefined, undefined, 16]),
    };
    const options = { device, parameters, seed: number, shareable: random.below(4) === 0 };
    const { clientKey, serverKey, outputs } = await checkCircuit(library, circuit, options).catch((cause) => {
      throw new Error(`Circuit ${number} failed.`, { cause });
    });
    expect(outputs.last.errorBound).toBeLessThanOrEqual(library === bfv ? 0 : 0.1);
    expect(library.ServerKey.fromBytes(serverKey.toBytes()).keyId).toBe(clientKey.keyId);
    await clientKey.close();
  }
  if (LONG_SECONDS > 0) console.log(`${name}: ${number} circuits`);
});
