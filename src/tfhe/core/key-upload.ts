/** Expands a server key from its seed and puts it on a device, a few megabytes at a time. */
import type { Backend } from '../../device/backend.ts';
import type { Arena } from '../../device/memory.ts';
import { WORD } from '../../kernel/builder.ts';
import { bytesOf } from '../../support/arrays.ts';
import type { KernelSet } from './kernel-set.ts';
import { encodeLayout, GGSW_BYTES } from './kernels/key-transform.ts';
import { COARSE_SHIFT, smallWords } from './kernels/layout.ts';
import {
  bootstrapMask,
  type EvaluationKeys,
  keySwitchMask,
  keySwitchRows,
  WIDE_POLYNOMIAL_WORDS,
} from './keys.ts';
import { DEGREE, ggswCount } from './parameters.ts';
import { radix2Twiddles } from './roots.ts';
import type { Rotator } from './rotation/rotator.ts';

const PIECE_ROWS = 512;
const PIECE_GGSWS = 64;

export interface Destination {
  readonly backend: Backend;
  readonly arena: Arena;
  readonly kernels: KernelSet;
}

/** Returns the key's address. */
export async function uploadKeySwitchKey(
  { backend, arena, kernels }: Destination,
  keys: EvaluationKeys,
): Promise<number> {
  const { parameters } = keys;
  const rowWords = smallWords(parameters);
  const bytes = keySwitchRows(parameters) * rowWords * WORD;
  const key = await arena.allocate(bytes);
  const rows = await arena.allocate(bytes);
  for (let first = 0; first < keySwitchRows(parameters); first += PIECE_ROWS) {
    const piece = new Uint32Array(PIECE_ROWS * rowWords);
    for (let row = 0; row < PIECE_ROWS; row++) {
      piece.set(keySwitchMask(keys.seed, parameters, first + row), row * rowWords);
      piece[row * rowWords + parameters.smallDimension] = keys.keySwitchBodies[first + row];
    }
    await backend.submit([{ kind: 'write', to: rows + first * rowWords * WORD, data: bytesOf(piece) }]);
  }
  await backend.submit([kernels.keySwitcher.arrangeKey(key, rows, parameters)]);
  await arena.free(rows);
  return key;
}

/** Returns the address of the key, transformed and laid out for one rotator. */
export async function uploadBootstrapKey(
  { backend, arena, kernels }: Destination,
  keys: EvaluationKeys,
  { keyKind, keyLayout }: Rotator,
): Promise<number> {
  const total = ggswCount(keys.parameters, keyKind);
  const bodies = keys.bootstrapBodies[keys.parameters.keyKinds.indexOf(keyKind)];
  const key = await arena.allocate(total * GGSW_BYTES);
  const temporary = {
    polynomials: await arena.allocate(PIECE_GGSWS * 4 * WIDE_POLYNOMIAL_WORDS * WORD),
    twiddles: await arena.upload(radix2Twiddles()),
    layout: await arena.upload(encodeLayout(keyLayout)),
  };
  for (let first = 0; first < total; first += PIECE_GGSWS) {
    const rows = 2 * Math.min(PIECE_GGSWS, total - first);
    const piece = new Uint32Array(2 * rows * WIDE_POLYNOMIAL_WORDS);
    for (let offset = 0, row = 2 * first; offset < rows; offset++, row++) {
      const body = bodies.subarray(row * WIDE_POLYNOMIAL_WORDS, (row + 1) * WIDE_POLYNOMIAL_WORDS);
      piece.set(bootstrapMask(keys.seed, keyKind, row), 2 * offset * WIDE_POLYNOMIAL_WORDS);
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
 * A bare table has most of its weight at the lowest frequency, and so has a binary secret. The first step's
 * transform error there would depend on the table, and could match that of all the other steps together.
 */
export function blankAccumulator({ seed, bootstrapBodies }: EvaluationKeys): Uint32Array {
  const polynomials = [bootstrapMask(seed, 'classic', 1), bootstrapBodies[0].subarray(WIDE_POLYNOMIAL_WORDS)];
  return new Uint32Array(2 * DEGREE).map((_, index) => {
    const upper = polynomials[Math.floor(index / DEGREE)][2 * (index % DEGREE) + 1];
    return Math.round(upper / 2 ** COARSE_SHIFT) * 2 ** COARSE_SHIFT;
  });
}
