/** Between bigints and the words of a device. Hexadecimal text is the quickest way in and out of a bigint. */
import type { Task } from '../support/tasks.ts';
import { GROUP, vectorBytes } from './kernels/numbers.ts';

const firstWordOf = (index: number, words: number): number =>
  (index - (index % GROUP)) * words + (index % GROUP);

/** The value of a digit of `toString(16)`, from its character code. */
const hexValue = (code: number): number => (code & 15) + 9 * (code >> 6);

const HEX_CODES = new TextEncoder().encode('0123456789abcdef');

/** Packs `count` values, each of which must fit `words`. */
export function* pack(count: number, valueAt: (index: number) => bigint, words: number): Task<Uint32Array> {
  const packed = new Uint32Array(vectorBytes(count, words) / 4);
  for (let index = 0; index < count; index++) {
    const text = valueAt(index).toString(16);
    for (let end = text.length, at = firstWordOf(index, words); end > 0; end -= 8, at += GROUP) {
      let word = 0;
      for (let place = Math.max(0, end - 8); place < end; place++)
        word = (word << 4) | hexValue(text.charCodeAt(place));
      packed[at] = word;
    }
    if (index % GROUP === 0) yield;
  }
  return packed;
}

/** Appends `count` values to `values`. */
export function* unpack(packed: Uint32Array, count: number, words: number, values: bigint[]): Task<void> {
  const decoder = new TextDecoder();
  const length = 2 + 8 * words;
  const codes = new TextEncoder().encode('0x'.padEnd(length, '0').repeat(GROUP));
  for (let first = 0; first < count; first += GROUP) {
    for (let place = 0; place < GROUP * words; place++) {
      const word = packed[first * words + place];
      const last = ((place % GROUP) + 1) * length - 8 * Math.floor(place / GROUP) - 1;
      for (let digit = 0; digit < 8; digit++) codes[last - digit] = HEX_CODES[(word >>> (4 * digit)) & 15];
    }
    const text = decoder.decode(codes);
    for (let index = 0; index < Math.min(GROUP, count - first); index++)
      values.push(BigInt(text.slice(index * length, (index + 1) * length)));
    yield;
  }
}
