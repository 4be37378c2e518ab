/** A blind rotation multiplies an accumulator by X^(mask . secret), one external product at a time. */
import type { Launch } from '../../../kernel/builder.ts';
import type { Kernel } from '../../../kernel/ir.ts';
import { times } from '../../../support/arrays.ts';
import type { KeyTables } from '../kernels/key-transform.ts';
import { ACCUMULATOR_BYTES, exponentBytes } from '../kernels/layout.ts';
import type { KeyKind } from '../parameters.ts';

/** The parameters of every blind-rotation kernel. */
export const ROTATION = {
  /** The output: ACCUMULATOR_BYTES a ciphertext. */
  accumulators: 'global',
  /** The input, laid out alike. A rotator may overwrite it. */
  starts: 'global',
  exponents: 'global',
  key: 'global',
  twiddles: 'global',
  steps: 'u32',
  count: 'u32',
} as const;

export type RotationArguments = Record<keyof typeof ROTATION, number>;

/** Cuts a batch into pieces of at most `most` ciphertexts, as evenly as it can. */
export function piecesOf(values: RotationArguments, kind: KeyKind, most: number): RotationArguments[] {
  const { perStep, extra } = exponentBytes(kind);
  const pieces = Math.ceil(values.count / most);
  return times(pieces, (piece) => {
    const [first, end] = times(2, (next) => Math.floor(((piece + next) * values.count) / pieces));
    return {
      ...values,
      count: end - first,
      accumulators: values.accumulators + first * ACCUMULATOR_BYTES,
      starts: values.starts + first * ACCUMULATOR_BYTES,
      exponents: values.exponents + first * (values.steps * perStep + extra),
    };
  });
}

/** Working memory for `count` ciphertexts at a time. */
export interface Scratch {
  readonly address: number;
  readonly count: number;
}

/** One way to do blind rotations: its kernels, the form in which it wants the key, and what it costs. */
export interface Rotator {
  readonly name: string;
  readonly keyKind: KeyKind;
  readonly kernels: readonly Kernel[];
  /** Rotators that have the very same function share their key, their twiddles and their working memory. */
  readonly keyTables: () => KeyTables;
  readonly twiddles: Float64Array | Int32Array;
  /** Whether its transforms are in integers, and so have no error. */
  readonly isExact?: boolean;
  /** How many ciphertexts fill the device. */
  readonly wave: number;
  /** The working memory that one ciphertext needs for each step. */
  readonly scratchBytesPerStep: number;
  /** If its key is on a shelf, its working memory is a window of this size instead. */
  readonly windowBytes?: number;
  /** A rough time for one step of `count` ciphertexts. It only guides choices, so ratios are what matter. */
  microseconds(count: number): number;
  launches(values: RotationArguments, scratch: Scratch): Launch[];
}
