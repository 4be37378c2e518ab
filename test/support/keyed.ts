import { openDevice } from 'cipherloom';
import { createEvaluator, generateKeys } from 'cipherloom/tfhe';
import { afterAll, beforeAll, describe } from 'vitest';
import { DEVICES, hasDevice } from './environment.ts';

/**
 * One body of tests for every device that runs TFHE, with keys made with these options: toy keys on a CPU, and real
 * ones on a GPU, which has time for them. `keyed` gets its keys, device and evaluator once tests run.
 */
export function withKeysOnEachDevice(options, body) {
  for (const kind of DEVICES) {
    describe.skipIf(!hasDevice(kind))(kind, () => {
      const keyed = { isGpu: kind === 'cuda' };
      beforeAll(async () => {
        Object.assign(keyed, await generateKeys({ ...options, insecure: !keyed.isGpu }));
        keyed.device = await openDevice(kind);
        keyed.evaluator = await createEvaluator(keyed.serverKey, { device: keyed.device });
      });
      afterAll(() => keyed.device.close());
      body(keyed);
    });
  }
}
