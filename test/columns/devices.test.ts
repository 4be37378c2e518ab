/** The columns engine on every device, against BigInt. */
import { circuit, concat, plain } from 'cipherloom/columns';
import { describe, expect, test } from 'vitest';
import { checkedStageKernel } from '#internal/bootstrap/stage-check';
import { stageKernel } from '#internal/bootstrap/stage-kernel';
import { shapeOfStage } from '#internal/bootstrap/transform';
import { parametersOf, RECIPES, STANDARD } from '#internal/columns/core/parameters';
import { Arena } from '#internal/device/memory';
import { Launcher } from '#internal/rlwe/program/launcher';
import { ProgramRunner } from '#internal/rlwe/program/runner';
import { assemble, CARDS } from '../support/cards.ts';
import { onEveryDevice } from '../support/devices.ts';
import { hasProgram } from '../support/environment.ts';
import { seededRandom } from '../support/integers.ts';
import { byRows, PART, randomColumn, useKeys } from './support.ts';

const stagesOf = (recipe) => [...parametersOf(recipe).front.stages, ...parametersOf(recipe).toCoefficients];

const mixed = circuit({ a: 'u8', b: 'u8', limit: 'u8', bonus: plain('u8') }, ({ a, b, limit, bonus }) => ({
  product: a.mul(b),
  capped: a.gt(limit).select(limit, b.add(bonus)),
}));
const expected = ({ a, b, limit, bonus }) => ({
  product: (a * b) % 256n,
  capped: a > limit ? limit : (b + bonus) % 256n,
});

onEveryDevice((context) => {
  const random = seededRandom(1);

  test('the stage kernel gives known answers in the shapes of the real parameters', async () => {
    const { backend } = context.device;
    const arena = new Arena(backend);
    const runner = new ProgramRunner(new Launcher(backend, 128, 'lazy32'), arena, async () => {});
    const stages =
      context.effort === 2 || context.kind === 'interpreter'
        ? RECIPES.flatMap(stagesOf)
        : stagesOf(STANDARD).slice(0, 2);
    for (const stage of stages)
      expect(await checkedStageKernel(shapeOfStage(backend.target, stage)).check(runner)).toBe(true);
    await arena.freeAll();
  });

  // A whole bootstrap takes the interpreter many minutes.
  describe.skipIf(context.kind === 'interpreter')('with keys', () => {
    const keyed = useKeys(() => context.device);

    test('a look-up on every row', async () => {
      const square = circuit({ x: 'u4' }, ({ x }) => ({
        y: x.lookup((value) => (value * value + 5n) % 16n),
      }));
      const x = randomColumn('u4', PART, random);
      expect(await keyed.compute(square, { x })).toEqual({ y: x.map((value) => (value * value + 5n) % 16n) });
    });

    test.skipIf(context.effort === 0)(
      'whole parts and a short one, with a column of one and a plain column',
      async () => {
        const [a, b, bonus] = [0, 1, 2].map(() => randomColumn('u8', PART + 9, random));
        const columns = { a, b, bonus, limit: [150n] };
        expect(await keyed.compute(mixed, columns)).toEqual(byRows(columns, expected));
      },
    );

    test.skipIf(context.effort === 0)('a filtered sum over rows that must be moved', async () => {
      const [values, flags] = ['u4', 'bool'].map((type) => randomColumn(type, 100, random));
      const where = concat([
        await keyed.encrypt('bool', flags.slice(0, 3)),
        await keyed.encrypt('bool', flags.slice(3)),
      ]);
      const sum = await keyed.evaluator.reduce('sum', await keyed.encrypt('u4', values), { where });
      expect(await keyed.decrypt(sum)).toEqual([
        values.reduce((all, value, row) => all + (flags[row] ? value : 0n), 0n),
      ]);
    });
  });
});

test.skipIf(!hasProgram('ptxas')).each(['Turing', 'Hopper'])(
  'ptxas builds the stage kernels for %s, with at most a few words spilled',
  (name) => {
    for (const stage of stagesOf(STANDARD)) {
      const kernel = stageKernel(CARDS[name], 'lazy32', shapeOfStage(CARDS[name], stage));
      expect(assemble(kernel, CARDS[name])).toMatch(/ \d\d? bytes spill stores/);
    }
  },
);
