/**
 * What each thread of a CPU device runs. All threads get the same commands and share one heap. They claim the
 * blocks of a launch from a common counter, and meet before the next command, with no word to the main thread.
 */
import { MAX_PAGES, PAGE_BYTES } from '../../kernel/emit/wasm.ts';
import type { WireCommand } from '../backend.ts';

/** Called with the block's index, the address of its shared memory, and the kernel's parameters. */
export type BlockFunction = (...values: number[]) => void;

/** Turns compiled code into functions over a heap: the one thing in which `wasm` and `native` differ. */
export type Linker<Code> = (
  code: Code,
  kernels: readonly KernelSignature[],
  memory: WebAssembly.Memory,
) => BlockFunction[] | Promise<BlockFunction[]>;

export interface KernelSignature {
  readonly number: number;
  readonly name: string;
  readonly parameters: number;
}

export interface Submission {
  /** Copies belong to the first thread. The others get null in their place, and wait. */
  readonly commands: (WireCommand | null)[];
  /** Two zeroed entries a command: blocks claimed, and blocks finished. */
  readonly counters: Int32Array;
  readonly heapBytes: number;
}

/** Added to every count of finished blocks when a thread fails, so that no other waits for it. */
const FAILED = 2 ** 30;

export class Executor<Code> {
  private memory!: WebAssembly.Memory;
  private knownBytes = 0;
  private readonly kernels = new Map<number, { run: BlockFunction; shared: number }>();

  constructor(private readonly link: Linker<Code>) {}

  /** Only a page that may share memory can have the heap sent back, hence `share`. */
  createHeap({ share }: { share: boolean }): WebAssembly.Memory | undefined {
    this.memory = new WebAssembly.Memory({ initial: 1, maximum: MAX_PAGES, shared: true });
    return share ? this.memory : undefined;
  }

  adoptHeap(memory: WebAssembly.Memory): void {
    this.memory = memory;
  }

  /** Returns false if the system refuses. */
  growHeap(bytes: number): boolean {
    const missing = Math.ceil((bytes - this.memory.buffer.byteLength) / PAGE_BYTES);
    try {
      if (missing > 0) this.memory.grow(missing);
      return true;
    } catch {
      return false;
    }
  }

  async load({
    code,
    kernels,
    shared,
  }: {
    code: Code;
    kernels: KernelSignature[];
    shared: number;
  }): Promise<void> {
    const functions = await this.link(code, kernels, this.memory);
    for (const [index, { number }] of kernels.entries())
      this.kernels.set(number, { run: functions[index], shared });
  }

  run({ commands, counters, heapBytes }: Submission): Uint8Array[] {
    if (heapBytes > this.knownBytes) {
      // Growing by nothing makes this thread see what another has added.
      this.memory.grow(0);
      this.knownBytes = heapBytes;
    }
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

  /** Does this thread's part of a command, and returns how many blocks that was. A copy counts as one. */
  private contribute(
    command: WireCommand,
    counters: Int32Array,
    claimed: number,
    reads: Uint8Array[],
  ): number {
    if (command.kind === 'write') {
      new Uint8Array(this.memory.buffer, command.to, command.data.length).set(command.data);
      return 1;
    }
    if (command.kind === 'read') {
      reads.push(new Uint8Array(this.memory.buffer, command.from, command.bytes).slice());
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
  while (seen < total) {
    Atomics.wait(counters, index, seen);
    seen = Atomics.load(counters, index);
  }
  return seen < FAILED;
}
