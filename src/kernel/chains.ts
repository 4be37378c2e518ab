/** Arithmetic on runs of words, with the carry passed from each to the next. A GPU has a flag for that. */
import { U32, type Word } from './integers.ts';
import type { Link } from './ir.ts';
import { newRegister, record } from './recorder.ts';

/** `low` and `high` add a half of a * b to c. A chain's links are all `sub`, or none is. */
export type ChainLink =
  readonly ['add' | 'sub', a: Word, b: Word] | readonly ['low' | 'high', a: Word, b: Word, c: Word];

/** The first link takes no carry and the last one's is lost: end with a link on zeros to keep it. */
export function carryChain(chain: readonly ChainLink[]): U32[] {
  const links = chain.map(([kind, ...words]): Link => {
    return { kind, operands: words.map((word) => U32.of(word).operand), result: newRegister('u32') };
  });
  record(
    { kind: 'carryChain', links },
    links.flatMap((link) => link.operands),
  );
  return links.map((link) => new U32(link.result));
}

/** As many words as `a` has. `b` is padded with zeros. */
export function addWords(a: readonly Word[], b: readonly Word[]): U32[] {
  return carryChain(a.map((word, index) => ['add', word, b[index] ?? 0]));
}

export function subtractWords(a: readonly Word[], b: readonly Word[]): U32[] {
  return carryChain(a.map((word, index) => ['sub', word, b[index] ?? 0]));
}
