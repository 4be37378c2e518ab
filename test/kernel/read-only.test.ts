/** `ld.global.nc` is for data that a launch does not write. */
import { expect, test } from 'vitest';
import { InterpretedBackend } from '#internal/device/interpreted/backend';
import { atomicAdd, defineKernel, Pointer, threadIndex } from '#internal/kernel/builder';
import { emitPtx } from '#internal/kernel/emit/ptx';
import { CARDS } from '../support/cards.ts';

const target = CARDS.Hopper;
const define = (from, build) =>
  defineKernel({ name: 'subject', target, threads: 32, parameters: { to: 'global', from } }, build);
const own = (pointer) => pointer.at(threadIndex(), 4);
const increment = ({ to, from }) => own(to).store(own(from).loadWord().add(1));

/** The global loads in each copy of the kernel's body. */
const loadsOf = (kernel) =>
  emitPtx(kernel, target)
    .split('ret;')
    .slice(0, -1)
    .map((copy) => copy.match(/ld\.global(\.nc)?/g));

test('a load is non-coherent only if the kernel stores through nothing that it may derive from', () => {
  const kernel = define('global', ({ to, from }) => {
    const either = Pointer.select(threadIndex().eq(0), from, to);
    const words = [from.at(1, 64), to.at(1, 64), either].map((pointer) => own(pointer).loadWord());
    atomicAdd(own(to), words[0].add(words[1]).add(words[2]));
  });
  expect(loadsOf(kernel)).toEqual([['ld.global.nc', 'ld.global', 'ld.global']]);
});

test('an aliased pointer is read coherently when it equals a written one', () => {
  const kernel = define('aliased', increment);
  expect(loadsOf(kernel)).toEqual([['ld.global.nc'], ['ld.global']]);
  expect(emitPtx(kernel, target)).toMatch(
    /setp\.eq\.u64 %again, %global_1, %global_0;\n@%again bra\.uni (L\d+);[^L]*ret;\n\1:/,
  );
});

test.each([
  ['global', 0, false],
  ['global', 128, true],
  ['aliased', 0, true],
  ['aliased', 124, false],
])('the interpreter judges a %s pointer %i bytes past the written one', async (kind, distance, isSound) => {
  const backend = new InterpretedBackend(target);
  const to = await backend.allocate(256);
  const launch = define(kind, increment).launch(1, { to, from: to + distance });
  // The second launch writes what the first only read, which is allowed.
  const run = backend.submit([launch, { ...launch, values: launch.values.toReversed() }]);
  if (isSound) await expect(run).resolves.toEqual([]);
  else await expect(run).rejects.toThrow(/subject writes what it loads as read-only/);
});
