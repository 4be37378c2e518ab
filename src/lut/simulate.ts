/** Runs a plan on numbers in the clear, and checks the range of every sum. `values` has a place for each value. */
import { times } from '../support/arrays.ts';
import { invariant } from '../support/errors.ts';
import { type DrawnBlocks, drawFrom, standInValues } from './draws.ts';
import type { Bootstraps, Plan, Sums } from './plan.ts';

function valueOfSum(sums: Sums, index: number, values: Float32Array): number {
  const terms = sums.terms.get(index);
  let value = sums.constant(index);
  for (let at = 0; at < terms.length; at += 2) value += values[terms[at]] * terms[at + 1];
  invariant(
    Number.isInteger(value) && value >= 0 && value < sums.spans.get(index),
    'a block left the range planned for it',
  );
  return value;
}

/** Fills in the values that `bootstraps` make. */
export function runInTheClear({ tables }: Plan, bootstraps: Bootstraps, values: Float32Array): void {
  for (let index = 0; index < bootstraps.count; index++) {
    const entry = valueOfSum(bootstraps, index, values);
    const numbers = bootstraps.tables.get(index);
    for (const [place, result] of bootstraps.results.get(index).entries())
      values[result] = tables.entry(numbers[place], entry);
  }
}

/** What a row draws, once its plain inputs and the results of the look-ups in the clear are in `values`. */
export function drawsOf({ draws, seeds }: Plan, values: Float32Array): DrawnBlocks[] {
  const length = seeds.count / draws.length;
  return draws.map(({ label, bits }, draw) => {
    const digits = times(length, (place) => valueOfSum(seeds, draw * length + place, values));
    return drawFrom(
      digits.reduceRight((seed, digit) => 4n * seed + BigInt(digit), 0n),
      label,
      bits,
    );
  });
}

/** From the blocks of all the inputs to the blocks of all the outputs. */
export function simulatePlan(plan: Plan, inputs: ArrayLike<number>): number[] {
  const values = new Float32Array(plan.valueCount);
  values.set(plan.inputPlaces.map((place) => inputs[place]));
  runInTheClear(plan, plan.clear, values);
  values.set(drawsOf(plan, values).flatMap(standInValues), plan.inputPlaces.length);
  runInTheClear(plan, plan.encrypted, values);
  return times(plan.outputs.count, (index) => valueOfSum(plan.outputs, index, values));
}
