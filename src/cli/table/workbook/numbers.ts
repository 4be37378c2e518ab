/** A workbook stores dates and times as numbers too, and only a cell's format tells them apart. */
import { getFormatInfo } from 'numfmt';
import { DAY_MS, momentText } from '../date.ts';

export interface NumberFormat {
  readonly kind: 'number' | 'percent' | 'date' | 'time';
  /** For a format such as 00000, which keeps the zeros in front of a postcode. */
  readonly digits?: number;
}

/** The formats that a file names only by number (ECMA-376, 18.8.30), with those of East Asia and Thailand. */
const BUILT_IN: readonly (readonly [NumberFormat['kind'], first: number, last: number])[] = [
  ['percent', 9, 10],
  ['time', 18, 21],
  ['date', 14, 22],
  ['time', 32, 33],
  ['date', 27, 36],
  ['time', 45, 47],
  ['date', 50, 58],
  ['percent', 67, 68],
  ['time', 75, 76],
  ['time', 78, 80],
  ['date', 71, 81],
];

/** Excel's own limit. */
const MAX_CODE_LENGTH = 255;
const SHOWN_DIGITS = 15;

export function formatOf(id: number, code: string | undefined): NumberFormat {
  if (code === undefined) {
    return { kind: BUILT_IN.find(([, first, last]) => id >= first && id <= last)?.[0] ?? 'number' };
  }
  if (code.length > MAX_CODE_LENGTH) return { kind: 'number' };
  if (/^00+$/.test(code)) return { kind: 'number', digits: code.length };
  const { type, isDate, isPercent } = getFormatInfo(code);
  if (isDate) return { kind: type === 'time' ? 'time' : 'date' };
  return { kind: isPercent ? 'percent' : 'number' };
}

/** The digits past those that a spreadsheet shows are the error of binary arithmetic, as in 0.1 + 0.2. */
export function numberText(value: number, { digits = 0 }: NumberFormat): string {
  const shortest = String(value);
  const text = shortest.length <= SHOWN_DIGITS ? shortest : String(Number(value.toPrecision(SHOWN_DIGITS)));
  return text.length < digits && /^\d+$/.test(text) ? text.padStart(digits, '0') : text;
}

/** The serial numbers of 1970-01-01. */
const EPOCH = { 1900: 25_569, 1904: 24_107 };
/** The 1900 system counts a 29 February 1900 that never was. */
const FALSE_LEAP_DAY = 60;
/** 10000-01-01, past which a spreadsheet shows no date. */
const END_OF_DATES = 2_958_466;

/** A time of day or a duration, whose hours may pass 24. */
function timeText(days: number): string {
  const span = Math.round(Math.abs(days) * DAY_MS);
  const hours = String(Math.floor(span / 3_600_000)).padStart(2, '0');
  return `${days < 0 ? '-' : ''}${hours}${new Date(span).toISOString().slice(13, 23).replace('.000', '')}`;
}

/** As ISO 8601, to the millisecond. Undefined if the format is a number's, or if no calendar reaches so far. */
export function serialText(
  serial: number,
  { kind }: NumberFormat,
  countsFrom1904: boolean,
): string | undefined {
  if ((kind !== 'date' && kind !== 'time') || Math.abs(serial) >= END_OF_DATES) return undefined;
  const day = Math.floor(serial);
  if (kind === 'time' || (day === 0 && !countsFrom1904)) return timeText(serial);
  if (day === FALSE_LEAP_DAY && !countsFrom1904) return '1900-02-29';
  const epoch = countsFrom1904 ? EPOCH[1904] : EPOCH[1900] - (day > 0 && day < FALSE_LEAP_DAY ? 1 : 0);
  return momentText(new Date(Math.round((serial - epoch) * DAY_MS)).toISOString());
}
