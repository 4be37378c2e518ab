/** Ring, big-integer and limb kernels for targets that this machine would not pick by itself. */
import * as bfv from 'cipherloom/bfv';
import { modular } from 'cipherloom/bigint';
import { createNtt } from 'cipherloom/ring';
import { expect, onTestFinished, test } from 'vitest';
import { compileFormula } from '#internal/bigint/compile';
import { traceFormula } from '#internal/bigint/formula';
import { programKernel } from '#internal/bigint/kernels/program';
import { multiplierFor } from '#internal/bigint/scanning';
import { Device } from '#internal/device/device';
import { openNative } from '#internal/device/native/provider';
import { wideField } from '#internal/ring/kernels/wide-field';
import { threadSchedule } from '#internal/ring/ntt/threads';
import { assemble, CARDS } from '../support/cards.ts';
import { hasDevice, hasProgram } from '../support/environment.ts';
import { power, randomResidues, seededRandom } from '../support/integers.ts';

test.skipIf(!hasProgram('ptxas')).each(['Turing', 'Hopper'])('ptxas builds transforms for %s', (name) => {
  for (const kind of ['tight32', 'lazy64']) {
    const { kernels } = threadSchedule(CARDS[name], { kind, logSize: 16, wideField }).define('forward');
    for (const kernel of kernels) expect(assemble(kernel, CARDS[name])).toMatch(/Used \d+ registers/);
  }
});

test.skipIf(!hasProgram('ptxas')).each([
  [8, 'mul'],
  [64, 'pow'],
])('%i words fit the registers in %s', (words, method) => {
  const modulus = 2n ** BigInt(32 * words) - 1n;
  const multiplier = multiplierFor(CARDS.Hopper, words, 'operand');
  const formula = traceFormula({ bound: modulus }, 1, (x) => x[method](modulus - 1n));
  const { program } = compileFormula(formula, multiplier, modulus, words);
  expect(assemble(programKernel(CARDS.Hopper, multiplier, program), CARDS.Hopper)).toContain(
    ' 0 bytes spill stores',
  );
});

test.skipIf(!hasProgram('ptxas'))('the longest formula is no more code than a short one', () => {
  const modulus = 2n ** 384n - 317n;
  const multiplier = multiplierFor(CARDS.Hopper, 12, 'operand');
  const [short, long] = [8, 256].map((length) => {
    const chain = (x, y) => Array.from({ length }).reduce((value) => value.mul(y), x);
    const { program } = compileFormula(traceFormula({ bound: modulus }, 2, chain), multiplier, modulus, 12);
    return programKernel(CARDS.Hopper, multiplier, program);
  });
  expect(long.entry.registers.length).toBeLessThan(short.entry.registers.length);
  expect(assemble(long, CARDS.Hopper)).toContain(' 0 bytes spill stores');
});

test.skipIf(!hasDevice('native')).each([16, 32])('native is right with %i-byte vectors', async (bytes) => {
  const narrowed = (widest) => {
    const vectorBytes = Math.min(widest.vectorBytes, bytes);
    return { ...widest, vectorBytes, wideVectors: vectorBytes > 16 };
  };
  const device = new Device(await openNative(1, narrowed));
  onTestFinished(() => device.close());
  const random = seededRandom(bytes);

  const ntt = await createNtt({ size: 1024, modulus: 12289, negacyclic: true, device });
  const row = Uint32Array.from(randomResidues(1024, 12289n, random), Number);
  const x = row.map((_, index) => Number(index === 1));
  expect(await ntt.multiply(row, x)).toEqual(
    Uint32Array.of((12289 - row[1023]) % 12289, ...row.subarray(0, -1)),
  );

  const field = await modular(2n ** 521n - 1n, { device });
  const bases = randomResidues(9, field.modulus, random);
  expect(await field.pow(bases, bases)).toEqual(bases.map((base) => power(base, base, field.modulus)));

  const word = bfv.vector(8, { range: [0, 100] });
  const total = bfv.circuit({ a: word }, ({ a }) => ({ b: a.square().sum() }));
  const { clientKey, serverKey } = await bfv.generateKeys({ circuits: [total], insecure: true, device });
  const evaluator = await bfv.createEvaluator(serverKey, { device });
  const { b } = await evaluator.run(total, { a: await clientKey.encrypt(word, [1, 2, 3, 4, 5, 6, 7, 100]) });
  expect(await clientKey.decrypt(b)).toEqual([10_140n]);
});
