/** Small inputs that ask for a great deal, objects that could be written but not read, and errors that nothing bounds. */
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { Committee, createCommittee } from 'cipherloom/multiparty';
import { findPrimes } from 'cipherloom/ring';
import { expect, onTestFinished, test } from 'vitest';
import { writeContainer } from '#internal/format/container';
import { pack, unpack, withHeader, withPayload } from '../support/container.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { range } from '../support/vectors.ts';

test('a circuit whose matrices have too many diagonals or entries is refused', async () => {
  const twiceThrough = (library, rows, columns) => {
    const m = library.plain(library.matrix(rows, columns, { range: [0, 0] }));
    const step = (matrix, vector) => library.matVec(matrix, vector).slice(0, columns);
    const x = library.vector(columns, { range: [0, 1] });
    return library.circuit({ m, x }, ({ m, x }) => ({ y: step(m, step(m, x)) }));
  };
  const square = twiceThrough(ckks, 4096, 4096);
  expect(square.cost().depth).toBe(2);
  const inSmallRing = { circuits: [square], insecure: true, parameters: { ringDegree: 64 } };
  await expectRefusal(() => ckks.plan(inSmallRing), 'TOO_LARGE', /1,000,000 diagonals/);
  await expectRefusal(() => twiceThrough(bfv, 2 ** 24, 1).cost(), 'TOO_LARGE', /entries in its matrices/);
});

test("a polynomial's range comes from its terms that are not zero", async () => {
  const sparse = [1, 2, ...Array(1000).fill(0)];
  const outputOf = (library, high, coefficients) =>
    library.circuit({ x: library.vector(1, { range: [0, high] }) }, ({ x }) => ({
      y: x.polynomial(coefficients),
    })).outputs.y;
  expect(outputOf(bfv, 2n ** 4000n, sparse).range).toEqual([1n, 2n ** 4001n + 1n]);
  expect(outputOf(ckks, 10, sparse).range).toEqual([1, 21]);
  await expectRefusal(() => outputOf(bfv, 2n ** 4000n, [...sparse, 1]), 'TOO_LARGE', /2\^4096/);
});

test('whatever CKKS keys agree to encrypt can be stored and read again', async () => {
  const circuit = ckks.circuit({ x: ckks.vector(4, { range: [0, 1] }) }, ({ x }) => ({ y: x.add(1) }));
  const { clientKey } = await ckks.generateKeys({ circuits: [circuit], insecure: true, device: 'wasm' });
  onTestFinished(() => clientKey.close());
  const outcomes = new Set();
  for (const high of range(80, (step) => 2 ** (step / 8))) {
    const stored = clientKey
      .encrypt(ckks.vector(1, { range: [0, high] }), high)
      .then((made) => made.toBytes());
    outcomes.add(
      await stored.then(ckks.Ciphertext.fromBytes).then(
        () => 'read',
        ({ code }) => code,
      ),
    );
  }
  expect([...outcomes]).toEqual(['read', 'KEY_MISMATCH']);
});

test('a header too long to be read is not written', async () => {
  const write = () => writeContainer('committee', { keys: range(20_000) }, []);
  await expectRefusal(write, 'TOO_LARGE', /too many parts/);
});

test('a server key that lists a key for every Galois index is read, used and written again', async () => {
  const type = bfv.vector(1024, { range: [0, 9] });
  const circuit = bfv.circuit({ x: type }, ({ x }) => ({ y: x.rotate(1) }));
  const options = { circuits: [circuit], insecure: true, parameters: { ringDegree: 2048 } };
  const { clientKey, serverKey } = await bfv.generateKeys(options);
  onTestFinished(() => clientKey.close());
  // Making 2,048 keys would be slow, so the one that is used stands in for the others.
  const { header, payload, ...prefix } = unpack(serverKey.toBytes());
  expect(header.keys).toHaveLength(1);
  const bytes = pack({
    ...prefix,
    header: { ...header, keys: range(2048, (move) => ({ ...header.keys[0], move })) },
    payload: Buffer.concat(range(2048, () => payload)),
  });
  expect(Buffer.from(bytes).readUInt32LE(12)).toBeGreaterThan(2 ** 16);

  const streamed = await bfv.ServerKey.fromStream(bfv.ServerKey.fromBytes(bytes).toStream());
  expect(Buffer.compare(streamed.toBytes(), bytes)).toBe(0);
  const evaluator = await bfv.createEvaluator(streamed);
  onTestFinished(() => evaluator.close());
  const x = await clientKey.encrypt(
    type,
    range(1024, (index) => index % 10),
  );
  const { y } = await evaluator.run(circuit, { x });
  expect(await clientKey.decrypt(y)).toEqual(range(1024, (index) => BigInt(((index + 1) % 1024) % 10)));
});

