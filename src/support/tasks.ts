/** Long work on the calling thread, written as a generator that yields wherever it can pause. */
import { nextTurn } from '#platform';
import { CipherloomError } from './errors.ts';

export type Task<T> = Generator<void, T, void>;

const SLICE_MILLISECONDS = 8;

function aborted(signal: AbortSignal): CipherloomError {
  return new CipherloomError('ABORTED', 'The run was cancelled by its signal.', { cause: signal.reason });
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw aborted(signal);
}

/** Runs a task without pausing. */
export function runNow<T>(task: Task<T>): T {
  for (;;) {
    const step = task.next();
    if (step.done) return step.value;
  }
}

/** Runs a task in slices, and lets the event loop turn between them. */
export async function runInSlices<T>(task: Task<T>, signal?: AbortSignal): Promise<T> {
  let deadline = performance.now() + SLICE_MILLISECONDS;
  for (;;) {
    const step = task.next();
    if (step.done) return step.value;
    if (performance.now() > deadline) {
      await nextTurn();
      throwIfAborted(signal);
      deadline = performance.now() + SLICE_MILLISECONDS;
    }
  }
}

/** Settles as `promise` does, or rejects as soon as the signal fires. */
export function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(aborted(signal));
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** For a promise whose value or error is of no interest, or is heard elsewhere. */
export function ignore(): void {}
