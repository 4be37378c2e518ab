/** The noise that is really there, measured with the secret key by schoolbook arithmetic, against the tracked bounds. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { afterAll, expect, test } from 'vitest';
import { unpack } from '../support/container.ts';
import { expectRefusal } from '../support/encrypted.ts';
import {
  bfvNoise,
  checkCircuit,
  deviationOf,
  expectClose,
  fromResidues,
  levelsOf,
  maskOf,
  openCiphertext,
  phaseRow,
  productOf,
  range,
  rowsIn,
  secretOf,
  valuesOf,
} from '../support/vectors.ts';

const device = await openDevice('cpu');
afterAll(() => device.close());

/** Every value on the way is an output. */
function everyStep(first, steps) {
  const values = [first];
  for (const step of steps) values.push(step(values.at(-1)));
  return Object.fromEntries(values.slice(1).map((value, index) => [`step${index}`, value]));
}

test.each(['single', 'hybrid', 'decomposed'])(
  'BFV is under its bound after every kind of step, with %s',
  async (keySwitching) => {
    const type = bfv.vector(200, { range: [0, 786432] });
    const subject = bfv.circuit(
      { x: type, y: type, w: bfv.plain(type) },
      ({ x, y, w }) =>
        everyStep(y, [
          (v) => v,
          (v) => v.add(w),
          (v) => v.sum(),
          (v) => v.mul(x),
          (v) => v.mul(w),
          (v) => v.rotate(3),
          (v) => v.mul(-300_000),
          (v) => v.square(),
        ]),
      { plainModulus: 786433 },
    );
    const { clientKey, inputs, outputs } = await checkCircuit(bfv, subject, {
      device,
      parameters: { keySwitching, modulusBits: 1 },
    });
    for (const [name, ciphertext] of Object.entries({ x: inputs.x, ...outputs })) {
      const { measured, bound } = bfvNoise(ciphertext, secretOf(clientKey));
      expect(measured, name).toBeLessThan(bound);
    }
    // A public key's noise is what the bound on new ciphertexts is made for, so that one must be near it.
    const { measured, bound } = bfvNoise(inputs.y, secretOf(clientKey));
    expect(bound - measured).toBeLessThan(5);
  },
);

test.each([
  ['squares', (value) => value.square()],
  ['products with one ciphertext', (value, x) => value.mul(x)],
])('BFV is under its bound through 24 %s', async (_, step) => {
  const subject = bfv.circuit(
    { x: bfv.vector(64, { range: [0, 786432] }) },
    ({ x }) =>
      everyStep(
        x,
        range(24, () => (value) => step(value, x)),
      ),
    { plainModulus: 786433 },
  );
  const { clientKey, outputs } = await checkCircuit(bfv, subject, {
    device: 'wasm',
    parameters: { ringDegree: 64, modulusBits: 1 },
  });
  for (const [name, output] of Object.entries(outputs)) {
    const { measured, bound } = bfvNoise(output, secretOf(clientKey));
    expect(measured, name).toBeLessThan(bound);
  }
});

test('BFV runs on to the greatest depth that secure keys offer, and is then refused', async () => {
  const type = bfv.vector(8192, { range: [0, 65536] });
  const square = bfv.circuit({ x: type }, ({ x }) => ({ x: x.square() }), { plainModulus: 65537 });
  const { clientKey, serverKey } = await bfv.generateKeys({
    circuits: [square],
    device,
    parameters: { ringDegree: 8192, modulusBits: 184 },
  });
  const evaluator = await bfv.createEvaluator(serverKey, { device });
  let values = valuesOf(type);
  let x = await clientKey.encrypt(type, values);
  expect(x.depthLeft).toBe(4);
  while (x.depthLeft > 0) {
    const before = x;
    ({ x } = await evaluator.run(square, { x }));
    values = values.map((value) => (value * value) % 65537n);
    expect(await clientKey.decrypt(x)).toEqual(values);
    expect([x.depthLeft, x.noiseBudget < before.noiseBudget, x.noiseBudget > 0]).toEqual([
      before.depthLeft - 1,
      true,
      true,
    ]);
  }
  const { measured, bound } = bfvNoise(x, secretOf(clientKey), false);
  expect(measured).toBeLessThan(bound);
  await expectRefusal(
    () => evaluator.run(square, { x }),
    'TOO_DEEP',
    /needs a depth of 1, and its inputs have a depth of 0 left/,
  );
});

