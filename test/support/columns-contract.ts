/** What an evaluator of columns promises besides, wherever it computes. A toy key's parts have 256 rows. */
import { array, circuit, concat, generateKeys, plain } from 'cipherloom/columns';
import * as tfhe from 'cipherloom/tfhe';
import { expect, test } from 'vitest';

const mix = circuit({ x: 'u4', y: 'u4', k: 'u4', p: plain('u4') }, ({ x, y, k, p }) => ({
  z: x.xor(y).add(k).add(p),
}));
const nibbles = (rows, step) =>
  Array.from({ length: rows }, (_, row) => (row * step + (row >> 4) + (row >> 8)) % 16);

/** `current` gives the suite's keys and evaluator. */
export function testColumnsContract(current, open, device) {
  const encrypt = (type, values) => current().keys.clientKey.encrypt(type, values);
  const decrypt = async (column) => (await current().keys.clientKey.decrypt(column)).map(Number);

  test('long columns keep their order, with plain columns and columns of one, however they were joined', async () => {
    const [x, y, p] = [1, 3, 7].map((step) => nibbles(513, step));
    const expected = x.map((_, row) => ((x[row] ^ y[row]) + 5 + p[row]) % 16);
    const pieces = [y.slice(0, 128), y.slice(128, 256), y.slice(256)];
    const joined = concat(await Promise.all(pieces.map((piece) => encrypt('u4', piece))));
    const [k, one] = [await encrypt('u4', [5]), await encrypt('u4', [9])];
    const sets = [
      { x: await encrypt('u4', x), y: joined, k, p },
      { x: one, y: k, k, p: p.slice(0, 257) },
    ];
    const expectedOfPlain = sets[1].p.map((value) => ((9 ^ 5) + 5 + value) % 16);
    const running = current().evaluator.runAll(mix, sets);
    p.fill(0);
    const [long, ofPlain] = await running;
    expect(await decrypt(long.z)).toEqual(expected);
    expect(await decrypt(ofPlain.z)).toEqual(expectedOfPlain);
  });

  test("a reduction gives one row of the reduction's type, and its progress only rises", async () => {
    const values = nibbles(513, 3).map((value) => value - 8);
    const flags = values.map((_, row) => row % 3 === 2);
    const [column, where] = [await encrypt('i4', values), await encrypt('bool', flags)];
    const fractions = [];
    const onProgress = ({ fraction }) => fractions.push(fraction);
    const sum = await current().evaluator.reduce('sum', column, { where, onProgress });
    expect([sum.type, await decrypt(sum)]).toEqual([
      'i36',
      [values.filter((_, row) => flags[row]).reduce((a, b) => a + b)],
    ]);
    expect(fractions).toEqual(fractions.toSorted((a, b) => a - b));
    expect(fractions.filter((fraction) => fraction === 1)).toEqual([1]);
  });

  test('reduceAll gives arrays of totals, with one progress', async () => {
    const pairs = nibbles(258, 3).map((value, row) => [value % 4, row === 257 ? 3 : row % 3]);
    const groups = pairs.map((_, row) => [row % 3 === 2, row < 100]);
    const [column, where] = [await encrypt(array('u2', 2), pairs), await encrypt(array('bool', 2), groups)];
    const fractions = [];
    const onProgress = ({ fraction }) => fractions.push(fraction);
    const { evaluator, keys } = current();
    const terms = [
      { reduction: 'sum', column, where },
      { reduction: 'count', column: where },
    ];
    const results = await evaluator.reduceAll(terms, { onProgress });
    const sumOf = (group, element) =>
      pairs.reduce((sum, pair, row) => sum + BigInt(groups[row][group] * pair[element]), 0n);
    expect(await Promise.all(results.map((result) => keys.clientKey.decrypt(result)))).toEqual([
      [[0, 1].map((group) => [0, 1].map((element) => sumOf(group, element)))],
      [[86n, 100n]],
    ]);
    expect(fractions).toEqual(fractions.toSorted((a, b) => a - b));
    expect(fractions.filter((fraction) => fraction === 1)).toEqual([1]);
    expect(await evaluator.reduceAll([])).toEqual([]);
  });

  test('faults are refused before any work, in the same words', async () => {
    const { keys, evaluator } = current();
    const [x, short, flags] = await Promise.all([
      encrypt('u4', nibbles(300, 1)),
      encrypt('u4', [1, 2]),
      encrypt('bool', [true, false]),
    ]);
    const foreign = await (await generateKeys({ insecure: true, device, streamed: true })).clientKey.encrypt(
      'u4',
      [1],
    );
    const good = { x, y: x, k: x, p: 0 };
    const random = tfhe.circuit({ seed: plain('u128') }, ({ seed }) => ({ y: tfhe.random('u4', seed) }));
    const onProgress = () => expect.unreachable();
    const reduce = (name, column, options) => evaluator.reduce(name, column, { ...options, onProgress });
    const runAll = (...sets) => evaluator.runAll(mix, sets, { onProgress });
    const faults = [
      [
        () => runAll(good, { ...good, y: short }),
        'TYPE_MISMATCH',
        /^Input 'x' of set 1 has 300 rows, but input 'y' of set 1 has 2/,
      ],
      [
        () => runAll({ ...good, p: nibbles(300, 1).with(299, 16) }),
        'VALUE_OUT_OF_RANGE',
        /^Input 'p' of set 0, in row 299,/,
      ],
      [
        () => runAll(good, { ...good, k: foreign }),
        'KEY_MISMATCH',
        /^Input 'k' of set 1 was encrypted under/,
      ],
      [
        () => evaluator.run(random, { seed: 1 }, { onProgress }),
        'INVALID_CIRCUIT',
        /^This circuit uses random/,
      ],
      [() => reduce('mean', x), 'INVALID_ARGUMENT', /^reduce takes 'sum'/],
      [() => reduce('sum', foreign), 'KEY_MISMATCH', /^The column to reduce was encrypted under/],
      [() => reduce('sum', x, { where: x }), 'TYPE_MISMATCH', /^The option 'where'/],
      [
        () => reduce('sum', x, { where: flags }),
        'TYPE_MISMATCH',
        /has 300 rows, but the option 'where' has 2/,
      ],
      [
        () =>
          evaluator.reduceAll(
            [x, short].map((column) => ({ reduction: 'sum', column })),
            { onProgress },
          ),
        'TYPE_MISMATCH',
        /^The 'column' of term 0 has 300 rows, but the 'column' of term 1 has 2/,
      ],
      [() => reduce('sum', x, { rerandomize: keys.clientKey }), 'INVALID_ARGUMENT', /must be a PublicKey/],
      [() => reduce('sum', x, { signal: AbortSignal.abort() }), 'ABORTED', /./],
    ];
    for (const [call, code, message] of faults)
      await expect(call()).rejects.toMatchObject({ code, message: expect.stringMatching(message) });

    const closed = await open(keys.serverKey);
    await closed.close();
    await expect(closed.reduce('count', x)).rejects.toMatchObject({ code: 'CLOSED' });
  });
}
