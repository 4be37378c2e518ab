/** Keys and ciphertexts live in the host's memory, whichever device makes them. */
import { hostMemoryBytes } from '#platform';
import { CipherloomError } from '../support/errors.ts';
import { rlweCount } from './ciphertext.ts';
import { type Parameters, topLevel } from './core/parameters.ts';
import type { Shape } from './plan/operations.ts';

/** @internal Refuses what could not be held even if nothing else were. */
export function checkHostMemory(what: string, bytes: number, remedy: string): void {
  const total = hostMemoryBytes();
  if (bytes <= total) return;
  const [needed, most] = [bytes, total].map((count) => count.toLocaleString('en-US'));
  throw new CipherloomError(
    'OUT_OF_MEMORY',
    `${what} would take ${needed} bytes, and this machine has at most ${most} bytes of memory. ${remedy}`,
  );
}

/** @internal `halves` is 1 for a ciphertext whose masks are a seed, and 2 for any other. */
export function ciphertextBytes(parameters: Parameters, shape: Shape, level: number, halves: 1 | 2): number {
  return halves * rlweCount(parameters, shape) * parameters.levels[level].length * 4 * parameters.degree;
}

/** @internal */
export function checkRoomToEncrypt(parameters: Parameters, shape: Shape, halves: 1 | 2): void {
  checkHostMemory(
    'This ciphertext',
    ciphertextBytes(parameters, shape, topLevel(parameters), halves),
    'Encrypt the data as several shorter vectors, or make keys for narrower ranges or fewer products in a row.',
  );
}
