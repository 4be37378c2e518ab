/**
 * A refresh decrypts a vector under a pad from each party, and encrypts it again with the pads taken off. A scheme
 * says what a pad is, and how a padded phase gets from its level to the top one.
 */
import { exactScale, roundedQuotient } from '../ckks/scales.ts';
import { bitsOf, productOf, shared, without } from '../rlwe/algebra/residues.ts';
import { auxiliaryPrimes, type Parameters, topLevel } from '../rlwe/core/parameters.ts';
import type { SecretSampler } from '../rlwe/core/sampling.ts';
import type { ProgramBuilder } from '../rlwe/program/builder.ts';
import { join, type Polynomial, select } from '../rlwe/program/polynomial.ts';

export interface Refresher {
  /** A pad as a phase holds it. */
  pad<Inputs>(program: ProgramBuilder<Inputs>, sampler: SecretSampler<Inputs>): Polynomial;
  /** What a phase at the old level holds, as one at the top holds it. This is additive, but for rounding. */
  raise<Inputs>(program: ProgramBuilder<Inputs>, phase: Polynomial): Polynomial;
}

/** A pad is uniform modulo the plain modulus. Decoding on the way up leaves the noise behind. */
function bfvRefresher(parameters: Parameters, level: number, plainModulusIndex: number): Refresher {
  const plain = [parameters.plainModuli[plainModulusIndex]];
  return {
    pad: (program, sampler) => program.rescale([sampler.uniform(plain)], parameters.levels[level])[0],
    raise: (program, phase) =>
      program.rescale(program.rescale([phase], plain), parameters.levels[topLevel(parameters)])[0],
  };
}

/** The ratio of two scales is taken to this many bits, which is more than doubles have. */
const RATIO_BITS = 59;

/** A pad is as wide as the level allows. The planner leaves 40 bits and more between that and any result. */
function ckksRefresher(parameters: Parameters, level: number): Refresher {
  const [primes, top] = [level, topLevel(parameters)].map((each) => parameters.levels[each]);
  const [oldScale, newScale] = [level, topLevel(parameters)].map((each) => exactScale(parameters, each));
  const spare = auxiliaryPrimes(
    parameters,
    RATIO_BITS + Math.max(0, Math.log2(Number(oldScale) / Number(newScale))),
  );
  const multiplier = roundedQuotient(newScale * productOf(spare), oldScale);
  return {
    pad: (_, sampler) => sampler.wide(primes, Math.floor(bitsOf(primes) - Math.log2(parameters.parties)) - 1),
    raise(program, phase) {
      const [lifted] = program.lift([{ source: phase, targets: [...without(top, primes), ...spare] }]);
      return program.rescale([join(select(phase, shared(primes, top)), lifted)], top, { multiplier })[0];
    },
  };
}

export function refresherFor(parameters: Parameters, level: number, plainModulusIndex: number): Refresher {
  return parameters.scheme === 'bfv'
    ? bfvRefresher(parameters, level, plainModulusIndex)
    : ckksRefresher(parameters, level);
}
