/** How a caller follows and cancels a long call. */
import { CipherloomError, kindOf } from './errors.ts';
import { checkOptionKind, checkOptions } from './options.ts';

export interface Progress {
  /** Work finished, over all rows: bootstraps for TFHE, steps of unequal length for BFV and CKKS, and bytes for streams. Other calls have units of their own. */
  readonly done: number;
  readonly total: number;
  /** From 0 to 1. */
  readonly fraction: number;
}

export interface Watchers {
  /** Cancels the call, which then rejects with the code ABORTED. An evaluator stays usable. */
  readonly signal?: AbortSignal;
  /** Called many times a second on a GPU, and a last time when all is done. */
  readonly onProgress?: (progress: Progress) => void;
}

export const WATCHERS: readonly string[] = ['signal', 'onProgress'];

export function checkWatchers({ signal, onProgress }: Watchers): void {
  checkOptionKind('onProgress', onProgress, 'function');
  if (signal !== undefined && !(signal instanceof AbortSignal)) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The option 'signal' must be an AbortSignal, not ${kindOf(signal)}.`,
    );
  }
}

/** Checks the options of a long call, which may have `others` too, and gives a copy of its watchers. */
export function readWatchers(caller: string, options: unknown, others: readonly string[] = []): Watchers {
  checkOptions(caller, options, [...WATCHERS, ...others]);
  const { signal, onProgress } = options as Watchers;
  const watchers = { signal, onProgress };
  checkWatchers(watchers);
  return watchers;
}

export function progressOf(done: number, total: number): Progress {
  return { done, total, fraction: total === 0 ? 1 : done / total };
}

/** For one of `parts` equal parts of a call, so that its progress is that of the whole. */
export function watchersOfPart({ signal, onProgress }: Watchers, part: number, parts: number): Watchers {
  if (!onProgress || parts === 1) return { signal, onProgress };
  return { signal, onProgress: ({ fraction }) => onProgress(progressOf(part + fraction, parts)) };
}
