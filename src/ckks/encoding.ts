/**
 * CKKS's slots. The transform is done on the host, in doubles. Slots of period n make a polynomial in X^(degree / 2n),
 * so a short vector needs only a short transform, and decoding averages the noise of its repeats.
 */
import { fromSlots, toSlots } from '../rlwe/algebra/embedding.ts';
import { bitsOf, inverseMod, multiplyMod, productOf } from '../rlwe/algebra/residues.ts';
import { NoiseModel } from '../rlwe/core/noise.ts';
import { auxiliaryPrimes, type Parameters } from '../rlwe/core/parameters.ts';
import { DIGIT_BITS, fromDigits } from '../rlwe/core/sampling.ts';
import { magnitudeOf } from '../rlwe/plan/numbers.ts';
import type { Shape } from '../rlwe/plan/operations.ts';
import { DOUBLE_ERROR } from '../rlwe/plan/slot-graph.ts';
import type { State } from '../rlwe/plan/steps.ts';
import type { ProgramBuilder } from '../rlwe/program/builder.ts';
import type { Polynomial } from '../rlwe/program/polynomial.ts';
import { type Decoder, fetcher, type Message } from '../rlwe/scheme.ts';
import { times } from '../support/arrays.ts';
import { scaleAt, scaleBitsOf } from './scales.ts';

/** Digits are signed, and stored plus this. */
const DIGIT_BIAS = 2 ** (DIGIT_BITS - 1);

/** A polynomial's coefficients times this power of its level's scale, rounded. */
export function encode<Inputs>(
  program: ProgramBuilder<Inputs>,
  parameters: Parameters,
  message: Message<Inputs>,
  primes: readonly number[],
  power: 1 | 2,
): Polynomial {
  const { degree } = parameters;
  const scale = scaleAt(parameters, message.level) ** power;
  const digitCount = Math.ceil((Math.log2(Math.max(1, message.magnitude * scale)) + 2) / DIGIT_BITS);
  const fetch = fetcher(message, ({ re, im }) => {
    const remaining = fromSlots(re as number[], im as number[] | undefined).map((value) => value * scale);
    const gap = degree / remaining.length;
    // From the highest digit down, each subtraction is exact.
    const limbs = times(digitCount, (fromTop) => {
      const unit = 2 ** (DIGIT_BITS * (digitCount - 1 - fromTop));
      const limb = new Uint32Array(degree).fill(DIGIT_BIAS);
      for (let index = 0; index < remaining.length; index++) {
        const digit = Math.round(remaining[index] / unit);
        remaining[index] -= digit * unit;
        limb[index * gap] += digit;
      }
      return limb;
    });
    return limbs.reverse();
  });
  const bias = times(digitCount, (place) => BigInt(DIGIT_BIAS) << BigInt(DIGIT_BITS * place)).reduce(
    (sum, each) => sum + each,
  );
  return fromDigits(program, program.loadLimbs(digitCount, fetch), bias, primes);
}

/** The bound on what flooding adds to a slot, or 0 if the parameters have none. */
function floodingError(parameters: Parameters): number {
  const { hiddenNoiseBits, parties } = parameters;
  if (hiddenNoiseBits === undefined) return 0;
  const model = new NoiseModel(parameters);
  // The width is rounded up to whole bits at the ciphertext's own scale.
  return 2 ** (model.floodingBits(hiddenNoiseBits) + 1) * model.uniform * Math.sqrt(parties);
}

/** The bound on the error of a decrypted value. */
export function errorOf(
  parameters: Parameters,
  { noiseBits, drift }: State,
  { range, isComplex }: Shape,
): number {
  return 2 ** noiseBits + drift + DOUBLE_ERROR * magnitudeOf(range, isComplex) + floodingError(parameters);
}

/** log2 of a power of two that is at least four times any coefficient of the phase. */
export function phaseBits(parameters: Parameters, state: State, shape: Shape): number {
  const bound = magnitudeOf(shape.range, shape.isComplex) + errorOf(parameters, state, shape);
  return Math.ceil(Math.log2(bound) + scaleBitsOf(parameters)[Math.max(state.level, 0)]) + 2;
}

/** The device scales the phase to fill two primes, whose 60 bits are more than a double needs. */
export function createDecoder(parameters: Parameters, state: State, shape: Shape): Decoder {
  const { degree, levels } = parameters;
  const [first, second] = auxiliaryPrimes(parameters, DIGIT_BITS + 1);
  const bits = Math.min(phaseBits(parameters, state, shape), Math.floor(bitsOf(levels[state.level])));
  const modulus = productOf(levels[state.level]);
  const multiplier = modulus >> BigInt(bits);
  const unit =
    Number((modulus << 64n) / multiplier) / 2 ** 64 / first / second / scaleAt(parameters, state.level);
  const inverse = inverseMod(first % second, second);
  const error = errorOf(parameters, state, shape) + unit;
  const largest = 2 * (magnitudeOf(shape.range, shape.isComplex) + error);
  return {
    key: String(bits),
    write: (program, phase) => program.store(program.rescale([phase], [first, second], { multiplier })),
    read([[lower, upper]], period) {
      const gap = degree / (2 * period);
      const coefficients = new Float64Array(2 * period);
      let squares = 0;
      for (let index = 0; index < degree; index++) {
        const digit = multiplyMod(upper[index] + 2 * second - lower[index], inverse, second);
        const value = unit * (lower[index] + first * (digit > second / 2 ? digit - second : digit));
        if (index % gap === 0) coefficients[index / gap] = value;
        else if (Math.abs(value) > error) return undefined;
        squares += value ** 2;
      }
      // The sum of the coefficients' squares is the mean of the slots'.
      if (Math.sqrt(squares) > largest) return undefined;
      const { re, im } = toSlots(coefficients);
      return { length: period, re: Array.from(re), im: shape.isComplex ? Array.from(im) : undefined };
    },
  };
}
