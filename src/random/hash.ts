import { sha256 } from '#platform';
import { bytesOf } from '../support/arrays.ts';

/** A hash of some byte strings, each of which is hashed first, so that none can run into the next. */
export function hashOf(parts: readonly (ArrayBufferView | string)[]): Uint8Array {
  const hashes = new Uint8Array(32 * parts.length);
  for (const [index, part] of parts.entries()) {
    hashes.set(sha256(typeof part === 'string' ? new TextEncoder().encode(part) : bytesOf(part)), 32 * index);
  }
  return Uint8Array.from(sha256(hashes));
}
