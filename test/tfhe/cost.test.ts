/** What plans cost. These are counts, so they hold on every machine. */
import { circuit, plain, sum } from 'cipherloom/tfhe';
import { expect, test } from 'vitest';
import { squaredNorm } from '#internal/lut/noise-weight';
import { runNow } from '#internal/support/tasks';
import { makeSchedule } from '#internal/tfhe/run/schedule';
import { typeInfo } from '../support/integers.ts';
import { named, OPERATIONS, operandTypes } from '../support/operations.ts';

function costOf(body, goal = 'throughput', types = {}) {
  const inputs = { a: 'u64', b: 'u64', c: 'u64', flag: 'bool', ...types };
  return circuit(inputs, (values) => named(body(values))).cost({ goal });
}

test.each([
  ['add', ({ a, b }) => a.add(b), 32, 4],
  ['gt', ({ a, b }) => a.gt(b), 32, 4],
  ['eq', ({ a, b }) => a.eq(b), 35, 3],
  ['select', ({ a, b, flag }) => flag.select(a, b), 64, 2],
  ['max', ({ a, b }) => a.max(b), 96, 6],
  ['shl', ({ a, b }) => a.shl(b), 266, 8],
  ['mul', ({ a, b }) => a.mul(b), 1275, 9],
  ['divRem', ({ a, b }) => a.divRem(b), 2358, 304],
])('u64 %s stays within its bootstraps and its depth', (_, body, bootstraps, depth) => {
  expect(costOf(body).bootstraps).toBeLessThanOrEqual(bootstraps);
  expect(costOf(body, 'latency').depth).toBeLessThanOrEqual(depth);
});

test('a transfer takes four bootstraps a digit', () => {
  const { bootstraps } = costOf(({ a: from, b: to, c: amount }) => {
    const moved = from.ge(amount).select(amount, 0);
    return { from: from.sub(moved), to: to.add(moved) };
  });
  expect(bootstraps).toBe(128);
});

test('what can be known while planning costs nothing', () => {
  const free = { bootstraps: 0, depth: 0 };
  expect(costOf(({ a }) => a.add(0).mul(4).shr(2).rotl(6).not().or(0).cast('u128'))).toEqual(free);
  expect(costOf(({ a }) => a.sub(a))).toEqual(free);
  expect(costOf(({ a, b }) => a.mul(b).and(0))).toEqual(free);
  expect(costOf(({ a, b }) => a.divRem(b), 'latency', { a: plain('u64'), b: plain('u64') })).toEqual(free);
});

test('equal work is done once, and unused work not at all', () => {
  expect(costOf(({ a, b }) => ({ quotient: a.div(b), remainder: a.rem(b) }))).toEqual(
    costOf(({ a, b }) => a.divRem(b)),
  );
  expect(costOf(({ a, b }) => a.add(b).cast('u8')).bootstraps).toBe(4);
});

test('a chain of additions propagates its carries once', () => {
  expect(costOf(({ a, b, c }) => a.add(b).add(c).add(1), 'latency')).toEqual(
    costOf(({ a, b, c }) => sum([a, b, c, 1]), 'latency'),
  );
  expect(costOf(({ a, b, c }) => a.add(b).add(c), 'latency').depth).toBe(5);
});

test('noise counts related blocks as if they were one', () => {
  const familyOf = (source) => [7, 7, 8, -1][source];
  expect(squaredNorm([0, 4, 2, 1], familyOf)).toBe(17);
  expect(squaredNorm([0, 4, 1, -1], familyOf)).toBe(25);
  expect(squaredNorm([2, 2, 3, 100], familyOf)).toBe(4);
});

test.each(Object.entries(OPERATIONS))('no bootstrap of %s takes a norm above 5', (_, operation) => {
  const info = typeInfo('i36');
  const subject = circuit(operandTypes(info.type, operation.uses), (inputs) =>
    named(operation.build(inputs, info)),
  );
  for (const goal of ['throughput', 'latency']) {
    const { encrypted, outputs } = runNow(subject.plan(goal));
    const producers = new Map();
    const norm = (terms) => {
      const byProducer = new Map();
      for (let at = 0; at < terms.length; at += 2) {
        const producer = producers.get(terms[at]) ?? 'an input';
        byProducer.set(producer, (byProducer.get(producer) ?? 0) + Math.abs(terms[at + 1]));
      }
      return Math.hypot(...byProducer.values());
    };
    for (let index = 0; index < encrypted.count; index++) {
      expect(norm(encrypted.terms.get(index))).toBeLessThan(5.001);
      for (const value of encrypted.results.get(index)) producers.set(value, index);
    }
    for (let index = 0; index < outputs.count; index++)
      expect(norm(outputs.terms.get(index))).toBeLessThan(1.001);
  }
});

test('slots are reused, and a tight budget gets a thriftier order', () => {
  const plan = runNow(circuit({ a: 'u256', b: 'u256' }, ({ a, b }) => ({ c: a.mul(b) })).plan('latency'));
  const slots = (budget) => runNow(makeSchedule(plan, { wave: 2, capacity: 32 }, budget)).slotCount;
  expect(plan.encrypted.count).toBeGreaterThan(25_000);
  expect(slots(Number.POSITIVE_INFINITY)).toBeLessThan(0.7 * plan.encrypted.count);
  expect(slots(2000)).toBeLessThan(2000);
});
