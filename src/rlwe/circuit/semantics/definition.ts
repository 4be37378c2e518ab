/** A circuit as plain data, whether it was traced or read from bytes, and its meaning in the clear. */
import type { Step } from '../../../circuit/graph.ts';
import { CipherloomError } from '../../../support/errors.ts';
import type { SchemeName } from '../../core/parameters.ts';
import type { Layers } from './layers.ts';
import { type Arithmetic, EXACT, type Numeric, type Vector, Vectors, wrapping } from './numbers.ts';
import { type Call, OPERATIONS, type Shape } from './operations.ts';

export interface Rules {
  readonly scheme: SchemeName;
  /** CKKS: the largest absolute error of any output. */
  readonly tolerance?: number;
  /** BFV: what results wrap round at, if they do. */
  readonly plainModulus?: bigint;
}

export interface Port {
  readonly name: string;
  readonly shape: Shape;
}

export interface Definition extends Rules {
  /** These are the first values. Each step makes one more. */
  readonly inputs: readonly Port[];
  readonly steps: readonly Step<Call>[];
  /** By value. */
  readonly shapes: readonly Shape[];
  readonly outputs: readonly Output[];
  /** Whether it only stands in for circuits that are not yet written, to size general keys. */
  readonly isStandIn?: boolean;
  /** A compiled network has its work here, and no steps. */
  readonly layered?: Layers;
}

/** An array of vectors is one of these for each, in order and under one name. */
export interface Output extends Port {
  readonly value: number;
  /** Its place in the array, if it is in one. */
  readonly place?: number;
}

/** What `make` gives for each output, by name, and in arrays where the circuit returned arrays. */
export function byOutputName<T>(
  outputs: readonly Output[],
  make: (output: Output, index: number) => T,
): Record<string, T | T[]> {
  const named = new Map<string, T | T[]>();
  for (const [index, output] of outputs.entries()) {
    const { name, place } = output;
    const made = make(output, index);
    if (place) (named.get(name) as T[]).push(made);
    else named.set(name, place === 0 ? [made] : made);
  }
  return Object.fromEntries(named);
}

/** Approximations may take a value past its range by as much as the tolerance, which breaks nothing. */
function checkAssumption({ re, im = [] }: Vector, [low, high]: readonly Numeric[], slack: number): void {
  const isOutside = (value: Numeric): boolean =>
    typeof value === 'bigint'
      ? value < low || value > high
      : !(value + slack >= low && value - slack <= high);
  const index = Math.max(re.findIndex(isOutside), im.findIndex(isOutside));
  if (index < 0) return;
  throw new CipherloomError(
    'ASSUMPTION_FAILED',
    `assume([${low}, ${high}]) does not hold for these inputs: element ${index} is outside that range.`,
  );
}

export function arithmeticOf({ plainModulus }: Rules): Arithmetic<Numeric> {
  return plainModulus === undefined ? EXACT : wrapping(plainModulus);
}

/** Gives any value that depends only on the inputs given. It computes each at most once, and only if it is asked for. */
export function evaluateLazily(
  definition: Definition,
  inputs: readonly (Vector | undefined)[],
): (value: number) => Vector {
  const vectors = new Vectors(arithmeticOf(definition));
  const known = [...inputs];
  return (wanted) => {
    // A chain of operations may be very long, so this keeps its own stack.
    for (const stack = [wanted]; !known[wanted]; ) {
      const value = stack[stack.length - 1];
      const { operation, operands } = definition.steps[value - definition.inputs.length];
      const missing = operands.find((operand) => !known[operand]);
      if (missing !== undefined) {
        stack.push(missing);
        continue;
      }
      known[value] = OPERATIONS[operation.name].evaluate(
        vectors,
        operands.map((operand) => known[operand] as Vector),
        operation,
      );
      if (operation.name === 'assume') {
        const slack = definition.shapes[value].isPlain ? 0 : (definition.tolerance ?? 0);
        checkAssumption(known[value] as Vector, operation.constants, slack);
      }
      stack.pop();
    }
    return known[wanted] as Vector;
  };
}
