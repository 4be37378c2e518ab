/**
 * Random limbs from a seed. A job is (limb, bound, the limb that starts with the seed, stream). Each element takes 64
 * bits of the ChaCha20 stream for (seed, bound, stream), so a thread makes eight.
 */

import { U32, U64, WORD, when } from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import { CHACHA_BLOCK_WORDS, expandSeedBlock } from '../../../random/chacha-kernel.ts';
import { chunks, times } from '../../../support/arrays.ts';
import { defineLimbKernel, type LimbKernel, QUAD, type Tile } from './tiling.ts';

/** An error is the heads among twice this many coins, less this many. Its deviation is 3.24. */
export const ERROR_COINS = 21;

/** The bound that asks for a count of heads, where any other gives a uniform number below it. */
export const HEADS = 0;

function countOnes(word: U32): U32 {
  const pairs = word.sub(word.shr(1).and(0x55555555));
  const nibbles = pairs.and(0x33333333).add(pairs.shr(2).and(0x33333333));
  return nibbles.add(nibbles.shr(4)).and(0x0f0f0f0f).mul(0x01010101).shr(24);
}

const seedIn = (tile: Tile, limb: U32): U32[] =>
  times(2, (quad) => tile.element(limb, U32.of(0)).at(quad, QUAD).loadWords(4)).flat();

export function sampleKernel(target: Target, countsHeads: boolean): LimbKernel {
  const held = CHACHA_BLOCK_WORDS / 2;
  const options = { name: countsHeads ? 'sampleHeads' : 'sampleBelow', jobQuads: 1, held, isScalar: true };
  return defineLimbKernel(target, options, (tile) => {
    const [limb, bound, seedLimb, stream] = tile.buffers.job.loadWords(4);
    const seed = seedIn(tile, seedLimb);
    const draw = ([low, high]: U32[]): U32 => {
      if (countsHeads) return countOnes(low.bits(0, ERROR_COINS)).add(countOnes(high.bits(0, ERROR_COINS)));
      return U64.join(high)
        .mulNarrow(U64.join(bound))
        .add(U64.join(low.mulHigh(bound)))
        .high();
    };
    tile.eachIndex((index) => {
      const words = expandSeedBlock(seed, bound, stream, index.shr(Math.log2(held)));
      for (const [quad, values] of chunks(chunks(words, 2).map(draw), 4).entries()) {
        tile
          .element(limb, index)
          .at(quad, 4 * WORD)
          .store(...values);
      }
    });
  });
}

/** The same jobs, with a purpose for the bound. The limb starts with a new seed, the first eight words of the stream. */
export function seedKernel(target: Target): LimbKernel {
  return defineLimbKernel(target, { name: 'deriveSeed', jobQuads: 1, held: 8, isScalar: true }, (tile) => {
    const [limb, purpose, seedLimb, stream] = tile.buffers.job.loadWords(4);
    tile.eachIndex((index) =>
      when(index.eq(0), () => {
        const words = expandSeedBlock(seedIn(tile, seedLimb), purpose, stream, index);
        for (const quad of [0, 1])
          tile
            .element(limb, index)
            .at(quad, QUAD)
            .store(...words.slice(4 * quad, 4 * quad + 4));
      }),
    );
  });
}
