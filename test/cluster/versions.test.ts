/** Workers of version 1 ignore what they do not know in a job, so whatever they must not ignore is of version 2. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { UnrecoverableError, Worker } from 'bullmq';
import { openDevice } from 'cipherloom';
import { createEvaluator } from 'cipherloom/cluster';
import { array, circuit, plain } from 'cipherloom/tfhe';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Processor } from '#internal/cluster/processor';
import { openStore } from '#internal/cluster/store';
import { readContainer } from '#internal/format/container';
import { hasProgram } from '../support/environment.ts';
import { decryptAll, expectCleanedUp, newCluster, redisOf, rowsOf, scale, toy } from './support.ts';

/** A worker that takes jobs up to version `newest`, and notes each one. It reads no field of a later version. */
async function startCluster(newest) {
  const { cluster, address } = await newCluster();
  await cluster.startRedis();
  const device = await openDevice('cpu', { threads: 1 });
  const processor = new Processor(await openStore(address), device, 1);
  const jobs = [];
  async function handle({ id, data: { rerandomize, ...ticket } }) {
    const { header, payload } = readContainer(readFileSync(join(cluster.store, 'jobs', `${id}.in`)));
    const text = JSON.parse(new TextDecoder().decode(payload.subarray(0, header.textBytes)));
    jobs.push({ versions: [ticket.version, header.version], ...text });
    if (Math.max(ticket.version, header.version) > newest)
      throw new UnrecoverableError('UNSUPPORTED_VERSION: Upgrade Cipherloom on every machine.');
    await processor.process(id, newest > 1 ? { ...ticket, rerandomize } : ticket, {});
  }
  const connection = redisOf(cluster, { maxRetriesPerRequest: null });
  const worker = new Worker('default', handle, { connection, prefix: 'cipherloom' });
  onTestFinished(() => worker.close().then(() => device.close()));
  return { cluster, jobs, evaluator: await createEvaluator(toy.serverKey, { ...address, rowsPerJob: 2 }) };
}

const { rows, expected } = await rowsOf(6);
const shift = circuit({ x: 'u16', w: plain(array('u16', 2)) }, ({ x, w }) => ({ y: x.add(w[1]) }));
const w = [0, 100];
const sharing = rows.map(({ x }) => ({ x, w }));
const shifted = rows.map((_, x) => BigInt(100 + x));

describe.skipIf(!hasProgram('redis-server'))('a worker', () => {
  test('of version 1 does ordinary jobs, and refuses to re-randomise rather than skip it', async () => {
    const { cluster, evaluator } = await startCluster(1);
    expect(await decryptAll(await evaluator.runAll(scale, rows))).toEqual(expected);
    const options = { rerandomize: await toy.clientKey.createPublicKey() };
    for (const call of [
      () => evaluator.run(scale, rows[0], options),
      () => evaluator.runAll(shift, sharing, options),
    ]) {
      const error = await call().catch((thrown) => thrown);
      expect(error).toMatchObject({ code: 'UNSUPPORTED_VERSION', message: expect.stringMatching(/Upgrade/) });
      expect(error.outcomes).toBeUndefined();
    }
    await expectCleanedUp(cluster);
  });

  test('of version 1 gets a shared plain input again, in every row', async () => {
    const { cluster, evaluator, jobs } = await startCluster(1);
    expect(await decryptAll(await evaluator.runAll(shift, sharing))).toEqual(shifted);
    const taken = jobs.filter(({ versions }) => versions.join() === '1,1');
    expect(taken.flatMap((job) => job.rows.map((row) => row.plain))).toEqual(Array(6).fill({ w }));
    await expectCleanedUp(cluster);
  });

  test('of version 2 gets it once in a job', async () => {
    const { evaluator, jobs } = await startCluster(2);
    expect(await decryptAll(await evaluator.runAll(shift, sharing))).toEqual(shifted);
    expect(
      jobs.map(({ versions, shared, rows }) => [versions, shared, rows.map((row) => row.plain)]),
    ).toEqual(Array(3).fill([[1, 2], { w }, [{}, {}]]));
  });
});
