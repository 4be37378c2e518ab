/** Every kernel must give known answers before its first use. Each in turn is made to do nothing. */
import { openDevice } from 'cipherloom';
import { circuit, createEvaluator, generateKeys, plain, random } from 'cipherloom/tfhe';
import { expect, onTestFinished, test } from 'vitest';
import { Device } from '#internal/device/device';
import { InterpretedBackend } from '#internal/device/interpreted/backend';
import { CARDS } from '../support/cards.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { BEST_CPU, hasDevice, LONG_SECONDS } from '../support/environment.ts';

const options = { insecure: true, lowLatency: true, compression: true, squashing: true, random: true };
const { clientKey, serverKey } = await generateKeys(options);
const x = await clientKey.encrypt('u4', 9);

/** Lists the kernels that a device loads, and drops the launches of the one at `dropped` in that list. */
function sabotage({ backend }) {
  const state = { kernels: [], dropped: -1 };
  const { load, submit } = backend;
  backend.load = (kernels) => {
    state.kernels.push(...kernels);
    return load.call(backend, kernels);
  };
  backend.submit = (commands) => {
    const isKept = ({ kernel }) => kernel === undefined || kernel !== state.kernels[state.dropped];
    return submit.call(backend, commands.filter(isKept));
  };
  return state;
}

const DEVICES = [
  [BEST_CPU, true, () => openDevice(BEST_CPU)],
  ['cuda', hasDevice('cuda'), () => openDevice('cuda')],
  ['the interpreter', LONG_SECONDS > 0, () => new Device(new InterpretedBackend(CARDS.Hopper))],
];

for (const [name, isPresent, open] of DEVICES) {
  test.skipIf(!isPresent)(
    `on ${name}, any kernel that does nothing is caught`,
    { timeout: 180_000 + 1000 * LONG_SECONDS },
    async () => {
      const device = await open();
      onTestFinished(() => device.close());
      const state = sabotage(device);

      /** The first attempt loads the kernels that `call` adds. A check that fails is made again by the next attempt. */
      async function afterDroppingEach(call) {
        const first = state.kernels.length;
        for (
          state.dropped = first;
          state.dropped < Math.max(first + 1, state.kernels.length);
          state.dropped++
        )
          await expectRefusal(call, 'DEVICE_FAILURE', /wrong answers in its start-up check/);
        state.dropped = -1;
        return call();
      }
      const evaluator = await afterDroppingEach(() => createEvaluator(serverKey, { device }));
      const compressed = await afterDroppingEach(() => evaluator.compress(x));
      expect(await clientKey.decrypt(await afterDroppingEach(() => evaluator.squash(x)))).toBe(9n);

      // Nothing else that an evaluator does has a kernel of its own.
      const checked = state.kernels.length;
      const subject = circuit({ x: 'u4', seed: plain('u128') }, ({ x, seed }) => ({
        y: x.mul(x),
        z: random('u2', seed),
      }));
      const rerandomize = await clientKey.createPublicKey();
      const { y } = await evaluator.run(
        subject,
        { x: await evaluator.upload(compressed), seed: 1 },
        { resident: true, rerandomize },
      );
      expect(await clientKey.decrypt(await y.download())).toBe(1n);
      expect(state.kernels).toHaveLength(checked);
    },
  );
}
