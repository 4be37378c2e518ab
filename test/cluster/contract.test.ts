import { createEvaluator } from 'cipherloom/cluster';
import { afterAll, beforeAll, describe } from 'vitest';
import { freePort, LocalCluster } from '../../build/bench/local-cluster.js';
import { hasProgram } from '../support/environment.ts';
import { testEvaluatorContract } from '../support/evaluator-contract.ts';

describe.skipIf(!hasProgram('redis-server'))('on a cluster', () => {
  let cluster;
  beforeAll(async () => {
    cluster = new LocalCluster(await freePort());
    await cluster.startRedis();
    await Promise.all([cluster.startWorker(), cluster.startWorker()]);
  });
  afterAll(() => cluster.close());

  const open = (_, serverKey) =>
    createEvaluator(serverKey, { redis: cluster.redis, store: cluster.store, rowsPerJob: 2 });
  testEvaluatorContract(open, 'cpu');
});
