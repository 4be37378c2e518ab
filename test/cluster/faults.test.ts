/** Whatever breaks, every row comes back once, in order and right, or there is an error that says why not. */
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openDevice } from 'cipherloom';
import { createEvaluator, startWorker } from 'cipherloom/cluster';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { hasProgram } from '../support/environment.ts';
import { CLI, runNode } from '../support/processes.ts';
import { decryptAll, expectCleanedUp, newCluster, rowsOf, scale, storedIn, toy } from './support.ts';

const { rows, expected } = await rowsOf(60);
const rerandomize = await toy.clientKey.createPublicKey();
const SHORT_LEASE = ['--lease', '3'];

const unavailable = (message) => ({ code: 'DEVICE_UNAVAILABLE', message: expect.stringMatching(message) });

describe.skipIf(!hasProgram('redis-server'))('a run', () => {
  test('survives a worker that is killed in the middle of a job', async () => {
    const { cluster, address } = await newCluster();
    await cluster.startRedis();
    const victim = await cluster.startWorker(SHORT_LEASE);
    const evaluator = await createEvaluator(toy.serverKey, { ...address, rowsPerJob: 20 });
    const run = evaluator.runAll(scale, rows);
    await victim.printed(/^Started/, 2);
    await victim.stop('SIGKILL');
    const lost = victim.lines.at(-1);
    expect(lost).toMatch(/^Started job/);

    const survivor = await cluster.startWorker(SHORT_LEASE);
    expect(await decryptAll(await run)).toEqual(expected);
    expect(survivor.lines).toContain(lost);
    await expectCleanedUp(cluster);
  });

  test('survives a dead worker when the lease is an odd number of milliseconds', async () => {
    const { cluster, address } = await newCluster();
    await cluster.startRedis();
    const victim = await cluster.startWorker(['--lease', '2']);
    const evaluator = await createEvaluator(toy.serverKey, { ...address, rowsPerJob: 20 });
    const run = evaluator.runAll(scale, rows.slice(0, 20));
    await victim.printed(/^Started/);
    await victim.stop('SIGKILL');
    expect(victim.lines.at(-1)).toMatch(/^Started job/);

    const problems = [];
    const onEvent = ({ message }) => /integer|ERR/.test(message) && problems.push(message);
    const heir = await startWorker({ ...address, lease: 2001, device: 'cpu', threads: 1, onEvent });
    onTestFinished(() => heir.close());
    expect(await decryptAll(await run)).toEqual(expected.slice(0, 20));
    expect(problems).toEqual([]);
  });

  test.each(['', 'keys', 'circuits', 'jobs'])(
    "survives the loss of the store's folder '%s' together with its worker",
    async (folder) => {
      const { cluster, address } = await newCluster();
      await cluster.startRedis();
      const victim = await cluster.startWorker(['--lease', '1']);
      const evaluator = await createEvaluator(toy.serverKey, { ...address, rowsPerJob: 6 });
      const run = evaluator.runAll(scale, rows.slice(0, 24), { rerandomize });
      await victim.printed(/^Started/, 2);
      await victim.stop('SIGKILL');
      rmSync(join(cluster.store, folder), { recursive: true, maxRetries: 10 });

      await cluster.startWorker();
      expect(await decryptAll(await run)).toEqual(expected.slice(0, 24));
      await expectCleanedUp(cluster);
    },
  );

  test('survives the loss of the store under a worker, which takes that for a withdrawal', async () => {
    const { cluster, address } = await newCluster();
    await cluster.startRedis();
    const worker = await cluster.startWorker();
    const evaluator = await createEvaluator(toy.serverKey, { ...address, rowsPerJob: 5000 });
    const controller = new AbortController();
    const lose = vi.fn().mockImplementationOnce(() => rmSync(cluster.store, { recursive: true }));
    const run = evaluator.runAll(scale, Array(5000).fill(rows[0]), {
      signal: controller.signal,
      onProgress: lose,
    });
    await Promise.race([run, worker.printed(/^Started/, 2)]);
    expect(worker.lines).toContainEqual(expect.stringMatching(/^Problem: .*cancelled/));
    expect(['keys', 'circuits', 'jobs'].map((folder) => storedIn(cluster, folder).length)).toEqual([1, 1, 1]);
    controller.abort('seen enough');
    await expect(run).rejects.toMatchObject({ code: 'ABORTED', cause: 'seen enough' });
  });

  test('survives a worker whose device is gone, which stops rather than fail more jobs', async () => {
    const { cluster, address } = await newCluster();
    await cluster.startRedis();
    const device = await openDevice('wasm', { threads: 1 });
    const broken = await startWorker({ ...address, device });
    await device.close();
    const run = (await createEvaluator(toy.serverKey, address)).runAll(scale, rows.slice(0, 10));
    expect(await broken.stopped).toMatchObject({ code: 'CLOSED' });
    await cluster.startWorker();
    expect(await decryptAll(await run)).toEqual(expected.slice(0, 10));
  });

  test.each([
    ['loses everything', []],
    ['keeps its data', ['--appendonly', 'yes', '--appendfsync', 'always']],
  ])('survives a restart of a Redis that %s', async (_, settings) => {
    const { cluster, address } = await newCluster();
    const redis = await cluster.startRedis(...settings);
    const [worker] = await Promise.all([cluster.startWorker(SHORT_LEASE), cluster.startWorker(SHORT_LEASE)]);
    const evaluator = await createEvaluator(toy.serverKey, { ...address, rowsPerJob: 6 });
    let done = 0;
    const run = evaluator.runAll(scale, rows, { onProgress: (progress) => (done = progress.done) });
    await worker.printed(/^Started/, 2);
    await redis.stop('SIGKILL');
    await worker.printed(/^Problem/);
    expect(done).toBeLessThan(rows.length);

    await cluster.startRedis(...settings);
    expect(await decryptAll(await run)).toEqual(expected);
    await expectCleanedUp(cluster);
  });

  test.each([
    ['is gone', 'SIGKILL'],
    ['stops answering', 'SIGSTOP'],
  ])('ends with the rows that it has when Redis %s', async (_, signal) => {
    const { cluster, address } = await newCluster();
    const redis = await cluster.startRedis();
    const worker = await cluster.startWorker();
    const evaluator = await createEvaluator(toy.serverKey, { ...address, rowsPerJob: 6, timeout: 2000 });
    const onProgress = ({ done }) => done > 0 && redis.process.kill(signal);
    const error = await evaluator.runAll(scale, rows, { onProgress }).catch((thrown) => thrown);
    expect(error).toMatchObject(unavailable(/Cannot use Redis at redis:\/\/127.0.0.1:\d+: no answer came/));
    // The first two jobs are sent at once, so either may be the one that came back.
    const places = [...rows.keys()].filter((place) => error.outcomes[place].status === 'fulfilled');
    expect(places.length).toBeGreaterThanOrEqual(6);
    expect(await decryptAll(places.map((place) => error.outcomes[place].value))).toEqual(
      places.map((place) => expected[place]),
    );
    expect(error.outcomes.at(-1).status).toBe('rejected');
    expect(await worker.stop('SIGTERM')).toBe(0);
    expect(storedIn(cluster, 'jobs')).toEqual([]);
  });

  test('is refused when there is no worker, or one with another store, or a damaged key', async () => {
    const { cluster, address } = await newCluster();
    await cluster.startRedis();
    const impatient = await createEvaluator(toy.serverKey, { ...address, timeout: 1000 });
    await expect(impatient.run(scale, rows[0])).rejects.toMatchObject(
      unavailable(/No worker has been on this queue/),
    );

    const evaluator = await createEvaluator(toy.serverKey, address);
    const stray = await cluster.startWorker(['--store', join(cluster.folder, 'other')]);
    await expect(evaluator.run(scale, rows[0])).rejects.toThrow(/client and worker have different stores/);
    expect(await stray.stop('SIGTERM')).toBe(0);

    await cluster.startWorker();
    writeFileSync(join(cluster.store, 'keys', storedIn(cluster, 'keys')[0]), 'spoilt');
    await expect(evaluator.run(scale, rows[0])).rejects.toMatchObject({ code: 'CORRUPT' });
    expect(await decryptAll([await evaluator.run(scale, rows[2])])).toEqual([expected[2]]);
    await expectCleanedUp(cluster);
  });

  test('needs the right password, and never shows it', async () => {
    const { cluster, address } = await newCluster();
    await cluster.startRedis('--requirepass', 'right-word');
    const signedIn = (password) => ({ ...address, redis: address.redis.replace('//', `//:${password}@`) });
    const error = await createEvaluator(toy.serverKey, signedIn('wrong-word')).catch((thrown) => thrown);
    expect(error).toMatchObject(unavailable(/WRONGPASS/));
    const { device } = await createEvaluator(toy.serverKey, signedIn('right-word'));
    expect(`${error.stack} ${error.cause} ${device.name}`).not.toMatch(/-word/);
  });
});

test('an unreachable Redis is an error, for a client and for a worker', async () => {
  const { address } = await newCluster();
  await expect(createEvaluator(toy.serverKey, address)).rejects.toMatchObject(unavailable(/ECONNREFUSED/));
  expect(await runNode([CLI, 'worker', '--redis', address.redis, '--store', address.store])).toMatchObject({
    status: 4,
    stderr: expect.stringMatching(/^Cannot use Redis at .*ECONNREFUSED.*\n$/),
  });
});