test.each([
  ['nested primes', 256],
  ['ratios of primes', 8192],
])('CKKS is under its bound at every step, with %s', async (kind, ringDegree) => {
  const type = ckks.vector(8, { range: [-1, 1] });
  const steps = (x) => [
    (v) => v.mul(x),
    (v) => v.rotate(1).add(x).mul(0.5),
    (v) => v.square(),
    (v) => v.mul(range(8, (index) => 1 - index / 9)),
    (v) => v.sub(x).mul(0.5),
    (v) => v.mul(x),
    (v) => v.square(),
  ];
  const subject = ckks.circuit({ x: type }, ({ x }) => everyStep(x, steps(x)), { tolerance: 1e-2 });
  const { outputs } = await checkCircuit(ckks, subject, {
    device,
    parameters: { ringDegree, modulusBits: ringDegree === 256 ? 1 : 900, scaleBits: 35 },
  });
  const levels = levelsOf(unpack(outputs.step0.toBytes()).header.ring);
  const areNested = levels
    .slice(1)
    .every((level, below) => levels[below].every((prime) => level.includes(prime)));
  expect(areNested).toBe(kind === 'nested primes');
  for (const output of Object.values(outputs)) expect(output.errorBound).toBeLessThanOrEqual(1e-2);
});

test('secrets, errors and masks have the distributions that security rests on', async () => {
  const type = bfv.vector(1, { range: [0, 1] });
  const circuits = [bfv.circuit({ x: type }, ({ x }) => ({ x: x.square() }))];
  const { clientKey, serverKey } = await bfv.generateKeys({
    circuits,
    device,
    insecure: true,
    parameters: { ringDegree: 2048, keySwitching: 'single' },
  });
  const secret = secretOf(clientKey);
  for (const value of [-1, 0, 1])
    expect(secret.filter((each) => each === value).length / 2048).toBeCloseTo(1 / 3, 0.8);

  // Modulo the special prime, which comes last, every key is an encryption of zero.
  const errorsOf = (key, polynomial, rowsEach) => {
    const { header, payload } = unpack(key.toBytes());
    const [prime] = header.ring.specialPrimes;
    const body = rowsIn(payload.subarray(32), 2048)[(polynomial + 1) * rowsEach - 1];
    return fromResidues(
      [phaseRow(body, maskOf(payload.subarray(0, 32), prime, polynomial, 2048), secret)],
      [prime],
    );
  };
  const rowsEach = unpack(clientKey.toBytes()).header.ring.primes.length + 1;
  const fresh = async () => openCiphertext(await clientKey.encrypt(type, [0]), secret).phase;
  const errors = [
    errorsOf(await clientKey.createPublicKey(), 0, rowsEach),
    errorsOf(serverKey, 0, rowsEach),
    errorsOf(serverKey, 1, rowsEach),
    await fresh(),
    await fresh(),
  ];
  for (const each of errors) expect(Math.abs(deviationOf(each) - 3.24)).toBeLessThan(0.35);
  expect(new Set(errors.map(String)).size).toBe(errors.length);

  const sparse = await bfv.generateKeys({
    circuits,
    device,
    insecure: true,
    parameters: { secretWeight: 64 },
  });
  expect(secretOf(sparse.clientKey).filter((value) => value !== 0)).toHaveLength(64);
});

test('a shareable decryption drowns the noise, the same way each time, within the tolerance', async () => {
  const type = ckks.vector(128, { range: [-1, 1] });
  const subject = ckks.circuit({ x: type }, ({ x }) => ({ y: x.square() }));
  const {
    clientKey,
    values,
    outputs: { y },
  } = await checkCircuit(ckks, subject, { device, shareable: true });
  const [exact, shown] = [await clientKey.decrypt(y), await clientKey.decrypt(y, { shareable: true })];
  expectClose(
    shown,
    values.x.map((value) => value ** 2),
    1e-4,
  );
  expect(
    await ckks.ClientKey.fromBytes(clientKey.toBytes(), { device }).decrypt(y, { shareable: true }),
  ).toEqual(shown);

  // Uniform noise of width W has a deviation of W sqrt(degree / 24) in the real part of a slot.
  const { header } = unpack(y.toBytes());
  const width = deviationOf([...shown].map((value, index) => value - exact[index])) / Math.sqrt(256 / 24);
  expect(Math.log2(width)).toBeGreaterThan(header.noiseBits + 40 + 4 - 0.5);
  expect(productOf(levelsOf(header.ring)[0])).toBeGreaterThan(2n ** 80n);

  const plainKeys = await checkCircuit(ckks, subject, { device });
  await expectRefusal(
    () => plainKeys.clientKey.decrypt(plainKeys.outputs.y, { shareable: true }),
    'MISSING_KEY',
    /shareable: true/,
  );
});
