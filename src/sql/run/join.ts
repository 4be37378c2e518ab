/**
 * A join sets each row beside every row of the small table, and adds up what it needs of those whose keys are equal. At most
 * one is. Whatever depends on the small table alone is computed there first, so a condition on it is carried as one flag.
 */

import { times } from '../../support/arrays.ts';
import { any, constant, sum, type Value } from '../../tfhe/index.ts';
import { partsOf } from '../graph.ts';
import { type Formula, LOOKED_UP, SCANNED } from '../plan/formulas.ts';
import { damaged, formulasOf, type Work } from '../plan/plan.ts';
import { bitsOf } from '../tables/layout.ts';
import { asType, commonType, compute, type Flag, type Integer, listed, type Values } from './circuits.ts';
import type { Engine, Vector } from './engine.ts';
import { type Leaves, named, nameOf } from './leaves.ts';
import type { Named } from './machine.ts';

type Join = NonNullable<Work<Formula>['join']>;

/** What the rest of the work reads of the small table. A code is carried whole, and not as a flag for each group. */
export function carriedBy(work: Work<Formula>): Formula[] {
  const isOwn = new Set<Formula>();
  const rest = { ...work, join: undefined };
  for (const formula of formulasOf(rest)) {
    if (formula.tables & SCANNED || formula.op === 'nibble') continue;
    if (formula.operands.every((operand) => isOwn.has(operand))) isOwn.add(formula);
  }
  const isCarried = (formula: Formula): boolean => isOwn.has(formula) && formula.tables === LOOKED_UP;
  return formulasOf(rest, isCarried).filter((formula) => isCarried(formula) || formula.op === 'found');
}

export class Joiner {
  private readonly payload: readonly Formula[];
  /** For each run of the small table's rows: their keys, whether they are usable, and their payloads, as arrays. */
  private readonly runs: Named[] = [];

  constructor(
    private readonly engine: Engine,
    private readonly leaves: Leaves,
    private readonly join: Join,
    readonly carried: readonly Formula[],
  ) {
    this.payload = carried.filter(({ op }) => op !== 'found');
    if (join.keys.some(({ tables }) => tables & LOOKED_UP)) throw damaged('join');
  }

  async prepare(records: readonly Named[], lookupRows: number, scannedRows: number): Promise<void> {
    const { engine, leaves, join } = this;
    const roots = [...new Set([join.usable, ...join.lookupKeys, ...this.payload])];
    const fields = partsOf(roots).flatMap(({ op, detail }) => (op === 'lookup' ? [detail] : []));
    const size = engine.lookupRowsPerRun(
      roots.reduce((bits, { type }) => bits + bitsOf(type), 0),
      scannedRows,
    );
    const computed = roots.filter((root) => root.op !== 'constant' || join.lookupKeys.includes(root));
    for (let start = 0; start < lookupRows; start += size) {
      const end = Math.min(lookupRows, start + size);
      const { scalars, at } = engine.listing(records, fields, start, end);
      const run = await engine.once(
        `lookup ${start} ${end}`,
        { ...scalars, ...leaves.literalsIn(roots) },
        (inputs) => {
          const rows = times(end - start, (row) =>
            compute(computed, (formula) =>
              formula.op === 'lookup'
                ? at(inputs, formula.detail, start + row)
                : (inputs[nameOf(formula)] as Value),
            ),
          );
          return named(computed, (_, index) => rows.map((row) => row[index]));
        },
      );
      this.runs.push(run);
    }
  }

  /** A vector for each formula that is carried. `fields` are a batch's, and `rows` gives any vector of its length. */
  async lookUp(fields: ReadonlyMap<Formula, Vector>, rows: () => Vector): Promise<Map<Formula, Vector>> {
    const { join, carried, leaves } = this;
    const keyFields = partsOf(join.keys).filter(({ op }) => op === 'field');
    const vectors =
      keyFields.length > 0 ? named(keyFields, (field) => fields.get(field) as Vector) : { row: rows() };
    let found = {};
    for (const run of carried.length > 0 ? this.runs : []) {
      const scalars = {
        ...leaves.literalsIn(join.keys),
        ...Object.fromEntries(Object.entries(run).map(([name, list]) => [`all ${name}`, list])),
      };
      found = await this.engine.map('join', { ...vectors, ...found }, scalars, (inputs) =>
        this.addMatches(inputs),
      );
    }
    return new Map(carried.map((formula) => [formula, found[nameOf(formula) as never]]));
  }

  private addMatches(inputs: Record<string, Values>): Record<string, Values> {
    const { keys, lookupKeys, usable } = this.join;
    const own = compute(keys, (formula) => inputs[nameOf(formula)] as Value);
    const listOf = (formula: Formula): Value[] => listed(inputs[`all ${nameOf(formula)}`]);
    const hits = listOf(lookupKeys[0]).map((_, row) => {
      const tests = keys.map((key, index) => {
        const type = commonType([key, lookupKeys[index]]);
        return asType(own[index], type).eq(asType(listOf(lookupKeys[index])[row], type));
      });
      const isUsable =
        usable.op === 'constant' ? constant('bool', usable.detail === 'true') : (listOf(usable)[row] as Flag);
      return tests.reduce((all, test) => all.and(test), isUsable);
    });
    return named(this.carried, (formula) => {
      const earlier = listed(inputs[nameOf(formula)] ?? []);
      if (formula.op === 'found') return any([...(earlier as Flag[]), ...hits]);
      const values = listOf(formula);
      if (formula.type === 'bool')
        return any([...(earlier as Flag[]), ...hits.map((hit, row) => hit.and(values[row] as Flag))]);
      return sum([...(earlier as Integer[]), ...hits.map((hit, row) => (values[row] as Integer).mul(hit))]);
    });
  }
}
