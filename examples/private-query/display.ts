/** What the client prints. */
import type { Progress } from 'cipherloom/tfhe';

export const seconds = (milliseconds: number): string => `${(milliseconds / 1000).toFixed(2)} s`;

export function size(...parts: Uint8Array[]): string {
  const bytes = parts.reduce((total, part) => total + part.length, 0);
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function say(who: 'client' | 'server', text: string): void {
  console.log(`${who}  ${text}`);
}

/** An integer number of 10^-places, written out. */
export function decimal(units: bigint, places: number): string {
  const digits = (units < 0n ? -units : units).toString().padStart(places + 1, '0');
  const whole = digits.slice(0, digits.length - places);
  return `${units < 0n ? '-' : ''}${whole}${places > 0 ? `.${digits.slice(-places)}` : ''}`;
}

/** One line that is rewritten on a terminal, and a line for each tenth anywhere else. */
export function progressPrinter(): (progress: Progress) => void {
  const start = performance.now();
  let tenths = 0;
  return ({ done, total, fraction }) => {
    const left =
      fraction > 0
        ? `, about ${Math.ceil(((performance.now() - start) * (1 / fraction - 1)) / 1000)} s left`
        : '';
    const line = `server  ${Math.floor(100 * fraction)}%: ${done} of ${total} bootstraps${left}`;
    if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${fraction < 1 ? line : ''}`);
    else if (fraction < 1 && Math.floor(10 * fraction) > tenths) console.error(line);
    tenths = Math.floor(10 * fraction);
  };
}
