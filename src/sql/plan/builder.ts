/** Makes formulas on the client. It simplifies by what is public, and never by a literal's value. */
import { fieldName } from '../../format/table.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { ScalarType } from '../../tfhe/index.ts';
import { type Layout, type Part, typeOfPart } from '../tables/layout.ts';
import { type Formula, Formulas, isFalse, isTrue, type Operation } from './formulas.ts';
import {
  formulasOf,
  MAX_FORMULAS,
  type Plan,
  partOfField,
  settingOf,
  type TableUse,
  type Work,
  writePlan,
} from './plan.ts';

export interface Literal<Value> {
  readonly field: string;
  readonly type: ScalarType;
  readonly value: Value;
}

/** A literal's `Value` is in the clear, or is a ciphertext already. */
export class Builder<Value = bigint | boolean> {
  readonly yes: Formula;
  readonly no: Formula;
  readonly zero: Formula;
  private readonly formulas: Formulas;
  private readonly values = new Map<Formula, Value>();
  /** By table and place: whether the column's dictionary matters too. */
  private readonly reliedOn = [new Map<number, boolean>(), new Map<number, boolean>()];

  /** The scanned table comes first. */
  constructor(private readonly tables: readonly { readonly name: string; readonly layout: Layout }[]) {
    const placed = tables.map(({ layout }) => ({
      columns: layout.columns.map((column, place) => ({ ...column, place })),
    }));
    this.formulas = new Formulas(settingOf(placed, tables[0].layout.rows));
    [this.yes, this.no, this.zero] = [true, false, 0n].map((value) => this.constant(value));
  }

  make(op: Operation, ...operands: Formula[]): Formula {
    return this.formulas.make(op, operands);
  }

  constant(value: bigint | boolean): Formula {
    return this.formulas.make('constant', [], String(value));
  }

  literal(type: ScalarType, value: Value): Formula {
    const formula = this.formulas.make('literal', [], type);
    this.values.set(formula, value);
    return formula;
  }

  /** Undefined if the column has no such part. */
  field(table: number, place: number, part: Part): Formula | undefined {
    if (!typeOfPart(this.tables[table].layout.columns[place], part)) return undefined;
    return this.formulas.make(table === 0 ? 'field' : 'lookup', [], fieldName(place, part));
  }

  /** The plan may rest on a column that it does not read, as on one that has no NULL, and is wrong once that changes. */
  relyOn(table: number, place: number, needsDictionary: boolean): void {
    this.reliedOn[table].set(place, needsDictionary || this.reliedOn[table].get(place) === true);
  }

  not(flag: Formula): Formula {
    if (flag.op === 'constant') return this.constant(isFalse(flag));
    return flag.op === 'not' ? flag.operands[0] : this.make('not', flag);
  }

  private gate(op: 'and' | 'or', given: readonly Formula[]): Formula {
    const [neutral, decisive] = op === 'and' ? [this.yes, this.no] : [this.no, this.yes];
    const flags = [...new Set(given)].filter((flag) => flag !== neutral);
    if (flags.includes(decisive)) return decisive;
    return flags.length > 1 ? this.formulas.make(op, flags) : (flags[0] ?? neutral);
  }

  /** One bootstrap tests many flags, so nested gates become one. */
  all(...flags: Formula[]): Formula {
    return this.gate(
      'and',
      flags.flatMap((flag) => (flag.op === 'and' ? flag.operands : [flag])),
    );
  }

  any(...flags: Formula[]): Formula {
    return this.gate(
      'or',
      flags.flatMap((flag) => (flag.op === 'or' ? flag.operands : [flag])),
    );
  }

  /** Two flags alone multiply for far less than a bootstrap, which pays where each serves many gates. */
  both(first: Formula, second: Formula): Formula {
    return this.gate('and', [first, second]);
  }

  select(flag: Formula, a: Formula, b: Formula): Formula {
    if (flag.op === 'constant' || a === b) return isTrue(flag) ? a : b;
    if (a.type === 'bool' && b.type === 'bool') {
      if (a === flag || isTrue(a)) return this.any(flag, b);
      if (isFalse(b)) return this.all(flag, a);
      if (isTrue(b)) return this.any(this.not(flag), a);
    }
    return this.make('select', flag, a, b);
  }

  /** 0 or false where the flag is false. */
  masked(flag: Formula, value: Formula): Formula {
    return this.select(flag, value, value.type === 'bool' ? this.no : this.zero);
  }

  times(value: Formula, factor: bigint): Formula {
    return factor === 1n ? value : this.make('multiply', value, this.constant(factor));
  }

  /** Less its least value, so that it is never negative. */
  unsigned(value: Formula): Formula {
    return value.least < 0n ? this.make('subtract', value, this.constant(value.least)) : value;
  }

  withDetail(op: 'reverse' | 'nibble', value: Formula, detail: number): Formula {
    return this.formulas.make(op, [value], String(detail));
  }

  /** The plan has only what the work needs. */
  finish(work: Work<Formula>): { plan: Plan; literals: Literal<Value>[] } {
    const used = formulasOf(work);
    if (used.length > MAX_FORMULAS) {
      throw new CipherloomError(
        'TOO_LARGE',
        `This query takes ${used.length.toLocaleString('en-US')} operations on each row, and the limit is ${MAX_FORMULAS.toLocaleString('en-US')}. Split it.`,
      );
    }
    for (const { op, detail } of used) {
      const [place, part] = partOfField(detail);
      if (op === 'field' || op === 'lookup') this.relyOn(Number(op === 'lookup'), place, part === 'code');
    }
    const tables = this.tables.map(({ name, layout: { rows, columns, facts } }, table): TableUse => {
      const uses = columns.flatMap(({ codeBits, dictionaryId, ...column }, place) => {
        const needsDictionary = this.reliedOn[table].get(place);
        return needsDictionary === undefined
          ? []
          : [{ ...column, ...(needsDictionary && { codeBits, dictionaryId }), place }];
      });
      return {
        name,
        tableId: facts?.tableId,
        contentId: table > 0 ? facts?.contentId : undefined,
        rows,
        columns: uses,
      };
    });
    const literals = used.flatMap((formula, place) =>
      formula.op === 'literal'
        ? [{ field: String(place), type: formula.type, value: this.values.get(formula) as Value }]
        : [],
    );
    return { plan: writePlan(work, tables), literals };
  }
}
