/** Stored keys and columns: released bytes, the format as docs/columns-format.md gives it, and bytes that lie. */
import { readFileSync } from 'node:fs';
import { inspect } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import {
  array,
  ClientKey,
  Column,
  circuit,
  createEvaluator,
  generateKeys,
  PublicKey,
  plan,
  ServerKey,
} from 'cipherloom/columns';
import * as tfhe from 'cipherloom/tfhe';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parametersOf, RECIPES } from '#internal/columns/core/parameters';
import { digestOfKeys } from '../support/bootstrapping.ts';
import { stream, unpack, withHeader, withPayload } from '../support/container.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { BEST_CPU } from '../support/environment.ts';
import { PART, rowsOf, useKeys } from './support.ts';

const golden = (name) => readFileSync(`test/golden/v1/columns-${name}.bin`);
const on = { device: BEST_CPU };

function closing(object) {
  onTestFinished(() => object.close());
  return object;
}

describe('released bytes', () => {
  const joined = [...rowsOf(300, (row) => 3 * row - 400), 511, -512, -1, -2, -3, -4, -5].map(BigInt);

  test('toy keys and columns open, and still work together', async () => {
    const clientKey = closing(ClientKey.fromBytes(golden('toy-client-key'), on));
    const publicKey = closing(PublicKey.fromBytes(golden('toy-public-key'), on));
    const evaluator = closing(await createEvaluator(ServerKey.fromBytes(golden('toy-server-key')), on));
    const x = Column.fromBytes(golden('toy-joined'), 'i10');
    expect(await clientKey.decrypt(x)).toEqual(joined);
    expect(await clientKey.decrypt(Column.fromBytes(golden('toy-arrays'), array('bool', 3)))).toEqual([
      [true, false, true],
      [false, false, true],
    ]);
    const scale = circuit({ x: 'i10', by: 'i10' }, (inputs) => ({ y: inputs.x.mul(inputs.by) }));
    const { y } = await evaluator.run(scale, { x, by: await publicKey.encrypt('i10', [-3]) });
    expect(await clientKey.decrypt(y)).toEqual(joined.map((value) => BigInt.asIntN(10, -3n * value)));
  });

  test('a real client key opens its column, and so does the format alone', async () => {
    const values = [0n, 1n, 2n ** 64n - 1n, 0x0123456789abcdefn, 42n];
    const clientKey = closing(ClientKey.fromBytes(golden('client-key'), on));
    expect(await clientKey.decrypt(Column.fromBytes(golden('column')))).toEqual(values);

    const [degree, prime, secret] = [65_536, 1_073_479_681, unpack(golden('client-key')).payload];
    const { header, payload } = unpack(golden('column'));
    expect([header.type, header.rows, header.parts]).toEqual(['u64', 5, [[5, 1, 1]]]);
    const words = stream(payload.subarray(0, 32), prime, 0, 8 * degree);
    const mask = rowsOf(degree, (index) => Number((words.readBigUInt64LE(8 * index) * BigInt(prime)) >> 64n));
    const blockAt = (row, block) => {
      const place = Number.parseInt(
        [...(8 * block + row).toString(2).padStart(16, '0')].reverse().join(''),
        2,
      );
      let phase = payload.readUInt32LE(32 + 4 * (5 * block + row));
      for (let index = 0; index < degree; index++)
        phase += (index <= place ? 1 : -1) * (secret[index] - 1) * mask[(place - index + degree) % degree];
      return BigInt(Math.round((32 * phase) / prime) & 31);
    };
    expect(
      values.map((_, row) =>
        rowsOf(16, (block) => blockAt(row, block) << BigInt(4 * block)).reduce((a, b) => a + b),
      ),
    ).toEqual(values);
  });

  // A real server key is too large to keep, and its payload has no meaning but by this list.
  test('the lists of keys are as released', () => {
    const digests = RECIPES.map((recipe) => [recipe.name, digestOfKeys(parametersOf(recipe).keys)]);
    expect(Object.fromEntries(digests)).toEqual({
      'columns-65536': 'a8354e0560270911',
      'columns-65536-small': 'f009922937a32eea',
      'columns-toy': 'b25524908035f947',
    });
  });
});

