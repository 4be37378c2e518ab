/** Stored objects: round trips, and well-sealed bytes that say what they should not. */
import { inspect } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { describe, expect, test } from 'vitest';
import { unpack, withHeader, withPayload } from '../support/container.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { checkCircuit } from '../support/vectors.ts';

describe.each([
  ['bfv', bfv, ckks],
  ['ckks', ckks, bfv],
])('%s', async (scheme, library, otherLibrary) => {
  const circuit = library.circuit({ x: library.vector(3, { range: [-4, 9] }) }, ({ x }) => ({
    y: x.square().rotate(1),
  }));
  const { clientKey, serverKey, inputs, outputs } = await checkCircuit(library, circuit, { device: 'wasm' });
  const objects = [
    ['circuit', 'Circuit', circuit],
    ['client key', 'ClientKey', clientKey],
    ['server key', 'ServerKey', serverKey],
    ['public key', 'PublicKey', await clientKey.createPublicKey()],
    ['switch key', 'SwitchKey', await clientKey.createSwitchKey(clientKey)],
    ['ciphertext', 'Ciphertext', inputs.x],
    ['ciphertext', 'Ciphertext', outputs.y],
  ];

  test.each(objects)(
    'a %s comes back byte for byte, and only in its own scheme',
    async (kind, name, object) => {
      const bytes = object.toBytes();
      const copy = library[name].fromBytes(Buffer.concat([Buffer.alloc(1), bytes]).subarray(1));
      expect([copy instanceof library[name], Buffer.from(copy.toBytes()).equals(bytes)]).toEqual([
        true,
        true,
      ]);
      expect(inspect(bytes)).toMatchObject({
        kind,
        scheme,
        ...(kind === 'circuit' ? {} : { keyId: clientKey.keyId, insecure: true }),
      });
      await expectRefusal(
        () => otherLibrary[name].fromBytes(bytes),
        'WRONG_KIND',
        new RegExp(`scheme '${scheme}'`),
      );
      await expectRefusal(
        () => library[name].fromBytes(withPayload(bytes, (payload) => payload.subarray(4))),
        'CORRUPT',
        /damaged/,
      );
    },
  );

  test.each(objects.slice(1))(
    'a %s may not pass toy parameters off as secure, or hold a value too large',
    async (_, name, object) => {
      const bytes = object.toBytes();
      await expectRefusal(
        () => library[name].fromBytes(withHeader(bytes, { insecure: false })),
        'INSECURE_PARAMETERS',
        /degree 256/,
      );
      const unreduced = withPayload(bytes, (payload) => payload.fill(0x7f, payload.length - 4));
      await expectRefusal(() => library[name].fromBytes(unreduced), 'CORRUPT', /below its prime|its secret/);
    },
  );

  const stored = outputs.y.toBytes();
  const { ring, shape } = unpack(stored).header;
  test.each([
    [{ level: 99 }, /its level/],
    [{ noiseBits: 500 }, /no noise that would decrypt/],
    [{ noiseBits: null }, /no noise that would decrypt/],
    [{ drift: -1 }, /no noise that would decrypt/],
    [{ shape: { ...shape, length: 2 ** 24 } }, /header calls for/],
    [{ shape: { ...shape, range: [5] } }, /least and the greatest/],
    [{ ring: { ...ring, degree: 2 ** 30 } }, /ring degree/],
    [{ ring: { ...ring, primes: ring.primes.with(0, 65539) } }, /1 modulo 512/],
    [{ ring: { ...ring, specialPrimes: ring.primes } }, /twice/],
    [{ ring: { ...ring, levels: ['3', '1'] } }, /fit size/],
    [{ keyId: 7 }, /key id/],
  ])('a ciphertext with a bad header, case %#, is refused', async (changes, message) => {
    await expectRefusal(() => library.Ciphertext.fromBytes(withHeader(stored, changes)), 'CORRUPT', message);
  });

  test('a ciphertext whose numbers were changed does not decrypt', async () => {
    const altered = withPayload(stored, (payload) => payload.fill(0, payload.length - 4));
    await expectRefusal(() => clientKey.decrypt(library.Ciphertext.fromBytes(altered)), 'CORRUPT', /altered/);
  });

  const json = JSON.parse(unpack(circuit.toBytes()).payload);
  const withSteps = (...steps) =>
    withPayload(circuit.toBytes(), () => Buffer.from(JSON.stringify({ ...json, steps })));
  test.each([
    [[{ op: 'gamma', of: [0] }], 'UNSUPPORTED_VERSION', /'gamma'/],
    [[{ op: 'add', of: [0, 1] }], 'CORRUPT', /before making it/],
    [[{ op: 'add', of: [0] }], 'CORRUPT', /2 operands/],
    [[{ op: 'rotate', of: [0], sizes: [3] }], 'CORRUPT', /less than the length/],
    [[{ op: 'slice', of: [0] }], 'CORRUPT', /slice/],
    [[{ op: 'constant', of: [], constants: ['x'] }], 'CORRUPT', /A number/],
  ])('a circuit with bad steps, case %#, is refused', async (steps, code, message) => {
    await expectRefusal(() => library.Circuit.fromBytes(withSteps(...steps)), code, message);
  });
});
