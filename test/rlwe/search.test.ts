/** The search for parameters at its edges: many runs, rings that are too small, large keys and sparse secrets. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { findPrimes } from 'cipherloom/ring';
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest';
import { BFV_PLANNING as BFV } from '#internal/bfv/planning';
import { CKKS_PLANNING as CKKS } from '#internal/ckks/planning';
import { SlotGraph } from '#internal/rlwe/plan/slot-graph';
import { unpack, withHeader } from '../support/container.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { range } from '../support/vectors.ts';

const device = await openDevice('wasm');
afterAll(() => device.close());
afterEach(() => vi.restoreAllMocks());

const WRAPPING = { plainModulus: 786433 };
const repeated = (count, value, step) => range(count).reduce((last) => step(last), value);
const unary = (library, length, bounds, body, options) =>
  library.circuit({ x: library.vector(length, { range: bounds }) }, ({ x }) => ({ y: body(x) }), options);

async function warningsOf(action) {
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  await action();
  const messages = spy.mock.calls.map(([message]) => message);
  spy.mockRestore();
  return messages;
}

describe('runs', () => {
  test.each([
    ['BFV', bfv, BFV, (x) => x.square(), /depth of 1 in each of 10000 runs.*Use fewer runs/],
    ['CKKS', ckks, CKKS, (x) => x.square(), /add up to more than the tolerance.*Use fewer runs/],
    ['CKKS', ckks, CKKS, (x) => x.mul(0.5), /depth of 1 in each of 10000 runs.*Use fewer runs/],
  ])('%s refuses too many without going through them all', async (_, library, scheme, body, message) => {
    const planners = vi.spyOn(scheme, 'createPlanner');
    const circuits = [unary(library, 8, [0, 1], body)];
    await expectRefusal(
      () => library.plan({ circuits, runs: 10_000, bootstrapping: false }),
      'TOO_DEEP',
      message,
    );
    expect(planners.mock.calls.length).toBeLessThan(600);
  });

  test('runs that leave the noise as it is are planned once', () => {
    const circuits = [unary(ckks, 8, [-1, 1], (x) => x.neg())];
    const planners = vi.spyOn(CKKS, 'createPlanner');
    expect(ckks.plan({ circuits, runs: 10_000 })).toEqual(ckks.plan({ circuits, runs: 2 }));
    expect(planners.mock.calls.length).toBeLessThan(100);
  });

  describe.each([
    ['BFV', bfv],
    ['CKKS', ckks],
  ])('%s', (_, library) => {
    const upTo = (high) => library.vector(4, { range: [0, high] });
    const inputs = { x: upTo(1), total: upTo(100) };
    const accumulate = library.circuit(inputs, ({ x, total }) => ({ total: total.add(x) }));

    test('runs are refused if no output fits any input', async () => {
      await expectRefusal(
        () =>
          library.generateKeys({
            circuits: [library.circuit(inputs, ({ total }) => ({ total: total.add(101) }))],
            runs: 2,
          }),
        'INVALID_ARGUMENT',
        /output 'total', a vector of 4 in \[101, 201\], does not fit input 'total', a vector of 4 in \[0, 100\]/,
      );
      const onPlain = library.circuit({ x: upTo(1), w: library.plain(upTo(9)) }, ({ x }) => ({
        y: x.add(2),
      }));
      await expectRefusal(
        () => library.plan({ circuits: [onPlain], runs: 2 }),
        'INVALID_ARGUMENT',
        /input 'x'/,
      );
    });

    test('an output that ends a chain of circuits may feed nothing', async () => {
      const square = library.circuit({ sum: upTo(101) }, ({ sum }) => ({ y: sum.square().sum() }));
      let keys;
      const options = { circuits: [accumulate, square], runs: 2, insecure: true, device };
      expect(await warningsOf(async () => (keys = await library.generateKeys(options)))).toEqual([]);
      const evaluator = await library.createEvaluator(keys.serverKey, { device });
      const x = await keys.clientKey.encrypt(upTo(1), [1, 0, 1, 1]);
      const { total } = await evaluator.run(accumulate, { x, total: x });
      const { y } = await evaluator.run(square, { sum: total });
      expect(Number((await keys.clientKey.decrypt(y))[0])).toBeCloseTo(12, 3);
    });

    test('beside an output that fits, one that misses the input of its name gets a warning', async () => {
      const both = library.circuit(inputs, ({ x, total }) => ({ x, total: total.add(101) }));
      const runs = library === bfv ? 2 : 3;
      expect(await warningsOf(() => library.plan({ circuits: [both], runs }))).toEqual([
        expect.stringMatching(/output 'total'.*\[101, 201\].*input 'total'.*\[0, 100\]/),
      ]);
    });
  });

  test('a run too many is blamed on noise, not on depth, and asks for a larger number', async () => {
    const double = unary(bfv, 8, [0, 786432], (x) => x.add(x), WRAPPING);
    const keys = await bfv.generateKeys({ circuits: [double], runs: 20, insecure: true, device });
    const evaluator = await bfv.createEvaluator(keys.serverKey, { device });
    let [x, runs] = [await keys.clientKey.encrypt(double.inputs.x, range(8)), 0];
    const runOn = async () => {
      for (; runs < 100; runs++) ({ y: x } = await evaluator.run(double, { x }));
    };
    await expectRefusal(
      runOn,
      'TOO_DEEP',
      /^This circuit's results and their noise lack 1 bit .* a larger 'runs', and with 'rerandomize: true' if/,
    );
    expect(runs).toBeGreaterThanOrEqual(20);
  });
});

test.each([
  ['additions', (x) => repeated(2000, x, (value) => value.add(x))],
  ['rotations', (x) => repeated(2000, x, (value) => value.rotate(3))],
  ['polynomials', (x) => repeated(40, x, (value) => value.polynomial(range(1000, () => 1)))],
])('too many %s on a long vector are refused before any is lowered', async (_, body) => {
  const circuits = [unary(bfv, 2 ** 24, [0, 1], body, WRAPPING)];
  const inputs = vi.spyOn(SlotGraph.prototype, 'input');
  await expectRefusal(() => bfv.plan({ circuits }), 'TOO_LARGE', /200,000 operations on ciphertexts/);
  expect(inputs.mock.calls.length).toBe(0);
});

describe.each([
  ['BFV', bfv],
  ['CKKS', ckks],
])('%s', (_, library) => {
  const circuits = [unary(library, 8, [0, 1], (x) => x.pow(16))];
  const { ringDegree } = library.plan({ circuits }).parameters;

  test.each([
    [{ ringDegree: 2048 }, 'TOO_DEEP'],
    [{ ringDegree: 512 }, 'INSECURE_PARAMETERS'],
    [{ ringDegree: 2048, modulusBits: 100 }, 'INSECURE_PARAMETERS'],
    [{ ringDegree: 2048, primes: findPrimes({ size: 2048, bits: 30, count: 3 }) }, 'INSECURE_PARAMETERS'],
  ])('the refusal of a small ring names one that fits, %#', async (parameters, code) => {
    const message = new RegExp(`A ring of degree ${ringDegree} fits`);
    await expectRefusal(() => library.plan({ circuits, parameters }), code, message);
  });

  test("new keys can take an old key's parameters, which the planner would not choose", async () => {
    const parameters = { ringDegree: 512, modulusBits: 400, digits: 2 };
    const old = await library.generateKeys({ circuits, parameters, insecure: true, device });
    const like = library.ClientKey.fromBytes(old.clientKey.toBytes(), { device });
    const { clientKey, serverKey } = await library.generateKeys({ circuits, like, device });
    const before = await library.createEvaluator(old.serverKey, { device });
    const stored = await like.encrypt(
      circuits[0].inputs.x,
      range(8, (index) => index % 2),
    );
    const x = await before.switchKey(stored, await like.createSwitchKey(clientKey));
    const { y } = await (await library.createEvaluator(serverKey, { device })).run(circuits[0], { x });
    const values = Array.from(await clientKey.decrypt(y), (value) => Math.abs(Math.round(Number(value))));
    expect([values, clientKey.insecure]).toEqual([range(8, (index) => index % 2), true]);

    const deeper = [unary(library, 8, [0, 1], (value) => value.pow(2 ** 20))];
    await expectRefusal(() => library.generateKeys({ circuits: deeper, like }), 'TOO_DEEP', /depth of 20/);
    await expectRefusal(
      () => library.generateKeys({ circuits, like, security: 256 }),
      'INVALID_ARGUMENT',
      /settles 'security'/,
    );
    await expectRefusal(
      () => library.generateKeys({ circuits, like: serverKey }),
      'INVALID_ARGUMENT',
      /must be a ClientKey/,
    );
  });

  test('generateKeys and encrypt read their arguments before they return', async () => {
    const parameters = { primes: findPrimes({ size: 256, bits: 30, count: 12 }).map(Number) };
    const options = { circuits: [...circuits], insecure: true, device, parameters };
    const making = library.generateKeys(options);
    Object.assign(options, { device: 'none', insecure: false });
    options.circuits.pop();
    parameters.primes.fill(0);
    const { clientKey } = await making;
    expect(clientKey.device).toBe(device);

    const [type, values, where] = [
      structuredClone(circuits[0].inputs.x),
      new Uint8Array(8).fill(1),
      { device },
    ];
    const encrypting = clientKey.encrypt(type, values, where);
    values.fill(0);
    type.range.reverse();
    where.device = 'none';
    const decrypted = await clientKey.decrypt(await encrypting);
    expect(Array.from(decrypted, (value) => Math.round(Number(value)))).toEqual(range(8, () => 1));
  });
});

test('a plain modulus that keeps the ring small is named', async () => {
  const circuits = [unary(bfv, 8, [0, 9], (x) => x.pow(4), { plainModulus: 12289 })];
  await expectRefusal(
    () => bfv.plan({ circuits }),
    'TOO_DEEP',
    /12289 allows no ring of degree 4096 or more/,
  );
});

describe('the size of the key', () => {
  const ofDepth = (depth) => [
    unary(bfv, 4096, [0, 1], (x) => repeated(depth, x.sum().add(x), (value) => value.mul(x).neg()), WRAPPING),
  ];
  const inRing = (circuits, ringDegree) => bfv.plan({ circuits, parameters: { ringDegree } });

  test('a ring that is nearly full gives way to the next, if that halves the key', () => {
    // The deepest circuit that fits a ring leaves it the least room for special primes.
    const fitsRing = (depth) => {
      try {
        return inRing(ofDepth(depth), 2 ** 15) !== undefined;
      } catch {
        return false;
      }
    };
    const circuits = ofDepth(range(6, (less) => 22 - less).find(fitsRing));
    const chosen = bfv.plan({ circuits });
    expect(chosen.parameters.ringDegree).toBe(2 ** 16);
    expect(chosen.sizes.serverKey).toBeLessThan(inRing(circuits, 2 ** 15).sizes.serverKey / 2);
  });

  test('a ring with room to spare is the last that is looked at', () => {
    const planners = vi.spyOn(BFV, 'createPlanner');
    const { ringDegree } = bfv.plan({ circuits: ofDepth(14) }).parameters;
    expect([ringDegree, Math.max(...planners.mock.calls.map(([{ degree }]) => degree))]).toEqual([
      2 ** 15,
      2 ** 15,
    ]);
  });
});

describe('in a container of 1 GB', () => {
  const constrain = () => vi.spyOn(process, 'constrainedMemory').mockReturnValue(1e9);
  const lacking = (bytes) => new RegExp(`take ${bytes.toLocaleString('en-US')} bytes.* 1,000,000,000 bytes`);

  test('a larger server key is planned, but refused before a device is opened', async () => {
    constrain();
    const body = (x) => repeated(20, x.mean().mul(x), (value) => value.square().mul(0.5));
    const circuits = [unary(ckks, 32768, [-1, 1], body)];
    const { sizes } = ckks.plan({ circuits });
    await expectRefusal(
      () => ckks.generateKeys({ circuits, device: 'none' }),
      'OUT_OF_MEMORY',
      lacking(sizes.serverKey),
    );
  });

  test('a larger ciphertext is refused before any value is read', async () => {
    constrain();
    const circuits = [unary(bfv, 2 ** 22, [0n, 2n ** 2000n], (x) => x)];
    const { clientKey } = await bfv.generateKeys({ circuits, device });
    const bytes = bfv.plan({ circuits }).sizes.circuits[0].inputs.x;
    await expectRefusal(() => clientKey.encrypt(circuits[0].inputs.x, null), 'OUT_OF_MEMORY', lacking(bytes));
    await clientKey.close();
  });
});

describe('a secret of weight 192', () => {
  const circuits = [unary(bfv, 8, [0, 1], (x) => x.add(1))];
  const planWith = (parameters) => bfv.plan({ circuits, parameters: { secretWeight: 192, ...parameters } });

  test.each([
    [2 ** 15, 730, 767],
    [2 ** 16, 1470, 1553],
    [2 ** 17, 2950, 3104],
  ])(
    'in a ring of degree %d has %d bits, and up to %d with a warning',
    async (ringDegree, limit, tolerated) => {
      const plans = [];
      const warnings = await warningsOf(() => {
        for (const modulusBits of [limit - 35, tolerated - 30, tolerated - 30])
          plans.push(planWith({ ringDegree, modulusBits }));
      });
      expect(
        plans.map((plan) => [plan.maxModulusBits, plan.modulusBits <= limit, plan.securityBits]),
      ).toEqual([
        [limit, true, 128],
        [limit, false, 123],
        [limit, false, 123],
      ]);
      expect(warnings).toEqual([expect.stringMatching(`a modulus of ${limit} bits.* only 123 bits`)]);
      await expectRefusal(
        () => planWith({ ringDegree, modulusBits: tolerated }),
        'INSECURE_PARAMETERS',
        /weight 192/,
      );
    },
  );

  test('is kept within the limit when the planner has a choice', async () => {
    const warnings = await warningsOf(() => {
      expect(planWith({ modulusBits: 735 }).parameters.ringDegree).toBe(2 ** 16);
      for (const depth of range(8, (more) => 16 + more)) {
        const deep = unary(bfv, 8, [0, 1], (x) => repeated(depth, x, (value) => value.square()));
        const plan = bfv.plan({ circuits: [deep], parameters: { secretWeight: 192 } });
        expect(plan.modulusBits).toBeLessThanOrEqual(plan.parameters.ringDegree === 2 ** 15 ? 730 : 1470);
      }
    });
    expect(warnings).toEqual([]);
  });

  test('past the limit still works, and warns once when a stored key is read', async () => {
    const parameters = { secretWeight: 192, ringDegree: 2 ** 15, modulusBits: 718 };
    let keys;
    await warningsOf(async () => (keys = await bfv.generateKeys({ circuits, parameters, device })));
    const clientKey = bfv.ClientKey.fromBytes(keys.clientKey.toBytes(), { device });
    const evaluator = await bfv.createEvaluator(bfv.ServerKey.fromBytes(keys.serverKey.toBytes()), {
      device,
    });
    const { y } = await evaluator.run(circuits[0], {
      x: await clientKey.encrypt(
        circuits[0].inputs.x,
        range(8, (index) => index % 2),
      ),
    });
    expect(await clientKey.decrypt(y)).toEqual(range(8, (index) => BigInt(1 + (index % 2))));

    // Another weight makes it a key of which no warning has been given yet.
    const bytes = keys.serverKey.toBytes();
    const unseen = withHeader(bytes, { ring: { ...unpack(bytes).header.ring, secretWeight: 193 } });
    const warnings = await warningsOf(() => range(2, () => bfv.ServerKey.fromBytes(unseen)));
    expect(warnings).toEqual([expect.stringMatching(/weight 193.* only 12[3-7] bits/)]);
  });
});
