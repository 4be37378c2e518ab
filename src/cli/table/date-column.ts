/** Decides from all the cells of a column of text whether they are dates, and in which order they have day and month. */
import { DAY_MS, type DateOrder, parseDate, type WrittenDate } from './date.ts';
import type { Remark } from './source.ts';

export interface Dates {
  /** Days since 1970-01-01, for the years 1 to 9999. Undefined for a missing cell. */
  dayIn(cell: string): number | undefined;
}

/** With neither `dates` nor `dateDoubt`, the column is plain text. */
export interface DateFindings {
  readonly dates?: Dates;
  readonly dateDoubt?: string;
  readonly orderDoubt?: string;
  readonly remarks: readonly Remark[];
}

export interface DateOptions {
  readonly order?: DateOrder;
  readonly textIn: (cell: string) => string;
  /** Adds the column's name to a place. */
  readonly at: (place: string) => string;
}

const REMARKS = {
  stray:
    'most cells are dates, but this one is not, so the column was read as plain text. Mend it, or --text ends this note.',
  impossible:
    'the calendar has no such date, so the column was read as plain text. Mend it, or --text ends this note.',
  yearFirst:
    'this is a date only if its year comes first, so the column was read as plain text. Mend it, or pass --date-order ymd.',
  time: 'a date has a time of day, so the column was read as plain text. --text ends this note.',
  code: 'the cells may be codes or dates, and were read as plain text. --date-order reads them as dates, and --text ends this note.',
  shortYear: 'a year of two digits was read as one from 1930 to 2029.',
  shortYearLast:
    'a year of two digits was read as one from 1930 to 2029. If the year comes first, pass --date-order ymd.',
  swapped:
    'the only dates in this spelling are those whose day is above 12. A spreadsheet may have converted the others with day and month swapped: check them.',
};

/** About 180 years of days. The cache starts afresh when it is full, so that its memory does not grow with the rows. */
const CACHED_CELLS = 2 ** 16;

/** A column is plain text once its strays are this far ahead, or its dates with a time among them. Parsing then stops. */
const DECISIVE_LEAD = 1000;

const ORDERS = ['dmy', 'mdy', 'ymd'] as const;

type Trait = 'date' | 'stray' | 'impossible' | 'time' | 'shortYear' | 'ambiguous' | 'settling';

export class DateSurvey {
  private readonly cache = new Map<string, WrittenDate>();
  /** How many more cells are dates than are not. */
  private lead = 0;
  /** The place of the first cell with each trait, and of the first date that each order cannot read. */
  private readonly first: Partial<Record<Trait, string>> = {};
  private readonly misfit: Partial<Record<DateOrder, string>> = {};
  private isAllLikeCodes = true;
  private hasLooseCode = false;
  private isAllIso = true;
  private mayStartWithYear = false;
  /** Of the dates that are the same day in every order: whether any would be another with day and month swapped. */
  private hasSwappable = false;
  private hasUnswappable = false;

  constructor(private readonly options: DateOptions) {}

  /** Takes each cell that is not missing. */
  add(cell: string, place: string): void {
    if (this.lead < -DECISIVE_LEAD || (this.first.time && this.lead > DECISIVE_LEAD)) return;
    const known = this.cache.get(cell);
    const date = known ?? this.parse(cell);
    if (!date) {
      this.first.stray ??= place;
      this.lead--;
      return;
    }
    const isPossible = (date.dmy ?? date.mdy ?? date.ymd) !== undefined;
    this.lead += isPossible || !date.likeCode ? 1 : -1;
    if (known) return;
    this.isAllIso &&= /^\d{4}-\d\d-\d\d/.test(this.options.textIn(cell));
    this.addTraits(date, place);
  }

  finish(): DateFindings {
    const findings = this.findings();
    const [remark] = findings.dates ? [] : findings.remarks;
    // Times that start with an ISO date are in order as text, and codes have no other order.
    if (!remark || remark.text === REMARKS.code || (remark.text === REMARKS.time && this.isAllIso))
      return findings;
    return { ...findings, orderDoubt: `${this.options.at(remark.place)}: ${remark.text}` };
  }

