/** Finds the full adders among a circuit's gates. */
import type { Step } from '../../circuit/graph.ts';
import { BOOL } from '../scalar.ts';
import { type Definition, InputValues, type NamedCall, producersOf } from './definition.ts';

const isGate = (step: Step<NamedCall> | undefined, name: string): step is Step<NamedCall> =>
  step?.operation.name === name && step.operation.operands[0] === BOOL;

/**
 * A carry is usually written ((a xor c) and (b xor c)) xor c, which has the fewest ANDs. Returns a, b and c for the AND
 * of each carry of that shape.
 */
export function findAdders(definition: Definition): Map<Step<NamedCall>, number[]> {
  const adders = new Map<Step<NamedCall>, number[]>();
  if (!definition.steps.some((step) => isGate(step, 'and'))) return adders;
  const [producers, { count }] = [producersOf(definition), new InputValues(definition.inputs)];
  const producerOf = (value: number): Step<NamedCall> | undefined =>
    value < count ? undefined : producers[value - count];

  /** If `value` is something xor c, that something. */
  const xoredWith = (value: number, c: number): number | undefined => {
    const step = producerOf(value);
    if (!isGate(step, 'xor') || !step.operands.includes(c)) return undefined;
    return step.operands[0] === c ? step.operands[1] : step.operands[0];
  };
  for (const step of definition.steps) {
    if (!isGate(step, 'xor')) continue;
    for (const [product, c] of [step.operands, step.operands.toReversed()]) {
      const and = producerOf(product);
      if (!isGate(and, 'and')) continue;
      const [a, b] = and.operands.map((value) => xoredWith(value, c));
      if (a !== undefined && b !== undefined) adders.set(and, [a, b, c]);
    }
  }
  return adders;
}