test('a committee whose shares could not be stored is refused before any is made', async () => {
  const circuit = bfv.circuit({ x: bfv.vector(2, { range: [0, 1] }) }, ({ x }) => ({ y: x.sum() }));
  const bytes = (await createCommittee({ circuits: [circuit], parties: 2, insecure: true })).toBytes();
  const degree = 2 ** 17;
  const [prime, special, plain] = findPrimes({ size: degree, bits: 30, count: 3 }).map(Number);
  const modulus = { primes: [prime], specialPrimes: [special], plainModuli: [plain], levels: ['1'] };
  const ring = { ...unpack(bytes).header.ring, degree, ...modulus };
  const greedy = withHeader(bytes, { ring, keys: range(3000, (move) => [move, 0]) });
  await expectRefusal(() => Committee.fromBytes(greedy), 'TOO_LARGE', /A key share of this committee/);
});

test('a function of a plain value is exact, or is refused', async () => {
  const type = ckks.vector(1, { range: [-1, 1] });
  const weighted = (compute) =>
    ckks.circuit({ x: type, p: ckks.plain(type) }, ({ x, p }) => ({ y: x.mul(p.approximate(compute)) }));
  expect(weighted(Math.exp).simulate({ x: 1, p: 0.003 }).y[0]).toBeCloseTo(Math.exp(0.003), 12);
  await expectRefusal(() => weighted(Math.sign), 'INVALID_CIRCUIT', /Apply it outside the circuit/);
});

test('a secret cannot have more weight than its ring has coefficients', async () => {
  const circuit = bfv.circuit({ x: bfv.vector(2, { range: [0, 1] }) }, ({ x }) => ({ x }));
  const options = { circuits: [circuit], insecure: true, parameters: { secretWeight: 257 } };
  await expectRefusal(
    () => bfv.plan(options),
    'INVALID_ARGUMENT',
    /weight 257 does not fit a ring of degree 256/,
  );
});

test('a circuit that wraps takes no encrypted input that its keys could not hold', async () => {
  const upTo = (high) =>
    bfv.circuit({ x: bfv.vector(1, { range: [-1, high] }) }, ({ x }) => ({ x }), { plainModulus: 65_537 });
  expect(upTo(65_535).simulate({ x: -1 }).x).toEqual([65_536n]);
  await expectRefusal(() => upTo(65_536), 'INVALID_CIRCUIT', /Input 'x' can take 65538 values/);
});

test('parameters that use up all the primes of their ring are refused', async () => {
  const circuit = bfv.circuit({ x: bfv.vector(2, { range: [0, 1] }) }, ({ x }) => ({ y: x.square() }));
  const parameters = { ringDegree: 2 ** 17, modulusBits: 5400, digits: 1 };
  await expectRefusal(
    () => bfv.plan({ circuits: [circuit], insecure: true, parameters }),
    'TOO_LARGE',
    /more primes than/,
  );
});

test('a stored circuit that reads one long constant again and again falls back on whole ranges', () => {
  const bytes = bfv.circuit({ x: bfv.vector(1, { range: [0, 1] }) }, ({ x }) => ({ x })).toBytes();
  const rangeAfter = (sums) => {
    const steps = [
      { op: 'constant', of: [], constants: range(20_000, (index) => index % 2) },
      ...range(sums, () => ({ op: 'sum', of: [1] })),
      { op: 'mul', of: [0, 1 + sums] },
    ];
    const outputs = [{ name: 'y', of: steps.length }];
    const rewrite = (payload) => Buffer.from(JSON.stringify({ ...JSON.parse(payload), steps, outputs }));
    return bfv.Circuit.fromBytes(withPayload(bytes, rewrite)).outputs.y.range;
  };
  expect(rangeAfter(100)).toEqual([0n, 10_000n]);
  expect(rangeAfter(20_000)).toEqual([0n, 20_000n]);
});
