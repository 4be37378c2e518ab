/** Sums, differences, comparisons and full products of unsigned numbers, for any device. */
import {
  type DefinedKernel,
  defineKernel,
  loopOver,
  U64,
  WideVariable,
  type Word,
} from '../../kernel/builder.ts';
import type { Target } from '../../kernel/ir.ts';
import { times } from '../../support/arrays.ts';
import type { Multiplier } from './multiplier.ts';
import { eachNumber, GRID, lanesOf, StoredNumber, THREADS } from './numbers.ts';

export type UnsignedOperation = 'add' | 'sub' | 'compare' | 'mul';

const PARAMETERS = { ...GRID, output: 'global', a: 'global', b: 'global' } as const;
const WORD_MASK = 0xffffffff;

export type UnsignedKernel = DefinedKernel<typeof PARAMETERS>;

export function resultWords(operation: UnsignedOperation, words: number): number {
  return { add: words, sub: words, compare: 1, mul: 2 * words }[operation];
}

/** One word of x + y or of x + (not y), on top of the word before. A difference starts from 2^32, for its carry of 1. */
function nextWord(previous: U64, x: U64, y: U64, subtracts: boolean): U64 {
  const partial = x.add(previous.shr(32));
  return subtracts ? partial.add(WORD_MASK).sub(y) : partial.add(y);
}

const WORDS_PER_TURN = 8;

function addOrCompare(
  operation: UnsignedOperation,
  bits: number,
  lanes: number,
  [output, a, b]: StoredNumber[],
): void {
  const subtracts = operation !== 'add';
  const [forward, backward] = times(2, () => new WideVariable(U64.of(subtracts ? 2 ** 32 : 0, lanes)));
  const step = (word: Word, wordBits: number): void => {
    const [x, y] = [a.load(word), b.load(word)];
    forward.set(nextWord(forward.get(), x, y, subtracts));
    if (operation === 'compare') backward.set(nextWord(backward.get(), y, x, true));
    else output.store(word, forward.get().and(2 ** wordBits - 1));
  };
  const looped = WORDS_PER_TURN * Math.floor(bits / 32 / WORDS_PER_TURN);
  loopOver(0, looped, WORDS_PER_TURN, (first) => {
    for (let word = 0; word < WORDS_PER_TURN; word++) step(first.add(word), 32);
  });
  for (let word = looped; 32 * word < bits; word++) step(word, Math.min(32, bits - 32 * word));
  // The last carries say whether a >= b, and whether b >= a.
  if (operation === 'compare') output.store(0, forward.get().shr(32).sub(backward.get().shr(32)));
}

/** Sums and differences wrap at `bits`. A comparison gives the word -1, 0 or 1. */
export function unsignedKernel(
  target: Target,
  multiplier: Multiplier,
  operation: UnsignedOperation,
  bits: number,
): UnsignedKernel {
  const words = Math.ceil(bits / 32);
  const lanes = operation === 'mul' ? multiplier.lanes : lanesOf(target);
  return defineKernel({ name: operation, target, threads: THREADS, parameters: PARAMETERS }, (values) => {
    eachNumber(target, values, lanes, (index) => {
      const [a, b] = [values.a, values.b].map((vector) => StoredNumber.at(vector, index, words, lanes));
      const output = StoredNumber.at(values.output, index, resultWords(operation, words), lanes);
      if (operation === 'mul') multiplier.fullProduct(output, a, b);
      else addOrCompare(operation, bits, lanes, [output, a, b]);
    });
  });
}
