/**
 * Finds rows of totals, which would be counted twice as data. A label alone proves little, since a firm may be called
 * Total, and so does arithmetic alone, since 30 may follow 10 and 20. A row with both is refused, and one with either
 * is read as data and reported.
 */
import { InputError } from '../errors.ts';
import { counted } from '../terminal.ts';
import { parseAmount } from './amount.ts';
import type { DecimalMark } from './decimal.ts';
import { EXACT, ROUNDED, RunningSums, type Sums } from './running-sums.ts';
import { Places, type TableOptions } from './source.ts';
import { type Label, labelOf, STATISTIC_LABEL, SURE_LABEL, WHOLE_LABEL } from './total-labels.ts';

const MAX_LABEL_LENGTH = 80;

/** How many earlier rows of totals a subtotal may start from. Groups within groups need more than the last one. */
const MAX_STARTS = 32;
const MAX_CATEGORIES = 1024;

/** NaN if the cell is no number. `mark` is the likelier of the two. */
function roughValue(cell: string, mark: DecimalMark): number {
  if (cell.length > MAX_LABEL_LENGTH || !/\d/.test(cell)) return Number.NaN;
  const plain = Number(cell);
  if (!Number.isNaN(plain) && (mark === '.' || !cell.includes('.'))) return plain;
  // Most such cells are words, dates or times, which are turned away before the slow parse.
  if (/[a-z]{3}|\d[-/:]\d/i.test(cell)) return Number.NaN;
  const amount = parseAmount(cell, mark) ?? parseAmount(cell, mark === '.' ? ',' : '.');
  return amount ? Number(amount.value.units) / 10 ** amount.value.places : Number.NaN;
}

interface TotalsOptions {
  readonly mode: TableOptions['totals'];
  readonly mark: DecimalMark;
  readonly trustsFirstCell: boolean;
}

/** Watches one pass over a table's rows, with all their cells, chosen or not. */
class TotalsWatch {
  private readonly data: RunningSums;
  /** Where a sum may start: at the top, or at one of the latest rows of totals. */
  private readonly starts: Sums[];
  /** Cells such as `average` or `Total Recall` that have been read as data, and so are no labels from then on. */
  private readonly categories = new Set<string>();
  private previous: readonly string[] = [];
  private first: { place: string; values: readonly number[]; isLabelled: boolean } | undefined;
  private isFirstCellAlwaysFilled = true;
  private followsTotals = false;

  readonly skipped = new Places();
  private readonly labelled = new Places();
  private readonly unlabelled = new Places();
  /** Rows that are each the sum of those since the one before. One is chance, and two in a row are a pattern. */
  private readonly groupEnds = new Places();
  private groupStart: Sums;
  /** The latest row with numbers, if it equals the sum of many above it. That means something only if it stays the last. */
  private lastSum: string | undefined;

  constructor(
    width: number,
    private readonly options: TotalsOptions,
  ) {
    this.data = new RunningSums(width);
    this.starts = [this.data.top];
    this.groupStart = this.data.top;
  }

  /** False for a row of totals that is to be skipped. It throws for one that the user must decide on. */
  isData(row: readonly string[], place: string): boolean {
    const { mode, mark, trustsFirstCell } = this.options;
    const { data, previous } = this;
    const cells = row.map((cell) => cell.trim());
    const values = cells.map((cell) => roughValue(cell, mark));
    // A word that the row above has in the same column is a category too.
    const texts = cells.filter(
      (cell, index) =>
        Number.isNaN(values[index]) &&
        cell.length <= MAX_LABEL_LENGTH &&
        cell !== previous[index] &&
        !this.categories.has(cell),
    );
    const labels = texts.map(labelOf);
    const lacksFirstCell = cells[0] === '' && this.first !== undefined && this.isFirstCellAlwaysFilled;

    const isWhole = texts.some((text, index) => labels[index] === 'sum' && WHOLE_LABEL.test(text));
    const isProven =
      this.addsUp(labels, isWhole, values) ||
      (lacksFirstCell && isWhole) ||
      (this.followsTotals && texts.some((text) => STATISTIC_LABEL.test(text)));
    const hasGap = cells.some((cell, index) => cell === '' && previous[index]);
    const isBareSum = hasGap && this.starts.some((start) => data.isSumInAll(values, start, 2));
    if (mode === 'skip' && (isProven || (isBareSum && lacksFirstCell))) {
      this.skip(place);
      return false;
    }
    if (isProven || (trustsFirstCell && SURE_LABEL.test(cells[0]))) throw refusal(place, isProven);

    if (labels.some((label) => label !== undefined && label !== 'weak')) this.labelled.add(place);
    else if (isBareSum) this.unlabelled.add(place);
    if (values.some(Number.isFinite))
      this.lastSum = !isBareSum && data.isGrandTotal(values) ? place : undefined;
    for (const [index, label] of labels.entries()) {
      if (label && !WHOLE_LABEL.test(texts[index]) && this.categories.size < MAX_CATEGORIES)
        this.categories.add(texts[index]);
    }
    this.first ??= { place, values, isLabelled: labels.includes('weak') };
    this.add(cells, values, place);
    return true;
  }

