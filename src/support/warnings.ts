import { warn } from '#platform';

const given = new Set<string>();

/** Tells the user of something that works but should be changed. Each message is given once. */
export function warnOnce(message: string): void {
  if (given.has(message)) return;
  given.add(message);
  warn(message);
}
