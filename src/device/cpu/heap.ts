/** Keeps track of which parts of a CPU device's heap are in use. */
import { roundUp } from '../../support/arrays.ts';
import { invariant } from '../../support/errors.ts';

export const PAGE_BYTES = 65536;
const ALIGNMENT = 256;

interface Span {
  start: number;
  end: number;
}

export class Heap {
  /** In address order. There are only ever a few dozen. */
  private readonly used: Span[] = [];

  constructor(private readonly limit: number) {}

  private gaps(): Span[] {
    const starts = [0, ...this.used.map((span) => span.end)];
    return starts.map((start, index) => ({ start, end: this.used[index]?.start ?? this.limit }));
  }

  largestGap(): number {
    return Math.max(...this.gaps().map(({ start, end }) => end - start));
  }

  /** The lowest address with room, or undefined if there is none. */
  allocate(bytes: number): number | undefined {
    const size = roundUp(Math.max(bytes, 1), ALIGNMENT);
    const gaps = this.gaps();
    const index = gaps.findIndex(({ start, end }) => end - start >= size);
    if (index < 0) return undefined;
    const { start } = gaps[index];
    this.used.splice(index, 0, { start, end: start + size });
    return start;
  }

  free(address: number): void {
    const index = this.used.findIndex((span) => span.start === address);
    invariant(index >= 0, 'memory was freed twice');
    this.used.splice(index, 1);
  }
}
