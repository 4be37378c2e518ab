import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Queue, QueueEvents } from 'bullmq';
import * as bfv from 'cipherloom/bfv';
import { createEvaluator, RowsError, startWorker } from 'cipherloom/cluster';
import { createEvaluator as createLocalEvaluator, generateKeys } from 'cipherloom/tfhe';
import { describe, expect, onTestFinished, test } from 'vitest';
import { hasProgram } from '../support/environment.ts';
import {
  decryptAll,
  expectCleanedUp,
  newCluster,
  redisOf,
  rowsOf,
  runClient,
  scale,
  storedIn,
  toy,
} from './support.ts';

async function runningCluster(workers = 1) {
  const made = await newCluster();
  await made.cluster.startRedis();
  const started = await Promise.all(Array.from({ length: workers }, () => made.cluster.startWorker()));
  return { ...made, workers: started };
}

describe.skipIf(!hasProgram('redis-server'))('a cluster', () => {
  test('shares rows among workers, stores a real key once, and keeps large things out of Redis', async () => {
    const { cluster, address, workers } = await runningCluster(2);
    const keys = await generateKeys({ gpu: true });
    const { rows, expected } = await rowsOf(4, keys);
    const evaluator = await createEvaluator(keys.serverKey, address);
    const fractions = [];
    const outputs = await evaluator.runAll(scale, rows, {
      onProgress: ({ fraction }) => fractions.push(fraction),
    });
    expect(await decryptAll(outputs, keys)).toEqual(expected);
    expect(fractions).toEqual(fractions.toSorted((a, b) => a - b));
    expect(fractions.at(-1)).toBe(1);
    for (const worker of workers) await worker.printed(/^Finished 2 rows/);

    const hash = createHash('sha256').update(keys.serverKey.toBytes()).digest('hex');
    const written = statSync(join(cluster.store, 'keys', hash)).mtimeMs;
    const second = await createEvaluator(keys.serverKey, address);
    expect(storedIn(cluster, 'keys')).toEqual([hash]);
    expect(statSync(join(cluster.store, 'keys', hash)).mtimeMs).toBe(written);

    // The workers have the key in their caches, or they would trip over this.
    writeFileSync(join(cluster.store, 'keys', hash), 'spoilt');
    expect(await keys.clientKey.decrypt((await second.run(scale, { x: outputs[1].y, step: 1 })).y)).toBe(17n);
    await expectCleanedUp(cluster);
    const received = Number(/total_net_input_bytes:(\d+)/.exec(await redisOf(cluster).info('stats'))[1]);
    expect(received).toBeLessThan(keys.serverKey.toBytes().length / 20);
  });

  test('gives back an output that is an array of vectors, with its ranges and assumptions', async () => {
    const { address } = await runningCluster();
    const type = bfv.vector(2, { range: [0, 9] });
    const powers = bfv.circuit({ x: type }, ({ x }) => ({
      each: [x, x.assume([0, 5]).square()],
      sum: x.sum(),
    }));
    const { clientKey, serverKey } = await bfv.generateKeys({ circuits: [powers], insecure: true });
    await using evaluator = await createEvaluator(serverKey, address);
    const x = await clientKey.encrypt(bfv.vector(2, { range: [2, 7] }), [2, 3]);
    const [, { each, sum }] = await evaluator.runAll(powers, [{ x }, { x }]);
    const values = await Promise.all([...each, sum].map((output) => clientKey.decrypt(output)));
    expect(values).toEqual([[2n, 3n], [4n, 9n], [5n]]);
    expect([each[1].assumes, each[1].type.range]).toEqual([true, [4n, 25n]]);
  });

  test('fails a bad row alone, with its cause', async () => {
    const { cluster, address } = await runningCluster();
    const { rows, expected } = await rowsOf(20);
    const stranger = (await generateKeys({ insecure: true })).clientKey;
    const bad = {
      3: [
        { ...rows[3], x: await stranger.encrypt('u16', 3) },
        'KEY_MISMATCH',
        /Input 'x' was encrypted under key/,
      ],
      4: [
        { ...rows[4], x: await toy.clientKey.encrypt('u8', 4) },
        'TYPE_MISMATCH',
        /encrypted u8, where u16/,
      ],
      9: [{ ...rows[9], step: 70_000 }, 'VALUE_OUT_OF_RANGE', /'step'/],
      11: [{ step: 1 }, 'MISSING_INPUT', /'x'/],
      19: [null, 'INVALID_ARGUMENT', /must be an object/],
    };
    const evaluator = await createEvaluator(toy.serverKey, address);
    const error = await evaluator
      .runAll(
        scale,
        rows.map((row, index) => (bad[index] ? bad[index][0] : row)),
      )
      .catch((thrown) => thrown);
    expect(error).toBeInstanceOf(RowsError);
    expect(error).toMatchObject({
      code: 'KEY_MISMATCH',
      message: expect.stringMatching(/^5 of 20 rows failed. Row 3: /),
    });
    expect(error.outcomes).toHaveLength(20);
    for (const [index, { value, reason }] of error.outcomes.entries()) {
      if (bad[index])
        expect(reason).toMatchObject({ code: bad[index][1], message: expect.stringMatching(bad[index][2]) });
      else expect(await toy.clientKey.decrypt(value.y)).toBe(expected[index]);
    }
    await expect(evaluator.run(scale, bad[4][0])).rejects.toMatchObject({ code: 'TYPE_MISMATCH' });
    await expectCleanedUp(cluster);
  });

  test('never sends a secret, even when handed one', async () => {
    const { cluster, address } = await runningCluster(0);
    await expect(createEvaluator(toy.clientKey, address)).rejects.toThrow(/takes a ServerKey/);
    expect(storedIn(cluster, 'keys')).toEqual([]);

    // With no worker to ask, these can only have been refused before sending.
    const evaluator = await createEvaluator(toy.serverKey, { ...address, timeout: 5000 });
    const [{ x }] = (await rowsOf(1)).rows;
    for (const row of [
      { x: 41, step: 1 },
      { x: toy.clientKey, step: 1 },
      { x, step: toy.clientKey },
    ]) {
      await expect(evaluator.run(scale, row)).rejects.toMatchObject({ code: 'TYPE_MISMATCH' });
    }
    await expect(evaluator.run(scale, { x, step: 1, note: 41 })).rejects.toThrow(
      /'note', which the circuit does not take/,
    );
    await expect(evaluator.run(scale, { x, step: 1 }, { rerandomize: toy.clientKey })).rejects.toThrow(
      /must be a PublicKey/,
    );
    expect(storedIn(cluster, 'keys')).toHaveLength(1);
  });

  test('refuses residents, and says what to do instead', async () => {
    const { address } = await runningCluster(0);
    const evaluator = await createEvaluator(toy.serverKey, address);
    const local = await createLocalEvaluator(toy.serverKey, { device: 'cpu', threads: 1 });
    onTestFinished(() => local.close());
    const [row] = (await rowsOf(1)).rows;
    const [x, step] = [await local.upload(row.x), await local.upload(scale.inputs.step, 1)];
    for (const [call, remedy] of [
      [() => evaluator.run(scale, row, { resident: true }), 'Leave it out'],
      [() => evaluator.runAll(scale, [row], { resident: true }), 'Leave it out'],
      [() => evaluator.run(scale, { ...row, x }), 'Pass the Ciphertext that its download method gives'],
      [() => evaluator.runAll(scale, [{ ...row, step }]), 'Pass the values themselves'],
      [() => evaluator.upload(row.x), 'Pass the value itself'],
    ]) {
      await expect(call()).rejects.toMatchObject({
        code: 'INVALID_ARGUMENT',
        message: expect.stringContaining(`a cluster has no one device to keep values on. ${remedy}`),
      });
    }
  });

  test('cancels a run, frees its worker, and goes on', async () => {
    const { cluster, address, workers } = await runningCluster();
    const { rows, expected } = await rowsOf(2);
    const evaluator = await createEvaluator(toy.serverKey, { ...address, rowsPerJob: 5000 });
    const controller = new AbortController();
    const run = evaluator.runAll(scale, Array(10_000).fill(rows[0]), { signal: controller.signal });
    await workers[0].printed(/^Started/);
    controller.abort('enough');
    await expect(run).rejects.toMatchObject({ code: 'ABORTED', cause: 'enough' });
    const [both, none] = await Promise.all([evaluator.runAll(scale, rows), evaluator.runAll(scale, [])]);
    expect([await decryptAll(both), none]).toEqual([expected, []]);
    await workers[0].printed(/^Finished/);
    expect(workers[0].lines.filter((line) => line.startsWith('Finished'))).toEqual([
      expect.stringMatching(/2 rows/),
    ]);
    await evaluator.close();
    await expect(evaluator.run(scale, rows[0])).rejects.toMatchObject({ code: 'CLOSED' });
    await expectCleanedUp(cluster);
  });

  test('reads the options of a client and of a worker at the call', async () => {
    const { address } = await runningCluster(0);
    const options = [{ ...address, device: 'wasm', threads: 1 }, { ...address }];
    const starting = [startWorker(options[0]), createEvaluator(toy.serverKey, options[1])];
    for (const each of options) Object.assign(each, { queue: 'no such queue', device: 'no such device' });
    const [worker, evaluator] = await Promise.all(starting);
    onTestFinished(() => worker.close());
    const { rows, expected } = await rowsOf(2);
    expect(await decryptAll(await evaluator.runAll(scale, rows))).toEqual(expected);
  });

  test('lets a process end without being closed', async () => {
    const { address } = await runningCluster();
    expect(await runClient(address)).toEqual({ status: 0, stdout: '8n\n', stderr: '' });
  });

  test("has a worker refuse a job that names a path, and clear away a dead client's rows", async () => {
    const { cluster, address } = await runningCluster(0);
    mkdirSync(join(cluster.store, 'jobs'), { recursive: true });
    for (const name of ['jobs/old.in', 'jobs/new.in', 'bystander'])
      writeFileSync(join(cluster.store, name), 'kept');
    utimesSync(join(cluster.store, 'jobs/old.in'), 0, 0);
    const worker = await startWorker({ ...address, device: 'wasm', threads: 1 });
    expect(storedIn(cluster, 'jobs')).toEqual(['new.in']);

    const connection = redisOf(cluster).duplicate({ maxRetriesPerRequest: null });
    onTestFinished(() => connection.disconnect());
    const [queue, events] = [Queue, QueueEvents].map(
      (Class) => new Class('default', { connection, prefix: 'cipherloom', lastEventId: '0' }),
    );
    const job = await queue.add('rows', { version: 1, key: '../bystander', circuit: '../bystander' });
    await expect(job.waitUntilFinished(events)).rejects.toThrow(/does not name its key/);
    expect(readFileSync(join(cluster.store, 'bystander'), 'utf8')).toBe('kept');
    await Promise.all([queue.close(), events.close(), worker.close()]);
  });
});

test.each([
  [{}, /'redis' must be a URL/],
  [{ redis: 'host:1' }, /'redis' must be a URL/],
  [{ redis: 'redis://:100%@127.0.0.1:0' }, /percent-encoded/],
  [{ redis: 'redis://127.0.0.1:0', store: 's3://work/100%' }, /'store' must be/],
  [{ redis: 'redis://127.0.0.1:0', queue: '{half' }, /'queue' must be/],
  [{ reddis: 'x' }, /no option 'reddis'/],
])('the options %j are refused', (options, message) =>
  expect(createEvaluator(toy.serverKey, options)).rejects.toThrow(message),
);
