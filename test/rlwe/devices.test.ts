/** BFV and CKKS on every device, against answers worked out by hand. */
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { findPrimes } from 'cipherloom/ring';
import { describe, expect, test } from 'vitest';
import { convertKernel } from '#internal/rlwe/program/kernels/convert';
import { copyKernel } from '#internal/rlwe/program/kernels/copy';
import { gatherKernel } from '#internal/rlwe/program/kernels/gather';
import { sampleKernel } from '#internal/rlwe/program/kernels/sample';
import { sumsKernel } from '#internal/rlwe/program/kernels/sums';
import { assemble, CARDS } from '../support/cards.ts';
import { onEveryDevice } from '../support/devices.ts';
import { hasProgram } from '../support/environment.ts';
import { checkCircuit, total } from '../support/vectors.ts';

const rotated = (values, amount) => [...values.slice(amount), ...values.slice(0, amount)];

const integers = bfv.vector(3, { range: [-40, 90] });
const exact = {
  library: bfv,
  circuit: bfv.circuit({ x: integers, y: integers, w: bfv.plain(integers) }, ({ x, y, w }) => ({
    mixed: x.mul(y).sub(w).add(7),
    weighted: x.dot(w),
    turned: y.rotate(1).neg(),
  })),
  expected: ({ x, y, w }) => ({
    mixed: x.map((value, index) => value * y[index] - w[index] + 7n),
    weighted: [total(x.map((value, index) => value * w[index]))],
    turned: rotated(y, 1).map((value) => -value),
  }),
};

const reals = ckks.vector(4, { range: [-2, 5] });
const approximate = {
  library: ckks,
  circuit: ckks.circuit({ x: reals, y: reals }, ({ x, y }) => ({
    mixed: x.mul(y).mul(0.3).add(x),
    turned: y.rotate(1),
  })),
  expected: ({ x, y }) => ({
    mixed: x.map((value, index) => 0.3 * value * y[index] + value),
    turned: rotated(y, 1),
  }),
};

onEveryDevice((context) => {
  const forms = context.effort === 0 ? ['hybrid'] : ['single', 'hybrid', 'decomposed'];
  describe.each([
    ['BFV', exact],
    ['CKKS', approximate],
  ])('%s', (_, { library, circuit, expected }) => {
    test.each(forms)(
      'with %s key switching, it gives the very bytes that wasm gives',
      async (keySwitching) => {
        const parameters = { keySwitching, ringDegree: context.kind === 'interpreter' ? 64 : 256 };
        const { serverKey, inputs, outputs } = await checkCircuit(library, circuit, {
          device: context.device,
          expected,
          parameters,
        });
        const evaluator = await library.createEvaluator(serverKey, { device: 'wasm', threads: 1 });
        for (const [name, output] of Object.entries(await evaluator.run(circuit, inputs))) {
          expect(Buffer.from(output.toBytes()).equals(outputs[name].toBytes()), name).toBe(true);
        }
        await evaluator.close();
      },
    );

    test.skipIf(context.effort === 0)('with secure parameters', async () => {
      const { outputs } = await checkCircuit(library, circuit, {
        device: context.device,
        expected,
        insecure: false,
      });
      expect(outputs.mixed.insecure).toBe(false);
    });
  });

  // Sums of more than twelve products, or of more than two with such primes, are reduced in several runs.
  test.skipIf(context.effort === 0).each([30, 31])('with many primes of %d bits', async (bits) => {
    const primes = findPrimes({ size: 256, bits, count: 15 });
    const parameters = { primes: primes.slice(1), specialPrimes: primes.slice(0, 1), keySwitching: 'single' };
    await checkCircuit(bfv, exact.circuit, { device: context.device, expected: exact.expected, parameters });
  });

  test.skipIf(context.effort < 2)('in the largest rings', async () => {
    for (const [{ library, circuit, expected }, ringDegree, modulusBits] of [
      [exact, 2 ** 15, 655],
      [approximate, 2 ** 17, 1300],
    ]) {
      await checkCircuit(library, circuit, {
        device: context.device,
        expected,
        insecure: false,
        parameters: { ringDegree, modulusBits },
      });
    }
  });
});

test.skipIf(!hasProgram('ptxas')).each(['Turing', 'Hopper'])('the kernels assemble for %s', (name) => {
  const card = CARDS[name];
  const kernels = [
    sumsKernel(card, 'tight32', 2, 'right', true),
    copyKernel(card, 'import'),
    convertKernel(card, 'lazy32', 24),
    gatherKernel(card),
    sampleKernel(card, true),
  ];
  for (const kernel of kernels) expect(assemble(kernel, card)).toContain(' 0 bytes spill stores');
});
