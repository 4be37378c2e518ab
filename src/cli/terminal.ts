/** What commands print. Results go to standard output; progress and notes go to standard error. */

export interface PrintOptions {
  readonly json?: boolean;
  readonly quiet?: boolean;
}

const TERMINAL_INTERVAL_MILLISECONDS = 100;
const LOG_INTERVAL_MILLISECONDS = 2000;
const CLEAR_LINE = '\r\x1b[K';

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatBytes(bytes: number): string {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function formatDuration(milliseconds: number): string {
  const seconds = Math.ceil(milliseconds / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function clearProgress(): void {
  if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE);
}

export class Terminal {
  constructor(private readonly options: PrintOptions) {}

  /** Something that the user should know, and a program need not. */
  note(text: string): void {
    if (this.options.quiet) return;
    clearProgress();
    console.error(this.options.json ? JSON.stringify({ note: text }) : text);
  }

  result(facts: unknown, text: string): void {
    clearProgress();
    console.log(this.options.json ? JSON.stringify(facts, null, 2) : text.trimEnd());
  }

  /** One line that is rewritten on a terminal. Anywhere else, a line at most every two seconds and each percent. */
  progress(label: string): (fraction: number) => void {
    const { json, quiet } = this.options;
    const isLive = process.stderr.isTTY && !json;
    const interval = isLive ? TERMINAL_INTERVAL_MILLISECONDS : LOG_INTERVAL_MILLISECONDS;
    let last = { time: performance.now(), percent: -1 };
    // The pace is taken from the first report on, since what comes before it is mostly setting up.
    let first: { time: number; fraction: number } | undefined;
    return (fraction) => {
      const time = performance.now();
      const percent = Math.floor(100 * fraction);
      first ??= { time, fraction };
      if (quiet || fraction <= first.fraction || fraction >= 1) return;
      if (time - Math.max(first.time, last.time) < interval) return;
      if (!isLive && percent === last.percent) return;
      last = { time, percent };
      const left = ((time - first.time) * (1 - fraction)) / (fraction - first.fraction);
      const line = `${label}: ${percent}%, about ${formatDuration(left)} left`;
      if (isLive) process.stderr.write(`${CLEAR_LINE}${line}`);
      else console.error(json ? JSON.stringify({ fraction, secondsLeft: Math.ceil(left / 1000) }) : line);
    };
  }
}
