/** Helpers for BFV and CKKS. The stored forms are read from docs/rlwe-format.md alone, with schoolbook arithmetic. */
import { expect } from 'vitest';
import { stream, unpack } from './container.ts';
import { distanceBetween, encryptAll, inputsOf, range, total } from './vector-values.ts';

export * from './vector-values.ts';

export function expectClose(actual, expected, bound, what = '') {
  expect(distanceBetween(actual, expected), what).toBeLessThanOrEqual(bound);
}

/** Keys, an evaluator and a checked run. Each output must be within its own bound of `expected`'s. */
export async function checkCircuit(
  library,
  circuit,
  { device, expected = (values) => circuit.simulate(values), seed, ...options },
) {
  const { clientKey, serverKey } = await library.generateKeys({
    circuits: [circuit],
    insecure: true,
    device,
    ...options,
  });
  const [evaluator, publicKey] = [
    await library.createEvaluator(serverKey, { device }),
    await clientKey.createPublicKey(),
  ];
  const values = inputsOf(circuit, seed);
  const inputs = await encryptAll([clientKey, publicKey], circuit, values);
  const outputs = await evaluator.run(circuit, inputs);
  const wanted = expected(values);
  expect(Object.keys(outputs)).toEqual(Object.keys(wanted));
  for (const [name, output] of Object.entries(outputs))
    expectClose(await clientKey.decrypt(output), wanted[name], output.errorBound, name);
  await Promise.all([evaluator.close(), publicKey.close()]);
  return { clientKey, serverKey, values, inputs, outputs };
}

export const secretOf = (clientKey) => Array.from(unpack(clientKey.toBytes()).payload, (value) => value - 1);

export function levelsOf({ primes, levels }) {
  return levels.map((text) => primes.filter((_, index) => (BigInt(`0x${text}`) >> BigInt(index)) & 1n));
}

export const productOf = (primes) => primes.reduce((product, prime) => product * BigInt(prime), 1n);

export function scaleOf({ ring, level }) {
  const moduli = levelsOf(ring).map((primes) => Number(productOf(primes)));
  return range(level).reduce(
    (scale, below) => Math.sqrt((scale * moduli[below + 1]) / moduli[below]),
    2 ** ring.scaleBits,
  );
}

export function centred(value, modulus) {
  const rest = ((value % modulus) + modulus) % modulus;
  return 2n * rest > modulus ? rest - modulus : rest;
}

/** Centred integers from their residues. */
export function fromResidues(rows, primes) {
  const modulus = productOf(primes);
  const units = primes.map(BigInt).map((prime) => {
    let unit = 1n;
    for (
      let base = modulus / prime, exponent = prime - 1n;
      exponent > 0n;
      exponent >>= 1n, base = (base * base) % modulus
    ) {
      if (exponent & 1n) unit = (unit * base) % modulus;
    }
    return unit;
  });
  return range(rows[0].length, (index) =>
    centred(total(units.map((unit, row) => unit * BigInt(rows[row][index]))), modulus),
  );
}

export function rowsIn(payload, degree) {
  const words = new Uint32Array(Uint8Array.from(payload).buffer);
  return range(words.length / degree, (row) => words.subarray(row * degree, (row + 1) * degree));
}

export function maskOf(seed, prime, number, degree) {
  const bytes = stream(seed, prime, number, 8 * degree);
  return range(degree, (index) => Number((bytes.readBigUInt64LE(8 * index) * BigInt(prime)) >> 64n));
}

/** body + mask * secret, modulo X^degree + 1. Sums stay far below 2^53. */
export function phaseRow(body, mask, secret) {
  const phase = Float64Array.from(body);
  for (const [power, sign] of secret.entries()) {
    for (let index = 0; sign !== 0 && index < secret.length; index++) {
      if (index + power < secret.length) phase[index + power] += sign * mask[index];
      else phase[index + power - secret.length] -= sign * mask[index];
    }
  }
  return phase;
}

/** The header of a ciphertext, and its first pair's phase. */
export function openCiphertext(ciphertext, secret) {
  const { header, payload } = unpack(ciphertext.toBytes());
  const { degree } = header.ring;
  const primes = levelsOf(header.ring)[header.level];
  const rows = rowsIn(payload.subarray(header.seeded ? 32 : 0), degree);
  const masks = primes.map((prime, row) =>
    header.seeded
      ? maskOf(stream(payload.subarray(0, 32), 0, 0, 32), prime, 0, degree)
      : rows[primes.length + row],
  );
  const phase = fromResidues(
    masks.map((mask, row) => phaseRow(rows[row], mask, secret)),
    primes,
  );
  return { header, phase, modulus: productOf(primes) };
}

/** A polynomial's values at the powers 5^c of the root, by the direct sum. */
export function slotsOf(coefficients) {
  const order = 2 * coefficients.length;
  let power = 1;
  return range(coefficients.length / 2, (slot) => {
    if (slot > 0) power = (5 * power) % order;
    const part = (wave) =>
      total(
        coefficients.map((value, index) => value * wave((2 * Math.PI * ((power * index) % order)) / order)),
      );
    return { re: part(Math.cos), im: part(Math.sin) };
  });
}

export const deviationOf = (values) =>
  Math.sqrt(total(values.map((value) => Number(value) ** 2)) / values.length);

const log2 = (value) =>
  value.toString(16).length * 4 -
  52 +
  Math.log2(Number(`0x${value.toString(16).padEnd(13, '0').slice(0, 13)}`));

/** log2 of the largest noise over the modulus, at a root of unity or else in a coefficient; and the bound on it. */
export function bfvNoise(ciphertext, secret, inSlots = true) {
  const { header, phase, modulus } = openCiphertext(ciphertext, secret);
  const plain = BigInt(header.ring.plainModuli[0]);
  const noise = phase.map((value) => centred(value * plain, modulus));
  const largest = noise.reduce((most, value) => (value > most ? value : -value > most ? -value : most), 1n);
  const scaled = noise.map((value) => Number((value << 52n) / largest) / 2 ** 52);
  const spread = inSlots ? Math.max(...slotsOf(scaled).map(({ re, im }) => Math.hypot(re, im))) : 1;
  return { measured: log2(largest) + Math.log2(spread) - log2(modulus * plain), bound: header.noiseBits };
}

/** Toy keys and an evaluator for some circuits. `run` encrypts the values, and `open` decrypts one output or an array. */
export async function toySession(library, device, options) {
  const { clientKey, serverKey } = await library.generateKeys({ insecure: true, device, ...options });
  const evaluator = await library.createEvaluator(serverKey, { device });
  const open = (output) =>
    Array.isArray(output) ? Promise.all(output.map(open)) : clientKey.decrypt(output);
  return {
    clientKey,
    serverKey,
    evaluator,
    open,
    run: async (circuit, values) => evaluator.run(circuit, await encryptAll([clientKey], circuit, values)),
    [Symbol.asyncDispose]: () => Promise.all([evaluator.close(), clientKey.close()]),
  };
}
