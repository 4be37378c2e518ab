/** CKKS's bootstrapping as its users meet it, on a toy ring of 128 slots. Secure keys are only planned here. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { createCommittee } from 'cipherloom/multiparty';
import { afterAll, describe, expect, test } from 'vitest';
import { bootstrapOf } from '#internal/ckks/bootstrapping/bootstrap';
import { parametersFor } from '#internal/ckks/bootstrapping/levels';
import { STANDARD } from '#internal/ckks/bootstrapping/recipes';
import { repeated, spending } from '../support/bootstrapping.ts';
import { unpack, withHeader } from '../support/container.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { BEST_CPU } from '../support/environment.ts';
import { encryptAll, expectClose, inputsOf, range, total, toySession } from '../support/vectors.ts';

const { circuit, plan, vector } = ckks;
const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

const unit = vector(100, { range: [-1, 1] });
const toy = { insecure: true, bootstrapping: true };
const bootstrapsOf = (subject, options) =>
  plan({ circuits: [subject], bootstrapping: true, ...options }).bootstraps;

/** Every output must be within its bound, and that within the tolerance. */
async function expectRun(subject, expected, options = {}, tolerance = 1e-3) {
  const all = { circuits: [subject], ...toy, ...options };
  expect(plan(all).bootstraps).toBeGreaterThan(0);
  await using session = await toySession(ckks, device, all);
  const values = inputsOf(subject);
  const outputs = await session.run(subject, values);
  for (const [name, wanted] of Object.entries(expected(values))) {
    expectClose(await session.open(outputs[name]), wanted, outputs[name].errorBound, name);
    expect(outputs[name].errorBound).toBeLessThanOrEqual(tolerance);
  }
}

