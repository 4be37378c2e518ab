/** Tells a device's failure from every other error, and says so once. */
import type { Device } from '../../device/device.ts';
import { CipherloomError } from '../../support/errors.ts';
import { warnEachTime } from '../../support/warn.ts';

const blameless = new WeakSet<object>();
const failed = new WeakSet<Device>();

/** Marks an error that says nothing of the device whose work it ends, whatever its code. */
export function blameNoDevice<T>(error: T): T {
  if (error instanceof CipherloomError) blameless.add(error);
  return error;
}

const hasCode = (error: unknown, ...codes: string[]): error is CipherloomError =>
  error instanceof CipherloomError && codes.includes(error.code) && !blameless.has(error);

/** A device that its owner closes under an evaluator is as good as failed. */
export const isFailure = (error: unknown): error is CipherloomError =>
  hasCode(error, 'DEVICE_FAILURE', 'CLOSED');

export const isShortage = (error: unknown): error is CipherloomError => hasCode(error, 'OUT_OF_MEMORY');

/** Whether it has failed under any evaluator of several devices, or been closed. */
export const hasFailed = (device: Device): boolean => failed.has(device) || !device.isOpen;

export function noteFailure(device: Device): void {
  failed.add(device);
}

const warnedOf = new WeakSet<Device>();

/** One warning for each device, however many evaluators use it. */
export function warnOfFailure(device: Device, reason: string): void {
  if (warnedOf.has(device)) return;
  warnedOf.add(device);
  warnEachTime(
    'DEVICE_FAILED',
    `The ${device.id} device has failed, and the others take its work. ${reason}`,
  );
}
