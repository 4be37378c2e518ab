/** Tasks that users of other libraries have reported as failing, as they would write them. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { afterAll, expect, test } from 'vitest';
import { repeated, spending } from '../support/bootstrapping.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { BEST_CPU } from '../support/environment.ts';
import { expectClose, range, toySession } from '../support/vectors.ts';

const { circuit, vector } = ckks;
const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

/** It must also fit keys of 128 bits. */
async function expectResult(subject, values, wanted, tolerance, options = {}) {
  const { securityBits, bootstraps } = ckks.plan({ circuits: [subject], ...options });
  expect(securityBits).toBe(128);
  if (options.bootstrapping === true) expect(bootstraps).toBeGreaterThan(0);
  await using session = await toySession(ckks, device, { circuits: [subject], ...options });
  const { y } = await session.run(subject, values);
  expectClose(await session.open(y), wanted, tolerance);
  expect(y.errorBound).toBeLessThanOrEqual(tolerance);
}

test("Pearson's correlation", async () => {
  const type = vector(5, { range: [0, 10] });
  const body = ({ a, b }) => {
    const covariance = a.mul(b).mean().sub(a.mean().mul(b.mean()));
    return { y: covariance.mul(a.variance().mul(b.variance()).assume([1, 625]).inverseSqrt()) };
  };
  const subject = circuit({ a: type, b: type }, body, { tolerance: 1e-3 });
  await expectResult(subject, { a: [1, 2, 3, 4, 5], b: [2, 4, 5, 4, 5] }, [0.7746], 1e-3);
});

test('a square root on a range that starts at 0', async () => {
  const subject = circuit({ x: vector(2, { range: [0, 10] }) }, ({ x }) => ({ y: x.sqrt() }), {
    tolerance: 1e-3,
  });
  await expectResult(subject, { x: [4, 0] }, [2, 0], 1e-3);
});

test("an inverse by Newton's steps", async () => {
  const body = ({ x }) => ({ y: repeated(6, x.neg().add(2), (y) => y.mul(x.mul(y).neg().add(2))) });
  const subject = circuit({ x: vector(1, { range: [0.5, 1.5] }) }, body);
  expectClose(subject.outputs.y.range, [2 / 3, 2], 1e-3);
  await expectResult(subject, { x: 0.8 }, [1.25], 1e-4);
});

test('an iterated cubic', async () => {
  const body = ({ x }) => ({ y: repeated(6, x, (y) => y.polynomial([0, 1.5, 0, -0.5])) });
  const subject = circuit({ x: vector(3, { range: [-1, 1] }) }, body);
  expect(subject.outputs.y.range).toEqual([-1, 1]);
  const x = [-1, 0.05, 0.6];
  await expectResult(
    subject,
    { x },
    x.map((value) => repeated(6, value, (y) => 1.5 * y - 0.5 * y ** 3)),
    1e-4,
  );
});

test.each(['auto', true])('ten steps of gradient descent, with bootstrapping %s', async (bootstrapping) => {
  const feature = vector(8, { range: [-1, 1] });
  const body = ({ a, b, labels }) => {
    const step = (weights) => {
      const scores = a.mul(weights[0]).add(b.mul(weights[1])).assume([-8, 8]);
      const misses = scores.polynomial([0.5, 0.197, 0, -0.004]).sub(labels);
      return [a, b].map((column, index) => misses.mul(column).mean().neg().add(weights[index]));
    };
    return { y: ckks.concat(repeated(10, [0, 0], step)) };
  };
  const subject = circuit({ a: feature, b: feature, labels: vector(8, { range: [0, 1] }) }, body, {
    tolerance: 1e-3,
  });
  const values = {
    a: [-0.9, -0.6, -0.3, -0.1, 0.2, 0.4, 0.7, 1],
    b: [0.5, -0.2, -0.8, 0.9, -0.4, 0.6, 0.1, -0.7],
    labels: [0, 0, 1, 0, 1, 0, 1, 1],
  };
  await expectResult(subject, values, [1.1888, -1.61], 1e-3, { bootstrapping });
});

