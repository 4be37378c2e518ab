/**
 * A key switch takes a block from the ring's secret to a smaller one. For a batch it is a matrix product modulo
 * 2^32: (ciphertexts x digits) times (digits x key columns).
 */
import { type Launch, type Pointer, shareAmongThreads, type U32, WORD } from '../../../kernel/builder.ts';
import type { Kernel } from '../../../kernel/ir.ts';
import { times } from '../../../support/arrays.ts';
import { smallWords } from '../kernels/layout.ts';
import {
  DEGREE,
  type KeySwitchShape,
  type Parameters,
  packingDimension,
  packingRing,
} from '../parameters.ts';

/** Device addresses. */
export interface KeySwitchBuffers {
  /** The input: a block a slot. */
  readonly sums: number;
  /** Room for `digitBytes` a ciphertext. */
  readonly digits: number;
  /** The output: `columnsOf` words a ciphertext. */
  readonly smalls: number;
  readonly key: number;
}

/** What a key switch makes of a block: `width` words, of which the first `dimension` are the mask. */
export interface SwitchOutput {
  readonly dimension: number;
  readonly width: number;
}

export function smallOutput({ smallDimension }: Parameters): SwitchOutput {
  return { dimension: smallDimension, width: smallDimension + 1 };
}

/** For compression the body is a whole polynomial. */
export function packingOutput(parameters: Parameters): SwitchOutput {
  const dimension = packingDimension(parameters);
  return { dimension, width: dimension + packingRing(parameters).degree };
}

/** The words that an output, or a row of the key, takes with its padding. */
export function columnsOf({ width }: SwitchOutput): number {
  return smallWords(width - 1);
}

export interface KeySwitcher {
  readonly kernels: readonly Kernel[];
  readonly digitBytes: number;
  /** Reorders the key, from rows of `columnsOf` words, into as many bytes at `to`. Absent if those rows will do. */
  arrangeKey?(to: number, rows: number, output: SwitchOutput): Launch;
  /** The buffers must have room for `count` rounded up to a multiple of this. */
  readonly countMultiple: number;
  launches(buffers: KeySwitchBuffers, count: number, output: SwitchOutput): Launch[];
}

/**
 * The digits of minus a word, as signed words in [-base / 2, base / 2], most significant first. They are taken from
 * its magnitude so that they average zero. Digits with a non-zero mean would sum the key's noise into a fixed bias.
 */
export function negatedDigits(word: U32, { baseLog, levels }: KeySwitchShape): U32[] {
  const half = 2 ** (baseLog - 1);
  const shifts = times(levels, (level) => 32 - baseLog * (level + 1));
  const sign = word.sar(31).or(1);
  // Half a step of the last level rounds; half a base in each lower level makes its digit signed.
  const bias = shifts.slice(1).reduce((sum, shift) => sum + half * 2 ** shift, 2 ** (shifts[levels - 1] - 1));
  const biased = word.mulAdd(sign, bias);
  const opposite = sign.neg();
  return shifts.map((shift, level) => {
    const digit = level === 0 ? biased.shr(shift) : biased.bits(shift, baseLog).sub(half);
    return digit.mul(opposite);
  });
}

/** Starts an output as (0, ..., 0, body), for the product to be added to. */
export function startSmall(small: Pointer, block: Pointer, dimension: U32, words: U32): void {
  const body = block.at(DEGREE, WORD).loadWord();
  shareAmongThreads(words, (index) => small.at(index, WORD).store(index.eq(dimension).select(body, 0)));
}