describe('a run', () => {
  test('has no limit of depth', async () => {
    const step = (y) => y.mul(y.rotate(1)).mul(0.25).add(0.5);
    const subject = circuit({ x: vector(128, { range: [-1, 1] }) }, ({ x }) => ({
      y: repeated(100, x, step),
    }));
    expect(subject.cost().depth).toBe(200);
    expect(plan({ circuits: [subject] })).toMatchObject({ bootstrapping: true, securityBits: 128 });
    const inTheClear = (y) => y.map((value, index) => (value * y[(index + 1) % 128]) / 4 + 0.5);
    await expectRun(subject, ({ x }) => ({ y: repeated(100, x, inTheClear) }), {}, 1e-4);
  });

  test.each([
    ['real', { x: unit }],
    ['a pair and one more, of different sizes', { a: unit, b: vector(3, { range: [-40, 7] }), c: unit }],
    ['complex', { x: vector(128, { range: [-1, 1], complex: true }) }],
    [
      'sparse',
      { x: vector(30, { range: [-3, 3], complex: true }), y: vector(1, { range: [0, 1], complex: true }) },
    ],
    ['longer than a ciphertext', { x: vector(300, { range: [0, 1] }) }],
    ['huge', { x: vector(8, { range: [-1e12, 1e12] }) }, 10],
    ['tiny', { x: vector(8, { range: [0, 1e-6] }) }, 1e-9],
  ])('keeps values that are %s', async (_, types, tolerance = 1e-3) => {
    await expectRun(spending(types, 15, tolerance), (values) => values, {}, tolerance);
  });

  test.each([
    ['real', unit],
    ['complex', vector(128, { range: [-1, 1], complex: true })],
    ['sparse', vector(32, { range: [-1, 1], complex: true })],
  ])('repeats the bootstrap of a %s value for a fine tolerance', async (_, x) => {
    const fine = spending({ x }, 14, 1e-12);
    expect(bootstrapsOf(fine, toy)).toBeGreaterThan(bootstrapsOf(spending({ x }, 14), toy));
    await expectRun(fine, (values) => values, {}, 1e-12);
  });

  test('bootstraps inside functions and comparisons', async () => {
    const type = vector(8, { range: [-4, 4] });
    const body = ({ x }) => ({
      y: x.relu().add(1).inverse().mul(6).sub(3).tanh().abs(),
      top: x.maxElement(),
    });
    await expectRun(circuit({ x: type }, body, { tolerance: 1e-3 }), ({ x }) => ({
      y: x.map((value) => Math.abs(Math.tanh(6 / (Math.max(value, 0) + 1) - 3))),
      top: [Math.max(...x)],
    }));
  });

  test('serves rows, residents, public keys, stored keys and a switch of keys', async () => {
    const subject = spending({ x: unit }, 14);
    const options = { circuits: [subject], runs: 2, rerandomize: true, device };
    const { clientKey, serverKey } = await ckks.generateKeys({ ...options, ...toy });
    const stored = await ckks.ServerKey.fromStream(serverKey.toStream());
    expect(
      unpack(stored.toBytes()).payload.length / plan({ circuits: [subject], ...toy }).sizes.serverKey,
    ).toBeCloseTo(1, 2);
    await using evaluator = await ckks.createEvaluator(stored, { device });
    const publicKey = await clientKey.createPublicKey();
    const values = range(3, (seed) => inputsOf(subject, seed));
    const rows = await Promise.all(values.map((row) => encryptAll([publicKey], subject, row)));
    const kept = await evaluator.runAll(subject, rows, { resident: true });
    const outputs = await evaluator.runAll(subject, kept, { rerandomize: publicKey });
    for (const [row, { x }] of outputs.entries())
      expectClose(await clientKey.decrypt(x), values[row].x, x.errorBound);

    const other = await ckks.generateKeys({ ...options, like: clientKey });
    const switched = await evaluator.switchKey(
      outputs[0].x,
      await clientKey.createSwitchKey(other.clientKey),
    );
    await using second = await ckks.createEvaluator(other.serverKey, { device });
    const { x } = await second.run(subject, { x: switched });
    expectClose(await other.clientKey.decrypt(x), values[0].x, x.errorBound);
  });

  test('under general keys may be deeper than they were made for', async () => {
    const general = { types: [unit], depth: 2, magnitude: 100, tolerance: 1e-3 };
    await using session = await toySession(ckks, device, { general, bootstrapping: true });
    const subject = circuit(
      { x: unit },
      ({ x }) => ({ y: repeated(30, x, (y) => y.square().mul(0.4).add(0.1)).sum() }),
      { tolerance: 1e-3 },
    );
    const { x } = inputsOf(subject);
    const { y } = await session.run(subject, { x });
    const wanted = total(x.map((value) => repeated(30, value, (each) => 0.4 * each ** 2 + 0.1)));
    expectClose(await session.open(y), [wanted], y.errorBound);
  });

  test.each([8, 128])(
    'keeps the witness of a broken assumption, in its own run and a later one: %i elements',
    async (length) => {
      const wide = vector(length, { range: [-8, 8] });
      const deepen = (y) => repeated(14, y, (each) => each.mul(0.5).mul(2));
      const watched = (x) => x.assume([-4, 4]).sigmoid();
      const [whole, first] = [(x) => deepen(watched(x)), watched].map((body) =>
        circuit({ x: wide }, ({ x }) => ({ x: body(x) }), { tolerance: 1e-3 }),
      );
      const later = spending({ x: first.outputs.x }, 14, 1e-2);
      await using session = await toySession(ckks, device, {
        circuits: [whole, first, later],
        bootstrapping: true,
      });
      for (const run of [
        (x) => session.run(whole, { x }),
        async (x) => session.evaluator.run(later, await session.run(first, { x })),
      ]) {
        const { x: kept } = await run(range(length, () => 2));
        expectClose(
          await session.open(kept),
          range(length, () => 1 / (1 + Math.exp(-2))),
          kept.errorBound,
        );
        const { x: broken } = await run(range(length, (index) => (index === 3 ? 4.3 : 2)));
        await expectRefusal(() => session.open(broken), 'ASSUMPTION_FAILED', /assum/i);
      }
    },
  );
});

