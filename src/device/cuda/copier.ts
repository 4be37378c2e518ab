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

export class Copier {
  private readonly library = loadKoffi('cuda').then((koffi): { memcpy: Call; madvise?: Call } => {
    const library = koffi.load(process.platform === 'win32' ? 'msvcrt.dll' : 'libc.so.6');
    return {
      memcpy: library.func('void memcpy(uint64_t, uint64_t, uint64_t)'),
      madvise:
        process.platform === 'linux' ? library.func('int madvise(uint64_t, uint64_t, int)') : undefined,
    };
  });

  async copy({ copies, isFresh }: CopyList): Promise<void> {
    const { memcpy, madvise } = await this.library;
    for (let index = 0; index < copies.length; index += 3) {
      const [to, from, bytes] = copies.subarray(index, index + 3);
      const start = roundUp(to, PAGE_BYTES);
      const length = to + bytes - ((to + bytes) % PAGE_BYTES) - start;
      // A fault for each new page takes longer than copying it. A kernel that refuses the advice is only slower.
      if (isFresh && madvise && length > 0) {
        if (length >= HUGE_PAGE_BYTES) madvise(start, length, MADV_HUGEPAGE);
        madvise(start, length, MADV_POPULATE_WRITE);
      }
      memcpy(to, from, bytes);
    }
  }
}
