/**
 * Which values fit a bootstrap of real slots, whose second half is half the work, and which two values can share. A real
 * value does, and so does a complex one that is sparse: repeated four times or more in the slots.
 */
import type { Definition } from '../../rlwe/circuit/semantics/definition.ts';
import { Layout } from '../../rlwe/plan/layout.ts';
import type { Lowered } from '../../rlwe/plan/lower.ts';
import type { Packing } from '../../rlwe/plan/slot-graph.ts';

export const SPARSE_COPIES = 4;

/** Whether the step with this number adds a value to its own conjugate. */
export function isDoubledRealPart({ steps }: Lowered, number: number, degree: number): boolean {
  const { operation, operands } = steps[number];
  if (operation.kind !== 'combine' || operands.length !== 2) return false;
  const { operation: turn, operands: turned } = steps[operands[1]];
  const isConjugate = turn.kind === 'rotate' && turn.galoisIndex === degree / 2 && turned[0] === operands[0];
  return isConjugate && operation.weights.every((weight) => Number(weight) === 1);
}

/**
 * By step, whether its value is free of all noise that an `isolate` has made part of it, which is neither real nor the
 * same in each copy. A `settle` takes such noise out again, and a step that `clears` takes out all of it.
 */
function findSettled({ steps }: Lowered, clears: (number: number) => boolean): boolean[] {
  // Stands for any number of sources beyond this, which only a long chain of signs has.
  const [MOST, MANY] = [256, [-1]];
  const sources: (readonly number[])[] = [];
  for (const [number, { operation, operands }] of steps.entries()) {
    let own: readonly number[];
    if (clears(number)) own = [];
    else if (operation.kind === 'isolate') own = [...sources[operands[0]], number];
    else if (operation.kind === 'settle')
      own = sources[operands[0]].filter((source) => !operands.includes(source, 1));
    else own = [...new Set(operands.flatMap((operand) => sources[operand]))];
    sources.push(own.length > MOST ? MANY : own);
  }
  return sources.map(({ length }) => length === 0);
}

/** By step, a period after which its slots repeat. */
function findPeriods({ inputs }: Definition, { steps }: Lowered, slots: number): number[] {
  const periods: number[] = [];
  for (const { operation, operands } of steps) {
    let own: readonly { readonly period: number }[] = [];
    if (operation.kind === 'input') own = [new Layout(inputs[operation.input].shape.length, slots)];
    else if (operation.kind === 'plainProducts') own = operation.plains;
    else if (operation.kind === 'addPlain') own = [operation.plain];
    const all = [...own.map(({ period }) => period), ...operands.map((operand) => periods[operand])];
    periods.push(all.reduce((most, period) => Math.max(most, period)));
  }
  return periods;
}

/** An assumption's witness is imaginary. So a run counts as complex if it has one, or its inputs may have `witnesses`. */
export function findPackings(
  definition: Definition,
  lowered: Lowered,
  degree: number,
  witnesses: boolean,
): Packing[] {
  if (definition.layered) return lowered.steps.map(() => 'real');
  const isComplex = witnesses || definition.shapes.some((shape) => shape.isComplex || shape.assumes);
  if (!isComplex)
    return findSettled(lowered, (number) => isDoubledRealPart(lowered, number, degree)).map((isReal) =>
      isReal ? 'real' : 'complex',
    );
  const periods = findPeriods(definition, lowered, degree / 2);
  return findSettled(lowered, () => false).map((isSettled, number) =>
    isSettled && SPARSE_COPIES * periods[number] <= degree / 2 ? 'sparse' : 'complex',
  );
}