  private findings(): DateFindings {
    const { first, misfit, isAllLikeCodes } = this;
    const { order } = this.options;
    if (this.lead < 0 || !first.date) return { remarks: [] };
    if (first.stray || first.impossible) {
      if (isAllLikeCodes && this.hasLooseCode) return { remarks: [] };
      if (first.impossible && !first.stray && !order && !misfit.ymd)
        return plain('yearFirst', first.impossible);
      if (first.impossible) return plain('impossible', first.impossible);
      return this.lead > 0 ? plain('stray', first.stray as string) : { remarks: [] };
    }
    if (first.time) return plain('time', first.time);

    const dateDoubt = this.doubt();
    // A doubt may stop the command, which a column of versions or part numbers must never do.
    if (isAllLikeCodes && (dateDoubt || (this.hasLooseCode && !order))) {
      const isReadable = order ? !misfit[order] : !misfit.dmy || !misfit.mdy;
      return isReadable ? plain('code', first.date) : { remarks: [] };
    }
    if (dateDoubt) return { dateDoubt, remarks: [] };
    const chosen = order ?? (misfit.dmy ? 'mdy' : 'dmy');
    const dayIn = (cell: string): number | undefined => (this.cache.get(cell) ?? this.parse(cell))?.[chosen];
    return { dates: { dayIn }, remarks: this.remarksOnDates() };
  }

  private parse(cell: string): WrittenDate | undefined {
    const date = parseDate(this.options.textIn(cell));
    if (this.cache.size === CACHED_CELLS) this.cache.clear();
    // A cell may be a slice of a long piece of the file, which only a copy lets go.
    if (date) this.cache.set(Buffer.from(cell).toString(), date);
    return date;
  }

  private addTraits(date: WrittenDate, place: string): void {
    const { first, misfit } = this;
    const { dmy, mdy, ymd } = date;
    first.date ??= place;
    for (const order of ORDERS) if (date[order] === undefined) misfit[order] ??= place;
    // Few people write a year of two digits first, so that is read only on request.
    if ((dmy ?? mdy ?? (this.options.order === 'ymd' ? ymd : undefined)) === undefined)
      first.impossible ??= place;
    else if (dmy === undefined || mdy === undefined) first.settling ??= place;
    else if (dmy !== mdy) first.ambiguous ??= place;
    else if (dmy === ymd) this.addFixed(dmy);
    if (date.hasTime) first.time ??= place;
    if (date.hasShortYear) first.shortYear ??= place;
    this.mayStartWithYear ||= date.hasShortYear && ymd !== (dmy ?? mdy);
    this.isAllLikeCodes &&= date.likeCode !== undefined;
    this.hasLooseCode ||= date.likeCode === 'loose';
  }

  private addFixed(day: number): void {
    const moment = new Date(day * DAY_MS);
    const [date, month] = [moment.getUTCDate(), moment.getUTCMonth() + 1];
    if (date > 12) this.hasUnswappable = true;
    else if (date !== month) this.hasSwappable = true;
  }

  private doubt(): string | undefined {
    const { first, misfit } = this;
    const { order, at } = this.options;
    const asText = 'or name the column to --text.';
    if (order && !misfit[order]) return undefined;
    if (misfit.dmy && misfit.mdy) {
      return `${at(misfit.dmy)}: the date has its month first, but that of ${misfit.mdy.toLowerCase()} has its day first, so no --date-order fits both. Mend one, ${asText}`;
    }
    if (order) {
      return `${at(misfit[order] as string)}: the date does not fit --date-order ${order}. Pass the order that it has, ${asText}`;
    }
    if (misfit.dmy || misfit.mdy || !first.ambiguous) return undefined;
    return `${at(first.ambiguous)}: the date may have its day or its month first. Pass --date-order dmy or --date-order mdy, ${asText}`;
  }

  private remarksOnDates(): Remark[] {
    const { shortYear, settling, ambiguous } = this.first;
    const remarks: Remark[] = [];
    const isYearUnsure = this.mayStartWithYear && !this.options.order && !this.misfit.ymd;
    if (shortYear)
      remarks.push({ place: shortYear, text: REMARKS[isYearUnsure ? 'shortYearLast' : 'shortYear'] });
    // A spreadsheet that expects the other order converts what it can, wrongly, and leaves the rest as text.
    if (settling && !ambiguous && this.hasSwappable && !this.hasUnswappable) {
      remarks.push({ place: settling, text: REMARKS.swapped });
    }
    return remarks;
  }
}

function plain(reason: keyof typeof REMARKS, place: string): DateFindings {
  return { remarks: [{ place, text: REMARKS[reason] }] };
}
