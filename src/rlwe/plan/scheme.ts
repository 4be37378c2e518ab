/** What the shared layer needs from BFV or CKKS. */

import type { PrimeSupply } from '../algebra/residues.ts';
import type { Limbs } from '../core/keys.ts';
import type { Parameters, SchemeName } from '../core/parameters.ts';
import type { Polynomial, ProgramBuilder } from '../program/builder.ts';
import type { Definition } from './definition.ts';
import type { Vector } from './numbers.ts';
import type { Shape } from './operations.ts';
import type { Planner, State } from './planner.ts';

/** The sizes that the search for parameters raises until the circuits fit. BFV has only the first. */
export interface Sizes {
  /** Of BFV's whole modulus, or of CKKS's at its lowest level. */
  readonly bits: number;
  readonly scaleBits: number;
  readonly depth: number;
}

/** How far each size falls short. Nothing is short unless it is above zero. */
export type Shortfall = Sizes;

export type Chain = Pick<Parameters, 'primes' | 'levels' | 'scaleBits'>;

/** Slots to be made a polynomial. */
export interface Message<Inputs> {
  readonly level: number;
  readonly plainModulusIndex: number;
  readonly period: number;
  readonly magnitude: number;
  /** Whether it need be encoded only once. */
  readonly isConstant: boolean;
  slots(inputs: Inputs): Vector;
}

/** Turns phases into slots: first on the device, and then on the host. */
export interface Decoder {
  /** Equal for decoders that write the same program. */
  readonly key: string;
  write<Inputs>(program: ProgramBuilder<Inputs>, phase: Polynomial, plainModulusIndex: number): void;
  /** The first `count` slots, from what was stored for each copy of a part. Undefined if that is no such message. */
  read(byPlainModulus: readonly Limbs[], period: number, count: number): Vector | undefined;
}

export interface Scheme {
  readonly name: SchemeName;
  /** The primes that need transforms besides the parameters' own. */
  workingPrimes(parameters: Parameters): number[];
  createPlanner(parameters: Parameters): Planner;
  /** log2 of the whole number that stands for a noise of 2^0 in a `State`. */
  unitBits(parameters: Parameters, level: number): number;
  /** What a ciphertext in this state lacks to decrypt rightly, with `tolerance` if it is for CKKS. */
  shortfall(parameters: Parameters, state: State, shape: Shape, tolerance?: number): Shortfall;
  /** As a ciphertext shows them. */
  describeNoise(
    parameters: Parameters,
    state: State,
    shape: Shape,
  ): { errorBound: number; noiseBudget: number };
  /** About how many bits of modulus a product takes. */
  bitsPerProduct(parameters: Parameters): number;
  /** How many more products in a limb there is room for. */
  depthLeft(parameters: Parameters, state: State): number;
  /** Refuses a vector that the parameters cannot hold. */
  checkFits(parameters: Parameters, shape: Shape, what: string): void;

  /** Undefined if this ring cannot have the circuits' plain modulus. */
  choosePlainModuli(
    definitions: readonly Definition[],
    degree: number,
    supply: PrimeSupply,
  ): number[] | undefined;
  /** Sizes that are sure to be needed. */
  leastSizes(definitions: readonly Definition[], depth: number, plainModuli: readonly number[]): Sizes;
  /** `newSupply` gives the primes that are still free. The top level has at least `leastBits`. */
  buildChain(sizes: Sizes, newSupply: () => PrimeSupply, leastBits: number): Chain;
  /** The levels that an expert's primes make. */
  arrangeChain(primes: readonly number[], sizes: Sizes): Chain;

  /** The coefficients that a ciphertext's body takes for these slots. */
  encode<Inputs>(
    program: ProgramBuilder<Inputs>,
    parameters: Parameters,
    message: Message<Inputs>,
  ): Polynomial;
  createDecoder(parameters: Parameters, state: State, shape: Shape): Decoder;
}

export const plainModulusCount = ({ plainModuli }: Parameters): number => Math.max(1, plainModuli.length);

/** A way to fetch what `compute` gives, which for a constant message is worked out only once. */
export function fetcher<Inputs>(
  { isConstant, slots }: Message<Inputs>,
  compute: (slots: Vector) => Limbs,
): (inputs: Inputs) => Limbs {
  let kept: Limbs | undefined;
  return (inputs) => {
    const limbs = kept ?? compute(slots(inputs));
    if (isConstant) kept = limbs;
    return limbs;
  };
}
