/** Shares out one large buffer that can grow: the memory of a CPU or WebGPU device. */
import { roundUp } from '../support/arrays.ts';
import { CipherloomError, invariant } from '../support/errors.ts';
import type { DeviceInfo } from './backend.ts';
import { outOfMemory } from './memory.ts';

const ALIGNMENT = 256;

export interface Span {
  readonly start: number;
  readonly end: number;
}

export class GrowingHeap {
  /** How far the buffer is known to reach. */
  bytes = 0;
  usedBytes = 0;
  /** In address order. */
  private readonly used: Span[] = [];

  /** `grow` makes the buffer at least this long, and gives false if the system refuses. */
  constructor(
    private readonly device: DeviceInfo,
    readonly limit: number,
    private readonly grow: (bytes: number) => Promise<boolean>,
  ) {}

  /** What lies before each used span, and after the last. Some are empty. */
  gaps(): Span[] {
    const starts = [0, ...this.used.map((span) => span.end)];
    return starts.map((start, index) => ({ start, end: this.used[index]?.start ?? this.limit }));
  }

  largestGap(): number {
    return this.gaps().reduce((largest, { start, end }) => Math.max(largest, end - start), 0);
  }

  /** `limit` is the most that the device could hold, were it empty. */
  refusal(needed: number, available: number, limit = this.limit): CipherloomError {
    const { code, message } = outOfMemory(this.device, needed, available);
    return new CipherloomError(code, `${message} Its limit is ${limit.toLocaleString('en-US')} bytes.`);
  }

  /** The lowest address with room. */
  async allocate(bytes: number): Promise<number> {
    const size = roundUp(Math.max(bytes, 1), ALIGNMENT);
    const gaps = this.gaps();
    const index = gaps.findIndex(({ start, end }) => end - start >= size);
    if (index < 0) throw this.refusal(bytes, this.largestGap());
    const { start } = gaps[index];
    const end = start + size;
    this.used.splice(index, 0, { start, end });
    this.usedBytes += size;
    if (end > this.bytes && !(await this.grow(end))) {
      this.free(start);
      throw this.refusal(bytes, Math.max(0, this.bytes - start));
    }
    this.bytes = Math.max(this.bytes, end);
    return start;
  }

  /** The next owner's commands queue behind the last owner's, so there is nothing to wait for. */
  free(address: number): void {
    const index = this.used.findIndex((span) => span.start === address);
    invariant(index >= 0, 'memory was freed twice');
    const [{ start, end }] = this.used.splice(index, 1);
    this.usedBytes -= end - start;
  }
}
