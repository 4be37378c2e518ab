/** Upload once and ask later: general keys, `concat`, arrays of outputs, and ciphertexts of an expected type. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { createCommittee } from 'cipherloom/multiparty';
import { afterAll, describe, expect, test } from 'vitest';
import { expectRefusal } from '../support/encrypted.ts';
import { BEST_CPU } from '../support/environment.ts';
import { checkCircuit, expectClose, range, toySession, valuesOf } from '../support/vectors.ts';

const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

describe.each([
  ['BFV', bfv],
  ['CKKS', ckks],
])('%s', (_, library) => {
  const { circuit, concat, matVec, plain, vector } = library;
  const small = (length) => vector(length, { range: [-3, 3] });
  const unary = (type, body) => circuit({ x: type }, ({ x }) => ({ y: body(x) }));
  const numbers = (values) => Array.from(values, Number);
  const general = { types: [small(13), small(300)], depth: 3, magnitude: 1e5 };

  test('general keys run any circuit within their depth and magnitude', async () => {
    await using session = await toySession(library, device, { general });
    const rows = range(7, (row) => range(13, (column) => ((row * column) % 5) - 2));
    for (const subject of [
      unary(small(13), (x) => x.pow(8)),
      unary(small(13), (x) => matVec(rows, x).square().rotate(3)),
      unary(small(13), (x) => concat([x.slice(2, 9), x]).dot(range(20))),
      unary(small(300), (x) => x.rotate(-77).mul(x).sum()),
      unary(small(300), (x) => x.slice(131, 290).polynomial([1, 2, 3, 4])),
    ]) {
      expect(subject.cost().depth).toBeLessThanOrEqual(general.depth);
      const values = { x: valuesOf(subject.inputs.x) };
      const { y } = await session.run(subject, values);
      expectClose(await session.open(y), subject.simulate(values).y, y.errorBound);
    }
  });

  test('their depth may be spent over several runs, and then is refused', async () => {
    const type = vector(2, { range: [0, 1] });
    const square = unary(type, (x) => x.square());
    await using session = await toySession(library, device, {
      general: { types: [type], depth: 3, magnitude: 1 },
    });
    let x = await session.clientKey.encrypt(type, [1, 0]);
    const runOn = async (count) => {
      for (const _ of range(count)) x = (await session.evaluator.run(square, { x })).y;
    };
    await runOn(3);
    expectClose(numbers(await session.open(x)), [1, 0], x.errorBound);
    await expectRefusal(() => runOn(5), 'TOO_DEEP', /depth|modulus/);
  });

  test('they have a key for each power of two, and room for circuits that are named too', () => {
    const circuits = [unary(small(4), (x) => x.pow(32).mul(0))].slice(0, library === bfv ? 1 : 0);
    const { rotations, parameters, sizes, depth, securityBits } = library.plan({ general, circuits });
    expect(rotations).toEqual(range(Math.log2(parameters.ringDegree), (place) => 2 ** place));
    expect([sizes.circuits.length, depth >= (circuits.length ? 4 : 3), securityBits]).toEqual([
      circuits.length,
      true,
      128,
    ]);
  });

  test.each([
    [{ general: { ...general, types: [] } }, /need 'types'/],
    [{ general: { ...general, types: [plain(small(1))] } }, /need 'types'/],
    [{ general: { ...general, depth: -1 } }, /depth/],
    [{ general: { ...general, magnitude: 0 } }, /magnitude must be above zero/],
    [{ general: { ...general, levels: 2 } }, /levels/],
    [{ general: 3 }, /general/],
    [{ general, runs: 2 }, /'runs' is for 'circuits'/],
    [{}, /'general'/],
  ])('mistake %# in their options is named', async (options, message) => {
    await expectRefusal(() => library.plan(options), 'INVALID_ARGUMENT', message);
  });

  test('a committee has none', async () => {
    const circuits = [unary(small(1), (x) => x)];
    await expectRefusal(
      () => createCommittee({ circuits, general, parties: 2 }),
      'INVALID_ARGUMENT',
      /general/,
    );
  });

  test.each([
    [1, 1],
    [3, 5],
    [8, 8],
    [128, 128],
    [100, 300],
    [256, 1],
  ])('concat of %d and %d, with constants and plain inputs', async (first, second) => {
    const inputs = { a: small(first), b: small(second), s: small(1), p: plain(small(2)) };
    const subject = circuit(inputs, ({ a, b, s, p }) => ({
      two: concat([a, b]),
      mixed: concat([[7, 8], b.add(s), p, s, 9]),
      sum: concat([a.add(s), a]).sum(),
    }));
    const expected = ({ a, b, s: [s], p }) => {
      const own = library === bfv ? BigInt : Number;
      return {
        two: [...a, ...b],
        mixed: [own(7), own(8), ...b.map((value) => value + s), ...p, s, own(9)],
        sum: [a.reduce((sum, value) => sum + value + value + s, own(0))],
      };
    };
    await checkCircuit(library, library.Circuit.fromBytes(subject.toBytes()), { device, expected });
    expect(numbers(subject.outputs.mixed.range)).toEqual([-6, 9]);
  });

  test.each([
    [() => concat([]), 'TYPE_MISMATCH', /at least one vector/],
    [(x) => concat(x), 'TYPE_MISMATCH', /takes an array/],
    [(x) => concat([x, []]), 'TYPE_MISMATCH', /Vector 1 of concat is empty/],
    [(x) => concat([x, x]), 'TOO_LARGE', /concat would give 33554432/],
    [() => [], 'INVALID_CIRCUIT', /an array that is empty/],
    [(x) => [[x]], 'INVALID_CIRCUIT', /holds something else/],
  ])('mistake %# with several vectors is named', async (body, code, message) => {
    await expectRefusal(() => unary(small(2 ** 24), body), code, message);
  });

  test('an output may be an array of vectors', async () => {
    const traced = circuit({ x: small(3) }, ({ x }) => ({
      powers: [x, x.square(), x.sum()],
      one: [x.neg()],
      last: x,
    }));
    const subject = library.Circuit.fromBytes(traced.toBytes());
    expect(subject.outputs).toEqual({
      powers: [small(3), vector(3, { range: [0, 9] }), vector(1, { range: [-9, 9] })],
      one: [small(3)],
      last: small(3),
    });
    const wanted = [[1, -2, 3], [1, 4, 9], [2]];
    expect(subject.simulate({ x: [1, -2, 3] }).powers.map(numbers)).toEqual(wanted);

    await using session = await toySession(library, device, { circuits: [subject] });
    const x = await session.clientKey.encrypt(small(3), [1, -2, 3]);
    const { powers, one } = await session.evaluator.run(subject, { x }, { resident: true });
    const downloaded = await Promise.all([...powers, ...one].map((output) => output.download()));
    expectClose((await session.open(downloaded)).flatMap(numbers), [...wanted.flat(), -1, 2, -3], 1e-4);
    const { outputs } = library.plan({ circuits: [subject], insecure: true }).sizes.circuits[0];
    expect(outputs.powers).toBeGreaterThanOrEqual(3 * Math.min(outputs.one, outputs.last));
  });

  test('a ciphertext is read as a type only if it could be an input of that type', async () => {
    await using session = await toySession(library, device, { circuits: [unary(small(3), (x) => x)] });
    const bytes = (await session.clientKey.encrypt(vector(3, { range: [0, 2] }), [0, 1, 2])).toBytes();
    const { fromBytes, fromStream } = library.Ciphertext;
    expect(numbers(fromBytes(bytes, small(3)).type.range)).toEqual([0, 2]);
    expect([bytes, bytes].map(fromBytes).length).toBe(2);
    expect((await fromStream([bytes], small(3), {})).keyId).toBe(session.clientKey.keyId);
    await expectRefusal(
      () => fromBytes(bytes, small(4)),
      'TYPE_MISMATCH',
      /vector of 3 in \[0, 2\], where a vector of 4/,
    );
    await expectRefusal(() => fromStream([bytes], small(4)), 'TYPE_MISMATCH', /vector of 4/);
    await expectRefusal(
      () => fromBytes(bytes, vector(3, { range: [0, 1] })),
      'VALUE_OUT_OF_RANGE',
      /\[0, 1\]/,
    );
    await expectRefusal(() => fromBytes(bytes, 'u8'), 'INVALID_ARGUMENT', /not a type/);
  });
});

test('concat of real and complex vectors is complex', async () => {
  const inputs = {
    x: ckks.vector(2, { range: [1, 2] }),
    z: ckks.vector(3, { range: [1, 2], complex: true }),
  };
  const subject = ckks.circuit(inputs, ({ x, z }) => ({ y: ckks.concat([x, z]) }));
  await checkCircuit(ckks, subject, {
    device,
    expected: ({ x, z }) => ({ y: { re: [...x, ...z.re], im: [0, 0, ...z.im] } }),
  });
  expect(subject.outputs.y.range).toEqual([0, 2]);
});

test('general keys serve a function that needs a conjugate', async () => {
  const type = ckks.vector(3, { range: [-1, 1] });
  await using session = await toySession(ckks, device, {
    general: { types: [type], depth: 10, magnitude: 1, tolerance: 0.01 },
  });
  const { y } = await session.run(
    ckks.circuit({ x: type }, ({ x }) => ({ y: x.relu() }), { tolerance: 0.01 }),
    { x: [-1, 0, 0.5] },
  );
  expectClose(await session.open(y), [0, 0, 0.5], y.errorBound);
});
