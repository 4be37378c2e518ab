/**
 * What each thread of a CPU device runs. All threads get the same commands and share one heap. They claim the
 * blocks of a launch from a common counter, and meet before the next command, with no word to the main thread.
 */
import type { Type } from '../../kernel/ir.ts';
import { invariant } from '../../support/errors.ts';
import type { WireCommand } from '../backend.ts';

/** Called with the block's index, the address of its shared memory, and the kernel's parameters. */
export type BlockFunction = (...values: number[]) => void;

export interface KernelSignature {
  readonly number: number;
  readonly name: string;
  readonly parameters: readonly Type[];
}

export interface Submission {
  /** Copies belong to the first thread. The others get null in their place, and wait. */
  readonly commands: (WireCommand | null)[];
  /** Two zeroed entries a command: blocks claimed, and blocks finished. */
  readonly counters: Int32Array;
  readonly heapBytes: number;
}

/** The sign bit. It is set in every count of finished blocks when a thread fails, so that no other waits for it. */
const FAILED = -(2 ** 31);

/** Each thread claims one block past the last, and the count must stay clear of the sign bit. */
export const MAX_BLOCKS = 2 ** 31 - 2 ** 16;

export abstract class Executor<Code> {
  private heapBytes = 0;
  private readonly kernels = new Map<number, { run: BlockFunction; shared: number }>();

  /** Turns compiled code into functions over the heap. */
  protected abstract link(code: Code, kernels: readonly KernelSignature[]): Promise<BlockFunction[]>;
  protected abstract write(to: number, data: Uint8Array): void;
  protected abstract read(from: number, bytes: number): Uint8Array;
  protected noteGrowth(): void {}

  /** Its answer shows that the thread has started. */
  ready(): void {}

  async load({
    code,
    kernels,
    shared,
  }: {
    code: Code;
    kernels: KernelSignature[];
    shared: number;
  }): Promise<void> {
    const functions = await this.link(code, kernels);
    for (const [index, { number }] of kernels.entries())
      this.kernels.set(number, { run: functions[index], shared });
  }

  run({ commands, counters, heapBytes }: Submission): Uint8Array[] {
    if (heapBytes > this.heapBytes) this.noteGrowth();
    this.heapBytes = heapBytes;
    const reads: Uint8Array[] = [];
    try {
      for (const [index, command] of commands.entries()) {
        const finished = command ? this.contribute(command, counters, 2 * index, reads) : 0;
        const total = command?.kind === 'launch' ? command.blocks : 1;
        if (!meet(counters, 2 * index + 1, finished, total)) break;
      }
    } catch (error) {
      for (let index = 1; index < counters.length; index += 2) {
        Atomics.or(counters, index, FAILED);
        Atomics.notify(counters, index);
      }
      throw error;
    }
    return reads;
  }

  private checkInHeap(address: number, bytes: number): void {
    invariant(address >= 0 && address + bytes <= this.heapBytes, 'a copy reaches outside the heap');
  }

  /** Does this thread's part of a command, and returns how many blocks that was. A copy counts as one. */
  private contribute(
    command: WireCommand,
    counters: Int32Array,
    claimed: number,
    reads: Uint8Array[],
  ): number {
    if (command.kind === 'write') {
      this.checkInHeap(command.to, command.data.length);
      this.write(command.to, command.data);
      return 1;
    }
    if (command.kind === 'read') {
      this.checkInHeap(command.from, command.bytes);
      reads.push(this.read(command.from, command.bytes));
      return 1;
    }
    const { run, shared } = this.kernels.get(command.kernel) as { run: BlockFunction; shared: number };
    for (let finished = 0; ; finished++) {
      const block = Atomics.add(counters, claimed, 1);
      if (block >= command.blocks) return finished;
      run(block, shared, ...command.values);
    }
  }
}

/** Reports this thread's blocks and waits for the rest. Returns false if another thread has failed. */
function meet(counters: Int32Array, index: number, finished: number, total: number): boolean {
  let seen = Atomics.add(counters, index, finished) + finished;
  if (seen === total && finished > 0) Atomics.notify(counters, index);
  while (seen >= 0 && seen < total) {
    Atomics.wait(counters, index, seen);
    seen = Atomics.load(counters, index);
  }
  return seen >= 0;
}
