/** What the client prints. */
import type { Progress } from 'cipherloom/tfhe';
import { formatBytes } from '#internal/cli/terminal';

export const seconds = (milliseconds: number): string => `${(milliseconds / 1000).toFixed(2)} s`;

export function size(...parts: Uint8Array[]): string {
  return formatBytes(parts.reduce((total, part) => total + part.length, 0));
}

export function say(who: 'client' | 'server', text: string): void {
  console.log(`${who}  ${text}`);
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
