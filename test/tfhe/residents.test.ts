/** Values that stay on the device, and re-randomised outputs. */
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { array, circuit, constant, createEvaluator, generateKeys, plain } from 'cipherloom/tfhe';
import { expect, onTestFinished, test, vi } from 'vitest';
import { unpack } from '../support/container.ts';
import { decryptOutputs, expectRefusal } from '../support/encrypted.ts';
import { withKeysOnEachDevice } from '../support/keyed.ts';
import { recordWork } from '../support/work.ts';

const BLOCK_BYTES = 4 * 2049;
const RESIDENT = { resident: true };

const step = circuit({ total: 'u8', x: 'u8', weights: plain(array('u8', 2)) }, ({ total, x, weights }) => ({
  total: total.add(x).add(weights[1]),
  others: [x, weights[0], constant('u8', 9)],
}));
const stranger = await generateKeys({ insecure: true });

async function downloadAll(residents) {
  const entries = Object.entries(residents).map(async ([name, value]) => [name, await value.download()]);
  return Object.fromEntries(await Promise.all(entries));
}

withKeysOnEachDevice({}, (keyed) => {
  const encrypt = (value) => keyed.clientKey.encrypt('u8', value);
  const upload = async (value) => keyed.evaluator.upload(await encrypt(value));
  const read = async (resident) => keyed.clientKey.decrypt(await resident.download());

  test('a running total stays on the device: no block is copied to it or from it', async () => {
    const { evaluator, device } = keyed;
    const [x, weights] = [await upload(30), await evaluator.upload(step.inputs.weights, [5, 7])];
    let outputs = { total: await upload(1) };
    const work = await recordWork(device, async () => {
      for (let count = 0; count < 3; count++)
        outputs = await evaluator.run(step, { total: outputs.total, x, weights }, RESIDENT);
    });
    expect(work.read).toBe(0);
    // Each run still writes the records of its launches.
    expect(work.written / 3).toBeLessThan(BLOCK_BYTES / 2);
    expect(outputs.others).toMatchObject({ type: array('u8', 3), keyId: keyed.clientKey.keyId });
    expect(await decryptOutputs(keyed.clientKey, await downloadAll(outputs))).toEqual({
      total: 112n,
      others: [30n, 5n, 9n],
    });
  });

  test('rows of residents share launches, and give the bytes that ciphertexts do', async () => {
    const { evaluator, device } = keyed;
    const count = keyed.isGpu ? 700 : 20;
    const rows = [];
    for (let row = 0; row < count; row++)
      rows.push({ total: await encrypt(row % 200), x: await encrypt(3), weights: [row % 7, 1] });
    const kept = await Promise.all(
      rows.map(async (row, index) =>
        index % 5 === 4 ? row : { ...row, total: await evaluator.upload(row.total) },
      ),
    );
    let [ordinary, residents] = [];
    const usual = await recordWork(device, async () => (ordinary = await evaluator.runAll(step, rows)));
    const work = await recordWork(
      device,
      async () => (residents = await evaluator.runAll(step, kept, RESIDENT)),
    );
    expect(work.launches).toBeLessThan(1.5 * usual.launches);
    for (const [row, outputs] of residents.entries()) {
      for (const [name, ciphertext] of Object.entries(await downloadAll(outputs)))
        expect(Buffer.compare(ciphertext.toBytes(), ordinary[row][name].toBytes())).toBe(0);
    }
    expect(await read(residents[13].total)).toBe(17n);
  });

  test('a long value of any form is uploaded in pieces, with progress', async () => {
    const { evaluator, clientKey } = keyed;
    const values = Array.from({ length: keyed.isGpu ? 1200 : 21 }, (_, index) => BigInt((37 * index) % 256));
    const type = array('u8', values.length);
    const fresh = await clientKey.encrypt(type, values);
    const compact = await (await clientKey.createPublicKey()).encrypt(type, values);
    for (const ciphertext of [fresh, compact, await evaluator.expand(fresh)]) {
      const onProgress = vi.fn();
      expect(await read(await evaluator.upload(ciphertext, { onProgress }))).toEqual(values);
      expect(onProgress).toHaveBeenLastCalledWith({
        done: 4 * values.length,
        total: 4 * values.length,
        fraction: 1,
      });
    }
    expect(await clientKey.decrypt(await evaluator.expand(await upload(201)))).toBe(201n);
  });

  test('closing a resident lets the calls already made with it finish, and refuses later ones', async () => {
    const { evaluator } = keyed;
    const inputs = {
      total: await upload(100),
      x: await upload(11),
      weights: await evaluator.upload(step.inputs.weights, [0, 2]),
    };
    const replacement = await encrypt(0);
    const calls = [evaluator.run(step, inputs), evaluator.run(step, inputs), inputs.x.download()];
    for (const value of Object.values(inputs)) value.close();
    // These take the very buffers that were given back.
    await Promise.all([evaluator.upload(replacement), evaluator.upload(replacement)]);
    const [, { total }, x] = await Promise.all(calls);
    expect(await decryptOutputs(keyed.clientKey, { total, x })).toEqual({ total: 113n, x: 11n });

    inputs.x.close();
    await expectRefusal(
      () => evaluator.run(step, inputs),
      'CLOSED',
      /Input 'total' is a resident value that has been closed/,
    );
    await expectRefusal(() => evaluator.run(step, { ...inputs, total, x }), 'CLOSED', /Input 'weights'/);
    await expectRefusal(() => inputs.x.download(), 'CLOSED', /has been closed/);
  });

  test('a resident in the wrong place is refused', async () => {
    const { evaluator, clientKey, device } = keyed;
    const good = { total: await upload(1), x: await upload(2), weights: [1, 2] };
    const weights = await evaluator.upload(step.inputs.weights, [1, 2]);
    const wide = await evaluator.upload(await clientKey.encrypt('u10', 1));
    const short = await evaluator.upload(plain('u8'), 1);
    const run = (changes) => () => evaluator.run(step, { ...good, ...changes });
    await expectRefusal(run({ x: wide }), 'TYPE_MISMATCH', /'x' is an encrypted u10, where u8/);
    await expectRefusal(run({ x: short }), 'TYPE_MISMATCH', /'x' must be encrypted/);
    await expectRefusal(run({ weights: short }), 'TYPE_MISMATCH', /'weights' is a plain u8, where u8\[2\]/);
    await expectRefusal(run({ weights: good.x }), 'TYPE_MISMATCH', /'weights' is encrypted, where a plain/);
    await expectRefusal(() => clientKey.decrypt(good.x), 'TYPE_MISMATCH', /download it first/);
    await expectRefusal(() => evaluator.upload('u8', 1), 'INVALID_ARGUMENT', /does not encrypt/);
    await expectRefusal(() => evaluator.upload(plain('u8'), 256), 'VALUE_OUT_OF_RANGE', /to upload/);
    await expectRefusal(
      async () => evaluator.upload(await stranger.clientKey.encrypt('u8', 1)),
      'KEY_MISMATCH',
      /to upload/,
    );
    await expectRefusal(() => evaluator.run(step, good, { resident: 1 }), 'INVALID_ARGUMENT', /boolean/);
    await expectRefusal(() => good.x.download({ signal: AbortSignal.abort() }), 'ABORTED', /cancelled/);

    const other = await createEvaluator(keyed.serverKey, { device });
    const [x, own] = [await encrypt(1), await other.upload(await encrypt(1))];
    await expectRefusal(
      () => other.run(step, good),
      'INVALID_ARGUMENT',
      /'total' is a resident value of another evaluator/,
    );
    await expectRefusal(
      () => other.run(step, { total: x, x, weights }),
      'INVALID_ARGUMENT',
      /another evaluator/,
    );
    await other.close();
    await expectRefusal(() => own.download(), 'CLOSED', /evaluator has been closed/);
  });

  test.each([false, true])(
    're-randomised outputs share no block with any other run (resident: %s)',
    async (resident) => {
      const { evaluator, clientKey } = keyed;
      const options = { rerandomize: await clientKey.createPublicKey(), resident };
      const row = { total: await encrypt(100), x: await encrypt(11), weights: [4, 2] };
      const rows = Array(keyed.isGpu ? 150 : 3).fill(row);
      const runs = [
        ...(await evaluator.runAll(step, rows, options)),
        await evaluator.run(step, row, options),
      ];
      const downloaded = resident ? await Promise.all(runs.map(downloadAll)) : runs;
      const blocksOf = (outputs) =>
        Object.values(outputs).flatMap((ciphertext) => {
          const words = new Uint32Array(Uint8Array.from(unpack(ciphertext.toBytes()).payload).buffer);
          return Array.from({ length: words.length / 2049 }, (_, block) =>
            words.subarray(2049 * block, 2049 * block + 2048),
          );
        });

      // What a guesser with the right guess is left with. Any sharing between masks would repeat words, up to their sign.
      const guess = blocksOf(await evaluator.run(step, row));
      const magnitudes = new Set();
      const sampled = downloaded.slice(-4);
      for (const outputs of sampled) {
        for (const [block, mask] of blocksOf(outputs).entries())
          for (const [index, word] of mask.entries())
            magnitudes.add(Math.abs((word - guess[block][index]) | 0));
      }
      // Of 131,072 uniform 31-bit numbers about 4 coincide. Two masks that were rotations of one would make 2,048 do so.
      expect(sampled.length * guess.length * 2048 - magnitudes.size).toBeLessThan(40);

      for (const outputs of downloaded)
        expect(await decryptOutputs(clientKey, outputs)).toEqual({ total: 113n, others: [11n, 4n, 9n] });
      const again = await evaluator.run(step, { ...row, total: runs[0].total });
      expect(await clientKey.decrypt(again.total)).toBe(126n);
    },
  );

  test('re-randomising takes a public key of the same client', async () => {
    const row = { total: await encrypt(1), x: await encrypt(1), weights: [4, 2] };
    const run = (rerandomize) => () => keyed.evaluator.run(step, row, { rerandomize });
    await expectRefusal(
      run(await stranger.clientKey.createPublicKey()),
      'KEY_MISMATCH',
      /'rerandomize' is a public key of key/,
    );
    await expectRefusal(run(true), 'INVALID_ARGUMENT', /must be a PublicKey of TFHE, not a boolean/);
  });

  test('no call reads its arguments after it has returned', async () => {
    const { evaluator, clientKey } = keyed;
    const publicKey = await clientKey.createPublicKey();
    const [values, type] = [[1, 2], { kind: 'array', element: 'u8', length: 2 }];
    const row = { total: await encrypt(10), x: await encrypt(20), weights: values };
    const [rows, members, options] = [[row], [row.x], {}];
    const calls = [
      clientKey.encrypt(type, values),
      publicKey.encrypt(type, values),
      publicKey.encryptList([type], [values]),
      evaluator.run(step, row, options).then(({ total }) => total),
      evaluator.runAll(step, rows, options).then(([{ total }]) => total),
      evaluator.upload({ kind: 'plain', type }, values, options).then(async (weights) => {
        const outputs = await evaluator.run(step, {
          total: await encrypt(10),
          x: await encrypt(20),
          weights,
        });
        return outputs.total;
      }),
      evaluator.expand(members, options).then(([x]) => x),
    ];
    values.fill(99);
    type.length = rows.length = members.length = 0;
    row.x = row.total;
    Object.assign(options, { signal: AbortSignal.abort(), resident: true });
    const results = await Promise.all(calls.map(async (call) => clientKey.decrypt(await call)));
    expect(results).toEqual([[1n, 2n], [1n, 2n], [[1n, 2n]], 32n, 32n, 32n, 20n]);
  });
});

