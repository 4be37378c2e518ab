/** What the layers above need from a device: memory, kernels, and one ordered queue of commands. */
import type { Launch } from '../kernel/builder.ts';
import type { Kernel, Target } from '../kernel/ir.ts';
import { invariant } from '../support/errors.ts';

export type DeviceKind = 'cuda' | 'webgpu' | 'native' | 'wasm';

/** A device that this machine offers. */
export interface DeviceInfo {
  /** What to pass to `openDevice` for it, such as `cuda:0` or `wasm`. */
  readonly id: string;
  readonly kind: DeviceKind;
  /** For people, such as `NVIDIA H100 80GB HBM3`. */
  readonly name: string;
}

/** The device takes over `data`: its whole buffer may be detached by the time `submit` returns. */
export interface Write {
  readonly kind: 'write';
  readonly to: number;
  readonly data: Uint8Array;
}

export interface Read {
  readonly kind: 'read';
  readonly from: number;
  readonly bytes: number;
}

export type Command = Write | Launch | Read;

/**
 * Launches with one upload before them and one download after. No other work in flight may touch the memory of either,
 * so a device is free to overlap them with other launches.
 */
export interface Exchange {
  /** The parts go end to end. They stay the caller's, and must not change until the exchange has ended. */
  readonly upload: { readonly to: number; readonly parts: readonly ArrayBufferView[] };
  /** Given the same array again, a device may replay it as a whole, so an array must never change. */
  readonly launches: readonly Launch[];
  readonly download: { readonly from: number; readonly sizes: readonly number[] };
}

/**
 * Memory beside a small heap, for keys that are read a part at a time. Kernels cannot reach it, so each part is copied to a
 * window in the heap just before its use. `Backend.free` frees a shelf.
 */
export interface Shelves {
  allocate(bytes: number): Promise<number>;
  /** Between the heap and a shelf, in either direction. It takes its turn among launches. */
  copy(to: number, from: number, bytes: number): Launch;
}

export interface Backend {
  readonly info: DeviceInfo;
  readonly target: Target;
  /** How many blocks can work side by side at full speed: a GPU's multiprocessors, or a CPU's threads. */
  readonly units: number;
  /** Only on a device whose kernels can reach little of its memory. */
  readonly shelves?: Shelves;

  availableBytes(): Promise<number>;
  /** Returns an address aligned to 256 bytes. The contents are undefined. */
  allocate(bytes: number): Promise<number>;
  /** Takes effect after the commands already submitted. */
  free(address: number): Promise<void>;
  /** Compiles kernels for launching. Their names must differ. They stay loaded until the device closes. */
  load(kernels: readonly Kernel[]): Promise<void>;
  /** How many clusters of a loaded kernel run at once. A cluster's multiprocessors must be neighbours, so some stay idle. */
  residentClusters?(kernel: Kernel): Promise<number>;
  /** Runs commands in order, after all earlier ones, and resolves with the bytes of each read. */
  submit(commands: readonly Command[]): Promise<Uint8Array[]>;
  /** For a device that can do better than `submit`, in the same order as it. Call it through `exchange.ts`. */
  exchange?(round: Exchange): Promise<Uint8Array[]>;
  close(): Promise<void>;
}

/** How to find and open one kind of device. */
export interface BackendProvider {
  /** Empty when the machine has none. */
  list(): Promise<DeviceInfo[]>;
  /** Rejects with DEVICE_UNAVAILABLE, and the reason, when the machine has none. */
  open(options: OpenOptions): Promise<Backend>;
}

export interface OpenOptions {
  readonly ordinal: number;
  readonly threads: number | undefined;
  /** Whether it is one candidate among several, rather than asked for by name. */
  readonly isAutomatic: boolean;
}

/** A command as it travels to a worker, which knows kernels by number. */
export type WireCommand = Write | Read | { kind: 'launch'; kernel: number; blocks: number; values: number[] };

/** The numbers under which a device's workers know the loaded kernels. */
export class KernelNumbers {
  private readonly numbers = new Map<Kernel, number>();

  assign(kernel: Kernel): number {
    const number = this.numbers.get(kernel) ?? this.numbers.size;
    this.numbers.set(kernel, number);
    return number;
  }

  toWire(commands: readonly Command[]): { wire: WireCommand[]; transfer: ArrayBuffer[] } {
    const transfer = new Set<ArrayBuffer>();
    const wire = commands.map((command): WireCommand => {
      if (command.kind === 'write') transfer.add(command.data.buffer as ArrayBuffer);
      if (command.kind !== 'launch') return command;
      const kernel = this.numbers.get(command.kernel);
      invariant(kernel !== undefined, 'a kernel was launched before it was loaded');
      return { ...command, kernel };
    });
    return { wire, transfer: [...transfer] };
  }
}
