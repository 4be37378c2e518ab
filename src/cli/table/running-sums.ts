/** The arithmetic that shows a row to be a sum or a mean of others. A row is a number for each column, or NaN. */

/** Sums are doubles, which is enough to recognise one. A table's grand total or mean may also have been rounded. */
export const EXACT = 1e-12;
export const ROUNDED = 1e-3;

type Values = readonly number[];

/** For each column, the sum of the data down to some row, and how many numbers went into it. */
export interface Sums {
  readonly sums: Float64Array;
  readonly counts: Float64Array;
}

const isNear = (value: number, other: number, tolerance: number): boolean =>
  value !== 0 && Math.abs(value - other) <= tolerance * Math.abs(value);

export class RunningSums {
  /** Before the first row. */
  readonly top: Sums;
  private readonly sums: Float64Array;
  private readonly counts: Float64Array;
  private readonly largest: Float64Array;
  /** 1 for a column that has done more than repeat itself or count on by one. */
  private readonly hasJumped: Uint8Array;
  private previous: Values = [];

  constructor(width: number) {
    this.sums = new Float64Array(width);
    this.counts = new Float64Array(width);
    this.largest = new Float64Array(width);
    this.hasJumped = new Uint8Array(width);
    this.top = this.snapshot();
  }

  snapshot(): Sums {
    return { sums: this.sums.slice(), counts: this.counts.slice() };
  }

  add(values: Values): void {
    for (const [index, value] of values.entries()) {
      if (!Number.isFinite(value)) continue;
      if (this.counts[index] > 0 && !this.countsOn(value, index)) this.hasJumped[index] = 1;
      this.sums[index] += value;
      this.counts[index]++;
      this.largest[index] = Math.max(this.largest[index], Math.abs(value));
    }
    this.previous = values;
  }

  /** Whether each of the row's numbers is the sum of at least `least` numbers after `start`. */
  isSumInAll(values: Values, start: Sums, least: number): boolean {
    const isSum = (value: number, index: number): boolean => this.isSum(value, index, start, least, EXACT);
    return values.every((value, index) => !value || isSum(value, index)) && values.some(isSum);
  }

  /** One column is enough, since others may hold a year or a mean. Row numbers do not count, although 3 = 1 + 2. */
  isSumInAny(values: Values, start: Sums, tolerance: number): boolean {
    return values.some(
      (value, index) => !this.countsOn(value, index) && this.isSum(value, index, start, 2, tolerance),
    );
  }

  /** The same with no label to go on: it takes three numbers or more, of which none is the whole sum. */
  isGrandTotal(values: Values): boolean {
    const isTotal = (value: number, index: number): boolean =>
      Math.abs(value) > this.largest[index] && this.isSum(value, index, this.top, 3, EXACT);
    return values.some(isTotal) || this.isSumInAll(values, this.top, 3);
  }

  /** Whether the row's numbers are all zero, as are the sums after `start`. */
  isZeroSum(values: Values, start: Sums): boolean {
    const cancels = (value: number, index: number): boolean =>
      value === 0 &&
      this.counts[index] - start.counts[index] >= 2 &&
      Math.abs(this.sums[index] - start.sums[index]) <= EXACT * this.largest[index];
    return (
      values.every((value, index) => Number.isNaN(value) || cancels(value, index)) && values.some(cancels)
    );
  }

  /** A sum that equals the column's largest number is no evidence: the second 1 among flags is one. */
  isSumInSummary(values: Values, start: Sums, tolerance: number): boolean {
    const isSum = (value: number, index: number): boolean =>
      !this.countsOn(value, index) &&
      Math.abs(value) !== this.largest[index] &&
      this.isSum(value, index, start, 2, tolerance);
    return values.some(isSum) && this.isSummary(values, start);
  }

  isMeanInSummary(values: Values): boolean {
    const isMean = (value: number, index: number): boolean =>
      !this.countsOn(value, index) && this.isMean(value, index, this.top);
    return values.some(isMean) && this.isSummary(values, this.top);
  }

  /** Whether a row that has been added is, in some column, the sum of at least `least` others. */
  isSumOfRest(values: Values, least: number): boolean {
    return values.some(
      (value, index) =>
        this.counts[index] > least && this.hasJumped[index] && isNear(value, this.sums[index] - value, EXACT),
    );
  }

  /** Ordinary data matches in one column by chance, so here each must be a sum, a mean, or a row's number or year. */
  private isSummary(values: Values, start: Sums): boolean {
    return values.every(
      (value, index) =>
        !value ||
        this.countsOn(value, index) ||
        this.isSum(value, index, start, 1, ROUNDED) ||
        this.isMean(value, index, start),
    );
  }

  private isMean(value: number, index: number, start: Sums): boolean {
    const count = this.counts[index] - start.counts[index];
    return count >= 2 && isNear(value, (this.sums[index] - start.sums[index]) / count, ROUNDED);
  }

  private isSum(value: number, index: number, start: Sums, least: number, tolerance: number): boolean {
    return (
      this.counts[index] - start.counts[index] >= least &&
      isNear(value, this.sums[index] - start.sums[index], tolerance)
    );
  }

  /** Whether the column, this value included, only ever repeats itself or counts on, as row numbers and years do. */
  private countsOn(value: number, index: number): boolean {
    return !this.hasJumped[index] && [0, 1].includes(value - this.previous[index]);
  }
}
