/** One date as people write it. A day is a count from 1970-01-01, in the proleptic Gregorian calendar. */

export type DateOrder = 'dmy' | 'mdy' | 'ymd';

/** For each order, the day that the text means in it. That is undefined if the calendar has no such day. */
export interface WrittenDate extends Readonly<Record<DateOrder, number | undefined>> {
  readonly hasShortYear: boolean;
  /** Whether it has a time other than midnight. */
  readonly hasTime: boolean;
  /** Whether versions and codes have its shape too: `padded` for 10-11-12, and `loose` for 1.2.10 or 10-11-4821. */
  readonly likeCode?: 'padded' | 'loose';
}

export const DAY_MS = 86_400_000;

/** Past the longest spelling: a weekday, a month's name, a time with nanoseconds, and a zone. */
const MAX_LENGTH = 80;

/** Excel and LibreOffice read the years 00 to 29 as 2000 to 2029, and 30 to 99 as 1930 to 1999. */
const CENTURY_PIVOT = 30;

const byName = (lines: string): Map<string, number> =>
  new Map(
    lines.split('\n').flatMap((line, index) => (line.match(/\S+/g) ?? []).map((name) => [name, index])),
  );

/** English, German, French and Spanish, with no accents. */
const MONTHS = byName(`jan january januar janner janv janvier ene enero
  feb february februar fev fevr fevrier febrero
  mar march marz maerz mrz mars marzo
  apr april avr avril abr abril
  may mai mayo
  jun june juni juin junio
  jul july juli juil juillet julio
  aug august aout ago agosto
  sep sept september septembre septiembre setiembre
  oct october okt oktober octobre octubre
  nov november novembre noviembre
  dec december dez dezember decembre dic diciembre`);

/** From Thursday, which day 0 is. */
const WEEKDAYS = byName(`thu thur thurs thursday do donnerstag jeu jeudi jue jueves
  fri friday fr freitag ven vendredi vie viernes
  sat saturday sa samstag sonnabend sam samedi sab sabado
  sun sunday so sonntag dim dimanche dom domingo
  mon monday mo montag lun lundi lunes
  tue tues tuesday di dienstag mar mardi martes
  wed wednesday mi mittwoch mer mercredi mie miercoles`);

const TIME =
  /(?:(?<=\d)t|,? (?:at )?)(\d\d?)((?::\d\d){1,2}(?:[.,]\d+)?) ?(?:([ap])\.? ?m\.?)? ?(?:z|utc|gmt)? ?(?:[+-]\d\d(?::?\d\d)?)?$/;
const WEEKDAY = /^([a-z]+)\.?,? (.*)$/;
const ORDINAL = /(?<=^\d\d?|\D\d\d?)(?:st|nd|rd|th|er|\.?[o°])(?![a-z])/;
const FILLERS = /\b(?:the|of|den|le|del?) /g;

const NUMERIC = /^(\d{4}|\d\d?) ?([-/.]) ?(\d\d?) ?\2 ?(\d{4}|\d\d?)\.?$/;
const EAST_ASIAN = /^(\d{4}) ?年 ?(\d\d?) ?月 ?(\d\d?) ?日$/;
const NAME_BETWEEN = /^(\d{4}|\d\d?)[-/., ]{0,2}([a-z]+)[-/., ]{0,3}'?(\d{4}|\d\d?)$/;
const NAME_FIRST = /^([a-z]+)[-/. ]{0,2}(\d\d?)[-/., ]{1,2}'?(\d{4}|\d\d)$/;

function dayOf(yearText: string, month: number, date: number): number | undefined {
  let year = Number(yearText);
  if (yearText.length === 2) year += year < CENTURY_PIVOT ? 2000 : 1900;
  if (yearText.length === 1 || year === 0) return undefined;
  // Unlike `Date.UTC`, this leaves the years 1 to 99 alone. A day past its month's end moves into another month.
  const moment = new Date(0);
  moment.setUTCFullYear(year, month - 1, date);
  return moment.getUTCMonth() === month - 1 ? moment.getTime() / DAY_MS : undefined;
}

type Calendar = Omit<WrittenDate, 'hasTime'>;

