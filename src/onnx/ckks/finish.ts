/**
 * The last step of a model, where the client can take it. Each is either undone by a formula, so that the client learns no more
 * than the model's output tells, or only reads flags. Logits come centred on zero, since a softmax hides their mean.
 */
import { times } from '../../support/arrays.ts';

export const FINISHES = ['none', 'sigmoid', 'softmax', 'logSoftmax', 'first', 'last'] as const;

export interface Finish {
  /** `first` and `last` give the place of each group's largest flag, and say which of a tie it is. */
  readonly kind: (typeof FINISHES)[number];
  /** Groups are runs of this many elements. */
  readonly size: number;
}

/** Flags this near are a tie: far above their noise, and far below what the least difference worth seeing gives. */
const TIE = 2 ** -9;

export const givesPlaces = ({ kind }: Finish): boolean => kind === 'first' || kind === 'last';

function finishGroup({ kind }: Finish, values: Float64Array): ArrayLike<number> {
  const largest = values.reduce((most, value) => Math.max(most, value));
  const isTied = (value: number): boolean => value >= largest - TIE;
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
