/** Adding up, and grouping by, a number that each item has. */

export const sumOf = <T>(items: readonly T[], weightOf: (item: T) => number): number =>
  items.reduce((sum, item) => sum + weightOf(item), 0);

/** The items in order, in runs that weigh at most `most`. One that weighs more is a run by itself. */
export function packed<T>(items: readonly T[], weightOf: (item: T) => number, most: number): T[][] {
  const runs: T[][] = [];
  let weight = Infinity;
  for (const item of items) {
    if (weight + weightOf(item) > most) {
      runs.push([]);
      weight = 0;
    }
    runs[runs.length - 1].push(item);
    weight += weightOf(item);
  }
  return runs;
}
