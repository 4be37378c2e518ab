/** Finds tables and columns by name, as people spell them. */
import { closest, distance } from 'fastest-levenshtein';
import { normalised, shown } from '../support/names.ts';

export const quoted = (name: string): string => `'${shown(name, 100)}'`;

/** The places of the names that are spelt just so or, if none is, nearly so. */
export function matchesOf(names: readonly string[], name: string): number[] {
  const placesOf = (test: (other: string) => boolean): number[] =>
    names.flatMap((other, place) => (test(other) ? [place] : []));
  const exact = placesOf((other) => other === name);
  return exact.length > 0 ? exact : placesOf((other) => normalised(other) === normalised(name));
}

/** -1 if there is none. */
export const findName = (names: readonly string[], name: string): number => matchesOf(names, name)[0] ?? -1;

const LISTED = 12;

/** A sentence for one who asked for a name that is not among these. */
export function suggestion(names: readonly string[], name: string): string {
  const [wanted, known] = [normalised(name), names.map(normalised)];
  const whole = known.find((other) => wanted.length > 2 && other.includes(wanted));
  const nearest = whole ?? closest(wanted, known);
  if (whole || distance(wanted, nearest) <= Math.max(2, wanted.length / 2))
    return `Did you mean ${quoted(names[known.indexOf(nearest)])}?`;
  const first = names.toSorted((a, b) => distance(wanted, normalised(a)) - distance(wanted, normalised(b)));
  return `Choose from ${first.slice(0, LISTED).map(quoted).join(', ')}${names.length > LISTED ? ' and others' : ''}.`;
}

/** SQL's own rule for names. */
export const isSameName = (first: string, second: string): boolean =>
  first.toLowerCase() === second.toLowerCase();
