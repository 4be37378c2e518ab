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
  loop,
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

/** Each has one more word than the operands. `stray` is added at the lowest place by the next row. */
interface Sum {
  readonly even: readonly Word[];
  readonly odd: readonly Word[];
  readonly stray: Word;
}

/** The links that add `factor` times every other word, from word `first` on, to `sum`. */
function rowLinks(sum: readonly Word[], words: readonly U32[], first: number, factor: U32): ChainLink[] {
  const products = words.map(
    (_, place): ChainLink => [place & 1 ? 'high' : 'low', words[first + (place & ~1)], factor, sum[place]],
  );
  return [...products, ['add', sum[words.length], 0]];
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

function dropLowestWord({ even, odd }: Sum): Sum {
  return { even: odd, odd: [...even.slice(2), 0, 0], stray: even[1] };
}

/**
 * Adds a row for each word of b. `finishRow` deals with the lowest word, which is then dropped. Returns what is left,
 * which has one word more than the operands.
 */
function scanRows(a: U32[], b: Slot, finishRow: (sum: Sum, row: Word) => Sum): U32[] {
  const runRow = (sum: Sum, factor: U32, row: Word): Sum =>
    dropLowestWord(finishRow(addRow(sum, a, factor), row));
  const zeros = times(a.length + 1, () => 0);
  let sum: Sum = { even: zeros, odd: zeros, stray: 0 };
  const { memory } = b;
  if (!memory) {
    sum = b.read().reduce(runRow, sum);
  } else {
    const [even, odd, stray] = [a.length + 1, a.length - 1, 1].map(registerSlot);
    const current = (): Sum => ({ even: even.read(), odd: [...odd.read(), 0, 0], stray: stray.read()[0] });
    // Two rows a turn bring each number back to its own role, and each register back to its own place in a pair.
    loop(a.length / 2, (pair) => {
      const factors = memory.at(pair, 2 * WORD).loadWords(2);
      const next = factors.reduce(
        (partial, factor, index) => runRow(partial, factor, pair.mulAdd(2, index)),
        current(),
      );
      even.write(next.even);
      odd.write(next.odd);
      stray.write([next.stray]);
    });
    sum = current();
  }
  return addWords(sum.even, [sum.stray, ...sum.odd]);
}

function bind(words: number, modulus: U32[], negatedInverse: U32): Arithmetic<Slot> {
  const { length } = modulus;

  /** From below twice the modulus, in one word more, to below it. */
  const reduceOnce = (value: U32[]): U32[] => {
    const less = subtractWords([...value, 0], modulus);
    const fits = less[length + 1].eq(0);
    return times(length, (index) => fits.select(less[index], value[index]));
  };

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
      const clearLowest = (sum: Sum): Sum => addRow(sum, modulus, negatedInverse.mul(sum.even[0]));
      to.write(reduceOnce(scanRows(a.read(), b, clearLowest)));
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
