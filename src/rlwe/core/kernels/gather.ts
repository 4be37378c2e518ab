/**
 * Automorphisms. A job is (row, source row, prime, where its order is). Entry i of an order is the place that element
 * i comes from, plus the degree if it changes sign.
 */
import { WORD } from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import type { RowShape } from '../../../ring/kernels/rows.ts';
import { below, defineRowKernel, type RowKernel } from './tiling.ts';

export function gatherKernel(target: Target, shape: RowShape): RowKernel {
  const size = 2 ** shape.logSize;
  return defineRowKernel(target, shape, { name: 'gather', jobQuads: 1, held: 4, isScalar: true }, (tile) => {
    const [row, source, prime, order] = tile.buffers.job.loadWords(4);
    tile.eachIndex((index) => {
      const entries = tile.record(order).at(index, WORD).loadWords(4);
      const values = entries.map((entry) => {
        const value = tile.element(source, entry.and(size - 1)).loadWord();
        // Signs are as good as random, so this goes without a branch: x, or prime + 1 + not x.
        const sign = entry.shr(shape.logSize).neg();
        return below(value.xor(sign).add(prime.add(1).and(sign)), prime);
      });
      tile.store(row, index, values);
    });
  });
}
