/**
 * Double hoisting: which results stay extended, modulo QP, so that one ModDown serves a whole sum of rotations.
 *
 * The planner's bounds count a ModDown's rounding at every rotation. They still hold when it comes later, since each
 * extended value then carries at least one rounding in its bound that it has not yet had. So a ModDown is put off only
 * through steps that cannot shrink a bound: sums with weights of 1 and -1, and products with plaintexts of 1 or more.
 */
import type { Parameters } from '../core/parameters.ts';
import type { Schedule, Step } from './steps.ts';

/** With more than this, as a deep network has, a plaintext is not extended if that would more than double its memory. */
const MANY_PLAINTEXTS = 2048;

export const isPlainSum = (step: Step): boolean =>
  step.kind === 'combine' &&
  step.weights.every((weight, index) => Math.abs(Number(weight)) === 1 && !step.scaled?.[index]);

/**
 * The rotations and plaintext products that are to give extended results. Sums and added plaintexts follow their
 * operands. `unitBits` gives log2 of the whole number that a plaintext has for the value 1.
 */
export function chooseExtended(
  { keySwitching, levels, specialPrimes }: Parameters,
  { steps, plaintexts }: Schedule,
  unitBits: (level: number) => number,
): Set<number> {
  const extended = new Set<number>();
  if (keySwitching === 'decomposed') return extended;

  const canBe: boolean[] = [];
  const countIn = ({ operands }: Step): number => operands.filter((operand) => canBe[operand]).length;
  for (const step of steps) {
    if (step.kind === 'plainProducts') {
      const areLarge = step.plaintexts.every(
        (number) => Math.log2(plaintexts[number].magnitude) + unitBits(step.level) >= 0,
      );
      const isCompact =
        plaintexts.length > MANY_PLAINTEXTS && specialPrimes.length > levels[step.level].length;
      canBe.push(areLarge && !isCompact && countIn(step) >= 2);
    } else {
      canBe.push(
        step.kind === 'rotate' || ((isPlainSum(step) || step.kind === 'addPlain') && countIn(step) > 0),
      );
    }
  }

  // A rotation of an extended ciphertext needs a ModDown of its mask alone, so it wants a sum to stay extended too.
  const wanted = new Set<number>();
  for (let number = steps.length - 1; number >= 0; number--) {
    const step = steps[number];
    if (!canBe[number]) continue;
    if (step.kind === 'plainProducts' || (step.kind === 'rotate' && wanted.has(number))) extended.add(number);
    if (step.kind === 'rotate') {
      if (steps[step.operands[0]].kind !== 'rotate') wanted.add(step.operands[0]);
    } else if (wanted.has(number) || countIn(step) >= 2) {
      for (const operand of step.operands) wanted.add(operand);
    }
  }
  return extended;
}
