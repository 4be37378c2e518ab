/** The rows with the greatest keys. Each pass finds the greatest key below the last, and one more picks out their rows. */
import type { Formula } from '../plan/formulas.ts';
import { isTrue } from '../plan/formulas.ts';
import { outputField, type Work } from '../plan/plan.ts';
import { type Integer, shaped } from './circuits.ts';
import type { Encrypted, Named } from './machine.ts';
import type { Scan } from './scan.ts';

export async function topRows(
  scan: Scan,
  { key, skip, count }: NonNullable<Work<Formula>['top']>,
  outputs: readonly Formula[],
): Promise<Named> {
  const { engine } = scan;
  const greatest: Encrypted[] = [];
  while (greatest.length < skip + count) {
    const last = greatest.at(-1);
    const [next] = await scan.totals(async (batch) => {
      const [keys] = await batch.vectors([[key]]);
      if (!last) return [{ reduction: 'max', column: keys }];
      const { isLeft } = await engine.map('left', { keys }, { last }, (inputs) => ({
        isLeft: (inputs.keys as Integer).lt(inputs.last as Integer),
      }));
      return [{ reduction: 'max', column: keys, where: isLeft }];
    });
    greatest.push(next);
  }

  const sought = Object.fromEntries(greatest.slice(skip).entries());
  const totals = await scan.totals(async (batch) => {
    const computed = outputs.filter((output) => !isTrue(output));
    const [keys, ...vectors] = await batch.vectors([key, ...computed].map((formula) => [formula]));
    const { where } = await engine.map('places', { keys }, sought, (inputs) => {
      const own = inputs.keys as Integer;
      // Rows that do not match all have the key 0, as have the places that no row takes.
      const isMatch = own.ne(0);
      return {
        where: shaped(Object.keys(sought).map((place) => own.eq(inputs[place] as Integer).and(isMatch))),
      };
    });
    return outputs.map((output) =>
      isTrue(output)
        ? { reduction: 'count', column: where }
        : { reduction: 'sum', column: vectors[computed.indexOf(output)], where },
    );
  });
  return Object.fromEntries(totals.map((total, index) => [outputField(index), total]));
}
