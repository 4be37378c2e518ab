/** A query on a cluster's evaluator. A toy key's parts have 256 rows. */
import { createEvaluator, startWorker } from 'cipherloom/cluster';
import * as columns from 'cipherloom/columns';
import { encryptTable } from 'cipherloom/sql';
import * as tfhe from 'cipherloom/tfhe';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ask } from '../sql/support.ts';
import { hasProgram } from '../support/environment.ts';
import { expectCleanedUp, newCluster } from './support.ts';

describe.skipIf(!hasProgram('redis-server'))('a query', () => {
  test.each([
    ['columns', 700, columns],
    ['TFHE', 14, tfhe],
  ])('on %s is spread over the workers', async (_, length, scheme) => {
    const { cluster, address } = await newCluster();
    await cluster.startRedis();
    const busy = new Set();
    for (const name of ['first', 'second']) {
      const onEvent = ({ kind }) => kind === 'started' && busy.add(name);
      const worker = await startWorker({ ...address, device: 'cpu', threads: 1, onEvent });
      onTestFinished(() => worker.close());
    }
    const { clientKey, serverKey } = await scheme.generateKeys({ insecure: true });
    const evaluator = await createEvaluator(serverKey, { ...address, rowsPerJob: 2 });
    onTestFinished(() => evaluator.close());
    const table = await encryptTable(
      clientKey,
      't',
      Array.from({ length }, (_, row) => ({ x: row % 7, isEven: row % 2 === 0 })),
    );
    // In every 14 rows, each group has each x once.
    const each = BigInt(length / 14);
    const sql =
      'SELECT isEven, COUNT(*) AS n, SUM(x) AS total, QUANTILE_DISC(x, 0.5) AS middle FROM t WHERE x > 1 GROUP BY isEven';
    expect(await ask({ clientKey, evaluator }, sql, table)).toEqual(
      [false, true].map((isEven) => ({ isEven, n: 5n * each, total: 20n * each, middle: 4n })),
    );
    expect(busy.size).toBe(2);

    const few = await encryptTable(clientKey, 'few', [
      { k: 2, v: 1 },
      { k: 3, v: 0 },
      { k: 0, v: 3 },
    ]);
    expect(await ask({ clientKey, evaluator }, 'SELECT MEDIAN(v) AS v FROM few', few)).toEqual([{ v: 1 }]);
    const top = 'SELECT a.k FROM few a JOIN few b ON a.v = b.k ORDER BY b.v LIMIT 1';
    expect(await ask({ clientKey, evaluator }, top, few)).toEqual([{ k: 0n }]);
    await expectCleanedUp(cluster);
  });
});
