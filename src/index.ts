export type { DeviceInfo, DeviceKind } from './device/backend.ts';
export type { PassedOver } from './device/choice.ts';
export {
  type Device,
  type DeviceName,
  type DeviceOptions,
  listDevices,
  openDevice,
} from './device/device.ts';
export type { OnDevices } from './device/device-list.ts';
export { type Inspection, inspect } from './format/inspect.ts';
export { CipherloomError, type ErrorCode } from './support/errors.ts';
