/** Functions in any order, on vectors with and without padding, stay within their bounds of what JavaScript computes. */
import { CipherloomError, openDevice } from 'cipherloom';
import * as ckks from 'cipherloom/ckks';
import { afterAll, expect, test } from 'vitest';
import { BEST_CPU, LONG_SECONDS, SEED } from '../support/environment.ts';
import { MEANINGS } from '../support/functions.ts';
import { seededRandom } from '../support/integers.ts';
import { checkCircuit, range, total } from '../support/vectors.ts';

const KINDS = [
  { name: 'functions', count: 30, leastSteps: 2, depths: [0, 32], keys: { parameters: { ringDegree: 64 } } },
  {
    name: 'functions with bootstraps',
    count: 6,
    leastSteps: 3,
    depths: [14, 50],
    keys: { bootstrapping: true },
  },
];

const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

const zip = (a, b, join) =>
  range(Math.max(a.length, b.length), (index) => join(a[index % a.length], b[index % b.length]));

/** Each gives an operation on a circuit's vectors and the same on arrays, from the range of its first operand. */
function operationsOf(random) {
  const number = () => (random.below(13) - 6) / 4;
  const each = (make) => (x) => {
    const [symbolic, clear] = make(x);
    return [symbolic, (a) => a.map((value) => clear(value))];
  };
  const pair = (name, join) => () => [(x, y) => x[name](y), (a, b) => zip(a, b, join)];
  const named = (name, shiftOf) =>
    each(({ range: [low] }) => {
      const shift = shiftOf(low);
      return [(x) => x.add(shift)[name](), (value) => MEANINGS[name](value + shift)];
    });
  return [
    ...['abs', 'relu', 'exp', 'sigmoid', 'tanh'].map((name) => named(name, number)),
    ...['sqrt', 'inverse', 'inverseSqrt', 'log'].map((name) =>
      named(name, (low) => random.pick([1, 0.01, 1e-4]) - low),
    ),
    pair('add', (a, b) => a + b),
    pair('sub', (a, b) => a - b),
    pair('mul', (a, b) => a * b),
    pair('max', Math.max),
    pair('min', Math.min),
    each(() => [(x) => x.approximate(Math.cos), Math.cos]),
    each(() => [(x) => x.mul(x.neg().add(2)), (value) => value * (2 - value)]),
    each(() => {
      const terms = range(5, number);
      return [(x) => x.polynomial(terms), (value) => terms.reduceRight((sum, term) => sum * value + term)];
    }),
    () => [(x) => x.sum(), (a) => [total(a)]],
    () => [(x) => x.sub(x.mean()), (a) => a.map((value) => value - total(a) / a.length)],
    () => [(x) => ckks.concat([x.slice(-1), x]).slice(0, x.length), (a) => [a.at(-1), ...a.slice(0, -1)]],
    () => [(x) => x.softmax(), (a) => a.map((value) => 1 / total(a.map((other) => Math.exp(other - value))))],
  ];
}

function attempt(random, leastSteps) {
  const low = random.below(5) - 3;
  const type = ckks.vector(random.pick([1, 3, 8, 21, 32, 45]), {
    range: [low, low + random.pick([0.1, 1, 3])],
  });
  const program = [];
  const body = ({ a, b }) => {
    const values = [a, b];
    for (let left = leastSteps + random.below(4); left > 0; left--) {
      const [[symbolic, clear], other] = [
        random.pick(operationsOf(random))(values.at(-1)),
        random.below(values.length),
      ];
      program.push({ clear, other });
      values.push(symbolic(values.at(-1), values[other]));
    }
    return { last: values.at(-1), sum: values.at(-2).sum() };
  };
  const circuit = ckks.circuit({ a: type, b: type }, body, { tolerance: random.pick([0.1, 1e-3]) });
  const expected = ({ a, b }) => {
    const values = [a, b];
    for (const { clear, other } of program) values.push(clear(values.at(-1), values[other]));
    return { last: values.at(-1), sum: [total(values.at(-2))] };
  };
  return { circuit, expected };
}

function randomCircuit(random, { leastSteps, depths }) {
  for (;;) {
    try {
      const made = attempt(random, leastSteps);
      const { depth } = made.circuit.cost();
      if (depth >= depths[0] && depth <= depths[1]) return made;
    } catch (error) {
      if (!(error instanceof CipherloomError && ['INVALID_CIRCUIT', 'TOO_LARGE'].includes(error.code)))
        throw error;
    }
  }
}

test.for(KINDS)('random circuits of $name', { timeout: 1000 * (LONG_SECONDS + 180) }, async (kind) => {
  const end = performance.now() + 1000 * LONG_SECONDS;
  for (let number = 0; number < kind.count || performance.now() < end; number++) {
    const { circuit, expected } = randomCircuit(seededRandom(SEED * 2 ** 32 + number), kind);
    const options = { device, expected, seed: number, ...kind.keys };
    const { clientKey, outputs } = await checkCircuit(
      ckks,
      ckks.Circuit.fromBytes(circuit.toBytes()),
      options,
    ).catch((cause) => {
      throw new Error(`Circuit ${number} failed.`, { cause });
    });
    expect(outputs.last.errorBound).toBeLessThanOrEqual(0.1);
    await clientKey.close();
  }
});
