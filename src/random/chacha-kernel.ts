/** `expandSeed` inside a kernel, so that a seed can go to a device in place of all that it stands for. */
import { loop, U32, Variable, type Word } from '../kernel/builder.ts';
import { times } from '../support/arrays.ts';

/** "expand 32-byte k" */
const CONSTANTS = [0x61707865, 0x3320646e, 0x79622d32, 0x6b206574];

export const CHACHA_BLOCK_WORDS = 16;

/** RFC 8439, section 2.1, on the four state words at `places`. */
function quarterRound(state: U32[], places: number[]): void {
  const [a, b, c, d] = places;
  const mix = (sum: number, addend: number, target: number, rotation: number): void => {
    state[sum] = state[sum].add(state[addend]);
    const mixed = state[target].xor(state[sum]);
    state[target] = mixed.shl(rotation).or(mixed.shr(32 - rotation));
  };
  mix(a, b, d, 16);
  mix(c, d, b, 12);
  mix(a, b, d, 8);
  mix(c, d, b, 7);
}

/** Words 16 * counter to 16 * counter + 15 of the stream for a seed of eight words. */
export function expandSeedBlock(seed: U32[], purpose: Word, index: Word, counter: U32): U32[] {
  const initial = [...CONSTANTS, ...seed, counter, purpose, index, 0].map((word) => U32.of(word));
  const held = initial.map((word) => new Variable(word));
  loop(10, () => {
    const state = held.map((word) => word.get());
    // A round on the columns of the 4 x 4 state, then one on its diagonals.
    for (const slant of [0, 1]) {
      for (let column = 0; column < 4; column++) {
        const places = times(4, (row) => 4 * row + ((column + slant * row) & 3));
        quarterRound(state, places);
      }
    }
    for (const [place, word] of state.entries()) held[place].set(word);
  });
  return held.map((word, place) => word.get().add(initial[place]));
}
