/** Lowers a circuit's steps to a block graph, and that to a plan. */

import { type Block, scaled } from '../../lut/block.ts';
import { BlockGraph, type Goal } from '../../lut/graph.ts';
import { type Draw, makePlan, type Plan } from '../../lut/plan.ts';
import { times } from '../../support/arrays.ts';
import { invariant } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import { largestDrawn } from '../../tfhe/core/draws.ts';
import type { Digits } from '../digits.ts';
import { adderAnd, PendingXor } from '../gates.ts';
import { asPendingSum, asPendingXor, type Lowered, OPERATIONS, type Operation } from '../operations.ts';
import { BOOL, largestBlock } from '../scalar.ts';
import { PendingSum, propagate } from '../sums.ts';
import { findAdders } from './adders.ts';
import type { Definition, NamedCall } from './definition.ts';
import { elementCount } from './types.ts';

type Adders = ReturnType<typeof findAdders>;

/** The way to lower this call as a gate, if it is one. */
function gateOf({
  name,
  operands,
}: NamedCall): ((graph: BlockGraph, bits: PendingXor[]) => PendingXor) | undefined {
  const operation: Operation = OPERATIONS[name];
  return 'gate' in operation && operands[0] === BOOL ? operation.gate : undefined;
}

/** How often each value is used, and whether any of those uses needs its digits. */
function countUses(
  { steps, outputs }: Definition,
  adders: Adders,
): { uses: Map<number, number>; needDigits: Set<number> } {
  const uses = new Map<number, number>();
  const needDigits = new Set<number>();
  const note = (values: readonly number[], takesPending: boolean): void => {
    for (const value of values) {
      uses.set(value, (uses.get(value) ?? 0) + 1);
      if (!takesPending) needDigits.add(value);
    }
  };
  for (const step of steps) {
    const { operation, operands } = step;
    const takesPending = 'add' in OPERATIONS[operation.name] || gateOf(operation) !== undefined;
    note(adders.get(step) ?? operands, takesPending && !adders.has(step));
  }
  for (const { values } of outputs) note(values, false);
  return { uses, needDigits };
}

/** Random blocks are loaded as inputs are, so the graph has to have them all before its first look-up. */
function addDraws(graph: BlockGraph, { steps }: Definition): (Draw & { digits: Digits })[] {
  return steps.flatMap(({ operation: call }) => {
    const operation: Operation = OPERATIONS[call.name];
    if (!('draw' in operation && operation.draw)) return [];
    const bits = operation.draw(call);
    const digits = times(Math.ceil(bits / 2), (index) => {
      const half = largestDrawn(bits, index) / 2;
      const centred = { ...graph.input(half, false), min: -half };
      return scaled(centred, 1, half);
    });
    return { label: `${call.name} ${call.constants[0]}`, bits, digits };
  });
}

export function* lowerCircuit(definition: Definition, goal: Goal): Task<Plan> {
  const graph = new BlockGraph(goal);
  const adders = findAdders(definition);
  const { uses, needDigits } = countUses(definition, adders);
  const values: (Lowered | undefined)[] = [];
  for (const { shape } of definition.inputs) {
    for (let count = elementCount(shape); count > 0; count--) {
      values.push(times(shape.scalar.length, () => graph.input(largestBlock(shape.scalar), shape.isPlain)));
    }
    yield;
  }
  const draws = addDraws(graph, definition);
  const seeds: Digits[] = [];

  /** A value is let go after its last use, so that a long circuit holds only what is still to be used. */
  const take = (number: number): Lowered => {
    const value = values[number] as Lowered;
    const remaining = (uses.get(number) as number) - 1;
    uses.set(number, remaining);
    if (remaining === 0) values[number] = undefined;
    return value;
  };

  const lower = (step: Definition['steps'][number]): Lowered[] | Task<Lowered[]> => {
    const adder = adders.get(step);
    const taken = (adder ?? step.operands).map(take);
    if (adder) {
      const [a, b, c] = (taken as Digits[]).flat();
      return [adderAnd(graph, a, b, c)];
    }
    const call = step.operation;
    const operation: Operation = OPERATIONS[call.name];
    if ('add' in operation) return [operation.add(taken.map(asPendingSum))];
    const gate = gateOf(call);
    if (gate) return [gate(graph, taken.map(asPendingXor))];
    if (!operation.draw) return operation.lower(graph, taken as Digits[], call);
    seeds.push(taken[0] as Digits);
    return operation.lower(graph, [draws[seeds.length - 1].digits], call);
  };

  for (const step of definition.steps) {
    const lowering = lower(step);
    for (const result of Array.isArray(lowering) ? lowering : yield* lowering) {
      const isNeeded = needDigits.has(values.length);
      // Carries stay where they are if the one thing to happen next is another addition.
      if (result instanceof PendingSum && (isNeeded || uses.get(values.length) !== 1)) {
        values.push(yield* propagate(graph, result));
      } else {
        values.push(result instanceof PendingXor && isNeeded ? [result.resolve(graph)] : result);
      }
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
  return yield* makePlan(
    graph,
    outputs,
    draws.map(({ label, bits }) => ({ label, bits })),
    seeds.flat(),
  );
}
