import { circuit } from 'cipherloom/tfhe';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { seededRandom } from '../support/integers.ts';
import { SEARCH_CASES } from '../support/search-cases.ts';

test.each(Object.entries(SEARCH_CASES))('%s agrees with plain JavaScript', (_, subject) => {
  const random = seededRandom(5);
  for (let count = 0; count < 600; count++) {
    const row = subject.row(random);
    for (const goal of ['throughput', 'latency'])
      expect(subject.circuit.simulate(row, { goal })).toEqual(subject.expect(row));
  }
});

test('lookup gives every entry of any table', () => {
  const tables = fc.array(fc.oneof(fc.bigInt(0n, 1023n), fc.constantFrom(0n, 1023n)), {
    minLength: 256,
    maxLength: 256,
  });
  fc.assert(
    fc.property(tables, fc.constantFrom(2, 4, 6, 8), (table, bits) => {
      const subject = circuit({ x: `u${bits}` }, ({ x }) => ({
        y: x.lookup((value) => table[value], 'u10'),
      }));
      const entries = table.slice(0, 2 ** bits);
      expect(entries.map((_, x) => subject.simulate({ x }).y)).toEqual(entries);
    }),
    { seed: 6, numRuns: 60 },
  );
});
