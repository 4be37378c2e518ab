/** Shares out one large buffer that can grow: the memory of a CPU or WebGPU device. */
import { roundUp } from '../support/arrays.ts';
import { invariant } from '../support/errors.ts';
import type { DeviceInfo } from './backend.ts';
import { outOfMemory } from './memory.ts';

const ALIGNMENT = 256;

interface Span {
  start: number;
  end: number;
}

export class GrowingHeap {
  /** How far the buffer is known to reach. */
  bytes = 0;
  /** In address order. */
  private readonly used: Span[] = [];

  /** `grow` makes the buffer at least this long, and gives false if the system refuses. */
  constructor(
    private readonly device: DeviceInfo,
    private readonly limit: number,
    private readonly grow: (bytes: number) => Promise<boolean>,
  ) {}

  private gaps(): Span[] {
    const starts = [0, ...this.used.map((span) => span.end)];
    return starts.map((start, index) => ({ start, end: this.used[index]?.start ?? this.limit }));
  }

  largestGap(): number {
    return this.gaps().reduce((largest, { start, end }) => Math.max(largest, end - start), 0);
  }

  /** The lowest address with room. */
  async allocate(bytes: number): Promise<number> {
    const size = roundUp(Math.max(bytes, 1), ALIGNMENT);
    const gaps = this.gaps();
    const index = gaps.findIndex(({ start, end }) => end - start >= size);
    if (index < 0) throw outOfMemory(this.device, bytes, this.largestGap());
    const { start } = gaps[index];
    const end = start + size;
    this.used.splice(index, 0, { start, end });
    if (end > this.bytes && !(await this.grow(end))) {
      this.free(start);
      throw outOfMemory(this.device, bytes, Math.max(0, this.bytes - start));
    }
    this.bytes = Math.max(this.bytes, end);
    return start;
  }

  /** The next owner's commands queue behind the last owner's, so there is nothing to wait for. */
  free(address: number): void {
    const index = this.used.findIndex((span) => span.start === address);
    invariant(index >= 0, 'memory was freed twice');
    this.used.splice(index, 1);
  }
}
