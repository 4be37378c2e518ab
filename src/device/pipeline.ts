/** Keeps a device busy: the host prepares the next batches of commands while earlier ones run. */
import { ignore, throwIfAborted } from '../support/tasks.ts';
import { progressOf, type Watchers } from '../support/watchers.ts';

export interface PipelineOptions extends Watchers {
  /** The most batches in flight. */
  readonly lookAhead: number;
  /** The work of all batches, in the units that progress is reported in. */
  readonly total: number;
}

/**
 * Waits until fewer than `lookAhead` batches are in flight, and then calls `submit`, whose promise settles when the
 * batch's results have been put away. It resolves as soon as the batch is on its way.
 */
export type Send = (work: number, submit: () => Promise<unknown>) => Promise<void>;

/**
 * Runs the batches that `produce` sends. Even when it fails or is cancelled, it ends only after the device has finished
 * with them, so that their memory can be used again. A caller who should hear at once wraps it in `unlessAborted`.
 */
export async function runPipeline(
  { lookAhead, total, signal, onProgress }: PipelineOptions,
  produce: (send: Send) => Promise<void>,
): Promise<void> {
  const inFlight: { finished: Promise<unknown>; work: number }[] = [];
  let done = 0;
  const awaitOldest = async (): Promise<void> => {
    const [{ finished, work }] = inFlight.splice(0, 1);
    await finished;
    throwIfAborted(signal);
    done += work;
    if (done < total) onProgress?.(progressOf(done, total));
  };
  try {
    await produce(async (work, submit) => {
      if (inFlight.length >= lookAhead) await awaitOldest();
      throwIfAborted(signal);
      const finished = submit();
      // Its failure is heard when it becomes the oldest, which may be several turns of the event loop later.
      finished.catch(ignore);
      inFlight.push({ finished, work });
    });
    while (inFlight.length > 0) await awaitOldest();
  } catch (error) {
    await Promise.allSettled(inFlight.map(({ finished }) => finished));
    throw error;
  }
  onProgress?.(progressOf(total, total));
}
