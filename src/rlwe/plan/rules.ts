/** What planning needs from BFV or CKKS. */

import type { Task } from '../../support/tasks.ts';
import type { PrimeSupply } from '../algebra/residues.ts';
import type { Definition } from '../circuit/semantics/definition.ts';
import type { Shape } from '../circuit/semantics/operations.ts';
import type { Parameters, SchemeName } from '../core/parameters.ts';
import type { Lowered } from './lower.ts';
import type { KeyLevels, Planner } from './planner.ts';
import type { InputState, Schedule, State } from './steps.ts';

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

/** What a ciphertext's noise means. Encrypting and decrypting need no more. */
export interface NoiseRules {
  readonly name: SchemeName;
  /** log2 of the whole number that stands for a noise of 2^0 in a `State`. */
  unitBits(parameters: Parameters, level: number): number;
  /** What a ciphertext in this state lacks to decrypt rightly, with `tolerance` if it is for CKKS. */
  shortfall(parameters: Parameters, state: State, shape: Shape, tolerance?: number): Shortfall;
  /** The bounds that a `Ciphertext` reports to its caller. */
  describeNoise(
    parameters: Parameters,
    state: State,
    shape: Shape,
  ): { errorBound: number; noiseBudget: number };
  /** About how many bits of modulus a product takes. */
  bitsPerProduct(parameters: Parameters): number;
  /** How many more products in a row there is room for. */
  depthLeft(parameters: Parameters, state: State): number;
  /** Refuses a vector that the parameters cannot hold. */
  checkFits(parameters: Parameters, shape: Shape, what: string): void;
}

/** A run under parameters that can bootstrap. */
export interface BootstrappedRun {
  readonly parameters: Parameters;
  readonly definition: Definition;
  readonly lowered: Lowered;
  readonly inputs: readonly (InputState | undefined)[];
  readonly rerandomizes: boolean;
  readonly available?: KeyLevels;
}

export interface SchemeRules extends NoiseRules {
  /** CKKS: places the bootstraps too. It refuses a run that would not fit. */
  scheduleWithBootstraps?(run: BootstrappedRun): Task<Schedule>;
  createPlanner(parameters: Parameters, available?: KeyLevels): Planner;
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
}

/** BFV encrypts a vector once modulo each plain modulus. CKKS, which has none, does so once. */
export const plainModulusCount = ({ plainModuli }: Parameters): number => Math.max(1, plainModuli.length);