describe('state between runs', () => {
  const level = vector(4, { range: [-1, 1] });
  const moving = circuit(
    { mean: level, x: level },
    ({ mean, x }) => ({ mean: mean.mul(0.75).add(x.mul(0.25)) }),
    { tolerance: 1e-3 },
  );

  test('a moving average lasts for ever', async () => {
    await using session = await toySession(ckks, device, { circuits: [moving], runs: Infinity });
    let clear = [0, 1, -1, 0.5];
    let mean = await session.clientKey.encrypt(level, clear);
    for (const run of range(60)) {
      const { x } = inputsOf(moving, run);
      ({ mean } = await session.evaluator.run(moving, {
        mean,
        x: await session.clientKey.encrypt(moving.inputs.x, x),
      }));
      clear = clear.map((value, index) => 0.75 * value + 0.25 * x[index]);
      expectClose(await session.open(mean), clear, Math.min(mean.errorBound, 1e-3));
    }
  });

  test('a state whose error grows is refused for ever, and given a number of runs', async () => {
    const kept = spending({ x: level }, 1);
    await expectRefusal(
      () => plan({ circuits: [kept], runs: Infinity }),
      'TOO_DEEP',
      /'runs' is Infinity, but errors could grow.*Give 'runs' a number/,
    );
    expect(plan({ circuits: [kept], runs: 300 })).toMatchObject({ bootstrapping: true, bootstraps: 1 });
  });

  test('a run that would pass its tolerance is refused', async () => {
    const doubling = circuit({ x: level }, ({ x }) => ({ x: x.square().mul(2).sub(1) }), { tolerance: 1e-3 });
    await using session = await toySession(ckks, device, {
      circuits: [doubling],
      runs: 2,
      bootstrapping: true,
    });
    let state = { x: await session.clientKey.encrypt(level, [0.1, 0.2, 0.3, 0.4]) };
    const runForLong = async () => {
      for (const _ of range(30)) state = await session.evaluator.run(doubling, state);
    };
    await expectRefusal(runForLong, 'TOO_DEEP', /even with bootstraps: its error could reach/);
  });
});

describe('the planner', () => {
  const full = vector(2 ** 15, { range: [-1, 1] });

  test('bootstraps only keys whose circuits need it', () => {
    expect(plan({ circuits: [spending({ x: unit }, 20)] })).toMatchObject({
      bootstrapping: false,
      bootstraps: 0,
    });
    expect(plan({ circuits: [spending({ x: unit }, 200)] })).toMatchObject({ bootstrapping: true });
    expect(bootstrapsOf(spending({ x: unit }, 13))).toBe(0);
  });

  test("counts bootstraps in a circuit's cost", () => {
    const [shallow, deep] = [20, 130].map((levels) => spending({ x: unit }, levels, 0.01));
    expect(shallow.cost().bootstraps).toBe(0);
    expect(ckks.Circuit.fromBytes(deep.toBytes()).cost().bootstraps).toBe(130 / 13 - 1);
  });

  test('takes bootstrapping where keys without it would be larger', () => {
    const subject = circuit(
      { x: full },
      ({ x }) => ({ y: repeated(70, x.mean(), (y) => y.mul(0.5).mul(2)) }),
      { tolerance: 1e-3 },
    );
    const [without, chosen] = [false, 'auto'].map((bootstrapping) =>
      plan({ circuits: [subject], bootstrapping }),
    );
    expect(chosen.bootstrapping).toBe(true);
    expect(chosen.sizes.serverKey).toBeLessThan(without.sizes.serverKey);
  });

  test('leaves 13 levels of 40 bits, with keys of 128 bits that fit in 4.2 GiB', () => {
    const made = plan({ circuits: [spending({ x: full }, 26)], bootstrapping: true });
    expect(made).toMatchObject({
      depth: 13,
      bootstraps: 1,
      securityBits: 128,
      parameters: { ringDegree: 65_536, scaleBits: 40, secretWeight: undefined },
    });
    expect(made.modulusBits).toBeLessThanOrEqual(made.maxModulusBits);
    expect(made.sizes.serverKeyOnDevice).toBeLessThan(4.2 * 2 ** 30);
  });

  test('has just one key under the sparse secret, of 120 bits, and no key with a prime that is not counted', () => {
    const parameters = parametersFor(STANDARD, 40, 13, false);
    const { keys } = bootstrapOf(parameters);
    const primesOf = ({ primes, specialPrimes }) => [...primes, ...specialPrimes];
    const bitsOf = (primes) => total([...new Set(primes)].map(Math.log2));
    const sparse = keys.filter(({ kind }) => kind === 'toSparse');
    expect(sparse.map(({ gadget }) => Math.ceil(bitsOf(primesOf(gadget))))).toEqual([120]);
    expect(bitsOf([parameters, ...keys.map(({ gadget }) => gadget)].flatMap(primesOf))).toBeLessThanOrEqual(
      1747,
    );
  });

  test('gives two real vectors one bootstrap, and two complex ones two', () => {
    const complex = vector(2 ** 15, { range: [-1, 1], complex: true });
    expect(bootstrapsOf(spending({ a: full, b: full }, 14))).toBe(1);
    expect(bootstrapsOf(spending({ a: complex, b: complex }, 14))).toBe(2);
  });

  test('packs short complex vectors as real ones, so that two share a bootstrap', () => {
    const [short, longer] = [2 ** 13, 2 ** 13 + 1].map((length) =>
      vector(length, { range: [-1, 1], complex: true }),
    );
    expect(bootstrapsOf(spending({ a: short, b: short }, 14))).toBe(1);
    expect(bootstrapsOf(spending({ a: longer, b: longer }, 14))).toBe(2);
  });

  test('bootstraps a value once before it fans out, and not each branch', () => {
    const deepen = (x, levels) => repeated(levels, x, (y) => y.mul(0.5).mul(2));
    const body = ({ x }) => {
      const trunk = deepen(x, 10);
      return { y: range(8, (branch) => deepen(trunk.rotate(branch), 6)) };
    };
    expect(bootstrapsOf(circuit({ x: full }, body, { tolerance: 1e-3 }))).toBe(1);
  });
});

