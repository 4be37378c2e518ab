import { Circuit, circuit, createEvaluator, generateKeys, plain, random, randomBelow } from 'cipherloom/tfhe';
import { describe, expect, onTestFinished, test } from 'vitest';
import { withPayload } from '../support/container.ts';
import { expectRefusal, runEncrypted } from '../support/encrypted.ts';
import { withKeysOnEachDevice } from '../support/keyed.ts';

const SEED = { seed: plain('u128') };
const seeds = (count) => Array.from({ length: count }, (_, seed) => ({ seed }));

/** Pearson's test, with a limit that uniform values pass all but once in a billion times (Laurent and Massart). */
function expectUniform(values, bound) {
  const counts = Array(bound).fill(0);
  for (const value of values) counts[Number(value)]++;
  expect(counts).toHaveLength(bound);
  const each = values.length / bound;
  const statistic = counts.reduce((sum, count) => sum + (count - each) ** 2 / each, 0);
  expect(statistic).toBeLessThan(bound - 1 + 2 * Math.sqrt(21 * (bound - 1)) + 42);
}

withKeysOnEachDevice({ random: true }, (keyed) => {
  test('neighbouring blocks are uniform together', async () => {
    const subject = circuit(SEED, ({ seed }) => ({ wide: random('u256', seed) }));
    const rows = await runEncrypted(keyed, subject, seeds(keyed.isGpu ? 200 : 16));
    const nibbles = rows.flatMap(({ wide }) => [...wide.toString(16).padStart(64, '0')]);
    expectUniform(
      nibbles.map((digit) => Number.parseInt(digit, 16)),
      16,
    );
  });

  test('narrow draws are uniform within their bounds, and can be computed on', async () => {
    const subject = circuit(SEED, ({ seed }) => {
      const small = random('u8', seed, { bits: 3 });
      return { small, square: small.mul(small), coin: random('bool', seed), die: randomBelow('u4', seed, 3) };
    });
    const rows = await runEncrypted(keyed, subject, seeds(keyed.isGpu ? 1500 : 60));
    for (const [name, bound] of Object.entries({ small: 8, coin: 2, die: 3 })) {
      const values = rows.map((row) => row[name]);
      expectUniform(values, bound);
      expect(new Set(values).size).toBeGreaterThan(Math.min(bound - 1, 4));
    }
    for (const { small, square } of rows) expect(square).toBe(small * small);
  });

  test('a value depends on the keys, the seed and its size, and on nothing else', async () => {
    const first = circuit(SEED, ({ seed }) => ({
      own: random('u64', seed),
      next: random('u64', seed.add(1)),
    }));
    const second = circuit({}, () => ({ own: random('u64', 8), shorter: random('u64', 8, { bits: 62 }) }));
    const progress = [];
    const [a, b] = await runEncrypted(keyed, first, [{ seed: 7 }, { seed: 8 }], {
      onProgress: (now) => progress.push(now),
    });
    const [c] = await runEncrypted(keyed, Circuit.fromBytes(second.toBytes()), [{}]);
    expect([b.own, c.own]).toEqual([a.next, a.next]);
    expect(new Set([a.own, a.next, b.next, first.simulate({ seed: 7 }).own]).size).toBe(4);
    expect(c.shorter).not.toBe(BigInt.asUintN(62, c.own));
    expect(progress.at(-1)).toEqual({ done: 128, total: 128, fraction: 1 });
  });
});

describe('in simulation', () => {
  test.each([
    ['u4', 3],
    ['u4', 16],
    ['i8', 10],
    ['u64', 1],
  ])('randomBelow of %s below %i is uniform', (type, bound) => {
    const subject = circuit(SEED, ({ seed }) => ({ value: randomBelow(type, seed, bound) }));
    expectUniform(
      seeds(2000).map((row) => subject.simulate(row).value),
      bound,
    );
  });

  test('a bound of three quarters of the range shows none of the bias that a remainder would', () => {
    const subject = circuit(SEED, ({ seed }) => ({ value: randomBelow('u16', seed, 3 * 2 ** 14) }));
    const values = seeds(1500).map((row) => subject.simulate(row, { goal: 'latency' }).value);
    for (const third of [(value) => value >> 14n, (value) => value % 3n]) expectUniform(values.map(third), 3);
  });

  test('only the blocks that are used cost a bootstrap', () => {
    const cost = (body) => circuit(SEED, ({ seed }) => ({ value: body(seed) })).cost();
    expect(cost((seed) => random('u64', seed.mul(3)))).toEqual({ bootstraps: 32, depth: 1 });
    expect(cost((seed) => random('u64', seed).cast('u8'))).toEqual({ bootstraps: 4, depth: 1 });
    expect(cost((seed) => randomBelow('u64', seed, 32))).toEqual({ bootstraps: 3, depth: 1 });
  });
});

test.each([
  [({ secret }) => random('u8', secret), 'INVALID_CIRCUIT', /must be public.*plain\('u128'\)/],
  [({ seed, secret }) => random('u8', seed.xor(secret)), 'INVALID_CIRCUIT', /must be public/],
  [({ seed }) => random('u8', random('u128', seed)), 'INVALID_CIRCUIT', /must be public/],
  [({ seed }) => random('u8', seed.cast('u64')), 'TYPE_MISMATCH', /u128 seed/],
  [({ seed }) => random('u8', seed, { bits: 9 }), 'VALUE_OUT_OF_RANGE', /from 1 to 8 for u8, not 9/],
  [({ seed }) => random('u8', seed, { bit: 1 }), 'INVALID_ARGUMENT', /no option 'bit'/],
  [({ seed }) => randomBelow('i8', seed, 129), 'VALUE_OUT_OF_RANGE', /from 1 to 128 for i8/],
  [({ seed }) => randomBelow('u8', seed, 0), 'VALUE_OUT_OF_RANGE', /not 0/],
])('refuses case %#', (body, code, message) =>
  expectRefusal(
    () => circuit({ ...SEED, secret: 'u128' }, (inputs) => ({ value: body(inputs) })),
    code,
    message,
  ),
);

test('a stored circuit with a secret seed is refused, and so is a run without the key', async () => {
  const subject = circuit(SEED, ({ seed }) => ({ value: random('u8', seed) }));
  const altered = withPayload(subject.toBytes(), (json) =>
    Buffer.from(String(json).replace('true', 'false')),
  );
  await expectRefusal(() => Circuit.fromBytes(altered), 'INVALID_CIRCUIT', /must be public/);
  const evaluator = await createEvaluator((await generateKeys({ insecure: true })).serverKey);
  onTestFinished(() => evaluator.close());
  await expectRefusal(
    () => evaluator.run(subject, { seed: 1 }),
    'MISSING_KEY',
    /generateKeys\(\{ random: true \}\)/,
  );
});
