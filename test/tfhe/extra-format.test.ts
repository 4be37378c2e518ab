/** Reads the optional keys and the shared-mask forms by docs/format.md, and checks the cryptography in them. */
import { createHash } from 'node:crypto';
import { circuit, createEvaluator, generateKeys, plain, random } from 'cipherloom/tfhe';
import { describe, expect, test } from 'vitest';
import { stream, unpack } from '../support/container.ts';
import { expectNoise } from '../support/noise.ts';

const DEGREE = 2048;
const list = (length, make) => Array.from({ length }, (_, index) => make(index));

/** Little-endian integers of `size` bytes. */
const integers = (bytes, size) =>
  list(bytes.length / size, (index) =>
    BigInt(
      `0x${Buffer.from(bytes.subarray(index * size, (index + 1) * size))
        .reverse()
        .toString('hex')}`,
    ),
  );

/** One coefficient of body - sum of mask * secret over polynomials of this degree, by the schoolbook product. */
function ringPhase(body, mask, secret, coefficient, degree = DEGREE) {
  let phase = body[coefficient];
  for (const [index, bit] of secret.entries()) {
    if (bit === 0) continue;
    const power = index % degree;
    const term = mask[index - power + ((coefficient - power + degree) % degree)];
    phase += power > coefficient ? term : -term;
  }
  return phase;
}

/** Cuts bytes into parts of these sizes, which must account for all of them. */
function split(bytes, sizes) {
  expect(bytes.length).toBe(sizes.reduce((sum, size) => sum + size));
  let end = 0;
  return sizes.map((size) => {
    end += size;
    return bytes.subarray(end - size, end);
  });
}

describe('real keys with compression', async () => {
  const { clientKey, serverKey } = await generateKeys({ compression: true });
  const [ring, , secret] = split(unpack(clientKey.toBytes()).payload, [DEGREE, 918, 1024]);
  const { header, payload } = unpack(serverKey.toBytes());
  const [seed, , packing, decompression] = split(payload, [
    32,
    32_768 + 918 * 32_768,
    6144 * 1024,
    1024 * 32_768,
  ]);

  test('give a public key with the stated noise', async () => {
    const [ownSeed, bodyBytes] = split(unpack((await clientKey.createPublicKey()).toBytes()).payload, [
      32,
      8 * DEGREE,
    ]);
    const [mask, body] = [stream(ownSeed, 4, 0, 8 * DEGREE), bodyBytes].map((bytes) => integers(bytes, 8));
    expectNoise(
      list(600, (index) => Number(BigInt.asIntN(64, ringPhase(body, mask, ring, 3 * index)))),
      17,
    );
  });

  test('give a packing key with the stated noise', () => {
    expect(header.extras).toEqual(['compression']);
    const errors = [0, 1, 2, 11, 3000, 4001, 6142, 6143].flatMap((row) => {
      const mask = integers(stream(seed, 5, row, 4096), 4);
      const body = integers(packing.subarray(1024 * row, 1024 * (row + 1)), 4);
      body[0] -= BigInt(ring[Math.floor(row / 3)]) << BigInt(28 - 4 * (row % 3));
      return list(86, (index) => Number(BigInt.asIntN(32, ringPhase(body, mask, secret, 3 * index, 256))));
    });
    expectNoise(errors, 11);
  });

  test('give a decompression key with the stated noise', () => {
    const errors = [1, 3, 5, 2047].flatMap((row) => {
      const mask = integers(stream(seed, 6, row, 8 * DEGREE), 8);
      const body = integers(decompression.subarray(8 * DEGREE * row, 8 * DEGREE * (row + 1)), 8);
      body[0] -= BigInt(secret[row >> 1]) << 41n;
      return list(150, (index) => Number(BigInt.asIntN(64, ringPhase(body, mask, ring, 13 * index))));
    });
    expectNoise(errors, 17);
  });

  test('give compressed blocks of twelve bits a word', async () => {
    const evaluator = await createEvaluator(serverKey);
    const compressed = await evaluator.compress(await clientKey.encrypt('u8', 0b10_00_11_01));
    await evaluator.close();
    const stored = unpack(compressed.toBytes());
    expect(stored.header).toMatchObject({ type: 'u8', form: 'compressed', first: 0 });
    const [mask, bodies] = split(stored.payload, [1536, 6]).map((bytes) =>
      list(
        (bytes.length * 2) / 3,
        (index) => (bytes.readUInt16LE((12 * index) >> 3) >> (4 * (index & 1))) & 4095,
      ),
    );
    const digits = bodies.map((body, shift) => {
      const product = secret.reduce((sum, bit, index) => {
        const wraps = index % 256 < shift;
        return sum + bit * (wraps ? -mask[index - shift + 256] : mask[index - shift]);
      }, 0);
      return ((body - product + 256) & 4095) >> 9;
    });
    expect(digits).toEqual([1, 3, 0, 2]);
  });
});

describe('toy keys with draws and squashing', async () => {
  const { clientKey, serverKey } = await generateKeys({ insecure: true, random: true, squashing: true });
  const [ring, small, secret] = split(unpack(clientKey.toBytes()).payload, [DEGREE, 8, 2 * DEGREE]);
  const [seed, , drawing, squashing] = split(unpack(serverKey.toBytes()).payload, [
    32,
    9 * 32_768,
    8 * 32_768,
    72 * 32_768,
  ]);

  test('give a squashing key with the stated noise', () => {
    const ggsw = Math.max(0, small.indexOf(1));
    const errors = list(9, (offset) => {
      const row = 9 * ggsw + offset;
      const mask = integers(stream(seed, 8, row, 32 * DEGREE), 16);
      const body = integers(squashing.subarray(16 * DEGREE * row, 16 * DEGREE * (row + 1)), 16);
      const column = Math.floor(offset / 3);
      return list(70, (sample) => {
        const index = 29 * sample;
        const factor = column < 2 ? -secret[column * DEGREE + index] : Number(index === 0);
        const message = BigInt(factor * small[ggsw]) << BigInt(104 - 24 * (offset % 3));
        return Number(BigInt.asIntN(128, ringPhase(body, mask, secret, index) - message));
      });
    });
    expectNoise(errors.flat(), 30);
  });

  test("draw the stated function of the seed and of the key's own secret", async () => {
    const bits = list(8, (ggsw) => {
      const mask = integers(stream(seed, 7, 2 * ggsw + 1, 8 * DEGREE), 8);
      const body = integers(drawing.subarray(8 * DEGREE * (2 * ggsw + 1)).subarray(0, 8), 8);
      return Number(BigInt.asUintN(64, ringPhase(body, mask, ring, 0) + 2n ** 40n) >> 41n);
    });
    const key = createHash('sha256').update('cipherloom random 63 123456789').digest();
    const digits = list(32, (block) => {
      const mask = stream(key, 0, block, 36);
      const sum = bits.reduce((total, bit, index) => total + bit * (mask.readUInt32LE(4 * index) >>> 20), 0);
      return (block === 31 ? [1, 1, 0, 0] : [2, 3, 1, 0])[
        ((64 + (mask.readUInt32LE(32) >>> 20) - sum) & 4095) >> 10
      ];
    });

    const evaluator = await createEvaluator(serverKey);
    const subject = circuit({ seed: plain('u128') }, ({ seed }) => ({
      value: random('u64', seed, { bits: 63 }),
    }));
    const { value } = await evaluator.run(subject, { seed: 123_456_789 });
    await evaluator.close();
    expect(await clientKey.decrypt(value)).toBe(
      digits.reduceRight((total, digit) => 4n * total + BigInt(digit), 0n),
    );
  });
});
