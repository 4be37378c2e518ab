/** The life of an evaluator: refusals, progress, cancellation, concurrency and closing. */
import { openDevice } from 'cipherloom';
import { array, Ciphertext, circuit, createEvaluator, generateKeys, plain } from 'cipherloom/tfhe';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { expectRefusal, runEncrypted } from '../support/encrypted.ts';
import { DEVICES, hasDevice } from '../support/environment.ts';

const { clientKey, serverKey } = await generateKeys({ insecure: true });
const stranger = await generateKeys({ insecure: true });
const product = circuit({ a: 'u16', b: 'u16' }, ({ a, b }) => ({ c: a.mul(b) }));
const row = { a: await clientKey.encrypt('u16', 123), b: await clientKey.encrypt('u16', 45) };
const rows = (count) => Array(count).fill(row);

describe.each(DEVICES)('%s', (kind) => {
  describe.skipIf(!hasDevice(kind))('an evaluator', () => {
    const manyRows = kind === 'cuda' ? 8000 : 50;
    let device;
    let evaluator;
    beforeAll(async () => {
      device = await openDevice(kind);
      evaluator = await createEvaluator(serverKey, { device });
    });
    afterAll(() => device.close());

    async function expectWorking(subject = evaluator) {
      expect(await clientKey.decrypt((await subject.run(product, row)).c)).toBe(5535n);
    }

    test('refuses bad inputs by name, and works afterwards', async () => {
      const run = (inputs, options) => () => evaluator.run(product, inputs, options);
      const foreign = await stranger.clientKey.encrypt('u16', 1);
      await expectRefusal(run({ ...row, b: foreign }), 'KEY_MISMATCH', /Input 'b' was encrypted under key/);
      await expectRefusal(
        run({ ...row, b: await clientKey.encrypt('i16', 1) }),
        'TYPE_MISMATCH',
        /'b' is an encrypted i16, where u16/,
      );
      await expectRefusal(run({ ...row, b: 45n }), 'TYPE_MISMATCH', /must be a Ciphertext, not a bigint/);
      await expectRefusal(run({ a: row.a }), 'MISSING_INPUT', /'b'/);
      await expectRefusal(run([row]), 'INVALID_ARGUMENT', /not an array/);
      await expectRefusal(run(row, { onprogress() {} }), 'INVALID_ARGUMENT', /no option 'onprogress'/);
      await expectRefusal(run(row, { signal: new AbortController() }), 'INVALID_ARGUMENT', /AbortSignal/);
      await expectRefusal(
        () => evaluator.runAll(product, [row, { ...row, a: foreign }]),
        'KEY_MISMATCH',
        /'a' of row 1/,
      );
      await expectRefusal(() => evaluator.runAll(product, row), 'INVALID_ARGUMENT', /use run/);
      const served = circuit({ x: plain('u8') }, ({ x }) => ({ x }));
      await expectRefusal(() => evaluator.run(served, { x: 256 }), 'VALUE_OUT_OF_RANGE', /Input 'x'/);
      await expectWorking();
    });

    test('reports progress that rises to the total, while the event loop keeps turning', async () => {
      const reports = [];
      let turns = 0;
      const timer = setInterval(() => turns++, 1);
      onTestFinished(() => clearInterval(timer));
      await evaluator.runAll(product, rows(manyRows), {
        goal: 'throughput',
        onProgress: (report) => reports.push(report),
      });
      const total = manyRows * product.cost().bootstraps;
      const done = reports.map((report) => report.done);
      expect(done.length).toBeGreaterThan(2);
      expect(done).toEqual(done.toSorted((a, b) => a - b));
      expect(reports.at(-1)).toEqual({ done: total, total, fraction: 1 });
      expect(turns).toBeGreaterThan(0);
    });

    test('can be cancelled before a run, during one, and while one waits its turn', async () => {
      const error = await expectRefusal(
        () => evaluator.run(product, row, { signal: AbortSignal.abort('why') }),
        'ABORTED',
        /cancelled/,
      );
      expect(error.cause).toBe('why');

      const controller = new AbortController();
      const { signal } = controller;
      let reached = 0;
      const onProgress = ({ fraction }) => {
        reached = fraction;
        controller.abort();
      };
      await Promise.all([
        expectRefusal(
          () => evaluator.runAll(product, rows(manyRows), { signal, onProgress }),
          'ABORTED',
          /cancelled/,
        ),
        expectRefusal(() => evaluator.run(product, row, { signal }), 'ABORTED', /cancelled/),
      ]);
      await expectWorking();
      expect(reached).toBeLessThan(1);
    });

    test('passes on what a progress handler throws', async () => {
      const onProgress = () => {
        throw new RangeError('mine');
      };
      await expect(evaluator.runAll(product, rows(manyRows), { onProgress })).rejects.toThrow('mine');
      await expectWorking();
    });

    test('keeps concurrent runs and keys apart on one device', async () => {
      const second = {
        clientKey: stranger.clientKey,
        evaluator: await createEvaluator(stranger.serverKey, { device }),
      };
      const runs = [1, 9, 2, 30, 5, 1].map(async (count, index) => {
        const clear = Array.from({ length: count }, (_, place) => ({
          a: BigInt(index + 2),
          b: BigInt(place),
        }));
        const results = await runEncrypted(
          index % 2 === 0 ? { clientKey, evaluator } : second,
          product,
          clear,
        );
        expect(results).toEqual(clear.map(({ a, b }) => ({ c: a * b })));
      });
      await Promise.all(runs);
      await second.evaluator.close();
      await expectWorking();
    });

    test('gives outputs that survive a round trip through bytes', async () => {
      const { c } = await evaluator.run(product, row);
      const again = await evaluator.run(product, { a: Ciphertext.fromBytes(c.toBytes()), b: row.b });
      expect(await clientKey.decrypt(again.c)).toBe((5535n * 45n) % 65536n);
    });

    test('finishes its runs before it closes, and leaves a shared device open', async () => {
      const closing = await createEvaluator(serverKey, { device });
      const running = expectWorking(closing);
      await closing[Symbol.asyncDispose]();
      await Promise.all([running, closing.close()]);
      await expectRefusal(() => closing.run(product, row), 'CLOSED', /evaluator has been closed/);
      await expectWorking();
    });

    test('is refused, not left waiting, when its device closes under it', async () => {
      const own = await createEvaluator(serverKey, { device: kind });
      expect(own.device).toMatchObject({ kind, name: device.name });
      const onProgress = () => own.device.close();
      await expectRefusal(
        () => own.runAll(product, rows(manyRows), { onProgress }),
        'CLOSED',
        /device has been closed/,
      );
      await own.close();
    });
  });
});

