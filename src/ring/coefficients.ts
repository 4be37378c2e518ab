/** Between whole coefficients and their residues, on the host. Residues are one row of `degree` for each modulus. */
import { CipherloomError, kindOf } from '../support/errors.ts';
import { isList, toIntegerIn } from '../support/integers.ts';
import { inverseModPrime } from '../support/modular.ts';
import type { Task } from '../support/tasks.ts';
import { productOf } from './rns.ts';

const PAUSE_EVERY = 256;

export function checkLength(list: unknown, length: number, what: string): ArrayLike<unknown> {
  if (isList(list) && list.length === length) return list;
  const given = isList(list) ? `has ${list.length}` : `is ${kindOf(list)}`;
  throw new CipherloomError('INVALID_ARGUMENT', `${what} must be an array of ${length}, but it ${given}.`);
}

export function* toResidues(coefficients: ArrayLike<unknown>, moduli: readonly bigint[]): Task<Uint32Array> {
  const degree = coefficients.length;
  const range = { bound: productOf(moduli), name: 'the product of the moduli' };
  const residues = new Uint32Array(moduli.length * degree);
  for (let index = 0; index < degree; index++) {
    const value = toIntegerIn(range, coefficients[index], () => `Coefficient ${index}`);
    for (const [row, modulus] of moduli.entries()) residues[row * degree + index] = Number(value % modulus);
    if (index % PAUSE_EVERY === 0) yield;
  }
  return residues;
}

/** By the Chinese remainder theorem. */
export function* toCoefficients(rows: readonly Uint32Array[], moduli: readonly bigint[]): Task<bigint[]> {
  const whole = productOf(moduli);
  const units = moduli.map((modulus) => (whole / modulus) * inverseModPrime(whole / modulus, modulus));
  const coefficients: bigint[] = [];
  for (let index = 0; index < rows[0].length; index++) {
    coefficients.push(units.reduce((sum, unit, row) => sum + unit * BigInt(rows[row][index]), 0n) % whole);
    if (index % PAUSE_EVERY === 0) yield;
  }
  return coefficients;
}
