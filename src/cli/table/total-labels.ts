/** The words with which people mark a row of totals. */

const SUM_WORDS =
  `(?:sub|grand)?totals? sums? totaux (?:sub)?totale[ns]? (?:sub|eind)?totaal totalt totais (?:zwischen|end|jahres)?summe
  jumlah totalsumma (?:ins)?gesamt\\p{L}* (?:teil)?ergebnis somm[ae] summ?a soma razem celkem toplam yhteensä összesen итого? всего`
    .split(/\s+/)
    .join('|');

/** A word for a sum, anywhere in a cell: `A Total`, `Sum of sales`. Chinese, Japanese and Korean need no spaces. */
const SUM_LABEL = new RegExp(
  `(?<!\\p{L})(?:${SUM_WORDS})(?!\\p{L})|[合総總总小][計计]|汇总|[합총소]계`,
  'iu',
);
/** A cell that says nothing else: `Total`, `Grand total:`, `Total (2 people)`. */
export const WHOLE_LABEL = new RegExp(
  `^\\P{L}*(?:(?:grand|sub)\\P{L}+)?(?:${SUM_WORDS})\\P{L}*(?:\\(.*)?$`,
  'iu',
);
/** In a row's first cell this is refused even if nothing adds up, since a total may be out of date or come first. */
export const SURE_LABEL = /^(?:(?:grand|sub)[ -]?)?totals?:?$|^totals? ?\(\d+ .*\)$/i;
const MEAN_WORDS = 'average|avg|mean|durchschnitt|mittelwert|moyenne|promedio';
const MEAN_LABEL = new RegExp(`^\\P{L}*(?:${MEAN_WORDS})(?!\\p{L})`, 'iu');
/** A cell that names a statistic and nothing else. Straight after a row of totals, it needs no arithmetic. */
export const STATISTIC_LABEL = new RegExp(
  `^(?:${MEAN_WORDS}|count|median|minimum|maximum|std\\.? ?dev|standard deviation):?$`,
  'i',
);
/** These are ordinary data too often to be reported without arithmetic. */
const WEAK_LABEL = /^(?:all|overall|combined|everyone|summary)(?!\p{L})/iu;

/** A longer cell, such as `A total waste of money`, is more likely free text. */
const MAX_LABEL_WORDS = 4;

export type Label = 'sum' | 'mean' | 'statistic' | 'weak';

export function labelOf(cell: string): Label | undefined {
  if (SUM_LABEL.test(cell))
    return WHOLE_LABEL.test(cell) || cell.split(/\s+/).length <= MAX_LABEL_WORDS ? 'sum' : 'weak';
  if (MEAN_LABEL.test(cell)) return 'mean';
  if (STATISTIC_LABEL.test(cell)) return 'statistic';
  return WEAK_LABEL.test(cell) ? 'weak' : undefined;
}
