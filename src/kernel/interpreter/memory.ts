/** The interpreter's memory, in which every access is checked. */
import { remembered } from '../../support/caches.ts';
import { invariant } from '../../support/errors.ts';
import type { Type } from '../ir.ts';

/** Buffers lie this far apart, so that an overrun never lands in a neighbour. */
const BUFFER_SPACING = 2 ** 32;

export class CheckedMemory {
  private readonly buffers: (DataView | undefined)[] = [];
  /** For each word of each buffer, the last launch that touched it: plus if it wrote, minus if it took it for read-only. */
  private readonly marks = new WeakMap<DataView, Int32Array>();
  private launch = 0;

  /** Fresh memory is all ones, which is a NaN as a double: reading it too early spoils the result. */
  allocate(bytes: number): number {
    this.buffers.push(new DataView(new Uint8Array(bytes).fill(0xff).buffer));
    return (this.buffers.length - 1) * BUFFER_SPACING;
  }

  free(address: number): void {
    this.buffers[address / BUFFER_SPACING] = undefined;
  }

  private view(address: number, bytes: number): DataView {
    const view = this.buffers[Math.floor(address / BUFFER_SPACING)];
    invariant(
      view !== undefined && (address >>> 0) + bytes <= view.byteLength,
      'a kernel reached outside its buffer',
    );
    return view;
  }

  beginLaunch(): void {
    this.launch++;
  }

  /** Notes an access, and refuses a word that one launch both writes and loads as read-only, in either order. */
  mark(address: number, bytes: number, access: 'written' | 'read-only', kernel: string): void {
    const view = this.view(address, bytes);
    const marks = remembered(this.marks, view, () => new Int32Array(Math.ceil(view.byteLength / 4)));
    const mark = access === 'written' ? this.launch : -this.launch;
    for (let word = address >>> 2, end = word + bytes / 4; word < end; word++) {
      if (marks[word] === -mark) {
        invariant(false, `${kernel} writes what it loads as read-only; see 'aliased' in kernel/builder.ts`);
      }
      marks[word] = mark;
    }
  }

  bytes(address: number, length: number): Uint8Array {
    return new Uint8Array(this.view(address, length).buffer, address >>> 0, length);
  }

  read(address: number, type: Type): number {
    if (type === 'f64') return this.view(address, 8).getFloat64(address >>> 0, true);
    return this.view(address, 4).getUint32(address >>> 0, true);
  }

  write(address: number, type: Type, value: number): void {
    if (type === 'f64') this.view(address, 8).setFloat64(address >>> 0, value, true);
    else this.view(address, 4).setUint32(address >>> 0, value, true);
  }
}