describe('a refusal', () => {
  const deep = spending({ x: unit }, 200);

  test.each([
    [{ shareable: true }, /cannot go with the option 'shareable'/],
    [{ security: 192 }, /128-bit security, and the option 'security' is 192/],
    [{ parameters: { ringDegree: 2 ** 15 } }, /needs a ring of degree 65536/],
    [{ parameters: { scaleBits: 45 } }, /'scaleBits' must be one of: 40, 50/],
    [{ parameters: { secretWeight: 192 } }, /cannot go with the parameter 'secretWeight'/],
  ])('names what rules bootstrapping out: %j', async (options, message) => {
    await expectRefusal(() => plan({ circuits: [deep], ...options }), 'TOO_DEEP', message);
    await expectRefusal(
      () => plan({ circuits: [deep], bootstrapping: true, ...options }),
      'INVALID_ARGUMENT',
      message,
    );
  });

  test('of depth names the option that would give more', async () => {
    const general = { types: [unit], depth: 100, magnitude: 10 };
    await expectRefusal(() => plan({ general }), 'TOO_DEEP', /smaller depth with 'bootstrapping: true'/);
    await expectRefusal(
      () => plan({ circuits: [deep], bootstrapping: false }),
      'TOO_DEEP',
      /'bootstrapping' is false/,
    );
  });

  test('names a bad option', async () => {
    const exact = bfv.circuit({ x: bfv.vector(1, { range: [0, 1] }) }, ({ x }) => ({ x: x.square() }));
    for (const [call, message] of [
      [() => plan({ circuits: [deep], bootstrapping: 'yes' }), /must be 'auto', true or false/],
      [
        () => plan({ circuits: [deep], bootstrapping: false, runs: Infinity }),
        /only with CKKS's bootstrapping/,
      ],
      [() => bfv.plan({ circuits: [exact], runs: Infinity }), /only with CKKS's bootstrapping/],
      [() => bfv.plan({ circuits: [exact], bootstrapping: true }), /BFV has no bootstrapping/],
      [
        () => createCommittee({ circuits: [deep], parties: 2, runs: Infinity }),
        /committee's keys cannot bootstrap/,
      ],
    ])
      await expectRefusal(call, 'INVALID_ARGUMENT', message);
    await expectRefusal(() => plan({ circuits: [deep], bootstrapping: false }), 'TOO_DEEP', /depth/);
  });

  test('of a tolerance says what can be had, and that can be had', () => {
    const planned = (tolerance) =>
      plan({
        circuits: [spending({ x: unit }, 30, tolerance)],
        bootstrapping: true,
        parameters: { scaleBits: 40 },
      });
    let message = '';
    try {
      planned(1e-8);
    } catch (error) {
      ({ message } = error);
    }
    const reached = Number(message.match(/error could reach (\S+), and its tolerance is 1e-8/)[1]);
    expect(planned(1.1 * reached).bootstraps).toBe(2);
    expect(() => planned(0.9 * reached)).toThrow('No parameters fit');
  });

  test('of a shareable decryption, and of a stored key whose recipe is unknown or has other parameters', async () => {
    const { clientKey, serverKey } = await ckks.generateKeys({ circuits: [deep], ...toy, device });
    const x = await clientKey.encrypt(unit, inputsOf(deep).x);
    await expect(clientKey.decrypt(x, { shareable: true })).rejects.toThrow(/shareable/);
    const bytes = serverKey.toBytes();
    const { ring } = unpack(bytes).header;
    for (const change of [{ bootstrap: 'later' }, { bootstrap: 'ckks-65536' }, { scaleBits: 41 }])
      await expectRefusal(
        () => ckks.ServerKey.fromBytes(withHeader(bytes, { ring: { ...ring, ...change } })),
        'UNSUPPORTED_VERSION',
        /name a bootstrap/,
      );
  });
});
