/** Bad input gets a clear error before the device does any work, and the parameters keep their promises of security. */
import { openDevice } from 'cipherloom';
import { array, circuit, concat, createEvaluator, generateKeys, plain, plan } from 'cipherloom/columns';
import * as tfhe from 'cipherloom/tfhe';
import { describe, expect, onTestFinished, test } from 'vitest';
import { KeyMaker } from '#internal/bootstrap/keys';
import { parametersOf, SMALL_KEY, STANDARD } from '#internal/columns/core/parameters';
import { unpack } from '../support/container.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { BEST_CPU } from '../support/environment.ts';
import { recordWork } from '../support/work.ts';
import { PART, useKeys } from './support.ts';

const keyed = useKeys();
const other = useKeys();
const adder = circuit({ a: 'u8', b: 'u8', p: plain('u8') }, ({ a, b, p }) => ({ y: a.add(b).add(p) }));

async function expectEarlyRefusal(action, code, message) {
  expect(
    (await recordWork(keyed.evaluator.device, () => expectRefusal(action, code, message))).launches,
  ).toBe(0);
}

test('columns of unequal lengths', async () => {
  const [a, b, where] = [
    await keyed.encrypt('u8', Array(1200).fill(1)),
    await keyed.encrypt('u8', [1, 2]),
    await keyed.encrypt('bool', [true, true]),
  ];
  const { evaluator } = keyed;
  await expectEarlyRefusal(
    () => evaluator.run(adder, { a, b, p: 1 }),
    'TYPE_MISMATCH',
    /^Input 'a' has 1,200 rows, but input 'b' has 2\./,
  );
  await expectEarlyRefusal(
    () => evaluator.run(adder, { a: b, b, p: [1, 2, 3] }),
    'TYPE_MISMATCH',
    /has 2 rows, but input 'p' has 3\./,
  );
  await expectEarlyRefusal(
    () => evaluator.reduce('sum', a, { where }),
    'TYPE_MISMATCH',
    /1,200 rows, but the option 'where' has 2\./,
  );
  await expectEarlyRefusal(
    () => evaluator.run(adder, { a, b: a, p: [] }),
    'INVALID_ARGUMENT',
    /'p' has no rows/,
  );
});

test.each([
  ['u8', [1, 2, 256], 'VALUE_OUT_OF_RANGE', /^Row 2 does not fit u8.*too large/],
  ['u64', [5n, -1n], 'VALUE_OUT_OF_RANGE', /^Row 1 does not fit u64.*negative/],
  ['i64', Float64Array.of(0, 2 ** 53), 'VALUE_OUT_OF_RANGE', /^Row 1 is a number past 2\^53/],
  ['u8', [0.5], 'VALUE_OUT_OF_RANGE', /^Row 0 is not a whole number/],
  ['u8', [1, Number.NaN], 'VALUE_OUT_OF_RANGE', /^Row 1 is not a whole number/],
  ['u8', [1, '2'], 'TYPE_MISMATCH', /^Row 1 must be a bigint or a number/],
  ['u8', Array(3), 'TYPE_MISMATCH', /^Row 0 must be a bigint or a number/],
  ['bool', [true, 1], 'TYPE_MISMATCH', /^Row 1 must be true or false/],
  [
    array('u4', 2),
    [
      [1, 2],
      [3, 16],
    ],
    'VALUE_OUT_OF_RANGE',
    /^Row 1 at \[1\] does not fit u4/,
  ],
  [array('u4', 2), [[1, 2], [3]], 'TYPE_MISMATCH', /^Row 1 must be an array of 2/],
  ['u8', 7, 'TYPE_MISMATCH', /pass an array of one/],
  ['u8', '12', 'TYPE_MISMATCH', /array or typed array/],
  ['u8', [], 'INVALID_ARGUMENT', /has no rows/],
  ['u8', { length: 2 ** 32 }, 'TOO_LARGE', /may have 4,294,967,295/],
  ['u2048', { length: 2 ** 31 }, 'OUT_OF_MEMORY', /would take/],
  [plain('u8'), [1], 'INVALID_ARGUMENT', /plain input is not encrypted/],
])('values that do not fit (%#)', (type, values, code, message) =>
  expectRefusal(() => keyed.encrypt(type, values), code, message),
);

test('a plain value that does not fit is named by its row', async () => {
  const a = await keyed.encrypt('u8', [1, 2]);
  await expectEarlyRefusal(
    () => keyed.evaluator.run(adder, { a, b: a, p: [3, 300] }),
    'VALUE_OUT_OF_RANGE',
    /^Input 'p', in row 1, does not fit u8/,
  );
});

