/** Modular powers inside a kernel, by fixed windows, so that all threads and lanes take the same steps. */
import { loop, loopOver, U32, type Word } from '../../kernel/builder.ts';
import type { Arithmetic, Table } from './multiplier.ts';

/** The exponent's bits from `position` on, for one lane. Its words past the last read as zero. */
function windowAt(wordAt: (index: U32) => U32, words: U32, position: U32, window: number): U32 {
  const index = position.shr(5);
  const shift = position.and(31);
  const next = index.add(1);
  const upper = next.lt(words).select(wordAt(next.min(words.sub(1))), 0);
  return wordAt(index)
    .shr(shift)
    .or(upper.shl(1).shl(U32.of(31).sub(shift)))
    .bits(0, window);
}

export interface Power {
  readonly window: number;
  readonly bits: U32;
  wordAt(lane: Word, index: U32): U32;
}

/** `table` and `spare` are room to work in. `to` and `spare` may be the operands' slots. */
export function raise<Slot>(
  arithmetic: Arithmetic<Slot>,
  to: Slot,
  { table, spare }: { table: Table<Slot>; spare: Slot },
  [base, one]: Slot[],
  { window, bits, wordAt }: Power,
): void {
  table.store(0, one);
  table.store(1, base);
  for (const slot of [to, spare]) table.load(slot, () => U32.of(1));
  loopOver(2, 2 ** window, 1, (entry) => {
    arithmetic.multiply(to, to, spare);
    table.store(entry, to);
  });

  const words = bits.add(31).shr(5);
  const [lastWindow] = bits.sub(1).divRem(window);
  const digit = (index: U32) => (lane: Word) =>
    windowAt((word) => wordAt(lane, word), words, index.mul(window), window);
  table.load(to, digit(lastWindow));
  loop(lastWindow, (done) => {
    loop(window, () => arithmetic.multiply(to, to, to));
    table.load(spare, digit(lastWindow.sub(done).sub(1)));
    arithmetic.multiply(to, to, spare);
  });
}
