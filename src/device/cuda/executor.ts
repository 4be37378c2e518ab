/** What the worker of a CUDA device runs: it owns the context and one stream. */
import { setImmediate, setTimeout } from 'node:timers/promises';
import { times } from '../../support/arrays.ts';
import type { WireCommand } from '../backend.ts';
import { Driver, STATUS } from './driver.ts';
import { Staging } from './staging.ts';

export interface Card {
  readonly ordinal: number;
  readonly name: string;
  readonly architecture: number;
  readonly multiprocessors: number;
  readonly maxSharedBytes: number;
}

export interface KernelImage {
  readonly number: number;
  readonly name: string;
  readonly ptx: string;
  readonly threads: number;
  readonly sharedBytes: number;
}

const DEVICE_ATTRIBUTE = { multiprocessors: 16, major: 75, minor: 76, maxSharedBytes: 97 };
const MAX_DYNAMIC_SHARED_BYTES = 8;
const NON_BLOCKING_STREAM = 1;
const EVENT_WITHOUT_TIMING = 2;
const MAX_PARAMETERS = 512;

/** A wait shorter than this is polled without sleeping, since a timer would add a millisecond to it. */
const EAGER_MILLISECONDS = 40;

export class CudaExecutor {
  private driver!: Driver;
  private staging!: Staging;
  /** Set once the card's context is retained. */
  private device: number | undefined;
  private stream = 0n;
  private readonly modules: bigint[] = [];
  private readonly allocations = new Set<number>();
  private readonly kernels = new Map<number, { handle: bigint; threads: number; sharedBytes: number }>();
  /** The latest submission's wait. Waits form a chain, so only one polls at a time. */
  private latest: Promise<unknown> = Promise.resolve();
  /** An explicit ArrayBuffer lies outside the JavaScript heap, so its address is stable. */
  private readonly parameters = new BigUint64Array(new ArrayBuffer(8 * MAX_PARAMETERS));
  private parameterAddresses!: BigUint64Array;

  async findCards(): Promise<Card[]> {
    const driver = await Driver.load();
    this.driver = driver;
    return times(Number(driver.fetch('cuDeviceGetCount')), (ordinal) => {
      const device = Number(driver.fetch('cuDeviceGet', ordinal));
      const attribute = (id: number): number => Number(driver.fetch('cuDeviceGetAttribute', id, device));
      const name = new Uint8Array(256);
      driver.call('cuDeviceGetName', name, name.length - 1, device);
      return {
        ordinal,
        name: new TextDecoder().decode(name.subarray(0, name.indexOf(0))),
        architecture: 10 * attribute(DEVICE_ATTRIBUTE.major) + attribute(DEVICE_ATTRIBUTE.minor),
        multiprocessors: attribute(DEVICE_ATTRIBUTE.multiprocessors),
        maxSharedBytes: attribute(DEVICE_ATTRIBUTE.maxSharedBytes),
      };
    });
  }

  open(ordinal: number): void {
    const { driver } = this;
    this.staging = new Staging(driver);
    const device = Number(driver.fetch('cuDeviceGet', ordinal));
    const context = driver.fetch('cuDevicePrimaryCtxRetain', device);
    this.device = device;
    driver.call('cuCtxSetCurrent', context);
    this.stream = driver.fetch('cuStreamCreate', NON_BLOCKING_STREAM);
    const first = driver.koffi.address(this.parameters);
    this.parameterAddresses = this.parameters.map((_, index) => first + BigInt(8 * index));
  }

  availableBytes(): number {
    return Number(this.driver.fetch('cuMemGetInfo_v2', new BigUint64Array(1)));
  }

  /** Returns undefined if the card has no room. Addresses have under 53 bits, so a number holds them. */
  allocate(bytes: number): number | undefined {
    const result = new BigUint64Array(1);
    if (!this.driver.attempt(STATUS.outOfMemory, 'cuMemAlloc_v2', result, Math.max(bytes, 1)))
      return undefined;
    this.allocations.add(Number(result[0]));
    return Number(result[0]);
  }

