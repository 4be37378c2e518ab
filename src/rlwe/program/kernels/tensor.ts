/**
 * The tensor product of two ciphertexts: a0 b0, a0 b1 + a1 b0, and a1 b1. A job's quads are:
 *
 *   prime, its inverse modulo 2^32, 2^32 modulo it, Shoup's quotient for that
 *   the limbs of a0, a1, b0 and b1
 *   the three limbs to write
 */
import { ProductSum, type U32 } from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import { times } from '../../../support/arrays.ts';
import { below, defineLimbKernel, type LimbKernel, QUAD, reduce, scale } from './tiling.ts';

export function tensorKernel(target: Target, isDirect = false): LimbKernel {
  const held = target.style === 'gpu' ? 4 : 1;
  return defineLimbKernel(target, { name: 'tensor', jobQuads: 3, held, isDirect }, (tile) => {
    const { job } = tile.buffers;
    const [prime, primeInverse, radix, radixQuotient] = tile.spread(job);
    const [inputs, outputs] = [1, 2].map((quad) => job.at(quad, QUAD).loadWords(4));
    const finish = (sum: ProductSum): U32 => below(reduce(sum, prime, primeInverse), prime);
    tile.eachIndex((index) => {
      const loaded = inputs.map((limb) => tile.load(limb, index));
      const products = times(held, (place) => {
        const [a0, a1, ...plain] = loaded.map((values) => values[place]);
        // Reducing divides by 2^32, so one side is multiplied by that first.
        const [b0, b1] = plain.map((value) => scale(value, radix, radixQuotient, prime));
        return [ProductSum.of(a0, b0), ProductSum.of(a0, b1).addProduct(a1, b0), ProductSum.of(a1, b1)].map(
          finish,
        );
      });
      for (let output = 0; output < 3; output++)
        tile.store(
          outputs[output],
          index,
          products.map((three) => three[output]),
        );
    });
  });
}
