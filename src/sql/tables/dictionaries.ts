/** Finds which columns have few values. A dictionary is sorted, so a cell's code compares as the cell does. */
import { roundUp } from '../../support/arrays.ts';
import { compareText, integerToText, widthOf } from './cells.ts';
import { type ColumnSecrets, type Extras, MAX_DICTIONARY, MAX_LOOKUP_ROWS } from './layout.ts';
import type { Cells, Integers, SourceColumn } from './source.ts';

export interface Tallied extends ColumnSecrets, Extras {
  /** Those that the classes came from. */
  readonly cells?: Integers;
}

const NARROW_DAYS = 2n ** 16n;

/** Takes a column's cells, a batch at a time, in memory that does not grow with them. */
export class Tally {
  private distinct: Set<bigint> | undefined = new Set();
  private readonly all: (bigint | undefined)[] | undefined;
  private hasWideDays = false;

  /** `rows` are those of the whole table. */
  constructor(
    private readonly column: SourceColumn,
    rows: number,
  ) {
    this.all = rows <= MAX_LOOKUP_ROWS ? [] : undefined;
  }

  /** Whether more cells could change the outcome. */
  get isOpen(): boolean {
    return !!this.distinct || !!this.all || (this.column.isDate && !this.hasWideDays);
  }

  add({ values, days }: Cells): void {
    const { isDate } = this.column;
    for (const cell of isDate ? (days ?? []) : values) {
      this.all?.push(cell);
      if (cell === undefined) continue;
      if (isDate && (cell < 0n || cell >= NARROW_DAYS)) this.hasWideDays = true;
      if (this.distinct && this.distinct.add(cell).size > MAX_DICTIONARY) this.distinct = undefined;
    }
  }

  /** In the place of the cells of a long table: its dictionary in this column's units, if it has one, and its width of days. */
  addEarlier(dictionary: readonly bigint[] | undefined, dayBits = 16): void {
    if (dictionary) this.add({ values: dictionary, days: dictionary });
    else this.distinct = undefined;
    this.hasWideDays ||= dayBits > 16;
  }

  finish(): Tallied {
    const { all, distinct } = this;
    const { stored, isDate, doubt, wanted } = this.column;
    const byText = (a: bigint, b: bigint): number => compareText(integerToText(a), integerToText(b));
    const byNumber = (a: bigint, b: bigint): number => (a < b ? -1 : 1);
    const dictionary = distinct && [...distinct].sort(stored.kind === 'text' && !isDate ? byText : byNumber);
    return {
      dictionary,
      classes: all?.map((cell) => (cell === undefined ? -1 : all.indexOf(cell))),
      doubt,
      wanted,
      cells: all,
      codeBits: dictionary && roundUp(widthOf(0n, BigInt(dictionary.length)).bits, 2),
      dayBits: isDate ? (this.hasWideDays ? 24 : 16) : undefined,
    };
  }
}
