/** The part of the CUDA driver API that the device needs. It ships with the NVIDIA driver; no toolkit is used. */
import { CipherloomError } from '../../support/errors.ts';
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

type FunctionName = keyof typeof SIGNATURES;

export const STATUS = { success: 0, outOfMemory: 2, notReady: 600 };

export class Driver {
  private readonly functions = new Map<string, (...values: unknown[]) => number>();
  private readonly errorName: (status: number, name: string[]) => void;

  private constructor(readonly koffi: Koffi) {
    const library = koffi.load(process.platform === 'win32' ? 'nvcuda.dll' : 'libcuda.so.1');
    for (const [name, types] of Object.entries(SIGNATURES))
      this.functions.set(name, library.func(name, INT, [...types]));
    this.errorName = library.func('int cuGetErrorName(int, _Out_ const char **)');
  }

  static async load(): Promise<Driver> {
    const koffi = await loadKoffi('cuda');
    try {
      const driver = new Driver(koffi);
      driver.call('cuInit', 0);
      return driver;
    } catch (cause) {
      throw new CipherloomError(
        'DEVICE_UNAVAILABLE',
        `The cuda device needs an NVIDIA GPU and its driver, and found none (${(cause as Error).message}). ` +
          "Check 'nvidia-smi', or use the device 'cpu' or 'auto'.",
      );
    }
  }

  /** Throws unless the status is success or `tolerated`. */
  attempt(tolerated: number, name: FunctionName, ...values: unknown[]): boolean {
    const status = (this.functions.get(name) as CallableFunction)(...values);
    if (status === STATUS.success || status === tolerated) return status === STATUS.success;
    const text = ['an unknown error'];
    this.errorName(status, text);
    throw new CipherloomError(
      'DEVICE_FAILURE',
      `The CUDA driver's ${name} failed with ${text[0]} (${status})`,
    );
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
