/** Two real values share a bootstrap, as the real and the imaginary parts of one. */
import type { Schedule, Step } from '../../rlwe/plan/steps.ts';

const isRealBootstrap = (step: Step | undefined): boolean => step?.kind === 'bootstrap' && step.isReal;

/**
 * A step's generation is the most bootstraps on any way to it. The bootstraps of one generation do not depend on each
 * other, so steps are sorted by generation, with its real bootstraps first, and neighbours are paired. The bound on a real
 * bootstrap holds whether or not it is shared.
 */
export function pairBootstraps(schedule: Schedule): Schedule {
  const generations: number[] = [];
  for (const { kind, operands } of schedule.steps) {
    const latest = operands.reduce((most, operand) => Math.max(most, generations[operand]), 0);
    generations.push(latest + (kind === 'bootstrap' ? 1 : 0));
  }
  const rankOf = (number: number): number =>
    2 * generations[number] - Number(isRealBootstrap(schedule.steps[number]));
  const order = [...schedule.steps.keys()].sort((a, b) => rankOf(a) - rankOf(b));

  const steps: Step[] = [];
  const numbers: number[] = [];
  for (let place = 0; place < order.length; place++) {
    const [own, next] = [order[place], order[place + 1]];
    const [step, other] = [schedule.steps[own], schedule.steps[next]];
    const renumbered = ({ operands }: Step): number[] => operands.map((operand) => numbers[operand]);
    if (
      step.kind === 'bootstrap' &&
      other?.kind === 'bootstrap' &&
      step.isReal &&
      rankOf(own) === rankOf(next)
    ) {
      const operands = [...renumbered(step), ...renumbered(other)];
      numbers[own] = steps.push({ ...step, operands, scalings: [...step.scalings, ...other.scalings] }) - 1;
      numbers[next] = steps.push({ kind: 'secondResult', operands: [numbers[own]], level: step.level }) - 1;
      place++;
    } else {
      numbers[own] = steps.push({ ...step, operands: renumbered(step) }) - 1;
    }
  }
  const outputs = schedule.outputs.map(({ parts, state }) => ({
    state,
    parts: parts.map((part) => numbers[part]),
  }));
  return { ...schedule, steps, outputs };
}
