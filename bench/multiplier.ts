/** A Boolean circuit to measure and test with. */
import { times } from '#internal/support/arrays';

export function toBits(value: bigint, width: number): boolean[] {
  return times(width, (bit) => ((value >> BigInt(bit)) & 1n) === 1n);
}

/** The lower half of a product, in Bristol Fashion: rows of partial products, added with one AND a bit. */
export function multiplierText(width: number): string {
  const lines: string[] = [];
  const gate = (name: string, ...inputs: number[]): number => {
    const wire = 2 * width + lines.length;
    lines.push(`${inputs.length} 1 ${inputs.join(' ')} ${wire} ${name}`);
    return wire;
  };
  const sums = times(width, (place) => gate('AND', place, width));
  for (let row = 1; row < width; row++) {
    let carry: number | undefined;
    for (let place = row; place < width; place++) {
      const [a, b] = [sums[place], gate('AND', place - row, width + row)];
      const left = carry === undefined ? a : gate('XOR', a, carry);
      sums[place] = gate('XOR', left, b);
      if (place === width - 1) break;
      carry =
        carry === undefined
          ? gate('AND', a, b)
          : gate('XOR', gate('AND', left, gate('XOR', b, carry)), carry);
    }
  }
  for (const wire of sums) gate('EQW', wire);
  return [
    `${lines.length} ${2 * width + lines.length}`,
    `2 ${width} ${width}`,
    `1 ${width}`,
    '',
    ...lines,
  ].join('\n');
}
