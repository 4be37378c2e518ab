/** Several plans as one, so that their look-ups share bootstraps. Nothing is planned again. */
import { type Plan, resultsOf, type Step, type Sum, sumsOf } from './plan.ts';
import { nameOfTable } from './schedule.ts';
import { sumOf } from './weights.ts';

/** A plan, and where each of its inputs now lies. */
export type Member = readonly [plan: Plan, placeOf: (place: number) => number];

/**
 * The plans must have the same forms, and no values in the clear. With `byDepth`, the steps of one depth and with the same
 * tables come together, so that a bootstrap has few tables. Otherwise each plan ends before the next starts, so that few
 * values are live.
 */
export function sideBySide(members: readonly Member[], byDepth: boolean): Plan {
  const levels = new Int8Array(sumOf(members, ([plan]) => plan.levels.length));
  const [inputPlaces, steps, outputs]: [number[], Step[], Sum[]] = [[], [], []];
  let nextResult = sumOf(members, ([plan]) => plan.inputPlaces.length);
  for (const [plan, placeOf] of members) {
    const numbers = Array.from(plan.levels, (level, value) => {
      const isInput = value < plan.inputPlaces.length;
      const number = isInput ? inputPlaces.push(placeOf(plan.inputPlaces[value])) - 1 : nextResult++;
      levels[number] = level;
      return number;
    });
    const moved = ({ terms, constant }: Sum): Sum => ({
      terms: terms.map(([value, weight]) => [numbers[value], weight]),
      constant,
    });
    for (const step of plan.steps) {
      steps.push(
        step.kind === 'product'
          ? { ...step, sides: [moved(step.sides[0]), moved(step.sides[1])], result: numbers[step.result] }
          : {
              ...step,
              sum: moved(step.sum),
              tables: step.tables.map((table) => ({ ...table, result: numbers[table.result] })),
            },
      );
    }
    for (const sum of plan.outputs) outputs.push(moved(sum));
  }
  return {
    ...members[0][0],
    inputPlaces,
    levels,
    steps: byDepth ? sortedByDepth(steps, levels.length) : steps,
    outputs,
    errors: members.flatMap(([plan]) => plan.errors),
  };
}

function sortedByDepth(steps: readonly Step[], valueCount: number): Step[] {
  const depths = new Int32Array(valueCount);
  const keyed = steps.map((step) => {
    const inputs = sumsOf(step).flatMap(({ terms }) => terms.map(([value]) => depths[value]));
    const depth = 1 + Math.max(0, ...inputs);
    for (const result of resultsOf(step)) depths[result] = depth;
    return { step, depth, name: step.kind === 'product' ? '' : step.tables.map(nameOfTable).join() };
  });
  return keyed
    .sort((a, b) => a.depth - b.depth || Number(a.name > b.name) - Number(a.name < b.name))
    .map(({ step }) => step);
}
