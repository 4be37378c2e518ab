/**
 * BFV's slots. A polynomial modulo a plain modulus t is its transform, in the order of the slots. A ciphertext holds it
 * times Q / t, rounded (Kim, Polyakov and Zucca, 2021). All but the placing of slots happens on the device.
 */

import { placesOfSlots } from '../rlwe/algebra/galois.ts';
import { inverseMod, productOf, residueOf } from '../rlwe/algebra/residues.ts';
import type { Shape } from '../rlwe/circuit/semantics/operations.ts';
import type { Parameters } from '../rlwe/core/parameters.ts';
import type { ProgramBuilder } from '../rlwe/program/builder.ts';
import type { Polynomial } from '../rlwe/program/polynomial.ts';
import { type Decoder, fetcher, type Message } from '../rlwe/scheme.ts';
import { times } from '../support/arrays.ts';
import { remembered } from '../support/caches.ts';

const knownPlaces = new Map<number, Uint32Array>();

function placesFor(degree: number): Uint32Array {
  return remembered(knownPlaces, degree, () => placesOfSlots(degree));
}

/** The message's coefficients modulo its plain modulus. */
export function plaintextOf<Inputs>(
  program: ProgramBuilder<Inputs>,
  { degree, plainModuli }: Parameters,
  message: Message<Inputs>,
): Polynomial {
  const modulus = plainModuli[message.plainModulusIndex];
  const fetch = fetcher(message, ({ re }) => {
    const residues = new Uint32Array(re.length);
    for (let slot = 0; slot < residues.length; slot++) {
      const small = Number(re[slot]);
      residues[slot] = small >= 0 && small < modulus ? small : residueOf(re[slot] as bigint, modulus);
    }
    const places = placesFor(degree);
    const limb = new Uint32Array(degree);
    for (let slot = 0; slot < degree; slot++) limb[places[slot]] = residues[slot & (re.length - 1)];
    return [limb];
  });
  return program.inForm([program.load([modulus], fetch, 'evaluations')], 'coefficients')[0];
}

/** Whether the slots repeat with this period, and are zero past `count` in each. */
function isLaidOut(limb: Uint32Array, places: Uint32Array, period: number, count: number): boolean {
  for (let slot = count; slot < places.length; slot++) {
    const first = slot & (period - 1);
    if (limb[places[slot]] !== (first < count ? limb[places[first]] : 0)) return false;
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
    write(program, phase, plainModulusIndex) {
      program.store(program.rescale([phase], [plainModuli[plainModulusIndex]]), 'evaluations');
    },
    read(byPlainModulus, period, count) {
      const places = placesFor(degree);
      const limbs = byPlainModulus.map(([limb]) => limb);
      if (!limbs.every((limb) => isLaidOut(limb, places, period, count))) return undefined;
      const re = times(count, (slot) => {
        if (limbs.length === 1) return low + BigInt((limbs[0][places[slot]] + smallOffset) % plainModuli[0]);
        const sum = limbs.reduce(
          (total, limb, plainModulusIndex) => total + units[plainModulusIndex] * BigInt(limb[places[slot]]),
          0n,
        );
        return low + ((sum + offset) % whole);
      });
      return re.every((value) => value <= high) ? { length: count, re } : undefined;
    },
  };
}
