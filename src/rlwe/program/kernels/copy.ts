/**
 * Copies limbs between the pool and memory outside it: the transfer buffer, a resident, a key or a subroutine's pool.
 * A job is (place, port, the word after the port's address at which the limb starts, how many words it has).
 */
import { U32, WORD, when } from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import { defineLimbKernel, type LimbKernel } from './tiling.ts';

/** Lengths are multiples of this many words, the most that a thread copies at once. */
export const COPY_WORDS = 64;

export function copyKernel(target: Target, name: 'import' | 'export'): LimbKernel {
  return defineLimbKernel(target, { name: `${name}Limbs`, jobQuads: 1, held: 4 }, (tile) => {
    const [place, port, start, words] = tile.buffers.job.loadWords(4);
    const outside = tile.port(port).at(start, WORD);
    tile.eachIndex((index) =>
      when(index.lt(words), () => {
        if (name === 'import') tile.store(place, index, tile.load(U32.of(0), index, outside));
        else outside.at(index, WORD).store(...tile.load(place, index));
      }),
    );
  });
}