  free(address: number): void {
    this.driver.call('cuStreamSynchronize', this.stream);
    this.driver.call('cuMemFree_v2', address);
    this.allocations.delete(address);
  }

  load({ number, name, ptx, threads, sharedBytes }: KernelImage): void {
    const module = this.driver.fetch('cuModuleLoadData', ptx);
    this.modules.push(module);
    const handle = this.driver.fetch('cuModuleGetFunction', module, name);
    this.driver.call('cuFuncSetAttribute', handle, MAX_DYNAMIC_SHARED_BYTES, sharedBytes);
    this.kernels.set(number, { handle, threads, sharedBytes });
  }

  /** Queues every command before it first awaits, so submissions reach the stream in order. */
  run(commands: WireCommand[]): Promise<Uint8Array[]> {
    const staging = this.staging.take(commands.reduce((sum, command) => sum + copiedBytes(command), 0));
    const reads: Uint8Array[] = [];
    const finish = async (event: bigint): Promise<Uint8Array[]> => {
      try {
        await this.waitFor(event);
        return reads.map((bytes) => bytes.slice());
      } finally {
        this.staging.giveBack(staging);
      }
    };
    try {
      let used = 0;
      for (const command of commands) {
        const window = staging.subarray(used, used + copiedBytes(command));
        used += window.length;
        this.enqueue(command, window);
        if (command.kind === 'read') reads.push(window);
      }
      const event = this.driver.fetch('cuEventCreate', EVENT_WITHOUT_TIMING);
      this.driver.call('cuEventRecord', event, this.stream);
      const result = this.latest.then(() => finish(event));
      this.latest = result.catch(() => {});
      return result;
    } catch (error) {
      this.staging.giveBack(staging);
      // Copies that were queued before the failure must end before the buffer is used again.
      this.driver.statusOf('cuStreamSynchronize', this.stream);
      throw error;
    }
  }

  private enqueue(command: WireCommand, window: Uint8Array): void {
    const { driver, stream } = this;
    if (command.kind === 'write') {
      window.set(command.data);
      driver.call('cuMemcpyHtoDAsync_v2', command.to, window, window.length, stream);
    } else if (command.kind === 'read') {
      driver.call('cuMemcpyDtoHAsync_v2', window, command.from, window.length, stream);
    } else if (command.blocks > 0) {
      const { handle, threads, sharedBytes } = this.kernels.get(command.kernel) ?? {};
      for (const [index, value] of command.values.entries()) this.parameters[index] = BigInt(value);
      const shape = [command.blocks, 1, 1, threads, 1, 1];
      driver.call('cuLaunchKernel', handle, ...shape, sharedBytes, stream, this.parameterAddresses, null);
    }
  }

  /** Polls, because blocking would keep the next submission from being queued behind this one. */
  private async waitFor(event: bigint): Promise<void> {
    const eagerUntil = performance.now() + EAGER_MILLISECONDS;
    try {
      while (!this.driver.attempt(STATUS.notReady, 'cuEventQuery', event)) {
        await (performance.now() < eagerUntil ? setImmediate() : setTimeout(1));
      }
    } finally {
      this.driver.statusOf('cuEventDestroy_v2', event);
    }
  }

  /**
   * The context is shared with the rest of the process and may outlive this device, so all is given back. Statuses
   * are ignored: after a fault in a kernel every call fails, until the last release of the context resets it.
   */
  async close(): Promise<void> {
    const { driver, device, stream } = this;
    if (device === undefined) return;
    await this.latest;
    if (stream) driver.statusOf('cuStreamSynchronize', stream);
    this.staging.release();
    for (const address of this.allocations) driver.statusOf('cuMemFree_v2', address);
    for (const module of this.modules) driver.statusOf('cuModuleUnload', module);
    if (stream) driver.statusOf('cuStreamDestroy_v2', stream);
    driver.statusOf('cuDevicePrimaryCtxRelease_v2', device);
  }
}

function copiedBytes(command: WireCommand): number {
  if (command.kind === 'launch') return 0;
  return command.kind === 'write' ? command.data.length : command.bytes;
}
