/**
 * Long formulas. Code for each of their steps would take a compiler minutes, so the kernel has one copy of each kind of
 * step, and loops over a list of them among its constants. Values wait in a table. A step in the list is:
 *
 *   its kind, the entries of its result and of its two operands
 *   where a constant or exponent starts, or an input's number; where an exponent's length is; two unused words
 */
import { loop, Pointer, type U32, WORD, when } from '../../kernel/builder.ts';
import type { Target } from '../../kernel/ir.ts';
import { times } from '../../support/arrays.ts';
import type { Arithmetic } from './multiplier.ts';
import { raise } from './power.ts';
import type { Program, Step } from './steps.ts';

const KINDS = ['add', 'sub', 'multiply', 'square', 'power', 'input', 'constant'] as const;
type Kind = (typeof KINDS)[number];

const STEP_WORDS = 8;

/** Past this many words, a product is a loop, and its code grows no more. */
const UNROLLED_WORDS = 12;

/** The most code that is worth compiling, in products of words. Without a carry flag, each is many instructions. */
const MOST_CODE = { cuda: 12_000, webgpu: 3000 };

/** On a CPU products are calls or are short, but powers are long on every device. */
const MOST_POWERS = 16;

export function isTooLongToUnroll(target: Target, words: number, steps: readonly Step[]): boolean {
  const count = (kind: Step['kind']): number => steps.filter((step) => step.kind === kind).length;
  if (count('power') > MOST_POWERS) return true;
  if (target.style === 'cpu') return false;
  const length = Math.min(words + (words & 1), UNROLLED_WORDS);
  const products = count('multiply') + 3 * count('power');
  return (
    products * length ** 2 + steps.length * length > MOST_CODE[target.architecture > 0 ? 'cuda' : 'webgpu']
  );
}

const kindOf = ({ kind, of }: Step): Kind => (kind === 'multiply' && of[0] === of[1] ? 'square' : kind);

/** The entry of the table that each step's value has until its last use. */
function entriesOf(steps: readonly Step[]): number[] {
  const lastUses = new Map(steps.flatMap((step, index) => step.of.map((operand) => [operand, index])));
  const [entries, free]: number[][] = [[], []];
  let used = 0;
  for (const [index, step] of steps.entries()) {
    for (const operand of new Set(step.of)) if (lastUses.get(operand) === index) free.push(entries[operand]);
    entries.push(free.pop() ?? used++);
  }
  return entries;
}

function detailsOf(step: Step): number[] {
  if (step.kind === 'input') return [step.input];
  if (step.kind === 'constant') return [step.start];
  // Only `pow` itself takes its exponents from an input, and its formula is short.
  return step.kind === 'power' && 'start' in step.exponent ? [step.exponent.start, step.exponent.bitsAt] : [];
}

export function encodeSteps(steps: readonly Step[]): Uint32Array {
  const entries = entriesOf(steps);
  const words = new Uint32Array(steps.length * STEP_WORDS);
  for (const [index, step] of steps.entries()) {
    const operands = step.of.map((operand) => entries[operand]);
    words.set([KINDS.indexOf(kindOf(step)), entries[index], ...operands], index * STEP_WORDS);
    words.set(detailsOf(step), index * STEP_WORDS + 4);
  }
  return words;
}

/** Records the loop, and returns the slot of the last step's value. `load` fills a slot from an input's vector. */
export function loopOverSteps<Slot>(
  arithmetic: Arithmetic<Slot>,
  { steps, listAt }: Program,
  constants: Pointer,
  inputs: readonly Pointer[],
  load: (to: Slot, vector: Pointer) => void,
): Slot {
  const values = arithmetic.table(1 + Math.max(...entriesOf(steps)));
  const window = Math.max(...steps.map((step) => (step.kind === 'power' ? step.window : 0)));
  const table = arithmetic.table(window > 0 ? 2 ** window : 0);
  const [a, b] = times(2, () => arithmetic.allocate());
  loop(steps.length, (index) => {
    const record = constants.at(listAt as number, WORD).at(index, STEP_WORDS * WORD);
    const [kind, result, left, right] = record.loadWords(4);
    const [start, bitsAt] = record.at(4, WORD).loadWords(2);
    const wordAt = (_: unknown, word: U32): U32 => constants.at(start, WORD).at(word, WORD).loadWord();
    const actions: Record<Kind, () => void> = {
      add: () => arithmetic.add(a, a, b),
      sub: () => arithmetic.sub(a, a, b),
      multiply: () => arithmetic.multiply(a, a, b),
      square: () => arithmetic.multiply(a, a, a),
      power: () =>
        raise(arithmetic, a, { table, spare: b }, [a, b], {
          window,
          wordAt,
          bits: constants.at(bitsAt, WORD).loadWord(),
        }),
      input: () =>
        load(
          a,
          inputs.reduce((chosen, input, number) => Pointer.select(start.eq(number), input, chosen)),
        ),
      constant: () => arithmetic.loadConstant(a, constants.at(start, WORD)),
    };
    when(kind.lt(KINDS.indexOf('input')), () => {
      values.load(a, () => left);
      values.load(b, () => right);
    });
    for (const used of new Set(steps.map(kindOf))) when(kind.eq(KINDS.indexOf(used)), actions[used]);
    values.store(result, a);
  });
  return a;
}
