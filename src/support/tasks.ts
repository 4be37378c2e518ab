/** Long work on the calling thread, written as a generator that yields wherever it can pause. */
import { nextTurn } from '#platform';
import { CipherloomError } from './errors.ts';

export type Task<T> = Generator<void, T, void>;

const SLICE_MILLISECONDS = 8;

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) {
    throw new CipherloomError('ABORTED', 'The run was cancelled by its signal.', { cause: signal.reason });
  }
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
