/**
 * Limbs that are a constant, plus limbs times factors, plus products of limbs. A job makes one limb, or two whose
 * products share their left-hand limbs, as the two halves of a ciphertext do. Its quads are:
 *
 *   prime, its inverse modulo 2^32, 2^32 modulo it, Shoup's quotient for that
 *   where its products are, their count
 *   for each output: constant, limb, where its scaled limbs are, their count
 *
 * A product is (left limb, right limb, second right limb, where the address of its key or constant is). The limbs of the
 * side that is lasting count from that address, and the others are places in the pool.
 */

import { loopOver, ProductSum, Variable, WideVariable } from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import type { PrimeKind } from '../../../ring/kernels/field.ts';
import { times } from '../../../support/arrays.ts';
import type { LastingSide } from '../program.ts';
import {
  addScaledLimbs,
  below,
  defineLimbKernel,
  type LimbKernel,
  QUAD,
  reduce,
  scale,
  termsPerReduction,
} from './tiling.ts';

export function sumsKernel(
  target: Target,
  kind: PrimeKind,
  width: number,
  side: LastingSide,
  isDirect = false,
): LimbKernel {
  const held = target.style === 'gpu' ? 4 : 4 / width;
  return defineLimbKernel(
    target,
    { name: `sums${width}${side}`, jobQuads: 2 + width, held, isDirect },
    (tile) => {
      const { job } = tile.buffers;
      const [prime, primeInverse, radix, radixQuotient] = tile.spread(job);
      const [products, productCount] = job.at(1, QUAD).loadWords(4);
      const outputs = times(width, (output) => {
        const quad = job.at(2 + output, QUAD);
        const [, limb, terms, count] = quad.loadWords(4);
        return { constant: tile.spread(quad, 1)[0], limb, terms, count };
      });

      tile.eachIndex((index) => {
        const totals = outputs.map(({ constant, terms, count }) => {
          const constants = times(held, () => constant);
          return addScaledLimbs(tile, constants, { terms, count, index, prime }).map(
            (sum) => new Variable(sum),
          );
        });
        const run = termsPerReduction(kind);
        loopOver(0, productCount, run, (first) => {
          const zero = ProductSum.zero(tile.lanes);
          const sums = totals.map(() => times(held, () => zero.parts.map((part) => new WideVariable(part))));
          const sumIn = (parts: WideVariable[]): ProductSum =>
            new ProductSum(parts.map((part) => part.get()));
          loopOver(first, first.add(run).min(productCount), 1, (number) => {
            const [leftLimb, ...rest] = tile.record(products, number).loadWords(4);
            const lasting = side === 'neither' ? undefined : tile.follow(tile.record(rest[2]));
            const left = tile.load(leftLimb, index, side === 'left' ? lasting : undefined);
            for (const [output, own] of sums.entries()) {
              for (const [place, right] of tile
                .load(rest[output], index, side === 'right' ? lasting : undefined)
                .entries()) {
                const { parts } = sumIn(own[place]).addProduct(left[place], right);
                for (const [half, part] of parts.entries()) own[place][half].set(part);
              }
            }
          });
          for (const [output, own] of totals.entries()) {
            for (const [place, total] of own.entries()) {
              const divided = reduce(sumIn(sums[output][place]), prime, primeInverse);
              total.set(below(total.get().add(scale(divided, radix, radixQuotient, prime)), prime));
            }
          }
        });
        for (const [output, { limb }] of outputs.entries()) {
          const values = totals[output].map((total) => total.get());
          tile.store(limb, index, values);
        }
      });
    },
  );
}
