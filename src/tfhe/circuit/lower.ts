/** Lowers a circuit's steps to a block graph, and that to a plan. */
import { times } from '../../support/arrays.ts';
import { invariant } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import type { Block } from '../blocks/block.ts';
import { BlockGraph, type Goal } from '../blocks/graph.ts';
import { makePlan, type Plan } from '../blocks/plan.ts';
import type { Digits } from '../integer/digits.ts';
import { asPendingSum, type Lowered, OPERATIONS, type Operation } from '../integer/operations.ts';
import { largestBlock } from '../integer/scalar.ts';
import { PendingSum, propagate } from '../integer/sums.ts';
import { elementCount } from '../types.ts';
import type { Definition } from './definition.ts';

/** How often each value is used, and whether any of those uses needs its digits. */
function countUses({ steps, outputs }: Definition): { uses: Map<number, number>; needDigits: Set<number> } {
  const uses = new Map<number, number>();
  const needDigits = new Set<number>();
  const note = (values: readonly number[], onlyAdds: boolean): void => {
    for (const value of values) {
      uses.set(value, (uses.get(value) ?? 0) + 1);
      if (!onlyAdds) needDigits.add(value);
    }
  };
  for (const { operation, operands } of steps) note(operands, 'add' in OPERATIONS[operation.name]);
  for (const { values } of outputs) note(values, false);
  return { uses, needDigits };
}

export function* lowerCircuit(definition: Definition, goal: Goal): Task<Plan> {
  const graph = new BlockGraph(goal);
  const { uses, needDigits } = countUses(definition);
  const values: (Lowered | undefined)[] = [];
  for (const { shape } of definition.inputs) {
    for (let count = elementCount(shape); count > 0; count--) {
      values.push(times(shape.scalar.length, () => graph.input(largestBlock(shape.scalar), shape.isPlain)));
    }
    yield;
  }

  /** A value is let go after its last use, so that a long circuit holds only what is still to be used. */
  const take = (number: number): Lowered => {
    const value = values[number] as Lowered;
    const remaining = (uses.get(number) as number) - 1;
    uses.set(number, remaining);
    if (remaining === 0) values[number] = undefined;
    return value;
  };

  for (const { operation: call, operands } of definition.steps) {
    const operation: Operation = OPERATIONS[call.name];
    const taken = operands.map(take);
    const lowering =
      'add' in operation
        ? [operation.add(taken.map(asPendingSum))]
        : operation.lower(graph, taken as Digits[], call);
    for (const result of Array.isArray(lowering) ? lowering : yield* lowering) {
      // Carries stay where they are if the one thing to happen next is another addition.
      const mayWait = uses.get(values.length) === 1 && !needDigits.has(values.length);
      values.push(result instanceof PendingSum && !mayWait ? yield* propagate(graph, result) : result);
    }
    yield;
  }

  const outputs: Block[] = [];
  for (const { shape, values: numbers } of definition.outputs) {
    for (const number of numbers) {
      const digits = take(number) as Digits;
      const fitsType =
        digits.length === shape.scalar.length &&
        digits.every((digit) => digit.max <= largestBlock(shape.scalar));
      invariant(fitsType, 'an output does not fit its type');
      outputs.push(...digits.map((digit) => graph.clean(digit)));
      yield;
    }
  }
  return yield* makePlan(graph, outputs);
}
