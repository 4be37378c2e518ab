import { openDevice } from 'cipherloom';
import { afterAll, beforeAll, describe } from 'vitest';
import { Device } from '#internal/device/device';
import { InterpretedBackend } from '#internal/device/interpreted/backend';
import { CARDS } from './cards.ts';
import { ALL_DEVICES, hasDevice, isSoftware } from './environment.ts';

/**
 * One body of tests for every device, and for CUDA's kernels in the interpreter. `context.device` is set once tests
 * run. `context.effort` is how much work the device has time for: 0 (interpreted or emulated), 1 (a CPU) or 2 (a GPU).
 */
export function onEveryDevice(body) {
  for (const kind of [...ALL_DEVICES, 'interpreter']) {
    describe.skipIf(kind !== 'interpreter' && !hasDevice(kind))(kind, () => {
      const context = { kind, effort: effortOf(kind) };
      beforeAll(async () => {
        context.device =
          kind === 'interpreter' ? new Device(new InterpretedBackend(CARDS.Hopper)) : await openDevice(kind);
      });
      afterAll(() => context.device.close());
      body(context);
    });
  }
}

function effortOf(kind) {
  if (kind === 'native' || kind === 'wasm') return 1;
  return kind === 'interpreter' || isSoftware(kind) ? 0 : 2;
}
