/**
 * A circuit as an engine runs it: weighted sums of values, and tables applied to those sums. It is plain data, and
 * says nothing of how a value is encrypted. Inputs, sums and outputs are whole numbers. A table's entry, and so a sum's
 * constant, may be a multiple of 1/2.
 *
 * Values are numbered: the input blocks that are used, then the blocks of each draw, then the results of look-ups.
 */
import { IntList } from '../support/arrays.ts';
import type { Draw } from './draws.ts';
import type { Profile } from './profile.ts';
import { Sequences } from './sequences.ts';

/** Lists of integers, end to end. */
export class Lists {
  private readonly entries = new IntList();
  private readonly ends = new IntList();

  get count(): number {
    return this.ends.length;
  }

  push(list: ArrayLike<number>): void {
    for (let index = 0; index < list.length; index++) this.entries.push(list[index]);
    this.ends.push(this.entries.length);
  }

  get(index: number): number[] {
    const list: number[] = [];
    const end = this.ends.get(index);
    for (let at = index === 0 ? 0 : this.ends.get(index - 1); at < end; at++) list.push(this.entries.get(at));
    return list;
  }
}

/** Numbers each distinct table. Entries are kept doubled, which makes them whole. */
export class Tables {
  private readonly doubled = new Sequences();

  intern(entries: readonly number[]): number {
    return this.doubled.intern(entries.map((entry) => (2 * entry) | 0));
  }

  entry(table: number, index: number): number {
    return this.doubled.entry(table, index) / 2;
  }

  get(table: number): number[] {
    return this.doubled.get(table).map((entry) => entry / 2);
  }
}

/** Weighted sums of values, each plus a constant. Sum i always lies from 0 to `spans.get(i) - 1`. */
export class Sums {
  /** Value, weight, value, weight, ... */
  readonly terms = new Lists();
  readonly spans = new IntList();
  private readonly doubledConstants = new IntList();

  get count(): number {
    return this.terms.count;
  }

  push(terms: readonly number[], constant: number, span: number): void {
    this.terms.push(terms);
    this.doubledConstants.push(2 * constant);
    this.spans.push(span);
  }

  constant(index: number): number {
    return this.doubledConstants.get(index) / 2;
  }
}

/** Sums with the tables that are applied to each. Each comes after those that it depends on. */
export class Bootstraps extends Sums {
  /** For each bootstrap, the numbers of its tables in `Plan.tables`. Each has an entry for every value of the sum. */
  readonly tables = new Lists();
  /** For each bootstrap, the value that each of those tables makes. */
  readonly results = new Lists();
}

export interface Plan {
  readonly profile: Profile;
  readonly valueCount: number;
  /** For each of the first values, its place among the blocks of all the circuit's inputs, laid end to end. */
  readonly inputPlaces: Int32Array;
  readonly draws: readonly Draw[];
  /** The base-4 digits of each draw's seed, one seed after another. They are sums of values in the clear. */
  readonly seeds: Sums;
  readonly tables: Tables;
  /** The look-ups that depend only on plain inputs, which need no key. */
  readonly clear: Bootstraps;
  readonly encrypted: Bootstraps;
  /** The blocks of all the outputs, end to end. Each weighs at most 1, as a fresh result of a bootstrap does. */
  readonly outputs: Sums;
  /** The encrypted bootstraps, and one for each drawn block that is used. */
  readonly bootstrapCount: number;
  /** How many of those each level has, when each runs as early as it can. */
  readonly levelWidths: readonly number[];
}

/** A loop over a whole plan yields once in this many turns, which is too seldom to cost anything. */
export const PAUSE_EVERY = 1024;
