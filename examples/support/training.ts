/**
 * Gradient descent for logistic regression, as one circuit and in the clear.
 *
 * The table goes in as its diagonals: element i of diagonal k is feature (i + k) % width of row i. The weights repeat
 * along a vector as long as the table, so products with the table and with its transpose need only rotations.
 */
import { type Circuit, circuit, type Value, type VectorType, vector } from 'cipherloom/ckks';

export const STEPS = 30;
export const TOLERANCE = 0.01;

/** The error bound is for the worst table, on which each step magnifies errors by 1 + rate * width / 4. */
export const RATE = 0.1;

/** No row's score is taken to pass this. `decrypt` refuses the weights if one clearly did. */
const MAX_SCORE = 12;

/** Rotations by 0 to width - 1 are split into baby steps, below this, and giant steps, which are its multiples. */
const BABY_STEPS = 8;

/** Rows of features in [-1, 1], and labels of 0 or 1. The numbers of rows and of features are powers of two. */
export interface Table {
  readonly features: readonly (readonly number[])[];
  readonly labels: readonly number[];
}

type Input = [name: string, type: VectorType<'real'>, values: readonly number[]];

const range = (length: number): number[] => Array.from({ length }, (_, index) => index);
const total = (terms: Value[]): Value => terms.reduce((sum, term) => sum.add(term));

/**
 * From rows that end with their labels. Each feature is measured in deviations from its mean, up to one. A constant feature
 * gives the intercept, and zeros fill the width.
 */
export function tableOf(rows: readonly (readonly number[])[]): Table {
  const scalers = rows[0].slice(0, -1).map((_, feature) => {
    const mean = rows.reduce((sum, row) => sum + row[feature], 0) / rows.length;
    const deviation = Math.sqrt(rows.reduce((sum, row) => sum + (row[feature] - mean) ** 2, 0) / rows.length);
    return (value: number): number => Math.max(-1, Math.min(1, (value - mean) / (deviation || 1)));
  });
  const width = 2 ** Math.ceil(Math.log2(scalers.length + 1));
  return {
    features: rows.map((row) => [
      1,
      ...range(width - 1).map((feature) => scalers[feature]?.(row[feature]) ?? 0),
    ]),
    labels: rows.map((row) => row[row.length - 1]),
  };
}

/** The first rows, as many as the largest power of two allows. */
export function trainingRows({ features, labels }: Table): Table {
  const [rows, width] = [2 ** Math.floor(Math.log2(labels.length)), features[0].length];
  if (rows < width) throw new Error(`A table with so many features needs ${width} rows or more.`);
  return { features: features.slice(0, rows), labels: labels.slice(0, rows) };
}

export function inputsOf({ features, labels }: Table): Input[] {
  const width = features[0].length;
  const diagonal = vector(labels.length, { range: [-1, 1] });
  return [
    ['labels', vector(labels.length, { range: [0, 1] }), labels],
    ...range(width).map(
      (k): Input => [`diagonal${k}`, diagonal, features.map((row, i) => row[(i + k) % width])],
    ),
  ];
}

/** It depends only on the table's size. The first `width` elements of its output are the weights. */
export function trainingCircuit(table: Table, rate = RATE): Circuit {
  const [rows, width] = [table.labels.length, table.features[0].length];
  const babies = range(Math.min(width, BABY_STEPS));
  const giants = range(width / babies.length).map((index) => index * babies.length);
  /** The sum over k of factor(k) times the vector, rotated by k to the left or to the right. */
  const product = (factors: readonly Value[], value: Value, direction: 1 | -1): Value =>
    total(
      giants.map((giant) =>
        total(babies.map((baby) => factors[giant + baby].mul(value.rotate(direction * baby)))).rotate(
          direction * giant,
        ),
      ),
    );
  const train = (inputs: Record<string, Value>): { weights: Value } => {
    const diagonals = range(width).map((k) => inputs[`diagonal${k}`]);
    const forward = diagonals.map((diagonal, k) => diagonal.rotate((k % babies.length) - k));
    const backward = diagonals.map((diagonal, k) => diagonal.rotate(-(k % babies.length)));
    const gradientOf = (misses: Value): Value => {
      let sum = product(backward, misses, -1);
      for (let shift = width; shift < rows; shift *= 2) sum = sum.add(sum.rotate(shift));
      return sum;
    };
    // The weights are rate / rows times this sum. Weights of zero give every row a chance of one half.
    let sum = gradientOf(inputs.labels.sub(0.5));
    for (let step = 1; step < STEPS; step++) {
      const scores = product(forward, sum, 1).mul(rate / rows);
      sum = sum.add(gradientOf(inputs.labels.sub(scores.assume([-MAX_SCORE, MAX_SCORE]).sigmoid())));
    }
    return { weights: sum.mul(rate / rows) };
  };
  return circuit(Object.fromEntries(inputsOf(table).map(([name, type]) => [name, type])), train, {
    tolerance: TOLERANCE,
  });
}

export const scoreOf = (weights: ArrayLike<number>, row: readonly number[]): number =>
  row.reduce((score, value, feature) => score + value * weights[feature], 0);

export function trainInTheClear({ features, labels }: Table, rate = RATE): number[] {
  let weights = features[0].map(() => 0);
  for (let step = 0; step < STEPS; step++) {
    const misses = features.map((row, i) => labels[i] - 1 / (1 + Math.exp(-scoreOf(weights, row))));
    weights = weights.map((weight, feature) =>
      features.reduce((sum, row, i) => sum + (rate / labels.length) * misses[i] * row[feature], weight),
    );
  }
  return weights;
}
