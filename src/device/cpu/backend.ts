/** A pool of threads over one heap: all that the `wasm` and `native` devices have in common. */
import { MAX_PAGES, PAGE_BYTES } from '../../kernel/emit/wasm.ts';
import type { CpuTarget, Kernel } from '../../kernel/ir.ts';
import type { WorkerHandle } from '../../platform/types.ts';
import { roundUp, times } from '../../support/arrays.ts';
import { type Backend, type Command, type DeviceInfo, KernelNumbers } from '../backend.ts';
import { GrowingHeap } from '../heap.ts';
import { Remote } from '../remote.ts';
import type { Executor } from './executor.ts';

export interface CpuSetup<Code> {
  readonly info: DeviceInfo;
  readonly target: CpuTarget;
  readonly threads: number;
  startWorker(): WorkerHandle;
  compile(kernels: readonly Kernel[]): Promise<Code>;
}

export class CpuBackend<Code> implements Backend {
  readonly info: DeviceInfo;
  readonly target: CpuTarget;
  readonly units: number;
  private readonly workers: Remote<Executor<Code>>[];
  private readonly heap: GrowingHeap;
  private readonly numbers = new KernelNumbers();

  private constructor(private readonly setup: CpuSetup<Code>) {
    this.info = setup.info;
    this.target = setup.target;
    this.units = setup.threads;
    this.workers = times(setup.threads, () => new Remote(setup.startWorker()));
    this.heap = new GrowingHeap(setup.info, (MAX_PAGES - 1) * PAGE_BYTES, (bytes) =>
      this.workers[0].call('growHeap', bytes),
    );
  }

  static async open<Code>(setup: CpuSetup<Code>): Promise<Backend> {
    const backend = new CpuBackend(setup);
    const [first, ...others] = backend.workers;
    try {
      const memory = await first.call('createHeap', { share: others.length > 0 });
      await Promise.all(others.map((worker) => worker.call('adoptHeap', memory as WebAssembly.Memory)));
    } catch (error) {
      await backend.close();
      throw error;
    }
    return backend;
  }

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
    const code = await this.setup.compile(kernels);
    const signatures = kernels.map((kernel) => ({
      number: this.numbers.assign(kernel),
      name: kernel.entry.name,
      parameters: kernel.entry.parameters.length,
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

export function describeThreads(threads: number): string {
  return `${threads} thread${threads === 1 ? '' : 's'}`;
}