  notes(): string[] {
    const { skipped, labelled, unlabelled, groupEnds, lastSum, first } = this;
    const read = 'and was read as data. If it holds totals, remove it; if not, --totals keep ends this note.';
    return [
      skipped.count > 0 && `${skipped}: skipped ${counted(skipped.count, 'row')} of totals.`,
      labelled.count > 0 &&
        `${labelled}: a row is labelled like totals, but is not the sum of those above it, ${read}`,
      unlabelled.count > 0 && `${unlabelled}: a row with no label is the sum of those above it, ${read}`,
      groupEnds.count > 1 && `${groupEnds}: a row is the sum of the group above it, ${read}`,
      lastSum && `${lastSum}: the last row is the sum of those above it, ${read}`,
      first &&
        this.data.isSumOfRest(first.values, first.isLabelled ? 2 : 3) &&
        `${first.place}: the first row is the sum of those below it, ${read}`,
    ].filter((note) => typeof note === 'string');
  }

  /** Whether the numbers are what a label says they are. The less sure the label, the more columns must agree. */
  private addsUp(
    labels: readonly (Label | undefined)[],
    isWhole: boolean,
    values: readonly number[],
  ): boolean {
    const { data } = this;
    const has = (label: Label): boolean => labels.includes(label);
    const isSumFrom = (start: Sums): boolean => {
      const tolerance = start === data.top ? ROUNDED : EXACT;
      return (
        (isWhole && data.isSumInAny(values, start, tolerance)) ||
        (has('sum') && (data.isSumInAll(values, start, 1) || data.isZeroSum(values, start))) ||
        ((has('sum') || has('weak')) && data.isSumInSummary(values, start, tolerance))
      );
    };
    return this.starts.some(isSumFrom) || (has('mean') && data.isMeanInSummary(values));
  }

  private skip(place: string): void {
    this.skipped.add(place);
    this.followsTotals = true;
    this.lastSum = undefined;
    if (this.starts.length > MAX_STARTS) this.starts.splice(1, 1);
    this.starts.push(this.data.snapshot());
  }

  private add(cells: readonly string[], values: readonly number[], place: string): void {
    const endsGroup = this.data.isSumInAll(values, this.groupStart, 2);
    this.data.add(values);
    if (endsGroup) {
      this.groupEnds.add(place);
      this.groupStart = this.data.snapshot();
    }
    this.previous = cells;
    this.isFirstCellAlwaysFilled &&= cells[0] !== '';
    this.followsTotals = false;
  }
}

/** Once a whole pass has found no row to skip, later ones need no watch. */
export class TotalsPasses {
  notes: readonly string[] = [];
  private isAllData: boolean;

  constructor(
    private readonly width: number,
    private readonly options: TotalsOptions,
  ) {
    this.isAllData = options.mode === 'keep';
  }

  start(): TotalsWatch | undefined {
    return this.isAllData ? undefined : new TotalsWatch(this.width, this.options);
  }

  end(watch: TotalsWatch | undefined): void {
    if (!watch) return;
    this.notes = watch.notes();
    this.isAllData = watch.skipped.count === 0;
  }
}

function refusal(place: string, isProven: boolean): InputError {
  const remedy = isProven
    ? 'Pass --totals skip to leave such rows out, or --totals keep if they are data.'
    : 'It is not the sum of the rows above it: remove it, or pass --totals keep if it is data.';
  return new InputError(`${place} looks like a row of totals, which would be counted as data. ${remedy}`);
}
