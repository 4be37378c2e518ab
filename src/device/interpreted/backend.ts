/** A device that interprets kernels on the calling thread. With it, tests run GPU kernels without a GPU. */
import { interpret } from '../../kernel/interpreter/interpret.ts';
import { CheckedMemory } from '../../kernel/interpreter/memory.ts';
import type { Kernel, Target } from '../../kernel/ir.ts';
import { invariant } from '../../support/errors.ts';
import type { Backend, Command, DeviceInfo } from '../backend.ts';

export class InterpretedBackend implements Backend {
  readonly info: DeviceInfo;
  private readonly memory = new CheckedMemory();

  constructor(
    readonly target: Target,
    readonly units = 1,
  ) {
    this.info = { id: 'interpreter', kind: target.style === 'gpu' ? 'cuda' : 'wasm', name: 'IR interpreter' };
  }

  async availableBytes(): Promise<number> {
    return 2 ** 31;
  }

  async allocate(bytes: number): Promise<number> {
    return this.memory.allocate(bytes);
  }

  async free(address: number): Promise<void> {
    this.memory.free(address);
  }

  async load(kernels: readonly Kernel[]): Promise<void> {
    const limit = this.target.style === 'gpu' ? this.target.maxSharedBytes : Infinity;
    for (const { entry, sharedBytes } of kernels) {
      invariant(sharedBytes <= limit, `${entry.name} needs more shared memory than the card has`);
    }
  }

  /** Two, so that small batches are spread over several clusters, unevenly. */
  async residentClusters(): Promise<number> {
    return 2;
  }

  async submit(commands: readonly Command[]): Promise<Uint8Array[]> {
    const reads: Uint8Array[] = [];
    for (const command of commands) {
      if (command.kind === 'write') this.memory.bytes(command.to, command.data.length).set(command.data);
      else if (command.kind === 'read') reads.push(this.memory.bytes(command.from, command.bytes).slice());
      else interpret(command, this.memory);
    }
    return reads;
  }

  async close(): Promise<void> {}
}
