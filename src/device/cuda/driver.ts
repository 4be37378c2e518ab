/** The part of the CUDA driver API that the device needs. It ships with the NVIDIA driver; no toolkit is used. */
import { CipherloomError, messageOf } from '../../support/errors.ts';
import { type Koffi, loadKoffi } from '../koffi.ts';

/** Handles and device addresses cross as 64-bit integers; host memory crosses as typed arrays. */
const HANDLE = 'uint64_t';
const POINTER = 'void *';
const INT = 'int';

const SIGNATURES = {
  cuInit: [INT],
  cuDeviceGetCount: [POINTER],
  cuDeviceGet: [POINTER, INT],
  cuDeviceGetName: [POINTER, INT, INT],
  cuDeviceGetAttribute: [POINTER, INT, INT],
  cuDevicePrimaryCtxRetain: [POINTER, INT],
  cuDevicePrimaryCtxRelease_v2: [INT],
  cuCtxSetCurrent: [HANDLE],
  cuStreamCreate: [POINTER, INT],
  cuStreamSynchronize: [HANDLE],
  cuStreamDestroy_v2: [HANDLE],
  cuStreamWaitEvent: [HANDLE, HANDLE, INT],
  cuStreamBeginCapture_v2: [HANDLE, INT],
  cuStreamEndCapture: [HANDLE, POINTER],
  cuGraphInstantiateWithFlags: [POINTER, HANDLE, HANDLE],
  cuGraphLaunch: [HANDLE, HANDLE],
  cuGraphExecDestroy: [HANDLE],
  cuGraphDestroy: [HANDLE],
  cuEventCreate: [POINTER, INT],
  cuEventRecord: [HANDLE, HANDLE],
  cuEventQuery: [HANDLE],
  cuEventDestroy_v2: [HANDLE],
  cuMemGetInfo_v2: [POINTER, POINTER],
  cuMemAlloc_v2: [POINTER, HANDLE],
  cuMemFree_v2: [HANDLE],
  cuMemHostRegister_v2: [POINTER, HANDLE, INT],
  cuMemHostUnregister: [POINTER],
  cuMemcpyHtoDAsync_v2: [HANDLE, POINTER, HANDLE, HANDLE],
  cuMemcpyDtoHAsync_v2: [POINTER, HANDLE, HANDLE, HANDLE],
  cuModuleLoadData: [POINTER, 'const char *'],
  cuModuleUnload: [HANDLE],
  cuModuleGetFunction: [POINTER, HANDLE, 'const char *'],
  cuFuncSetAttribute: [HANDLE, INT, INT],
  cuLaunchKernel: [HANDLE, INT, INT, INT, INT, INT, INT, INT, HANDLE, POINTER, POINTER],
} as const;

/** Drivers from before Hopper lack this, so it is looked up only when it is called. */
const LATER_SIGNATURES = { cuOccupancyMaxActiveClusters: [POINTER, HANDLE, POINTER] } as const;

type FunctionName = keyof typeof SIGNATURES | keyof typeof LATER_SIGNATURES;

export const STATUS = { success: 0, outOfMemory: 2, stubLibrary: 34, noDevice: 100, notReady: 600 };

/** What to do about the statuses that come from the machine's set-up. */
const REMEDIES: Record<number, string> = {
  2: "The card's memory is full: see what holds it with 'nvidia-smi'.",
  46: "The card is busy, or kept for another process by its compute mode: see 'nvidia-smi'.",
  221: "The driver's PTX compiler, libnvidia-ptxjitcompiler, is missing: install the whole driver.",
  222: 'The driver is too old: update it.',
  801: 'The driver or virtual machine does not support this.',
  803: "The driver's library and its kernel module differ in version: restart the machine.",
};

function absent(reason: string): CipherloomError {
  return new CipherloomError(
    'DEVICE_UNAVAILABLE',
    `The cuda device needs an NVIDIA GPU and its driver, and found none (${reason}). ` +
      "Check 'nvidia-smi', or use the device 'cpu' or 'auto'.",
  );
}

export class Driver {
  private readonly functions = new Map<string, (...values: unknown[]) => number>();
  private readonly errorName: (status: number, name: string[]) => void;

  private constructor(readonly koffi: Koffi) {
    const library = koffi.load(process.platform === 'win32' ? 'nvcuda.dll' : 'libcuda.so.1');
    for (const [name, types] of Object.entries(SIGNATURES))
      this.functions.set(name, library.func(name, INT, [...types]));
    for (const [name, types] of Object.entries(LATER_SIGNATURES))
      this.functions.set(name, (...values) => library.func(name, INT, [...types])(...values));
    this.errorName = library.func('int cuGetErrorName(int, _Out_ const char **)');
  }

  static async load(): Promise<Driver> {
    const koffi = await loadKoffi('cuda');
    let driver: Driver;
    try {
      driver = new Driver(koffi);
    } catch (cause) {
      throw absent(messageOf(cause));
    }
    const status = driver.statusOf('cuInit', 0);
    if (status === STATUS.noDevice || status === STATUS.stubLibrary) throw absent(driver.describe(status));
    if (status !== STATUS.success) throw driver.failure('cuInit', status);
    return driver;
  }

  /** Never throws on a bad status. */
  statusOf(name: FunctionName, ...values: unknown[]): number {
    return (this.functions.get(name) as CallableFunction)(...values);
  }

  private describe(status: number): string {
    const text = [''];
    this.errorName(status, text);
    return `${text[0] || 'an unknown error'} (${status})`;
  }

  private failure(name: FunctionName, status: number): CipherloomError {
    const message = `The CUDA driver's ${name} failed with ${this.describe(status)}. ${REMEDIES[status] ?? ''}`;
    return new CipherloomError('DEVICE_FAILURE', message.trimEnd());
  }

  /** Throws unless the status is success or `tolerated`. */
  attempt(tolerated: number, name: FunctionName, ...values: unknown[]): boolean {
    const status = this.statusOf(name, ...values);
    if (status !== STATUS.success && status !== tolerated) throw this.failure(name, status);
    return status === STATUS.success;
  }

  call(name: FunctionName, ...values: unknown[]): void {
    this.attempt(STATUS.success, name, ...values);
  }

  /** Calls a function whose first parameter receives a handle or a count. */
  fetch(name: FunctionName, ...values: unknown[]): bigint {
    const result = new BigUint64Array(1);
    this.call(name, result, ...values);
    return result[0];
  }
}
