/**
 * What the worker of a WebGPU device runs. All memory that kernels reach is one buffer, so that a kernel may be given the same address
 * twice and every launch shares one bind group. That buffer is replaced by a larger one when it fills.
 */
import { GRID_WIDTH, PARAMETER_BYTES } from '../../kernel/emit/wgsl.ts';
import { mapValues, roundUp } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { WireCommand } from '../backend.ts';
import { COPY_KERNEL, SHELF_BUFFER_BYTES, SHELF_SPACING } from './shelves.ts';
import { cutIntoSubmissions, type Dispatch, MOST_DISPATCHES } from './submissions.ts';

export interface Adapter {
  readonly name: string;
  /** Whether it only imitates a GPU, on the CPU. */
  readonly isSoftware: boolean;
  readonly maxHeapBytes: number;
  readonly maxSharedBytes: number;
  readonly maxThreads: number;
}

/** The specification's constants, which Dawn does not make global. */
const USAGE = { mapRead: 1, copyFrom: 4, copyTo: 8, uniform: 64, storage: 128 };
const COMPUTE_STAGE = 4;
const MAP_READ = 1;

const FIRST_HEAP_BYTES = 16 * 2 ** 20;
/** Byte addresses are 32-bit words. */
const MAX_HEAP_BYTES = 2 ** 32 - 256;

/** What every adapter grants. The device asks for as much more of each as its own allows. */
const DEFAULT_LIMITS = {
  maxStorageBufferBindingSize: 2 ** 27,
  maxBufferSize: 2 ** 28,
  maxComputeWorkgroupStorageSize: 16384,
  maxComputeInvocationsPerWorkgroup: 256,
  maxComputeWorkgroupSizeX: 256,
};

type Launch = Extract<WireCommand, { kind: 'launch' }>;

interface Loaded {
  readonly pipeline: GPUComputePipeline;
  /** The estimate for one block. */
  readonly work: number;
}

export class WebGpuExecutor {
  /** Dawn shuts down if this is collected. */
  private gpu: GPU | undefined;
  private adapter!: GPUAdapter;
  private limits = DEFAULT_LIMITS;
  private device!: GPUDevice;
  private layout!: GPUBindGroupLayout;
  private parameters!: GPUBuffer;
  private heap: GPUBuffer | undefined;
  private bindings!: GPUBindGroup;
  /** By number, from 1. */
  private readonly shelves: GPUBuffer[][] = [[]];
  private maxHeapBytes = 0;
  private lostBecause: string | undefined;
  private readonly kernels = new Map<number, Loaded>();

  constructor(private readonly findGpu: () => Promise<GPU | undefined>) {}

