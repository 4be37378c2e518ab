/** A circuit as plain data, whether it was traced or read from bytes, and its meaning in the clear. */
import type { Step } from '../../../circuit/graph.ts';
import type { SchemeName } from '../../core/parameters.ts';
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
  readonly outputs: readonly (Port & { readonly value: number })[];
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
      stack.pop();
    }
    return known[wanted] as Vector;
  };
}
