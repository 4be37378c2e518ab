/** Checks rows of residues in users' typed arrays, and moves them to and from the size of word that a device uses. */
import { bytesOf, wordsOf } from '../support/arrays.ts';
import { outOfRange } from '../support/integers.ts';

export type Residues = Uint32Array | BigUint64Array;

/** The first place whose element is not below the prime, or -1. It compares halves, which needs no BigInt. */
function findUnreduced(words: Uint32Array, elementWords: number, prime: bigint): number {
  const [low, high] = [Number(prime & 0xffffffffn), Number(prime >> 32n)];
  if (elementWords === 1) {
    for (let index = 0; index < words.length && high === 0; index++) if (words[index] >= low) return index;
    return -1;
  }
  for (let index = 0; index < words.length; index += 2) {
    if (words[index + 1] > high || (words[index + 1] === high && words[index] >= low)) return index / 2;
  }
  return -1;
}

/** A copy with `elementWords` words for each element. Dropped upper words must be zero. */
function resizeWords(words: Uint32Array, from: number, to: number): Uint32Array {
  if (from === to) return words.slice();
  const resized = new Uint32Array((words.length / from) * to);
  for (let index = 0; index < words.length / from; index++) resized[index * to] = words[index * from];
  return resized;
}

const wordsPerElement = (data: Residues): number => data.BYTES_PER_ELEMENT / 4;

/** A checked copy of `data` for a device. `what` names the element at an index. */
export function toDeviceBytes(
  data: Residues,
  prime: bigint,
  deviceWords: number,
  what: (index: number) => string,
): Uint8Array {
  const words = wordsOf(bytesOf(data));
  const unreduced = findUnreduced(words, wordsPerElement(data), prime);
  if (unreduced >= 0)
    throw outOfRange(what(unreduced), { bound: prime, name: `the modulus, ${prime}` }, false);
  return bytesOf(resizeWords(words, wordsPerElement(data), deviceWords));
}

/** Puts a device's words into `data`. */
export function fromDeviceBytes(bytes: Uint8Array, deviceWords: number, data: Residues): void {
  const isAlike = deviceWords === wordsPerElement(data);
  bytesOf(data).set(
    isAlike ? bytes : bytesOf(resizeWords(wordsOf(bytes), deviceWords, wordsPerElement(data))),
  );
}
