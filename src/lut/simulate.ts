/** Runs a plan on words with no noise and no mask: the arithmetic of a device, with every bound checked. */
import { times } from '../support/arrays.ts';
import { invariant } from '../support/errors.ts';
import { type DrawnBlocks, drawFrom, standInValues } from '../tfhe/core/draws.ts';
import { TABLE_SIZE, UNIT } from '../tfhe/core/parameters.ts';
import type { Bootstraps, Plan, Sums } from './plan.ts';

function valueOfSum(sums: Sums, index: number, words: Int32Array): number {
  const terms = sums.terms.get(index);
  let word = sums.constants.get(index);
  for (let at = 0; at < terms.length; at += 2) word += Math.imul(words[terms[at]], terms[at + 1]);
  const value = (word >>> 0) / UNIT;
  invariant(
    Number.isInteger(value) && value < sums.spans.get(index),
    'a block left the range planned for it',
  );
  return value;
}

/** Fills in the words of the values that `bootstraps` make. */
export function runInTheClear(plan: Plan, bootstraps: Bootstraps, words: Int32Array): void {
  for (let index = 0; index < bootstraps.count; index++) {
    const table = bootstraps.tables.get(index) * TABLE_SIZE;
    let entry = valueOfSum(bootstraps, index, words);
    for (const result of bootstraps.results.get(index)) {
      words[result] =
        entry < TABLE_SIZE ? plan.tables[table + entry] : -plan.tables[table + entry - TABLE_SIZE];
      entry += bootstraps.spans.get(index);
    }
  }
}

/** What a row draws, once the look-ups in the clear have filled in `words`. */
export function drawsOf({ draws, seeds }: Plan, words: Int32Array): DrawnBlocks[] {
  const length = seeds.count / draws.length;
  return draws.map(({ label, bits }, draw) => {
    const digits = times(length, (place) => valueOfSum(seeds, draw * length + place, words));
    return drawFrom(
      digits.reduceRight((seed, digit) => 4n * seed + BigInt(digit), 0n),
      label,
      bits,
    );
  });
}

/** From the value of each input block to the value of each output block. */
export function simulatePlan(plan: Plan, inputs: readonly number[]): number[] {
  const words = new Int32Array(plan.valueCount);
  words.set(inputs.map((value) => value * UNIT));
  runInTheClear(plan, plan.clear, words);
  const drawn = drawsOf(plan, words).flatMap(standInValues);
  words.set(
    drawn.map((value) => value * UNIT),
    inputs.length,
  );
  runInTheClear(plan, plan.encrypted, words);
  return times(plan.outputs.count, (index) => valueOfSum(plan.outputs, index, words));
}
