/** RNS polynomials against schoolbook arithmetic on whole coefficients. */
import { createRing, findPrimes } from 'cipherloom/ring';
import { expect, test } from 'vitest';
import { onEveryDevice } from '../support/devices.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { power, randomResidues, seededRandom } from '../support/integers.ts';
import { runNode } from '../support/processes.ts';

const productOf = (moduli) => moduli.reduce((product, modulus) => product * modulus);
const modulo = (value, modulus) => ((value % modulus) + modulus) % modulus;

/** The sum of coefficient * X^exponent, with X^degree = -1. */
function gather(degree, modulus, terms) {
  const result = Array(degree).fill(0n);
  for (const [exponent, value] of terms) {
    const place = ((exponent % (2 * degree)) + 2 * degree) % (2 * degree);
    result[place % degree] += place < degree ? value : -value;
  }
  return result.map((value) => modulo(value, modulus));
}

onEveryDevice((context) => {
  const shapes = [
    { degree: 4, bits: [31, 9, 31] },
    { degree: context.effort > 0 ? 4096 : 64, bits: [30, 30, 25, 30, 18, 30, 29] },
    ...(context.effort === 2 ? [{ degree: 32768, bits: [31, 31, 30, 25, 31, 31] }] : []),
  ];

  test.each(shapes)('every operation at degree $degree, in both forms', async ({ degree, bits }) => {
    const moduli = bits.map((length, index) =>
      findPrimes({
        size: degree,
        bits: length,
        count: 1 + bits.slice(0, index).filter((other) => other === length).length,
      }).at(-1),
    );
    const ring = await createRing({ degree, moduli, device: context.device });
    const random = seededRandom(degree);
    const whole = productOf(moduli);
    const [a, b] = [0, 1].map(() => randomResidues(degree, whole, random));
    const sparse = a.map((_, index) =>
      index % Math.ceil(degree / 5) === 0 || index === degree - 1 ? b[index] : 0n,
    );
    const expectCoefficients = async (polynomial, expected) =>
      expect((await ring.toCoefficients(await polynomial)).join()).toBe(expected.join());
    const each = (compute) => a.map((value, index) => modulo(compute(value, index), whole));
    const y = await ring.fromCoefficients(b);

    for (const form of ['coefficients', 'evaluations']) {
      const x = await ring.toForm(await ring.fromCoefficients(a), form);
      expect(x.form).toBe(form);
      await expectCoefficients(
        ring.add(x, y),
        each((value, index) => value + b[index]),
      );
      await expectCoefficients(
        ring.sub(y, x),
        each((value, index) => b[index] - value),
      );
      await expectCoefficients(
        ring.neg(x),
        each((value) => -value),
      );
      await expectCoefficients(
        ring.addScalar(x, -5),
        each((value, index) => (index === 0 ? value - 5n : value)),
      );
      await expectCoefficients(
        ring.mulScalar(x, 3n ** 99n),
        each((value) => value * 3n ** 99n),
      );

      const terms = sparse.flatMap((factor, shift) =>
        factor === 0n ? [] : a.map((value, index) => [index + shift, value * factor]),
      );
      await expectCoefficients(
        ring.mul(x, await ring.fromCoefficients(sparse)),
        gather(degree, whole, terms),
      );
      for (const exponent of [5, -1, 2 * degree + 3]) {
        await expectCoefficients(
          ring.automorphism(x, exponent),
          gather(
            degree,
            whole,
            a.map((value, index) => [index * exponent, value]),
          ),
        );
      }
      for (const count of new Set([1, 2, moduli.length - 1])) {
        const divisor = productOf(moduli.slice(-count));
        await expectCoefficients(
          ring.divideAndRound(x, count),
          a.map((value) => ((2n * value + divisor) / (2n * divisor)) % (whole / divisor)),
        );
      }
      await expectCoefficients(x, a);
    }

    const sources = moduli.slice(-2).reverse();
    const targets = moduli.slice(0, -2);
    const narrow = productOf(sources);
    const small = a.map((value) => value % narrow);
    const units = sources.map((prime) => power(narrow / prime, prime - 2n, prime));
    const lifted = small.map((value) =>
      sources.reduce((sum, prime, place) => sum + ((value * units[place]) % prime) * (narrow / prime), 0n),
    );
    expect(lifted.every((value, index) => value === small[index] || value === small[index] + narrow)).toBe(
      true,
    );
    const rows = sources.map((prime) => Uint32Array.from(small, (value) => Number(value % prime)));
    const converted = await ring.convert(await ring.fromResidues(rows, sources), targets);
    expect(converted.moduli).toEqual(targets);
    expect((await ring.toResidues(converted)).join()).toBe(
      targets.map((prime) => lifted.map((value) => value % prime)).join(),
    );
    await ring.close();
  });
});

