/** The sizes of ciphertexts. */
import { checkHostMemory } from '../support/host-memory.ts';
import { rlweCount } from './ciphertext.ts';
import type { Shape } from './circuit/semantics/operations.ts';
import { type Parameters, topLevel } from './core/parameters.ts';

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
