/**
 * CKKS's slots. The transform is done on the host. Slots of period n make a polynomial in X^(degree / 2n),
 * so a short vector needs only a short transform, and decoding averages the noise of its repeats.
 */

import { fromSlots, toSlots } from '../rlwe/algebra/embedding.ts';
import { bitsOf, inverseMod, productOf } from '../rlwe/algebra/residues.ts';
import { type Interval, magnitudeOf } from '../rlwe/circuit/semantics/numbers.ts';
import type { Shape } from '../rlwe/circuit/semantics/operations.ts';
import { NoiseModel } from '../rlwe/core/noise.ts';
import { auxiliaryPrimes, type Parameters } from '../rlwe/core/parameters.ts';
import { DIGIT_BITS, fromDigits } from '../rlwe/core/sampling.ts';
import { DOUBLE_ERROR } from '../rlwe/plan/slot-graph.ts';
import type { State } from '../rlwe/plan/steps.ts';
import type { ProgramBuilder } from '../rlwe/program/builder.ts';
import type { Polynomial } from '../rlwe/program/polynomial.ts';
import { type Decoder, fetcher, type Message } from '../rlwe/scheme.ts';
import { times } from '../support/arrays.ts';
import { limitRounding, roundToDigits } from './rounding.ts';
import { scaleAt, scaleBitsOf } from './scales.ts';

/** Digits are signed, and stored plus this. */
const DIGIT_BIAS = 2 ** DIGIT_BITS;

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
    const rounded = roundToDigits(fromSlots(re as number[], im as number[] | undefined, scale), digitCount);
    if (message.isOperand) limitRounding(rounded);
    return rounded.digits.map((digits) => {
      const [limb, gap] = [new Uint32Array(degree).fill(DIGIT_BIAS), degree / digits.length];
      for (let index = 0; index < digits.length; index++) limb[index * gap] += digits[index];
      return limb;
    });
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
  // The bound of a product with zero is far below 1, the least coefficient that there can be besides zero.
  return Math.max(0, Math.ceil(Math.log2(bound) + scaleBitsOf(parameters)[Math.max(state.level, 0)])) + 2;
}

/**
 * The device scales the phase to fill three primes, and rounds. Data can line those roundings up too, as when tiny values
 * lie in a huge range, but with some 85 bits even their worst sum is far below a double's last place.
 */
export function createDecoder(parameters: Parameters, state: State, shape: Shape): Decoder {
  const { degree, levels } = parameters;
  const primes = auxiliaryPrimes(parameters, 2 * DIGIT_BITS + 1).slice(0, 3);
  const [first, second, third] = primes;
  const bits = Math.min(phaseBits(parameters, state, shape), Math.floor(bitsOf(levels[state.level])));
  const modulus = productOf(levels[state.level]);
  const multiplier = modulus >> BigInt(bits);
  // The value of 1 in the highest of three digits, whose radices are the primes.
  const unit = Number((modulus << 64n) / multiplier) / 2 ** 64 / third / scaleAt(parameters, state.level);
  const [overFirst, overFirstInThird, overSecond] = [
    dividerBy(first, second),
    dividerBy(first, third),
    dividerBy(second, third),
  ];
  const error = errorOf(parameters, state, shape) / unit + 2 ** -50;
  const largest = 2 * (magnitudeOf(shape.range, shape.isComplex) / unit + error);
  return {
    key: String(bits),
    write: (program, phase) => program.store(program.rescale([phase], primes, { multiplier })),
    read([[lower, middle, upper]], period, count) {
      const gap = degree / (2 * period);
      const [high, low] = [new Float64Array(2 * period), new Float64Array(2 * period)];
      let squares = 0;
      let stray = 0;
      for (let index = 0; index < degree; index++) {
        // Garner's algorithm.
        const digit = overFirst(middle[index] - lower[index]);
        const top = overSecond(overFirstInThird(upper[index] - lower[index]) - digit);
        const [whole, fraction] = [
          top > third / 2 ? top - third : top,
          (digit + lower[index] / first) / second,
        ];
        if (index % gap === 0) {
          high[index / gap] = whole;
          low[index / gap] = fraction;
        } else if (Math.abs(whole + fraction) > error) {
          return undefined;
        } else {
          stray += (whole + fraction) ** 2;
        }
        squares += (whole + fraction) ** 2;
      }
      // The sum of the coefficients' squares is the mean of the slots'. What does not repeat with the period is all error,
      // and 2^-40 covers the rounding of doubles, which is up to 2^-50 in each of fewer than 2^20 coefficients.
      if (squares > largest ** 2 || stray > (error + 2 ** -40) ** 2) return undefined;
      const { re, im } = toSlots({ high, low }, largest);
      const valuesOf = (part: Float64Array): number[] => times(period, (slot) => unit * part[slot]);
      const slots = { length: period, re: valuesOf(re), im: shape.isComplex ? valuesOf(im) : undefined };
      // A broken assumption shows as a value outside the range, or as a witness in a real vector's imaginary part.
      const isWithin = (part: Float64Array, [least, most]: Interval): boolean =>
        part
          .slice(0, count)
          .every((value) => value + error >= Number(least) / unit && value - error <= Number(most) / unit);
      const isSound =
        !shape.assumes || (isWithin(re, shape.range) && isWithin(im, shape.isComplex ? shape.range : [0, 0]));
      return isSound ? slots : undefined;
    },
  };
}

/** Divides an integer of either sign and below 2^31, modulo a prime below 2^30. With the nearest quotient, the remainder fits 32 bits. */
function dividerBy(divisor: number, prime: number): (value: number) => number {
  const inverse = inverseMod(divisor % prime, prime);
  const ratio = inverse / prime;
  return (value) => {
    const rest = (Math.imul(value, inverse) - Math.imul(Math.round(value * ratio), prime)) | 0;
    return rest < 0 ? rest + prime : rest;
  };
}
