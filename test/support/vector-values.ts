/** Clear vectors for BFV and CKKS. The fuzzer's process uses these, so they do without the test runner. */
import { seededRandom } from './integers.ts';

export const range = (length, make = (index) => index) => Array.from({ length }, (_, index) => make(index));
export const total = (values) => values.reduce((sum, value) => sum + value);

/** Seeded values of an input's type. The ends of its range are among them. */
export function valuesOf(declared, seed = 1) {
  const random = seededRandom(seed);
  const type = declared.kind === 'plain' ? declared.type : declared;
  const [low, high] = type.range;
  const draw = () => {
    if (random.below(8) === 0) return random.pick(type.range);
    if (type.numbers === 'integer') return low + (random.bits(300) % (high - low + 1n));
    return low + ((high - low) * random.below(2 ** 30)) / 2 ** 30;
  };
  const part = () =>
    type.kind === 'matrix' ? range(type.rows, () => range(type.columns, draw)) : range(type.length, draw);
  return type.numbers === 'complex' ? { re: part(), im: part() } : part();
}

export function inputsOf(circuit, seed = 1) {
  return Object.fromEntries(
    Object.entries(circuit.inputs).map(([name, type], index) => [name, valuesOf(type, 100 * seed + index)]),
  );
}

/** The keys take turns. */
export async function encryptAll(keys, circuit, values) {
  const inputs = {};
  for (const [index, [name, type]] of Object.entries(circuit.inputs).entries()) {
    inputs[name] =
      type.kind === 'plain' ? values[name] : await keys[index % keys.length].encrypt(type, values[name]);
  }
  return inputs;
}

const flattened = (vector) => (vector.re ? [...vector.re, ...vector.im] : [...vector]);

/** The largest difference between two vectors' elements. */
export function distanceBetween(actual, expected) {
  const [got, wanted] = [actual, expected].map(flattened);
  if (got.length !== wanted.length) return Infinity;
  return got.reduce((most, value, index) => Math.max(most, Math.abs(Number(value - wanted[index]))), 0);
}
