/** What each copying thread of a CUDA device runs: it moves bytes between the callers' arrays and pinned memory. */
import { roundUp } from '../../support/arrays.ts';
import { loadKoffi } from '../koffi.ts';

export interface CopyList {
  /** (to, from, bytes) for each copy. Addresses have under 53 bits. */
  readonly copies: Float64Array;
  /** Whether the destinations are new, and so have no pages yet. */
  readonly isFresh: boolean;
}

export const HUGE_PAGE_BYTES = 2 ** 21;
const PAGE_BYTES = 4096;
const MADV_HUGEPAGE = 14;
const MADV_POPULATE_WRITE = 23;

type Call = (first: number, second: number, third: number) => unknown;

function wholePagesIn(address: number, bytes: number): [start: number, bytes: number] {
  const [start, end] = [roundUp(address, PAGE_BYTES), address + bytes];
  return [start, Math.max(0, end - (end % PAGE_BYTES) - start)];
}

export class Copier {
  private readonly library = loadKoffi('cuda').then((koffi): { memcpy: Call; madvise?: Call } => {
    const library = koffi.load(process.platform === 'win32' ? 'msvcrt.dll' : 'libc.so.6');
    return {
      memcpy: library.func('void memcpy(uint64_t, uint64_t, uint64_t)'),
      madvise:
        process.platform === 'linux' ? library.func('int madvise(uint64_t, uint64_t, int)') : undefined,
    };
  });

  /**
   * Asks for huge pages in new memory. That takes the process's lock on its mappings, which would make copying threads
   * wait for one another, so it is done once for each whole array.
   */
  async preferHugePages([address, bytes]: Float64Array): Promise<void> {
    const { madvise } = await this.library;
    if (bytes >= 2 * HUGE_PAGE_BYTES) madvise?.(...wholePagesIn(address, bytes), MADV_HUGEPAGE);
  }

  async copy({ copies, isFresh }: CopyList): Promise<void> {
    const { memcpy, madvise } = await this.library;
    for (let index = 0; index < copies.length; index += 3) {
      const [to, from, bytes] = copies.subarray(index, index + 3);
      // A fault for each small page takes longer than copying it. A kernel that refuses the advice is only slower.
      if (isFresh && bytes < HUGE_PAGE_BYTES) madvise?.(...wholePagesIn(to, bytes), MADV_POPULATE_WRITE);
      memcpy(to, from, bytes);
    }
  }
}
