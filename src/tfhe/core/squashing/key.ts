/** The squashing key: a GGSW on the 128-bit torus for each bit of the small secret. */
import { expandSeed, PURPOSE } from '../../../random/seed.ts';
import type { Task } from '../../../support/tasks.ts';
import type { SeededKey } from '../masks.ts';
import { DEGREE, SQUASHING } from '../parameters.ts';
import { RingEncryptor, unitPolynomial } from '../ring-encryptor.ts';

const { polynomials, levels, baseLog, words } = SQUASHING;

/** A ciphertext's mask polynomials and its body. */
export const COLUMNS = polynomials + 1;
/** A GGSW has a row for each level of each column. */
export const ROWS = COLUMNS * levels;
export const POLYNOMIAL_WORDS = DEGREE * words;

export function squashingMask({ seed }: SeededKey, row: number): Uint32Array {
  return expandSeed(seed, PURPOSE.squashingKey, row, polynomials * POLYNOMIAL_WORDS);
}

/** A mask column's rows encrypt the bit times minus that polynomial of the secret; the body's rows, the bit. */
export function* generateSquashingBodies(
  key: SeededKey,
  small: Uint8Array,
  secret: Uint8Array,
): Task<Uint32Array> {
  const bodies = new Uint32Array(small.length * ROWS * POLYNOMIAL_WORDS);
  const encryptor = new RingEncryptor(secret, words, SQUASHING.noiseLog);
  const one = unitPolynomial();
  for (let row = 0; row < small.length * ROWS; row++) {
    const bit = small[Math.floor(row / ROWS)];
    const column = Math.floor(row / levels) % COLUMNS;
    const shift = 32 * words - baseLog * ((row % levels) + 1);
    const message =
      column < polynomials
        ? { values: secret.subarray(column * DEGREE), factor: -bit, shift }
        : { values: one, factor: bit, shift };
    encryptor.encrypt(squashingMask(key, row), message, bodies.subarray(row * POLYNOMIAL_WORDS));
    yield;
  }
  encryptor.wipe();
  return bodies;
}
