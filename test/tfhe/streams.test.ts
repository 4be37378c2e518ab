/** Keys and ciphertexts in pieces. */
import { createReadStream, readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { array, Ciphertext, CiphertextList, ServerKey } from 'cipherloom/tfhe';
import { describe, expect, test, vi } from 'vitest';
import { expectRefusal } from '../support/encrypted.ts';

const pathOf = (name) => new URL(`../golden/v1/${name}.bin`, import.meta.url);

/** Gives one buffer again and again, as a socket may. */
async function* inPieces(bytes, size) {
  const piece = new Uint8Array(size);
  for (let start = 0; start < bytes.length; start += size) {
    const rest = bytes.subarray(start, start + size);
    piece.set(rest);
    yield piece.subarray(0, rest.length);
  }
}

describe.each([
  ['toy-extras-server-key', ServerKey],
  ['fresh-ciphertext', Ciphertext],
  ['computed-ciphertext', Ciphertext],
  ['compressed-member', Ciphertext],
  ['squashed-ciphertext', Ciphertext],
  ['compact-list', CiphertextList],
  ['compressed-list', CiphertextList],
])('%s', (name, kind) => {
  const bytes = readFileSync(pathOf(name));
  const size = Math.ceil(bytes.length / 50) | 1;

  test('streams in and out as the stored bytes, with progress', async () => {
    const [reading, writing] = [vi.fn(), vi.fn()];
    const opened = await kind.fromStream(inPieces(bytes, size), { onProgress: reading });
    expect(bytes.equals(await buffer(opened.toStream({ onProgress: writing })))).toBe(true);
    for (const onProgress of [reading, writing])
      expect(onProgress).toHaveBeenLastCalledWith({ done: bytes.length, total: bytes.length, fraction: 1 });
    for (const source of [opened.toStream(), createReadStream(pathOf(name))])
      expect(bytes.equals((await kind.fromStream(source)).toBytes())).toBe(true);
  });

  test('is refused if it is cut, damaged, too long or cancelled', async () => {
    const read = (spoilt) => () => kind.fromStream(inPieces(spoilt, size));
    for (const length of [0, 20, 60, bytes.length - 40, bytes.length - 1])
      await expectRefusal(read(bytes.subarray(0, length)), 'TRUNCATED', /cut short/);
    const flipped = Uint8Array.from(bytes);
    flipped[bytes.length - 40] ^= 1;
    await expectRefusal(read(flipped), 'CORRUPT', /checksum/);
    await expectRefusal(read(Buffer.concat([bytes, Buffer.of(0)])), 'TOO_LARGE', /should end after/);

    const controller = new AbortController();
    const options = { signal: controller.signal, onProgress: () => controller.abort() };
    await expectRefusal(() => kind.fromStream(inPieces(bytes, size), options), 'ABORTED', /cancelled/);
    await expectRefusal(() => buffer(kind.fromBytes(bytes).toStream(options)), 'ABORTED', /cancelled/);
  });
});

test('a stream of another type, kind or scheme is refused', async () => {
  const open = (name) => createReadStream(pathOf(name));
  expect((await Ciphertext.fromStream(open('fresh-ciphertext'), 'u64', {})).type).toBe('u64');
  await expectRefusal(
    () => Ciphertext.fromStream(open('fresh-ciphertext'), 'u8'),
    'TYPE_MISMATCH',
    /u64, where u8/,
  );
  await expectRefusal(
    () => ServerKey.fromStream(open('fresh-ciphertext')),
    'WRONG_KIND',
    /hold a ciphertext/,
  );
  await expectRefusal(() => ServerKey.fromStream(open('bfv-server-key')), 'WRONG_KIND', /scheme 'bfv'/);
  await expectRefusal(
    () => CiphertextList.fromStream(open('compact-list'), { signal: 'bool' }),
    'TYPE_MISMATCH',
    /"signal": bool/,
  );

  const types = { flag: 'bool', pair: array('i8', 2) };
  const reading = CiphertextList.fromStream(open('compact-list'), types);
  types.flag = 'u2';
  expect((await reading).ciphertexts.flag.type).toBe('bool');
});