test('wasm says what a job needs before it starts, and gets back what the collector frees', async () => {
  const evaluator = await createEvaluator(stranger.serverKey, { device: 'wasm', threads: 1 });
  onTestFinished(() => evaluator.close());
  const { device } = evaluator;
  const leave = async (bytes) => device.backend.allocate((await device.backend.availableBytes()) - bytes);
  const needs = (bytes) => new RegExp(`needs ${bytes},\\d{3},\\d{3} bytes.*has [\\d,]+ free`);
  const type = array('u2', 500);
  const x = await stranger.clientKey.encrypt(type, Array(500).fill(2));
  const copy = circuit({ x: type }, ({ x }) => ({ x }));
  await leave(6e6);

  const work = await recordWork(device, async () => {
    await expectRefusal(
      () => evaluator.runAll(copy, [{ x }, { x }, { x }], RESIDENT),
      'OUT_OF_MEMORY',
      needs(12),
    );
    await expectRefusal(() => createEvaluator(stranger.serverKey, { device }), 'OUT_OF_MEMORY', needs(9));
  });
  expect(work.submissions).toBe(0);

  let kept = await evaluator.upload(x);
  await expectRefusal(() => evaluator.upload(x), 'OUT_OF_MEMORY', needs(4));
  expect(kept.type).toEqual(type);
  kept = undefined;
  setFlagsFromString('--expose-gc');
  await vi.waitFor(async () => {
    runInNewContext('gc')();
    expect(await stranger.clientKey.decrypt(await (await evaluator.upload(x)).download())).toHaveLength(500);
  }, 60_000);
});
