/** Evaluators take a list of devices, and nothing else does. */
import { type Device, type DeviceOptions, type OnDevices, openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as columns from 'cipherloom/columns';
import * as tfhe from 'cipherloom/tfhe';

const opened = await openDevice();
const several: OnDevices = { device: ['cuda:0', 'cpu', opened] };
const { serverKey } = await tfhe.generateKeys();
export const devices: readonly Device[] = (await tfhe.createEvaluator(serverKey, several)).devices;
await columns.createEvaluator((await columns.generateKeys()).serverKey, {
  device: ['cpu', 'cpu'] as const,
  threads: 1,
});

// Options that were written for one device still serve both keys and evaluators.
const one: bfv.EvaluatorOptions = { device: opened, constantBytes: 0 };
const place: DeviceOptions = one;
const keys = await bfv.generateKeys({ circuits: [], ...place });
await bfv.createEvaluator(keys.serverKey, one);
await bfv.createEvaluator(keys.serverKey, { ...one, device: [opened, 'wasm'] });

// @ts-expect-error A list is flat.
await tfhe.createEvaluator(serverKey, { device: [['cpu']] });
// @ts-expect-error There is no such name.
await tfhe.createEvaluator(serverKey, { device: ['gpu'] });
// @ts-expect-error Keys take one device.
await columns.generateKeys({ device: ['cpu', 'cpu'] });
