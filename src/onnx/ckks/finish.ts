/**
 * The last step of a model, where the client can take it. Each is either undone by a formula, so that the client learns no more
 * than the model's output tells, or only reads flags. Logits come centred on zero, since a softmax hides their mean.
 */
import { times } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';

export const FINISHES = ['none', 'sigmoid', 'softmax', 'logSoftmax', 'first', 'last'] as const;

export interface Finish {
  /** `first` and `last` give the place of each group's largest flag, and say which of a tie it is. */
  readonly kind: (typeof FINISHES)[number];
  /** Groups are runs of this many elements. */
  readonly size: number;
}

/** Flags within this share of each other tie. That is far above their noise, and is a 100,000th of the scores' range. */
const TIE = 2 ** -8;
/** Each member that ties with a winner halves its flag. Below this, the noise would choose. */
const LEAST_FLAG = 2 ** -12;

export const givesPlaces = ({ kind }: Finish): boolean => kind === 'first' || kind === 'last';

function finishGroup(finish: Finish, values: Float64Array): ArrayLike<number> {
  const { kind } = finish;
  const largest = values.reduce((most, value) => Math.max(most, value));
  const isTied = (value: number): boolean => value >= largest * (1 - TIE);
  if (givesPlaces(finish) && !(largest >= LEAST_FLAG)) {
    throw new CipherloomError(
      'ASSUMPTION_FAILED',
      'For one input, more than a dozen scores nearly tie for the largest, so no label stands out from the noise. Ask for the scores instead.',
    );
  }
  if (kind === 'first') return [values.findIndex(isTied)];
  if (kind === 'last') return [values.findLastIndex(isTied)];
  const logSum = largest + Math.log(values.reduce((sum, value) => sum + Math.exp(value - largest), 0));
  return values.map((value) => (kind === 'softmax' ? Math.exp(value - logSum) : value - logSum));
}

export function finished(finish: Finish, values: Float64Array): Float64Array {
  const { kind, size } = finish;
  if (kind === 'none') return values;
  if (kind === 'sigmoid') return values.map((value) => 1 / (1 + Math.exp(-value)));
  const groups = times(values.length / size, (group) =>
    Array.from(finishGroup(finish, values.subarray(group * size, (group + 1) * size))),
  );
  return Float64Array.from(groups.flat());
}
