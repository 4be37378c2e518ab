/** Worst-case ranges. They are useless deep in a network, but near its input they may be narrower than the samples' margin. */
import type { Bounds } from '../engine.ts';
import type { Term } from '../network/network.ts';
import type { Curve, Stage, StageOperation } from './stages.ts';

/** What a function's values are within, whatever its operand. */
const IMAGES: Partial<Record<Curve['name'], readonly [low: number, high: number]>> = {
  step: [0, 1],
  sigmoid: [0, 1],
  tanh: [-1, 1],
  erf: [-1, 1],
  exp: [0, Infinity],
  softplus: [0, Infinity],
};

function ofAffine(terms: readonly Term[], bias: Float64Array, stages: readonly Stage[]): Bounds {
  const [low, high] = [bias.slice(), bias.slice()];
  for (const { from, matrix } of terms) {
    const { starts, columns, values } = matrix;
    const { low: least, high: most } = stages[from].proven;
    for (let row = 0; row < bias.length; row++) {
      for (let entry = starts[row]; entry < starts[row + 1]; entry++) {
        const a = values[entry] * least[columns[entry]];
        const b = values[entry] * most[columns[entry]];
        low[row] += Math.min(a, b);
        high[row] += Math.max(a, b);
      }
    }
  }
  return { low, high };
}

function ofProduct(a: Bounds, b: Bounds): Bounds {
  // Zero times an unbounded value is zero.
  const corners = (index: number): number[] =>
    [a.low[index], a.high[index]].flatMap((x) => [x * b.low[index] || 0, x * b.high[index] || 0]);
  return {
    low: a.low.map((_, index) => Math.max(a === b ? 0 : -Infinity, Math.min(...corners(index)))),
    high: a.low.map((_, index) => Math.max(...corners(index))),
  };
}

export function provenBounds(operation: StageOperation, stages: readonly Stage[]): Bounds {
  switch (operation.kind) {
    case 'input':
      return stages[0].proven;
    case 'affine':
      return ofAffine(operation.terms, operation.bias, stages);
    case 'product':
      return ofProduct(stages[operation.left].proven, stages[operation.right].proven);
    case 'function': {
      const { low, high } = stages[operation.from].proven;
      if (operation.activation.name === 'relu')
        return { low: low.map((x) => Math.max(x, 0)), high: high.map((x) => Math.max(x, 0)) };
      const [least, most] = IMAGES[operation.activation.name] ?? [-Infinity, Infinity];
      return { low: low.map(() => least), high: high.map(() => most) };
    }
  }
}
