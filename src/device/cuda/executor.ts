/**
 * What the worker of a CUDA device runs. It owns the context and the stream of commands. The large transfers of exchanges
 * have a stream for each direction, so that they overlap other exchanges' launches and one another.
 */

import { setImmediate, setTimeout } from 'node:timers/promises';
import { times } from '../../support/arrays.ts';
import { ignore } from '../../support/tasks.ts';
import type { WireCommand } from '../backend.ts';
import { bytesInPieces, Copiers, type Pieces } from './copiers.ts';
import { Driver, STATUS } from './driver.ts';
import { Staging } from './staging.ts';
import { stayAwake } from './wakefulness.ts';

export interface Card {
  readonly ordinal: number;
  readonly name: string;
  readonly architecture: number;
  readonly multiprocessors: number;
  readonly maxSharedBytes: number;
  readonly fastDoubles: boolean;
}

export interface KernelImage {
  readonly number: number;
  readonly name: string;
  readonly ptx: string;
  readonly threads: number;
  readonly sharedBytes: number;
}

/** A graph comes with its launches the first time. */
export type QueuedCommand =
  WireCommand | { readonly kind: 'graph'; readonly number: number; readonly launches?: WireCommand[] };

/** A run of device memory, and the pieces of the host's that it is copied from or to. */
interface Transfer {
  readonly address: number;
  readonly pieces: Pieces;
}

export interface Round {
  readonly commands: QueuedCommand[];
  readonly upload?: Transfer;
  readonly download?: Transfer;
}

const DEVICE_ATTRIBUTE = {
  multiprocessors: 16,
  major: 75,
  minor: 76,
  floatsPerDouble: 87,
  maxSharedBytes: 97,
};
/** Cards for computing have 2, and the rest 32 or 64. Transforms in integers take over twice the work of those in doubles. */
const MOST_FLOATS_PER_DOUBLE = 4;
const MAX_DYNAMIC_SHARED_BYTES = 8;
const NON_BLOCKING_STREAM = 1;
const EVENT_WITHOUT_TIMING = 2;
const CAPTURE_IN_THIS_THREAD = 1;
const MAX_PARAMETERS = 512;

/** A wait shorter than this is polled without sleeping, since a timer would add a millisecond to it. */
const EAGER_MILLISECONDS = 40;

export class CudaExecutor {
  private driver!: Driver;
  private staging!: Staging;
  /** Set once the card's context is retained. */
  private device: number | undefined;
  private readonly streams = { commands: 0n, uploads: 0n, downloads: 0n, capture: 0n };
  private readonly copiers = new Copiers();
  private readonly graphs = new Map<number, bigint>();
  private readonly modules: bigint[] = [];
  private readonly allocations = new Set<number>();
  private readonly kernels = new Map<number, { handle: bigint; threads: number; sharedBytes: number }>();
  /** The latest submission's wait. Waits form a chain, so only one polls at a time. */
  private latest: Promise<unknown> = Promise.resolve();
  /** While an upload is being gathered, settles when all that was asked for so far has reached its streams. */
  private backlog: Promise<unknown> | undefined;
  private readonly rounds = new Set<Promise<unknown>>();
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
        fastDoubles: attribute(DEVICE_ATTRIBUTE.floatsPerDouble) <= MOST_FLOATS_PER_DOUBLE,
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
    for (const name of ['commands', 'uploads', 'downloads', 'capture'] as const)
      this.streams[name] = driver.fetch('cuStreamCreate', NON_BLOCKING_STREAM);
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

  free(address: number): Promise<void> {
    return this.inOrder(undefined, () => {
      const { commands, downloads } = this.streams;
      for (const stream of [commands, downloads]) this.driver.call('cuStreamSynchronize', stream);
      this.driver.call('cuMemFree_v2', address);
      this.allocations.delete(address);
    });
  }

  /** The driver keeps a graph until its launches have ended. */
  dropGraph(number: number): void {
    const graph = this.graphs.get(number);
    if (this.graphs.delete(number)) this.driver.statusOf('cuGraphExecDestroy', graph);
  }

  load({ number, name, ptx, threads, sharedBytes }: KernelImage): void {
    const module = this.driver.fetch('cuModuleLoadData', ptx);
    this.modules.push(module);
    const handle = this.driver.fetch('cuModuleGetFunction', module, name);
    this.driver.call('cuFuncSetAttribute', handle, MAX_DYNAMIC_SHARED_BYTES, sharedBytes);
    this.kernels.set(number, { handle, threads, sharedBytes });
  }

  residentClusters({ number, blocks }: { number: number; blocks: number }): number {
    const { handle, threads = 0, sharedBytes = 0 } = this.kernels.get(number) ?? {};
    // A CUlaunchConfig of one cluster: the grid, the block, the shared memory, and no stream or attributes.
    const config = new Uint32Array(14);
    config.set([blocks, 1, 1, threads, 1, 1, sharedBytes]);
    return Number(this.driver.fetch('cuOccupancyMaxActiveClusters', handle, config));
  }

  run(commands: WireCommand[]): Promise<Uint8Array[]> {
    return this.exchange({ commands });
  }

  /** Resolves with the bytes of each read among the commands. */
  exchange(round: Round): Promise<Uint8Array[]> {
    const result = this.carryOut(round);
    this.rounds.add(result);
    return result.finally(() => this.rounds.delete(result));
  }

