/**
 * The `native` device once it is open. Its heap is one reserved range of addresses, whose pages cost nothing until they
 * are touched. The system promises more pages than it has, and kills a process that takes them, so allocations are
 * weighed against the memory that really is there.
 */
import { freemem, totalmem } from 'node:os';
import { emitC } from '../../kernel/emit/c.ts';
import type { CpuTarget, Kernel } from '../../kernel/ir.ts';
import { roundUp } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Command, DeviceInfo } from '../backend.ts';
import { CpuBackend } from '../cpu/backend.ts';
import { GrowingHeap } from '../heap.ts';
import type { Remote } from '../remote.ts';
import { type Compiler, compile } from './compiler.ts';
import type { NativeExecutor } from './executor.ts';
import { GRANULE, type Pages } from './pages.ts';

const LEAST_HEAP_BYTES = 16 * 2 ** 20;

/** Freed memory is kept up to this much, since a page that was given back is slow to touch again. */
const KEPT_BYTES = 64 * 2 ** 20;

/** The share of memory that is offered to those who size their work by it. The rest is left to the host's side. */
const OFFERED_SHARE = 7 / 8;

/** The machine's, or its container's if that is less. */
function memoryLimit(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}

/** Twice the memory, so that gaps do not count. Where address space is short, at most half of what is left. */
function reserve(pages: Pages): { base: number; bytes: number } {
  for (let wanted = 2 * memoryLimit(); wanted >= LEAST_HEAP_BYTES; wanted *= 3 / 4) {
    const bytes = roundUp(wanted, GRANULE);
    const trial = pages.reserve(2 * bytes);
    if (!trial) continue;
    pages.release(trial, 2 * bytes);
    const base = pages.reserve(bytes);
    if (base) return { base, bytes };
  }
  throw new CipherloomError(
    'OUT_OF_MEMORY',
    "The system refused it address space for a heap. Raise 'ulimit -v'.",
  );
}

export class NativeBackend extends CpuBackend<string> {
  readonly base: number;
  protected readonly heap: GrowingHeap;
  private readonly memoryBytes = memoryLimit();
  private committedBytes = 0;
  /** An estimate of the free bytes that still have memory behind them. */
  private keptBytes = 0;
  private submissions = 0;
  private closing: Promise<void> | undefined;

  constructor(
    info: DeviceInfo,
    target: CpuTarget,
    workers: Remote<NativeExecutor>[],
    private readonly compiler: Compiler,
    private readonly pages: Pages,
  ) {
    super(info, target, workers);
    const { base, bytes } = reserve(pages);
    this.base = base;
    this.heap = new GrowingHeap(info, bytes, async (end) => this.commit(end));
  }

  protected compile(kernels: readonly Kernel[]): Promise<string> {
    return compile(this.compiler, emitC(kernels, this.target));
  }

  private commit(end: number): boolean {
    const missing = roundUp(end, GRANULE) - this.committedBytes;
    if (missing <= 0) return true;
    if (!this.pages.commit(this.base + this.committedBytes, missing)) return false;
    this.committedBytes += missing;
    return true;
  }

  /** What the process holds, or will once it has touched all that is allocated here, whichever is more. */
  private claimedBytes(): number {
    return Math.max(this.heap.usedBytes, process.memoryUsage.rss() - this.keptBytes);
  }

  override async availableBytes(): Promise<number> {
    const claimed = this.claimedBytes();
    // macOS counts its file cache as used, so its figure for free memory says nothing.
    const unused = process.platform === 'darwin' ? Infinity : freemem() + process.memoryUsage.rss() - claimed;
    const offered = Math.floor(OFFERED_SHARE * this.memoryBytes) - this.heap.usedBytes;
    return Math.max(0, Math.min(this.heap.largestGap(), offered, this.memoryBytes - claimed, unused));
  }

  /** Other processes do not count here, since they may end or be swapped out. */
  override async allocate(bytes: number): Promise<number> {
    if (this.closing)
      throw new CipherloomError('CLOSED', 'The device has been closed. Open it again to use it.');
    const room = Math.max(0, Math.min(this.memoryBytes - this.claimedBytes(), this.heap.largestGap()));
    if (bytes > room) throw this.heap.refusal(bytes, room, Math.min(this.memoryBytes, this.heap.limit));
    this.keptBytes = Math.max(0, this.keptBytes - bytes);
    return this.heap.allocate(bytes);
  }

  override async free(address: number): Promise<void> {
    const before = this.heap.usedBytes;
    this.heap.free(address);
    this.keptBytes += before - this.heap.usedBytes;
    this.giveBackPages();
  }

  override async submit(commands: readonly Command[]): Promise<Uint8Array[]> {
    this.submissions++;
    try {
      return await super.submit(commands);
    } finally {
      this.submissions--;
      this.giveBackPages();
    }
  }

  /** Only while nothing runs, since commands that were submitted before a `free` may still use its memory. */
  private giveBackPages(): void {
    if (this.keptBytes < KEPT_BYTES || this.submissions > 0 || this.closing) return;
    this.keptBytes = 0;
    for (const gap of this.heap.gaps()) {
      const start = roundUp(gap.start, GRANULE);
      const end = Math.min(gap.end - (gap.end % GRANULE), this.committedBytes);
      if (end > start) this.pages.discard(this.base + start, end - start);
    }
  }

  /** The heap goes only after the threads have stopped. */
  override close(): Promise<void> {
    this.closing ??= super.close().then(() => this.pages.release(this.base, this.heap.limit));
    return this.closing;
  }
}
