/** One row of TFHE on several devices. */
import * as tfhe from 'cipherloom/tfhe';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SLOT_BYTES } from '#internal/tfhe/core/kernels/layout';
import { Levels } from '#internal/tfhe/run/levels';
import { SEED } from '../support/environment.ts';
import {
  catchWarnings,
  failAfter,
  KIND,
  openDevices,
  openWithSpeeds,
  progressLog,
  stopTheClock,
  watch,
} from './support.ts';

const { array, circuit, plain } = tfhe;
const devices = await openDevices(KIND, KIND, 'wasm');
const { clientKey, serverKey } = await tfhe.generateKeys({ insecure: true, compression: true, random: true });
const multiply = circuit({ a: 'u32', b: 'u32' }, ({ a, b }) => ({ c: a.mul(b) }));
const factors = {
  a: await clientKey.encrypt('u32', 123_456_789),
  b: await clientKey.encrypt('u32', 987_654_321),
};
const PRODUCT = BigInt.asUintN(32, 123_456_789n * 987_654_321n);

/** A GPU takes hundreds of bootstraps at once, so these circuits have levels that are wide only for a CPU. */
const onCpu = test.skipIf(KIND === 'cuda');

async function open(rates = [0.1, 0.1]) {
  const states = devices.slice(0, rates.length).map(watch);
  const evaluator = await openWithSpeeds(tfhe, serverKey, states, rates);
  stopTheClock();
  return { states, evaluator };
}

onCpu('a product is split, gives the bytes that one device does, and exchanges few blocks', async () => {
  const { states, evaluator } = await open();
  const { fractions, onProgress } = progressLog();
  const { c } = await evaluator.run(multiply, factors, { goal: 'throughput', onProgress });
  expect(await clientKey.decrypt(c)).toBe(PRODUCT);
  expect(Math.min(...states.map(({ work }) => work))).toBeGreaterThan(0);
  const exchanged = (states[0].read + states[1].read) / SLOT_BYTES - 16;
  expect(exchanged).toBeGreaterThan(0);
  expect(exchanged).toBeLessThan(multiply.cost().bootstraps / 3);
  expect(fractions).toEqual([...new Set(fractions)].sort((a, b) => a - b));
  expect(fractions.at(-1)).toBe(1);

  await using alone = await tfhe.createEvaluator(serverKey, { device: devices[0] });
  expect((await alone.run(multiply, factors, { goal: 'throughput' })).c.toBytes()).toEqual(c.toBytes());
});

test('an array of products is split on any device', async () => {
  const type = array('u16', KIND === 'cuda' ? 64 : 2);
  const squares = circuit({ x: type }, ({ x }) => ({ y: x.map((each, index) => each.mul(x.at(index - 1))) }));
  const values = Array.from({ length: type.length }, (_, index) => BigInt(40_000 + 397 * index));
  const { states, evaluator } = await open();
  const { y } = await evaluator.run(squares, { x: await clientKey.encrypt(type, values) });
  expect(await clientKey.decrypt(y)).toEqual(
    values.map((each, index) => (each * values.at(index - 1)) & 0xffffn),
  );
  expect(Math.min(...states.map(({ work }) => work))).toBeGreaterThan(0);
});

onCpu('independent chains exchange nothing, and a lone chain stays on one device', async () => {
  const table = (value) => (value * value + 1n) % 4n;
  const chains = (count) =>
    circuit({ x: array('u2', count), k: 'u2' }, ({ x, k }) => ({
      y: x.map((lane) => [0, 1, 2].reduce((value) => value.lookup2(k, (a, b) => table(a) ^ b), lane)),
    }));
  const { states, evaluator } = await open();
  const k = await clientKey.encrypt('u2', 2);
  for (const count of [1, 24]) {
    for (const state of states) Object.assign(state, { work: 0, read: 0 });
    const values = Array.from({ length: count }, (_, index) => BigInt(index % 4));
    const { y } = await evaluator.run(chains(count), {
      x: await clientKey.encrypt(array('u2', count), values),
      k,
    });
    expect(await clientKey.decrypt(y)).toEqual(
      values.map((lane) => [0, 1, 2].reduce((value) => table(value) ^ 2n, lane)),
    );
    expect(states.map(({ read }) => read / SLOT_BYTES)).toEqual(
      count === 1 ? [1, 0] : [count / 2, count / 2],
    );
  }
});