  /** A round's pinned memory holds its upload, its download, and then what its commands write and read. */
  private async carryOut(round: Round): Promise<Uint8Array[]> {
    const { commands, upload, download } = round;
    const [up, down] = [upload, download].map((transfer) => (transfer ? bytesInPieces(transfer.pieces) : 0));
    const staging = this.staging.take(
      commands.reduce((sum, command) => sum + copiedBytes(command), up + down),
    );
    const pinned = (offset: number): number => Number(this.driver.koffi.address(staging)) + offset;
    const windows = {
      upload: staging.subarray(0, up),
      download: staging.subarray(up, up + down),
      commands: staging.subarray(up + down),
    };
    try {
      const gathered = upload && this.copiers.gather(pinned(0), upload.pieces);
      const { reads, finished } = await this.inOrder(gathered, () => this.enqueueRound(round, windows));
      await finished;
      if (download) await this.copiers.scatter(pinned(up), download.pieces);
      return reads.map((bytes) => bytes.slice());
    } catch (error) {
      // Copies that were queued before the failure must end before the buffer is used again.
      this.synchronize();
      throw error;
    } finally {
      this.staging.giveBack(staging);
      stayAwake();
    }
  }

  /** Does `work` after `ready` and after all earlier work: at once, if there is nothing to wait for. */
  private async inOrder<T>(ready: Promise<void> | undefined, work: () => T): Promise<T> {
    if (!ready && !this.backlog) return work();
    ready?.catch(ignore);
    const result = Promise.resolve(this.backlog)
      .then(() => ready)
      .then(work);
    const backlog = result.then(ignore, ignore).then(() => {
      if (this.backlog === backlog) this.backlog = undefined;
    });
    this.backlog = backlog;
    return result;
  }

  private enqueueRound(
    { commands, upload, download }: Round,
    windows: Record<keyof Round, Uint8Array>,
  ): { reads: Uint8Array[]; finished: Promise<void> } {
    const { driver, streams } = this;
    if (upload) {
      driver.call(
        'cuMemcpyHtoDAsync_v2',
        upload.address,
        windows.upload,
        windows.upload.length,
        streams.uploads,
      );
      this.follow(streams.commands, streams.uploads);
    }
    const reads: Uint8Array[] = [];
    let used = 0;
    for (const command of commands) {
      const window = windows.commands.subarray(used, used + copiedBytes(command));
      used += window.length;
      this.enqueue(command, window, streams.commands);
      if (command.kind === 'read') reads.push(window);
    }
    if (download) {
      this.follow(streams.downloads, streams.commands);
      driver.call(
        'cuMemcpyDtoHAsync_v2',
        windows.download,
        download.address,
        windows.download.length,
        streams.downloads,
      );
    }
    const event = this.record(download ? streams.downloads : streams.commands);
    const finished = this.latest.then(() => this.waitFor(event));
    this.latest = finished.catch(ignore);
    return { reads, finished };
  }

  private record(stream: bigint): bigint {
    const event = this.driver.fetch('cuEventCreate', EVENT_WITHOUT_TIMING);
    this.driver.call('cuEventRecord', event, stream);
    return event;
  }

  /** What is put on `stream` from now on waits for all that is on `other` now. */
  private follow(stream: bigint, other: bigint): void {
    const event = this.record(other);
    this.driver.call('cuStreamWaitEvent', stream, event, 0);
    this.driver.call('cuEventDestroy_v2', event);
  }

  private enqueue(command: QueuedCommand, window: Uint8Array, stream: bigint): void {
    const { driver } = this;
    if (command.kind === 'write') {
      window.set(command.data);
      driver.call('cuMemcpyHtoDAsync_v2', command.to, window, window.length, stream);
    } else if (command.kind === 'read') {
      driver.call('cuMemcpyDtoHAsync_v2', window, command.from, window.length, stream);
    } else if (command.kind === 'graph') {
      if (command.launches) this.graphs.set(command.number, this.capture(command.launches));
      driver.call('cuGraphLaunch', this.graphs.get(command.number) ?? 0n, stream);
    } else if (command.blocks > 0) {
      const { handle, threads, sharedBytes } = this.kernels.get(command.kernel) ?? {};
      for (const [index, value] of command.values.entries()) this.parameters[index] = BigInt(value);
      const shape = [command.blocks, 1, 1, threads, 1, 1];
      driver.call('cuLaunchKernel', handle, ...shape, sharedBytes, stream, this.parameterAddresses, null);
    }
  }

  private capture(launches: readonly WireCommand[]): bigint {
    const { driver } = this;
    const [stream, graph] = [this.streams.capture, new BigUint64Array(1)];
    driver.call('cuStreamBeginCapture_v2', stream, CAPTURE_IN_THIS_THREAD);
    try {
      for (const launch of launches) this.enqueue(launch, new Uint8Array(), stream);
    } finally {
      driver.call('cuStreamEndCapture', stream, graph);
    }
    try {
      return driver.fetch('cuGraphInstantiateWithFlags', graph[0], 0);
    } finally {
      driver.statusOf('cuGraphDestroy', graph[0]);
    }
  }

  private synchronize(): void {
    for (const stream of Object.values(this.streams))
      if (stream) this.driver.statusOf('cuStreamSynchronize', stream);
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
    const { driver, device } = this;
    if (device === undefined) return;
    await Promise.allSettled(this.rounds);
    await this.copiers.close();
    this.synchronize();
    for (const number of this.graphs.keys()) this.dropGraph(number);
    this.staging.release();
    for (const address of this.allocations) driver.statusOf('cuMemFree_v2', address);
    for (const module of this.modules) driver.statusOf('cuModuleUnload', module);
    for (const stream of Object.values(this.streams))
      if (stream) driver.statusOf('cuStreamDestroy_v2', stream);
    driver.statusOf('cuDevicePrimaryCtxRelease_v2', device);
  }
}

function copiedBytes(command: QueuedCommand): number {
  if (command.kind === 'launch' || command.kind === 'graph') return 0;
  return command.kind === 'write' ? command.data.length : command.bytes;
}
