/** What every evaluator promises, whatever its scheme and wherever it computes. */
import { CipherloomError } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import * as columns from 'cipherloom/columns';
import * as tfhe from 'cipherloom/tfhe';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { testColumnsContract } from './columns-contract.ts';

/** In each scheme, y = x w[0] + w[1], for an encrypted x and plain w from 0 to 15. `otherType` does not fit x. */
function integerSample() {
  const inputs = { x: 'u8', w: tfhe.plain(tfhe.array('u4', 2)) };
  const body = ({ x, w }) => ({ y: x.mul(w[0].cast('u8')).add(w[1].cast('u8')) });
  return {
    library: tfhe,
    circuit: tfhe.circuit(inputs, body),
    otherType: ['u16', 1],
    keyOptions: () => ({}),
  };
}

/** The same circuit, on columns of one row. */
function columnsSample() {
  return {
    ...integerSample(),
    library: columns,
    keyOptions: (device) => ({ device }),
    wrap: (value) => [value],
  };
}

function vectorSample(library) {
  const vectorOf = (length) => library.vector(length, { range: [0, 15] });
  const inputs = { x: vectorOf(1), w: library.plain(vectorOf(2)) };
  const circuit = library.circuit(inputs, ({ x, w }) => ({ y: x.mul(w.slice(0, 1)).add(w.slice(1, 2)) }));
  return {
    library,
    circuit,
    otherType: [vectorOf(2), [1, 1]],
    keyOptions: (device) => ({ circuits: [circuit], device }),
  };
}

const SAMPLES = {
  TFHE: integerSample(),
  COLUMNS: columnsSample(),
  BFV: vectorSample(bfv),
  CKKS: vectorSample(ckks),
};

const codeOf = (promise) =>
  promise.then(
    () => 'no error',
    (error) => (error instanceof CipherloomError ? error.code : error),
  );

