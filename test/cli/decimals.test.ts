import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseDecimal } from '#internal/cli/table/decimal';

// A space in front means nothing, but takes a cell past the short cuts for plain numbers, words and dates.
test('a number is the same by the short cuts as by the whole grammar', () => {
  const cell = fc.string({ unit: fc.constantFrom(..."0001123456789..,,--+eEx/: '"), maxLength: 18 });
  const agrees = (text, mark) => {
    expect(parseDecimal(text, mark)).toEqual(parseDecimal(` ${text}`, mark));
  };
  fc.assert(fc.property(cell, fc.constantFrom('.', ','), agrees), { seed: 1, numRuns: 5000 });
  expect(parseDecimal('9007199254740993')).toEqual({ units: 9007199254740993n, places: 0 });
});
