/** Reads stored objects by docs/format.md, with BigInt and another ChaCha20, and checks the cryptography in them. */
import { array, generateKeys } from 'cipherloom/tfhe';
import { describe, expect, test } from 'vitest';
import { pack, stream, unpack } from '../support/container.ts';
import { expectNoise } from '../support/noise.ts';

const DEGREE = 2048;
const list = (length, make) => Array.from({ length }, (_, index) => make(index));

/** body - mask . secret, as a signed 32-bit number. */
function phase(body, mask, secret) {
  const product = secret.reduce((sum, bit, index) => sum + bit * mask.readUInt32LE(4 * index), 0);
  return (body - product) | 0;
}

/** One coefficient of body - mask * secret, by the schoolbook negacyclic product modulo 2^64. */
function ringPhase(body, mask, secret, coefficient) {
  let phase = body.readBigUInt64LE(8 * coefficient);
  for (const [index, bit] of secret.entries()) {
    const term = BigInt(bit) * mask.readBigUInt64LE(8 * ((coefficient - index + DEGREE) % DEGREE));
    phase += index > coefficient ? term : -term;
  }
  return phase;
}

describe.each([
  { options: {}, name: 'classic', dimension: 918, baseLog: 4, levels: 4, noise: 13, purposes: [2] },
  {
    options: { lowLatency: true },
    name: 'low-latency',
    dimension: 920,
    baseLog: 3,
    levels: 5,
    noise: 13,
    purposes: [2, 3],
  },
  { options: { gpu: true }, name: 'gpu', dimension: 882, baseLog: 2, levels: 8, noise: 14, purposes: [10] },
])('the $name parameters', async ({ options, name, dimension, baseLog, levels, noise, purposes }) => {
  const { clientKey, serverKey } = await generateKeys(options);
  const secrets = [...unpack(clientKey.toBytes()).payload];
  const [ring, small] = [secrets.slice(0, DEGREE), secrets.slice(DEGREE)];
  const { header, payload } = unpack(serverKey.toBytes());
  const seed = payload.subarray(0, 32);

  test('have balanced binary secrets, and say what they are', () => {
    expect(header).toEqual({ scheme: 'tfhe', parameters: name, insecure: false, keyId: clientKey.keyId });
    expect(small).toHaveLength(dimension);
    for (const secret of [ring, small]) {
      const ones = secret.filter((bit) => bit === 1).length;
      expect(Math.abs(ones - secret.length / 2)).toBeLessThan(3 * Math.sqrt(secret.length));
    }
    expect(pack(unpack(clientKey.toBytes()))).toEqual(clientKey.toBytes());
  });

  test('give fresh ciphertexts that hold base-4 digits, lowest first', async () => {
    const stored = unpack((await clientKey.encrypt(array('i6', 2), [27, -2])).toBytes());
    expect(stored.header).toMatchObject({ type: 'i6[2]', seeded: true });
    const phases = list(6, (block) =>
      phase(
        stored.payload.readUInt32LE(32 + 4 * block),
        stream(stored.payload.subarray(0, 32), 0, block, 4 * DEGREE),
        ring,
      ),
    );
    expect(phases.map((word) => Math.round(word / 2 ** 27) + 0)).toEqual([3, 2, 1, 2, 3, 3]);
  });

  test('hide each fresh block under the rounding of a 64-bit mask', async () => {
    const stored = unpack((await clientKey.encrypt('u2048', 0)).toBytes()).payload;
    const errors = list(1024, (block) =>
      phase(stored.readUInt32LE(32 + 4 * block), stream(stored.subarray(0, 32), 0, block, 4 * DEGREE), ring),
    );
    const variance = errors.reduce((sum, error) => sum + error ** 2, 0) / errors.length;
    expect(Math.abs(variance / (ring.filter(Boolean).length / 12) - 1)).toBeLessThan(0.25);
  });

  test('give a key-switch key with the stated noise', () => {
    const errors = list(DEGREE * levels, (row) => {
      const message = ring[Math.floor(row / levels)] * 2 ** (32 - baseLog * ((row % levels) + 1));
      return phase(payload.readUInt32LE(32 + 4 * row) - message, stream(seed, 1, row, 4 * dimension), small);
    });
    expectNoise(errors, noise);
  });

  test('give bootstrap keys with the stated noise', () => {
    const indicators = (size) =>
      list((dimension / size) << size, (ggsw) => {
        const group = small.slice(size * (ggsw >> size)).slice(0, size);
        return Number(group.reduce((sum, bit, place) => sum + (bit << place), 0) === ggsw % 2 ** size);
      });
    const keys = [
      { purpose: 2, base: 23n, bits: small },
      { purpose: 3, base: 22n, bits: indicators(4) },
      { purpose: 10, base: 23n, bits: indicators(3) },
    ].filter(({ purpose }) => purposes.includes(purpose));
    let start = 32 + 4 * DEGREE * levels;
    for (const { purpose, base, bits } of keys) {
      const errors = list(600, (sample) => {
        const row = (sample * 617 + 2 * bits.length - 1) % (2 * bits.length);
        const coefficient = sample % 3 === 0 ? 0 : (sample * 911) % DEGREE;
        const factor = row % 2 === 0 ? -ring[coefficient] : Number(coefficient === 0);
        const message = BigInt(factor * bits[row >> 1]) << (64n - base);
        const body = payload.subarray(start + 8 * DEGREE * row);
        return Number(
          BigInt.asIntN(
            64,
            ringPhase(body, stream(seed, purpose, row, 8 * DEGREE), ring, coefficient) - message,
          ),
        );
      });
      expectNoise(errors, 17);
      start += 2 * bits.length * 8 * DEGREE;
    }
    expect(payload.length).toBe(start);
  });
});
