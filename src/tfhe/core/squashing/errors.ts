import { times } from '../../../support/arrays.ts';
import { SQUASHING, UNIT } from '../parameters.ts';
import { maskWords, type SharedBlocks } from '../shared-masks.ts';

const { words } = SQUASHING;

/** How far each squashed pair lies from the nearest value, as a fraction of the torus. For checks, never for users. */
export function squashedErrors({ masks, bodies, maskLayout }: SharedBlocks, secret: Uint8Array): number[] {
  const errorBits = 32 * (words - 1) + Math.log2(UNIT);
  return times(bodies.length / words, (pair) => {
    const mask = masks.subarray(pair * maskWords(maskLayout));
    let phase = 0n;
    for (let word = 0; word < words; word++) {
      // The sum of one word of every element is below 2^44, so a double holds it.
      let sum = bodies[pair * words + word];
      for (let index = 0; index < secret.length; index++) sum -= secret[index] * mask[index * words + word];
      phase += BigInt(sum) << BigInt(32 * word);
    }
    return Number(BigInt.asIntN(errorBits, phase)) / 2 ** (32 * words);
  });
}
