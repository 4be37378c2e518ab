import { CipherloomError } from '../support/errors.ts';
import type { Backend, DeviceInfo } from './backend.ts';

export function outOfMemory(device: DeviceInfo, needed: number, available: number): CipherloomError {
  const [neededText, availableText] = [needed, available].map((bytes) => bytes.toLocaleString('en-US'));
  return new CipherloomError(
    'OUT_OF_MEMORY',
    `The ${device.id} device needs ${neededText} bytes of memory for this, and has ${availableText} free. ` +
      'Close other evaluators, split the circuit, or use a device with more memory.',
  );
}

/** Device memory with one owner, freed together. */
export class Arena {
  private readonly addresses = new Set<number>();

  constructor(private readonly backend: Backend) {}

  async allocate(bytes: number): Promise<number> {
    const address = await this.backend.allocate(bytes);
    this.addresses.add(address);
    return address;
  }

  /** On a shelf if the device has shelves, and otherwise as `allocate` does. */
  async allocateAside(bytes: number): Promise<number> {
    const address = await (this.backend.shelves ?? this.backend).allocate(bytes);
    this.addresses.add(address);
    return address;
  }

  /** Allocates a copy of `data`, which stays the caller's. */
  async upload(data: ArrayBufferView): Promise<number> {
    const to = await this.allocate(data.byteLength);
    const copy = new Uint8Array(data.buffer, data.byteOffset, data.byteLength).slice();
    await this.backend.submit([{ kind: 'write', to, data: copy }]);
    return to;
  }

  async free(address: number): Promise<void> {
    if (this.addresses.delete(address)) await this.backend.free(address);
  }

  /** Runs `make`, and if that fails, frees what it allocated. Nothing else may allocate here meanwhile. */
  async allOrNothing<T>(make: () => Promise<T>): Promise<T> {
    const before = new Set(this.addresses);
    try {
      return await make();
    } catch (error) {
      const added = [...this.addresses].filter((address) => !before.has(address));
      await Promise.allSettled(added.map((address) => this.free(address)));
      throw error;
    }
  }

  /** Never rejects: a device that has closed or failed has no memory left to free. */
  async freeAll(): Promise<void> {
    await Promise.allSettled([...this.addresses].map((address) => this.free(address)));
  }
}

/** Device memory that is replaced by a larger piece when it must be. What it held is then lost. */
export class GrowingBuffer {
  address = 0;
  bytes = 0;

  constructor(private readonly arena: Arena) {}

  async reserve(bytes: number): Promise<void> {
    if (bytes <= this.bytes) return;
    await this.release();
    this.address = await this.arena.allocate(bytes);
    this.bytes = bytes;
  }

  async release(): Promise<void> {
    const isHeld = this.bytes > 0;
    this.bytes = 0;
    if (isHeld) await this.arena.free(this.address);
  }
}
