/** The words that stand for a missing value, and for true and false. */
import type { Decimal } from './decimal.ts';

/** Among words, "none" and "-" may be answers, so fewer spellings count as missing there. */
const MISSING_TEXT = /^(|na|n\/a|#n\/a|nan|null)$/i;
const MISSING_NUMBER = /^(|na|n\/a|#n\/a|nan|null|none|[-–—.])$/i;
const BOOLEAN = /^(?:(true|yes)|false|no)$/i;

/** Spaces around text are part of it, while those around a number mean nothing. */
export const isMissingText = (text: string): boolean => MISSING_TEXT.test(text);
export const isMissingNumber = (text: string): boolean => MISSING_NUMBER.test(text.trim());

/** As the number 1 or 0. */
export function parseBoolean(text: string): Decimal | undefined {
  const match = BOOLEAN.exec(text.trim());
  return match ? { units: match[1] ? 1n : 0n, places: 0 } : undefined;
}
