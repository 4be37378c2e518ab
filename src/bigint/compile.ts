/**
 * Turns a formula into a kernel's steps and constants. A kernel's only product is Montgomery's, which divides by a power
 * of two. Rather than undo that each time, the compiler notes the power of two that each value has been multiplied
 * by, and corrects it only where a sum or the result needs it. A constant is scaled on the host, at no cost.
 */
import { joinWords, roundUp } from '../support/arrays.ts';
import { bitLength, powerMod } from '../support/modular.ts';
import type { Formula, Operation } from './formula.ts';
import type { Multiplier } from './kernels/multiplier.ts';
import { digitsOf } from './kernels/numbers.ts';
import { encodeSteps, isTooLongToUnroll } from './kernels/step-loop.ts';
import type { Exponent, Program, Step } from './kernels/steps.ts';

/** The step that holds a value times 2^shift. */
interface Scaled {
  readonly step: number;
  readonly shift: bigint;
}

/** An input is loaded when it is first needed, and a constant each time. */
type Value = Scaled | { readonly input: number } | { readonly constant: bigint };

/** The widths past which a wider window saves more products than its table costs. */
const WINDOW_LIMITS = [4, 24, 96, 320];

class Compiler {
  readonly steps: Step[] = [];
  readonly constants: Uint32Array[] = [];
  private constantWords = 0;
  private readonly radix: bigint;
  private readonly inputs = new Map<number, Scaled>();

  constructor(
    private readonly multiplier: Multiplier,
    private readonly modulus: bigint,
    private readonly words: number,
  ) {
    this.append(multiplier.describe(modulus));
    this.radix = BigInt(multiplier.radixBits);
  }

  private emit(step: Step, shift: bigint): Scaled {
    return { step: this.steps.push(step) - 1, shift };
  }

  /** Returns where they start, which is a multiple of four words. */
  append(words: Uint32Array): number {
    const start = this.constantWords;
    this.constantWords += roundUp(words.length, 4);
    this.constants.push(words, new Uint32Array(this.constantWords - start - words.length));
    return start;
  }

  private constant(value: bigint, shift: bigint): Scaled {
    const { modulus } = this;
    const factor = shift < 0n ? powerMod((modulus + 1n) / 2n, -shift, modulus) : powerMod(2n, shift, modulus);
    return this.emit(
      { kind: 'constant', of: [], start: this.append(this.multiplier.encode((value * factor) % modulus)) },
      shift,
    );
  }

  /** `shift` is used only if the value is a constant. */
  private held(value: Value, shift: bigint): Scaled {
    if ('constant' in value) return this.constant(value.constant, shift);
    if ('step' in value) return value;
    const loaded =
      this.inputs.get(value.input) ?? this.emit({ kind: 'input', of: [], input: value.input }, 0n);
    this.inputs.set(value.input, loaded);
    return loaded;
  }

  private product(a: Scaled, b: Scaled, extraShift: bigint): Scaled {
    return this.emit({ kind: 'multiply', of: [a.step, b.step] }, a.shift + b.shift - this.radix + extraShift);
  }

  withShift(value: Value, shift: bigint): Scaled {
    const held = this.held(value, shift);
    return held.shift === shift
      ? held
      : this.product(held, this.constant(1n, shift - held.shift + this.radix), 0n);
  }

  private sum(kind: 'add' | 'sub', operands: Value[]): Scaled {
    const shifts = operands
      .filter((operand) => !('constant' in operand))
      .map((operand) => this.held(operand, 0n).shift);
    const shift = shifts.includes(0n) ? 0n : shifts[0];
    const [a, b] = operands.map((operand) => this.withShift(operand, shift).step);
    return this.emit({ kind, of: [a, b] }, shift);
  }

  private power(base: Value, bits: number, source: { input: number } | { start: number }): Scaled {
    const exponent: Exponent = { ...source, bitsAt: this.append(Uint32Array.of(bits)) };
    const best = 1 + WINDOW_LIMITS.filter((limit) => bits > limit).length;
    const window = Math.min(best, Math.floor(Math.log2(this.multiplier.maxEntries)));
    const of: [number, number] = [this.withShift(base, this.radix).step, this.constant(1n, this.radix).step];
    return this.emit({ kind: 'power', of, exponent, window }, this.radix);
  }

  compile(operation: Operation, [a, b]: Value[]): Value {
    switch (operation.name) {
      case 'constant':
        return { constant: operation.value };
      case 'add':
      case 'sub':
        return this.sum(operation.name, [a, b]);
      case 'pow': {
        const bits = Math.max(1, bitLength(operation.value));
        return this.power(a, bits, {
          start: this.append(digitsOf(operation.value, { count: Math.ceil(bits / 32), bits: 32 })),
        });
      }
      case 'powByInput':
        return this.power(a, operation.bits, { input: operation.input });
      default: {
        // The user's Montgomery product is the plain one times 2^-(32 words), so it is held with that much more shift.
        const extraShift = operation.name === 'montgomeryMul' ? BigInt(32 * this.words) : 0n;
        const left = this.held(a, 0n);
        return this.product(left, this.held(b, this.radix - left.shift - extraShift), extraShift);
      }
    }
  }
}

/** @internal */
export function compileFormula(
  formula: Formula,
  multiplier: Multiplier,
  modulus: bigint,
  words: number,
): { program: Program; constants: Uint32Array } {
  const compiler = new Compiler(multiplier, modulus, words);
  const { inputCount } = formula;
  const values: Value[] = Array.from({ length: inputCount }, (_, input) => ({ input }));
  for (const { operation, operands } of formula.steps) {
    values.push(
      compiler.compile(
        operation,
        operands.map((operand) => values[operand]),
      ),
    );
  }
  compiler.withShift(values[formula.result], 0n);
  const { steps } = compiler;
  const listAt = isTooLongToUnroll(multiplier.target, words, steps)
    ? compiler.append(encodeSteps(steps))
    : undefined;
  return { program: { words, inputCount, steps, listAt }, constants: joinWords(compiler.constants) };
}