test("another key's columns", async () => {
  const [own, alien] = [await keyed.encrypt('u8', [1]), await other.encrypt('u8', [1])];
  const calls = [
    () => keyed.evaluator.run(adder, { a: own, b: alien, p: 1 }),
    () => keyed.evaluator.reduce('max', alien),
    () => keyed.evaluator.upload(alien),
    () => keyed.decrypt(alien),
    () => concat([own, alien]),
  ];
  for (const call of calls)
    await expectEarlyRefusal(call, 'KEY_MISMATCH', new RegExp(`${alien.keyId}.*${own.keyId}`));
});

test('calls that make no sense', async () => {
  const { evaluator } = keyed;
  const [a, wide, nested] = await Promise.all([
    keyed.encrypt('u8', [1]),
    keyed.encrypt('u2048', [1]),
    keyed.encrypt(array('u8', 2), [[1, 2]]),
  ]);
  const flags = await keyed.encrypt(array('bool', 200), [Array(200).fill(true)]);
  const term = { reduction: 'sum', column: a };
  const drawing = tfhe.circuit({ seed: plain('u128') }, ({ seed }) => ({ y: tfhe.random('u8', seed) }));
  const { clientKey, serverKey } = await tfhe.generateKeys({ insecure: true });
  const [ciphertext, rerandomize] = [await clientKey.encrypt('u8', 1), await clientKey.createPublicKey()];
  await using foreign = await tfhe.createEvaluator(serverKey, { device: evaluator.device });
  const [resident, p] = [await foreign.upload(ciphertext), await foreign.upload(plain('u8'), 1)];
  const calls = [
    [
      () => evaluator.reduce('mean', a),
      'INVALID_ARGUMENT',
      /'sum', 'count', 'min' or 'max' first, not 'mean'/,
    ],
    [
      () => evaluator.reduce('sum', a, { where: a }),
      'TYPE_MISMATCH',
      /'where' is an encrypted u8, where bool/,
    ],
    [() => evaluator.reduce('sum', a, { filter: a }), 'INVALID_ARGUMENT', /filter/],
    [() => evaluator.reduce('sum', a, { where: nested }), 'TYPE_MISMATCH', /u8\[2\], where bool or an array/],
    [() => evaluator.reduceAll(term), 'INVALID_ARGUMENT', /first argument must be an array/],
    [
      () => evaluator.reduceAll([term, a]),
      'INVALID_ARGUMENT',
      /^Term 1 must be { reduction, column, where }/,
    ],
    [
      () => evaluator.reduceAll([{ column: a }]),
      'INVALID_ARGUMENT',
      /^The 'reduction' of term 0 must be 'sum'/,
    ],
    [() => evaluator.reduceAll([{ ...term, filter: a }]), 'INVALID_ARGUMENT', /Term 0.*filter/],
    [
      () => evaluator.reduceAll([{ reduction: 'sum' }]),
      'TYPE_MISMATCH',
      /^The 'column' of term 0 must be a Column/,
    ],
    [
      () => evaluator.reduceAll([{ ...term, where: a }]),
      'TYPE_MISMATCH',
      /^The 'where' of term 0 is an encrypted u8/,
    ],
    [() => evaluator.reduceAll([term], { where: flags }), 'INVALID_ARGUMENT', /where/],
    [() => evaluator.reduce('max', flags, { where: flags }), 'TOO_LARGE', /40,000 totals.*at most 32,768/],
    [() => evaluator.reduceAll(Array(164).fill({ ...term, where: flags })), 'TOO_LARGE', /32,800 totals/],
    [() => plan({ reductions: [{ reduction: 'sum', type: plain('u8') }] }), 'TYPE_MISMATCH', /is plain/],
    [
      () => plan({ reductions: [{ reduction: 'sum', type: 'u7' }] }),
      'INVALID_ARGUMENT',
      /'u7' is not a type/,
    ],
    [() => plan({ reductions: {} }), 'INVALID_ARGUMENT', /'reductions' must be an array/],
    [() => evaluator.reduce('sum', wide), 'TOO_LARGE', /narrower type/],
    [() => evaluator.run(drawing, { seed: 1 }), 'INVALID_CIRCUIT', /cannot draw random values/],
    [() => evaluator.run(adder, { a, b: ciphertext, p: 1 }), 'TYPE_MISMATCH', /'b' must be a Column/],
    [() => concat([]), 'INVALID_ARGUMENT', /not an empty one/],
    [() => concat([a, wide]), 'TYPE_MISMATCH', /^Column 1 is an encrypted u2048, where u8/],
    [() => plan({ rows: 0 }), 'INVALID_ARGUMENT', /'rows'/],
    [() => plan({ circuits: adder }), 'INVALID_ARGUMENT', /array of integer circuits/],
    [() => generateKeys({ smallKey: 1 }), 'INVALID_ARGUMENT', /smallKey/],
    [() => createEvaluator(keyed.clientKey), 'INVALID_ARGUMENT', /takes a ServerKey/],
    [() => createEvaluator(new ReadableStream()), 'INVALID_ARGUMENT', /ServerKey.fromStream/],
    [() => createEvaluator(serverKey), 'INVALID_ARGUMENT', /columns, not another scheme's/],
    [() => tfhe.createEvaluator(keyed.serverKey), 'INVALID_ARGUMENT', /TFHE, not another scheme's/],
    [() => evaluator.reduce('sum', a, { rerandomize }), 'INVALID_ARGUMENT', /not another scheme's/],
    [() => evaluator.run(adder, { a, b: resident, p: 1 }), 'INVALID_ARGUMENT', /'b'.*another evaluator/],
    [() => evaluator.run(adder, { a, b: a, p }), 'INVALID_ARGUMENT', /'p'.*another evaluator/],
  ];
  for (const call of calls) await expectEarlyRefusal(...call);
  const pair = [a, await keyed.encrypt('u8', [1, 2])];
  await expectRefusal(
    () => concat(Array(2001).fill(pair).flat()),
    'TOO_LARGE',
    /more than 4,000 unlike pieces/,
  );
});

test('too little memory is refused before any work, and the planned amount is enough', async () => {
  const device = await openDevice('wasm', { threads: 1 });
  onTestFinished(() => device.close());
  const { backend } = device;
  // The kernels' checks take memory of their own, once for a device.
  const a = await keyed.encrypt('u8', Array(PART).fill(9));
  const warm = await createEvaluator(keyed.serverKey, { device });
  await warm.run(adder, { a, b: a, p: 1 });
  await warm.close();

  const needed = plan({ insecure: true }).sizes.device;
  const leaving = async (bytes) => backend.allocate((await backend.availableBytes()) - bytes);
  const filler = await leaving(needed / 2);
  const message = /^The wasm device needs [\d,]+ bytes/;
  expect(
    (
      await recordWork(device, () =>
        expectRefusal(() => createEvaluator(keyed.serverKey, { device }), 'OUT_OF_MEMORY', message),
      )
    ).launches,
  ).toBe(0);
  await backend.free(filler);
  await leaving(needed + 2 ** 16);
  const evaluator = await createEvaluator(keyed.serverKey, { device });

  // Every product's sides stay in slots until the last of them is done.
  const large = circuit({ x: array('u32', 12) }, ({ x }) => ({
    y: x.map((value, index) => value.mul(x[(index + 5) % 12])),
  }));
  const x = await keyed.encrypt(array('u32', 12), Array(PART).fill(Array(12).fill(1)));
  expect(
    (
      await recordWork(device, () =>
        expectRefusal(() => evaluator.run(large, { x }), 'OUT_OF_MEMORY', message),
      )
    ).launches,
  ).toBe(0);
  expect(await keyed.decrypt((await evaluator.run(adder, { a, b: a, p: 1 })).y)).toEqual(
    Array(PART).fill(19n),
  );
});

describe.each([STANDARD, SMALL_KEY])('the security of $name', (recipe) => {
  const { keys, degree, base, chain } = parametersOf(recipe);
  const primesOf = ({ gadget }) => [...gadget.primes, ...gadget.specialPrimes];
  const bitsOf = (primes) =>
    primes.reduce((product, prime) => product * BigInt(prime), 1n).toString(2).length;

  test('all keys together have a modulus within the limit for a uniform secret', () => {
    expect(degree).toBe(65_536);
    expect(bitsOf([...new Set([...keys, { gadget: base }].flatMap(primesOf))])).toBeLessThanOrEqual(1747);
    for (const key of keys) expect(new Set(primesOf(key)).size).toBe(primesOf(key).length);
  });

  test('one key is under the sparse secret, at a modulus of 90 bits, and no larger one can be made', async () => {
    expect(keys.filter(({ kind }) => kind === 'toSparse').map((key) => bitsOf(primesOf(key)))).toEqual([90]);
    const { clientKey, serverKey } = await generateKeys({
      smallKey: recipe === SMALL_KEY,
      streamed: true,
      device: BEST_CPU,
    });
    onTestFinished(() => Promise.all([clientKey.close(), serverKey.cancel()]));
    const secret = unpack(clientKey.toBytes()).payload;
    const making = ({ runner }) =>
      new KeyMaker(secret, base).make(runner, { kind: 'toSparse', gadget: chain.gadget([2, 2, 3]) });
    await expectRefusal(
      () => clientKey.contexts.use({}, making),
      'INTERNAL',
      /sparse secret has too large a modulus/,
    );

    // The main secret is uniform: each of its three values is within eight deviations of a third.
    for (const value of [0, 1, 2])
      expect(Math.abs(secret.filter((each) => each === value).length - degree / 3)).toBeLessThan(8 * 121);
  });
});

test('the server key is within 1.1 GiB, and the small one within 0.65', () => {
  expect(plan().sizes.serverKey).toBeLessThanOrEqual(1.1 * 2 ** 30);
  expect(plan({ smallKey: true }).sizes.serverKey).toBeLessThanOrEqual(0.65 * 2 ** 30);
});
