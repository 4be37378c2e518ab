/** The kernel for a modular formula: a list of steps, each of which makes one value from earlier ones. */
import {
  type DefinedKernel,
  defineKernel,
  loop,
  loopOver,
  type Pointer,
  type Signature,
  U32,
  WORD,
  type Word,
} from '../../kernel/builder.ts';
import type { Target } from '../../kernel/ir.ts';
import { times } from '../../support/arrays.ts';
import type { Arithmetic, Multiplier, Table } from './multiplier.ts';
import { eachNumber, GRID, StoredNumber, THREADS } from './numbers.ts';

/** An exponent is an input, or starts at a word of the constants. Its length in bits is at `bitsAt` there. */
export type Exponent = ({ readonly input: number } | { readonly start: number }) & {
  readonly bitsAt: number;
};

/** `of` lists earlier steps. A power's are its base and the number one, both times the Montgomery radix. */
export type Step =
  | { readonly kind: 'input'; readonly of: []; readonly input: number }
  | { readonly kind: 'constant'; readonly of: []; readonly start: number }
  | { readonly kind: 'add' | 'sub' | 'multiply'; readonly of: [number, number] }
  | {
      readonly kind: 'power';
      readonly of: [number, number];
      readonly exponent: Exponent;
      readonly window: number;
    };

/** The last step is the result. It holds no value, so one kernel serves every modulus of a size. */
export interface Program {
  readonly words: number;
  readonly inputCount: number;
  readonly steps: readonly Step[];
}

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

interface Power {
  readonly window: number;
  readonly bits: U32;
  wordAt(lane: Word, index: U32): U32;
}

/** Fixed windows, so that all threads and lanes take the same steps. `table` and `spare` are room to work in. */
function raise<Slot>(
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

interface Sources {
  readonly constants: Pointer;
  /** An input with this many words. */
  input(index: number, words: Word): StoredNumber;
}

function powerOf(exponent: Exponent, window: number, { constants, input }: Sources): Power {
  const bits = constants.at(exponent.bitsAt, WORD).loadWord();
  if ('start' in exponent)
    return {
      window,
      bits,
      wordAt: (_, index) => constants.at(exponent.start, WORD).at(index, WORD).loadWord(),
    };
  const number = input(exponent.input, bits.add(31).shr(5));
  return { window, bits, wordAt: (lane, index) => number.lane(lane).word(index).loadWord() };
}

/** Records the steps, giving each value a slot until its last use. Returns the result's. */
function runSteps<Slot>(arithmetic: Arithmetic<Slot>, { steps, words }: Program, sources: Sources): Slot {
  const lastUses = new Map(steps.flatMap((step, index) => step.of.map((operand) => [operand, index])));
  const slots: Slot[] = [];
  const free: Slot[] = [];
  const table = arithmetic.table(
    Math.max(...steps.map((step) => (step.kind === 'power' ? 2 ** step.window : 0))),
  );
  const take = (): Slot => free.pop() ?? arithmetic.allocate();
  for (const [index, step] of steps.entries()) {
    const operands = step.of.map((operand) => slots[operand]);
    for (const operand of new Set(step.of)) if (lastUses.get(operand) === index) free.push(slots[operand]);
    const to = take();
    slots.push(to);
    if (step.kind === 'input') {
      arithmetic.load(to, sources.input(step.input, words));
    } else if (step.kind === 'constant') {
      arithmetic.loadConstant(to, sources.constants.at(step.start, WORD));
    } else if (step.kind === 'power') {
      const spare = take();
      raise(arithmetic, to, { table, spare }, operands, powerOf(step.exponent, step.window, sources));
      free.push(spare);
    } else {
      arithmetic[step.kind](to, operands[0], operands[1]);
    }
  }
  return slots[steps.length - 1];
}

/** Its parameters are those of GRID, `output`, `constants`, then `input0`, ... and `modulus0`, ... */
export function programKernel(
  target: Target,
  multiplier: Multiplier,
  program: Program,
): DefinedKernel<Signature> {
  const inputNames = times(program.inputCount, (index) => `input${index}`);
  const modulusNames = times(multiplier.parameterWords, (index) => `modulus${index}`);
  const parameters: Signature = {
    ...GRID,
    ...Object.fromEntries(['output', 'constants', ...inputNames].map((name) => [name, 'global'])),
    ...Object.fromEntries(modulusNames.map((name) => [name, 'u32'])),
  };
  return defineKernel({ name: 'formula', target, threads: THREADS, parameters }, (received) => {
    const pointers = received as Record<string, Pointer>;
    const words = received as unknown as Record<string, U32>;
    const { lanes } = multiplier;
    eachNumber(target, { count: words.count, perBlock: words.perBlock }, lanes, (index) => {
      // The constants start with the description of the modulus.
      const { constants } = pointers;
      const arithmetic = multiplier.bind(
        constants,
        modulusNames.map((name) => words[name]),
      );
      const input = (which: number, length: Word): StoredNumber =>
        StoredNumber.at(pointers[inputNames[which]], index, length, lanes);
      const result = runSteps(arithmetic, program, { constants, input });
      arithmetic.store(StoredNumber.at(pointers.output, index, program.words, lanes), result);
    });
  });
}
