/** Keys and ciphertexts live in the host's memory, whichever device makes them. */
import { hostMemoryBytes } from '#platform';
import { CipherloomError } from './errors.ts';

/** Asking the system takes longer than a small call's other checks, and any machine has this much. */
const SURELY_FITTING_BYTES = 2 ** 27;

/** Refuses what could not be held even if nothing else were. */
export function checkHostMemory(what: string, bytes: number, remedy: string): void {
  if (bytes <= SURELY_FITTING_BYTES) return;
  const total = hostMemoryBytes();
  if (bytes <= total) return;
  const [needed, most] = [bytes, total].map((count) => count.toLocaleString('en-US'));
  throw new CipherloomError(
    'OUT_OF_MEMORY',
    `${what} would take ${needed} bytes, and this machine has at most ${most} bytes of memory. ${remedy}`,
  );
}

export function checkRoomForOutputs(bytes: number): void {
  checkHostMemory(
    'The outputs of this run',
    bytes,
    'Run fewer rows at a time, and store their outputs in between.',
  );
}
