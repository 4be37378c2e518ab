/** Commands that go to a device together. */
import type { Backend, Command } from '../../device/backend.ts';
import { bytesOf, wordsOf } from '../../support/arrays.ts';

/** A batch ends at whichever comes first. They set how often progress is reported and how much memory waits. */
const BATCH_ELEMENTS = { gpu: 2 ** 31, cpu: 2 ** 24 };
const BATCH_COMMANDS = 256;
const BATCH_BYTES = 16 * 2 ** 20;

export class Batch {
  readonly commands: Command[] = [];
  steps = 0;
  elements = 0;
  private bytes = 0;
  private readonly destinations: { list: Uint32Array[]; place: number }[] = [];

  write(to: number, words: Uint32Array): void {
    this.commands.push({ kind: 'write', to, data: bytesOf(words.slice()) });
    this.bytes += words.byteLength;
  }

  /** The words take the next place in `list` when they come. Batches may come back in any order. */
  read(from: number, bytes: number, list: Uint32Array[]): void {
    this.commands.push({ kind: 'read', from, bytes });
    this.destinations.push({ list, place: list.length++ });
    this.bytes += bytes;
  }

  isFull({ target }: Backend): boolean {
    return (
      this.elements >= BATCH_ELEMENTS[target.style] ||
      this.commands.length >= BATCH_COMMANDS ||
      this.bytes >= BATCH_BYTES
    );
  }

  /** Resolves with its number of steps. */
  async submit(backend: Backend): Promise<number> {
    const reads = await backend.submit(this.commands);
    for (const [index, { list, place }] of this.destinations.entries()) list[place] = wordsOf(reads[index]);
    return this.steps;
  }
}
