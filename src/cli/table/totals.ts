/**
 * Finds rows of totals, which would be counted twice as data. A label alone proves little, since a firm may be called
 * Total, and so does arithmetic alone, since 30 may follow 10 and 20. A row with both is refused, and one with either
 * is read as data and reported.
 */
import { InputError } from '../errors.ts';
import { counted } from '../terminal.ts';
import { parseAmount } from './amount.ts';
import type { DecimalMark } from './decimal.ts';
import { Places, type TableOptions } from './source.ts';

const SUM_WORDS =
  `(?:sub|grand)?totals? sums? totaux totale[ns]? (?:sub)?totaal totalt totais (?:zwischen|end)?summe
  (?:ins)?gesamt\\p{L}* (?:teil)?ergebnis somm[ae] summ?a soma razem celkem toplam yhteensä összesen итого? всего`
    .split(/\s+/)
    .join('|');

/** A word for a sum, anywhere in a cell: `A Total`, `Sum of sales`. Chinese, Japanese and Korean need no spaces. */
const SUM_LABEL = new RegExp(`(?<!\\p{L})(?:${SUM_WORDS})(?!\\p{L})|[合総總总小][計计]|[합총소]계`, 'iu');
/** A cell that says nothing else: `Total`, `Grand total:`, `Total (2 people)`. */
const WHOLE_LABEL = new RegExp(`^\\P{L}*(?:(?:grand|sub)\\P{L}+)?(?:${SUM_WORDS})\\P{L}*(?:\\(.*)?$`, 'iu');
/** In a row's first cell this is refused even if nothing adds up, since a total may be out of date or come first. */
const SURE_LABEL = /^(?:(?:grand|sub)[ -]?)?totals?:?$|^totals? ?\(\d+ .*\)$/i;
const MEAN_LABEL = /^\P{L}*(?:average|avg|mean|durchschnitt|mittelwert|moyenne|promedio)(?!\p{L})/iu;
const STATISTIC_LABEL = /^(?:count|median|minimum|maximum|std\.? ?dev|standard deviation):?$/i;
/** These are ordinary data too often to be reported without arithmetic. */
const WEAK_LABEL = /^(?:all|overall|combined|everyone|summary)(?!\p{L})/iu;
const MAX_LABEL_LENGTH = 80;

/** How many earlier rows of totals a subtotal may start from. Groups within groups need more than the last one. */
const MAX_STARTS = 32;
/** Sums are doubles, which is enough to recognise one. A table's grand total or mean may also have been rounded. */
const EXACT = 1e-12;
const ROUNDED = 1e-3;

type Label = 'sum' | 'mean' | 'statistic' | 'weak';

function labelOf(cell: string): Label | undefined {
  if (SUM_LABEL.test(cell)) return 'sum';
  if (MEAN_LABEL.test(cell)) return 'mean';
  if (STATISTIC_LABEL.test(cell)) return 'statistic';
  return WEAK_LABEL.test(cell) ? 'weak' : undefined;
}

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

/** For each column, the sum of the data down to some row, and how many numbers went into it. */
interface Sums {
  readonly sums: Float64Array;
  readonly counts: Float64Array;
}

const isNear = (value: number, other: number, tolerance: number): boolean =>
  value !== 0 && Math.abs(value - other) <= tolerance * Math.abs(value);

/** Watches one pass over a table's rows, with all their cells, chosen or not. */
export class TotalsWatch {
  private readonly data: Sums;
  /** Where a sum may start: at the top, or at one of the latest rows of totals. */
  private readonly starts: Sums[];
  private previous: { cells: readonly string[]; values: readonly number[] } = { cells: [], values: [] };
  private isFirstCellAlwaysFilled = true;
  private followsTotals = false;
  private rows = 0;

  private readonly skipped = new Places();
  private readonly labelled = new Places();
  private readonly unlabelled = new Places();
  /** The latest row, if it equals the sum of many above it. That means something only if it stays the last. */
  private lastSum: string | undefined;

  constructor(
    width: number,
    private readonly options: { mode: TableOptions['totals']; mark: DecimalMark; trustsFirstCell: boolean },
  ) {
    const zeros = (): Sums => ({ sums: new Float64Array(width), counts: new Float64Array(width) });
    this.data = zeros();
    this.starts = [zeros()];
  }

