import { describe, expect, test } from 'vitest';
import { followPage, Workspace } from '../cli/workspace.ts';
import { hasProgram } from '../support/environment.ts';
import { newCluster } from './support.ts';

describe.skipIf(!hasProgram('redis-server'))('with a worker running', () => {
  const here = new Workspace();

  async function startCluster() {
    const { cluster } = await newCluster();
    await cluster.startRedis();
    return { worker: await cluster.startWorker(), env: { REDIS_URL: cluster.redis, STORE: cluster.store } };
  }

  test("the manual's example prints what it says", async () => {
    await followPage(here, 'cluster.md', (await startCluster()).env);
  });

  test.each(['tfhe'])('the command line has it compute %s statistics', async (scheme) => {
    const { worker, env } = await startCluster();
    here.save('table.csv', 'x\n4\nNA\n7\n');
    const printed = await here.run(
      `cipherloom keygen --scheme ${scheme} --insecure --force >/dev/null
       cipherloom encrypt table.csv -o table.enc >/dev/null
       cipherloom run table.enc --redis "$REDIS_URL" --store "$STORE" -o answer.enc >/dev/null
       cipherloom decrypt answer.enc --json`,
      env,
    );
    expect(JSON.parse(printed)).toMatchObject([{ count: 2, missing: 1, sum: 11, mean: 5.5 }]);
    await worker.printed(/^Finished/);
  });
});
