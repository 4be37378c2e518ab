/** A function of two small numbers as f(x, y) = g(x) + h(y) + the sum of a few products u(x) v(y), all whole numbers. */

export interface Separation {
  /** g and h, as tables. */
  readonly sums: readonly [left: number[], right: number[]];
  readonly products: readonly (readonly [left: number[], right: number[]])[];
}

/**
 * By Gaussian elimination on `table[x][y]`. The products are zero in the row and the column of the anchor. Undefined if
 * there would be more than `most` of them, or fractions.
 */
export function separate(
  table: readonly (readonly number[])[],
  [anchorX, anchorY]: readonly [number, number],
  most: number,
): Separation | undefined {
  const sums: Separation['sums'] = [
    table.map((row) => row[anchorY] - table[anchorX][anchorY]),
    [...table[anchorX]],
  ];
  let rest = table.map((row, x) => row.map((entry, y) => entry - sums[0][x] - sums[1][y]));
  const products: [number[], number[]][] = [];
  for (;;) {
    const least = Math.min(...rest.flat().map((entry) => Math.abs(entry) || Infinity));
    if (least === Infinity) return { sums, products };
    const pivotRow = rest.find((row) => row.some((entry) => Math.abs(entry) === least)) as number[];
    const column = pivotRow.findIndex((entry) => Math.abs(entry) === least);
    const [left, right] = [rest.map((row) => row[column]), pivotRow.map((entry) => entry / pivotRow[column])];
    if (products.length === most || !right.every(Number.isInteger)) return undefined;
    products.push([left, right]);
    rest = rest.map((row, x) => row.map((entry, y) => entry - left[x] * right[y]));
  }
}