test('division rounds right on both sides of a half', async () => {
  const ring = await createRing({ degree: 4, moduli: [97, 17, 41], device: 'wasm', threads: 1 });
  const divided = await ring.divideAndRound(
    await ring.fromCoefficients([348, 349, 697 * 5 + 348, 697 * 97 - 1]),
    2,
  );
  expect(await ring.toCoefficients(divided)).toEqual([0n, 1n, 5n, 0n]);
  await ring.close();
});

test('refusals name the element', async () => {
  const make = (moduli) => () => createRing({ degree: 4, moduli, device: 'wasm', threads: 1 });
  await expectRefusal(make([17, 13]), 'INVALID_ARGUMENT', /Modulus 1, 13, has no root of unity of order 8/);
  await expectRefusal(make([17, 17]), 'INVALID_ARGUMENT', /Modulus 1, 17, is in the list twice/);
  await expectRefusal(make([4293918721n]), 'INVALID_ARGUMENT', /Modulus 0 must be below 2\^31/);
  await expectRefusal(make([]), 'INVALID_ARGUMENT', /from 1 to 256, not 0/);

  const ring = await make([17, 41])();
  const [x, narrow] = await Promise.all([
    ring.fromCoefficients([1, 2, 3, 4]),
    ring.fromCoefficients([1, 2, 3, 4], [17]),
  ]);
  await expectRefusal(
    () => ring.fromCoefficients([0, 0, -1, 0]),
    'VALUE_OUT_OF_RANGE',
    /Coefficient 2 is negative/,
  );
  await expectRefusal(
    () => ring.fromCoefficients([0, 697, 0, 0]),
    'VALUE_OUT_OF_RANGE',
    /Coefficient 1 is too large/,
  );
  await expectRefusal(() => ring.fromCoefficients([1]), 'INVALID_ARGUMENT', /array of 4, but it has 1/);
  await expectRefusal(
    () => ring.fromResidues([new Uint32Array(4), Uint32Array.of(0, 0, 0, 41)]),
    'VALUE_OUT_OF_RANGE',
    /Element 3 of row 1/,
  );
  await expectRefusal(() => ring.add(x, narrow), 'TYPE_MISMATCH', /\[17, 41\] and \[17\]/);
  await expectRefusal(() => ring.add(x, 1), 'TYPE_MISMATCH', /not a number/);
  await expectRefusal(() => ring.automorphism(x, 2), 'INVALID_ARGUMENT', /must be odd/);
  await expectRefusal(() => ring.convert(x, [97]), 'INVALID_ARGUMENT', /97, is not one of this ring's/);
  await expectRefusal(() => ring.divideAndRound(x, 2), 'INVALID_ARGUMENT', /from 1 to 1, not 2/);
  expect(await ring.toCoefficients(await ring.add(x, x))).toEqual([2n, 4n, 6n, 8n]);
  await ring.close();
});

test('a call does not read its arguments after it returns', async () => {
  const [moduli, coefficients, row] = [[17, 41], [1, 2], Uint32Array.of(3, 4)];
  const opening = createRing({ degree: 2, moduli, device: 'wasm', threads: 1 });
  moduli.pop();
  const ring = await opening;
  const calls = [ring.fromCoefficients(coefficients, moduli), ring.fromResidues([row, row])];
  for (const list of [moduli, coefficients, row]) list.fill(0);
  const results = await Promise.all(calls.map(async (call) => ring.toCoefficients(await call)));
  expect(results.map(String)).toEqual(['1,2', '3,4']);
  await ring.close();
});

test('device memory levels off when nothing is freed', async () => {
  // 8 GiB of results in all, on a device that has 4.
  const source = `
    import { createRing, findPrimes } from 'cipherloom/ring';
    const moduli = findPrimes({ size: 65536, bits: 30, count: 16 });
    const ring = await createRing({ degree: 65536, moduli, device: 'wasm', threads: 1 });
    let x = await ring.fromResidues(moduli.map(() => new Uint32Array(65536)));
    for (let round = 0; round < 2048; round++) x = await ring.addScalar(x, 1);
    console.log((await ring.toResidues(x))[15][0], process.memoryUsage.rss() < 2 ** 30);
  `;
  expect((await runNode(['--input-type=module', '--eval', source])).stdout).toBe('2048 true\n');
});
