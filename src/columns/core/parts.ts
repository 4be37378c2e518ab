/**
 * A column is a list of parts, each with at most as many rows as the ring has coefficients.
 *
 * Row order is the coefficients' order with the bits of each place reversed. A part's rows are rounded up to a power of
 * two, and in row order a ciphertext is cut into lanes of that length, one for each block. So a lane's coefficients lie
 * evenly spaced, which lets a few key switches part it from the others. Only the body's coefficients that hold a row are
 * kept: without its own, no other coefficient can be decrypted.
 */
import { SEED_BYTES } from '../../random/seed.ts';
import type { Limbs } from '../../rlwe/program/polynomial.ts';
import { reverseBits, times } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';

/** The rows of each block, one block after another, and a mask's coefficients or the seed that stands for them. */
export interface Stored<Mask> {
  readonly body: Uint32Array;
  readonly mask: Mask;
}

interface Size {
  readonly rows: number;
  readonly blocks: number;
}

export type HostPart = Size &
  (
    | { readonly form: 'seeded'; readonly ciphertexts: readonly Stored<Uint8Array>[] }
    | { readonly form: 'expanded'; readonly ciphertexts: readonly Stored<Uint32Array>[] }
  );

export type Part =
  | HostPart
  /** On a device: for each ciphertext, its whole body in row order and then its mask. */
  | (Size & { readonly form: 'resident'; readonly address: number })
  /** Between two passes of one call: whole ciphertexts as evaluations. */
  | (Size & { readonly form: 'fine'; readonly ciphertexts: readonly Limbs[] });

export const capacityOf = (rows: number): number => 2 ** Math.ceil(Math.log2(rows));

export const lanesOf = (degree: number, rows: number): number => degree / capacityOf(rows);

/** How many blocks each of a part's ciphertexts holds. */
export function blocksByCiphertext(degree: number, { rows, blocks }: Size): number[] {
  const lanes = lanesOf(degree, rows);
  return times(Math.ceil(blocks / lanes), (index) => Math.min(lanes, blocks - index * lanes));
}

/** As it is stored. */
export function partBytes(degree: number, rows: number, blocks: number, isSeeded: boolean): number {
  return 4 * rows * blocks + Math.ceil(blocks / lanesOf(degree, rows)) * (isSeeded ? SEED_BYTES : 4 * degree);
}

/** The rows of the parts that a new column has. */
export const partLengthsOf = (degree: number, rows: number): number[] =>
  times(Math.ceil(rows / degree), (index) => Math.min(degree, rows - index * degree));

const orders = new Map<number, Uint32Array>();

/** The gather that turns row order into the coefficients' order, and back. */
export const rowOrder = (degree: number): Uint32Array =>
  remembered(orders, degree, () =>
    new Uint32Array(degree).map((_, place) => reverseBits(place, Math.log2(degree))),
  );

/** A whole limb in row order, from the rows of its blocks. */
export function inLanes(body: Uint32Array, rows: number, degree: number): Uint32Array {
  if (body.length === degree) return body;
  const [limb, capacity] = [new Uint32Array(degree), capacityOf(rows)];
  for (let lane = 0; lane * rows < body.length; lane++)
    limb.set(body.subarray(lane * rows, (lane + 1) * rows), lane * capacity);
  return limb;
}

/** The inverse: it drops every coefficient that holds no row. */
export function usedRows(limb: Uint32Array, { rows, blocks }: Size): Uint32Array {
  if (rows * blocks === limb.length) return limb;
  const [body, capacity] = [new Uint32Array(rows * blocks), capacityOf(rows)];
  for (let lane = 0; lane < blocks; lane++)
    body.set(limb.subarray(lane * capacity, lane * capacity + rows), lane * rows);
  return body;
}

/** From the body and the mask of each ciphertext, as a device has them. */
export function expandedPart(size: Size, halves: Limbs): HostPart {
  const ciphertexts = blocksByCiphertext(halves[0].length, size).map((blocks, index) => {
    const [body, mask] = [usedRows(halves[2 * index], { ...size, blocks }), halves[2 * index + 1]];
    // A view would keep alive the whole body that it came with, unused rows and all.
    return { body, mask: body.length < mask.length ? mask.slice() : mask };
  });
  return { rows: size.rows, blocks: size.blocks, form: 'expanded', ciphertexts };
}
