/** Takes a run of blocks through the device a piece at a time, for work that treats every block alike. */
import type { Watchers } from '../../circuit/running.ts';
import { times, wordsOf } from '../../support/arrays.ts';
import { ignore, throwIfAborted, unlessAborted } from '../../support/tasks.ts';
import { Batch, type Load } from './batch.ts';
import type { Engine } from './engine.ts';
import { SLOT_WORDS } from './kernels/layout.ts';
import type { ExpandedBlocks } from './lwe.ts';
import { BLOCK_WORDS } from './parameters.ts';

export type Source = Omit<Load, 'slot'>;

/** Adds the work on `count` blocks, which lie in the first slots, and one read. Returns what takes the words read. */
export type PieceWork = (batch: Batch, first: number, count: number) => (words: Uint32Array) => void;

/**
 * The host prepares each piece while the device works on the one before. Progress counts blocks. The pool must not be in
 * other use.
 */
export async function inPieces(
  engine: Engine,
  sources: readonly Source[],
  size: number,
  { signal, onProgress }: Watchers,
  work: PieceWork,
): Promise<void> {
  const total = sources.length;
  const report = (done: number): void => onProgress?.({ done, total, fraction: done / total });
  await engine.reserve(Math.min(size, total));
  let running: Promise<number> | undefined;
  for (let first = 0; first < total; first += size) {
    throwIfAborted(signal);
    const count = Math.min(size, total - first);
    const batch = new Batch(engine);
    batch.load(
      times(count, (slot) => ({
        slot,
        from: sources[first + slot].from,
        index: sources[first + slot].index,
      })),
    );
    const receive = work(batch, first, count);
    const next = batch.send().then(([bytes]) => {
      receive(wordsOf(bytes));
      return first + count;
    });
    // If the work ends early, nobody is left to hear how its last piece went.
    next.catch(ignore);
    if (running) report(await unlessAborted(running, signal));
    running = next;
  }
  if (running) report(await unlessAborted(running, signal));
}

/** Loading turns any form into ordinary blocks, so these only have to be read back. */
export async function expandBlocks(
  engine: Engine,
  sources: readonly Source[],
  watchers: Watchers,
): Promise<ExpandedBlocks> {
  const words = new Uint32Array(sources.length * BLOCK_WORDS);
  await inPieces(engine, sources, engine.capacity, watchers, (batch, first, count) => {
    batch.store(times(count, (slot) => ({ terms: [slot, 1], constant: 0 })));
    return (slots) => {
      for (let slot = 0; slot < count; slot++) {
        words.set(
          slots.subarray(slot * SLOT_WORDS, slot * SLOT_WORDS + BLOCK_WORDS),
          (first + slot) * BLOCK_WORDS,
        );
      }
    };
  });
  return { words };
}
