/** The option `device` where it may be a list: its checks, and opening all of it or none. */
import { coreCount } from '#platform';
import { CipherloomError } from '../support/errors.ts';
import { Device, type DeviceName, type DeviceOptions } from './device.ts';

/** Options whose `device` may be a list. */
export type OnDevices<Options extends DeviceOptions = DeviceOptions> = Omit<Options, 'device'> & {
  /** One device, or a list of them that share the work. Opened devices stay open afterwards. The default is `auto`. */
  readonly device?: Device | DeviceName | readonly (Device | DeviceName)[];
};

const MAX_DEVICES = 64;
const CPU_NAMES: readonly unknown[] = ['cpu', 'native', 'wasm'];

function checkList(list: readonly unknown[], threads: number | undefined): void {
  const refuse = (message: string): never => {
    throw new CipherloomError('INVALID_ARGUMENT', message);
  };
  if (list.length === 0) refuse("The list of devices is empty. Name at least one, or use the device 'auto'.");
  if (list.length > MAX_DEVICES)
    refuse(`The list of devices has ${list.length} entries, and may have at most ${MAX_DEVICES}.`);
  for (const [index, entry] of list.entries()) {
    const what = `Entry ${index} of the list of devices`;
    if (Array.isArray(entry)) refuse(`${what} is itself a list. Give one flat list.`);
    if (entry === undefined || entry === null)
      refuse(`${what} is ${entry}. Give a name or an opened device.`);
    if (entry instanceof Device && threads !== undefined)
      refuse(`${what} is an opened device, which already has its threads. Pass threads to openDevice.`);
  }
}

/** @internal The options of each device. Unless `threads` says otherwise, the CPU devices that are named divide the cores. */
export function listedDevices({ device, threads }: OnDevices): DeviceOptions[] {
  if (!Array.isArray(device)) return [{ device: device as DeviceOptions['device'], threads }];
  checkList(device, threads);
  const cpus = device.filter((entry) => CPU_NAMES.includes(entry)).length;
  const share = cpus > 1 ? Math.max(1, Math.floor(coreCount() / cpus)) : undefined;
  return device.map((entry) => ({
    device: entry,
    threads: threads ?? (CPU_NAMES.includes(entry) ? share : undefined),
  }));
}

/** @internal Several devices as one, for people and for sizing batches. Its kind is a GPU's if there is one. */
export function describeDevices(devices: readonly Device[]): {
  readonly kind: string;
  readonly name: string;
} {
  if (devices.length === 1) return devices[0];
  const { kind } = devices.find((device) => !CPU_NAMES.includes(device.kind)) ?? devices[0];
  return { kind, name: devices.map(({ name }) => name).join(' + ') };
}

/** @internal Waits for all. If any fails, the others are closed again, and the first failure is thrown. */
export async function allOrNone<T>(opening: Promise<T>[], close: (opened: T) => unknown): Promise<T[]> {
  const results = await Promise.allSettled(opening);
  const opened = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  const failed = results.find((result) => result.status === 'rejected');
  if (!failed) return opened;
  await Promise.allSettled(opened.map(close));
  throw failed.reason;
}
