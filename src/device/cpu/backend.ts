/** A pool of threads over one heap: all that the `wasm` and `native` devices have in common. */
import type { CpuTarget, Kernel } from '../../kernel/ir.ts';
import type { WorkerHandle } from '../../platform/types.ts';
import { roundUp, times } from '../../support/arrays.ts';
import { invariant } from '../../support/errors.ts';
import { type Backend, type Command, type DeviceInfo, KernelNumbers } from '../backend.ts';
import type { GrowingHeap } from '../heap.ts';
import { Remote } from '../remote.ts';
import { type Executor, MAX_BLOCKS } from './executor.ts';

/** `Code` is what the device's compiler gives, and its threads load. */
export abstract class CpuBackend<Code> implements Backend {
  protected abstract readonly heap: GrowingHeap;
  private readonly numbers = new KernelNumbers();
  readonly units: number;

  constructor(
    readonly info: DeviceInfo,
    readonly target: CpuTarget,
    private readonly workers: readonly Remote<Executor<Code>>[],
  ) {
    this.units = workers.length;
  }

  protected abstract compile(kernels: readonly Kernel[]): Promise<Code>;

  async availableBytes(): Promise<number> {
    return this.heap.largestGap();
  }

  allocate(bytes: number): Promise<number> {
    return this.heap.allocate(bytes);
  }

  async free(address: number): Promise<void> {
    this.heap.free(address);
  }

  async load(kernels: readonly Kernel[]): Promise<void> {
    const code = await this.compile(kernels);
    const signatures = kernels.map((kernel) => ({
      number: this.numbers.assign(kernel),
      name: kernel.entry.name,
      parameters: kernel.entry.parameters.map(({ type }) => type),
    }));
    const sharedBytes = roundUp(Math.max(...kernels.map((kernel) => kernel.sharedBytes)), 256);
    const shared = await this.allocate(sharedBytes * this.units);
    await Promise.all(
      this.workers.map((worker, index) =>
        worker.call('load', { code, kernels: signatures, shared: shared + index * sharedBytes }),
      ),
    );
  }

  async submit(commands: readonly Command[]): Promise<Uint8Array[]> {
    const { wire, transfer } = this.numbers.toWire(commands);
    const launches = wire.map((command) => (command.kind === 'launch' ? command : null));
    invariant(
      launches.every((launch) => !launch || launch.blocks <= MAX_BLOCKS),
      'a launch has too many blocks',
    );
    const Storage = this.units > 1 ? SharedArrayBuffer : ArrayBuffer;
    const common = { counters: new Int32Array(new Storage(8 * wire.length)), heapBytes: this.heap.bytes };
    const [first, ...others] = this.workers;
    const [reads] = await Promise.all([
      first.call('run', { ...common, commands: wire }, transfer),
      ...others.map((worker) => worker.call('run', { ...common, commands: launches })),
    ]);
    return reads;
  }

  async close(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.close()));
  }
}

/** Starts the threads and, once they all run, makes a device of them. They are stopped if that fails. */
export async function withThreads<
  Service extends Executor<unknown> & Record<keyof Service, (argument: never) => unknown>,
>(
  threads: number,
  startWorker: () => WorkerHandle,
  open: (workers: Remote<Service>[]) => Promise<Backend>,
): Promise<Backend> {
  const workers = times(threads, () => new Remote<Service>(startWorker()));
  try {
    await Promise.all(workers.map((worker) => worker.call('ready', undefined as never)));
    return await open(workers);
  } catch (error) {
    await Promise.all(workers.map((worker) => worker.close()));
    throw error;
  }
}

export function describeThreads(threads: number): string {
  return `${threads} thread${threads === 1 ? '' : 's'}`;
}
