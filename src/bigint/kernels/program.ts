/** The kernel for a modular formula. */
import {
  type DefinedKernel,
  defineKernel,
  type Pointer,
  type Signature,
  type U32,
  WORD,
  type Word,
} from '../../kernel/builder.ts';
import type { Target } from '../../kernel/ir.ts';
import { times } from '../../support/arrays.ts';
import type { Arithmetic, Multiplier } from './multiplier.ts';
import { eachNumber, GRID, StoredNumber, THREADS } from './numbers.ts';
import { type Power, raise } from './power.ts';
import { loopOverSteps } from './step-loop.ts';
import type { Exponent, Program } from './steps.ts';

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

export type ProgramKernel = DefinedKernel<Signature>;

/** The arguments that vary in number: the inputs' addresses, and the first words of the constants. */
export function programArguments(
  multiplier: Multiplier,
  constants: Uint32Array,
  inputs: readonly number[],
): Record<string, number> {
  return Object.fromEntries([
    ...inputs.map((input, index) => [`input${index}`, input]),
    ...times(multiplier.parameterWords, (index) => [`modulus${index}`, constants[index]]),
  ]);
}

/** Its parameters are those of GRID, `output`, `constants`, and those of `programArguments`. */
export function programKernel(target: Target, multiplier: Multiplier, program: Program): ProgramKernel {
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
      const load = (to: unknown, vector: Pointer): void =>
        arithmetic.load(to, StoredNumber.at(vector, index, program.words, lanes));
      const result =
        program.listAt === undefined
          ? runSteps(arithmetic, program, { constants, input })
          : loopOverSteps(
              arithmetic,
              program,
              constants,
              inputNames.map((name) => pointers[name]),
              load,
            );
      arithmetic.store(StoredNumber.at(pointers.output, index, program.words, lanes), result);
    });
  });
}
