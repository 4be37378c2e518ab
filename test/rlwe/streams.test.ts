/** Keys and ciphertexts in pieces. */
import { PassThrough, Readable } from 'node:stream';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { describe, expect, test } from 'vitest';
import { expectRefusal } from '../support/encrypted.ts';
import { range } from '../support/vectors.ts';

const cut = (bytes, size) =>
  range(Math.ceil(bytes.length / size), (index) => bytes.subarray(index * size, (index + 1) * size));

describe.each([
  ['BFV', bfv, ckks],
  ['CKKS', ckks, bfv],
])('%s', async (_, library, otherLibrary) => {
  const type = library.vector(8, { range: [0, 1] });
  const circuits = [library.circuit({ x: type }, ({ x }) => ({ y: x.square().sum() }))];
  const { clientKey, serverKey } = await library.generateKeys({
    circuits,
    insecure: true,
    device: 'wasm',
    threads: 1,
  });
  const objects = {
    ServerKey: serverKey,
    SwitchKey: await clientKey.createSwitchKey(clientKey),
    Ciphertext: await clientKey.encrypt(
      type,
      range(8, () => 1),
    ),
  };

  describe.each(Object.entries(objects))('a %s', (name, object) => {
    const [Class, bytes] = [library[name], Buffer.from(object.toBytes())];

    test('streams as the bytes that it stores, from any kind of source', async () => {
      const fractions = [];
      const stream = object.toStream({ onProgress: ({ fraction }) => fractions.push(fraction) });
      expect(bytes.equals(Buffer.from(await new Response(stream).arrayBuffer()))).toBe(true);
      expect(fractions.at(-1)).toBe(1);
      for (const source of [object.toStream(), Readable.from(cut(bytes, 1001)), cut(bytes, 7)])
        expect(bytes.equals((await Class.fromStream(source)).toBytes())).toBe(true);
    });

    test('is refused if it is cut, damaged, followed by more, or of another scheme', async () => {
      for (const length of [0, 10, 100, bytes.length - 100, bytes.length - 1])
        await expectRefusal(() => Class.fromStream([bytes.subarray(0, length)]), 'TRUNCATED', /cut short/);
      for (const fromEnd of [1, 36, 33, 500]) {
        const damaged = Buffer.from(bytes);
        damaged[bytes.length - fromEnd] ^= 0x80;
        await expectRefusal(() => Class.fromStream([damaged]), 'CORRUPT', /damaged/);
      }
      await expectRefusal(() => Class.fromStream([bytes, bytes]), 'TOO_LARGE', /should end/);
      await expectRefusal(
        () => otherLibrary[name].fromStream([bytes]),
        'WRONG_KIND',
        /belongs to the scheme/,
      );
      await expectRefusal(() => Class.fromStream(['text']), 'INVALID_ARGUMENT', /must give bytes/);
    });

    test('lets go of a source that fails, holds a bad coefficient, or is cancelled', async () => {
      let [closed, pulled] = [0, 0];
      async function* source(pieces, last) {
        try {
          for (const piece of pieces) {
            pulled++;
            yield piece;
          }
          await last();
        } finally {
          closed++;
        }
      }
      const reset = () => Promise.reject(new Error('reset by peer'));
      await expectRefusal(
        () => Class.fromStream(source([bytes.subarray(0, 900)], reset)),
        'TRUNCATED',
        /after 900 bytes: reset by peer/,
      );
      const pieces = cut(Buffer.from(bytes).fill(0xff, bytes.length - 40, bytes.length - 32), 16);
      pulled = 0;
      await expectRefusal(() => Class.fromStream(source(pieces, reset)), 'CORRUPT', /not below its prime/);
      expect(pulled).toBeLessThan(pieces.length);
      const controller = new AbortController();
      const watchers = { signal: controller.signal, onProgress: () => controller.abort() };
      await expectRefusal(
        () => Class.fromStream(source(cut(bytes, 64), reset), watchers),
        'ABORTED',
        /cancelled/,
      );
      await expect.poll(() => closed).toBe(3);
    });

    test('refuses a stream that is locked, unlocks one that it read, and ends one that stalls', async () => {
      const stream = new Blob([bytes]).stream();
      const reader = stream.getReader();
      await expectRefusal(() => Class.fromStream(stream), 'INVALID_ARGUMENT', /is locked/);
      reader.releaseLock();
      await Class.fromStream(stream);
      await expectRefusal(() => Class.fromStream(stream), 'TRUNCATED', /./);

      const stalled = new PassThrough();
      stalled.write(bytes.subarray(0, 100));
      await expectRefusal(
        () => Class.fromStream(stalled, { signal: AbortSignal.timeout(20) }),
        'ABORTED',
        /cancelled/,
      );
      expect(stalled.destroyed).toBe(true);
    });
  });
});