  async findAdapter(keepsToDefaults = false): Promise<Adapter> {
    this.gpu = await this.findGpu();
    const adapter = await this.gpu?.requestAdapter({ powerPreference: 'high-performance' });
    if (!adapter) {
      const reason = this.gpu
        ? 'found no adapter: check the GPU driver'
        : 'is not offered by this browser or page';
      throw new CipherloomError('DEVICE_UNAVAILABLE', `WebGPU ${reason}. Use the device 'cpu' or 'auto'.`);
    }
    this.adapter = adapter;
    if (!keepsToDefaults)
      this.limits = mapValues(
        DEFAULT_LIMITS,
        (_, name) => adapter.limits[name as keyof typeof DEFAULT_LIMITS],
      ) as typeof DEFAULT_LIMITS;
    const { info } = adapter;
    const { limits } = this;
    this.maxHeapBytes =
      Math.floor(Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize, MAX_HEAP_BYTES) / 256) *
      256;
    return {
      name: [info.vendor, info.device || info.architecture].join(' ').trim() || 'WebGPU adapter',
      isSoftware: info.isFallbackAdapter,
      maxHeapBytes: this.maxHeapBytes,
      maxSharedBytes: limits.maxComputeWorkgroupStorageSize,
      maxThreads: Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
    };
  }

  async open(): Promise<void> {
    this.device = await this.adapter.requestDevice({ requiredLimits: this.limits });
    this.device.lost.then(({ message }) => {
      this.lostBecause = message;
    });
    this.layout = this.device.createBindGroupLayout({
      entries: [
        { binding: 0, visibility: COMPUTE_STAGE, buffer: { type: 'storage' } },
        { binding: 1, visibility: COMPUTE_STAGE, buffer: { type: 'uniform', hasDynamicOffset: true } },
      ],
    });
    const size = MOST_DISPATCHES * PARAMETER_BYTES;
    this.parameters = this.device.createBuffer({ size, usage: USAGE.uniform | USAGE.copyTo });
  }

  /** Undefined if the card has no room. */
  private async newBuffer(bytes: number): Promise<GPUBuffer | undefined> {
    const { device } = this;
    const size = Math.min(this.maxHeapBytes, roundUp(bytes, 256));
    device.pushErrorScope('out-of-memory');
    const buffer = device.createBuffer({ size, usage: USAGE.storage | USAGE.copyFrom | USAGE.copyTo });
    return (await device.popErrorScope()) ? undefined : buffer;
  }

  /** It takes half as much again, if it can, so that growing stays rare. Returns false if the card has no room. */
  async growHeap(bytes: number): Promise<boolean> {
    const { device } = this;
    if (bytes <= (this.heap?.size ?? 0)) return true;
    const larger =
      (await this.newBuffer(Math.max(FIRST_HEAP_BYTES, 1.5 * bytes))) ?? (await this.newBuffer(bytes));
    if (!larger) return false;

    // Another call may have grown the heap meanwhile, and commands may have been queued on it.
    const { heap } = this;
    if (heap && heap.size >= larger.size) {
      larger.destroy();
      return true;
    }
    if (heap) this.submit((encoder) => encoder.copyBufferToBuffer(heap, 0, larger, 0, heap.size));
    heap?.destroy();
    this.heap = larger;
    this.bindings = device.createBindGroup({
      layout: this.layout,
      entries: [
        { binding: 0, resource: { buffer: larger } },
        { binding: 1, resource: { buffer: this.parameters, size: PARAMETER_BYTES } },
      ],
    });
    return true;
  }

  /** Returns its address, or undefined if the card has no room. */
  async addShelf(bytes: number): Promise<number | undefined> {
    const buffers: GPUBuffer[] = [];
    const address = (this.shelves.push(buffers) - 1) * SHELF_SPACING;
    for (let start = 0; start < bytes; start += SHELF_BUFFER_BYTES) {
      const buffer = await this.newBuffer(Math.min(SHELF_BUFFER_BYTES, bytes - start));
      if (!buffer) return void this.dropShelf(address);
      buffers.push(buffer);
    }
    return address;
  }

  /** WebGPU keeps a buffer until the commands already submitted have ended. */
  dropShelf(address: number): void {
    for (const buffer of this.shelves[address / SHELF_SPACING].splice(0)) buffer.destroy();
  }

  private locate(address: number): [buffer: GPUBuffer, offset: number] {
    if (address < SHELF_SPACING) return [this.heap as GPUBuffer, address];
    const offset = address % SHELF_SPACING;
    const buffers = this.shelves[Math.floor(address / SHELF_SPACING)];
    return [buffers[Math.floor(offset / SHELF_BUFFER_BYTES)], offset % SHELF_BUFFER_BYTES];
  }

  /** A copy is cut where one of its shelf's buffers ends. */
  private copy([to, from, bytes]: number[]): void {
    this.submit((encoder) => {
      for (let done = 0, length = 0; done < bytes; done += length) {
        length = Math.min(
          bytes - done,
          SHELF_BUFFER_BYTES - ((Math.max(to, from) + done) % SHELF_BUFFER_BYTES),
        );
        encoder.copyBufferToBuffer(...this.locate(from + done), ...this.locate(to + done), length);
      }
    });
  }

  async load({ number, code, work }: { number: number; code: string; work: number }): Promise<void> {
    const { device } = this;
    const pipeline = await device.createComputePipelineAsync({
      layout: device.createPipelineLayout({ bindGroupLayouts: [this.layout] }),
      compute: { module: device.createShaderModule({ code }) },
    });
    this.kernels.set(number, { pipeline, work });
  }

  /** Queues every command before it first awaits, so submissions stay in order. */
  async run(commands: WireCommand[]): Promise<Uint8Array[]> {
    const { device } = this;
    const scopes = ['validation', 'out-of-memory', 'internal'] as const;
    for (const scope of scopes) device.pushErrorScope(scope);
    const copies = this.enqueue(commands);
    // WebGPU skips a command that fails, and carries on: without these checks a result could be stale in silence.
    const errors = await Promise.all(scopes.map(() => device.popErrorScope()));
    await device.queue.onSubmittedWorkDone();
    const reason = this.lostBecause ?? errors.find((error) => error !== null)?.message;
    if (reason !== undefined)
      throw new CipherloomError('DEVICE_FAILURE', `The WebGPU device failed: ${reason}`);
    return Promise.all(copies.map(readAndDestroy));
  }

  /** Returns the buffers that the reads are copied to. */
  private enqueue(commands: WireCommand[]): GPUBuffer[] {
    const heap = this.heap as GPUBuffer;
    const copies: GPUBuffer[] = [];
    const launches: Launch[] = [];
    for (const command of commands) {
      if (command.kind === 'launch' && command.kernel !== COPY_KERNEL) {
        launches.push(command);
        continue;
      }
      this.launchAll(launches.splice(0));
      if (command.kind === 'launch') {
        this.copy(command.values);
      } else if (command.kind === 'write') {
        this.device.queue.writeBuffer(heap, command.to, command.data as Uint8Array<ArrayBuffer>);
      } else {
        const copy = this.device.createBuffer({ size: command.bytes, usage: USAGE.mapRead | USAGE.copyTo });
        this.submit((encoder) => encoder.copyBufferToBuffer(heap, command.from, copy, 0, command.bytes));
        copies.push(copy);
      }
    }
    this.launchAll(launches);
    return copies;
  }

  private kernelOf({ kernel }: Launch): Loaded {
    return this.kernels.get(kernel) as Loaded;
  }

  private launchAll(launches: Launch[]): void {
    for (const dispatches of cutIntoSubmissions(launches, (launch) => this.kernelOf(launch).work))
      this.dispatch(dispatches);
  }

  private dispatch(dispatches: Dispatch<Launch>[]): void {
    const words = new Uint32Array((dispatches.length * PARAMETER_BYTES) / 4);
    for (const [index, { launch, first, end }] of dispatches.entries())
      words.set([first, end, ...launch.values], (index * PARAMETER_BYTES) / 4);
    this.device.queue.writeBuffer(this.parameters, 0, words);
    this.submit((encoder) => {
      const pass = encoder.beginComputePass();
      for (const [index, { launch, first, end }] of dispatches.entries()) {
        pass.setPipeline(this.kernelOf(launch).pipeline);
        pass.setBindGroup(0, this.bindings, [index * PARAMETER_BYTES]);
        pass.dispatchWorkgroups(Math.min(end - first, GRID_WIDTH), Math.ceil((end - first) / GRID_WIDTH));
      }
      pass.end();
    });
  }

  private submit(encode: (encoder: GPUCommandEncoder) => void): void {
    const encoder = this.device.createCommandEncoder();
    encode(encoder);
    this.device.queue.submit([encoder.finish()]);
  }

  async close(): Promise<void> {
    await this.device.queue.onSubmittedWorkDone();
    this.device.destroy();
    await this.device.lost;
  }
}

async function readAndDestroy(buffer: GPUBuffer): Promise<Uint8Array> {
  await buffer.mapAsync(MAP_READ);
  const bytes = new Uint8Array(buffer.getMappedRange()).slice();
  buffer.destroy();
  return bytes;
}
