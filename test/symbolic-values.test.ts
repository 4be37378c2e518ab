/** What JavaScript itself does to a symbolic value, in every scheme. */
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import * as tfhe from 'cipherloom/tfhe';
import { describe, expect, test } from 'vitest';
import { expectRefusal } from './support/encrypted.ts';
import { warningsOf } from './support/warnings.ts';

const range = { range: [0, 9] };

describe.each([
  ['an integer', tfhe, 'u8', 'u8', '[encrypted u8]'],
  ['a BFV vector', bfv, bfv.vector(4, range), bfv.vector(4, range), '[vector of 4]'],
  ['a CKKS vector', ckks, ckks.vector(5, range), ckks.vector(5, range), '[vector of 5]'],
  ['a matrix', bfv, bfv.vector(4, range), bfv.plain(bfv.matrix(2, 4, range)), '[matrix of 2 by 4]'],
])('%s', (_, library, encrypted, type, label) => {
  const trace = (use) =>
    library.circuit({ x: encrypted, a: type, b: type }, ({ x, a, b }) => {
      use(a, b);
      return { x };
    });

  test.each([
    ['sort', (a, b) => [a, b].sort()],
    ['toSorted', (a, b) => [a, b].toSorted()],
    [
      'sort, in pairs',
      (a, b) =>
        [
          [a, 1],
          [b, 2],
        ].sort(),
    ],
  ])('is refused by %s', async (_, use) => {
    await expectRefusal(() => trace(use), 'INVALID_CIRCUIT', /sort cannot order encrypted values/);
  });

  test.each([
    ['+', (a, b) => a + b],
    ['<', (a, b) => a < b],
    // biome-ignore lint/suspicious/noDoubleEquals: the coercion is what is tested
    ['==', (a) => a == 1],
    ['Math.max', (a, b) => Math.max(a, b)],
    ['a comparator', (a, b) => [a, b].sort((first) => first)],
    ['a typed array', (a, b) => Float64Array.of(a, b)],
  ])('is refused by %s', async (_, use) => {
    await expectRefusal(() => trace(use), 'INVALID_CIRCUIT', /Operators such as/);
  });

  test('can be logged, even while numbers are sorted, with one warning that the text is only a label', () => {
    const logged = [];
    const warnings = warningsOf(() =>
      trace((a, b) => {
        logged.push(`${a}`, [b].join());
        [2, 1].sort((first, second) => logged.push(String(a)) && first - second);
      }),
    );
    expect(logged).toEqual([label, label, label]);
    expect(warnings).toEqual([expect.stringMatching(/into text.*As an index/)]);
    expect(warningsOf(() => trace(() => {}))).toEqual([]);
  });
});
