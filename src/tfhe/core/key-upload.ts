/** Expands a server key from its seed and puts it on a device, a few megabytes at a time. */
import type { Backend } from '../../device/backend.ts';
import type { Arena } from '../../device/memory.ts';
import { WORD } from '../../kernel/builder.ts';
import { bytesOf } from '../../support/arrays.ts';
import type { KernelSet } from './kernel-set.ts';
import { GGSW_BYTES } from './kernels/key-transform.ts';
import { COARSE_SHIFT } from './kernels/layout.ts';
import { columnsOf, type KeySwitcher, type SwitchOutput } from './key-switch/key-switcher.ts';
import type { EvaluationKeys } from './keys.ts';
import { bootstrapMask, type RotationKeyName, type SeededKey } from './masks.ts';
import { DEGREE, KEY_KINDS, WIDE_POLYNOMIAL_WORDS } from './parameters.ts';
import type { Rotator } from './rotation/rotator.ts';

const PIECE_ROWS = 512;
/** Whole steps, for every kind of key. */
const PIECE_GGSWS = 64;
const GGSW_WORDS = 4 * WIDE_POLYNOMIAL_WORDS;
const PIECE_BYTES = PIECE_GGSWS * GGSW_WORDS * WORD;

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

/** The GGSWs that a rotator takes. Each is four wide polynomials, in the order (row, column). */
export interface Ggsws {
  readonly count: number;
  /** Makes `count` of them, from `first` on. */
  expand(first: number, count: number): Uint32Array;
}

export function storedGgsws(key: BootstrapKey): Ggsws {
  return {
    count: key.bodies.length / (2 * WIDE_POLYNOMIAL_WORDS),
    expand(first, count) {
      const piece = new Uint32Array(count * GGSW_WORDS);
      for (let offset = 0, row = 2 * first; offset < 2 * count; offset++, row++) {
        const body = key.bodies.subarray(row * WIDE_POLYNOMIAL_WORDS, (row + 1) * WIDE_POLYNOMIAL_WORDS);
        piece.set(bootstrapMask(key, key.name, row), 2 * offset * WIDE_POLYNOMIAL_WORDS);
        piece.set(body, (2 * offset + 1) * WIDE_POLYNOMIAL_WORDS);
      }
      return piece;
    },
  };
}

/** Adds 64-bit integers, which are (lower, upper) pairs of words. */
function addWide(sums: Uint32Array, terms: Uint32Array): void {
  for (let index = 0; index < terms.length; index += 2) {
    const lower = sums[index] + terms[index];
    sums[index] = lower;
    sums[index + 1] += terms[index + 1] + Number(lower >= 2 ** 32);
  }
}

/** A classic key from a grouped one. A bit is the sum of the indicators of those values of its group that have it set. */
export function summedGgsws(grouped: Ggsws): Ggsws {
  const { groupBits, ggswsPerGroup } = KEY_KINDS.grouped;
  return {
    count: (grouped.count / ggswsPerGroup) * groupBits,
    expand(first, count) {
      const piece = new Uint32Array(count * GGSW_WORDS);
      for (let group = Math.floor(first / groupBits); group * groupBits < first + count; group++) {
        for (let pattern = 1; pattern < ggswsPerGroup; pattern++) {
          const terms = grouped.expand(group * ggswsPerGroup + pattern, 1);
          for (let bit = 0, offset = group * groupBits - first; bit < groupBits; bit++, offset++) {
            if ((pattern >> bit) & 1 && offset >= 0 && offset < count)
              addWide(piece.subarray(offset * GGSW_WORDS), terms);
          }
        }
      }
      return piece;
    },
  };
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
  const rows = switcher.arrangeKey ? await arena.allocate(bytes) : key;
  for (let first = 0; first < source.rows; first += PIECE_ROWS) {
    const piece = new Uint32Array(PIECE_ROWS * rowWords);
    for (let row = 0; row < PIECE_ROWS; row++) {
      piece.set(source.mask(first + row), row * rowWords);
      piece.set(source.body(first + row), row * rowWords + source.output.dimension);
    }
    await backend.submit([{ kind: 'write', to: rows + first * rowWords * WORD, data: bytesOf(piece) }]);
  }
  if (!switcher.arrangeKey) return key;
  await backend.submit([switcher.arrangeKey(key, rows, source.output)]);
  await arena.free(rows);
  return key;
}

/** Returns the address of the key, transformed and laid out for one rotator. On a device with shelves, it is on one. */
export async function uploadBootstrapKey(
  { backend, arena }: Destination,
  kernels: KernelSet,
  source: Ggsws,
  { keyTables }: Rotator,
): Promise<number> {
  const key = await arena.allocateAside(source.count * GGSW_BYTES);
  const { shelves } = backend;
  const { twiddles, layout } = keyTables();
  const temporary = {
    polynomials: await arena.allocate(PIECE_BYTES),
    twiddles: await arena.upload(twiddles),
    layout: await arena.upload(layout),
    ...(shelves && { spectra: await arena.allocate(PIECE_GGSWS * GGSW_BYTES) }),
  };
  for (let first = 0; first < source.count; first += PIECE_GGSWS) {
    const count = Math.min(PIECE_GGSWS, source.count - first);
    const place = key + first * GGSW_BYTES;
    const { spectra = place } = temporary;
    await backend.submit([
      { kind: 'write', to: temporary.polynomials, data: bytesOf(source.expand(first, count)) },
      kernels.transformKey.launch(4 * count, { ...temporary, spectra }),
      ...(shelves ? [shelves.copy(place, spectra, count * GGSW_BYTES)] : []),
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
    bootstrapMask(keys, keys.parameters.keyKinds[0], 1),
    keys.bootstrapBodies[0].subarray(WIDE_POLYNOMIAL_WORDS),
  ];
  return new Uint32Array(2 * DEGREE).map((_, index) => {
    const upper = polynomials[Math.floor(index / DEGREE)][2 * (index % DEGREE) + 1];
    return Math.round(upper / 2 ** COARSE_SHIFT) * 2 ** COARSE_SHIFT;
  });
}
