/** What the shared layer needs from a scheme that can bootstrap. Parameters that can do so name their recipe. */
import type { Task } from '../support/tasks.ts';
import type { Encrypted } from './core/encryption.ts';
import type { SwitchingKey } from './core/keys.ts';
import type { Parameters } from './core/parameters.ts';
import type { SchemeRules } from './plan/rules.ts';
import type { StepOf } from './plan/steps.ts';
import type { ProgramBuilder } from './program/builder.ts';
import type { ProgramRunner } from './program/runner.ts';
import type { PlanningScheme } from './scheme.ts';
import type { Request } from './search/ring-search.ts';
import type { Choice } from './search/search.ts';

/** One server key's bootstrap on one device. */
export interface BootstrapWriter {
  /** A result for each operand. All are evaluations. */
  write<Inputs>(
    program: ProgramBuilder<Inputs>,
    step: StepOf<'bootstrap'>,
    operands: readonly Encrypted[],
  ): Encrypted[];
  timesMonomial<Inputs>(program: ProgramBuilder<Inputs>, power: number, operand: Encrypted): Encrypted;
}

export interface Bootstrapping {
  /** Parameters that can bootstrap or that cannot, as the request allows and the circuits need. */
  choose(scheme: SchemeRules, request: Request): Task<Choice>;
  /** Every prime of every key, the circuits' own among them. */
  primes(parameters: Parameters): number[];
  /** The primes and digits of each of the bootstrap's keys, as parameters with one level, in the order stored. */
  gadgets(parameters: Parameters): Parameters[];
  /** The runner must have transforms for all of `primes`. */
  makeKeys(runner: ProgramRunner, parameters: Parameters, secret: Uint8Array): Promise<SwitchingKey[]>;
  open(runner: ProgramRunner, parameters: Parameters, keys: readonly SwitchingKey[]): BootstrapWriter;
}

/** The scheme's bootstrapping, if these parameters have it. */
export const bootstrappingOf = (
  scheme: PlanningScheme,
  { bootstrap }: Parameters,
): Bootstrapping | undefined => (bootstrap === undefined ? undefined : scheme.bootstrapping);
