/** A blind rotation multiplies an accumulator by X^(mask . secret), one external product at a time. */
import type { Launch } from '../../../kernel/builder.ts';
import type { Kernel } from '../../../kernel/ir.ts';
import type { KeyLayout } from '../kernels/key-transform.ts';
import type { KeyKind } from '../parameters.ts';

/** The parameters of every blind-rotation kernel. */
export const ROTATION = {
  /** The output: ACCUMULATOR_BYTES a ciphertext. */
  accumulators: 'global',
  /** The input, laid out alike. */
  starts: 'global',
  exponents: 'global',
  key: 'global',
  twiddles: 'global',
  steps: 'u32',
  count: 'u32',
} as const;

export type RotationArguments = Record<keyof typeof ROTATION, number>;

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
  readonly keyLayout: KeyLayout;
  readonly twiddles: Float64Array;
  /** How many ciphertexts fill the device. */
  readonly wave: number;
  /** The working memory that one ciphertext needs for each step. */
  readonly scratchBytesPerStep: number;
  /** A rough time for one step of `count` ciphertexts. It only guides choices, so ratios are what matter. */
  microseconds(count: number): number;
  launches(values: RotationArguments, scratch: Scratch): Launch[];
}
