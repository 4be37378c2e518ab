/** The `webgpu` device: integer kernels printed as WGSL, for any vendor's GPU and for browsers. */

import { defineKernel } from '../../kernel/builder.ts';
import { emitWgsl } from '../../kernel/emit/wgsl.ts';
import type { GpuTarget, Kernel } from '../../kernel/ir.ts';
import { lowerToWords } from '../../kernel/lowering/wide.ts';
import type { WorkerHandle } from '../../platform/types.ts';
import { CipherloomError, invariant } from '../../support/errors.ts';
import {
  type Backend,
  type BackendProvider,
  type Command,
  type DeviceInfo,
  KernelNumbers,
  type Shelves,
} from '../backend.ts';
import { GrowingHeap } from '../heap.ts';
import { outOfMemory } from '../memory.ts';
import { Remote } from '../remote.ts';
import type { Adapter, WebGpuExecutor } from './executor.ts';
import { COPY_KERNEL, SHELF_SPACING, SMALL_HEAP_BYTES } from './shelves.ts';
import { blockWork } from './submissions.ts';

/** WebGPU does not say how large a card is. This suits a middling one. */
const ASSUMED_UNITS = 32;

function describe({ name, isSoftware }: Adapter): DeviceInfo {
  return { id: 'webgpu', kind: 'webgpu', name: isSoftware ? `${name} (software)` : name };
}

class WebGpuBackend implements Backend {
  readonly info: DeviceInfo;
  readonly target: GpuTarget;
  readonly units = ASSUMED_UNITS;
  readonly shelves: Shelves | undefined;
  private readonly numbers = new KernelNumbers();
  private readonly heap: GrowingHeap;

  constructor(
    private readonly remote: Remote<WebGpuExecutor>,
    adapter: Adapter,
  ) {
    const { maxSharedBytes, maxThreads, maxHeapBytes } = adapter;
    this.info = describe(adapter);
    this.target = { style: 'gpu', architecture: 0, maxSharedBytes, maxThreads, fastDoubles: false };
    this.heap = new GrowingHeap(this.info, maxHeapBytes, (bytes) => remote.call('growHeap', bytes));
    const parameters = { to: 'u32', from: 'u32', bytes: 'u32' } as const;
    const copy = defineKernel({ name: 'copy', target: this.target, parameters }, () => {});
    invariant(this.numbers.assign(copy) === COPY_KERNEL, 'copies have the wrong number');
    const shelves: Shelves = {
      allocate: (bytes) => this.allocateShelf(bytes),
      copy: (to, from, bytes) => copy.launch(1, { to, from, bytes }),
    };
    this.shelves = maxHeapBytes <= SMALL_HEAP_BYTES ? shelves : undefined;
  }

  private async allocateShelf(bytes: number): Promise<number> {
    const address = await this.remote.call('addShelf', bytes);
    if (address === undefined) throw outOfMemory(this.info, bytes, this.heap.largestGap());
    return address;
  }

  async availableBytes(): Promise<number> {
    return this.heap.largestGap();
  }

  allocate(bytes: number): Promise<number> {
    return this.heap.allocate(bytes);
  }

  async free(address: number): Promise<void> {
    if (address < SHELF_SPACING) this.heap.free(address);
    else await this.remote.call('dropShelf', address);
  }

  async load(kernels: readonly Kernel[]): Promise<void> {
    await Promise.all(
      kernels.map((kernel) => {
        const lowered = lowerToWords(kernel);
        const number = this.numbers.assign(kernel);
        return this.remote.call('load', { number, code: emitWgsl(lowered), work: blockWork(lowered) });
      }),
    );
  }

  submit(commands: readonly Command[]): Promise<Uint8Array[]> {
    const { wire, transfer } = this.numbers.toWire(commands);
    return this.remote.call('run', wire, transfer);
  }

  close(): Promise<void> {
    return this.remote.close('close');
  }
}

/** With `keepsToDefaults`, any adapter behaves as the least that WebGPU allows. */
export function webGpuProvider(startWorker: () => WorkerHandle, keepsToDefaults = false): BackendProvider {
  return {
    async list() {
      let remote: Remote<WebGpuExecutor> | undefined;
      try {
        remote = new Remote<WebGpuExecutor>(startWorker());
        return [describe(await remote.call('findAdapter', undefined))];
      } catch {
        return [];
      } finally {
        await remote?.close();
      }
    },
    async open({ isAutomatic }) {
      const remote = new Remote<WebGpuExecutor>(startWorker());
      try {
        const adapter = await remote.call('findAdapter', keepsToDefaults);
        if (isAutomatic && adapter.isSoftware) {
          throw new CipherloomError(
            'DEVICE_UNAVAILABLE',
            'A software adapter is slower than the CPU devices.',
          );
        }
        await remote.call('open', undefined);
        return new WebGpuBackend(remote, adapter);
      } catch (error) {
        await remote.close();
        throw error;
      }
    },
  };
}
