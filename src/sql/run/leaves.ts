/** The inputs of a query's circuits are named by their formulas. */
import { partsOf } from '../graph.ts';
import type { Formula } from '../plan/formulas.ts';
import { damaged } from '../plan/plan.ts';
import type { Named } from './machine.ts';

export const nameOf = ({ id }: Formula): string => `#${id}`;

export const named = <T>(
  formulas: readonly Formula[],
  make: (formula: Formula, index: number) => T,
): Record<string, T> =>
  Object.fromEntries(formulas.map((formula, index) => [nameOf(formula), make(formula, index)]));

export class Leaves {
  constructor(
    private readonly fields: ReadonlyMap<Formula, string>,
    private readonly literals: Named,
  ) {
    for (const [{ type }, field] of fields)
      if (literals[field]?.type !== type) throw damaged('list of literals');
  }

  literalsIn(roots: readonly Formula[], isGiven?: (formula: Formula) => boolean): Named {
    const used = partsOf(roots, isGiven).filter(({ op }) => op === 'literal');
    return named(used, (literal) => this.literals[this.fields.get(literal) as string]);
  }
}
