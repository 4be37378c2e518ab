/**
 * Products row by row, on whole 32-bit words in registers, with a number to a thread. It needs the fewest
 * multiplications, and a carry flag to be fast, so it is the way for GPUs while a number fits their registers.
 *
 * A row adds a * word. The products of a's even words do not overlap one another, nor do those of its odd words.
 * So the running sum is kept as two numbers, `even` and `odd` * 2^32, and a row is one carry chain on each, in which
 * every pair of links is a single wide multiply-add. Dropping the lowest word swaps their roles.
 */
import {
  addWords,
  allocateLocal,
  type ChainLink,
  carryChain,
  loopOver,
  type Pointer,
  subtractWords,
  U32,
  Variable,
  WORD,
  type Word,
} from '../../kernel/builder.ts';
import type { Target } from '../../kernel/ir.ts';
import { roundUp, times } from '../../support/arrays.ts';
import { inverseModPowerOfTwo } from '../../support/modular.ts';
import { type Arithmetic, entriesThatFit, type Multiplier } from './multiplier.ts';
import { digitsOf, type StoredNumber } from './numbers.ts';

/** Up to this many words, numbers stay in registers and all rows are unrolled. More would outgrow the instruction cache. */
export const MAX_UNROLLED_WORDS = 12;

interface Slot {
  /** Where it lies, if it is not in registers. */
  readonly memory?: Pointer;
  read(): U32[];
  /** Missing words are zeros. */
  write(words: readonly Word[]): void;
}

function registerSlot(length: number): Slot {
  const variables = times(length, () => new Variable(0));
  return {
    read: () => variables.map((word) => word.get()),
    write(words) {
      for (const [index, variable] of variables.entries()) variable.set(U32.of(words[index] ?? 0));
    },
  };
}

/** `memory` has room for whole groups of four words. */
function memorySlot(memory: Pointer, length: number): Slot {
  const groups = times(Math.ceil(length / 4), (group) => memory.at(group, 4 * WORD));
  return {
    memory,
    read: () => groups.flatMap((group) => group.loadWords(4)).slice(0, length),
    write(words) {
      for (const [index, group] of groups.entries())
        group.store(...times(4, (place) => U32.of(words[4 * index + place] ?? 0)));
    },
  };
}

const slotBytes = (length: number): number => roundUp(length, 4) * WORD;

/** A long number waits in memory, which leaves all the registers to the product in hand. */
function newSlot(length: number): Slot {
  if (length <= MAX_UNROLLED_WORDS) return registerSlot(length);
  return memorySlot(allocateLocal(slotBytes(length)), length);
}

/** Each has at least one more word than the operands. `stray` is added at the lowest place by the next whole row. */
interface Sum {
  readonly even: readonly Word[];
  readonly odd: readonly Word[];
  readonly stray: Word;
}

/** The links that add `factor` times every other word, from word `first` on, to `sum`. `top` goes just above them. */
function rowLinks(
  sum: readonly Word[],
  words: readonly U32[],
  first: number,
  factor: U32,
  top: Word = 0,
): ChainLink[] {
  return sum.map((word, place): ChainLink => {
    if (place >= words.length) return ['add', word, place === words.length ? top : 0];
    return [place & 1 ? 'high' : 'low', words[first + (place & ~1)], factor, word];
  });
}

function addRow({ even, odd, stray }: Sum, words: readonly U32[], factor: U32): Sum {
  // The stray word's carry has the weight of the odd number's lowest word, so it starts that chain.
  const lead: ChainLink[] = stray === 0 ? [] : [['add', even[0], stray]];
  const oddResults = carryChain([...lead, ...rowLinks(odd, words, 1, factor)]);
  const lowest = stray === 0 ? even[0] : oddResults[0];
  return {
    even: carryChain(rowLinks([lowest, ...even.slice(1)], words, 0, factor)),
    odd: oddResults.slice(lead.length),
    stray: 0,
  };
}

/** Adds `factor` times the highest words of a number, and `top` above them. The stray word is left for later. */
function addShortRow({ even, odd, stray }: Sum, words: readonly U32[], factor: U32, top: Word): Sum {
  const skipped = even.length - 1 - words.length;
  const add = (sum: readonly Word[], first: number, above: Word): Word[] => [
    ...sum.slice(0, skipped),
    ...carryChain(rowLinks(sum.slice(skipped), words, first, factor, above)),
  ];
  return { even: add(top === 0 ? even : [...even, 0], 0, top), odd: add(odd, 1, 0), stray };
}

function dropLowestWord({ even, odd }: Sum): Sum {
  return { even: odd, odd: [...even.slice(2), 0, 0].slice(0, odd.length), stray: even[1] };
}

type Row = (sum: Sum, factor: U32, row: Word) => Sum;

/** A sum that is carried through run-time loops, with a row for each word of a number in memory. */
class RunningSum {
  private readonly slots: Slot[];

  /** With `isTall`, there is room for rows of one more bit. */
  constructor(
    private readonly length: number,
    isTall: boolean,
  ) {
    this.slots = [length + 1, isTall ? length : length - 1, 1].map(registerSlot);
  }

  get value(): Sum {
    const [even, odd, [stray]] = this.slots.map((slot) => slot.read());
    return { even, odd: [...odd, 0, 0].slice(0, this.length + 1), stray };
  }

