/**
 * BFV's slots. A polynomial modulo a plain modulus t is its transform, in the order of the slots. A ciphertext holds it
 * times Q / t, rounded (Kim, Polyakov and Zucca, 2021). All but the placing of slots happens on the device.
 */

import { placesOfSlots } from '../rlwe/core/galois.ts';
import type { Parameters } from '../rlwe/core/parameters.ts';
import type { Polynomial, Polynomials } from '../rlwe/core/polynomials.ts';
import { inverseMod, productOf, residueOf } from '../rlwe/core/residues.ts';
import type { Shape } from '../rlwe/plan/operations.ts';
import { type Decoder, fetcher, type Message } from '../rlwe/plan/scheme.ts';
import { times } from '../support/arrays.ts';
import { remembered } from '../support/caches.ts';

const knownPlaces = new Map<number, Uint32Array>();

function placesFor(degree: number): Uint32Array {
  return remembered(knownPlaces, degree, () => placesOfSlots(degree));
}

/** The message's coefficients modulo its copy's plain modulus. */
export function plaintextOf<Inputs>(
  program: Polynomials<Inputs>,
  { degree, plainModuli }: Parameters,
  message: Message<Inputs>,
): Polynomial {
  const modulus = plainModuli[message.copy];
  const fetch = fetcher(message, ({ re }) => {
    const residues = new Uint32Array(message.period);
    for (let slot = 0; slot < residues.length; slot++) {
      const small = Number(re[slot]);
      residues[slot] = small >= 0 && small < modulus ? small : residueOf(re[slot] as bigint, modulus);
    }
    const places = placesFor(degree);
    const row = new Uint32Array(degree);
    for (let slot = 0; slot < degree; slot++) row[places[slot]] = residues[slot & (message.period - 1)];
    return [row];
  });
  return program.inForm([program.load([modulus], fetch, 'evaluations')], 'coefficients')[0];
}

export function encode<Inputs>(
  program: Polynomials<Inputs>,
  parameters: Parameters,
  message: Message<Inputs>,
): Polynomial {
  return program.rescale([plaintextOf(program, parameters, message)], parameters.levels[message.level])[0];
}

/** Whether the slots repeat with this period, and are zero past `count` in each. */
function isLaidOut(row: Uint32Array, places: Uint32Array, period: number, count: number): boolean {
  for (let slot = count; slot < places.length; slot++) {
    const first = slot & (period - 1);
    if (row[places[slot]] !== (first < count ? row[places[first]] : 0)) return false;
  }
  return true;
}

/** Of all the numbers with the same residues, it gives the one that lies in the vector's range. */
export function createDecoder({ degree, plainModuli }: Parameters, { range }: Shape): Decoder {
  const [low, high] = range as [bigint, bigint];
  const whole = productOf(plainModuli);
  const units = plainModuli.map((modulus) => {
    const others = whole / BigInt(modulus);
    return others * BigInt(inverseMod(residueOf(others, modulus), modulus));
  });
  const offset = whole - (low % whole);
  const smallOffset = Number(offset);
  return {
    key: '',
    write(program, phase, copy) {
      const [slots] = program.inForm(program.rescale([phase], [plainModuli[copy]]), 'evaluations');
      program.writer.store(slots.rows);
    },
    read(copies, period, count) {
      const places = placesFor(degree);
      const rows = copies.map(([row]) => row);
      if (!rows.every((row) => isLaidOut(row, places, period, count))) return undefined;
      const re = times(count, (slot) => {
        if (rows.length === 1) return low + BigInt((rows[0][places[slot]] + smallOffset) % plainModuli[0]);
        const sum = rows.reduce((total, row, copy) => total + units[copy] * BigInt(row[places[slot]]), 0n);
        return low + ((sum + offset) % whole);
      });
      return re.every((value) => value <= high) ? { length: count, re } : undefined;
    },
  };
}
