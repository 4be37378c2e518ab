/** BFV: exact arithmetic on vectors of integers. */

import { bitsOf, PRIME_BITS, productOf, suitsRing } from '../rlwe/algebra/residues.ts';
import type { Shape } from '../rlwe/circuit/semantics/operations.ts';
import { NoiseModel } from '../rlwe/core/noise.ts';
import { MAX_PRIMES, type Parameters } from '../rlwe/core/parameters.ts';
import type { Chain } from '../rlwe/plan/rules.ts';
import type { State } from '../rlwe/plan/steps.ts';
import type { Scheme } from '../rlwe/scheme.ts';
import { CipherloomError } from '../support/errors.ts';
import { bitLength } from '../support/modular.ts';
import { BFV_EMITTER } from './emit.ts';
import { createDecoder } from './encoding.ts';
import { BfvPlanner, NOISE_LIMIT, productBase } from './planner.ts';

/** How many values its elements can take. */
const widthOf = ({ range: [low, high] }: Shape): bigint => (high as bigint) - (low as bigint) + 1n;

/** Bits by which the noise may still grow, flooding included. */
function budgetOf(parameters: Parameters, { noiseBits }: State): number {
  const { hiddenNoiseBits, parties, plainModuli } = parameters;
  const limitBits = Math.log2(NOISE_LIMIT / Math.max(...plainModuli));
  if (hiddenNoiseBits === undefined) return limitBits - noiseBits;
  // Each party adds up to half a width, which rounding to whole bits may double. The ciphertext's own noise is less.
  const floodBits = new NoiseModel(parameters).floodingBits(hiddenNoiseBits) + Math.log2(parties + 1);
  return floodBits > limitBits ? limitBits - floodBits : hiddenNoiseBits - noiseBits;
}

function bitsPerProduct(parameters: Parameters): number {
  return Math.log2(2 * Math.max(...parameters.plainModuli) * new NoiseModel(parameters).rounding);
}

function chainOf(primes: readonly number[]): Chain {
  return { primes, levels: primes.map((_, level) => primes.slice(0, level + 1)), scaleBits: 0 };
}

export const BFV: Scheme = {
  name: 'bfv',
  workingPrimes: productBase,
  createPlanner: (parameters) => new BfvPlanner(parameters),
  unitBits: ({ levels }, level) => bitsOf(levels[level]),
  shortfall: (parameters, state) => ({ bits: -budgetOf(parameters, state), scaleBits: 0, depth: 0 }),
  describeNoise: (parameters, state) => ({ errorBound: 0, noiseBudget: budgetOf(parameters, state) }),
  bitsPerProduct,
  depthLeft: (parameters, state) =>
    Math.max(0, Math.floor(budgetOf(parameters, state) / bitsPerProduct(parameters))),

  checkFits({ plainModuli }, shape, what) {
    if (widthOf(shape) <= productOf(plainModuli)) return;
    throw new CipherloomError(
      'KEY_MISMATCH',
      `${what} can take ${widthOf(shape)} values, and these keys tell only ${productOf(plainModuli)} apart. ` +
        'Make keys for a circuit that has it.',
    );
  },

  // Arithmetic modulo t is right whatever lies between, so only inputs and outputs must fit.
  choosePlainModuli(definitions, degree, supply) {
    const wrapping = [...new Set(definitions.flatMap(({ plainModulus }) => plainModulus ?? []))];
    if (wrapping.length > 1) {
      throw new CipherloomError(
        'INVALID_ARGUMENT',
        `One set of keys has one plain modulus, but the circuits have ${wrapping.join(' and ')}.`,
      );
    }
    if (wrapping.length === 1)
      return suitsRing(Number(wrapping[0]), degree) ? [Number(wrapping[0])] : undefined;
    const ports = definitions.flatMap(({ inputs, outputs }) => [...inputs, ...outputs]);
    const width = ports.reduce(
      (most, { shape }) => (shape.isPlain || widthOf(shape) < most ? most : widthOf(shape)),
      2n,
    );
    const moduli = supply.covering(bitLength(width - 1n));
    while (productOf(moduli) < width) moduli.push(supply.atLeast(0));
    return moduli;
  },

  leastSizes: (_, depth, plainModuli) => ({
    bits: Math.ceil((depth + 1) * Math.log2(Math.max(...plainModuli))),
    scaleBits: 0,
    depth,
  }),
  // More than MAX_PRIMES primes are refused, so there is no need to find thousands.
  buildChain: ({ bits }, newSupply, leastBits) =>
    chainOf(newSupply().covering(Math.min(Math.max(bits, leastBits), MAX_PRIMES * PRIME_BITS))),
  arrangeChain: chainOf,
  emitter: BFV_EMITTER,
  createDecoder: (parameters, _, shape) => createDecoder(parameters, shape),
};
