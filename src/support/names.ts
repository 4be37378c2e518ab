/** The names of users' tables and columns. */

/** Case, spaces, dashes and underscores need not match. */
export function normalised(name: string): string {
  return name
    .normalize()
    .trim()
    .toLowerCase()
    .replace(/[\s_-]+/g, ' ');
}

/** A name, made short and safe to print. Cells are secret, and go into no message. */
export function shown(text: string, length = 40): string {
  const printable = text.replace(/\p{Cc}/gu, ' ');
  return printable.length > length ? `${printable.slice(0, length)}…` : printable;
}
