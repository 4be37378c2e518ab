/** Page-locked host memory, from which the GPU can copy while this thread goes on to the next submission. */
import { roundUp } from '../../support/arrays.ts';
import type { Driver } from './driver.ts';

const SMALLEST_BYTES = 4 * 2 ** 20;
const HOST_PAGE_BYTES = 65536;

/** Locking is slow, so buffers are kept: one for each submission in flight, as large as the largest so far. */
export class Staging {
  private readonly idle: Uint8Array[] = [];

  constructor(private readonly driver: Driver) {}

  take(bytes: number): Uint8Array {
    const index = this.idle.findLastIndex((buffer) => buffer.length >= bytes);
    if (index >= 0) return this.idle.splice(index, 1)[0];
    const kept = this.idle.pop();
    if (kept) this.driver.call('cuMemHostUnregister', kept);

    // Locking works on whole pages, and no page may be locked twice.
    const size = 2 ** Math.ceil(Math.log2(Math.max(bytes, SMALLEST_BYTES)));
    const storage = new Uint8Array(size + HOST_PAGE_BYTES);
    const address = Number(this.driver.koffi.address(storage));
    const buffer = new Uint8Array(storage.buffer, roundUp(address, HOST_PAGE_BYTES) - address, size);
    this.driver.call('cuMemHostRegister_v2', buffer, size, 0);
    return buffer;
  }

  giveBack(buffer: Uint8Array): void {
    this.idle.push(buffer);
  }

  /** All buffers must have been given back. It never throws, since closing must go on. */
  release(): void {
    for (const buffer of this.idle.splice(0)) this.driver.statusOf('cuMemHostUnregister', buffer);
  }
}
