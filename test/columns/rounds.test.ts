/** The rounds of reductions at the lengths of real parts, which toy keys never reach, in the clear and against BigInt. */
import { expect, test } from 'vitest';
import { STORED_ERROR } from '#internal/columns/core/parameters';
import { partLengthsOf } from '#internal/columns/core/parts';
import { ReductionPlan } from '#internal/columns/plan/stages';
import { resultTypeOf, Totals } from '#internal/columns/plan/totals';
import { shapeOf } from '#internal/integer/circuit/types';
import { seededRandom } from '../support/integers.ts';
import { outputsOf } from './simulate.ts';
import { rowsOf } from './support.ts';

const DEGREE = 65_536;
const random = seededRandom(31);

const nibblesOf = (value, { bits }) =>
  rowsOf(Math.ceil(bits / 4), (block) => Number((BigInt.asUintN(bits, value) >> BigInt(4 * block)) & 15n));

const COMBINED = {
  sum: (a, b) => a + b,
  min: (a, b) => (a < b ? a : b),
  max: (a, b) => (a > b ? a : b),
};

/** A round's windows are drawn from a few rows that the round before gave, each with the values that it stands for. */
function checkRounds(terms, rows) {
  const shapes = terms.map(([, type]) => shapeOf(type));
  const totals = new Totals(
    terms.map(([reduction], column) => ({ reduction, column, where: terms.length })),
    [...shapes, shapeOf('bool')],
  );
  const { batches } = new ReductionPlan(totals, partLengthsOf(DEGREE, rows), DEGREE);
  expect(batches).toHaveLength(1);
  const [{ places, course }] = batches;
  const limitsOf = ({ scalar }) => [BigInt(scalar.min), BigInt(scalar.max)];
  const draws = [
    ([min]) => min,
    ([, max]) => max,
    ([min, max]) => min + (random.bits(64) % (max - min + 1n)),
    ([min, max]) => [min, max, max - 1n][random.below(3)],
  ];
  for (const draw of draws) {
    let samples = rowsOf(5, () => {
      const values = shapes.map((shape) => draw(limitsOf(shape)));
      const inputs = [...values.flatMap((value, term) => nibblesOf(value, shapes[term].scalar)), 1];
      const { plan } = course.first.get(false);
      return { values, blocks: outputsOf(plan, [...places.map((place) => inputs[place]), 1]) };
    });
    const [{ stages, isSum }] = course.tracks;
    for (const { parts, windows, teams } of stages) {
      const before = samples;
      samples = before.map(() => {
        const drawn = rowsOf(parts * windows, () => before[random.below(before.length)]);
        const inputs = isSum
          ? drawn[0].blocks.map((_, block) => drawn.reduce((sum, { blocks }) => sum + blocks[block], 0))
          : drawn.flatMap(({ blocks }) => blocks);
        return {
          values: terms.map(([reduction], term) =>
            drawn.map(({ values }) => values[term]).reduce(COMBINED[reduction]),
          ),
          blocks: teams.flatMap(({ plan }) => outputsOf(plan, inputs)),
        };
      });
    }
    for (const { values, blocks } of samples) {
      const types = terms.map(([reduction], term) => resultTypeOf(reduction, shapes[term].scalar));
      expect(blocks).toEqual(values.flatMap((value, term) => nibblesOf(value, types[term])));
    }
    expect(Math.max(...stages.at(-1).teams.flatMap(({ plan }) => plan.errors))).toBeLessThanOrEqual(
      STORED_ERROR,
    );
  }
}

test.each([2, 512, DEGREE, 16 * DEGREE])(
  'sums of %i rows, at the ends of their ranges and between',
  (rows) => {
    checkRounds([['sum', 'bool']], rows);
    checkRounds(
      ['bool', 'i2', 'u6', 'i16', 'u32'].map((type) => ['sum', type]),
      rows,
    );
  },
);

test.each([4, 512, 2 * DEGREE])('extremes of %i rows, with ties', (rows) =>
  checkRounds(
    [
      ['max', 'i10'],
      ['min', 'u16'],
    ],
    rows,
  ),
);