test('a CPU evaluator gives its memory back, and says how much a run needs when there is too little', async () => {
  const device = await openDevice('wasm', { threads: 1 });
  onTestFinished(() => device.close());
  await (await createEvaluator(serverKey, { device })).close();
  const free = await device.backend.availableBytes();
  const evaluator = await createEvaluator(serverKey, { device });
  const hog = await device.backend.allocate((await device.backend.availableBytes()) - 2 ** 20);

  const reversed = circuit({ x: array('u2', 4000) }, ({ x }) => ({
    y: x.map((value, index) => value.and(x[index >> 1].not())),
  }));
  const inputs = { x: await clientKey.encrypt(array('u2', 4000), Array(4000).fill(3)) };
  await expectRefusal(
    () => evaluator.run(reversed, inputs),
    'OUT_OF_MEMORY',
    /needs [\d,]+ bytes.*has [\d,]+ free/,
  );
  await device.backend.free(hog);
  expect(await clientKey.decrypt((await evaluator.run(reversed, inputs)).y)).toEqual(Array(4000).fill(0n));
  await evaluator.close();
  expect(await device.backend.availableBytes()).toBe(free);
});

test('createEvaluator refuses what is not a server key', async () => {
  await expectRefusal(() => createEvaluator(clientKey), 'INVALID_ARGUMENT', /not an instance of ClientKey/);
  await expectRefusal(() => createEvaluator(serverKey.toBytes()), 'INVALID_ARGUMENT', /ServerKey\.fromBytes/);
});
