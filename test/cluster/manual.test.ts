import { describe, expect, test } from 'vitest';
import { followPage, Workspace } from '../cli/workspace.ts';
import { hasProgram } from '../support/environment.ts';
import { CLI } from '../support/processes.ts';
import { expectCleanedUp, newCluster } from './support.ts';

describe.skipIf(!hasProgram('redis-server'))('with a worker running', () => {
  const here = new Workspace();

  async function startCluster() {
    const { cluster } = await newCluster();
    await cluster.startRedis();
    return {
      cluster,
      worker: await cluster.startWorker(),
      env: { REDIS_URL: cluster.redis, STORE: cluster.store },
    };
  }

  test("the manual's example prints what it says", async () => {
    await followPage(here, 'cluster.md', (await startCluster()).env);
  });

  test('Ctrl-C withdraws the jobs of a run', async () => {
    const { cluster, worker, env } = await startCluster();
    here.save('long.csv', `x\n${'60000\n'.repeat(1000)}`);
    await here.run('cipherloom keygen --insecure --force; cipherloom encrypt long.csv -o long.enc');
    const files = [here.path('long.enc'), '--key', here.path('server.key'), '-o', here.path('never.enc')];
    const address = ['--redis', env.REDIS_URL, '--store', env.STORE];
    const client = cluster.spawn(process.execPath, [CLI, 'run', ...files, ...address, '--stats', 'all']);
    await worker.printed(/^Started/);
    expect(await client.stop('SIGINT')).toBe(130);
    expect(here.files().join()).not.toContain('never');
    await expectCleanedUp(cluster);
  });

  test.each(['tfhe', 'bfv', 'ckks'])('the command line has it compute %s statistics', async (scheme) => {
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
