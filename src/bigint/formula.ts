/** The symbolic values of `map`. Each method records a node, and nothing is computed until the formula is whole. */
import { listSteps, type Step, type TracedValue } from '../circuit/graph.ts';
import { times } from '../support/arrays.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { type Range, toIntegerIn } from '../support/integers.ts';

export const MAX_BITS = 8192;
export const EXPONENTS: Range = { bound: 1n << BigInt(MAX_BITS), name: `2^${MAX_BITS}` };

/** These bound a kernel's parameters, and the time to compile it. */
export const MAX_INPUTS = 32;
const MAX_OPERATIONS = 256;

/** @internal `powByInput` takes its exponents from an input, of which it gives the index and the length. */
export type Operation =
  | { readonly name: 'input' | 'add' | 'sub' | 'mul' | 'montgomeryMul' }
  | { readonly name: 'constant' | 'pow'; readonly value: bigint }
  | { readonly name: 'powByInput'; readonly input: number; readonly bits: number };

/** @internal Values are numbered as the inputs, then the steps. */
export interface Formula {
  readonly inputCount: number;
  readonly steps: readonly Step<Operation>[];
  readonly result: number;
}

type Operand = Residue | bigint | number;

/** A number modulo the modulus, inside a formula. A constant must be at least 0 and fit the modulus's words. */
export class Residue {
  /** @internal */
  readonly traced: TracedValue<Operation>;
  readonly #range: Range;

  /** @internal */
  constructor(range: Range, operation: Operation, operands: Residue[] = []) {
    this.#range = range;
    this.traced = {
      node: { operation, operands: operands.map((operand) => operand.traced), resultCount: 1 },
      result: 0,
    };
  }

  #lift(name: string, operand: Operand): Residue {
    if (operand instanceof Residue) return operand;
    return new Residue(this.#range, {
      name: 'constant',
      value: toIntegerIn(this.#range, operand, () => `The constant in ${name}`),
    });
  }

  #with(name: 'add' | 'sub' | 'mul' | 'montgomeryMul', other: Operand): Residue {
    return new Residue(this.#range, { name }, [this, this.#lift(name, other)]);
  }

  add(other: Operand): Residue {
    return this.#with('add', other);
  }

  sub(other: Operand): Residue {
    return this.#with('sub', other);
  }

  neg(): Residue {
    return this.#lift('neg', 0n).sub(this);
  }

  mul(other: Operand): Residue {
    return this.#with('mul', other);
  }

  square(): Residue {
    return this.mul(this);
  }

  /** this * other / R, for the field's `montgomeryRadix` R. */
  montgomeryMul(other: Operand): Residue {
    return this.#with('montgomeryMul', other);
  }

  /** To a constant power. */
  pow(exponent: bigint | number): Residue {
    return new Residue(
      this.#range,
      { name: 'pow', value: toIntegerIn(EXPONENTS, exponent, () => 'The exponent') },
      [this],
    );
  }
}

/** @internal */
export function traceFormula(range: Range, inputCount: number, body: unknown): Formula {
  if (typeof body !== 'function')
    throw new CipherloomError('INVALID_ARGUMENT', `map takes a function first, not ${kindOf(body)}.`);
  if (body.length > inputCount) {
    throw new CipherloomError(
      'MISSING_INPUT',
      `The function takes ${body.length} values, but map was given ${inputCount} after it.`,
    );
  }
  const inputs = times(inputCount, () => new Residue(range, { name: 'input' }));
  const result: unknown = body(...inputs);
  if (!(result instanceof Residue)) {
    throw new CipherloomError(
      'INVALID_CIRCUIT',
      `The function must return one value made with methods such as mul and add, not ${kindOf(result)}.`,
    );
  }
  const { steps, numberOf } = listSteps(
    inputs.map((input) => input.traced.node),
    [result.traced],
    ({ name }) => name === 'input',
  );
  const size = steps.filter((step) => step.operation.name !== 'constant').length;
  if (size > MAX_OPERATIONS) {
    throw new CipherloomError(
      'TOO_LARGE',
      `This formula has ${size} operations; the limit is ${MAX_OPERATIONS}. Split it, and keep the parts on the device.`,
    );
  }
  return { inputCount, steps, result: numberOf(result.traced) };
}
