/** A circuit as steps on RLWE ciphertexts, for one set of parameters. It is plain data, which passes can read. */

import type { Numeric } from '../circuit/semantics/numbers.ts';
import type { SwitchingKeyId } from '../core/key-ids.ts';
import type { Plain } from './slot-graph.ts';

/** The level and the bounds on the error that a ciphertext's header stores. */
export interface State {
  readonly level: number;
  /** log2 of the bound on its noise: for BFV as a share of the modulus, for CKKS in the units of its values. */
  readonly noiseBits: number;
  /** CKKS: the bound on its error from approximations and from doubles. */
  readonly drift: number;
}

/** A run's input. One that rests on an assumption may have a witness in its imaginary part, which must be kept. */
export type InputState = State & { readonly assumes?: boolean };

export interface Scaling {
  readonly divisor: number;
  readonly gain: number;
}

/** Plaintexts are named by their place in the schedule's list. */
export type Action =
  | { readonly kind: 'input'; readonly input: number; readonly part: number }
  /** The sum of the operands times the weights. In CKKS, those that are `scaled` are first multiplied by the level's scale. */
  | { readonly kind: 'combine'; readonly weights: readonly Numeric[]; readonly scaled?: readonly boolean[] }
  /** The sum of the operands times the plaintexts. */
  | { readonly kind: 'plainProducts'; readonly plaintexts: readonly number[] }
  /** With `needsRescale`, the operand has the square of its level's scale, and the plaintext must have that too. */
  | { readonly kind: 'addPlain'; readonly plaintext: number; readonly needsRescale: boolean }
  /** CKKS: adds a whole number, which is a value times the operand's scale, to every slot. */
  | { readonly kind: 'addConstant'; readonly addend: bigint }
  /** The product of two ciphertexts, with its third polynomial. */
  | { readonly kind: 'tensor' }
  | { readonly kind: 'relinearize' }
  | { readonly kind: 'rotate'; readonly galoisIndex: number }
  /** In CKKS, with `kept`: drops all but these primes first, and multiplies by what makes the new level's scale exact. */
  | { readonly kind: 'rescale'; readonly kept?: readonly number[] }
  /**
   * CKKS: from level 0 to the top, for a value or two real ones. Each is divided by its divisor on the way in, and multiplied
   * by its gain on the way out. The step stands for the first result.
   */
  | { readonly kind: 'bootstrap'; readonly scalings: readonly Scaling[]; readonly isReal: boolean }
  /** CKKS: the product with X to this power, which turns each slot by an angle of its own. */
  | { readonly kind: 'monomial'; readonly power: number }
  /** No work: the other result of a bootstrap of two values. */
  | { readonly kind: 'secondResult' }
  /** Adds a new encryption of zero under a public key. */
  | { readonly kind: 'rerandomize' };

/** `operands` are earlier steps, all at one level. `level` is the result's, which some kinds rescale to on the way. */
export type Step = Action & { readonly operands: readonly number[]; readonly level: number };

export type StepOf<Kind extends Step['kind']> = Extract<Step, { kind: Kind }>;

export interface Schedule {
  readonly steps: readonly Step[];
  /** Whether it is of the circuit lowered as written. */
  readonly asWritten: boolean;
  /** In an order that depends only on that, the circuit and the ring's degree. */
  readonly plaintexts: readonly Plain[];
  /** The highest level at which each key is used. */
  readonly keyLevels: ReadonlyMap<SwitchingKeyId, number>;
  /** CKKS: the most bits by which noise passes a margin that a function requires. Above zero, the bounds do not hold. */
  readonly marginBits: number;
  /** The step that makes each part of each output. */
  readonly outputs: readonly { readonly parts: readonly number[]; readonly state: State }[];
}

export const countBootstraps = ({ steps }: Schedule): number =>
  steps.filter(({ kind }) => kind === 'bootstrap').length;
