/** Values that stay on the device, rows that share launches, and re-randomised outputs, on every device. */
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { unpack } from '../support/container.ts';
import { onEveryDevice } from '../support/devices.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { expectClose, range, total, valuesOf } from '../support/vectors.ts';

const sameBytes = (a, b) => Buffer.from(a.toBytes()).equals(b.toBytes());

onEveryDevice((context) => {
  describe.each([
    ['BFV', bfv, { plainModulus: 65537 }, [0, 65536]],
    ['CKKS', ckks, { tolerance: 1e-3 }, [0, 1]],
  ])('%s', (_, library, rules, ends) => {
    const { circuit, matrix, matVec, plain, vector } = library;
    const type = vector(8, { range: ends });
    const tableType = plain(matrix(8, 8, { range: library === bfv ? ends : [0, 1 / 8] }));
    const step = circuit({ x: type, m: tableType }, ({ x, m }) => ({ x: matVec(m, x), same: x }), rules);
    const apply = (m, x) =>
      m
        .map((row) => total(row.map((entry, index) => entry * x[index])))
        .map((sum) => (library === bfv ? sum % 65537n : sum));
    const [values, m] = [valuesOf(type), valuesOf(tableType)];
    const isSlow = context.effort === 0;
    let [clientKey, serverKey, evaluator, x] = [];
    const check = async (ciphertext, expected) =>
      expectClose(await clientKey.decrypt(ciphertext), expected, ciphertext.errorBound);

    beforeAll(async () => {
      const options = { circuits: [step], runs: 2, insecure: true, parameters: { ringDegree: 64 } };
      ({ clientKey, serverKey } = await library.generateKeys({ ...options, device: 'wasm', threads: 1 }));
      evaluator = await library.createEvaluator(serverKey, { device: context.device });
      x = await clientKey.encrypt(type, values);
    });
    afterAll(() => Promise.all([evaluator.close(), clientKey.close()]));

    test('residents go through runs in rows, and give the bytes that the host would', async () => {
      const [kept, table] = [await evaluator.upload(x), await evaluator.upload(tableType, m)];
      const rows = await evaluator.runAll(
        step,
        range(3, () => ({ x: kept, m: table })),
        { resident: true },
      );
      const last = await rows[2].x.download();
      await check(last, apply(m, values));
      if (isSlow) return;
      const direct = await evaluator.run(step, { x, m });
      expect([sameBytes(last, direct.x), rows[1].x.errorBound, rows[1].x.type]).toEqual([
        true,
        direct.x.errorBound,
        direct.x.type,
      ]);
      const again = await evaluator.run(step, { x: rows[0].x, m: table });
      await check(again.x, apply(m, apply(m, values)));
      await check(await kept.download(), values);
    });

    test.skipIf(isSlow)('rows that mix kinds of input and tables keep their order', async () => {
      const other = valuesOf(tableType, 2);
      const inputs = [
        x,
        await evaluator.upload(x),
        await (await clientKey.createPublicKey()).encrypt(type, values),
      ];
      const tables = [
        await evaluator.upload(tableType, m),
        other,
        await evaluator.upload(tableType, other),
        m,
      ];
      const outputs = await evaluator.runAll(
        step,
        range(24, (row) => ({ x: inputs[row % 3], m: tables[row % 4] })),
      );
      for (const [row, output] of outputs.entries())
        await check(output.x, apply(row % 4 === 0 || row % 4 === 3 ? m : other, values));
    });

    test.skipIf(isSlow)(
      'a resident of another evaluator, a closed one and a misfit are refused',
      async () => {
        const second = await library.createEvaluator(serverKey, { device: context.device });
        const [foreign, kept, table] = [
          await second.upload(x),
          await evaluator.upload(x),
          await evaluator.upload(tableType, m),
        ];
        const run = (inputs) => () => evaluator.run(step, { x, m, ...inputs });
        await expectRefusal(
          run({ x: foreign }),
          'INVALID_ARGUMENT',
          /Input 'x' is a resident value of another evaluator/,
        );
        await expectRefusal(run({ x: table }), 'TYPE_MISMATCH', /'x' is a plain matrix/);
        await expectRefusal(run({ m: kept }), 'TYPE_MISMATCH', /'m' is an encrypted vector/);
        await expectRefusal(() => evaluator.upload(type, values), 'INVALID_ARGUMENT', /plain\(\)/);
        await expectRefusal(() => evaluator.upload(tableType, [[1]]), 'TYPE_MISMATCH', /is 1 by 1/);
        await expectRefusal(() => clientKey.decrypt(kept), 'TYPE_MISMATCH', /download/);

        const running = evaluator.run(step, { x: kept, m: table });
        kept.close();
        table.close();
        await check((await running).x, apply(m, values));
        await expectRefusal(run({ x: kept }), 'CLOSED', /Input 'x'.* has been closed/);
        await expectRefusal(run({ m: table }), 'CLOSED', /Input 'm'.* has been closed/);
        await second.close();
        await expectRefusal(() => foreign.download(), 'CLOSED', /evaluator has been closed/);
      },
    );

    test.skipIf(isSlow)(
      're-randomised outputs share no mask with any other run, and go on as others do',
      async () => {
        const rerandomize = await clientKey.createPublicKey();
        const rows = range(2, () => ({ x, m }));
        const runs = [
          ...(await evaluator.runAll(step, rows, { rerandomize })),
          await evaluator.run(step, { x, m }, { rerandomize }),
        ];
        const plainly = await evaluator.runAll(step, rows);
        expect(sameBytes(plainly[0].x, plainly[1].x)).toBe(true);
        const masks = [...runs, plainly[0]]
          .flatMap(Object.values)
          .map((output) => String(unpack(output.toBytes()).payload.subarray(-64)));
        expect(new Set(masks).size).toBe(8);
        await check(runs[0].same, values);
        await check(
          (await evaluator.run(step, { x: runs[1].x, m }, { rerandomize })).x,
          apply(m, apply(m, values)),
        );

        const stranger = await library.generateKeys({
          circuits: [step],
          like: clientKey,
          device: 'wasm',
          threads: 1,
        });
        const run = (key) => () => evaluator.run(step, { x, m }, { rerandomize: key });
        await expectRefusal(
          run(await stranger.clientKey.createPublicKey()),
          'KEY_MISMATCH',
          /'rerandomize' belongs to key/,
        );
        await expectRefusal(run(clientKey), 'INVALID_ARGUMENT', /must be a PublicKey/);
      },
    );

    test.skipIf(context.kind === 'interpreter')(
      'a step that a long vector repeats runs as a subroutine, in rows',
      async () => {
        const long = vector(20 * 64, { range: ends });
        const square = circuit({ x: long }, ({ x }) => ({ y: x.square().rotate(1) }), rules);
        const keys = await library.generateKeys({
          circuits: [square],
          insecure: true,
          parameters: { ringDegree: 64 },
          device: 'wasm',
          threads: 1,
        });
        await using own = await library.createEvaluator(keys.serverKey, { device: context.device });
        const lists = range(isSlow ? 1 : 3, (seed) => valuesOf(long, seed + 1));
        const rows = await Promise.all(
          lists.map(async (list) => ({ x: await keys.clientKey.encrypt(long, list) })),
        );
        for (const [row, { y }] of (await own.runAll(square, rows)).entries()) {
          const squares = lists[row].map((value) =>
            library === bfv ? (value * value) % 65537n : value * value,
          );
          expectClose(await keys.clientKey.decrypt(y), [...squares.slice(1), squares[0]], y.errorBound);
        }
      },
    );
  });
});
