/**
 * Slots and the automorphisms that move them. The slots are two rows of degree / 2. Column c of the first row is a
 * polynomial's value at the root's power 5^c, and of the second at the power -5^c. CKKS uses the first row, of which
 * the second is the conjugate. An automorphism is named by its Galois index: the slot whose value it brings to slot 0.
 */
import { reverseBits } from '../../support/arrays.ts';
import { powerMod } from '../../support/modular.ts';

export type Form = 'coefficients' | 'evaluations';

/** The Galois element: the k of X -> X^k, which is also the power of the root at that slot. */
function galoisElementOf(galoisIndex: number, degree: number): number {
  const power = Number(powerMod(5n, BigInt(galoisIndex % (degree / 2)), BigInt(2 * degree)));
  return galoisIndex < degree / 2 ? power : 2 * degree - power;
}

/** The slot whose value the automorphism brings to `slot`. */
export function slotAfter(slot: number, galoisIndex: number, degree: number): number {
  const columns = degree / 2;
  return ((slot ^ galoisIndex) & columns) | ((slot + galoisIndex) & (columns - 1));
}

export function inverseGaloisIndex(galoisIndex: number, degree: number): number {
  const columns = degree / 2;
  return (galoisIndex & columns) | (-galoisIndex & (columns - 1));
}

/** For each slot, its place among a transform's results. Place i holds the value at the power 2 reverse(i) + 1. */
export function placesOfSlots(degree: number): Uint32Array {
  const bits = Math.log2(degree);
  const places = new Uint32Array(degree);
  for (let column = 0, power = 1; column < degree / 2; column++, power = (5 * power) % (2 * degree)) {
    places[column] = reverseBits(power >> 1, bits);
    places[column + degree / 2] = degree - 1 - places[column];
  }
  return places;
}

/** The order that the gather kernel takes. */
export function automorphismOrder(galoisIndex: number, degree: number, form: Form): Uint32Array {
  const order = new Uint32Array(degree);
  if (form === 'evaluations') {
    const places = placesOfSlots(degree);
    for (let slot = 0; slot < degree; slot++)
      order[places[slot]] = places[slotAfter(slot, galoisIndex, degree)];
    return order;
  }
  const power = galoisElementOf(galoisIndex, degree);
  for (let index = 0; index < degree; index++) {
    const target = Math.imul(index, power);
    order[target & (degree - 1)] = index + (target & degree);
  }
  return order;
}
