/**
 * Two fractional weights in a row become one, as when a mean goes into a function, which scales its operand again. With
 * bootstrapping a level saved in each step of a loop can save a bootstrap in each.
 */
import type { Lowered } from '../../rlwe/plan/lower.ts';
import { isWhole } from '../../rlwe/plan/slot-graph.ts';

/** A smaller weight would lose more by its rounding than the rescale that is saved adds. */
const LEAST_WEIGHT = 2 ** -18;

export function foldWeights(lowered: Lowered): Lowered {
  const steps = [...lowered.steps];
  const uses = steps.map(() => 0);
  for (const number of [...steps.flatMap(({ operands }) => operands), ...lowered.outputs.flat()])
    uses[number]++;
  const fractionOf = (number: number): number | undefined => {
    const { operation } = steps[number];
    const isFraction =
      operation.kind === 'combine' && operation.weights.length === 1 && !isWhole(operation.weights[0]);
    return isFraction ? Number(operation.weights[0]) : undefined;
  };
  const setWeight = (number: number, weight: number): void => {
    steps[number] = {
      ...steps[number],
      operation: { ...steps[number].operation, kind: 'combine', weights: [weight] },
    };
  };

  for (const [outer, { operands }] of lowered.steps.entries()) {
    const second = fractionOf(outer);
    if (second === undefined) continue;
    // An `assume` may lie between the two, as a `settle` with no sources.
    const { operation, operands: inner } = steps[operands[0]];
    const between =
      operation.kind === 'settle' && inner.length === 1 ? [inner[0], operands[0]] : [operands[0]];
    const first = fractionOf(between[0]);
    if (
      first === undefined ||
      Math.abs(first * second) < LEAST_WEIGHT ||
      between.some((number) => uses[number] > 1)
    )
      continue;
    setWeight(between[0], Math.sign(first));
    setWeight(outer, Math.abs(first) * second);
    for (const number of between) {
      const { operation: own } = steps[number];
      const [magnitude, drift] = [own.magnitude, own.drift].map((bound) => bound / Math.abs(first));
      steps[number] = { ...steps[number], operation: { ...own, magnitude, drift } };
    }
  }
  return { ...lowered, steps };
}