  /** Two rows a turn bring each number back to its own role, and each register back to its own place in a pair. */
  run(factors: Pointer, from: number, to: number, runRow: Row): void {
    loopOver(from, to, 2, (first) => {
      const pair = factors.at(first, WORD).loadWords(2);
      const { even, odd, stray } = pair.reduce(
        (sum, factor, index) => dropLowestWord(runRow(sum, factor, first.add(index))),
        this.value,
      );
      for (const [index, words] of [even, odd, [stray]].entries()) this.slots[index].write(words);
    });
  }
}

const wordsOfSum = ({ even, odd, stray }: Sum): U32[] => addWords(even, [stray, ...odd]);

/**
 * Adds a row for each word of b. `finishRow` deals with the lowest word, which is then dropped. Returns what is left,
 * which has one word more than the operands.
 */
function scanRows(a: U32[], b: Slot, finishRow: (sum: Sum, row: Word) => Sum): U32[] {
  const runRow: Row = (sum, factor, row) => finishRow(addRow(sum, a, factor), row);
  if (b.memory) {
    const running = new RunningSum(a.length, false);
    running.run(b.memory, 0, a.length, runRow);
    return wordsOfSum(running.value);
  }
  const zeros = times(a.length + 1, () => 0);
  const start: Sum = { even: zeros, odd: zeros, stray: 0 };
  return wordsOfSum(b.read().reduce((sum, factor, row) => dropLowestWord(runRow(sum, factor, row)), start));
}

/** More would save little, and the loops would outgrow the instruction cache. */
const SQUARING_BLOCKS = 4;

/**
 * The same for a number times itself. It is cut into blocks, and a block's rows take that block once, those above it
 * twice, and those below not at all. That leaves out three in eight of these products.
 */
function scanSquare(a: Slot, memory: Pointer, length: number, finishRow: (sum: Sum) => Sum): U32[] {
  const running = new RunningSum(length, true);
  const size = roundUp(length / SQUARING_BLOCKS, 2);
  for (let from = 0; from < length; from += size) {
    const words = a.read().slice(from);
    const upper = words.slice(size);
    const doubled = upper.map((word, index) =>
      index === 0 ? word.shl(1) : word.shl(1).or(upper[index - 1].shr(31)),
    );
    const topBit = upper.at(-1)?.sar(31);
    const multiplicand = [...words.slice(0, size), ...doubled];
    running.run(memory, from, Math.min(from + size, length), (sum, factor) =>
      finishRow(addShortRow(sum, multiplicand, factor, topBit?.and(factor) ?? 0)),
    );
  }
  return wordsOfSum(running.value);
}

function bind(words: number, modulus: U32[], negatedInverse: U32): Arithmetic<Slot> {
  const { length } = modulus;

  /** From below twice the modulus, in one word more, to below it. */
  const reduceOnce = (value: U32[]): U32[] => {
    const less = subtractWords([...value, 0], modulus);
    const fits = less[length + 1].eq(0);
    return times(length, (index) => fits.select(less[index], value[index]));
  };

  const clearLowest = (sum: Sum): Sum =>
    addRow(sum, modulus, negatedInverse.mul(U32.of(sum.even[0]).add(sum.stray)));

  return {
    allocate: () => newSlot(length),
    load: (to, from) => to.write(times(words, (index) => from.word(index).loadWord())),
    loadConstant: (to, from) => to.write(memorySlot(from, length).read()),
    store(to, from) {
      for (const [index, word] of from.read().slice(0, words).entries()) to.word(index).store(word);
    },
    add: (to, a, b) => to.write(reduceOnce(addWords([...a.read(), 0], b.read()))),
    sub(to, a, b) {
      const difference = subtractWords([...a.read(), 0], b.read());
      to.write(
        addWords(
          difference.slice(0, length),
          modulus.map((word) => word.and(difference[length])),
        ),
      );
    },
    multiply(to, a, b) {
      const isLongSquare = a === b && a.memory !== undefined;
      to.write(
        reduceOnce(
          isLongSquare ? scanSquare(a, a.memory, length, clearLowest) : scanRows(a.read(), b, clearLowest),
        ),
      );
    },
    table(entries) {
      const memory = allocateLocal(entries * slotBytes(length));
      const entry = (index: Word): Slot => memorySlot(memory.at(index, slotBytes(length)), length);
      return {
        store: (index, from) => entry(index).write(from.read()),
        load: (to, indexOf) => to.write(entry(indexOf(0)).read()),
      };
    },
  };
}

export function operandScanning(target: Target, words: number): Multiplier<Slot> {
  const length = roundUp(words, 2);
  const encode = (value: bigint): Uint32Array => digitsOf(value, { count: roundUp(length + 1, 4), bits: 32 });
  const operand = (number: StoredNumber): U32[] =>
    times(length, (index) => (index < words ? number.word(index).loadWord() : U32.of(0)));
  return {
    target,
    lanes: 1,
    radixBits: 32 * length,
    maxEntries: entriesThatFit(target, slotBytes(length)),
    parameterWords: target.style === 'gpu' ? length + 1 : 0,
    encode,
    // The modulus, and above it minus its inverse modulo 2^32.
    describe: (modulus) => encode(modulus + (inverseModPowerOfTwo(-modulus, 32) << BigInt(32 * length))),
    bind(described, parameters) {
      const all = times(length + 1, (index) => parameters[index] ?? described.at(index, WORD).loadWord());
      return bind(words, all.slice(0, length), all[length]);
    },
    fullProduct(to, a, b) {
      const factors = newSlot(length);
      factors.write(operand(b));
      const upper = scanRows(operand(a), factors, (sum, row) => {
        to.word(row).store(U32.of(sum.even[0]));
        return sum;
      });
      for (let index = length; index < 2 * words; index++) to.word(index).store(upper[index - length]);
    },
  };
}
