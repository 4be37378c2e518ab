/**
 * A circuit as the columns engine runs it, as plain data. Values are numbered: the input blocks that are used, and then
 * the results of steps.
 */
import type { Table } from '../core/operations.ts';

export interface Sum {
  readonly terms: readonly (readonly [value: number, weight: number])[];
  readonly constant: number;
}

export interface PlannedTable extends Table {
  readonly result: number;
}

/** Entry m of its tables goes with the sums that are m times `divisor`, modulo `divisor` times the tables' length. */
export interface Bootstrap {
  readonly kind: 'bootstrap';
  readonly sum: Sum;
  readonly divisor: number;
  readonly tables: readonly PlannedTable[];
}

export interface Product {
  readonly kind: 'product';
  readonly sides: readonly [Sum, Sum];
  readonly result: number;
}

export type Step = Bootstrap | Product;

/** A table on a sum of values in the clear, which the host applies. */
export interface ClearLookup {
  readonly sum: Sum;
  readonly entries: readonly number[];
  readonly result: number;
}

/** In the place of a level of slots: a value that the host knows, and an encrypted input. */
export const CLEAR = -2;
export const INPUT = -1;

export interface Plan {
  /**
   * Whether every result goes back to coefficients by itself, so that the look-ups of one depth can share a bootstrap, each
   * in a lane of its own. Such a plan has no products.
   */
  readonly sharesBootstraps: boolean;
  /** For each of the first values, its place among the blocks of all the inputs, laid end to end. */
  readonly inputPlaces: ArrayLike<number>;
  /** How many steps of the fine form make 1 in an encrypted input, and in an output. */
  readonly inputUnit: number;
  readonly outputUnit: number;
  /** By value. */
  readonly levels: Int8Array;
  readonly clear: readonly ClearLookup[];
  /** Each comes after those that it depends on. */
  readonly steps: readonly Step[];
  readonly outputs: readonly Sum[];
  /** Bounds on the outputs' errors. */
  readonly errors: readonly number[];
}

export const sumsOf = (step: Step): readonly Sum[] => (step.kind === 'product' ? step.sides : [step.sum]);

export const resultsOf = (step: Step): number[] =>
  step.kind === 'product' ? [step.result] : step.tables.map(({ result }) => result);
