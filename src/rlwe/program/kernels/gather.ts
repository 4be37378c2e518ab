/**
 * Automorphisms. A job is (limb, source limb, prime, where its order is). Entry i of an order is the place that element
 * i comes from, plus the degree if it changes sign.
 */
import { U32, WORD } from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import { below, defineLimbKernel, type LimbKernel } from './tiling.ts';

export function gatherKernel(target: Target): LimbKernel {
  return defineLimbKernel(target, { name: 'gather', jobQuads: 1, held: 4, isScalar: true }, (tile) => {
    const [limb, source, prime, order] = tile.buffers.job.loadWords(4);
    const placeMask = U32.of(1).shl(tile.logSize).sub(1);
    tile.eachIndex((index) => {
      const entries = tile.record(order).at(index, WORD).loadWords(4);
      const values = entries.map((entry) => {
        const value = tile.element(source, entry.and(placeMask)).loadWord();
        // Signs are as good as random, so this goes without a branch: x, or prime + 1 + not x.
        const sign = entry.shr(tile.logSize).neg();
        return below(value.xor(sign).add(prime.add(1).and(sign)), prime);
      });
      tile.store(limb, index, values);
    });
  });
}

/**
 * For an automorphism of evaluations. The places of an aligned run differ only in the highest bits of their exponents, so
 * their sources are an aligned run too, and none changes sign. A CPU loads that run as one vector, and permutes its lanes.
 */
export function permuteKernel(target: Target): LimbKernel {
  if (target.style === 'gpu') return gatherKernel(target);
  return defineLimbKernel(target, { name: 'permute', jobQuads: 1, held: 1 }, (tile) => {
    const [limb, source, , order] = tile.buffers.job.loadWords(4);
    tile.eachIndex((index) => {
      const entries = tile.record(order).at(index, WORD);
      const [run] = tile.load(source, entries.loadWord().and(-tile.lanes));
      tile.store(limb, index, [run.permute(entries.loadWordVector())]);
    });
  });
}