/** `open(library, serverKey)` makes an evaluator. The keys work on `device`. */
export function testEvaluatorContract(open, device) {
  describe.each(Object.keys(SAMPLES))('%s', (name) => {
    const { library, circuit, otherType, wrap = (value) => value } = SAMPLES[name];
    const alien = SAMPLES[name === 'BFV' ? 'CKKS' : 'BFV'];
    const keysOf = (sample) => sample.library.generateKeys({ insecure: true, ...sample.keyOptions(device) });
    let keys;
    let evaluator;
    let x;
    const encrypt = (value, { clientKey } = keys) => clientKey.encrypt(circuit.inputs.x, wrap(value));
    const decrypt = async ({ y }) => Math.round(Number([await keys.clientKey.decrypt(y)].flat()[0]));
    const decryptAll = (outputs) => Promise.all(outputs.map(decrypt));

    beforeAll(async () => {
      keys = await keysOf(SAMPLES[name]);
      evaluator = await open(library, keys.serverKey);
      x = await encrypt(10);
    });
    afterAll(() => evaluator?.close());

    test.each([
      ['an array', [0, 0]],
      ['a typed array', new Uint8Array(2)],
    ])('a plain input in %s is read at the call', async (_, w) => {
      const runs = [1, 2, 3].map((factor) => {
        w[0] = factor;
        return evaluator.run(circuit, { x, w });
      });
      w.fill(15);
      expect(await decryptAll(await Promise.all(runs))).toEqual([10, 20, 30]);
    });

    test('rows, their objects and the options are read at the call', async () => {
      const fractions = [];
      const shared = [2, 1];
      const rows = [
        { x, w: shared },
        { x, w: [3, 0] },
        { x: await encrypt(4), w: shared },
      ];
      const options = { onProgress: ({ fraction }) => fractions.push(fraction) };
      const running = evaluator.runAll(circuit, rows, options);
      Object.assign(options, { onProgress: undefined, signal: AbortSignal.abort(), goal: 'neither' });
      shared.fill(0);
      for (const row of rows.splice(0)) Object.assign(row, { x: undefined, w: [0, 0] });
      expect(await decryptAll(await running)).toEqual([21, 30, 9]);
      expect(fractions.at(-1)).toBe(1);
    });

    test('the values given to encrypt are read at the call', async () => {
      const [type, values] = [circuit.inputs.w.type, [3, 4]];
      const encrypting = keys.clientKey.encrypt(type, wrap(values));
      values.fill(0);
      const decrypted = Array.from(await keys.clientKey.decrypt(await encrypting)).flat();
      expect(Array.from(decrypted, (value) => Math.round(Number(value)))).toEqual([3, 4]);
    });

    test('results come in the order of their rows, and progress only rises', async () => {
      const rows = Array.from({ length: 11 }, (_, index) => ({ x, w: [index, 11 - index] }));
      const fractions = [];
      const outputs = await evaluator.runAll(circuit, rows, {
        onProgress: ({ fraction }) => fractions.push(fraction),
      });
      expect(await decryptAll(outputs)).toEqual(rows.map(({ w }) => 10 * w[0] + w[1]));
      expect(fractions).toEqual(fractions.toSorted((a, b) => a - b));
      expect(fractions.at(-1)).toBe(1);
      expect(await evaluator.runAll(circuit, [])).toEqual([]);
    });

    test('a bad row has one code, from run and from runAll', async () => {
      const w = [1, 1];
      const faults = {
        INVALID_ARGUMENT: [null, [x, w], { x, w, extra: 1 }],
        MISSING_INPUT: [{ x }, { w }, { x: undefined, w }],
        KEY_MISMATCH: [{ x: await encrypt(1, await keysOf(SAMPLES[name])), w }],
        TYPE_MISMATCH: [
          { x: 10, w },
          { x: x.toBytes(), w },
          { x: await keys.clientKey.encrypt(otherType[0], wrap(otherType[1])), w },
          ...[x, '11', [1], [1, 1, 1], [1, '1'], [1, null], [1, true], [[1], [1]]].map((w) => ({ x, w })),
        ],
        VALUE_OUT_OF_RANGE: [16, -1, Number.NaN, Infinity].map((value) => ({ x, w: [1, value] })),
      };
      for (const [code, rows] of Object.entries(faults)) {
        for (const [index, row] of rows.entries()) {
          expect(await codeOf(evaluator.run(circuit, row)), `${code} ${index}`).toBe(code);
        }
        expect(await codeOf(evaluator.runAll(circuit, [{ x, w }, rows.at(-1)])), code).toBe(code);
      }
    });

    test('a run can be repeated byte for byte, unless it is re-randomised', async () => {
      const row = { x, w: [2, 1] };
      const options = { rerandomize: await keys.clientKey.createPublicKey(), resident: false };
      const versionsOf = (outputs) =>
        new Set(outputs.map(({ y }) => Buffer.from(y.toBytes()).toString('hex'))).size;
      const runs = [
        evaluator.run(circuit, row, options),
        evaluator.runAll(circuit, [row, row, row], options),
      ];
      options.rerandomize = undefined;
      const hidden = (await Promise.all(runs)).flat();
      const bare = [await evaluator.run(circuit, row), await evaluator.run(circuit, row, options)];
      expect(await decryptAll([...hidden, ...bare])).toEqual(Array(6).fill(21));
      expect([versionsOf(bare), versionsOf([...hidden, ...bare])]).toEqual([1, 5]);
    });

    test("only the client's own public key re-randomises", async () => {
      const row = { x, w: [1, 1] };
      const publicKeyOf = async (sample) => (await keysOf(sample)).clientKey.createPublicKey();
      const faults = {
        INVALID_ARGUMENT: [true, null, keys.clientKey, keys.serverKey],
        KEY_MISMATCH: [await publicKeyOf(SAMPLES[name])],
      };
      // BFV and CKKS share their class of public key.
      faults[['BFV', 'CKKS'].includes(name) ? 'KEY_MISMATCH' : 'INVALID_ARGUMENT'].push(
        await publicKeyOf(alien),
      );
      for (const [code, values] of Object.entries(faults)) {
        for (const [index, rerandomize] of values.entries()) {
          const calls = [
            evaluator.run(circuit, row, { rerandomize }),
            evaluator.runAll(circuit, [], { rerandomize }),
          ];
          expect(await Promise.all(calls.map(codeOf)), `${code} ${index}`).toEqual([code, code]);
        }
      }
    });

    test('a plain input that all rows share is read anew in each call', async () => {
      const w = [0, 1];
      for (const factor of [2, 2, 3]) {
        w[0] = factor;
        const outputs = await evaluator.runAll(circuit, Array(3).fill({ x, w }));
        expect(await decryptAll(outputs)).toEqual(Array(3).fill(10 * factor + 1));
      }
    });

    test('a bad call is a rejection, never a throw', async () => {
      const row = { x, w: [1, 1] };
      const options = [
        null,
        { gaol: 'latency' },
        { goal: 'neither' },
        { signal: {} },
        { onProgress: 1 },
        { resident: 1 },
      ];
      const calls = [
        evaluator.run(circuit.toBytes(), row),
        evaluator.run(alien.circuit, row),
        evaluator.runAll(alien.circuit, [row]),
        evaluator.runAll(circuit, row),
        ...options.flatMap((each) => [
          evaluator.run(circuit, row, each),
          evaluator.runAll(circuit, [row], each),
        ]),
      ];
      expect(await Promise.all(calls.map(codeOf))).toEqual(calls.map(() => 'INVALID_ARGUMENT'));
    });

    test('a signal cancels its own run, before the call or after, and no other', async () => {
      const row = { x, w: [2, 2] };
      const controller = new AbortController();
      const cancelled = [
        evaluator.run(circuit, row, { signal: AbortSignal.abort('enough') }),
        evaluator.runAll(circuit, [row, row], { signal: controller.signal }),
      ];
      const other = evaluator.run(circuit, row);
      controller.abort('enough');
      for (const { reason } of await Promise.allSettled(cancelled))
        expect(reason).toMatchObject({ code: 'ABORTED', cause: 'enough' });
      expect(await decrypt(await other)).toBe(22);
    });

    test("an error from onProgress is the run's, and the evaluator goes on", async () => {
      const error = new Error('The window was closed.');
      const onProgress = () => {
        throw error;
      };
      await expect(evaluator.run(circuit, { x, w: [1, 1] }, { onProgress })).rejects.toBe(error);
      expect(await decrypt(await evaluator.run(circuit, { x, w: [1, 1] }))).toBe(11);
    });

    if (library === columns)
      testColumnsContract(
        () => ({ keys, evaluator }),
        (key) => open(library, key),
        device,
      );

    test('close waits for the runs already started, refuses later ones, and may be repeated', async () => {
      const own = await open(library, keys.serverKey);
      const row = { x, w: [3, 3] };
      let fraction = 0;
      const started = own.run(circuit, row, { onProgress: (progress) => (fraction = progress.fraction) });
      const closing = own.close();
      expect(await Promise.all([own.run(circuit, row), own.runAll(circuit, [])].map(codeOf))).toEqual([
        'CLOSED',
        'CLOSED',
      ]);
      await closing;
      expect(fraction).toBe(1);
      await own.close();
      expect(await decrypt(await started)).toBe(33);
    });
  });
}
