/** JavaScript ends the whole process when its heap is full, so a circuit that would fill it is refused first. */
import { CipherloomError } from '../support/errors.ts';

/** What V8 allows by default on a machine with memory to spare. Browsers do not say what they allow. */
const USUAL_HEAP_BYTES = 2 ** 32;

/** Anything smaller fits every heap, and is not worth asking about. */
const SMALL_BYTES = 2 ** 26;

let heapBytes: number | undefined;

/** `bytes` is an estimate of the objects that a circuit keeps alive at one time. */
export function checkHeap(bytes: number): void {
  if (bytes <= SMALL_BYTES) return;
  const v8 = globalThis.process?.getBuiltinModule?.('node:v8');
  heapBytes ??= v8?.getHeapStatistics().heap_size_limit ?? USUAL_HEAP_BYTES;
  // The rest is the young generation, which holds nothing for long, and the program's own objects.
  if (bytes <= heapBytes - SMALL_BYTES) return;
  throw new CipherloomError(
    'TOO_LARGE',
    `This circuit needs more than the ${Math.round(heapBytes / 2 ** 20)} MiB that JavaScript's heap may take. ` +
      'Write it for one row and use runAll, split it, or start Node with a larger --max-old-space-size.',
  );
}