test.each([
  ['values from 1000 to 2000', [1000, 2000], [1000, 1234.5, 1999.875, 2000]],
  ['inputs outside [-1, 1]', [-50, 50], [-50, -7.25, 0.25, 40]],
  ['half the slots', [-1, 1], range(64, (index) => Math.sin(index))],
])('bootstrapping %s', async (_, bounds, x) => {
  const body = ({ x }) => ({ y: repeated(20, x, (y) => y.mul(0.25).mul(4)) });
  const subject = circuit({ x: vector(x.length, { range: bounds }) }, body);
  await expectResult(subject, { x }, x, 1e-4, { bootstrapping: true });
});

test('bootstrapping keys that the device cannot hold', async () => {
  await using small = await openDevice('wasm', { threads: 1 });
  const subject = spending({ x: vector(1, { range: [0, 1] }) }, 14);
  const { clientKey, serverKey } = await ckks.generateKeys({
    circuits: [subject],
    bootstrapping: true,
    insecure: true,
    device,
  });
  await using evaluator = await ckks.createEvaluator(serverKey, { device: small });
  const inputs = { x: await clientKey.encrypt(subject.inputs.x, [0.5]) };
  const filler = await small.backend.allocate((await small.backend.availableBytes()) - 2 ** 22);
  await expectRefusal(() => evaluator.run(subject, inputs), 'OUT_OF_MEMORY', /needs [\d,]+ bytes/);
  await small.backend.free(filler);
  expectClose(await clientKey.decrypt((await evaluator.run(subject, inputs)).x), [0.5], 1e-3);
});

test('a standard deviation', async () => {
  const subject = circuit({ x: vector(5, { range: [0, 100] }) }, ({ x }) => ({ y: x.variance().sqrt() }), {
    tolerance: 0.01,
  });
  await expectResult(subject, { x: [10, 20, 30, 40, 100] }, [Math.sqrt(1000)], 0.01);
  await expectResult(subject, { x: [70, 70, 70, 70, 70] }, [0], 0.01);
});

test('the place of the largest', async () => {
  const subject = circuit({ x: vector(4, { range: [-128, 128] }) }, ({ x }) => ({ y: x.argmax({ gap: 1 }) }));
  await expectResult(subject, { x: [9, -7, 102, 1] }, [2], 1e-4);
});

test.each([
  ['BFV', bfv, [-1, 2], (index) => (index % 7 ? -1 : 2), 1024],
  ['CKKS', ckks, [-1, 1], (index) => (index % 7 ? -1 : 0.9), 0.9 ** 10],
])('%s: a product of 64 factors, written with reduce', async (_, library, bounds, factor, wanted) => {
  const named = (make) => Object.fromEntries(range(64, (index) => [`x${index}`, make(index)]));
  const subject = library.circuit(
    named(() => library.vector(1, { range: bounds })),
    (inputs) => ({ y: Object.values(inputs).reduce((product, next) => product.mul(next)) }),
  );
  expect(subject.cost()).toEqual({ multiplications: 63, rotations: 0, depth: 6 });
  await using session = await toySession(library, device, { circuits: [subject] });
  const { y } = await session.run(subject, named(factor));
  expectClose(Array.from(await session.open(y), Number), [wanted], y.errorBound);
});

test.each([
  ['BFV', bfv],
  ['CKKS', ckks],
])('%s: new questions of stored data', async (_, library) => {
  const type = library.vector(6, { range: [0, 100] });
  await using session = await toySession(library, device, {
    general: { types: [type], depth: 2, magnitude: 1e5 },
  });
  const x = library.Ciphertext.fromBytes(
    (await session.clientKey.encrypt(type, [3, 100, 0, 41, 5, 9])).toBytes(),
    type,
  );
  for (const [body, wanted] of [
    [(value) => value.sum(), [158]],
    [(value) => value.square().sum(), [11_796]],
    [(value) => value.slice(3, 5), [41, 5]],
    [(value) => value.mul([1, 1, 0, 1, 1, 0]).mul([0, 1, 1, 1, 0, 1]).sum(), [141]],
  ]) {
    const { y } = await session.evaluator.run(
      library.circuit({ x: type }, ({ x }) => ({ y: body(x) })),
      { x },
    );
    expectClose(Array.from(await session.open(y), Number), wanted, y.errorBound);
  }
});