  /** False for a row of totals that is to be skipped. It throws for one that the user must decide on. */
  isData(row: readonly string[], place: string): boolean {
    const { mode, mark, trustsFirstCell } = this.options;
    if (mode === 'keep') return true;
    const cells = row.map((cell) => cell.trim());
    const values = cells.map((cell) => roughValue(cell, mark));
    // A word that the row above has in the same column is a category, and no label.
    const texts = cells.filter(
      (cell, index) =>
        Number.isNaN(values[index]) && cell.length <= MAX_LABEL_LENGTH && cell !== this.previous.cells[index],
    );
    const labels = texts.map(labelOf);
    const lacksFirstCell = cells[0] === '' && this.rows > 0 && this.isFirstCellAlwaysFilled;

    const isProven =
      this.isProven(labels, values) || (lacksFirstCell && texts.some((text) => WHOLE_LABEL.test(text)));
    const isBareSum = lacksFirstCell && this.starts.some((start) => this.isSumInAll(values, start, 2));
    if (mode === 'skip' && (isProven || isBareSum)) {
      this.skip(place);
      return false;
    }
    if (isProven || (trustsFirstCell && SURE_LABEL.test(cells[0]))) throw refusal(place, isProven);

    if (labels.some((label) => label !== undefined && label !== 'weak')) this.labelled.add(place);
    else if (isBareSum) this.unlabelled.add(place);
    this.lastSum = !isBareSum && this.isSumInAll(values, this.starts[0], 3) ? place : undefined;
    this.add(cells, values);
    return true;
  }

  notes(): string[] {
    const { skipped, labelled, unlabelled, lastSum } = this;
    const advice = 'If it holds totals, remove it; if not, --totals keep ends this note.';
    return [
      skipped.count > 0 && `${skipped}: skipped ${counted(skipped.count, 'row')} of totals.`,
      labelled.count > 0 &&
        `${labelled}: a row is labelled like totals, but is not the sum of those above it, and was read as data. ${advice}`,
      unlabelled.count > 0 &&
        `${unlabelled}: a row with no label is the sum of those above it, and was read as data. ${advice}`,
      lastSum && `${lastSum}: the last row is the sum of those above it, and was read as data. ${advice}`,
    ].filter((note) => typeof note === 'string');
  }

  private isProven(labels: readonly (Label | undefined)[], values: readonly number[]): boolean {
    const has = (label: Label): boolean => labels.includes(label);
    if (has('sum') && this.starts.some((start) => this.isSumInAll(values, start, 1))) return true;
    if ((has('sum') || has('weak')) && this.starts.some((start) => this.isSumInAny(values, start)))
      return true;
    if (has('mean') && this.isMean(values)) return true;
    return this.followsTotals && (has('mean') || has('statistic'));
  }

  /** Whether each of the row's numbers is the sum of at least `least` numbers above it. */
  private isSumInAll(values: readonly number[], start: Sums, least: number): boolean {
    const { sums, counts } = this.data;
    const isSum = (value: number, index: number): boolean =>
      counts[index] - start.counts[index] >= least && isNear(value, sums[index] - start.sums[index], EXACT);
    return values.every((value, index) => !value || isSum(value, index)) && values.some(isSum);
  }

  /** One column is enough, since others may hold a year or a mean. Row numbers do not count, although 3 = 1 + 2. */
  private isSumInAny(values: readonly number[], start: Sums): boolean {
    const { sums, counts } = this.data;
    const tolerance = start === this.starts[0] ? ROUNDED : EXACT;
    return values.some(
      (value, index) =>
        counts[index] - start.counts[index] >= 2 &&
        !this.continues(value, index) &&
        isNear(value, sums[index] - start.sums[index], tolerance),
    );
  }

  private isMean(values: readonly number[]): boolean {
    const { sums, counts } = this.data;
    const isMean = (value: number, index: number): boolean =>
      counts[index] >= 2 &&
      !this.continues(value, index) &&
      isNear(value, sums[index] / counts[index], ROUNDED);
    return values.some(isMean);
  }

  /** Whether the value repeats the one above it, or counts on from it. */
  private continues(value: number, index: number): boolean {
    return [0, 1].includes(value - this.previous.values[index]);
  }

  private skip(place: string): void {
    this.skipped.add(place);
    this.followsTotals = true;
    this.lastSum = undefined;
    if (this.starts.length > MAX_STARTS) this.starts.splice(1, 1);
    this.starts.push({ sums: this.data.sums.slice(), counts: this.data.counts.slice() });
  }

  private add(cells: readonly string[], values: readonly number[]): void {
    for (let index = 0; index < values.length; index++) {
      if (!Number.isFinite(values[index])) continue;
      this.data.sums[index] += values[index];
      this.data.counts[index]++;
    }
    this.previous = { cells, values };
    this.isFirstCellAlwaysFilled &&= cells[0] !== '';
    this.followsTotals = false;
    this.rows++;
  }
}

function refusal(place: string, isProven: boolean): InputError {
  const remedy = isProven
    ? 'Pass --totals skip to leave such rows out, or --totals keep if they are data.'
    : 'It is not the sum of the rows above it: remove it, or pass --totals keep if it is data.';
  return new InputError(`${place} looks like a row of totals, which would be counted as data. ${remedy}`);
}