describe('new bytes', () => {
  const keyed = useKeys();

  test('every object comes back byte for byte, and only in its own scheme', async () => {
    const column = await keyed.encrypt(
      'u8',
      rowsOf(PART + 3, (row) => row % 251),
    );
    const objects = [
      ['client key', ClientKey, tfhe.ClientKey, keyed.clientKey],
      ['public key', PublicKey, bfv.PublicKey, await keyed.clientKey.createPublicKey()],
      ['server key', ServerKey, tfhe.ServerKey, keyed.serverKey],
      ['ciphertext', Column, tfhe.Ciphertext, column],
    ];
    for (const [kind, Class, Alien, object] of objects) {
      const bytes = object.toBytes();
      expect(
        Buffer.from(Class.fromBytes(Buffer.concat([Buffer.alloc(1), bytes]).subarray(1)).toBytes()).equals(
          bytes,
        ),
      ).toBe(true);
      expect(inspect(bytes)).toMatchObject({
        kind,
        scheme: 'columns',
        keyId: keyed.clientKey.keyId,
        insecure: true,
      });
      await expectRefusal(() => Alien.fromBytes(bytes), 'WRONG_KIND', /scheme 'columns'/);
      await expectRefusal(
        () => Class.fromBytes(withPayload(bytes, (payload) => payload.subarray(4))),
        'CORRUPT',
        /damaged/,
      );
      await expectRefusal(
        () => Class.fromBytes(withHeader(bytes, { insecure: false })),
        'CORRUPT',
        /misstates/,
      );
      await expectRefusal(
        () => Class.fromBytes(withHeader(bytes, { parameters: 'next' })),
        'UNSUPPORTED_VERSION',
        /'next'/,
      );
      await expectRefusal(
        () =>
          Class.fromBytes(
            withPayload(bytes, (payload) => Buffer.from(payload).fill(255, payload.length - 4)),
          ),
        'CORRUPT',
        /prime|secret/,
      );
      if (Class.fromStream)
        expect(Buffer.from((await Class.fromStream(object.toStream())).toBytes()).equals(bytes)).toBe(true);
    }
    expect(inspect(column.toBytes())).toMatchObject({ type: 'u8', rows: PART + 3 });
  });

  test('a column whose header lies is refused', async () => {
    const bytes = (await keyed.encrypt('u8', [1, 2, 3])).toBytes();
    const lies = [
      { rows: 4 },
      { rows: 0, parts: [] },
      { parts: [[3, 1, 2]] },
      { rows: 257, parts: [[257, 1, 1]] },
      { rows: 2 ** 31, parts: [[1, 2 ** 31, 1]] },
      { parts: 3 },
      { type: 'u7' },
    ];
    for (const lie of lies)
      await expectRefusal(() => Column.fromBytes(withHeader(bytes, lie)), 'CORRUPT', /damaged/);
    await expectRefusal(() => Column.fromBytes(bytes, 'i8'), 'TYPE_MISMATCH', /encrypted u8, where i8/);
  });

  test('a column that was altered and sealed again does not decrypt', async () => {
    const bytes = (await keyed.encrypt('u8', [1, 2, 3])).toBytes();
    const altered = withPayload(bytes, (payload) => Buffer.from(payload).fill(7, 0, 32));
    await expectRefusal(
      () => keyed.decrypt(Column.fromBytes(altered)),
      'CORRUPT',
      /does not decrypt to clean values/,
    );
  });

  test.each([1, 5, 129, 3 * PART + 17])(
    'plan gives the sizes of %i rows, which follow their number',
    async (rows) => {
      const flip = circuit({ x: 'u12' }, ({ x }) => ({ y: x.lt(9) }));
      const { sizes } = plan({ circuits: [flip], rows, insecure: true });
      const x = await keyed.encrypt('u12', Array(rows).fill(3));
      const { y } = await keyed.evaluator.run(flip, { x });
      const [input, output, clientKey, serverKey] = [x, y, keyed.clientKey, keyed.serverKey].map(
        (each) => unpack(each.toBytes()).payload.length,
      );
      expect(sizes).toMatchObject({
        clientKey,
        serverKey,
        circuits: [{ inputs: { x: input }, outputs: { y: output } }],
      });
      expect(input).toBeLessThanOrEqual(12 * rows + 96 * Math.ceil(rows / PART));
    },
  );

  test('a streamed server key is made as it is read, and works', async () => {
    const fractions = [];
    const onProgress = ({ fraction }) => fractions.push(fraction);
    const { clientKey, serverKey } = await generateKeys({
      insecure: true,
      streamed: true,
      onProgress,
      ...on,
    });
    closing(clientKey);
    const reader = serverKey.getReader();
    const pieces = [(await reader.read()).value, (await reader.read()).value];
    expect(fractions.length).toBe(1);
    for (let next = await reader.read(); !next.done; next = await reader.read()) pieces.push(next.value);
    expect(fractions.at(-1)).toBe(1);
    const evaluator = closing(await createEvaluator(await ServerKey.fromStream(pieces), on));
    expect(
      await clientKey.decrypt(await evaluator.reduce('sum', await clientKey.encrypt('u4', [15, 14]))),
    ).toEqual([29n]);
  });

  test('making keys can be cancelled, streamed or not', async () => {
    const options = () => {
      const controller = new AbortController();
      return { insecure: true, signal: controller.signal, onProgress: () => controller.abort(), ...on };
    };
    await expectRefusal(() => generateKeys(options()), 'ABORTED', /./);
    const { serverKey } = await generateKeys({ ...options(), streamed: true });
    await expectRefusal(() => ServerKey.fromStream(serverKey), 'ABORTED', /./);
  });
});
