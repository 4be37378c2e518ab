/** Numbers as limbs of under 32 bits in a thread's memory, one number to a lane. */
import { loopOver, type Pointer, U64, WideVariable, WORD, type Word } from '../../kernel/builder.ts';
import type { Target } from '../../kernel/ir.ts';
import { roundUp } from '../../support/arrays.ts';
import { type Digits, digitsOf, lanesOf, regroup, type StoredNumber } from './numbers.ts';

/** The shape of a number in memory. A cell is one limb of every lane. */
export class Limbs implements Digits {
  readonly lanes: number;
  readonly block: number;
  readonly bits: number;
  readonly count: number;
  readonly cellBytes: number;

  constructor(target: Target, words: number) {
    this.lanes = lanesOf(target);
    this.cellBytes = this.lanes > 1 ? 8 * this.lanes : WORD;
    this.block = target.style === 'gpu' && words > 16 ? 8 : 4;
    // Two spare bits make room for unreduced values. A column has up to two products a limb, and must fit 64 bits.
    const countFor = (bits: number): number => roundUp((32 * words + 2) / bits, this.block);
    this.bits = [30, 29, 28, 27].find((bits) => countFor(bits) < 2 ** (63 - 2 * bits)) as number;
    this.count = countFor(this.bits);
  }

  get bytes(): number {
    return this.count * this.cellBytes;
  }

  get blockBytes(): number {
    return this.block * this.cellBytes;
  }

  get mask(): number {
    return 2 ** this.bits - 1;
  }

  zero(): U64 {
    return U64.of(0, this.lanes);
  }

  load(number: Pointer, limb: Word): U64 {
    const cell = number.at(limb, this.cellBytes);
    return this.lanes > 1 ? cell.loadWides(1, this.lanes)[0] : cell.loadNarrow(1);
  }

  store(number: Pointer, limb: Word, value: U64): void {
    const cell = number.at(limb, this.cellBytes);
    cell.store(this.lanes > 1 ? value : value.low());
  }

  /** Records `build` for each limb, a block to a turn of the loop. It is given a way to move a number to that limb. */
  each(build: (atLimb: (number: Pointer) => Pointer) => void): void {
    loopOver(0, this.bytes, this.blockBytes, (offset) => {
      for (let limb = 0; limb < this.block; limb++)
        build((number) => number.at(offset, 1).at(limb, this.cellBytes));
    });
  }

  /** Writes the sum of what `term` gives for each limb, with carries. Returns the carry out of the top. */
  addUp(to: Pointer, firstCarry: number, term: (limbOf: (number: Pointer) => U64) => U64): U64 {
    const carry = new WideVariable(U64.of(firstCarry, this.lanes));
    this.each((atLimb) => {
      const total = term((number) => this.load(atLimb(number), 0)).add(carry.get());
      this.store(atLimb(to), 0, total.and(this.mask));
      carry.set(total.shr(this.bits));
    });
    return carry.get();
  }

  copy(to: Pointer, from: Pointer): void {
    this.each((atLimb) => this.store(atLimb(to), 0, this.load(atLimb(from), 0)));
  }

  fromWords(to: Pointer, from: StoredNumber, words: number): void {
    const write = (limb: Word, value: U64): void => this.store(to, limb, value);
    regroup({ count: words, bits: 32 }, this, { lanes: this.lanes, read: (word) => from.load(word), write });
  }

  /** `from` has `count` limbs. */
  toWords(to: StoredNumber, from: Pointer, count: number, words: number): void {
    const write = (word: Word, value: U64): void => to.store(word, value);
    regroup(
      { count, bits: this.bits },
      { count: words, bits: 32 },
      { lanes: this.lanes, read: (limb) => this.load(from, limb), write },
    );
  }

  /** On the host: a number with the same value in every lane. */
  encode(value: bigint): Uint32Array {
    const digits = digitsOf(value, this);
    const cellWords = this.cellBytes / WORD;
    return new Uint32Array(this.bytes / WORD).map((_, place) =>
      this.lanes > 1 && place & 1 ? 0 : digits[Math.floor(place / cellWords)],
    );
  }
}
