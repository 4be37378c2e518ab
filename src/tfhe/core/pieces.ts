/** Takes a run of blocks through the device a piece at a time, for work that treats every block alike. */
import type { Backend } from '../../device/backend.ts';
import { runPipeline } from '../../device/pipeline.ts';
import { PIECE_BYTES } from '../../device/workspace.ts';
import { times, wordsOf } from '../../support/arrays.ts';
import type { Watchers } from '../../support/watchers.ts';
import { Batch, type Load, type Sum } from './batch.ts';
import type { Engine } from './engine.ts';
import { SLOT_BYTES, SLOT_WORDS } from './kernels/layout.ts';
import type { ExpandedBlocks } from './lwe.ts';
import { BLOCK_WORDS } from './parameters.ts';

export type Source = Omit<Load, 'slot'>;

/** Adds the work on `count` blocks, which lie in the first slots. If that ends in a read, it returns what takes the words. */
export type PieceWork = (
  batch: Batch,
  first: number,
  count: number,
) => ((words: Uint32Array) => void) | undefined;

/** The host prepares each piece while the device works on the one before. Progress counts blocks. */
function eachPiece(
  total: number,
  size: number,
  { signal, onProgress }: Watchers,
  submit: (first: number, count: number) => Promise<void>,
): Promise<void> {
  return runPipeline({ lookAhead: 2, total, signal, onProgress }, async (send) => {
    for (let first = 0; first < total; first += size) {
      const count = Math.min(size, total - first);
      await send(count, () => submit(first, count));
    }
  });
}

/** The pool must not be in other use. */
export async function inPieces(
  engine: Engine,
  sources: readonly Source[],
  size: number,
  watchers: Watchers,
  work: PieceWork,
): Promise<void> {
  await engine.reserve(Math.min(size, sources.length));
  await eachPiece(sources.length, size, watchers, async (first, count) => {
    const batch = new Batch(engine);
    batch.load(
      times(count, (slot) => ({
        slot,
        from: sources[first + slot].from,
        index: sources[first + slot].index,
      })),
    );
    const receive = work(batch, first, count);
    const [bytes] = await batch.send();
    receive?.(wordsOf(bytes));
  });
}

const firstSlots = (count: number): Sum[] => times(count, (slot) => ({ terms: [slot, 1], constant: 0 }));

/** Copies whole slots to blocks `first` on, without their padding. */
function unpad(slots: Uint32Array, words: Uint32Array, first: number): void {
  for (let from = 0, to = first * BLOCK_WORDS; from < slots.length; from += SLOT_WORDS, to += BLOCK_WORDS)
    words.set(slots.subarray(from, from + BLOCK_WORDS), to);
}

/** Loading turns any form into ordinary blocks, so these only have to be read back. */
export async function expandBlocks(
  engine: Engine,
  sources: readonly Source[],
  watchers: Watchers,
): Promise<ExpandedBlocks> {
  const words = new Uint32Array(sources.length * BLOCK_WORDS);
  await inPieces(engine, sources, engine.capacity, watchers, (batch, first, count) => {
    batch.store(firstSlots(count));
    return (slots) => unpad(slots, words, first);
  });
  return { words };
}

/** The same, but the blocks are left at `address`, a slot apart. */
export function uploadBlocks(
  engine: Engine,
  sources: readonly Source[],
  address: number,
  watchers: Watchers,
): Promise<void> {
  return inPieces(engine, sources, engine.capacity, watchers, (batch, first, count) => {
    batch.storeOnDevice(firstSlots(count), (index) => address + (first + index) * SLOT_BYTES);
    return undefined;
  });
}

/** Copies to the host `total` blocks that lie at `address`, a slot apart. */
export async function readBlocksBack(
  backend: Backend,
  address: number,
  total: number,
  watchers: Watchers,
): Promise<ExpandedBlocks> {
  const words = new Uint32Array(total * BLOCK_WORDS);
  await eachPiece(total, Math.floor(PIECE_BYTES / SLOT_BYTES), watchers, async (first, count) => {
    const [bytes] = await backend.submit([
      { kind: 'read', from: address + first * SLOT_BYTES, bytes: count * SLOT_BYTES },
    ]);
    unpad(wordsOf(bytes), words, first);
  });
  return { words };
}
