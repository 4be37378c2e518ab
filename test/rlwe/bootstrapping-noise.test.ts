/** A bootstrap's error against its bound, on data that lines errors up: on every device with a toy ring, and once with secure keys. */
import { openDevice } from 'cipherloom';
import * as ckks from 'cipherloom/ckks';
import { expect, test } from 'vitest';
import { filled, HOSTILE, spending } from '../support/bootstrapping.ts';
import { onEveryDevice } from '../support/devices.ts';
import { BEST_CPU, hasDevice } from '../support/environment.ts';
import { distanceBetween, encryptAll, inputsOf, range, toySession } from '../support/vectors.ts';

const { vector } = ckks;

/** Each way through a bootstrap, by the inputs that take it. */
const waysFor = (slots) => ({
  complex: { x: vector(slots, { range: [-1, 1], complex: true }) },
  real: { x: vector(slots, { range: [-1, 1] }) },
  paired: { x: vector(slots, { range: [1000, 2000] }), y: vector(slots, { range: [-1.5, 1.5] }) },
  sparse: { x: vector(slots / 4, { range: [-1, 1], complex: true }) },
});

/** The largest share of its bound that any output's error takes, and that error. */
async function worstOf(clientKey, outputs, expected) {
  let worst = { share: 0, error: 0 };
  for (const [name, output] of Object.entries(outputs)) {
    const error = distanceBetween(await clientKey.decrypt(output), expected[name]);
    if (!(error / output.errorBound <= worst.share)) worst = { share: error / output.errorBound, error };
    if (process.env.CIPHERLOOM_SHOW_NOISE)
      console.log(name, Math.log2(error).toFixed(1), Math.log2(output.errorBound).toFixed(1));
  }
  return worst;
}

const patterned = (types, pattern) =>
  Object.fromEntries(Object.entries(types).map(([name, type]) => [name, filled(type, pattern)]));

onEveryDevice((context) => {
  const cases = Object.entries(waysFor(128)).flatMap(([way, types]) =>
    [0.1, 1e-9].map((tolerance) => [way, tolerance, types]),
  );

  test.for(cases)('%s values, within %d', async ([way, tolerance, types], { skip }) => {
    // An emulated device takes many seconds for each bootstrap. The tests of columns run the same kernels in the interpreter.
    if (context.effort === 0 && !(context.kind === 'webgpu' && way === 'sparse' && tolerance === 0.1)) skip();
    const subject = spending(types, 14, tolerance);
    await using session = await toySession(ckks, context.device, {
      circuits: [subject],
      bootstrapping: true,
    });
    const patterns = context.effort === 0 ? [] : Object.values(HOSTILE);
    const shares = [];
    for (const values of [inputsOf(subject), ...patterns.map((pattern) => patterned(types, pattern))])
      shares.push((await worstOf(session.clientKey, await session.run(subject, values), values)).share);
    expect(Math.max(...shares)).toBeLessThanOrEqual(1);
    // A bound that is far above every error would pass a broken bootstrap too.
    expect(Math.max(...shares)).toBeGreaterThan(2 ** -10);
  });
});

test('a ciphertext with no mask is bootstrapped within the bound', async () => {
  await using device = await openDevice(BEST_CPU);
  const type = vector(128, { range: [-1, 1] });
  const bare = ckks.circuit({ x: type, w: ckks.plain(type) }, ({ x, w }) => ({ x: x.mul(0).add(w) }));
  const subject = spending({ x: type }, 14);
  await using session = await toySession(ckks, device, { circuits: [bare, subject], bootstrapping: true });
  for (const pattern of Object.values(HOSTILE)) {
    const w = filled(type, pattern);
    const outputs = await session.evaluator.run(
      subject,
      await session.run(bare, { x: range(128, () => 0), w }),
    );
    expect((await worstOf(session.clientKey, outputs, { x: w })).share).toBeLessThanOrEqual(1);
  }
});

// The one test of the real parameters. It takes 7 GiB.
test('with secure keys, the worst of 2^15 slots keeps about 20 bits', { timeout: 900_000 }, async () => {
  await using device = await openDevice(hasDevice('cuda') ? 'cuda' : BEST_CPU);
  const ways = waysFor(2 ** 15);
  const subjectOf = (way) => spending(ways[way], 14, 0.1);
  const { clientKey, serverKey } = await ckks.generateKeys({
    circuits: ['complex', 'paired', 'sparse'].map(subjectOf),
    bootstrapping: true,
    device,
  });
  await using evaluator = await ckks.createEvaluator(serverKey, { device });
  const run = async (way, pattern) => {
    const subject = subjectOf(way);
    const values = pattern ? patterned(ways[way], HOSTILE[pattern]) : inputsOf(subject);
    const worst = await worstOf(
      clientKey,
      await evaluator.run(subject, await encryptAll([clientKey], subject, values)),
      values,
    );
    expect(worst.share, `${way}, ${pattern}`).toBeLessThanOrEqual(1);
    return worst.error;
  };
  expect(await run('complex')).toBeLessThan(2 ** -19.5);
  for (const pattern of ['all at the top', 'a square wave in the coefficients'])
    await run('complex', pattern);
  await run('paired', 'alternating ends');
  await run('sparse', 'one-hot');
});
