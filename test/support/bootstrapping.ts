/** Circuits that spend levels and change no value, data that lines errors up, and a digest of a bootstrap's keys. */
import { createHash } from 'node:crypto';
import * as ckks from 'cipherloom/ckks';
import { range } from './vector-values.ts';

export const repeated = (count, value, step) => range(count).reduce((last) => step(last), value);

/** Each input comes out under its own name, so many levels lower. */
export const spending = (types, levels, tolerance = 1e-3) =>
  ckks.circuit(
    types,
    (inputs) =>
      Object.fromEntries(
        Object.entries(inputs).map(([name, x]) => [name, repeated(levels, x, (y) => y.mul(0.5).mul(2))]),
      ),
    { tolerance },
  );

const reversed = (index, length) =>
  Number.parseInt([...(index + length).toString(2).slice(1)].reverse().join('') || '0', 2);

/** Each gives an element in [-1, 1]. A bootstrap moves slot j to the coefficient whose index is j reversed. */
export const HOSTILE = {
  'all at the top': () => 1,
  'all at the bottom': () => -1,
  zeros: () => 0,
  'one-hot': (index) => Number(index === 5),
  'alternating ends': (index) => (index % 2 ? 1 : -1),
  'tiny beside huge': (index) => (index % 7 === 0 ? 1 : 1e-9),
  'a square wave in the coefficients': (index, length) =>
    Math.sign(Math.cos((Math.PI * 5 * reversed(index, length)) / length)),
  'the peaks of the error of the sines': (index) => Math.cos((Math.PI * index) / 5),
};

/** A value of this type, from a pattern that is stretched over its range. */
export function filled({ length, numbers, range: [low, high] }, pattern) {
  const part = () => range(length, (index) => low + ((high - low) * (1 + pattern(index, length))) / 2);
  return numbers === 'complex' ? { re: part(), im: part() } : part();
}

/** Of all in a list of keys that a stored server key's layout and meaning depend on. */
export function digestOfKeys(specs) {
  const list = specs.map(({ kind, galoisIndex, gain, gadget }) => [
    kind,
    galoisIndex,
    gain,
    gadget.primes,
    gadget.specialPrimes,
    gadget.digitSize,
  ]);
  return createHash('sha256').update(JSON.stringify(list)).digest('hex').slice(0, 16);
}
