/** The words that stand for a missing value, and for true and false. */
import type { Decimal } from '../../support/decimal.ts';

/** Among words, "none" and "-" may be answers, so fewer spellings count as missing there. */
const MISSING_TEXT = /^(|na|n\/a|#n\/a|nan|null)$/i;
const MISSING_NUMBER = /^(|na|n\/a|#n\/a|nan|null|none|[-–—.])$/i;
const BOOLEAN = /^(?:(true|yes)|false|no)$/i;

/** Most cells are longer than any of those words or start with a digit, and need no search. */
function mayBeWord(text: string): boolean {
  const code = text.charCodeAt(0);
  return text.length <= 5 && !(code >= 48 && code <= 57);
}

/** Spaces around text are part of it, while those around a number mean nothing. */
export const isMissingText = (text: string): boolean => mayBeWord(text) && MISSING_TEXT.test(text);

export function isMissingNumber(text: string): boolean {
  const bare = text.trim();
  return mayBeWord(bare) && MISSING_NUMBER.test(bare);
}

/** As the number 1 or 0. */
export function parseBoolean(text: string): Decimal | undefined {
  const bare = text.trim();
  const match = mayBeWord(bare) && BOOLEAN.exec(bare);
  return match ? { units: match[1] ? 1n : 0n, places: 0 } : undefined;
}