function inEveryOrder(year: string, month: number, date: string): Calendar {
  const day = dayOf(year, month, Number(date));
  return { dmy: day, mdy: day, ymd: day, hasShortYear: year.length === 2 };
}

function parseNumeric([text, first, separator, middle, last]: RegExpExecArray): Calendar | undefined {
  if (first.length === 4) return last.length === 4 ? undefined : inEveryOrder(first, Number(middle), last);
  if (last.length === 1) return undefined;
  const hasShortYear = last.length === 2;
  const isUsualYear = /^(?:18|19|20|21)\d\d$/.test(last);
  const shape = hasShortYear && /^\d\d.\d\d.\d\d$/.test(text) ? 'padded' : 'loose';
  return {
    dmy: dayOf(last, Number(middle), Number(first)),
    mdy: dayOf(last, Number(first), Number(middle)),
    ymd: hasShortYear ? dayOf(first, Number(middle), Number(last)) : undefined,
    hasShortYear,
    likeCode: separator === '/' || isUsualYear ? undefined : shape,
  };
}

function parseNamed(text: string): Calendar | undefined {
  const between = NAME_BETWEEN.exec(text);
  const leading = between ? null : NAME_FIRST.exec(text);
  const index = MONTHS.get(between?.[2] ?? leading?.[1] ?? '');
  if (index === undefined) return undefined;
  const month = index + 1;
  if (leading) return inEveryOrder(leading[3], month, leading[2]);
  const [, first, , last] = between as RegExpExecArray;
  if (first.length === 4) return last.length === 4 ? undefined : inEveryOrder(first, month, last);
  if (last.length === 1) return undefined;
  const date = inEveryOrder(last, month, first);
  // 25-Mar-24 may start with its year.
  return first.length === 2 && last.length === 2 ? { ...date, ymd: dayOf(first, month, Number(last)) } : date;
}

function parseCalendar(text: string): Calendar | undefined {
  const numeric = NUMERIC.exec(text);
  if (numeric) return parseNumeric(numeric);
  const asian = EAST_ASIAN.exec(text);
  if (asian) return inEveryOrder(asian[1], Number(asian[2]), asian[3]);
  return parseNamed(text.replace(ORDINAL, '').replace(FILLERS, ''));
}

/** A reading that falls on another day of the week is no reading. */
function parseAfterWeekday(text: string): Calendar | undefined {
  const [, name = '', rest = ''] = WEEKDAY.exec(text) ?? [];
  const weekday = WEEKDAYS.get(name);
  const date = weekday === undefined ? undefined : parseCalendar(rest.replace(FILLERS, ''));
  if (weekday === undefined || !date) return undefined;
  const [dmy, mdy, ymd] = [date.dmy, date.mdy, date.ymd].map((day) =>
    day !== undefined && (day - weekday) % 7 === 0 ? day : undefined,
  );
  return { dmy, mdy, ymd, hasShortYear: date.hasShortYear };
}

function isMidnight([, hour, rest, half]: RegExpExecArray): boolean {
  return !/[1-9]/.test(rest) && half !== 'p' && Number(hour) % (half ? 12 : 100) === 0;
}

/** Undefined if the text has not the shape of a date. A zone is passed over: the day is the one that is written. */
export function parseDate(cell: string): WrittenDate | undefined {
  if (cell.length > MAX_LENGTH || !/\d\d/.test(cell)) return undefined;
  const text = cell.normalize('NFKD').replace(/\p{M}/gu, '').replace(/[‐–]/g, '-').replace(/\s+/g, ' ');
  const folded = text.trim().toLowerCase();
  const time = TIME.exec(folded);
  const rest = folded.slice(0, time?.index);
  const date = parseCalendar(rest) ?? parseAfterWeekday(rest);
  if (!date) return undefined;
  return { ...date, hasTime: !!time && !isMidnight(time), likeCode: time ? undefined : date.likeCode };
}

/** The shortest spelling of a moment in ISO 8601: no zeros at the end of its seconds, and at midnight only the date. */
export function momentText(iso: string, zone = ''): string {
  const [date, time = ''] = iso.replace(/Z$/, '').split('T');
  if (!/[1-9]/.test(time)) return date || '00:00:00';
  return `${date} ${time.replace(/\.0*$|(?<=\.\d*)0+$/, '')}${zone}`.trimStart();
}
