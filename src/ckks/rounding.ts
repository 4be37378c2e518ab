/**
 * Rounds a plaintext's coefficients to integers. Their errors are fixed by the data, so they can all point one way: a
 * small one-hot vector has coefficients that all round to zero, and loses its whole value. The planner's bound is far
 * below that worst case, and is made true here. The error is measured in every slot, and if it passes the bound, the
 * coefficients are rounded at random instead, and measured again.
 */
import { hashOf } from '../random/hash.ts';
import { expandSeed } from '../random/seed.ts';
import { type Precise, toSlots } from '../rlwe/algebra/embedding.ts';
import { plaintextRounding, worstRounding } from '../rlwe/core/noise.ts';
import { DIGIT_BITS } from '../rlwe/core/sampling.ts';
import { times } from '../support/arrays.ts';

/** Signed digits of about 30 bits, the lowest first, and what each coefficient has left over. */
export interface Rounded {
  readonly digits: readonly Int32Array[];
  readonly remainders: Float64Array;
}

/** To the nearest integers, which must fit the digits with two bits to spare. It uses up its argument. */
export function roundToDigits({ high, low }: Precise, count: number): Rounded {
  const digits = times(count, () => new Int32Array(high.length));
  for (let place = count - 1; place >= 0; place--) {
    const unit = 2 ** (DIGIT_BITS * place);
    for (let index = 0; index < high.length; index++) {
      // Knuth's two-sum makes the first double the nearest to the whole, and taking a digit from that is exact.
      const sum = high[index] + low[index];
      const fromLow = sum - high[index];
      low[index] = high[index] - (sum - fromLow) + (low[index] - fromLow);
      digits[place][index] = Math.round(sum / unit);
      high[index] = sum - digits[place][index] * unit;
    }
  }
  return { digits, remainders: high.map((value, index) => value + low[index]) };
}

function isWithin(errors: Float64Array, bound: number): boolean {
  const { re, im } = toSlots({ high: errors }, errors.length);
  return re.every((real, slot) => real ** 2 + im[slot] ** 2 <= bound ** 2);
}

/**
 * Changes the lowest digits, if need be, until no slot is off by more than `plaintextRounding`. A coefficient goes to
 * its second nearest integer with the chance that makes its mean error zero. By Hoeffding's inequality, an attempt then
 * fails with a chance below 2^-30. The draws come from a hash of the data, so that no data can be made to suit them,
 * and so that a plaintext is the same every time.
 */
export function limitRounding({ digits, remainders }: Rounded): void {
  const { length } = remainders;
  const bound = plaintextRounding(length / 2);
  if (1.01 * worstRounding(length) <= bound || isWithin(remainders, bound)) return;
  const seed = hashOf([remainders]);
  for (let attempt = 0; ; attempt++) {
    const draws = expandSeed(seed, 0, attempt, length);
    const steps = remainders.map((rest, index) =>
      draws[index] < Math.abs(rest) * 2 ** 32 ? Math.sign(rest) : 0,
    );
    if (
      !isWithin(
        remainders.map((rest, index) => rest - steps[index]),
        bound,
      )
    )
      continue;
    for (const [index, step] of steps.entries()) digits[0][index] += step;
    return;
  }
}