test('three unlike devices take inputs in every form, and keep and re-randomise outputs', async () => {
  const { evaluator } = await open([0.1, 0.2, 0.07]);
  const mixed = circuit(
    { a: 'u8', b: 'u8', c: 'u8', p: plain('u8'), seed: plain('u128') },
    ({ a, b, c, p, seed }) => {
      const drawn = tfhe.random('u8', seed);
      return { drawn, y: a.mul(b).add(c.mul(drawn)).xor(p.mul(p)), same: a };
    },
  );
  const publicKey = await clientKey.createPublicKey();
  const bytes = fc.bigInt(0n, 255n);
  await fc.assert(
    fc.asyncProperty(bytes, bytes, bytes, bytes, fc.boolean(), async (a, b, c, p, resident) => {
      const inputs = {
        a: await evaluator.upload(await clientKey.encrypt('u8', a)),
        b: await publicKey.encrypt('u8', b),
        c: await evaluator.compress(await clientKey.encrypt('u8', c)),
      };
      const options = { resident, rerandomize: p % 2n ? publicKey : undefined };
      const outputs = await evaluator.run(mixed, { ...inputs, p, seed: a + 1n }, options);
      const [drawn, y, same] = await Promise.all(
        Object.values(outputs).map(async (each) =>
          clientKey.decrypt(resident ? await each.download() : each),
        ),
      );
      expect([y, same]).toEqual([((a * b + c * drawn) ^ (p * p)) & 255n, a]);
    }),
    {
      seed: SEED,
      numRuns: 2,
      examples: [
        [255n, 255n, 7n, 3n, true],
        [9n, 4n, 200n, 2n, false],
      ],
    },
  );
});

onCpu.each([0, 1])('the other starts again if device %i fails in the middle', async (failing) => {
  const { states, evaluator } = await open();
  const warnings = catchWarnings();
  failAfter(states[failing], 8);
  const { fractions, onProgress } = progressLog();
  expect(await clientKey.decrypt((await evaluator.run(multiply, factors, { onProgress })).c)).toBe(PRODUCT);
  expect(warnings()).toEqual(['DEVICE_FAILED']);
  expect(fractions).toEqual([...new Set(fractions)].sort((a, b) => a - b));
  expect(fractions.at(-1)).toBe(1);
});

onCpu('it can be cancelled in the middle', async () => {
  const { evaluator } = await open();
  const controller = new AbortController();
  const options = { signal: controller.signal, onProgress: () => controller.abort() };
  await expect(evaluator.run(multiply, factors, options)).rejects.toMatchObject({ code: 'ABORTED' });
  expect(await clientKey.decrypt((await evaluator.run(multiply, factors)).c)).toBe(PRODUCT);
});

test('a level is divided by speed, and never so that it takes longer than on the fastest device', () => {
  const timer = (wave, milliseconds) => (count) => Math.ceil(count / wave) * milliseconds;
  expect(new Levels([timer(1, 30), timer(1, 10)]).divide(40).counts).toEqual([10, 30]);
  expect(new Levels([timer(528, 7), timer(528, 7)]).divide(528).counts).toEqual([528, 0]);
  expect(new Levels([timer(528, 7), timer(528, 7)]).divide(1056).counts).toEqual([528, 528]);
  const device = fc.tuple(fc.integer({ min: 1, max: 600 }), fc.integer({ min: 1, max: 50 }));
  fc.assert(
    fc.property(fc.array(device, { minLength: 1, maxLength: 8 }), fc.nat(5000), (list, width) => {
      const timers = list.map(([wave, milliseconds]) => timer(wave, milliseconds));
      const { counts, milliseconds } = new Levels(timers).divide(width);
      const [fastest] = timers.toSorted((a, b) => a(2 ** 20) - b(2 ** 20));
      expect(counts.reduce((a, b) => a + b)).toBe(width);
      expect(Math.max(...timers.map((each, index) => each(counts[index])))).toBeLessThanOrEqual(milliseconds);
      expect(milliseconds).toBeLessThanOrEqual(fastest(width));
    }),
    { seed: SEED },
  );
});
