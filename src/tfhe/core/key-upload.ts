/** Expands a server key from its seed and puts it on a device, a few megabytes at a time. */
import type { Backend } from '../../device/backend.ts';
import type { Arena } from '../../device/memory.ts';
import { WORD } from '../../kernel/builder.ts';
import { bytesOf } from '../../support/arrays.ts';
import type { KernelSet } from './kernel-set.ts';
import { encodeLayout, GGSW_BYTES } from './kernels/key-transform.ts';
import { COARSE_SHIFT } from './kernels/layout.ts';
import { columnsOf, type KeySwitcher, type SwitchOutput } from './key-switch/key-switcher.ts';
import type { EvaluationKeys } from './keys.ts';
import { bootstrapMask, type RotationKeyName, type SeededKey } from './masks.ts';
import { DEGREE, WIDE_POLYNOMIAL_WORDS } from './parameters.ts';
import { radix2Twiddles } from './roots.ts';
import type { Rotator } from './rotation/rotator.ts';

const PIECE_ROWS = 512;
const PIECE_GGSWS = 64;
const PIECE_BYTES = PIECE_GGSWS * 4 * WIDE_POLYNOMIAL_WORDS * WORD;

/** What uploading a bootstrap key takes beside the key itself: one piece, and tables of well under a megabyte. */
export const STAGING_BYTES = PIECE_BYTES + 2 ** 20;

/** Where a key goes. */
export interface Destination {
  readonly backend: Backend;
  readonly arena: Arena;
}

/** A key-switch key, row by row. */
export interface SwitchKey {
  readonly output: SwitchOutput;
  readonly rows: number;
  mask(row: number): Uint32Array;
  body(row: number): Uint32Array;
}

export interface BootstrapKey extends SeededKey {
  readonly name: RotationKeyName;
  readonly bodies: Uint32Array;
}

export function ggswsIn({ bodies }: BootstrapKey): number {
  return bodies.length / (2 * WIDE_POLYNOMIAL_WORDS);
}

/** Returns the key's address. */
export async function uploadSwitchKey(
  { backend, arena }: Destination,
  switcher: KeySwitcher,
  source: SwitchKey,
): Promise<number> {
  const rowWords = columnsOf(source.output);
  const bytes = source.rows * rowWords * WORD;
  const key = await arena.allocate(bytes);
  const rows = await arena.allocate(bytes);
  for (let first = 0; first < source.rows; first += PIECE_ROWS) {
    const piece = new Uint32Array(PIECE_ROWS * rowWords);
    for (let row = 0; row < PIECE_ROWS; row++) {
      piece.set(source.mask(first + row), row * rowWords);
      piece.set(source.body(first + row), row * rowWords + source.output.dimension);
    }
    await backend.submit([{ kind: 'write', to: rows + first * rowWords * WORD, data: bytesOf(piece) }]);
  }
  await backend.submit([switcher.arrangeKey(key, rows, source.output)]);
  await arena.free(rows);
  return key;
}

/** Returns the address of the key, transformed and laid out for one rotator. */
export async function uploadBootstrapKey(
  { backend, arena }: Destination,
  kernels: KernelSet,
  source: BootstrapKey,
  { keyLayout }: Rotator,
): Promise<number> {
  const { name, bodies } = source;
  const total = ggswsIn(source);
  const key = await arena.allocate(total * GGSW_BYTES);
  const temporary = {
    polynomials: await arena.allocate(PIECE_BYTES),
    twiddles: await arena.upload(radix2Twiddles()),
    layout: await arena.upload(encodeLayout(keyLayout)),
  };
  for (let first = 0; first < total; first += PIECE_GGSWS) {
    const rows = 2 * Math.min(PIECE_GGSWS, total - first);
    const piece = new Uint32Array(2 * rows * WIDE_POLYNOMIAL_WORDS);
    for (let offset = 0, row = 2 * first; offset < rows; offset++, row++) {
      const body = bodies.subarray(row * WIDE_POLYNOMIAL_WORDS, (row + 1) * WIDE_POLYNOMIAL_WORDS);
      piece.set(bootstrapMask(source, name, row), 2 * offset * WIDE_POLYNOMIAL_WORDS);
      piece.set(body, (2 * offset + 1) * WIDE_POLYNOMIAL_WORDS);
    }
    await backend.submit([
      { kind: 'write', to: temporary.polynomials, data: bytesOf(piece) },
      kernels.transformKey.launch(2 * rows, { ...temporary, spectra: key + first * GGSW_BYTES }),
    ]);
  }
  for (const address of Object.values(temporary)) await arena.free(address);
  return key;
}

/**
 * An encryption of zero for every accumulator to start from: row 1 of the first GGSW, rounded. Its message, at most
 * 2^-23, is less than the rounding.
 *
 * A table's spectrum is largest at the lowest frequency, and so is a binary secret's. If an accumulator started as
 * the bare table, the rounding error of the first step's transforms would meet the secret there. It would depend on the
 * table, and could be as large as the error of all the other steps together.
 */
export function zeroAccumulator(keys: EvaluationKeys): Uint32Array {
  const polynomials = [
    bootstrapMask(keys, 'classic', 1),
    keys.bootstrapBodies[0].subarray(WIDE_POLYNOMIAL_WORDS),
  ];
  return new Uint32Array(2 * DEGREE).map((_, index) => {
    const upper = polynomials[Math.floor(index / DEGREE)][2 * (index % DEGREE) + 1];
    return Math.round(upper / 2 ** COARSE_SHIFT) * 2 ** COARSE_SHIFT;
  });
}
