/** One thread copies at a fraction of the bus's speed, so large transfers are shared among several, started on first use. */
import { availableParallelism } from 'node:os';
import { startWorker } from '../../platform/node.ts';
import { roundUp, times } from '../../support/arrays.ts';
import { Remote } from '../remote.ts';
import { type Copier, HUGE_PAGE_BYTES } from './copier.ts';

const MAX_THREADS = 8;
/** A smaller share is not worth waking a thread for. */
const LEAST_SHARE_BYTES = 2 ** 20;

/** Runs of the host's ordinary memory, as (address, bytes) for each. In pinned memory they lie end to end. */
export type Pieces = Float64Array;

export const bytesInPieces = (pieces: Pieces): number =>
  pieces.reduce((sum, value, index) => sum + (index % 2) * value, 0);

export class Copiers {
  private threads: Remote<Copier>[] = [];
  private next = 0;

  gather(pinned: number, pieces: Pieces): Promise<void> {
    return this.copy(pinned, pieces, false);
  }

  scatter(pinned: number, pieces: Pieces): Promise<void> {
    return this.copy(pinned, pieces, true);
  }

  async close(): Promise<void> {
    await Promise.all(this.threads.splice(0).map((thread) => thread.close()));
  }

  /** It ends only when no thread is copying any more, even if one has failed. */
  private async copy(pinned: number, pieces: Pieces, isFresh: boolean): Promise<void> {
    if (this.threads.length === 0) {
      const count = Math.min(MAX_THREADS, Math.ceil(availableParallelism() / 2));
      this.threads = times(
        count,
        () => new Remote(startWorker(new URL('./copier-worker.js', import.meta.url))),
      );
    }
    const shareBytes = Math.max(LEAST_SHARE_BYTES, bytesInPieces(pieces) / this.threads.length);
    const shares: number[][] = [];
    let done = 0;
    for (let index = 0; index < pieces.length; index += 2) {
      const end = pieces[index] + pieces[index + 1];
      // Pieces are cut where huge pages end, so that no two threads fault on one.
      for (let start = pieces[index]; start < end; ) {
        const bytes = Math.min(end, roundUp(start + 1, HUGE_PAGE_BYTES)) - start;
        const share = Math.floor(done / shareBytes);
        shares[share] ??= [];
        shares[share].push(...(isFresh ? [start, pinned + done] : [pinned + done, start]), bytes);
        start += bytes;
        done += bytes;
      }
    }
    const calls = Object.values(shares).map((copies) =>
      this.threads[this.next++ % this.threads.length].call('copy', {
        copies: Float64Array.from(copies),
        isFresh,
      }),
    );
    await Promise.allSettled(calls);
    await Promise.all(calls);
  }
}
