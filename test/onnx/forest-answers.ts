import { runReference } from './reference.ts';

/** onnxruntime's value of one output, for each input. */
export async function expected(bytes, inputs, output = 'y', input = 'x') {
  const feed = { shape: [inputs.length, inputs[0].length], data: inputs.flat() };
  const [all] = await runReference(bytes, { [input]: feed }, [output]);
  const width = all.length / inputs.length;
  return inputs.map((_, row) => all.slice(row * width, (row + 1) * width));
}

/** The largest difference between two lists of scores. */
export function distance(actual, wanted) {
  const [a, b] = [actual, wanted].map((rows) => rows.flatMap((row) => [...row]));
  return a.length === b.length
    ? a.reduce((most, value, at) => Math.max(most, Math.abs(value - b[at])), 0)
    : Number.NaN;
}
